#!/usr/bin/env bats
# Nonsense or silence at any layer of the tunnel: a named error in time, and exit 4.

load common
load phone
load tunnel

setup() {
	need_tun
	need_ipv6
}

teardown() {
	phone_stop
}

# fails KIND TEXT SWITCH... - the limit is 10 s a step; the rest is slack for a busy machine.
fails() {
	local options=()
	phone_start --ios 18 --daemons 0 "${@:3}"
	[ ! -e "$PHONE_DIR/tunneld" ] || options=(--tunneld "$(<"$PHONE_DIR/tunneld")")
	run -4 --separate-stderr timeout -s KILL 40 kdt-tap "${options[@]}"
	ends_with "$1" "$2"
	# shellcheck disable=SC2154 # run sets it
	contains "$stderr" "$2"
	lacks "$stderr" $'\e'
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

@test "nonsense in the tunnel's handshake or its packets" {
	fails protocol "does not begin with CDTunnel" --tunnel-nonsense handshake
	fails protocol "no valid clientParameters.mtu" --tunnel-nonsense grant
	fails protocol "is not IPv6" --tunnel-nonsense packets
}

@test "nonsense in HTTP/2 or XPC" {
	fails protocol "this is not HTTP/2" --tunnel-nonsense http2
	fails protocol "ended HTTP/2 with error 2" --tunnel-nonsense goaway
	fails protocol "wrong magic number" --tunnel-nonsense xpc
	fails protocol "over 1 MiB" --tunnel-nonsense xpc-length
	fails protocol "64 deep" --tunnel-nonsense xpc-depth
}

@test "nonsense in RSD" {
	fails protocol "lists no services" --tunnel-nonsense rsd
	fails protocol "without a handshake" --tunnel-nonsense flood
	fails protocol "no valid port" --tunnel-nonsense port
	fails no-tunnel "refused port 9" --tunnel-nonsense closed-port
}

@test "nonsense from a tunnel daemon" {
	fails protocol "is not HTTP" --outside tunneld --tunnel-nonsense daemon
	fails protocol "is not JSON" --outside go-ios --tunnel-nonsense daemon-json
	fails protocol "over 1 MiB" --outside tunneld --tunnel-nonsense daemon-flood
}

@test "silence at each layer, TCP that is all damaged, and a tunnel that freezes" {
	meanwhile fails timeout "tunnel handshake" --tunnel-mute handshake
	meanwhile fails timeout "0 received" --tunnel-mute packets
	meanwhile fails timeout "did not answer in time" --tunnel-nonsense tcp
	for layer in tcp http2 xpc rsd; do
		meanwhile fails timeout "RSD through our own tunnel" --tunnel-mute "$layer"
	done
	meanwhile fails timeout "the tunnel daemon at" --outside tunneld --tunnel-mute daemon
	meanwhile fails timeout "userspace tunnel" --outside go-ios-userspace --tunnel-mute http2
	meanwhile fails_when_frozen
	local failed=0
	for job in "${WAITING[@]}"; do
		wait "$job" || failed=$((failed + 1))
	done
	same "$failed" 0
}
