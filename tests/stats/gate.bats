#!/usr/bin/env bats
# kdt-stats: the ways in which a bad build must not pass.
# shellcheck disable=SC2154 # run sets stderr
load ../helpers/common
load ../helpers/stats

# steady RUNS: totals of 228 to 232 ms.
steady() {
	echo "(range($1) | 228 + . % 5)"
}

# gate STATUS OLD-TOTALS NEW-TOTALS [JQ-EDIT [OPTION...]]
gate() {
	run --separate-stderr "-$1" kdt-stats --compare build=old,new "${@:5}" \
		<(launches old "$2" "${4:-$HUNG}" && launches new "$3" "${4:-$HUNG}")
}

verdict() {
	the comparison '.verdict, .reason'
}

@test "a larger share of failed runs cannot pass, and is a regression once it is no chance" {
	gate 6 "$(steady 10)" "$(steady 8), null, null"
	same "$(verdict)$(the summary .failed)" '["inconclusive","failed-runs"][0,2]'
	contains "$stderr" '2 of 10 new launches hung, against 0 of 10'
	gate 1 "$(steady 20)" "$(steady 15), (range(5) | null)"
	# 15,504 of the 658,008 ways to place five failures put them all on the new side.
	same "$(verdict)$(the comparison '.new.failed, (.failedP * 658008 | round)')" \
		'["regression","failed-runs"][5,15504]'
	gate 1 "$(steady 6)" 'range(6) | null'
	gate 0 "$(steady 9), null" "$(steady 18), null, null"
}

