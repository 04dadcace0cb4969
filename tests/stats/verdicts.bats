#!/usr/bin/env bats
# kdt-stats: the list of what withholds a verdict, in budgets, comparisons and trends alike.
# shellcheck disable=SC2154,SC2016 # run sets stderr, and jq has variables too
load ../helpers/common
load ../helpers/stats

STEADY='range(10) | 228 + . % 5'
NEW='.labels.build == "new"'

# sides STATUS NEW-TOTALS JQ-EDIT [OPTION...]
sides() {
	run --separate-stderr "-$1" kdt-stats --compare build=old,new "${@:4}" \
		<(launches old "$STEADY" "$3" && launches new "$2" "$3")
}

verdicts() {
	jq -cs 'map(.budget // . | select(.verdict) | .reason // .verdict)' <<<"$output"
}

# The frame rate of a capture that follows an app, which is in front unless the edit says otherwise.
screen() {
	metrics c frame.fps "$1" '. += {scope: "foreground-device", unit: "fps", windowSeconds: 1,
		follows: .app, appState: "foreground"} | del(.app, .pid) | '"${2:-.}"
}

# exit_of DIED CAUSE
exit_of() {
	jq -cn --argjson died "$1" --arg cause "$2" '{type: "life", event: "observed-terminated",
		app: "com.example.shop", previousPid: 400, died: $died, exit: {cause: $cause}, hostMono: 9,
		captureId: "c", device: {model: "iPhone14,5"}, labels: {}}'
}

ending() {
	echo "{\"type\":\"end\",\"reason\":\"$1\",\"captureId\":\"$2\"${3:+,$3}}"
}

@test "another preset, OS build, model or phone gives no verdict either way, until it is allowed" {
	for case in preset:.sourceQuality.preset os:.device.build model:.device.model phone:.device.udid; do
		edit="if $NEW then ${case#*:} = \"other\" else . end"
		sides 6 "$STEADY" "$edit"
		same "$(verdicts)" '["unlike-sides"]'
		contains "$stderr" "--allow ${case%:*}"
		sides 6 "$STEADY + 40" "$edit"
		sides 1 "$STEADY + 40" "$edit" --allow "thermal,${case%:*}"
		sides 0 "$STEADY" "if $NEW then ${case#*:} = null else . end" --allow model
	done
}

@test "what --compare or --by names is allowed" {
	input=$(launches x "$STEADY" && launches y "$STEADY + 40" '.device.build = "21F79"')
	run -1 kdt-stats --compare os=20H19,21F79 <<<"$input"
}

@test "two versions on one side, or under one budget, give no verdict" {
	mixed='if .run > 7 then .version = "44" else . end'
	sides 6 "$STEADY" "if $NEW then . else $mixed end"
	contains "$stderr" 'the old runs are of several versions: 42 and 44'
	sides 6 "$STEADY" "if $NEW then $mixed else . end" --max-ms 400
	same "$(verdicts)" '["unlike-sides","unlike-sides"]'
	sides 0 "$STEADY" "$mixed" --max-ms 400 --allow version
	run -0 kdt-stats --max-ms 400 --by version <(launches x "$STEADY" "$mixed")
}

@test "heat is never taken for the build" {
	heat='if .thermal == "fair" then .total.ms *= 1.1 else . end'
	sides 6 "$STEADY + 23" ".thermal = (if $NEW then \"nominal\" else \"fair\" end) | $heat"
	same "$(verdicts)" '["unlike-sides"]'
	sides 6 "$STEADY" ".thermal = (if $NEW then \"fair\" else \"nominal\" end) | $heat" --max-ms 240
	same "$(verdicts)" '["unlike-sides","unlike-sides"]'
	sides 1 "$STEADY" ".thermal = (if $NEW then \"fair\" else \"nominal\" end) | $heat" --allow thermal
	sides 0 "$STEADY" ".thermal = (if $NEW and .run > 6 then \"fair\" else \"nominal\" end) | $heat"
	same "$(the comparison '.old.usable, .new.usable')" '[10,6]'
	# Both sides have both states, and the new one has nearly all the heat.
	sides 6 "$STEADY" ".thermal = (if (.run > 1) == ($NEW) then \"fair\" else \"nominal\" end) | $heat"
	same "$(verdicts)" '["unlike-sides"]'
	run -1 kdt-stats --max-ms 200 <(launches x "$STEADY" '.thermal = if .run > 5 then "fair" else "nominal" end')
}

