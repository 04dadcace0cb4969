#!/usr/bin/env bats
# kdt-stats: summaries, the best launch, and the budget.
# shellcheck disable=SC2154 # run sets stderr
load ../helpers/common
load ../helpers/stats
load ../helpers/samples

@test "a summary has each series' figures, every run, and the outliers, which stay in" {
	run -0 kdt-stats <(launches a '204, 200, 900, 206, 202, 208, 210')
	holds 'length == 1 and (.[0] | .total == {quality: "candidate", n: 7, median: 206, mad: 4,
		min: 200, max: 900, ci95: [200, 900], quartiles: [203, 209],
		values: [204, 200, 900, 206, 202, 208, 210],
		outlierCount: 1, outliers: [{index: 2, run: 3, ms: 900}]} and
		.phases.staticRuntime.median == 106 and (.phases | length) == 9 and
		.runs == 7 and .app == "com.example.shop" and .version == "42" and .captureId == "a" and
		.device.model == "iPhone14,5" and .labels == {build: "a", lab: "a"})' <<<"$output"
}

@test "run 7 loses its first frame and run 12 a BEGIN: each series has its own n, and no zero" {
	input=$(launches a 'range(20) | if . == 6 then null else 200 + . end' 'if .run == 12 then
		.phases.didFinishLaunching = {quality: "missing", ms: null, reason: "no-begin"} |
		.total += {quality: "partial", reason: "required-missing"} |
		.coverage.requiredComplete = false else . end')
	run -0 kdt-stats <<<"$input"
	same "$(the summary '.runs, .total.n, .total.min, .total.values[6], .requiredCompleteRate,
		(.phases | .uikitInit.n, .didFinishLaunching.n, .initialFrame.n, .initialFrame.min)')" \
		'[20,19,200,null,0.9,20,19,19,15]'
	run -0 kdt-stats --strict <<<"$input"
	same "$(the summary '.total.n, .total.values[11]')" '[18,null]'
}

@test "warm-ups, and partial values of any other kind, are left out" {
	run -0 kdt-stats <(launches a '900, 200, 8000, 150' '
		if .run == 1 then .warmup = true
		elif .run == 3 then .total += {quality: "partial", reason: "prewarmed"}
		elif .run == 4 then (.total, .phases.initialFrame) += {quality: "partial", reason: "possible-loss"}
		else .phases.sceneCreation += {quality: "partial", reason: "required-missing"} end')
	same "$(the summary '.runs, .warmups, .total.values, .total.ci95,
		.phases.initialFrame.n, .phases.sceneCreation.n')" '[3,1,[200,null,null],null,2,2]'
}

@test "a callback is not-applicable for the group only if no run saw it" {
	run --separate-stderr -0 kdt-stats <(launches a '200, 200, 200' 'if .run == 2 then
		.phases.willFinishLaunching = {quality: "candidate", ms: 3} |
		.phases.sceneWillEnterForeground.quality = "missing" else . end')
	same "$(the summary '.phases | (.willFinishLaunching, .sceneWillEnterForeground) |
		[.quality, .n, .median]')" '[["candidate",1,3],["not-applicable",0,null]]'
	run -0 kdt-stats <(launches a '200, 200' 'if .run == 2 then
		.phases.willFinishLaunching = {quality: "missing", ms: null, reason: "no-end"} else . end')
	same "$(the summary .phases.willFinishLaunching.quality)" '["missing"]'
}

@test "groups are by app, or process where there is none, and model, and each --by key" {
	input=$(
		launches a '200, 201'
		launches b 202 '.version = 42 | .process = null'
		launches b 203 '.version = "43"'
		launches a 204 '.device.model = "iPhone16,1"'
		launches a '205, 206' '.app = null'
		launches a 207 '.app = null | .process = "Other"'
	)
	run -0 kdt-stats <<<"$input"
	same "$(the summary '[.app, .process, .model, .runs]')" "$(jq -c . <<<'[
		["com.example.shop", "Shop", "iPhone14,5", 4], ["com.example.shop", "Shop", "iPhone16,1", 1],
		[null, "Shop", "iPhone14,5", 2], [null, "Other", "iPhone14,5", 1]]')"
	same "$(the summary '[.captureId, .version, .labels, .captures]' | jq -c '.[0]')" '[null,null,{"lab":"a"},2]'
	run -0 kdt-stats --by version <(head -n 4 <<<"$input")
	same "$(the summary '[.by.version, .runs]')" '[["42",3],["43",1]]'
	run --separate-stderr -0 kdt-stats --by build --by version --by unset <(head -n 4 <<<"$input")
	same "$(the summary '[.by[], .runs]')" '[["a","42",null,2],["b","42",null,1],["b","43",null,1]]'
	same "$stderr" 'kdt-stats: warning: no record has the key unset of --by; kdt-tap --label sets a label'
	same "$(the summary '.warnings | length')" '[1,1,1]'
}

@test "the summary says how far the capture can be trusted" {
	trust() {
		launches a 'range(10) | 200' ".sourceQuality.recordsPerSecond = 1000 * .run | $1" | kdt-stats |
			jq -c '[.lossMarkerRate, .lossCheckedRuns, .hostDropRate, .lossVersusLoad.rises]'
	}
	markers=.sourceQuality.deviceLostEventMarkerCount
	same "$(trust .)" '[0,10,0,false]'
	same "$(trust "$markers = ([.run - 4, 0] | max) | .sourceQuality.lossFree = .run < 10")" '[0.6,10,0.1,true]'
	same "$(trust "$markers = 11 - .run")" '[1,10,0,false]'
	same "$(trust "$markers = [null, 0, 3][.run]")" '[0.5,2,0,null]'
	same "$(trust 'del(.sourceQuality)')" '[null,0,null,null]'
}

@test "--best prints each group's most complete launch, not its fastest" {
	run -0 kdt-stats --best <(
		launches a '100, null, 150, 400, 300, 300' 'if .run == 1 then .warmup = true
			elif .run == 3 then .phases.sceneWillConnect = {quality: "missing", ms: null}
			elif .run == 4 then .sourceQuality.deviceLostEventMarkerCount = 2 else . end'
		launches a null '.app = "other"'
	)
	holds 'map([.type, .app, .run, .best]) ==
		[["launch", "com.example.shop", 5, true], ["launch", "other", 1, true]]' <<<"$output"
}

@test "--max-ms fails a median above the budget, and the worst group sets the exit code" {
	input=$(launches a '190, 200, 200, 200, 5000')
	run -0 kdt-stats --max-ms 200 <<<"$input"
	same "$(the summary .budget.verdict)" '["pass"]'
	run --separate-stderr -1 kdt-stats --max-ms 199.9 <(launches a null '.app = "lost"') - <<<"$input"
	same "$(the summary .budget.verdict)" '["inconclusive","regression"]'
	contains "$stderr" 'com.example.shop on iPhone14,5: over budget: median launch time of 200 ms is over the budget of 199.9 ms'
}

@test "no budget passes on no runs, or on the few that survive" {
	run -6 kdt-stats --max-ms 500 </dev/null
	run -6 kdt-stats --max-ms 500 <(launches a 'null, null')
	run -6 kdt-stats --max-ms 500 <(launches a '200, 200' '.warmup = true')
	run -6 kdt-stats --max-ms 500 <(launches a '200, null, null')
	run -6 kdt-stats --max-ms 500 --min-runs 3 <(launches a '200, 200')
	run -0 kdt-stats --max-ms 500 <(launches a '200, 200')
}

@test "a value that is no duration is reported and kept visible, and never counted" {
	for ms in '"200"' -1 null 1e300; do
		run --separate-stderr -3 kdt-stats <(launches a '200, 300' "if .run == 1 then .total.ms = $ms else . end")
		same "$(the summary .total.values)" '[[null,300]]'
		same "$(the rejected .raw.run)" '[1]'
		contains "$stderr" ":1: the \`ms\` of this launch's total"
	done
}

@test "input for another stage names the missing command" {
	run --separate-stderr -3 kdt-stats \
		<<<'{"type":"kdebug","ticks":1,"tid":2,"cpu":0,"id":"0x07000004","args":["0x0","0x0","0x0","0x0"]}'
	contains "$stderr" kdt-phases
	same "$output" ''
	run --separate-stderr -6 kdt-stats --at-most gpu.device=50 <<<'{"type":"sample","source":"gpu","seq":1,"value":{}}'
	contains "$stderr" 'pipe it through kdt-gpu first'
}

@test "with --optional, finding nothing is no error, but it still passes no gate" {
	event='{"type":"kdebug","ticks":1,"tid":2,"cpu":0,"id":"0x07000004","args":["0x0","0x0","0x0","0x0"]}'
	run -0 kdt-stats --optional <<<"$event"
	same "$output" ''
	run -6 kdt-stats --optional --max-ms 500 <<<"$event"
}

@test "-p passes the input on, and any spelling of it gives the same results" {
	input=$(launches a '200, 210.5' '.labels.lab = "实验室 </script> \u001b[31m"')
	same "$(kdt-stats -p <<<"$input" | sed '$d')" "$input"
	run -0 kdt-stats --by lab <<<"$input"
	same "$(the summary '.by.lab, .total.median')" '["实验室 </script> \u001b[31m",205.25]'
	same "$(jq -Sa . <<<"$input" | kdt-stats --by lab | jq -S .)" "$(jq -S . <<<"$output")"
}

@test "awkward values anywhere give no crash" {
	{ launches a 'range(9) | 200 + .' && launches b 'range(9) | 205 + .'; } |
		python3 "$TESTS/helpers/mutate.py" 40 kdt-stats --compare build=a,b --max-ms 300
}

@test "wrong usage is exit 2" {
	for options in '--compare build' '--compare build=a' '--compare =a,b' '--compare k=a,' \
		'--compare k=a,a' '--compare k=a,b,c' '--compare k=a,b --baseline f' '--baseline -' \
		'--threshold x' '--threshold -1' '--min-runs 0' '--max-ms nan' '--by=' '--at-most total' \
		'--at-most total=' '--at-most =5' '--at-least total=5MB' '--at-most memory.footprint=5s' '--at-most thermal.state=warm' '--allow heat' \
		'--app=' '--since 2026-10-01' '--at-most total=inf' \
		'--at-most cpu.usage:p99=5' '--on total' '--trend --on total:p90' '--trend --on a --on a:median' \
		'--trend --baseline f' '--trend --best' '--scene=' '--scene a --scene b'; do
		# shellcheck disable=SC2086 # several words
		run -2 kdt-stats $options </dev/null
	done
}

@test "30,000 runs a side take little memory, and give records that can be read again" {
	many() {
		awk 'BEGIN {
			for (i = 0; i < 60000; i++)
				printf "{\"type\":\"launch\",\"version\":\"%d\",\"total\":{\"quality\":\"candidate\",\"ms\":%.2f}}\n",
					i % 2, 100 + int(i / 2) / 100 + i % 2 * 2.5
		}'
	}
	run -0 within_memory 40000 kdt-stats --compare version=0,1 <(many)
	same "$(the comparison '.verdict, (.total | .shiftMs, .method, .new.n, .new.values)')" \
		'["pass",2.5,"normal",30000,null]'
}

@test "captures are counted by their ids, in whatever order their launches come" {
	launches a '1, 2, 3, 4, 5 | . + 200' '.captureId = "c\(.run % 2)"' | kdt-stats |
		holds '.[0].captures == 2'
	launches a 200 'del(.captureId)' | kdt-stats | holds '.[0].captures == null'
}
