#!/usr/bin/env bats
# libimobiledevice's own tools accept the simulated phone.

load ../helpers/common
load ../helpers/phone
load ../helpers/tunnel

setup() {
	command -v ideviceinfo >/dev/null || lacking "ideviceinfo is not installed"
}

teardown() {
	phone_stop
}

@test "ideviceinfo reads the phone's values inside a TLS session" {
	for tls in 1.2 1.3; do
		phone_start --ios 15.7.1 --tls "$tls"
		run -0 timeout 60 ideviceinfo
		contains "$output" "DeviceName: Simulated iPhone"
		contains "$output" "ProductVersion: 15.7.1"
		contains "$output" "UniqueDeviceID: $PHONE_UDID"
		phone_wait_log '.request == "StopSession" and .error == null'
	done
}

@test "ideviceinfo dials a phone on Wi-Fi" {
	phone_start --link wifi
	run -0 timeout 60 ideviceinfo --network --key ProductVersion
	same "$output" 16.7
	same "$(phone_count '.event == "connect" and .transport == "wifi"')" 1
	same "$(phone_count '.request == "Connect"')" 0
}

@test "idevice_id sees each phone, by USB and by Wi-Fi, until it is unplugged" {
	phone_start --phones 2 --link both
	phone_send '@1 unplug'
	run -0 timeout 60 idevice_id
	same "$(sort <<<"$output")" "00008110-0000000000000002 (Network)
00008110-0000000000000002 (USB)"
}

@test "ideviceinfo is turned away by a phone that has forgotten the host" {
	phone_start --forgotten
	run ! timeout 60 ideviceinfo
	contains "$output" "Invalid HostID"
}

@test "ideviceinfo raises the Trust dialog on a phone that was never paired" {
	phone_start --unpaired
	run ! timeout 60 ideviceinfo
	contains "$output" "Pairing dialog response pending"
	same "$(phone_count '.request == "Pair"')" 1
}

@test "ideviceimagemounter sees whether the developer image is mounted" {
	need_namespaces
	[[ $(unshare -Urn ideviceimagemounter --help) == *--list* ]] || skip "this ideviceimagemounter has no --list"
	phone_start
	run -0 timeout 60 unshare -Urn ideviceimagemounter --list
	contains "$output" "ImageSignature[1]"
	phone_send 'image unmounted'
	run -0 timeout 60 unshare -Urn ideviceimagemounter --list
	contains "$output" "ImageSignature[0]"
}

@test "ideviceimagemounter mounts the developer image, but not a damaged one" {
	local mount=(timeout 60 unshare -Urn ideviceimagemounter)
	need_namespaces
	[[ $(unshare -Urn ideviceimagemounter --help) == *--list* ]] || mount+=(mount)
	phone_start --no-image
	local image=$PHONE_DIR/image/16.7/DeveloperDiskImage.dmg
	cp "$image" "$BATS_TEST_TMPDIR/good"
	echo damage >>"$image"
	# Its exit status for a refusal differs between releases.
	"${mount[@]}" "$image" || [ $? = 255 ]
	cp "$BATS_TEST_TMPDIR/good" "$image"
	run -0 "${mount[@]}" "$image"
	holds 'map(select(.request == "MountImage").error) == ["ImageMountFailed", null]' <"$PHONE_DIR/log.ndjson"
	kdt-tap -s gpu -d 0.01 | holds '.[-1].reason == "done"'
}

@test "idevicediagnostics restarts the phone, which comes back without its image" {
	phone_start --restart-seconds 0.2
	run -0 timeout 60 idevicediagnostics restart
	phone_wait_log '.event == "restart" and .state == "back"'
	exits 4 kdt-tap | holds '.[-1].error.kind == "no-image"'
}
