#!/usr/bin/env bats
# go-ios, which has its own lockdown, DTX and archive code, accepts the simulated phone.

load ../common
load ../phone

setup() {
	[ -x "$KDT_BUILD/go-ios/ios" ] || lacking "go-ios is not installed; run install-go-ios"
	unshare -Urn true 2>/dev/null || lacking "network namespaces are not available"
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	[ -z "${CLIENT:-}" ] || kill "$CLIENT" 2>/dev/null || true
	phone_stop
}

# go-ios looks for its agent on loopback, so it gets a network of its own. Use in a subshell.
exec_ios() {
	export USBMUXD_SOCKET_ADDRESS=unix://$PHONE_DIR/usbmuxd
	exec timeout 60 unshare -Urn "$KDT_BUILD/go-ios/ios" "$@"
}

@test "ios ps reads the fragmented process list, over TLS and after it" {
	for version in 16.7 13.7; do
		phone_start --ios "$version" --running com.example.shop
		run -0 --separate-stderr exec_ios ps
		holds '.[0] | length > 340 and map(select(.IsApplication) | [.Name, .Pid]) == [["Shop", 400]]' \
			<<<"$output"
	done
}

@test "ios launch starts an app and learns its pid" {
	phone_start
	run -0 exec_ios launch com.example.shop
	pid=$(jq 'select(.app == "com.example.shop").pid' "$PHONE_DIR/truth.ndjson")
	holds "map(select(.msg == \"Process launched\").pid) == [$pid]" <<<"$output"
}

@test "ios launch reads the error of a refused launch" {
	phone_start --locked
	run ! exec_ios launch com.example.shop
	contains "$output" "Request to launch com.example.shop failed. (Error code: 2"
}

@test "ios sysmontap reads the phone's CPU load" {
	phone_start --daemons 0
	exec_ios sysmontap >out 2>&1 3>&- &
	CLIENT=$!
	wait_for grep -q '"cpu_count":6,"enabled_cpus":6,.*"cpu_total_load":30}' out
}
