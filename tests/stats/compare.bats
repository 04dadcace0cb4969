#!/usr/bin/env bats
# kdt-stats: comparisons and their verdicts.
# shellcheck disable=SC2154 # run sets stderr
load ../helpers/common
load ../helpers/stats

STEADY='range(9) | 196 + .'

# compare STATUS OLD-TOTALS NEW-TOTALS [OPTION...]
compare() {
	run --separate-stderr "-$1" kdt-stats --compare build=old,new "${@:4}" \
		<(launches old "$2" && launches new "$3")
}

@test "40 ms more in one phase is a regression that points at the phase" {
	compare 1 "$STEADY" "$STEADY + 40"
	same "$(the summary '[.side, .by.build, .total.median]')" '[["old","old",200],["new","new",240]]'
	# Two of the 48620 ways to split 18 runs are so far apart. Seven phases are tested.
	holds '.[2] | .verdict == "regression" and .suspect == "staticRuntime" and .warnings == [] and
		.key == "build" and .old.name == "old" and .new.usable == 9 and .labels == {lab: "a"} and
		(.total | .shiftMs == 40 and .shiftPercent == 20 and .ci95Percent == [18.5, 21.5] and
			(.p * 48620 * 1e6 | round) == 2e6) and
		(.phases.staticRuntime | .shiftPercent == 40 and (.p * 48620 * 1e6 | round) == 14e6) and
		(.phases.uikitInit | .shiftMs == 0 and .p == 1) and
		(.phases.willFinishLaunching | [.shiftMs, .shiftPercent, .ci95Percent, .p] | all(. == null))' \
		<<<"$output"
	contains "$stderr" 'regression: median launch time went from 200 ms to 240 ms (+20.0%,'
}

@test "equal or faster builds pass in silence" {
	for change in 0 -50; do
		compare 0 "$STEADY" "$STEADY + $change"
		same "$(the comparison '.verdict, .suspect, .runsNeeded')$stderr" '["pass",null,null]'
	done
}

@test "the threshold divides the verdicts, and a shift just on it is neither" {
	compare 1 'range(5) | 200' 'range(5) | 210.01'
	compare 6 'range(5) | 200' 'range(5) | 210'
	same "$(the comparison '.verdict, .runsNeeded')" '["inconclusive",null]'
	compare 0 'range(5) | 200' 'range(5) | 209.99'
	compare 1 "$STEADY" "$STEADY + 6" --threshold 2
	compare 0 "$STEADY" "$STEADY + 40" --threshold 25
}

@test "a noisy comparison is inconclusive, and says how many runs would settle it" {
	compare 6 '100, 150, 200, 250, 300' '101, 151, 201, 251, 301'
	same "$(the comparison '.reason, .runsNeeded')" '["wide-interval",null]'
	contains "$stderr" 'more runs are unlikely to settle it'
	compare 6 '190, 195, 200, 205, 210' '191, 196, 201, 206, 211'
	holds '.[2] | .reason == "wide-interval" and .runsNeeded > 10' <<<"$output"
	contains "$stderr" "about $(the comparison .runsNeeded | tr -d '[]') runs a side"
}

@test "three runs a side are inconclusive, however far apart" {
	compare 6 '200, 201, 202' '400, 401, 402'
	same "$(the comparison '.verdict, .reason, .runsNeeded')" '["inconclusive","too-few-runs",5]'
	compare 6 '200, 201, 202' '400, 401, 402' --min-runs 3
	same "$(the comparison '.total.p, .total.ci95Percent, .runsNeeded')" '[0.1,null,4]'
	compare 1 '200, 201, 202, 203' '400, 401, 402, 403' --min-runs 4
	compare 6 "$STEADY" "$STEADY + 40" --min-runs 10
}

@test "shares of usable runs over 25 points apart withhold a pass, but not a regression" {
	compare 0 "$STEADY" "($STEADY), (range(3) | null)"
	compare 6 "$STEADY" "($STEADY), (range(4) | null)"
	same "$(the comparison .reason)" '["unequal-loss"]'
	compare 6 "($STEADY), (range(4) | null)" "$STEADY"
	compare 1 "$STEADY" "($STEADY + 40), (range(4) | null)"
}

@test "with nothing to compare, the gate cannot pass" {
	compare 6 "$STEADY" empty
	same "$(the comparison '.verdict, .reason')" '["inconclusive","no-runs"]'
	compare 6 empty "$STEADY"
	same "$(the comparison .reason)" '["no-baseline"]'
	compare 6 "$STEADY" 'range(9) | null'
	compare 6 empty empty
	same "$(the comparison .verdict)" '["inconclusive"]'
	run --separate-stderr -6 kdt-stats --compare biuld=old,new <(launches old "$STEADY")
	contains "$stderr" 'no launch has biuld=old or biuld=new'
	run -6 kdt-stats --baseline /dev/null <(launches new "$STEADY")
	run -6 kdt-stats --baseline <(launches old "$STEADY") /dev/null
	run -3 kdt-stats --baseline "$BATS_TEST_TMPDIR/absent" <(launches new "$STEADY")
}

@test "a capture that failed or was cut short cannot pass, and its exit code comes first" {
	for case in '4 error' '3 truncated'; do
		end="{\"type\":\"end\",\"reason\":\"${case#* }\"}"
		run --separate-stderr "-${case% *}" kdt-stats --baseline <(launches old "$STEADY") --max-ms 500 \
			<(launches new "$STEADY" && echo "$end")
		holds 'map(.budget.verdict // .verdict // .type) == ["end", "inconclusive", "inconclusive"]
			and .[2].reason == "broken-capture"' <<<"$output"
		run --separate-stderr "-${case% *}" kdt-stats --baseline <(launches old "$STEADY" && echo "$end") \
			<(launches new "$STEADY + 40")
		same "$(the comparison .verdict)" '["regression"]'
	done
}

