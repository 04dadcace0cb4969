#!/usr/bin/env bats
# The tunnel's TCP against the kernel's at length, and the deadline of each of its layers.

load ../helpers/common
load ../helpers/phone
load ../helpers/tunnel

teardown() {
	phone_stop
}

@test "1 GB crosses unchanged: 2% lost, 2% reordered, a sequence wrap, a reader that stalls" {
	need_tun
	phone_start --ios 18 --tunnel-bulk 1000000000 --tunnel-wrap 300000000 \
		--tunnel-drop 2 --tunnel-reorder 2 --tunnel-repeat 1
	crosses 1000000000 12 </dev/null
	phone_wait_log '.state == "closed" and .dropped > 1000 and .reordered > 1000'
}

# Cases that must wait out a deadline do so side by side, each with a phone of its own.
meanwhile() {
	(
		trap phone_stop EXIT
		"$@"
	) 3>&- &
	WAITING+=($!)
}

# The capture is under way when the packets stop.
fails_when_frozen() {
	phone_start --ios 18 --daemons 0
	(phone_wait_log '.selector == "runningProcesses"' 2 && phone_send freeze-tunnel) &
	run -4 --separate-stderr timeout -s KILL 60 kdt-tap -s proclist
	ends_with timeout ""
}

@test "silence at each layer, TCP that is all damaged, and a tunnel that freezes" {
	need_tun
	need_ipv6
	meanwhile tunnel_fails timeout "tunnel handshake" --tunnel-mute handshake
	meanwhile tunnel_fails timeout "0 received" --tunnel-mute packets
	meanwhile tunnel_fails timeout "did not answer in time" --tunnel-nonsense tcp
	for layer in tcp http2 xpc rsd; do
		meanwhile tunnel_fails timeout "RSD through our own tunnel" --tunnel-mute "$layer"
	done
	meanwhile tunnel_fails timeout "the tunnel daemon at" --outside tunneld --tunnel-mute daemon
	meanwhile tunnel_fails timeout "userspace tunnel" --outside go-ios-userspace --tunnel-mute http2
	meanwhile fails_when_frozen
	local failed=0
	for job in "${WAITING[@]}"; do
		wait "$job" || failed=$((failed + 1))
	done
	same "$failed" 0
}
