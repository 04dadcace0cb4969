#!/usr/bin/env bats
# Unattended captures: slow readers, signals, full disks, pulled cables and rivals.
# shellcheck disable=SC2016,SC2154 # jq's variables, and those of bats

load ../helpers/common
load ../helpers/phone
load ../helpers/tap

@test "after SIGINT, SIGTERM, SIGHUP or a closed pipe the tap has been stopped, and the next run works" {
	fast_phone
	for signal in INT TERM HUP; do
		tap_start
		await as_captured '.state == "started"'
		kill -"$signal" "$TAP"
		tap_exits 0
		holds '.[-2].state == "stopped" and .[-1].reason == "stopped"' <capture
	done
	run -0 bash -c 'set -o pipefail; kdt-tap | grep -m 1 -c started'
	same "$output" 1
	same "$(taps_stopped_by_us)" 4
	launch
	same "$(phone_count '.state == "refused"')" 0
}

@test "one GPU sample leaves the last filter at once, and head ends the chain quietly" {
	phone_start --speed 0.001 --daemons 0
	run -0 timeout 60 bash -o pipefail -c 'kdt-tap -s gpu | kdt-decode | kdt-gpu -p | grep -m 1 gpu.device'
	holds 'length == 1 and .[0].value == 40' <<<"$output"
}

@test "--duration completes a passive capture, and cuts launches short" {
	fast_phone
	kdt-tap --launch "$SHOP" --cooldown 100 -d 0.01 | holds '.[-1].reason == "stopped"'
	kdt-tap -d 0.3 | holds '.[-1] | .reason == "done" and .hostMono >= 0.3 and .error == null'
}

@test "a full disk gives exit 5, and the tap is stopped" {
	fast_phone
	run -5 bash -c 'ulimit -f 8; exec kdt-tap >capture'
	contains "$output" "cannot write the output"
	same "$(taps_stopped_by_us)" 1
	run -5 sh -c 'kdt-tap >&-'
	[ -w /dev/full ] || return 0
	run -5 sh -c 'kdt-tap >/dev/full'
	contains "$output" "No space left"
}

@test "a second tap names the one that is in its way, which goes on" {
	fast_phone
	tap_start
	await as_captured '.state == "started"'
	run -4 --separate-stderr kdt-tap --launch "$SHOP"
	contains "$stderr" "kperf-busy: kdebug: another kdt-tap, process $TAP on this computer"
	tap_stop
	holds 'map(.state // empty) == ["started", "stopped"]' <capture
	touched_nothing
}

@test "a capture that is killed gives all that it held whole, and exit 3" {
	fast_phone
	tap_start --launch "$SHOP" -n 1000 --cooldown 0
	await as_captured '.state == "close"' 2
	kill -KILL "$TAP"
	tap_exits 137
	run -3 --separate-stderr as_launches
	holds '.[-1].reason == "truncated" and all(.[:2][]; .coverage.measured == 9)' <<<"$output"
}

@test "when the cable is pulled in mid-message, earlier records survive and the last line is whole" {
	fast_phone
	tap_start -s kdebug,gpu
	await as_metrics '.metric == "gpu.fps"' 2
	phone_send unplug mid-message
	tap_exits 4
	ended_by disconnected cable
	run -4 --separate-stderr as_metrics
	holds 'any(.[]; .metric == "gpu.fps") and all(.[]; .type != "rejected")' <<<"$output"
}

@test "a connection that drops before the first sample fails the last filter, without pipefail" {
	fast_phone
	phone_send silence gpu
	sh -c 'kdt-tap -s gpu | kdt-decode | kdt-gpu' >results 2>stderr 3>&- &
	TAP=$!
	phone_wait_log '.selector == "startSamplingAtTimeInterval:"'
	phone_send unplug
	tap_exits 4
	holds 'map([.type, .error.kind]) == [["end", "disconnected"]]' <results
}

@test "--reconnect waits for the same phone, and no rate spans the break" {
	phone_start --speed 5 --daemons 0 --phones 2 --running "$SHOP"
	phone_send @2 unplug
	tap_start -s process-net -a "$SHOP" --poll 0.05 --reconnect -v
	await as_metrics '.quality == "candidate"'
	phone_send unplug mid-message
	phone_send @2 replug
	wait_for grep -q 'not back yet' stderr
	phone_send replug
	await as_captured '.type == "capture"' 2
	phone_send reboot
	phone_send open "$SHOP"
	await as_captured '.type == "capture"' 3
	local last
	last=$(jq -Rn '[inputs | fromjson? | .captureId // empty][2]' capture)
	await as_metrics ".quality == \"candidate\" and .captureId == $last"
	tap_stop
	holds 'map(select(.type == "end").reason) == ["reconnect", "reconnect", "stopped"] and
		(map(select(.type == "capture")) | (map(.captureId) | unique | length) == 3 and
			all(.device.udid | endswith("1")))' <capture
	as_metrics >results
	holds 'map(select(.metric == "net.send")) | group_by(.captureId) | length >= 2 and
		all(.[0].quality == "warmup")' <results
	same "$(phone_count '.event == "connect" and (.device | endswith("2"))')" 0
}

@test "a phone that is still away at the end of --duration is an error" {
	fast_phone --fault unplug
	fails no-device "$PHONE_UDID" --launch "$SHOP" -n 2 --cooldown 0 --reconnect -d 3
	holds 'map(select(.type == "end").reason) == ["reconnect", "error"]' <capture
}

@test "launches go on with the next run after a break" {
	fast_phone --fault close@2
	launch -n 3 --reconnect
	truthful
	holds 'map([.run, .closeReason]) == [[1, "complete"], [2, "error"], [3, "complete"]]' <launches
}

@test "a closed pipe ends the wait for a phone" {
	fast_phone --fault unplug
	run -0 timeout 60 bash -c "set -o pipefail
		kdt-tap --launch $SHOP -n 2 --cooldown 0 --reconnect | grep -m 1 -c reconnect"
}
