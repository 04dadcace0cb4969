#!/usr/bin/env bats
# go-ios, with a TCP and an RSD client of its own, opens a tunnel to the simulated phone.

load ../helpers/common
load ../helpers/phone
load ../helpers/tunnel

ios() {
	USBMUXD_SOCKET_ADDRESS=unix://$PHONE_DIR/usbmuxd beside_phone "$KDT_BUILD/go-ios/ios" "$@"
}

agent_has_tunnel() {
	[[ $(ios tunnel ls 2>/dev/null) == *"$PHONE_UDID"* ]]
}

setup() {
	[ -x "$KDT_BUILD/go-ios/ios" ] || lacking "go-ios is not installed; run install-go-ios"
	need_tun
	cd "$BATS_TEST_TMPDIR" || return
	phone_start_apart --ios 18.0 --speed 10 --running com.example.plain
}

start_agent() {
	ios tunnel start "$@" >agent.log 2>&1 3>&- &
	AGENT=$!
	wait_for agent_has_tunnel
}

teardown() {
	[ -z "${AGENT:-}" ] || kill "$AGENT" 2>/dev/null || true
	phone_stop
}

@test "ios ps reads the process list through go-ios's own tunnel" {
	start_agent --userspace
	run -0 --separate-stderr ios ps
	holds '.[0] | length > 340 and map(select(.IsApplication).Name) == ["Plain"]' <<<"$output"
	same "$(phone_count '.event == "bad-frame"')" 0
}

@test "kdt-tap gives the true phases through the real go-ios agent" {
	start_agent --userspace
	launches_truly beside_phone kdt-tap --tunneld 127.0.0.1:60105
	holds '.[0].device.transport == "tunneld"' <capture
	same "$(phone_count '.event == "tunnel"')" 1
}

@test "and through that agent's TUN device, named by --rsd" {
	start_agent
	address=$(ios tunnel ls | jq -r '.[0] | "[\(.address)]:\(.rsdPort)"')
	launches_truly beside_phone kdt-tap --rsd "$address"
	holds '.[0].device.transport == "rsd"' <capture
}
