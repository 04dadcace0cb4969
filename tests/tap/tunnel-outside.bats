#!/usr/bin/env bats
# Tunnels that other programs hold: --rsd, --tunneld, and the daemons' usual ports.

load ../helpers/common
load ../helpers/phone
load ../helpers/tunnel

QUICK=(--speed 20 --daemons 0)
SECOND_UDID=00008110-0000000000000002

setup() {
	need_ipv6
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	phone_stop
}

start() {
	phone_start "${QUICK[@]}" --ios 17.0 "$@"
}

@test "--rsd gives the true phases of iOS 17.0, and needs no usbmuxd" {
	start --outside rsd
	launches_truly kdt-tap --rsd "$(<"$PHONE_DIR/rsd1")"
	holds ".[0].device == {udid: \"$PHONE_UDID\", model: \"SimulatedPhone1,1\", ios: \"17.0\",
		build: \"21S00\", transport: \"rsd\"}" <capture
	same "$(phone_count '.event == "mux"')" 0
}

@test "--rsd takes two words too, and on a shared tunnel we do not introduce ourselves" {
	start --outside rsd
	launches_truly kdt-tap --rsd ::1 "$(sed 's/.*://' "$PHONE_DIR/rsd1")"
	same "$(phone_count '.state == "introduced"')" 0
}

@test "--rsd with -u refuses another phone" {
	start --outside rsd --phones 2
	run -4 --separate-stderr kdt-tap -d 1 --rsd "$(<"$PHONE_DIR/rsd2")" -u "$PHONE_UDID"
	ends_with no-device "leads to the phone $SECOND_UDID"
	same "$(phone_count '.event == "instruments"')" 0
}

@test "--tunneld gives the true phases through tunneld, go-ios and its userspace mode" {
	for kind in tunneld go-ios go-ios-userspace; do
		start --outside "$kind"
		launches_truly kdt-tap --tunneld "$(<"$PHONE_DIR/tunneld")"
		holds '.[0].device.transport == "tunneld"' <capture
		same "$(phone_count '.event == "daemon" and .path != "/" and .path != "/tunnels"')" 0
	done
}

@test "--tunneld passes over a dead tunnel, and wins over our own" {
	start --ios 18 --outside tunneld --outside-stale
	launches_truly kdt-tap --tunneld "$(<"$PHONE_DIR/tunneld")"
	same "$(phone_count '.event == "tunnel"')" 0
}

@test "--tunneld works without usbmuxd, and -u chooses among its phones" {
	for kind in tunneld go-ios; do
		start --outside "$kind" --phones 2
		local tap=(env USBMUXD_SOCKET_ADDRESS=UNIX:/nonexistent kdt-tap -d 0.2
			--tunneld "$(<"$PHONE_DIR/tunneld")")
		run -4 --separate-stderr "${tap[@]}"
		ends_with several-devices "-u"
		run -4 --separate-stderr "${tap[@]}" -u 00008110-0000000000000003
		ends_with no-tunnel "no tunnel to 00008110-0000000000000003"
		run -0 --separate-stderr "${tap[@]}" -u "$SECOND_UDID"
		holds ".[0].device.udid == \"$SECOND_UDID\"" <<<"$output"
		same "$(phone_count ".event == \"rsd\" and .device == \"$PHONE_UDID\"")" 0
	done
}

@test "iOS 17.0 to 17.3 find either daemon at its usual port" {
	phone_start_apart "${QUICK[@]}" --ios 17.0 --outside tunneld --outside-port 49151
	launches_truly beside_phone kdt-tap
	phone_start_apart "${QUICK[@]}" --ios 17.3.1 --outside go-ios --outside-port 60105
	launches_truly beside_phone kdt-tap
	same "$(phone_count '.service // "" | endswith("CoreDeviceProxy")')" 0
}

@test "so does a later phone that offers no tunnel" {
	phone_start_apart "${QUICK[@]}" --ios 18 --no-tunnel --outside tunneld --outside-port 49151
	launches_truly beside_phone kdt-tap
}

@test "and one whose tunnel fails over Wi-Fi" {
	phone_start_apart "${QUICK[@]}" --ios 18 --link wifi --tunnel-nonsense handshake \
		--outside go-ios-userspace --outside-port 60105
	launches_truly beside_phone kdt-tap --network
	holds '.[0].device.transport == "tunneld"' <capture
}

@test "with no daemon there, the error names the commands that start one" {
	phone_start_apart --ios 17.0
	run -4 --separate-stderr beside_phone kdt-tap
	ends_with no-tunnel "sudo pymobiledevice3 remote tunneld"
	ends_with no-tunnel "sudo ios tunnel start"
	run -4 --separate-stderr beside_phone kdt-tap --tunneld 127.0.0.1:49151
	ends_with no-tunnel "sudo pymobiledevice3 remote tunneld"
	run -4 --separate-stderr beside_phone kdt-tap --rsd '[::1]:58783'
	ends_with no-tunnel "is that tunnel still up"
}

@test "RSD is opened again when another client's arrival resets it, but not for ever" {
	start --outside rsd --outside-rivals 2
	launches_truly kdt-tap --rsd "$(<"$PHONE_DIR/rsd1")"
	holds '.[0].tunnel == {hostAddress: "::1", deviceAddress: "::1"}' <capture
	start --outside rsd --outside-rivals 100
	run -4 --separate-stderr kdt-tap --rsd "$(<"$PHONE_DIR/rsd1")"
	ends_with disconnected "is another program opening RSD"
}

@test "taps that open one tunnel at once all get their captures" {
	start --outside go-ios-userspace
	local pids=()
	for each in 1 2 3; do
		kdt-tap --tunneld "$(<"$PHONE_DIR/tunneld")" -s gpu -d 0.3 >"capture$each" 3>&- &
		pids+=($!)
	done
	for each in 1 2 3; do
		wait "${pids[each - 1]}"
		holds '.[-1].reason == "done" and
			(.[0].tunnel | .hostAddress == null and (.deviceAddress | test("^fd.*::1$")))' <"capture$each"
	done
}
