#!/usr/bin/env bats
# Controlled and passive launches, from the simulated phone to kdt-phases.
# shellcheck disable=SC2016 # jq's variables

load common
load phone
load tap

@test "three launches have their true phases: live, with kdt-attrib, and from the archive" {
	fast_phone
	set -o pipefail
	kdt-tap --launch "$SHOP" -n 3 --cooldown 0 --label build=7 | tee capture | kdt-decode |
		kdt-phases >live
	truthful live
	holds 'map(.run) == [1, 2, 3] and all(.[]; .coverage.measured == 9 and
		.total.quality == "candidate" and .closeReason == "complete" and .version == "42" and
		.app == "com.example.shop" and .mode == "controlled-launch" and .labels == {build: "7"} and
		.sourceQuality.lossFree and .sourceQuality.preset == "light")' <live
	as_launches | cmp - live
	kdt-decode capture | kdt-attrib | kdt-phases | cmp - live
	holds '.[-1] | .type == "end" and .reason == "done" and .lossFree' <capture
	same "$(connections)" 1
}

@test "every way through lockdownd gives the true phases" {
	for phone in '--ios 13.7' '--ios 13.7 --tls 1.2' '--ios 14.8 --tls 1.2' '--ios 15.8'; do
		# shellcheck disable=SC2086 # several words
		fast_phone $phone
		launch
		truthful
		holds '.[0].coverage.measured == 9' <launches
	done
}

@test "each preset gives the true phases" {
	fast_phone
	for preset in light deep heavy; do
		launch --preset "$preset"
		truthful
		holds ".[0] | .coverage.measured == 9 and .sourceQuality.preset == \"$preset\"" <launches
	done
}

@test "a store app is launched running, with no environment, after its old copy is gone" {
	fast_phone --running "$SHOP"
	launch
	truthful
	holds 'map(select(.type == "target" or .type == "window") | [.type, .pid, .generation]) ==
		[["target", 400, 1], ["target", null, 1], ["window", null, null], ["target", 401, 2],
		["window", 401, null]]' <capture
	holds 'map(select(.selector // "" | test("^(kill|launch)")).arguments) == [[400],
		["", "com.example.shop", {}, [], {StartSuspendedKey: false, KillExisting: true}]]' \
		<"$PHONE_DIR/log.ndjson"
}

@test "warm-ups have run 0, and the cooldown lies before each window" {
	fast_phone
	kdt-tap --launch "$SHOP" -n 2 --warmup 1 --cooldown 0.3 >capture
	holds 'map(select(.type == "window")) |
		map([.state, .run, .warmup]) == [["open", 0, true], ["close", 0, null], ["open", 1, false],
			["close", 1, null], ["open", 2, false], ["close", 2, null]] and
		.[0].hostMono >= 0.3 and .[2].hostMono - .[1].hostMono >= 0.3' <capture
}

@test "decodedRecordCount is the number of kdebug records inside the window" {
	fast_phone
	launch
	kdt-decode capture | holds '(map(.type) | indices("window")) as [$open, $close] |
		.[$close].decodedRecordCount == (.[$open:$close] | map(select(.type == "kdebug")) | length)'
}

@test "a bare tap reports an app that is opened by hand, but no return, and touches none" {
	fast_phone --running com.example.store1
	tap_start
	await as_captured '.state == "started"'
	phone_send open com.example.store1
	phone_send open "$SHOP"
	await as_launches '.total.quality == "candidate"'
	tap_stop
	as_launches >launches
	truthful
	holds 'length == 1 and (.[0] | .process == "Shop" and .mode == "passive-observation" and
		.coverage.measured == 9 and .run == null)' <launches
	touched_nothing
}

@test "the losses seen on real phones leave true values and visible holes" {
	fast_phone --fault markers=7@1 --fault lose=head@2 --fault omit=90@3 --fault late-binding@4
	launch -n 4
	truthful
	holds '(.[0] | .coverage.measured == 9 and .sourceQuality.deviceLostEventMarkerCount == 7) and
		(.[1].phases | [.uikitInit, .didFinishLaunching] | all(.quality == "missing" and .lossOverlap)) and
		(.[2] | .sourceQuality.lossFree and .phases.uikitInit.reason == "no-begin") and
		.[3].coverage.measured == 9 and all(.[]; .closeReason == "complete")' <launches
}

@test "callbacks that an app lacks are not applicable" {
	fast_phone
	SHOP=com.example.plain launch
	truthful
	holds '.[0].phases | [.willFinishLaunching, .sceneWillConnect, .sceneWillEnterForeground] |
		all(.quality == "not-applicable")' <launches
}

slow_launch() {
	phone_start --daemons 0 --fault slow=5
	launch
	truthful
	holds '.[0] | .closeReason == "complete" and .phases.didFinishLaunching.ms > 5000' <launches
}

stalled_launch() {
	fast_phone --fault stall=301@1
	launch -n 2
	truthful
	holds '(.[0] | .closeReason == "stalled" and .total.ms == null and
		.phases.didFinishLaunching.quality == "candidate" and
		(.phases.initialFrame | .ms == null and .reason == "not-observed")) and
		(.[1] | .closeReason == "complete" and .coverage.measured == 9)' <launches
	holds 'map(select(.type == "window").hostMono) | .[1] - .[0] | . >= 4 and . < 15' <capture
	same "$(phone_count '.event == "tap" and .state == "started"')" 2
	same "$(calls ^launch)" 2
}

