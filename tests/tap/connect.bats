#!/usr/bin/env bats
# Finding the phone and reaching it: every fault has its kind, and the step that mends it.
# shellcheck disable=SC2016,SC2154 # jq's variables, and those of bats

load ../helpers/common
load ../helpers/phone
load ../helpers/tap

SECOND=00008110-0000000000000002

@test "with no usbmuxd there is still a capture, and the last filter fails without pipefail" {
	fails no-usbmuxd usbmuxd --label lab=a
	holds 'length == 2 and (.[0] | .device == null and .format == 1 and .labels.lab == "a")' <capture
	run -4 sh -c 'kdt-tap -s gpu | kdt-decode | kdt-gpu'
}

@test "an address that libusbmuxd would silently ignore is refused" {
	unshare -Urnm mount -t tmpfs none /var/run 2>/dev/null || lacking "namespaces are not available"
	# The default socket is out of reach in there.
	USBMUXD_SOCKET_ADDRESS=$PWD/usbmuxd run -4 \
		unshare -Urnm sh -c 'mount -t tmpfs none /var/run && exec kdt-tap'
	contains "$output" "write it as UNIX:PATH"
}

@test "no phone, and not that phone" {
	fast_phone
	fails no-device "$SECOND" -u "$SECOND"
	fails no-device Wi-Fi --network
	phone_send unplug
	fails no-device 'plug it in'
}

@test "an unpaired phone is not asked to pair" {
	for switch in --unpaired --forgotten; do
		fast_phone "$switch"
		fails not-paired 'idevicepair pair'
		same "$(phone_count '.request == "Pair"')" 0
	done
}

@test "locked, Developer Mode off and no image each have their kind and their remedy" {
	fast_phone --never-unlocked
	fails locked 'unlock it'
	fast_phone --no-developer-mode
	fails developer-mode 'Settings > Privacy & Security'
	fast_phone --no-image
	fails no-image 'is not mounted'
	ended_by no-image 'pymobiledevice3 mounter auto-mount'
	same "$(phone_count '.service // "" | test("remoteserver")')" 2
}

@test "of two phones, only the chosen one is contacted" {
	fast_phone --phones 2 --broken 2
	fails several-devices "$PHONE_UDID, $SECOND"
	same "$(phone_count '.event == "connect"')" 0
	kdt-tap -u "$PHONE_UDID" -d 0.01 | holds ".[0].device.udid == \"$PHONE_UDID\""
	same "$(phone_count ".device == \"$SECOND\" and .event == \"connect\"")" 0
	fails disconnected replug -u "$SECOND"
	kdt-tap --list | holds 'map([.udid[-1:], .ios, .error.kind]) ==
		[["1", "16.7", null], ["2", null, "disconnected"]]'
}

@test "a phone that is listed twice is one phone, and USB wins unless Wi-Fi is asked for" {
	fast_phone --link both
	kdt-tap --list | holds 'length == 1 and (.[0] | .usb and .network and .transport == "usb")'
	launch
	holds '.[0].device.transport == "usb"' <launches
	same "$(phone_count '.transport == "wifi"')" 0
	launch --network
	truthful
	holds '.[0].device.transport == "network"' <launches
	phone_wait_log '.transport == "wifi"'
	fast_phone --link wifi
	kdt-tap -d 0.01 | holds '.[0].device.transport == "network"'
}

@test "--list and --apps keep the phone's text as text" {
	fast_phone --name $'Zo\303\253 "\346\211\213\346\234\272"\t'
	kdt-tap --list | holds '.[0] | .type == "device" and .name == "Zo\u00eb \"\u624b\u673a\"\t"'
	kdt-tap --apps | holds 'length == 13 and any(.[]; .app == "com.example.shop" and
		.name == "Shop" and .version == "42" and .kind == "User")'
	touched_nothing
	phone_send image unmounted
	run -4 kdt-tap --apps
	contains "$output" no-image
}

@test "nonsense in TLS or DTX gives a named error" {
	for layer in tls dtx dtx-length dtx-archive; do
		misbehaves "--nonsense $layer=protocol"
	done
}

@test "Ctrl-C ends a wait inside libimobiledevice or TLS" {
	for layer in lockdown-tls tls dtx-calls; do
		fast_phone --mute "$layer"
		tap_start -v
		case $layer in
		lockdown-tls) phone_wait_log '.request == "StartSession"' ;;
		tls) phone_wait_log '.event == "connect" and .port != 62078' ;;
		*) phone_wait_log '.event == "call"' ;;
		esac
		tap_stop
		holds 'map(.type) == ["capture", "end"] and .[1].reason == "stopped"' <capture
	done
}

@test "--check passes each step and source, and touches nothing" {
	fast_phone --running "$SHOP"
	kdt-tap --check -a "$SHOP" >checks
	holds 'map(.step) == ["host", "usbmuxd", "device", "pairing", "developer-mode", "image", "dtx",
		"timebase", "app", "kdebug", "process-net", "device-net", "sysmon", "gpu", "proclist",
		"battery", "log"] and all(.[]; .ok) and all(.[9:-1][]; .detail == "data arrives")' <checks
	touched_nothing
}

@test "--check names the step that fails, and goes on past a source" {
	for case in --unpaired=pairing --no-developer-mode=developer-mode --no-image=image \
		'--nonsense dtx=dtx' '--nonsense dtx-archive=timebase'; do
		# shellcheck disable=SC2086 # several words
		fast_phone ${case%=*}
		run -4 --separate-stderr kdt-tap --check
		holds "(.[-1] | .step == \"${case#*=}\" and .error.kind) and
			map(.ok)[:-1] == [range(1; length) | true]" <<<"$output"
	done
	fast_phone --without sysmon
	run -4 --separate-stderr kdt-tap --check
	holds 'map(select(.ok | not).step) == ["sysmon"] and .[-1].step == "log"' <<<"$output"
}

@test "--check fails for the battery or the log only if it was asked for" {
	fast_phone --without battery --without log
	kdt-tap --check | holds 'all(.ok) and map(select(.detail | test("^not available")).step) == ["battery", "log"]'
	run -4 kdt-tap --check -s battery
	run -4 kdt-tap --check --launch "$SHOP" --until ready
}

@test "--check with --launch counts the boundaries that the app sent" {
	fast_phone
	kdt-tap --check -s kdebug --launch com.example.plain --cooldown 0 >checks
	holds 'any(.[]; .step == "launch" and .ok) and
		[.[] | select(.count == 0).boundary | scan("[0-9]+")] == ["23", "24", "300", "312", "313"]' <checks
}

@test "-v logs steps and messages, and nothing of the pair record" {
	fast_phone
	kdt-tap -v -d 0.1 >capture 2>stderr
	for part in 'pairing: ' DVTSecureSocketProxy 'setConfig:' '"ur":500' mtb.numer 'type 1, ' 'kdebug is stopped'; do
		contains "$(cat stderr)" "$part"
	done
	run -1 grep -E 'BEGIN|PRIVATE|HostID|[A-Za-z0-9+/]{48}' stderr
}
