# shellcheck shell=bash disable=SC2016,SC2153,SC2154 # jq's variables, and those of bats
# Helpers for tests that run kdt-tap against the simulated phone. They work in the test's folder.

# shellcheck disable=SC2034 # the test files use these
{
	SHOP=com.example.shop
	METRIC_SOURCES=process-net,device-net,sysmon,gpu,proclist
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	[ -z "${TAP:-}" ] || kill -KILL "$TAP" 2>/dev/null || true
	[ -z "${PHONE_PID:-}" ] || kill -CONT "$PHONE_PID"
	phone_stop
}

# fast_phone [SWITCH...]: as the version in $IOS, if that is set.
fast_phone() {
	phone_start --speed 20 --daemons 5 ${IOS:+--ios "$IOS"} "$@"
}

# as_ios_26: for the rest of the test, after `load ../helpers/tunnel`. kdt-tap gets a network of its own, since
# it asks for daemons at their usual ports when a tunnel fails.
as_ios_26() {
	need_tun
	IOS=26.0
	mkdir apart
	printf '#!/bin/sh\nexec unshare -Urn "%s" "$@"\n' "$KDT_BUILD/bin/kdt-tap" >apart/kdt-tap
	chmod +x apart/kdt-tap
	PATH=$PWD/apart:$PATH
}

# on_terminal COMMAND...: prints what it writes to stderr, where that is a terminal.
on_terminal() {
	python3 - "$@" <<-'EOF'
		import contextlib, os, pty, subprocess, sys
		ours, theirs = pty.openpty()
		command = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=theirs)
		os.close(theirs)
		with contextlib.suppress(OSError):
		    while text := os.read(ours, 4096):
		        print(text.decode().replace("\r", ""), end="")
		sys.exit(command.wait())
	EOF
}

# tap_start [OPTION...]: runs it in the background, into ./capture and ./stderr.
tap_start() {
	tap_start_with kdt-tap "$@"
}

# tap_start_with COMMAND... - the same, for a command that becomes kdt-tap.
tap_start_with() {
	: >capture
	"$@" >capture 2>stderr 3>&- &
	TAP=$!
}

tap_ended() {
	! kill -0 "$TAP" 2>/dev/null
}

# tap_exits STATUS
tap_exits() {
	local actual=0
	wait_for tap_ended
	wait "$TAP" || actual=$?
	TAP=
	same "$actual" "$1"
}

tap_stop() {
	kill -INT "$TAP"
	tap_exits 0
}

# count FILTER: how many whole records on stdin it is true of.
count() {
	jq -Rn "[inputs | fromjson? | select($1)] | length"
}

as_captured() {
	[ ! -e capture ] || cat capture
}

as_samples() {
	kdt-decode capture
}

as_launches() {
	kdt-decode capture | kdt-phases
}

as_metrics() {
	kdt-decode capture | kdt-rate -p | kdt-gpu -p | kdt-life -p
}

has_records() {
	# A capture that is still being written is cut short, which is exit 3; one that broke is 4,
	# and one that is still empty has no launch, which is 1.
	# jq is slow, so it is spared the trace and the payloads.
	local status=0
	"$1" 2>/dev/null | LC_ALL=C sed '/^{"type":"kdebug"/d; s/,"data":".*/}/' >view || status=$?
	[[ $status == [0134] ]] || { echo "$1 ended with status $status" >&2 && exit 1; }
	[ "$(count "$2" <view)" -ge "${3:-1}" ] && return
	# Each look reads the whole capture, so it is worth a longer pause.
	sleep 0.2
	return 1
}

# await VIEW FILTER [COUNT]: until one of the views above shows COUNT (1) such records.
await() {
	wait_for has_records "$@"
}

# launch [OPTION...]: controlled launches of the shop, into ./capture and ./launches.
launch() {
	kdt-tap --launch "$SHOP" --cooldown 0 "$@" >capture
	as_launches >launches
}

# truthful [FILE]: each `candidate` value of its launches is the one that the phone knows.
truthful() {
	holds '($truth | map(select(.type == "launch")) | INDEX(.pid)) as $true | length > 0 and
		all(.[]; $true[.pid | tostring] as $t | (.phases + {total}) | to_entries |
			all(.[]; .value.quality != "candidate" or
				(.value.ms - ($t.phases + {total: $t.total})[.key].ms | fabs) < 0.001))' \
		--slurpfile truth "$PHONE_DIR/truth.ndjson" <"${1:-launches}"
}

# ended_by KIND TEXT: so says the last record of ./capture, and one line of ./stderr.
ended_by() {
	holds '.[0].type == "capture" and (.[-1] | .type == "end" and .reason == "error" and
		.error.kind == $kind and (.error.message | contains($text)))' \
		--arg kind "$1" --arg text "$2" <capture
	contains "$(tail -n 1 stderr)" "kdt-tap: $1: "
	contains "$(tail -n 1 stderr)" "$2"
}

# fails KIND TEXT [OPTION...]
fails() {
	tap_start "${@:3}"
	tap_exits 4
	ended_by "$1" "$2"
}

# misbehaves 'SWITCH...=KIND|...': a phone with those switches gives an error of such a kind.
misbehaves() {
	local kinds=${1#*=}
	# shellcheck disable=SC2086 # several words
	fast_phone ${1%=*}
	tap_start
	tap_exits 4
	holds "length == 2 and (.[1].error.kind | test(\"^($kinds)\$\"))" <capture
}

# calls PATTERN: how many calls the phone got whose selector matches.
calls() {
	phone_count ".event == \"call\" and (.selector | test(\"$1\"; \"i\"))"
}

touched_nothing() {
	same "$(calls 'launch|kill|signal|observ|suspend|resume')" 0
	same "$(phone_count '.event == "bad-call" or .event == "bad-frame"')" 0
}

connections() {
	phone_count '.event == "instruments" and .state == "open"'
}

# side_by_side COMMAND...: runs cases that mostly wait all at once, each in a folder of its own.
side_by_side() {
	local pids=() command pid failed=0
	for command in "$@"; do
		(
			trap teardown EXIT
			cd "$(mktemp -d "$PWD/case.XXXXXX")" || exit
			eval "$command"
		) 3>&- &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do
		wait "$pid" || { echo "failed: $1" >&2 && failed=1; }
		shift
	done
	return "$failed"
}

rate() {
	echo ".metric == \"$1\" and .source == \"$2\" and .quality == \"candidate\""
}

taps_stopped_by_us() {
	phone_count '.event == "tap" and .state == "stopped" and .reason == "stop"'
}

# Starts a capture of all sources, and waits until each has given two values.
capture_all() {
	tap_start -s "$1" -a "$SHOP" --poll 0.05
	await as_metrics "$(rate net.send process-net)" 2
	await as_metrics "$(rate net.send device-net)" 2
	await as_metrics "$(rate disk.read sysmon)" 2
	await as_metrics "$(rate gpu.fps gpu)" 2
}
