#!/usr/bin/env bats
# The sources battery and log, which own a lockdown service each, and marks from the host.
# shellcheck disable=SC2016 # jq's variables

load ../helpers/common
load ../helpers/phone
load ../helpers/tap
load ../helpers/tunnel

# payloads SOURCE: the bytes of its raw records.
payloads() {
	jq -r --arg source "$1" 'select(.type == "raw" and .source == $source).data' capture |
		while read -r data; do base64 -d <<<"$data"; done
}

true_battery() {
	as_samples | holds '($truth | map(select(.type == "battery")) | INDEX(.updateTime)) as $true |
		map(select(.source == "battery" and .type == "sample").value) | length > 0 and
		all(.[]; $true["\(.UpdateTime)"] as $t | .Voltage == $t.voltage and
			(.Temperature / 100 - $t.temperature | fabs) < 1e-9 and .ExternalConnected == $t.external)' \
		--slurpfile truth "$PHONE_DIR/truth.ndjson"
}

# both_sources [OPTION...]
both_sources() {
	tap_start -s battery,log --poll 0.1 "$@"
	await as_captured '.state == "started"' 2
	phone_send log Shop checkout
	phone_send log Shop secret com.example.shop
	phone_send kill Shop jetsam
	await as_samples '.value.message? // "" | test("Process exited")'
	tap_stop
	true_battery
	as_samples | holds 'map(select(.type == "mark") | [.name, .pid]) == [["checkout", 400]] and
		(map(select(.source == "log" and .type == "sample")) | length) == 2 and .[-1].lossFree'
	payloads log >kept
	exits 1 grep -aE 'PRIVATE|secret' kept
	holds 'map(select(.type == "source") | "\(.source) \(.state)") | sort ==
		["battery started", "battery stopped", "log started", "log stopped"]' <capture
}

@test "battery and log work over USB and Wi-Fi, and no other line of the log is kept" {
	for link in usb wifi; do
		fast_phone --running "$SHOP" --link "$link"
		both_sources
	done
	holds 'map(select(.event == "log-relay").pid) == [-1]' <"$PHONE_DIR/log.ndjson"
}

@test "so they do beside kdt-tap's own tunnel" {
	as_ios_26
	fast_phone --running "$SHOP"
	both_sources
}

@test "and through another program's tunnel, with no usbmuxd" {
	need_ipv6
	fast_phone --ios 17.2 --outside rsd --running "$SHOP"
	USBMUXD_SOCKET_ADDRESS=UNIX:/nonexistent both_sources --rsd "$(cat "$PHONE_DIR/rsd1")"
}

@test "a temperature that only the pack has is found, and a serial number is not kept" {
	fast_phone --battery-form pack
	tap_start -s battery --poll 0.01
	await as_captured '.type == "raw"' 3
	tap_stop
	true_battery
	as_samples | holds 'map(select(.type == "sample").value | keys[]) - ["Voltage", "InstantAmperage",
		"Amperage", "Temperature", "CurrentCapacity", "MaxCapacity", "AppleRawCurrentCapacity",
		"AppleRawMaxCapacity", "ExternalConnected", "IsCharging", "UpdateTime"] == []'
}

@test "a current in two's complement keeps its sign, and a missing entry gives no value" {
	fast_phone --battery-form unsigned --on-battery --drain 600
	kdt-tap -s battery -d 0.01 | kdt-decode | kdt-rate |
		holds 'map(select(.metric == "battery.current").value) | length > 0 and all(. < -300 and . > -1200)'
	fast_phone --battery-form absent
	kdt-tap -s battery -d 0.01 | kdt-decode | holds 'map(select(.type == "sample").value) | unique == [{}]'
}

@test "a lockdown service that is refused is unavailable, and blames no image" {
	fast_phone --without battery --without log
	kdt-tap -s gpu,battery,log -d 0.01 >capture 2>stderr
	holds 'map(select(.state == "unavailable").source) == ["battery", "log"]' <capture
	fails protocol 'battery: ' -s battery
}

