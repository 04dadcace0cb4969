#!/usr/bin/env bats
# The metric sources, from the simulated phone to kdt-rate, kdt-gpu and kdt-life.
# shellcheck disable=SC2016 # jq's variables

load ../helpers/common
load ../helpers/phone
load ../helpers/tap

@test "the whole pipeline shows the true figures, and its archive replays byte for byte" {
	phone_start --speed 5 --daemons 5 --running "$SHOP"
	mkfifo pipe
	{ tee capture | kdt-decode | kdt-rate -p | kdt-gpu -p | kdt-life -p | tee live |
		kdt-report >report; } <pipe 3>&- &
	local chain=$!
	kdt-tap -s "$METRIC_SOURCES" -a "$SHOP" --poll 0.1 >pipe 3>&- &
	# shellcheck disable=SC2034 # tap_stop reads it
	TAP=$!
	for source in process-net device-net; do
		await as_metrics "$(rate net.send $source)" 3
	done
	await as_metrics "$(rate disk.read sysmon)" 3
	tap_stop
	wait "$chain"
	as_metrics | cmp - live
	holds '{"process net.receive": 1000, "process net.send": 250, "device net.receive": 51000,
		"device net.send": 2250, "process disk.read": 200000, "process disk.write": 50000,
		"process sched.contextSwitches": 500, "process sched.wakeups": 250,
		"process cpu.usage": 12.5, "process memory.footprint": 83886080,
		"foreground-device gpu.device": 40, "foreground-device gpu.fps": 60} as $true |
		map(select(.quality == "candidate" and (.skippedSlots // 0) == 0)) as $all |
		$true | to_entries | all(.[]; . as $t |
			[$all[] | select("\(.scope) \(.metric)" == $t.key).value] |
			length > 0 and all(. / $t.value - 1 | fabs < 0.0001))' <live
	holds 'map(select(.type == "life").event) == ["observed-running"]' <live
	contains "$(cat report)" "200 kB/s"
	same "$(connections)" 1
	touched_nothing
}

@test "every rate can be recomputed from its own record, and traced to its raw line" {
	phone_start --speed 5 --daemons 5 --running "$SHOP"
	capture_all "kdebug,$METRIC_SOURCES"
	tap_stop
	as_metrics >results
	holds 'def key: "\(.source) \(.seq)";
		($raw | map(select(.type == "raw")) | INDEX(key)) as $lines |
		(map(select(.type == "sample")) | INDEX(key)) as $samples |
		map(select(.type == "metric" and .value != null and .rawDelta != null)) |
		(map(.source) | unique) == ["device-net", "process-net", "sysmon"] and all(.[];
			(.rawDelta / .windowSeconds - .value | fabs) <= .value * 1e-9 and
			$lines[key].hostTime == .hostTime and . as $m | $samples[key].value as $v |
			if .source == "process-net" then
				$v["\(.pid)"] | .[$m.sourceField] == $m.rawDelta and (.time.cocoaSeconds -
					$samples["process-net \($m.previousSeq)"].value["\($m.pid)"].time.cocoaSeconds -
					$m.windowSeconds | fabs) < 1e-6
			elif .source == "sysmon" then
				$v[] | select(.Processes) | .EndMachAbsTime == $m.sourceTimestampTicks and
					any(.Processes["\($m.pid)"][]; . == $m.rawCounter)
			else
				[range(.seq; .lastSeq + 1) | $samples["device-net \(.)"].value | select(.[0] == 2) |
					.[1] | select(.[10] == $m.slot)[if $m.metric == "net.send" then 3 else 1 end]] |
					add == $m.rawDelta
			end)' --slurpfile raw capture <results
	holds 'map(select(.type == "raw")) | group_by(.source) | length == 6 and
		all(.[]; map(.seq) == [range(1; length + 1)])' <capture
	same "$(connections)" 1
	touched_nothing
}

@test "a source is used only when it is asked for" {
	fast_phone
	kdt-tap -s gpu -d 0.01 >capture
	holds 'map(.source // empty) | unique == ["gpu"]' <capture
	holds 'map(select(.selector == "_requestChannelWithCode:identifier:").arguments[1] |
		ltrimstr("com.apple.instruments.server.services.")) == ["deviceinfo", "graphics.opengl"]' \
		<"$PHONE_DIR/log.ndjson"
}

@test "an app is waited for, and followed when a daemon takes its pid and it returns" {
	phone_start --speed 5 --daemons 5
	tap_start -s process-net,proclist -a "$SHOP" --poll 0.05
	await as_captured '.source == "proclist" and .type == "raw"'
	phone_send open "$SHOP" 400
	await as_metrics "$(rate net.receive process-net)"
	await as_metrics '.type == "life"'
	phone_send background "$SHOP"
	await as_metrics '.event == "observed-background"'
	phone_send kill "$SHOP"
	phone_send spawn thiefd 400
	await as_metrics '.event == "observed-terminated"'
	await as_captured '.type == "target"' 3
	phone_send open "$SHOP" 512
	await as_metrics "$(rate net.receive process-net) and .pid == 512"
	await as_metrics '.type == "life" and .pid == 512'
	tap_stop
	holds 'map(select(.type == "target") | [.pid, .generation]) ==
		[[null, 1], [400, 1], [null, 1], [512, 2]]' <capture
	as_metrics >results
	holds 'map(select(.type == "life" and .event != "observed-foreground") |
		[.event, .pid, .generation]) == [["observed-running", 400, 1],
		["observed-background", 400, 1], ["observed-terminated", null, 1],
		["observed-running", 512, 2]]' <results
	holds 'map(select(.metric == "net.receive")) | all(.[]; (.value // 0) < 1001) and
		(map(select(.pid == 512))[0] | .quality == "warmup" and .generation == 2)' <results
	touched_nothing
}

