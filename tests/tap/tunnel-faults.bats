#!/usr/bin/env bats
# Nonsense at any layer of the tunnel: a named error, and exit 4.

load ../helpers/common
load ../helpers/phone
load ../helpers/tunnel

setup() {
	need_tun
	need_ipv6
}

teardown() {
	phone_stop
}

@test "nonsense in the tunnel's handshake or its packets" {
	tunnel_fails protocol "does not begin with CDTunnel" --tunnel-nonsense handshake
	tunnel_fails protocol "no valid clientParameters.mtu" --tunnel-nonsense grant
	tunnel_fails protocol "is not IPv6" --tunnel-nonsense packets
}

@test "nonsense in HTTP/2 or XPC" {
	tunnel_fails protocol "this is not HTTP/2" --tunnel-nonsense http2
	tunnel_fails protocol "ended HTTP/2 with error 2" --tunnel-nonsense goaway
	tunnel_fails protocol "wrong magic number" --tunnel-nonsense xpc
	tunnel_fails protocol "over 1 MiB" --tunnel-nonsense xpc-length
	tunnel_fails protocol "64 deep" --tunnel-nonsense xpc-depth
}

@test "nonsense in RSD" {
	tunnel_fails protocol "lists no services" --tunnel-nonsense rsd
	tunnel_fails protocol "without a handshake" --tunnel-nonsense flood
	tunnel_fails protocol "no valid port" --tunnel-nonsense port
	tunnel_fails no-tunnel "refused port 9" --tunnel-nonsense closed-port
}

@test "nonsense from a tunnel daemon" {
	tunnel_fails protocol "is not HTTP" --outside tunneld --tunnel-nonsense daemon
	tunnel_fails protocol "is not JSON" --outside go-ios --tunnel-nonsense daemon-json
	tunnel_fails protocol "over 1 MiB" --outside tunneld --tunnel-nonsense daemon-flood
}