@test "launches that crash after their first frame fail every gate, and so does one warm-up" {
	crash='. += {failed: true, closeReason: "exited"}'
	sides 1 "$STEADY" "if $NEW then $crash else . end" --max-ms 400
	same "$(verdicts)" '["failed-runs","failed-runs"]'
	contains "$stderr" '10 of 10 new launches crashed or quit, against 0 of 10'
	sides 6 "$STEADY" "$crash"
	sides 6 "$STEADY" "if $NEW and .run == 1 then $crash | .warmup = true else . end" --max-ms 400
	same "$(the summary '[.runs, .failed, .total.n]')" '[[10,0,10],[10,1,9]]'
	same "$(verdicts)" '["failed-runs","failed-runs"]'
}

@test "a controlled capture is judged only on the apps that kdt launched" {
	sides 0 "$STEADY" ".mode = \"controlled-launch\" |
		., (select($NEW and .run == 2) | .run = null | .app = null | .process = \"Maps\" | .total.ms = 900)" --max-ms 400
}

@test "an app of --app that nothing has does not pass behind the others" {
	input=$(launches x "$STEADY" '.hostTime = .run * 86400' && metrics c cpu.usage 'range(9) | 5')
	for gate in --max-ms=400 --at-most=cpu.usage=50 --trend; do
		run --separate-stderr -0 kdt-stats "$gate" --app com.example.shop <<<"$input"
		run --separate-stderr -6 kdt-stats "$gate" --app com.example.shop --app typo <<<"$input"
		contains "$stderr" 'typo: inconclusive'
	done
}

@test "the mark of --until is judged beside the total, unless --on says otherwise" {
	edit=".until = \"ready\" | .marks.ready = .total.ms + if $NEW then 900 else 100 end"
	sides 1 "$STEADY" "$edit"
	same "$(the comparison '.on[] | [.name, .verdict]')" '[["total","pass"],["mark.ready","regression"]]'
	sides 0 "$STEADY" "$edit" --on total
	run -6 kdt-stats --max-ms 400 <(launches x "$STEADY" '. += {until: "ready", marks: {}, closeReason: "timeout"}')
}

@test "a key of --by that no record has does not pool the runs into a pass" {
	run --separate-stderr -6 kdt-stats --by biuld --max-ms 400 <(launches x "$STEADY")
	contains "$stderr" 'inconclusive: no record has the key biuld'
}

@test "a metric is judged only while the followed app ran, and the screen while it was in front" {
	budget=(--at-least frame.fps:p5=55)
	run --separate-stderr -6 kdt-stats "${budget[@]}" <(screen 'range(20) | 60' '.appState = "absent"')
	contains "$stderr" 'the app never ran'
	run --separate-stderr -6 kdt-stats "${budget[@]}" <(screen 'range(20) | 20' '.appState = "background"')
	contains "$stderr" 'the app was not seen in front'
	run -6 kdt-stats "${budget[@]}" <(screen 'range(20) | 60' '. += {appState: "running", source: "gpu"}')
	run --separate-stderr -0 kdt-stats "${budget[@]}" \
		<(screen '(range(12) | 60), (range(8) | 20)' 'if .value < 60 then .appState = "background" else . end')
	same "$(the budget '.n, .covered')" '[12,0.6]'
	run -0 kdt-stats --at-most cpu.usage=50 <(metrics c cpu.usage 'range(9) | 5' '.appState = "background"')
}

@test "a death is a regression, an exit of unknown cause is no pass, and app.crashes takes their place" {
	input=$(screen 'range(20) | 60' 'if .hostMono > 9 then .appExits = 1 else . end')
	judge() {
		run --separate-stderr "-$1" kdt-stats --at-least frame.fps=55 "${@:3}" - <<<"$input"$'\n'"$2"
	}
	judge 1 "$(exit_of true jetsam)"
	same "$(verdicts)" '["app-died"]'
	contains "$stderr" 'regression: the app was killed for its memory'
	judge 0 "$(exit_of false voluntary)"
	judge 0 "$(exit_of false voluntary && exit_of null other | jq -c 'del(.died, .exit) | .event = "observed-background"')"
	for unknown in '' "$(exit_of null other)"; do
		judge 6 "$unknown"
		same "$(verdicts)" '["unknown-exit"]'
	done
	crashes=$(exit_of true signal && metrics c app.crashes 'range(20) | if . == 9 then 1 else 0 end')
	judge 0 "$crashes" --at-most app.crashes=1
	judge 1 "$crashes" --at-most app.crashes=0
	same "$(verdicts)" '["pass","regression"]'
}

@test "an exit after the last launch withholds its pass, with no filter of metrics in the chain" {
	target() {
		echo "{\"type\":\"target\",\"app\":\"com.example.shop\",\"pid\":$1}"
	}
	run --separate-stderr -6 kdt-stats --max-ms 400 <(
		launches x 230 '{type: "capture", captureId, device, labels}' && launches x "$STEADY"
		target 400 && target null && ending 'done' x
	)
	same "$(verdicts)" '["unknown-exit"]'
}

@test "a name takes its metric's own statistic, a limit takes a unit, and the sentence has both" {
	run --separate-stderr -1 kdt-stats --at-most frame.jank=0 --at-most frame.worstMs=0.25s \
		--at-most memory.footprint=500MB --at-most thermal.state=fair \
		--at-most memory.footprint:slope=36GB/h --at-most memory.footprint:min=1GiB <(
		metrics c frame.jank '0, 0, 6, 0, 0' '.unit = "count"'
		metrics c frame.worstMs '17, 17, 1500, 17, 17' '.unit = "ms"'
		metrics c memory.footprint 'range(5) | 1.9e9' '.unit = "bytes"'
		metrics c thermal.state '0, 0, 0, 10, 20' '.unit = "level"'
	)
	same "$(the budget .limit)" '[0,250,500000000,10,10000000,1073741824]'
	same "$(the budget .message | jq -c '.[:4]')" "$(jq -c . <<<'[
		"total jank count of 6 is over the budget of 0",
		"peak frame time of 1.5 s is over the budget of 250 ms",
		"peak memory of 1.9 GB is over the budget of 500 MB",
		"peak thermal state of serious is over the budget of fair"]')"
	[[ $stderr != *regression* ]]
}