# A phone whose relay tears the end off the line "torn", and loses its framing at "noise".
damaging_phone() {
	# shellcheck disable=SC2034 # phone_start reads it
	local PHONE_WRAPPER=(python3 -c 'if True:
		import sys
		from phone import main
		from phone.relays import log
		pack, sys.argv = log.pack, sys.argv[3:]
		def damage(line, clock):
		    whole = pack(line, clock)
		    return {"torn": whole[:-1] + b"x", "noise": b"\7" + whole}.get(line.text, whole)
		log.pack = damage
		sys.exit(main.main())')
	fast_phone "$@"
}

@test "a log entry that cannot be read is counted and not kept, and lost framing ends the source" {
	damaging_phone --running "$SHOP"
	tap_start -s log
	await as_captured '.state == "started"'
	for text in torn whole noise; do
		phone_send log Shop "$text"
	done
	tap_exits 4
	ended_by protocol 'a frame of unknown type'
	holds 'map(select(.type == "drop" or .type == "raw") | [.type, .source, .messages]) ==
		[["drop", "log", 1], ["raw", "log", null]] and .[-1].lossFree == false' <capture
	payloads log >kept
	grep -qa whole kept
}

@test "a pulled cable is a break for these sources too, which --reconnect mends" {
	fast_phone
	tap_start -s battery,log --reconnect
	await as_captured '.state == "started"' 2
	phone_send unplug
	phone_send replug
	await as_captured '.state == "started"' 4
	tap_stop
	holds 'map(select(.type == "end").reason) == ["reconnect", "stopped"] and
		all(.[]; .state != "unavailable")' <capture
}

@test "each writer to a FIFO makes its marks, and the metrics after one carry its scene" {
	fast_phone
	mkfifo marks
	tap_start -s gpu --marks marks
	echo home >marks
	await as_metrics '.scene == "home"'
	printf checkout >marks
	await as_metrics '.scene == "checkout"'
	tap_stop
	holds 'map(select(.type == "mark") | [.name, .ticks, .from]) ==
		[["home", null, "host"], ["checkout", null, "host"]]' <capture
}

@test "a mark that another app logs is kept, and begins no scene of the followed one" {
	fast_phone --running "$SHOP" --running com.example.store1
	tap_start -s gpu,log -a Shop
	await as_captured '.state == "started"' 2
	phone_send log Shop feed
	phone_send log Store1 advert
	phone_send log Shop pay
	await as_metrics '.scene == "pay"'
	tap_stop
	as_metrics | holds 'map(select(.type == "mark") | [.name, .bystander]) ==
		[["feed", null], ["advert", true], ["pay", null]] and
		(map(select(.scene) | [.scene, .sceneNumber]) | unique) - [["feed", 1]] == [["pay", 2]]'
}

@test "marks from stdin stay text, whatever their line ends, bytes or length" {
	fast_phone
	{
		printf '\xef\xbb\xbf a b \r\n\t\r\n"</script>\\\n\xff\0z\nx'
		printf 'é%.0s' {1..1000}
		printf '\nlast'
	} >lines
	kdt-tap -s gpu --marks - -d 0.2 <lines | holds 'map(select(.type == "mark") | [.name, .truncated]) ==
		[["a b", null], ["\"</script>\\", null], ["\ufffd\ufffdz", null], ["x" + "é" * 511, true], ["last", null]]'
	kdt-tap -s gpu --marks - -d 0.05 <&- | holds 'all(.[]; .type != "mark") and .[-1].reason == "done"'
}

@test "marks in UTF-16 are refused, and the capture goes on" {
	fast_phone
	printf '\xff\xfea\0\r\0\n\0' >lines
	kdt-tap -s gpu --marks lines -d 0.05 2>stderr | holds 'all(.[]; .type != "mark") and .[-1].reason == "done"'
	contains "$(<stderr)" "this is UTF-16"
}

@test "sysmon is asked for the device's CPU and memory too, and the page size is recorded" {
	fast_phone
	kdt-tap -s sysmon -d 0.01 | holds 'map(select(.state == "started"))[0].config | .pageSize == 16384 and
		.cpuUsage and .procAttrs[-2:] == ["memResidentSize", "threadCount"] and (.sysAttrs | length) == 6'
	holds 'all(.[]; .arguments[0].pageSize? == null)' <"$PHONE_DIR/log.ndjson"
}
