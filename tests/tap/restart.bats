#!/usr/bin/env bats
# A phone that restarts: by itself under --reconnect, and on request under --cold.
# shellcheck disable=SC2016,SC2154 # jq's variables, and those of bats

load ../helpers/common
load ../helpers/phone
load ../helpers/tap
load ../helpers/tunnel

unset http_proxy HTTP_PROXY no_proxy NO_PROXY

# lab_phone [SWITCH...]: TAP_THERE is then kdt-tap in its network, with its image and its signer.
lab_phone() {
	phone_start_apart --speed 20 --daemons 0 --restart-seconds 10 --signer ok "$@"
	TAP_THERE=(beside_phone kdt-tap --image "$PHONE_DIR/image" --sign-url "$(<"$PHONE_DIR/signer")")
}

start_there() {
	tap_start_with "${TAP_THERE[@]}" "$@"
}

# cold_runs OPTION...: two runs. A simulated launch takes twice its 230 ms only after a restart.
cold_runs() {
	("${TAP_THERE[@]}" --launch "$SHOP" --cooldown 0 --cold -n 2 "$@" >capture)
	as_launches >launches
	# Pids repeat from boot to boot, so launches are matched by their order.
	holds '[., ($truth | map(select(.type == "launch")))] | transpose |
		all(.[0].total.quality == "candidate" and (.[0].total.ms - .[1].total.ms | fabs) < 0.001)' \
		--slurpfile truth "$PHONE_DIR/truth.ndjson" <launches
	holds 'map(select(.warmup | not)) | length == 2 and all(.cold and .total.ms > 400)' <launches
	same "$(phone_count '.state == "back"')" 2
}

@test "--reconnect goes on after a restart, and mounts again with the ticket that the phone kept" {
	need_tun
	lab_phone --ios 26 --no-image
	start_there --reconnect -s gpu
	await as_captured '.type == "raw"'
	phone_send restart
	await as_captured '.state == "started"' 2
	kill -TERM "$TAP"
	tap_exits 0
	holds 'map(select(.type == "end").reason) == ["reconnect", "stopped"]' <capture
	same "$(phone_count '.request == "MountImage" and .error == null')" 2
	same "$(phone_count '.event == "signer"')" 1
}

@test "--reconnect says once that the phone came back locked, and ends at a wrong image" {
	lab_phone --on-restart lock
	start_there --reconnect -s gpu
	await as_captured '.type == "raw"'
	phone_send restart
	phone_wait_log '.error == "PasswordProtected"' 2
	echo damage >>"$PHONE_DIR/image/16.7/DeveloperDiskImage.dmg"
	phone_send unlock
	tap_exits 4
	ended_by wrong-image "refused the image"
	same "$(grep -c 'unlock it and try again; still waiting' stderr)" 1
}

@test "--cold restarts before each run but no warm-up, mounts, and then lets the phone settle" {
	lab_phone
	cold_runs --warmup 1 --settle 0.5
	holds 'map(select(.type == "end").reason) == ["restart", "restart", "done"]' <capture
	holds 'map(select(.request == "MountImage" or (.selector // "" | test("^launch")))) |
		map(.request // "launch") == ["launch", "MountImage", "launch", "MountImage", "launch"] and
		.[2].time - .[1].time >= 0.5 and .[4].time - .[3].time >= 0.5' <"$PHONE_DIR/log.ndjson"
}

@test "with several apps --cold restarts before each one's run, and --reconnect outlasts a break" {
	lab_phone --restart-seconds 4 --fault close@2
	("${TAP_THERE[@]}" --launch Shop --launch Plain --cooldown 0 -n 2 --cold --settle 0 --reconnect >capture)
	as_launches | holds 'map([.run, .app[12:], .closeReason, .cold]) == [[1, "shop", "complete", true],
		[1, "plain", "error", true], [2, "shop", "complete", true], [2, "plain", "complete", true]]'
	holds 'map(select(.state == "back" or (.selector // "" | test("^launch"))) | .state // "launch") ==
		[range(4) | "back", "launch"]' <"$PHONE_DIR/log.ndjson"
}

@test "--cold works at an address on iOS 26, and through a tunnel daemon with no usbmuxd" {
	need_tun
	lab_phone --ios 26 --link wifi --unlisted
	cold_runs --settle 0 --address "$(jq -r '.devices[0].address' "$PHONE_DIR/ready")"
	holds 'map(select(.type == "end").reason) == ["restart", "done"]' <capture
	lab_phone --ios 17.0 --outside tunneld --restart-seconds 30
	USBMUXD_SOCKET_ADDRESS=UNIX:/nonexistent cold_runs --settle 0 --tunneld "$(<"$PHONE_DIR/tunneld")"
}

@test "no launch is called cold if the phone refuses to restart, or only left and came back" {
	fast_phone --on-restart refuse
	fails protocol "cannot restart the phone: the phone refused (Failure)" --launch "$SHOP" --cold
	fast_phone --on-restart ignore
	tap_start --launch "$SHOP" --cold --settle 0
	phone_wait_log '.request == "Goodbye"'
	phone_send unplug
	phone_send replug
	tap_exits 4
	ended_by protocol "so it did not restart"
	touched_nothing
}

@test "a signal ends the wait for a phone to settle, and the series is seen to be cut short" {
	lab_phone
	start_there --launch "$SHOP" --cold
	phone_wait_log '.event == "instruments" and .state == "closed"' 2
	kill -TERM "$TAP"
	tap_exits 0
	holds 'map(.type) == ["capture", "end"] and .[1].reason == "stopped"' <capture
	touched_nothing
}
