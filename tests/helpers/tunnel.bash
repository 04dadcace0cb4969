# shellcheck shell=bash
# Helpers for tests of the tunnel; phone/tunnel/README.md lists the simulated phone's part.

need_namespaces() {
	unshare -Urn true 2>/dev/null || lacking "network namespaces are not available"
}

need_tun() {
	need_namespaces
	unshare -Urn sh -c ': <>/dev/net/tun' 2>/dev/null || lacking "/dev/net/tun cannot be opened"
}

need_ipv6() {
	python3 -c 'import socket; socket.socket(socket.AF_INET6).bind(("::1", 0))' 2>/dev/null ||
		lacking "loopback has no IPv6 address"
}

# phone_start_apart [SWITCH...] - a phone with a network of its own, where fixed ports are safe.
phone_start_apart() {
	need_namespaces
	# shellcheck disable=SC2016,SC2034 # the inner shell expands it, and phone_start reads it
	local PHONE_WRAPPER=(unshare -Urn sh -c 'ip link set lo up && exec "$@"' sh)
	phone_start "$@"
}

# beside_phone COMMAND... - becomes the command, in that network. Use in a subshell.
beside_phone() {
	exec nsenter --target "$PHONE_PID" --user --net --preserve-credentials "$@"
}

# true_launches CAPTURE - it holds three launches, with the phases that the phone knows to be true.
true_launches() {
	kdt-decode "$1" | kdt-phases >"$1.launches"
	# shellcheck disable=SC2016 # jq's variables
	holds '($truth | map(select(.type == "launch"))[-3:]) as $true | length == 3 and
		all([., $true] | transpose[]; .[1] as $t | .[0] | .pid == $t.pid and
			.coverage.measured == 9 and .total.quality == "candidate" and
			(.total.ms - $t.total.ms | fabs) < 0.001 and
			all(.phases | to_entries[]; (.value.ms - $t.phases[.key].ms | fabs) < 0.001))' \
		--slurpfile truth "$PHONE_DIR/truth.ndjson" <"$1.launches"
}

# launches_truly COMMAND... - the command is kdt-tap, with options. Its output stays in ./capture.
launches_truly() {
	("$@" --launch com.example.shop -n 3 --cooldown 0 >capture)
	true_launches capture
	same "$(phone_count '.event == "bad-frame" or .oversized > 0')" 0
}

# ends_with KIND TEXT - the capture in $output ends with that error.
ends_with() {
	# shellcheck disable=SC2016,SC2154 # jq's variables, and that of bats
	holds '.[-1] | .type == "end" and .error.kind == $kind and (.error.message | contains($text))' \
		--arg kind "$1" --arg text "$2" <<<"$output"
}

# crosses BYTES STALL_SECONDS - that much comes from the phone unchanged; the reader stalls midway.
crosses() {
	local digest
	digest=$("$KDT_BUILD/tests/unit/tap_bulk" "$1" |
		{ head -c $(($1 / 2)) && sleep "$2" && cat; } | sha1sum)
	phone_wait_log '.event == "bulk" and .direction == "sent"'
	same "$(phone_count ".direction == \"sent\" and .sha1 == \"${digest%% *}\"")" 1
}

# tunnel_fails KIND TEXT SWITCH... - the limit is 10 s a step; the rest is slack for a busy machine.
tunnel_fails() {
	local options=()
	phone_start --ios 18 --daemons 0 "${@:3}"
	[ ! -e "$PHONE_DIR/tunneld" ] || options=(--tunneld "$(<"$PHONE_DIR/tunneld")")
	run -4 --separate-stderr timeout -s KILL 40 kdt-tap "${options[@]}"
	ends_with "$1" "$2"
	# shellcheck disable=SC2154 # run sets it
	contains "$stderr" "$2"
	lacks "$stderr" $'\e'
}