@test "a stored launch has failed if it timed out with no total, unless it says otherwise" {
	run --separate-stderr -0 kdt-stats <(launches a 'null, null, 230, null' '
		.closeReason = ["timeout", "timeout", "timeout", "stopped"][.run - 1] |
		if .run == 2 then .failed = false else . end')
	same "$(the summary .failed)" '[1]'
}

@test "a budget cannot pass with a failed run, or with totals for under half of its runs" {
	for budget in --max-ms=400 --at-most=total:p90=400; do
		run -6 kdt-stats "$budget" <(launches a "$(steady 19), null" "$HUNG")
		contains "$output" '"reason":"failed-runs"'
		run -6 kdt-stats "$budget" <(launches a "$(steady 5), (range(6) | null)")
		contains "$output" 'only 5 of 11 runs have a total'
		run -0 kdt-stats "$budget" <(launches a "$(steady 6), (range(6) | null)" \
			'if .run == 1 then .total += {quality: "partial", reason: "possible-loss"} else . end')
	done
}

@test "a budget does not pass on the fast runs when the slow ones are partial, or lack the mark" {
	partial='if .total.ms > 500 then (.total, .phases.staticRuntime) += {quality: "partial", reason: "possible-loss"} else . end'
	input=$(launches a "$(steady 5), (range(6) | 900)" "$partial")
	for budget in --max-ms=400 --at-most=staticRuntime=400; do
		run --separate-stderr -6 kdt-stats "$budget" <<<"$input"
		contains "$stderr" '00 ms with the 6 partial ones'
	done
	input=$(launches a "$(steady 19), 900" "$partial"' | if .run < 20 then .marks.feed = 300 else . end')
	run -0 kdt-stats --max-ms 400 --at-most mark.feed=400 <<<"$input"
	run --separate-stderr -6 kdt-stats --at-most total:max=400 --at-most mark.feed:max=400 <<<"$input"
	same "$(the budget '.value, .reason')" '[232,"too-few-runs",300,"too-few-runs"]'
	contains "$stderr" '1 of 20 runs lack mark.feed'
}

@test "a comparison does not pass on them either" {
	gate 6 "$(steady 20)" "$(steady 20)" 'if .labels.build == "old" or .run > 3 then .marks.feed = 300 else . end' --on mark.feed
	same "$(verdict)" '["inconclusive","unequal-loss"]'
	# Both sides have 12 partial runs, and three very slow old ones would hide any tail.
	for name in total staticRuntime; do
		gate 6 "$(steady 17), 900, 900, 900" "$(steady 8), (range(12) | 300)" \
			'if .run > 8 then (.total, .phases.staticRuntime) += {quality: "partial", reason: "possible-loss"} else . end' --on $name
		contains "$stderr" 'worse once partial values count'
	done
}

@test "a misspelt mark lists the names, though runs have timed out" {
	run --separate-stderr -6 kdt-stats --at-most mark.fed=400 <(launches a "$(steady 5)" '.closeReason = "timeout" | .marks.feed = 300')
	contains "$stderr" 'mark.feed'
}

@test "the stored timeouts do not pass, and an absorbed callback is not scene creation" {
	need_data
	run --separate-stderr -6 kdt-stats --max-ms 400 --min-runs 2 "$SHARED_DATA/../cases/timeouts.ndjson"
	same "$(the summary '.failed, .budget.reason')" '[3,"failed-runs"]'
	run --separate-stderr -0 kdt-stats "$SHARED_DATA/../cases/absorbed-callback.ndjson"
	same "$(the summary '.phases.sceneCreation.median, (.warnings | length)')" '[10.088667,1]'
}

@test "a slow tail withholds a pass, or is a regression, though the median has not moved" {
	gate 1 "$(steady 20)" "$(steady 14), (range(6) | 900)"
	# 38,760 of 3,838,380 ways.
	same "$(verdict)$(the comparison '.total.slowTail | .count, .limit, (.p * 3838380 | round)')" \
		'["regression","slow-tail"][6,243.6,38760]'
	gate 6 "$(steady 20)" "$(steady 17), 900, 900, 900"
	same "$(verdict)" '["inconclusive","slow-tail"]'
	gate 0 "$(steady 20)" "$(steady 18), 900, 900"
	gate 0 "$(steady 20)" "$(steady 17), 243.6, 243.6, 243.6"
}

@test "one launch that takes over five times as long as any old one withholds a pass" {
	gate 0 "$(steady 20)" "$(steady 19), 5 * 232"
	gate 6 "$(steady 20)" "$(steady 19), 5 * 232 + 1"
	same "$(verdict)" '["inconclusive","slow-tail"]'
	contains "$stderr" '1 of 20 new runs took over 5 times as long'
	gate 6 "$(steady 20)" "$(steady 19), 2300" \
		'if .total.ms > 2000 then .total += {quality: "partial", reason: "possible-loss"} else . end'
	gate 0 "$(steady 19), 2000" "$(steady 19), 2300"
}

@test "neither one slow old run nor partial totals hide a slow tail" {
	gate 6 "$(steady 19), 1000" "$(steady 15), (range(5) | 460)"
	same "$(verdict)" '["inconclusive","slow-tail"]'
	gate 6 "$(steady 20)" "$(steady 15), (range(5) | 6000)" \
		'if .total.ms > 5000 then .total += {quality: "partial", reason: "paused"} else . end'
	same "$(verdict)" '["inconclusive","slow-tail"]'
}

@test "a repeated record counts once, in any spelling, and equal runs of another capture are no repeats" {
	cd "$BATS_TEST_TMPDIR"
	launches old "$(steady 9)" >before
	launches new "$(steady 3)" >after
	jq -S . after >respelt
	run --separate-stderr -6 kdt-stats --baseline before after respelt
	same "$(verdict)$(the summary .runs)" '["inconclusive","too-few-runs"][3]'
	contains "$stderr" 'repeat earlier ones count once: 3'
	run --separate-stderr -0 kdt-stats --baseline before after <(jq '.captureId = "again"' after)
	same "$(the summary .runs)$stderr" '[6]'
}

@test "a run that is on both sides is on neither" {
	cd "$BATS_TEST_TMPDIR"
	launches old "$(steady 9)" >before
	launches new '300, 301, 302, 303, 304' >after
	run --separate-stderr -6 kdt-stats --baseline before before
	same "$(verdict)" '["inconclusive","no-runs"]'
	contains "$stderr" 'on both sides count on neither: 9'
	run --separate-stderr -1 kdt-stats --baseline <(cat after before) after <(launches new "$(steady 6) + 40")
	same "$(the comparison '.total | .old.values[:2], .new.values[:2], .old.n, .new.n')" \
		'[[228,229],[268,269],9,6]'
}

@test "one launch is one run, whichever release or options analysed it" {
	cd "$TESTS/format1"
	kdt-decode capture.ndjson | kdt-phases >"$BATS_TEST_TMPDIR/again"
	run --separate-stderr -6 kdt-stats --min-runs 1 --baseline launches.ndjson "$BATS_TEST_TMPDIR/again"
	same "$(the comparison '.old.runs, .new.runs')" '[0,0]'
	run --separate-stderr -0 kdt-stats launches.ndjson "$BATS_TEST_TMPDIR/again"
	same "$(the summary .total.n)" '[3]'
}

@test "input that was damaged or interrupted, here or at an earlier stage, passes no gate" {
	cd "$BATS_TEST_TMPDIR"
	launches old "$(steady 9)" >before
	{ launches new "$(steady 9)" && metrics c cpu.usage 'range(5) | 10'; } >after
	gates=(--baseline before --max-ms 400 --at-most total=400 --at-most cpu.usage=50)
	reasons() {
		jq -cs 'map(.budget // . | select(.verdict).reason) | [length, unique[]]' <<<"$output"
	}
	run --separate-stderr -0 kdt-stats "${gates[@]}" after
	same "$(reasons)" '[4,null]'
	run --separate-stderr -3 kdt-stats "${gates[@]}" after - <<<$'{"type":"launch","tot\n{}'
	same "$(reasons)" '[4,"damaged-input"]'
	exits 3 kdt-rate <<<$'{"type":"launch","tot\n{}' >earlier
	run --separate-stderr -6 kdt-stats "${gates[@]}" earlier after
	same "$(reasons)" '[4,"damaged-input"]'
	run --separate-stderr -3 kdt-stats "${gates[@]}" after <(launches new 230 '.total.ms = "fast"')
	same "$(reasons)" '[4,"damaged-input"]'
	run --separate-stderr -6 kdt-stats "${gates[@]}" after - <<<'{"type":"end","reason":"stopped","interrupted":true}'
	same "$(reasons)" '[4,"interrupted"]'
}

@test "a capture that missed its filter does not pass behind one that did not" {
	cd "$BATS_TEST_TMPDIR"
	kdt-decode "$TESTS/format1/capture.ndjson" >decoded
	run --separate-stderr -3 kdt-stats --max-ms 400 <(launches a "$(steady 9)") decoded
	same "$(the summary .budget.reason)" '["damaged-input"]'
	contains "$stderr" 'has windows and no launch; pipe it through kdt-phases'
	run --separate-stderr -6 kdt-stats --at-most cpu.usage=50 <(metrics a cpu.usage '10, 10') decoded
	# The fixture has three captures.
	same "$(the budget .reason)" '[null,"not-measured","not-measured","not-measured"]'
	kdt-phases -p decoded | kdt-stats --max-ms 4000 --min-runs 1 | holds 'map(.budget.verdict // empty) | unique == ["pass"]'
}

@test "SIGTERM while the gate reads is no pass" {
	cd "$BATS_TEST_TMPDIR"
	mkfifo pipe
	kdt-stats -p --max-ms 400 pipe >out 2>err 3>&- &
	pid=$!
	exec 5>pipe
	launches new "$(steady 9)" >&5
	wait_for grep -q '"run":9' out
	kill -TERM "$pid"
	exec 5>&-
	exits 6 wait "$pid"
	holds '.[0].type == "gate" and .[-1].budget.reason == "interrupted"' <out
}

@test "a launch whose window is damaged is no run, and cold launches are a group of their own" {
	run --separate-stderr -0 kdt-stats <(launches a '900, 230, 232, 700' \
		'.damagedWindow = (.run == 1) | .cold = (.run == 4)')
	same "$(the summary '[.cold, .total.values]')" '[[false,[230,232]],[true,[700]]]'
	contains "$stderr" 'window is damaged are left out: 1'
	gate 6 "$(steady 9) + 400" "$(steady 9)" '.cold = (.labels.build == "old")'
	same "$(the comparison '[.cold, .reason]')" '[[true,"no-runs"],[false,"no-baseline"]]'
}

@test "the same version on both sides, and a --scene that decides nothing, get a warning" {
	gate 0 "$(steady 9)" "$(steady 9)" '.version = "42"' --scene feed
	same "$(the comparison '.scene, .warnings[]')" "$(jq -c . <<<'[null,
		"both sides have the same app version, 42; was the new build installed?",
		"--scene selects metrics, and no verdict rests on one; give --on or a budget"]')"
}