@test "kdt gives a reason once where both streams are read together, and on both where not" {
	launches x "$STEADY" >"$BATS_TEST_TMPDIR/found"
	run -1 kdt show "$BATS_TEST_TMPDIR/found" --max-ms 200
	same "$(grep -c 'is over the budget' <<<"$output")" 1
	run --separate-stderr -1 kdt show "$BATS_TEST_TMPDIR/found" --max-ms 200
	contains "$stderr" 'over budget: median launch time of 230 ms'
}

@test "a value after skipped slots counts in a sum, and in no other statistic" {
	run --separate-stderr -0 kdt-stats --at-most disk.read:max=1000 \
		<(metrics c disk.read '1000, 1000, 10000, 1000' 'if .value > 1000 then .skippedSlots = 9 else . end')
	same "$(the series '.n, .max, .sum')" '[3,1000,13000]'
}

@test "a failed or cut capture that a finished one follows costs only its own runs" {
	for end in "$(ending error a)" "$(ending truncated a)" "$(ending stopped a '"finished":false')"; do
		run --separate-stderr -0 kdt-stats --max-ms 400 <(launches a '230, 231' && echo "$end" && launches b "$STEADY")
		same "$(the summary .runs)" '[12]'
		run ! kdt-stats --max-ms 400 <(launches b "$STEADY" && launches a '230, 231' && echo "$end")
		run ! kdt-stats --baseline <(launches a "$STEADY" && echo "$end") <(launches b "$STEADY")
	done
}