@test "--baseline compares each group with its own, and the worst verdict sets the exit code" {
	old() {
		for app in same slow unasked; do launches old "$STEADY" ".app = \"$app\""; done
	}
	new() {
		launches new "$STEADY" '.app = "fresh"'
		launches new "$STEADY" '.app = "same"'
	}
	run --separate-stderr -0 kdt-stats --app same --baseline <(old) <(new)
	run --separate-stderr -6 kdt-stats --app same --app typo --baseline <(old) <(new)
	same "$(the comparison '[.app, .reason]')" '[["same",null],["typo","no-runs"]]'
	run --separate-stderr -6 kdt-stats -p --baseline <(old) <(new)
	same "$(the comparison '[.app, .reason]')" \
		'[["same",null],["slow","no-runs"],["unasked","no-runs"],["fresh","no-baseline"]]'
	same "$(the summary .app)$(the launch .labels.build | jq -c unique)" '["fresh","same"]["new"]'
	run -1 kdt-stats --baseline <(old) <(new && launches new "$STEADY + 40" '.app = "slow"')
}

@test "--compare takes version or app too, and --by splits it" {
	run --separate-stderr -1 kdt-stats --compare version=42,43 --by lab <(
		for lab in a b; do launches x "$STEADY" ".labels.lab = \"$lab\""; done
		launches x "$STEADY" '.version = "43"'
		launches x "$STEADY + 40" '.version = 43 | .labels.lab = "b"'
		launches x "$STEADY + 400" '.version = "44"'
	)
	same "$(the comparison '[.by, .verdict]')" '[[{"lab":"a"},"pass"],[{"lab":"b"},"regression"]]'
	contains "$stderr" 'lab=b, version=43: regression'
	run --separate-stderr -1 kdt-stats --compare app=com.example.shop,Rival <(
		launches x "$STEADY"
		launches x "$STEADY + 40" '.app = null | .process = "Rival"'
	)
	same "$(the comparison '.app, .new.name, .total.shiftMs')" '[null,"Rival",40]'
}

@test "--old-name and --new-name name the sides, and select nothing" {
	input=$(launches old 'range(9) | 200' && launches new 'range(9) | 200')
	run -0 kdt-stats --compare build=old,new --new-name 'pull 7' <<<"$input"
	same "$(the comparison '.old.name, .new.name, .new.runs')" '["old","pull 7",9]'
	run -0 kdt-stats --baseline <(head -n 9 <<<"$input") --old-name release <(tail -n 9 <<<"$input")
	same "$(the comparison '.old.name, .new.name')" '["release",null]'
	run -2 kdt-stats --old-name release </dev/null
}

@test "the budget holds the new side alone" {
	compare 0 "$STEADY + 100" "$STEADY" --max-ms 250
	compare 1 "$STEADY + 100" "$STEADY" --max-ms 150
	same "$(the summary .budget.verdict)$(the comparison .verdict)" '[null,"regression"]["pass"]'
}

@test "each model is compared with itself where it can be" {
	fast='.device.model = "iPhone16,1"'
	run --separate-stderr -0 kdt-stats --compare build=old,new <(
		launches old "$STEADY" "$fast"
		launches new "$STEADY + 200"
		launches new "$STEADY" "$fast"
		launches old "$STEADY + 200"
	)
	same "$(the comparison '[.model, .total.shiftMs]')$stderr" '[["iPhone16,1",0],["iPhone14,5",0]]'
}

@test "the statistics agree with SciPy, ties included" {
	for python in python3 /usr/bin/python3 ''; do
		[ -n "$python" ] || lacking 'SciPy is not installed'
		if "$python" -c 'import scipy' 2>/dev/null; then break; fi
	done
	run -0 "$python" "$TESTS/stats/agree.py"
	[ "${lines[-1]}" -gt 950 ]
}

@test "20 noisy runs a side: at most 2 false alarms in 100, and a 10% slowdown is caught 95 times" {
	experiment simulate noisy 20 0 | holds '.[0] | .regression <= 0.02 and .pass > 0.5'
	experiment simulate noisy 20 10 | holds '.[0] | .regression >= 0.95 and .pass == 0'
	experiment simulate noisy 3 10 | holds '.[0].inconclusive == 1'
}

@test "as many runs as an inconclusive verdict asks for do mostly settle it" {
	experiment simulate noisy 6 0 | holds '.[0].inconclusive > 0.5'
	experiment simulate settle 0 | holds '.[0].inconclusive < 0.3'
}

@test "on a phone that slows with each launch, the alternating loop finds no regression" {
	experiment simulate drifting old new new old old new new old | holds '.[0].pass == 1'
	experiment simulate drifting old old old old new new new new | holds '.[0].regression > 0.1'
}

@test "the runs that are asked for allow for the side that loses more" {
	# One in ten is usable, so five take fifty.
	compare 6 'range(20) | 200 + .' '200, 201, (range(18) | null)'
	same "$(the comparison '.reason, .runsNeeded')" '["too-few-runs",50]'
	compare 6 'range(20) | 200 + .' 'range(20) | null'
	same "$(the comparison '.reason, .runsNeeded')" '["too-few-runs",null]'
	contains "$stderr" 'no usable run'
}
