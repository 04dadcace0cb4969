#!/usr/bin/env bats
# Wi-Fi: --address and --pair-record, the heartbeat, the certificate, and what `capture` says of it.
# shellcheck disable=SC2016,SC2154 # jq's variables, and those of bats

load ../helpers/common
load ../helpers/phone
load ../helpers/tap
load ../helpers/tunnel

# wifi_phone [SWITCH...]: one that usbmuxd does not list. AT holds the options that reach it.
# From iOS 17, start it with APART=1: if its tunnel fails, kdt-tap looks for daemons at fixed ports.
wifi_phone() {
	"phone_start${APART:+_apart}" --speed 20 --daemons 0 --link wifi --unlisted "$@"
	ADDRESS=$(jq -r '.devices[0].address' "$PHONE_DIR/ready")
	AT=(--address "$ADDRESS" --pair-record "$PHONE_DIR/pair-record.plist")
}

@test "--address with --pair-record needs no usbmuxd, on old systems too" {
	for switches in '--ios 16.7 --private' '--ios 13.7 --tls 1.2'; do
		# shellcheck disable=SC2086 # several words
		wifi_phone $switches
		launches_truly kdt-tap "${AT[@]}"
		holds '.[0] | .device.udid == $udid and .device.transport == "network" and
			(has("tunnel") | not) and (.wifi.carrierPorts | unique | length == 2)' \
			--arg udid "$PHONE_UDID" <capture
		same "$(phone_count '.event == "mux" or .state == "missing"')" 0
	done
}

@test "over Wi-Fi, capture names both ends of the tunnel and its carrier" {
	need_tun
	APART=1 wifi_phone --ios 26
	launches_truly beside_phone kdt-tap "${AT[@]}"
	holds '($log | map(select(.event == "tunnel"))[0]) as $true | .[0].tunnel |
		.hostAddress == $true.host and .deviceAddress == $true.phone and
		[.carrierAddress, .carrierPorts[0]] == $true.carrier' \
		--slurpfile log "$PHONE_DIR/log.ndjson" <capture
}

# leaves_itself_out IOS
leaves_itself_out() {
	APART=1 wifi_phone --ios "$1" --speed 5
	tap_start_with beside_phone kdt-tap "${AT[@]}" -s device-net,log,battery --poll 0.05
	await as_metrics '.metric == "net.send" and .quality == "candidate" and .ownBytes > 0' 2
	tap_stop
	# No app runs, and the one busy daemon sends 2,000 B/s.
	as_metrics | holds 'map(select(.metric == "net.send" and .quality == "candidate").value) | unique == [2000]'
}

@test "so the phone's rates leave our own traffic out, that of its log and battery too" {
	need_tun
	leaves_itself_out 26
	same "$(phone_count '.event == "shim" and .service == "com.apple.os_trace_relay"')" 1
	leaves_itself_out 16.7
}

@test "by USB it names only the tunnel, and with no tunnel nothing" {
	need_tun
	fast_phone --ios 26
	kdt-tap -s gpu -d 0.01 >capture
	holds '($log | map(select(.event == "tunnel"))[0]) as $true |
		.[0].tunnel == {hostAddress: $true.host, deviceAddress: $true.phone}' \
		--slurpfile log "$PHONE_DIR/log.ndjson" <capture
	fast_phone
	kdt-tap -s gpu -d 0.01 | holds '.[0] | .type == "capture" and (has("tunnel") or has("wifi") | not)'
}

@test "the heartbeat is answered all along, and a phone that falls asleep is said to" {
	wifi_phone
	tap_start "${AT[@]}" -s gpu
	phone_wait_log '.event == "heartbeat" and .state == "answered"' 3
	await as_captured '.type == "raw"'
	phone_send sleep
	tap_exits 4
	ended_by disconnected "went to sleep"
}

