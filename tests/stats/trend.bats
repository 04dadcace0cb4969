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
		.points[0] == {at: "2026-12-01", version: "42", n: 3, median: 199, failed: 0, outlier: false} and
		(.changes | map({at, shiftMs, shift, shiftPercent, before, after, suspect, lab, blame})) ==
			[{at: "2026-12-10", shiftMs: 20, shift: 20, shiftPercent: 10, before: 200, after: 220,
				suspect: "staticRuntime", lab: null, blame: null}] and
		(.worsening | [.kind, .at, .shift]) == ["step", "2026-12-10", 20])' <<<"$output"
	contains "$stderr" 'got worse at 2026-12-10 (version 42), from 200 ms to 220 ms (+10.0%)'
}

@test "the latest level is held against every earlier one, until --since accepts it" {
	trend 0 '(200, 240, 208) as $level | range(6) | $level'
	same "$(the trend '.changes[] | [.at, .shiftMs]')" '[["2026-12-07",40],["2026-12-13",-32]]'
	for levels in '200, 400, 370' '200, 208, 216' '240, 200, 230'; do
		trend 1 "($levels) as \$level | range(6) | \$level"
	done
	trend 1 '(200, 400, 370) as $level | range(6) | $level'
	same "$(the trend '.worsening | .kind, .at, .before, .after')" '["steps","2026-12-07",200,370]'
	trend 0 '(200, 400, 370) as $level | range(6) | $level' . --since 2026-12-07
	trend 0 '(200, 240) as $level | range(6) | $level' . --threshold 20
	trend 6 'range(6) | 200' . --since 2027-01-01
	run -2 kdt-stats --trend --since yesterday </dev/null
}

@test "a drift is a regression, though no night differs much from the last" {
	trend 1 'range(30) | 200 + . / 2'
	holds '.[0].worsening | .kind == "drift" and .at == "2026-12-01" and (.shift - 14.5 | fabs) < 0.5' <<<"$output"
	trend 0 'range(30) | 215 - . / 2'
}

@test "a change that comes with another OS build, preset or phone is the lab's" {
	for case in 'os .device.build = "22A1"' 'preset .sourceQuality.preset = "profile"' 'phone .device.udid = "u2"'; do
		trend 6 '(200, 240) as $level | range(6) | $level' "if .run > 18 then ${case#* } else . end"
		same "$(the trend '.reason, .changes[].lab')" "[\"unlike-sides\",[\"${case%% *}\"]]"
	done
	update='if .run > 18 then .device.build = "22A1" else . end'
	trend 0 '(200, 240) as $level | range(6) | $level' "$update" --since 2026-12-07
	trend 1 '(200, 240) as $level | range(6) | $level' "$update" --allow os
	# Levels are not compared across it, so a faster OS hides no slower build.
	trend 0 '(240, 200) as $level | range(6) | $level' "$update"
	trend 1 '(240, 180, 220) as $level | range(6) | $level' "$update"
	trend 6 '(200, 260, 190) as $level | range(6) | $level' "${update/18/36}"
	# An update on the night before a large step is not its cause.
	trend 1 '(range(7) | 200), (range(6) | 300)' "$update"
	# Two updates that each cost under the threshold are not the build's doing together.
	trend 6 'range(30) | 400 + 14 * (. / 10 | floor) + [0, 9, -9, 4, -4][. * 7 % 5]' '.device.build = "22A\((.run - 1) / 30 | floor)"'
	same "$(the trend .reason)" '["unlike-sides"]'
}

@test "in a trend, heat neither makes a slowdown nor hides one, and costs only its own nights" {
	warm() {
		echo "if ((.run - 1) / 3 | floor | $1) then .thermal = \"fair\" | .total.ms += 40 else .thermal = \"nominal\" end"
	}
	trend 6 'range(12) | 200' "$(warm '. >= 6')"
	same "$(the trend '.reason, .changes')" '["unlike-sides",[]]'
	trend 1 'range(12) | 200' "$(warm '. >= 6')" --allow thermal
	trend 0 'range(20) | 200' "$(warm '. >= 6 and . < 12')"
	trend 1 '(range(14) | 200), (range(9) | 214)' "$(warm '. % 5 == 1 or . % 5 == 3')"
	trend 1 '(range(6) | 200), (range(9) | 300)' "$(warm '. < 6')"
}

@test "phones that take turns have a trend each, and a spare or retired one withholds nothing" {
	slow() {
		echo "if ((.run - 1) / 3 | floor | $1) then .device.udid = \"u2\" | .total.ms += 40 else . end"
	}
	trend 0 'range(30) | 200' "$(slow '. % 4 == 1 or . >= 18')"
	same "$(the trend .device.udid)" '["u2"]'
	trend 0 'range(20) | 200' "$(slow '. == 3 or . == 9')"
	trend 1 '(range(16) | 200), (range(12) | 214)' "$(slow '. % 2 == 1')"
	trend 6 'range(16) | 200' 'if .run > 24 then .device.model = "iPhone17,1" else . end'
	trend 0 'range(16) | 200' 'if .run > 24 then .device.model = "iPhone17,1" else . end' --since 2026-12-09
}

@test "a trend does not pass a second build of its latest day, or a slow tail" {
	trend 6 'range(12) | 200' 'if .run == 36 then .version = "43" | .total.ms = 400 else . end'
	same "$(the trend .reason)" '["unlike-sides"]'
	trend 6 'range(14) | 200' 'if .run > 21 and .run % 3 == 0 then .total.ms = 400 else . end'
	same "$(the trend .reason)" '["slow-tail"]'
}

