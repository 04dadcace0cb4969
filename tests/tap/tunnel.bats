#!/usr/bin/env bats
# kdt-tap's own tunnel, against the kernel's TCP at the simulated phone's end.

load ../helpers/common
load ../helpers/phone
load ../helpers/tunnel

setup() {
	need_tun
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	[ -z "${TAP:-}" ] || kill "$TAP" 2>/dev/null || true
	phone_stop
}

start() {
	phone_start --speed 20 --daemons 0 "$@"
}

@test "iOS 17.5, 18 and 26 give their true phases, with no flag" {
	for version in 17.5 18.0 26.0; do
		start --ios "$version"
		launches_truly kdt-tap
		holds ".[0].device | .ios == \"$version\" and .transport == \"usb\"" <capture
	done
}

@test "so does a user who is not root" {
	start --ios 17.4 --tls 1.2
	local as_user=()
	((EUID != 0)) || as_user=(setpriv --reuid 65534 --regid 65534 --clear-groups)
	cp "$KDT_BUILD/bin/kdt-tap" "$PHONE_DIR"
	chmod 711 "$PHONE_DIR"
	chmod 755 "$PHONE_DIR/kdt-tap"
	chmod 666 "$PHONE_DIR/usbmuxd"
	[ "$("${as_user[@]}" id -u)" -ne 0 ]
	launches_truly "${as_user[@]}" "$PHONE_DIR/kdt-tap"
}

@test "and a link with a small MTU that drops, repeats and reorders packets" {
	start --ios 18 --speed 4 --tunnel-mtu 1280 --tunnel-wrap 5000 \
		--tunnel-drop 2 --tunnel-repeat 2 --tunnel-reorder 2
	launches_truly kdt-tap
	phone_wait_log '.dropped > 0 and .repeated > 0 and .reordered > 0'
}

@test "RSD is told who we are, stays open beside Instruments, and has its pings answered" {
	start --ios 26
	kdt-tap >capture 3>&- &
	TAP=$!
	phone_wait_log '.event == "tap" and .state == "started"'
	phone_wait_log '.state == "pong"'
	same "$(phone_count '.message.MessageType == "Handshake"')" 1
	same "$(phone_count '.state == "closed"')" 0
	kill "$TAP"
	wait "$TAP"
	holds '.[-1].reason == "stopped"' <capture
	phone_wait_log '.event == "tap" and .state == "stopped"'
	phone_wait_log '.state == "closed"' 3
}

@test "60 MB cross unchanged: 2% lost, 2% reordered, a sequence wrap, a reader that stalls" {
	start --ios 18 --tunnel-bulk 60000000 --tunnel-wrap 20000000 \
		--tunnel-drop 2 --tunnel-reorder 2 --tunnel-repeat 1
	crosses 60000000 1 </dev/null
	phone_wait_log '.state == "closed" and .dropped > 50 and .reordered > 50'
}

@test "our window closes while we only send, and both directions stay whole" {
	start --ios 18 --tunnel-bulk 30000000 --tunnel-drop 0.5 --tunnel-reorder 2 --tunnel-delay 2
	for ((round = 0; round < 200; round++)); do
		seq -f "$round %g" 50000
		if phone_logged '.state == "window-shut"' 1; then break; fi
	done | tee upload | crosses 30000000 0
	same "$(phone_count '.state == "window-shut"')" 1
	phone_wait_log '.direction == "received"'
	# Closing does not wait for the last 256 KiB that were written.
	read -r size digest < <(jq -r 'select(.direction == "received") | "\(.bytes) \(.sha1)"' \
		"$PHONE_DIR/log.ndjson")
	[ "$size" -ge $(($(wc -c <upload) - 256 * 1024)) ]
	same "$(head -c "$size" upload | sha1sum)" "$digest  -"
}

@test "the simulated phone drops packets over 8192 bytes, and hangs up on two in one write" {
	python3 -m unittest phone.tunnel.quirks_check
}

@test "--check and -v tell of the tunnel and the image" {
	start --ios 18
	run -0 --separate-stderr kdt-tap --check -v
	contains "$output" "with MTU 16000; RSD lists 95 services"
	contains "$output" "com.apple.instruments.dtservicehub is on port"
	# shellcheck disable=SC2154 # run sets it
	contains "$stderr" "RSD: connected through our own tunnel"
	lacks "$stderr" "PRIVATE KEY"
}

@test "a phone without the developer image is told so" {
	start --ios 18 --no-image
	run -4 --separate-stderr kdt-tap -d 1
	ends_with no-image "mount"
}

@test "a connection that the phone closes, or a pulled cable, ends the capture" {
	for fault in close unplug; do
		start --ios 18 --fault "$fault"
		run -4 --separate-stderr kdt-tap --launch com.example.shop --cooldown 0
		ends_with disconnected ""
	done
}

@test "a signal ends the wait for a silent tunnel" {
	start --ios 18 --tunnel-mute packets
	kdt-tap >capture 3>&- &
	TAP=$!
	phone_wait_log '.event == "tunnel"'
	kill "$TAP"
	wait "$TAP"
	holds '.[-1].reason == "stopped"' <capture
}