twenty_runs_with_losses() {
	fast_phone --fault lose=tail@7 --fault lose=25@12
	launch -n 20
	truthful
	holds 'length == 20 and (.[6] | .closeReason == "timeout" and .total.ms == null) and
		.[11].phases.didFinishLaunching.reason == "no-begin"' <launches
	holds 'map(select(.type == "window" and .run == 7).hostMono) | .[1] - .[0] >= 15' <capture
	kdt-stats launches | holds '.[0] | .runs == 20 and .phases.systemInterface.n == 20 and
		.phases.didFinishLaunching.n == 19 and .phases.initialFrame.n == 19 and .total.min > 100'
	same "$(calls ^launch)" 20
}

trace_never_flows() {
	fast_phone
	phone_send silence kdebug
	fails timeout 'no trace data arrives' --launch "$SHOP" --cooldown 0 --reconnect
	same "$(calls ^launch)" 0
}

@test "a slow launch is waited for, a stalled one is not, and no wait is endless" {
	side_by_side slow_launch stalled_launch twenty_runs_with_losses trace_never_flows
}

@test "Ctrl-C wins over a launch, and what the phone still held is inside the window" {
	fast_phone --fault slow=1000
	tap_start --launch "$SHOP" -n 5 --cooldown 0
	await as_launches '.phases.uikitInit.ms != null'
	tap_stop
	holds '.[-2:] | map([.type, .reason]) == [["window", "stopped"], ["end", "stopped"]]' <capture
	kdt-decode capture | holds 'any(.[]; .value.k? == 5)'
	as_launches >launches
	truthful
	holds 'length == 1 and (.[0] | .closeReason == "stopped" and .coverage.measured >= 4)' <launches
}

@test "a debuggable app can be launched suspended; a store app's refusal is explained, once" {
	fast_phone
	SHOP=com.example.debug launch --suspended
	truthful
	same "$(calls ^resumePid)" 1
	fails not-debuggable get-task-allow --launch "$SHOP" --suspended -n 3 --cooldown 0
	same "$(calls ^launch)" 2
}

@test "a locked phone and an unknown app give the whole chain of errors, and the next step" {
	fast_phone
	fails launch-refused 'kdt-tap --apps' --launch com.example.nothing --cooldown 0
	ended_by launch-refused 'Request to launch com.example.nothing failed.'
	ended_by launch-refused 'NotFound (FBSOpenApplicationErrorDomain 4)'
	holds '.[-2] | .type == "window" and .reason == "error" and .pid == null' <capture
	phone_send lock
	fails locked 'unlock it' --launch "$SHOP" --cooldown 0
	ended_by locked 'was not, or could not be, unlocked'
}

@test "a connection that closes after the launch reply closes the window, and blames no app" {
	fast_phone --fault close
	fails disconnected 'connection was lost' --launch "$SHOP" --cooldown 0
	holds '.[-2] | .type == "window" and .reason == "error" and .pid == 400' <capture
	run -4 --separate-stderr as_launches
	holds '.[0].closeReason == "error" and .[1].error.kind == "disconnected"' <<<"$output"
}

@test "with the cable pulled at run 12 of 20, the gate cannot pass" {
	fast_phone --fault unplug@18
	launch -n 6
	mv launches baseline
	run -4 bash -c "kdt-tap --launch $SHOP -n 20 --cooldown 0 | kdt-decode | kdt-phases |
		tee launches | kdt-stats --baseline baseline"
	same "$(count '.type == "launch"' <launches)" 12
}

@test "a busy kperf is tried a few times, and then named; no app is launched" {
	fast_phone --kperf-busy 2
	launch
	truthful
	phone_send kperf busy
	fails kperf-busy 'another tracer' --launch "$SHOP" -s kdebug,gpu -d 0.1
	same "$(phone_count '.event == "tap" and .state == "refused"')" $((2 + 6))
	same "$(calls ^launch)" 1
}

@test "300 launches use one connection" {
	phone_start --speed 100 --daemons 0
	launch -n 300
	truthful
	holds 'length == 300 and all(.[]; .total.quality == "candidate")' <launches
	same "$(connections)" 1
}

@test "progress is shown on a terminal, and only there" {
	fast_phone
	python3 - "$SHOP" <<-'EOF' >shown
		import os, pty, subprocess, sys
		ours, theirs = pty.openpty()
		subprocess.run(["kdt-tap", "--launch", sys.argv[1], "-n2", "--warmup=1", "--cooldown=0"],
		               stdout=subprocess.DEVNULL, stderr=theirs, check=True)
		text = b""
		while text.count(b"\n") < 3:
		    text += os.read(ours, 4096)
		print(text.decode().replace("\r", ""), end="")
	EOF
	same "$(cat shown)" "$(printf 'kdt-tap: %s: complete\n' 'warm-up 1 of 1' 'run 1 of 2' 'run 2 of 2')"
	env -i USBMUXD_SOCKET_ADDRESS="$USBMUXD_SOCKET_ADDRESS" "$KDT_BUILD/bin/kdt-tap" \
		--launch "$SHOP" -n 2 --cooldown 0 </dev/null >capture 2>stderr
	same "$(cat stderr)" ""
	same "$(count '.type and .hostTime and .hostMono' <capture)" "$(($(wc -l <capture)))"
}