@test "the pair record comes from usbmuxd if none is given, and may be binary or come by a pipe" {
	wifi_phone
	kdt-tap --address "$ADDRESS" -s gpu -d 0.01 | holds '.[-1].reason == "done"'
	kdt-tap --address "$ADDRESS" --list | holds 'map(.udid) == [$udid]' --arg udid "$PHONE_UDID"
	python3 -c 'import plistlib, sys; sys.stdout.buffer.write(plistlib.dumps(
		plistlib.loads(sys.stdin.buffer.read()), fmt=plistlib.FMT_BINARY))' <"$PHONE_DIR/pair-record.plist" |
		kdt-tap --address "$ADDRESS" --pair-record /dev/stdin -s gpu -d 0.01 | holds '.[-1].reason == "done"'
	USBMUXD_SOCKET_ADDRESS=UNIX:/nonexistent fails not-paired --pair-record --address "$ADDRESS"
	wifi_phone --private
	fails not-paired "-u UDID" --address "$ADDRESS"
	kdt-tap --address "$ADDRESS" -u "$PHONE_UDID" -s gpu -d 0.01 | holds '.[-1].reason == "done"'
}

@test "a phone with another certificate is refused at the TLS handshake, and told nothing" {
	for tls in 1.2 1.3; do
		wifi_phone --impostor --tls "$tls"
		fails wrong-phone "TLS handshake: the certificate at that address is not the paired" "${AT[@]}"
		holds 'map(.request // empty) == ["QueryType", "StartSession"]' <"$PHONE_DIR/log.ndjson"
	done
	fast_phone --link wifi --impostor
	fails wrong-phone certificate
}

@test "another UDID, a phone that has forgotten us, a locked one and none at all each say so" {
	wifi_phone
	fails wrong-phone "not 00008110-0000000000000002" "${AT[@]}" -u 00008110-0000000000000002
	wifi_phone --forgotten
	fails not-paired InvalidHostID "${AT[@]}"
	wifi_phone --never-unlocked
	fails locked "unlock it" "${AT[@]}"
	wifi_phone --nonsense lockdown
	fails protocol "the answer claims" "${AT[@]}"
	phone_start_apart
	run -4 --separate-stderr beside_phone kdt-tap --address '[::1]' --pair-record "$PHONE_DIR/pair-record.plist"
	ends_with disconnected "::1 port 62078: Connection refused; wake the phone"
}

@test "an address from usbmuxd serves in either layout, whatever library is installed" {
	for layout in bsd linux; do
		fast_phone --link wifi --sockaddr "$layout"
		kdt-tap -s gpu -d 0.01 | holds '.[0].device.transport == "network" and .[-1].reason == "done"'
		phone_wait_log '.state == "answered"'
		phone_start_apart --link wifi --sockaddr "$layout" --listed-at ::1
		run -4 --separate-stderr beside_phone kdt-tap
		ends_with disconnected "cannot connect to ::1 port 62078"
	done
}

@test "the lab's options are checked before any phone is looked for" {
	echo '<plist><dict><key>HostID</key><string>1</string></dict></plist>' >partial
	while IFS='|' read -r options message; do
		# shellcheck disable=SC2086 # several words
		run -2 kdt-tap $options
		contains "$output" "$message"
	done <<-'END'
		--address 127.0.0.1:62078|with no port
		--address 127.0.0.1 --pair-record absent|No such file
		--address 127.0.0.1 --pair-record partial|it has no RootCertificate
		--address 127.0.0.1 --pair-record /dev/zero|too large
		--address 127.0.0.1 --rsd [::1]:1|only one of --address and --rsd
		--image absent|No such file
		--image partial|give the folder
		--image . --sign-url ftp://127.0.0.1|give http://
		--sign-url http://127.0.0.1|needs --image
		--cold|needs --launch
		--settle 1 --launch a|needs --cold
		--cold --launch a --rsd [::1]:1|use --tunneld
		-o a --tee b|only one of -o and --tee
		-o a --list|hold a capture
	END
	[ ! -e a ]
}