@test "phones of one model that are measured side by side have a trend each" {
	trend 1 'range(12) | 200' '.device.udid = "u\(.run % 3)" | if .run > 18 and .run % 3 == 1 then .total.ms += 50 else . end'
	same "$(the trend '[.device.udid, .verdict]' | jq -c sort)" '[["u0","pass"],["u1","regression"],["u2","pass"]]'
}

@test "an app that is no longer measured does not pass on its old nights" {
	trend 6 'range(12) | 200' 'if .run % 3 == 0 and .run <= 21 then .app = "gone" else . end'
	same "$(the trend '[.app, .reason]' | jq -c sort)" '[["com.example.shop",null],["gone","not-measured"]]'
}

@test "a warm-up that crashed counts on its own night" {
	crash='.warmup = true | .failed = true | .closeReason = "timeout" | .total = {quality: "missing", ms: null}'
	trend 6 'range(9) | 200' "if .run == 27 then $crash else . end"
	trend 0 'range(9) | 200' "if .run == 3 then $crash else . end" --at-most total=300
}

@test "with a trend, a budget holds the latest point" {
	trend 1 '(range(11) | 200), 209' . --at-most total=205
	same "$(the budget '.n, .value')" '[3,210]'
}

@test "versions are in the order of their numbers, whenever they were measured" {
	trend 1 '(range(6) | 240), (range(6) | 200)' '.version = "1.\((.run / 3 | ceil) as $n | if $n > 6 then $n - 3 else $n + 9 end)"' --by version
	same "$(the trend '.points[0].at, .points[-1].at, .worsening.at')" '["1.4","1.15","1.10"]'
}

@test "the histories that release 1.1 misjudged" {
	need_data
	judged() {
		kdt-decode "$SHARED_DATA/../cases/$2.ndjson.zst" | exits "$1" kdt-stats --trend "${@:3}" 2>/dev/null |
			jq -c 'select(.type == "trend") | [.worsening.kind, .changes[0].at, .changes[0].lab]'
	}
	contains "$(judged 1 drift)" '["drift",'
	same "$(judged 0 twomodes)" '[null,null,null]'
	same "$(judged 6 rig)" '[null,"2026-10-03",["os"]]'
	same "$(judged 1 order --by version)" '["step","107",null]'
}

@test "one bad night is no change, wherever it falls, and two are" {
	for night in 0 5 11; do
		trend $((night == 11 ? 6 : 0)) "range(12) | if . == $night then 300 else 200 end"
		same "$(the trend '.changes, (.points | map(.outlier) | indices(true))')" "[[],[$night]]"
	done
	same "$(the trend .reason)" '["unconfirmed"]'
	for nights in '300, 300' '300, 900' '900, 300'; do
		trend 1 "(range(12) | 200), $nights"
		same "$(the trend '.changes[].at')" '["2026-12-13"]'
	done
}

@test "--by makes a point of each value, in order of time" {
	trend 1 '(range(6) | 200), (range(6) | 220)' '.labels.commit = "c\(100 - (.run / 3 | ceil))"' --by lab --by commit
	same "$(the trend '.key, .by, .points[0].at, .changes[0].at')" '["commit",{"lab":"a"},"c99","c93"]'
}

@test "too few points, none, or a latest one that fails are no pass" {
	trend 6 '200, 200, 400, 400'
	same "$(the trend '.reason, .changes')" '["too-few-points",[]]'
	trend 6 '200, 200, 200, 400, 400'
	same "$(the trend .reason)" '["unconfirmed"]'
	trend 6 '(range(9) | 200), null'
	same "$(the trend '.reason, .points[-1].median')" '["not-measured",null]'
	trend 1 '(range(9) | 200), null' "$HUNG"
	same "$(the trend '.reason, .points[-1].failed')" '["failed-runs",3]'
	trend 6 'range(9) | 200' 'if .run > 24 then del(.hostTime) else . end'
	contains "$stderr" '3 runs have no hostTime, and may be the latest'
	run -6 kdt-stats --trend </dev/null
}

@test "hangs that began long ago and go on are no pass, and those that have stopped are" {
	trend 1 'range(30) | 200' "if .run > 45 and .run % 3 == 0 then .total.ms = null | .total.quality = \"missing\" else . end | $HUNG"
	same "$(the trend .reason)" '["failed-runs"]'
	trend 0 '(range(9) | 200), null, null, 200' "$HUNG"
}

@test "a metric has a trend too, with a run for each capture" {
	run --separate-stderr -1 kdt-stats --trend --on frame.fps:min <(metrics - frame.fps '(60, 50) as $level | range(6) | $level' \
		'.captureId = "\(.hostMono)" | .hostTime = 1796000000 + .hostMono * 86400 | .hostMono = (1, 2)')
	same "$(the trend '.better, .points[0].n, (.changes[] | .at, .shift, .shiftMs)')" '["higher",1,"2026-12-07",-10,null]'
}

@test "in seeded months a 7% step is found, two are both found, and noise or one bad night is none" {
	experiment months 40 step two-steps steady bad-night drift modes | holds '.[0] |
		all(.step, .["two-steps"], .steady, .["bad-night"]; .right >= 0.9) and
		.drift.regression >= 0.95 and .modes.regression <= 0.05'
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

@test "with a trend, a budget on a metric holds the latest point too" {
	run --separate-stderr -0 kdt-stats --trend --on cpu.usage --at-most cpu.usage=60 < <(nightly_metric cpu.usage '50, 90, (range(9) | 50)')
	same "$(the budget .captureId)" '["11"]'
	run --separate-stderr -1 kdt-stats --trend --on cpu.usage --at-most cpu.usage=60 < <(nightly_metric cpu.usage '(range(9) | 50), 90')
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