@test "so it is at every stage, for an archive cut in mid-line, and for an empty file" {
	cd "$BATS_TEST_TMPDIR"
	good=$TESTS/format1/capture.ndjson
	head -n 1 "$good" | sed 's/"captureId":"./"captureId":"x/' >part
	printf '{"type":"tick","host' >>part
	: >empty
	zstd -q <"$good" >whole.zst
	head -c 60 whole.zst >cut.zst
	for pass in -p --optional; do
		kdt-decode part empty cut.zst "$good" | kdt-phases "$pass" | kdt-stats --max-ms 4s --min-runs 1 >out
		same "${PIPESTATUS[*]}" '0 0 0'
	done
	run --separate-stderr -3 kdt-decode "$good" part
	same "$stderr" 'kdt-decode: part:2: the capture is truncated; the results cover only its start'
	exits 3 kdt-decode "$good" empty >decoded
	exits 3 kdt-decode absent "$good" >decoded
	exits 3 kdt-phases decoded >found
	run --separate-stderr -3 kdt-stats --max-ms 4s --min-runs 1 found
	same "$(verdicts | jq -c unique)" '["broken-capture"]'
}

@test "the metrics of a capture that was cut short pass no budget, and are no run" {
	run --separate-stderr -6 kdt-stats --at-most cpu.usage=50 <(metrics a cpu.usage 'range(6) | 5' &&
		ending stopped a '"finished":false' && metrics b cpu.usage 'range(60) | 5')
	same "$(verdicts)" '["interrupted","pass"]'
	run -0 kdt-stats --at-most cpu.usage=50 <(metrics a cpu.usage 'range(6) | 5' && ending error b &&
		extent c 9 && ending error c && metrics d cpu.usage 'range(6) | 5' && ending stopped d '"finished":true')
}

@test "the captures around a reconnection are one recording, whose break is lost time" {
	# parts BREAK VALUES: two parts of 30 s, each with those janks.
	parts() {
		metrics b frame.jank "$2" ".hostTime = 1030 + $1 + .hostMono"
		metrics a frame.jank "$2" '.hostTime = 1000 + .hostMono'
		extent a 30 | jq -c '.reconnect = true'
	}
	run --separate-stderr -1 kdt-stats --at-most frame.jank=3 <(parts 2 '2, (range(29) | 0)')
	same "$(the budget '.value, .n, (.covered * 62 | round)')" '[4,60,60]'
	run --separate-stderr -0 kdt-stats --at-most frame.jank=0 <(parts 2 'range(30) | 0')
	run --separate-stderr -6 kdt-stats --at-most frame.jank=0 <(parts 20 'range(30) | 0')
	same "$(verdicts)" '["low-coverage"]'
	run --separate-stderr -6 kdt-stats --at-most frame.jank=0 <(parts 9000 'range(30) | 0')
	same "$(verdicts)" '["pass","broken-capture"]'
}

@test "a try that the lab ended is no run, and a capture of launches holds no metric's budget" {
	run --separate-stderr -0 kdt-stats --max-ms 400 --at-most cpu.usage=50 <(
		launches new null '.closeReason = "error"' && ending error new &&
			launches a '230, 231' '.labels = {} | .device = {model: "iPhone14,5"}' &&
			metrics a thermal.state '0, 0' 'del(.app) | .scope = "device"' && metrics b cpu.usage '5, 5')
	same "$(verdicts)" '["pass","pass"]'
}