@test "where a callback went unseen, scene creation is not usable, also across the sides" {
	gate 0 "$(steady 9)" "$(steady 9)" 'if .labels.build == "new" or .run == 1 then .phases += {
		sceneCreation: {quality: "candidate", ms: 15},
		sceneWillConnect: {quality: "not-applicable", ms: null, reason: "orphan-end"}} else . end'
	same "$(the summary '.phases.sceneCreation | [.n, .max]')" '[[8,10],[9,15]]'
	same "$(the comparison '.suspect, .phases.sceneCreation.new.n')" '[null,0]'
	contains "$stderr" 'some runs measured sceneWillConnect and others did not'
}

@test "a mark is a series like the total, and a launch that waited for it in vain has failed" {
	marked='.marks = {"feed: ready": (.total.ms + if .labels.build == "new" then 170 else 70 end)}'
	gate 0 "$(steady 10)" "$(steady 10)" "$marked"
	same "$(the summary '.marks["feed: ready"].median')$(the comparison '.marks[].shiftMs')" '[300,400][100]'
	gate 1 "$(steady 10)" "$(steady 10)" "$marked" --on total --on 'mark.feed: ready' \
		--at-most 'mark.feed: ready:max=402'
	same "$(the comparison '.on[] | [.name, .verdict]')$(the budget '.value, .verdict')" \
		'[["total","pass"],["mark.feed: ready","regression"]][402,"pass"]'
	gate 6 "$(steady 10)" "$(steady 10)" '.marks.feed = 300 |
		if .labels.build == "new" and .run == 3 then .marks = {} | .closeReason = "timeout" else . end' \
		--on mark.feed --at-most mark.feed=400
	same "$(verdict)$(the budget .reason)" '["inconclusive","failed-runs"]["failed-runs"]'
}

@test "20 runs a side that differ by 3%: equal builds pass, and slow or hanging ones do not" {
	experiment simulate builds 100 equal | holds '.[0] | .regression < 0.02 and .pass > 0.9'
	experiment simulate builds 40 slower | holds '.[0].regression > 0.95'
	experiment simulate builds 20 hangs | holds '.[0].pass == 0'
	experiment simulate builds 20 doubles | holds '.[0].pass == 0'
}