@test "an app that is installed again is announced with its new version" {
	fast_phone --running "$SHOP"
	tap_start -s proclist -a "$SHOP" --poll 0.05
	await as_captured '.pid == 400'
	phone_send build "$SHOP" 43
	phone_send open "$SHOP"
	await as_captured '.type == "target" and .version == "43" and .generation == 2'
	tap_stop
	holds 'all(.[]; .type != "target" or .generation == 1 or .version != "42")' <capture
}

@test "an app that the phone does not list gets a warning" {
	fast_phone
	run -0 --separate-stderr kdt-tap -s proclist -a com.example.typo -d 0.01
	# shellcheck disable=SC2154 # set by run
	contains "$stderr" "lists no app com.example.typo"
	contains "$stderr" "the nearest installed ids are com.example.shop"
}

@test "a stale row of 19 minutes gives the true rate, and another pid's gives none" {
	for stale in own other; do
		phone_start --speed 5 --daemons 0 --running "$SHOP" --stale-gauge "$stale"
		tap_start -s process-net -a "$SHOP" --poll 0.05
		await as_metrics "$(rate net.receive process-net)" 2
		tap_stop
		as_metrics >"$stale"
		holds "map(select($(rate net.receive process-net))) | all(.value - 1000 | fabs < 0.01)" <"$stale"
	done
	holds 'any(.[]; .type == "metric" and .windowSeconds > 1139)' <own
	holds 'any(.[]; .type == "rejected") and all(.[]; (.windowSeconds // 0) < 1000)' <other
}

@test "a wrapped counter, an odd message and a still screen pass through as they are" {
	phone_start --speed 5 --daemons 0 --running "$SHOP" --fps 60,0,0
	capture_all "$METRIC_SOURCES"
	phone_send wrap rx
	phone_send inject gpu "'{\"Device Utilization %\": NaN}'"
	phone_send inject device-net "'[2, [1, 2, 3]]'"
	await as_metrics '.quality == "source-sentinel"'
	await as_metrics '.type == "rejected"' 2
	await as_metrics '.metric == "gpu.fps"' 4
	tap_stop
	as_metrics >results
	holds '(map(select(.quality == "source-sentinel")) | length == 1 and .[0].metric == "net.receive") and
		(map(select(.type == "rejected").source) | sort == ["device-net", "gpu"]) and
		(map(select(.metric == "gpu.fps")) | .[:4] | map(.value) == [null, 60, 0, 0] and
			all(.scope == "foreground-device" and .app == null))' <results
}

@test "a source that is refused is unavailable, and the others go on; with none left it is an error" {
	fast_phone --without gpu --without proclist
	tap_start -s gpu,proclist,device-net
	await as_metrics "$(rate net.send device-net)"
	tap_stop
	holds 'map(select(.type == "source") | [.source, .state]) | sort == [["device-net", "started"],
		["device-net", "stopped"], ["gpu", "unavailable"], ["proclist", "unavailable"]]' <capture
	contains "$(cat stderr)" "gpu is unavailable"
	fails protocol 'Unable to create a channel' -s gpu,proclist
}

@test "a channel that the phone ends makes its source unavailable" {
	fast_phone
	tap_start -s gpu
	await as_captured '.type == "raw"'
	phone_send cancel gpu
	tap_exits 4
	ended_by protocol 'closed its channel'
}

@test "a launch and the metrics of its process share the connection" {
	fast_phone --fault slow=20
	launch -s kdebug,process-net,sysmon --poll 0.02
	truthful
	as_metrics | holds "any(.[]; $(rate disk.read sysmon) and .pid == 400) and
		any(.[]; $(rate net.send process-net) and .pid == 400)"
}