@test "a frame budget that a warm phone misses is no regression, but one on memory is" {
	input=$(metrics c thermal.state 'range(9) | 20' 'del(.app) | .scope = "device"' &&
		screen 'range(9) | 30' && metrics c memory.footprint 'range(9) | 99')
	run --separate-stderr -1 kdt-stats --at-least frame.fps=55 --at-most memory.footprint=50 <<<"$input"
	same "$(verdicts)" '["unlike-sides","regression"]'
	run -1 kdt-stats --at-least frame.fps=55 --allow thermal <<<"$input"
}

@test "a budget on crashes holds every scene" {
	run -1 kdt-stats --scene cart --at-most app.crashes=0 <(
		metrics c app.crashes '0, 0, 0, 0, 1' '.scene = (if .value == 0 then "cart" else "pay" end)' && exit_of true signal)
}

@test "a sum is not moved by the length of its captures" {
	# downloads STATUS SECONDS RATE: five new captures, against five of 20 s at 100 a second.
	downloads() {
		run --separate-stderr "-$1" kdt-stats --compare build=old,new --on net.receive:sum <(
			metrics old net.receive 'range(20) | 100' 'range(5) as $n | .captureId += "\($n)" | .labels.build = "old"' &&
				metrics new net.receive "range($2) | $3" 'range(5) as $n | .captureId += "\($n)" | .labels.build = "new"')
	}
	downloads 6 24 100
	same "$(verdicts)" '["unlike-sides"]'
	downloads 6 17 120
	same "$(verdicts)" '["unlike-sides"]'
	downloads 1 24 120
	downloads 0 17 100
}

@test "a comparison of metrics overlooks neither lost time nor growth that began late" {
	# five BUILD NAME VALUES
	five() {
		metrics "$1" "$2" "$3" 'range(5) as $n | .labels.build = .captureId | .captureId += "\($n)"'
	}
	for name in hang.worstMs hang.count; do
		run -6 kdt-stats --compare build=old,new --on "$name" <(five old "$name" 'range(30) | 0' &&
			five new "$name" 'range(30) | if . > 9 and . < 20 then null else 0 end')
	done
	run -6 kdt-stats --compare build=old,new --on memory.footprint:slope <(five old memory.footprint 'range(64) | 1e8' &&
		five new memory.footprint 'range(64) | 1e8 + 1e6 * ([. - 48, 0] | max)')
}

@test "runs of an unknown thermal state do not make sides alike whose other runs are not" {
	for totals in "$STEADY" "$STEADY + 40"; do
		sides 6 "$totals" ".thermal = (if .run > 3 then null elif $NEW then \"fair\" else \"serious\" end)"
		same "$(verdicts)" '["unlike-sides"]'
	done
}

@test "an app that never ran is told as that" {
	run --separate-stderr -6 kdt-stats --at-most memory.footprint=500MB <(screen 'range(9) | 60' '.appState = "absent"')
	contains "$stderr" 'the app never ran'
}

@test "a baseline that fails as often excuses one launch in ten, and no more" {
	sides 0 "$STEADY" '.failed = (.run == 1)'
	sides 6 "$STEADY" ".failed = (.run == 1) | if $NEW then . else .closeReason = \"timeout\" end"
	sides 6 "$STEADY" '.failed = (.run <= 4)'
	same "$(verdicts)" '["failed-runs"]'
}

@test "a verdict's status survives a reader that closes early, and a stream that lost one cannot pass" {
	cd "$BATS_TEST_TMPDIR"
	launches a 'range(400) | 230' >many
	exits 1 bash -o pipefail -c 'kdt-stats -p --max-ms 200 many | head -c 1' >/dev/null
	kdt-stats -p --max-ms 400 --at-most total:max=400 --at-most total:min=400 many | tail -n 3 >all
	run -0 kdt-report --verdict all
	for line in 1 2 3; do
		run -6 kdt-report --verdict <(sed "${line}d" all)
	done
}
