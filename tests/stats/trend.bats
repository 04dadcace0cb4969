#!/usr/bin/env bats
# kdt-stats --trend: the night on which it changed.
# shellcheck disable=SC2154,SC2016 # run sets stderr, and jq has variables too
load ../helpers/common
load ../helpers/stats

# Three runs a night from 2026-12-01: just after midnight, at noon and just before the next.
NIGHTLY='.hostTime = 1796083200 + ((.run - 1) / 3 | floor) * 86400 + [86399, 0, 43200][.run % 3]'

# trend STATUS LEVELS [JQ-EDIT [OPTION...]]: the nights are 1 ms under, on and over their levels in turn.
trend() {
	run --separate-stderr "-$1" kdt-stats --trend "${@:4}" <(launches a \
		"[$2] | to_entries[] | (-2, 0, 5) as \$run |
		if .value then .value + .key % 3 - 1 + \$run else null end" "$NIGHTLY | ${3:-.}" | sort -r)
}

@test "a step is found on its first UTC day, with its size and its phase" {
	TZ=Asia/Tokyo trend 1 '(range(9) | 200), (range(6) | 220)'
	holds 'length == 1 and (.[0] | .type == "trend" and .key == null and (.points | length) == 15 and
		.points[0] == {at: "2026-12-01", n: 3, median: 199, failed: 0, outlier: false} and
		(.changes | map(del(.p))) == [{at: "2026-12-10", shiftMs: 20, shift: 20, shiftPercent: 10,
			before: 200, after: 220, suspect: "staticRuntime"}])' <<<"$output"
	contains "$stderr" 'regression: the total got worse at 2026-12-10, from 200 to 220'
}

@test "the latest change above the threshold decides" {
	trend 0 '(200, 240, 210) as $level | range(6) | $level'
	same "$(the trend '.changes[] | [.at, .shiftMs]')" '[["2026-12-07",40],["2026-12-13",-30]]'
	trend 1 '(200, 240, 232) as $level | range(6) | $level'
	same "$(the trend '.changes | length')" '[2]'
	trend 0 '(200, 260, 240) as $level | range(6) | $level'
	contains "$stderr" 'the latest level is 20.0% worse than the first'
	trend 0 '(200, 240) as $level | range(6) | $level' . --threshold 20
}

@test "one bad night is no change, wherever it falls, and two are" {
	for night in 0 5 11; do
		trend 0 "range(12) | if . == $night then 300 else 200 end"
		same "$(the trend '.changes, (.points | map(.outlier) | indices(true))')" "[[],[$night]]"
	done
	contains "$stderr" 'the latest point is far from those before it'
	for nights in '300, 300' '300, 900' '900, 300'; do
		trend 1 "(range(12) | 200), $nights"
		same "$(the trend '.changes[].at')" '["2026-12-13"]'
	done
}

@test "--by makes a point of each value, in order of time" {
	trend 1 '(range(6) | 200), (range(6) | 220)' '.labels.commit = "c\(100 - (.run / 3 | ceil))"' --by lab --by commit
	same "$(the trend '.key, .by, .points[0].at, .changes[0].at')" '["commit",{"lab":"a"},"c99","c93"]'
}

@test "too few points give no verdict, and none, or a latest one that fails, no pass" {
	trend 0 '200, 200, 300'
	same "$(the trend '.verdict, .changes')" '[null,[]]'
	trend 6 '(range(9) | 200), null'
	same "$(the trend '.reason, .points[-1].median')" '["not-measured",null]'
	trend 6 '(range(9) | 200), null' "$HUNG"
	same "$(the trend '.reason, .points[-1].failed')" '["failed-runs",3]'
	trend 6 'range(9) | 200' 'del(.hostTime)'
	contains "$stderr" 'runs with no hostTime belong to no point: 27'
	run -6 kdt-stats --trend </dev/null
}

