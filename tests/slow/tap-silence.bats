#!/usr/bin/env bats
# A phone or a signer that says nothing. Each case waits out a deadline of 10 s or more.
# shellcheck disable=SC2016,SC2154 # jq's variables, and those of bats

load ../helpers/common
load ../helpers/phone
load ../helpers/tap
load ../helpers/tunnel

unset http_proxy HTTP_PROXY no_proxy NO_PROXY

trace_ceases() {
	fast_phone --speed 2
	tap_start --launch "$SHOP" -n 1000 --cooldown 1 --reconnect
	await as_captured '.state == "close"'
	phone_send silence kdebug
	tap_exits 4
	ended_by timeout 'no trace data arrives'
	same "$(phone_count '.event == "tap" and .state == "started"')" 2
}

late_app_list() {
	fast_phone --speed 1 --listing-delay "$1"
	launch -n 2 --cooldown 1 2>stderr
	truthful
	holds 'map(.total.quality) == ["candidate", "candidate"] and
		.[1].version == if $delay == "inf" then null else "42" end' --arg delay "$1" <launches
	contains "$(cat stderr)" "has not listed its apps"
	same "$(calls ^installed)" 1
}

lost_poll() {
	fast_phone --running "$SHOP"
	tap_start -s "$1" -a "$SHOP"
	await as_captured '.type == "raw"'
	phone_send ignore "$2"
	await as_captured '.state == "started"' 2
	tap_stop
	holds 'map(.state // empty) == ["started", "stalled", "started", "stopped"]' <capture
}

slow_rows() {
	phone_start --daemons 0 --running "$SHOP" --sysmon-period 6
	tap_start -s sysmon -a "$SHOP"
	await as_metrics '.metric == "disk.read" and .quality == "candidate"'
	tap_stop
	holds 'map(.state // empty) == ["started", "stopped"] and .[-1].hostMono > 6' <capture
}

goes_silent() {
	fast_phone
	tap_start -s device-net
	await as_captured '.type == "raw"'
	kill -STOP "$PHONE_PID"
	tap_exits 4
	ended_by timeout 'sent nothing for 15 s'
}

name_without_list() {
	fast_phone --listing-delay inf
	fails timeout 'the name Shop cannot be looked up' -a Shop -s proclist
}

name_after_restart() {
	fast_phone
	tap_start -a Shop -s proclist --reconnect
	await as_captured '.type == "target"'
	phone_send listing inf
	phone_send reboot
	phone_send open "$SHOP"
	await as_captured '.type == "target" and .pid == 400'
	tap_stop
	holds 'map(.app // empty) | unique == ["com.example.shop"]' <capture
}

signer_stalls() {
	phone_start_apart --daemons 0 --no-image --ios 17.0 --outside rsd --signer "$1"
	run -4 --separate-stderr beside_phone kdt-tap --rsd "$(<"$PHONE_DIR/rsd1")" \
		--image "$PHONE_DIR/image" --sign-url "$(<"$PHONE_DIR/signer")"
	ends_with signing "did not answer in 15 s"
}

@test "silence at any layer gives a named error" {
	# Below TLS libimobiledevice does the reading, and takes nonsense for the length of a message.
	side_by_side goes_silent \
		"misbehaves '--mute "{usbmuxd,lockdown,lockdown-tls,tls,dtx,dtx-calls}"=timeout'" \
		"misbehaves '--nonsense "{lockdown,lockdown-tls}"=protocol|timeout|disconnected'" \
		"misbehaves '--nonsense usbmuxd=no-usbmuxd|timeout'"
}

@test "a poll that is never answered is asked again, and rows 6 s apart give a rate" {
	side_by_side slow_rows 'lost_poll proclist runningProcesses' \
		'lost_poll process-net sampleAttributes:forPIDs:' \
		'lost_poll process-net processIdentifierForBundleIdentifier:'
}

@test "launches go on without the list of apps, but not without a trace; a name needs the list once" {
	side_by_side 'late_app_list 11' 'late_app_list inf' trace_ceases name_without_list name_after_restart
}

@test "so they do through the tunnel" {
	as_ios_26
	side_by_side 'late_app_list 11' 'late_app_list inf' trace_ceases
}

@test "a signer that stalls or drips is given up" {
	need_namespaces
	side_by_side 'signer_stalls stall' 'signer_stalls drip'
}
