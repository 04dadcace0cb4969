#!/usr/bin/env bats
# go-ios, which has its own lockdown, DTX and archive code, accepts the simulated phone.

load ../helpers/common
load ../helpers/phone
load ../helpers/tunnel

setup() {
	[ -x "$KDT_BUILD/go-ios/ios" ] || lacking "go-ios is not installed; run install-go-ios"
	need_namespaces
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	[ -z "${CLIENT:-}" ] || kill "$CLIENT" 2>/dev/null || true
	phone_stop
}

# go-ios looks for its agent on loopback, so it gets a network of its own. Use in a subshell.
exec_ios() {
	export USBMUXD_SOCKET_ADDRESS=unix://$PHONE_DIR/usbmuxd
	exec timeout 60 unshare -Urn "$KDT_BUILD/go-ios/ios" "$@"
}

@test "ios ps reads the fragmented process list, over TLS and after it" {
	for version in 16.7 13.7; do
		phone_start --ios "$version" --running com.example.shop
		run -0 --separate-stderr exec_ios ps
		holds '.[0] | length > 340 and map(select(.IsApplication) | [.Name, .Pid]) == [["Shop", 400]]' \
			<<<"$output"
	done
}

@test "ios launch starts an app and learns its pid" {
	phone_start
	run -0 exec_ios launch com.example.shop
	pid=$(jq 'select(.app == "com.example.shop").pid' "$PHONE_DIR/truth.ndjson")
	holds "map(select(.msg == \"Process launched\").pid) == [$pid]" <<<"$output"
}

@test "ios launch reads the error of a refused launch" {
	phone_start --locked
	run ! exec_ios launch com.example.shop
	contains "$output" "Request to launch com.example.shop failed. (Error code: 2"
}

@test "ios sysmontap reads the phone's CPU load" {
	phone_start --daemons 0
	exec_ios sysmontap >out 2>&1 3>&- &
	CLIENT=$!
	wait_for grep -q '"cpu_count":6,"enabled_cpus":6,.*"cpu_total_load":30}' out
}

# go-ios exits 0 when a mount fails, so the phone's log is the judge.
@test "ios image mount mounts the developer image of iOS 16" {
	phone_start --no-image
	run -0 exec_ios image mount --path="$PHONE_DIR/image/16.7/DeveloperDiskImage.dmg"
	same "$(phone_count '.request == "MountImage" and .error == null')" 1
	kdt-tap -s gpu -d 0.01 | holds '.[-1].reason == "done"'
}

# In the phone's network, where the only way to a signer is the simulated one.
ios_beside_phone() {
	local signer
	signer=$(<"$PHONE_DIR/signer")
	unset no_proxy NO_PROXY
	export {http,https}_proxy="$signer" {HTTP,HTTPS}_PROXY="$signer"
	USBMUXD_SOCKET_ADDRESS=unix://$PHONE_DIR/usbmuxd beside_phone timeout 60 "$KDT_BUILD/go-ios/ios" "$@"
}

@test "and that of iOS 26, with a ticket from the simulated signer that kdt-tap then uses" {
	need_tun
	phone_start_apart --ios 26 --no-image --signer ok --manifest-flags
	run -0 ios_beside_phone image mount --path="$PHONE_DIR/image/Restore"
	phone_send image unmounted
	(beside_phone kdt-tap --image "$PHONE_DIR/image" --sign-url "$(<"$PHONE_DIR/signer")" -s gpu -d 0.01) |
		holds '.[-1].reason == "done"'
	same "$(phone_count '.request == "MountImage" and .error == null')" 2
	same "$(phone_count '.event == "signer"')" 1
}

@test "kdt-tap's signing request has the keys that go-ios's has" {
	need_tun
	phone_start_apart --ios 26 --no-image --signer refuse --manifest-flags
	run -0 ios_beside_phone image mount --path="$PHONE_DIR/image/Restore"
	run -4 beside_phone kdt-tap --image "$PHONE_DIR/image" --sign-url "$(<"$PHONE_DIR/signer")"
	holds 'map(select(.event == "signer").keys) | length == 2 and .[0] - .[1] == []' <"$PHONE_DIR/log.ndjson"
}

@test "ios reboot restarts the phone" {
	phone_start --restart-seconds 0.2
	run -0 exec_ios reboot
	phone_wait_log '.event == "restart" and .state == "back"'
}

@test "ios batteryregistry reads the phone's battery" {
	phone_start --on-battery
	run -0 --separate-stderr exec_ios batteryregistry
	# shellcheck disable=SC2016 # jq's variables
	holds '($truth | map(select(.type == "battery"))[-1]) as $true | .[0] |
		[.Voltage, .InstantAmperage, .CurrentCapacity, .Temperature / 100] ==
		[$true.voltage, -600, $true.level, $true.temperature]' \
		--slurpfile truth "$PHONE_DIR/truth.ndjson" <<<"$output"
}

@test "ios ostrace reads the phone's log" {
	phone_start --running com.example.shop
	exec_ios ostrace --subsystem=kdt >out 2>stderr 3>&- &
	CLIENT=$!
	phone_wait_log '.event == "log-relay"'
	phone_send log Shop checkout
	wait_for grep -q checkout out
	grep checkout out | holds '.[0] | .pid == 400 and .message == "checkout" and .label.subsystem == "kdt"'
}