@test "hangs that began long ago and go on are no pass, and those that have stopped are" {
	trend 6 'range(30) | 200' "if .run > 45 and .run % 3 == 0 then .total.ms = null | .total.quality = \"missing\" else . end | $HUNG"
	same "$(the trend .reason)" '["failed-runs"]'
	trend 0 '(range(9) | 200), null, null, 200' "$HUNG"
}

@test "a metric has a trend too, with a run for each capture" {
	run --separate-stderr -1 kdt-stats --trend --on frame.fps:min <(metrics - frame.fps '(60, 50) as $level | range(6) | $level' \
		'.captureId = "\(.hostMono)" | .hostTime = 1796000000 + .hostMono * 86400 | .hostMono = (1, 2)')
	same "$(the trend '.better, .points[0].n, (.changes[] | .at, .shift, .shiftMs)')" '["higher",1,"2026-12-07",-10,null]'
}

@test "in seeded months a 7% step is found, two are both found, and noise or one bad night is none" {
	experiment months 50 step two-steps steady bad-night | holds '.[0] | all(. >= 0.92)'
}

@test "a trend cannot pass on the few runs that the latest nights left usable" {
	# nights PARTIAL: 15 nights of ten runs, of which that many are partial in the last five.
	nights() {
		launches a 'range(150) | 200 + . % 5' '.hostTime = 1796083200 + ((.run - 1) / 10 | floor) * 86400 |
			if .run > 100 and .run % 10 < '"$1"' then .total = {quality: "partial", ms: 900} else . end'
	}
	run --separate-stderr -6 kdt-stats --trend < <(nights 9)
	same "$(the trend .reason)" '["unequal-loss"]'
	run --separate-stderr -0 kdt-stats --trend < <(nights 2)
}

# nightly_metric NAME LEVELS [JQ-EDIT]: a capture of ten seconds each night, named by its number.
nightly_metric() {
	metrics - "$1" "$2" '.captureId = "\(.hostMono)" | .hostTime = 1796000000 + .hostMono * 86400 |
		.hostMono = 1 + range(10) | '"${3:-.}"
}

@test "a trend of a metric does not pass while the latest launches hang" {
	# nights LATEST: twelve nights of three launches and a level CPU. LATEST are the last night's totals.
	nights() {
		nightly_metric cpu.usage 'range(12) | 50 + . % 3'
		launches a "(range(33) | 200), $1" '((.run + 2) / 3 | floor) as $night | .captureId = "\($night)" |
			.hostTime = 1796000000 + $night * 86400 | .labels = {} | .device |= {model} | '"$HUNG"
	}
	run --separate-stderr -0 kdt-stats --trend --on cpu.usage < <(nights '200, 200, 200')
	run --separate-stderr -6 kdt-stats --trend --on cpu.usage < <(nights 'null, null, null')
	same "$(the trend '.reason, .points[-2:][].failed')" '["failed-runs",0,1]'
	contains "$stderr" '3 of the latest 3 runs hung or ended too soon, against 0 of 33 before'
}

@test "a trend of a sum that lost time alone keeps level, or raises, is inconclusive" {
	# sum STATUS LEVELS NIGHTS: those nights lose two seconds of their ten.
	sum() {
		run --separate-stderr "-$1" kdt-stats --trend --on frame.jank:sum < <(nightly_metric frame.jank "$2" \
			"if (.captureId | tonumber | $3) and .hostMono % 5 == 2 then .value = null | .quality = \"missing\" else . end")
	}
	# Ten seconds of 40, and eight of 50, are both 400.
	sum 6 '(40, 50) as $level | range(6) | $level' '. > 6'
	same "$(the trend '.reason, .changes')" '["unequal-loss",[]]'
	sum 6 'range(12) | 50' '. <= 6'
	same "$(the trend '.reason, .changes[].shift')" '["unequal-loss",100]'
	sum 0 'range(12) | 50' true
	sum 1 '(40, 50) as $level | range(6) | $level' true
}
