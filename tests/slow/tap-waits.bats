#!/usr/bin/env bats
# Stalls, slow launches and slow readers. Each case waits out a deadline of about 5 s, or is heavy.
# shellcheck disable=SC2016,SC2154 # jq's variables, and those of bats

load ../helpers/common
load ../helpers/phone
load ../helpers/tap
load ../helpers/tunnel

slow_launch() {
	fast_phone --speed 1 --daemons 0 --fault slow=5
	launch
	truthful
	holds '.[0] | .closeReason == "complete" and .phases.didFinishLaunching.ms > 5000' <launches
}

stalled_launch() {
	fast_phone --fault stall=301@1
	launch -n 2 --launch-timeout 60
	truthful
	holds '(.[0] | .closeReason == "stalled" and .total.ms == null and
		.phases.didFinishLaunching.quality == "candidate" and
		(.phases.initialFrame | .ms == null and .reason == "not-observed")) and
		(.[1] | .closeReason == "complete" and .coverage.measured == 9)' <launches
	holds 'map(select(.type == "window").hostMono) | .[1] - .[0] >= 4' <capture
	same "$(phone_count '.event == "tap" and .state == "started"')" 2
	same "$(calls ^launch)" 2
}

twenty_runs_with_losses() {
	fast_phone --fault lose=tail@7 --fault lose=25@12
	launch -n 20 --launch-timeout 6
	truthful
	holds 'length == 20 and (.[6] | .closeReason == "timeout" and .total.ms == null) and
		.[11].phases.didFinishLaunching.reason == "no-begin"' <launches
	holds 'map(select(.type == "window" and .run == 7).hostMono) | .[1] - .[0] >= 6' <capture
	kdt-stats launches | holds '.[0] | .runs == 20 and .phases.systemInterface.n == 20 and
		.phases.didFinishLaunching.n == 19 and .phases.initialFrame.n == 19 and .total.min > 100'
	same "$(calls ^launch)" 20
}

# From iOS 18.4 this trace is silent through the slow callback.
quiet_trace() {
	fast_phone --speed 1 --quiet --fault slow=5.5
	launch --preset minimal --cooldown 1
	truthful
	holds '.[0] | .closeReason == "complete" and .coverage.measured == 9' <launches
	holds 'map(select(.type == "source").state) == ["started", "stopped"]' <capture
}

# The phone goes on meanwhile, and its first frame waits in the socket.
host_stands_still() {
	fast_phone --speed 1 --daemons 0 --fault slow=2
	tap_start --launch "$SHOP" --cooldown 0 --launch-timeout 5
	wait_for grep -q '"pid":400' capture
	kill -STOP "$TAP"
	sleep 6
	kill -CONT "$TAP"
	tap_exits 0
	holds 'map(.state // empty) == ["started", "open", "close", "stopped"]' <capture
	as_launches | holds '.[0] | .closeReason == "complete" and .total.quality == "candidate"'
}

@test "a slow launch is waited for, a stalled one is not, and a quiet trace is no dead one" {
	side_by_side slow_launch stalled_launch quiet_trace
}

@test "only the phone's own time can run a launch out" {
	side_by_side twenty_runs_with_losses host_stands_still
}

@test "so it is on iOS 26, through the tunnel" {
	as_ios_26
	side_by_side slow_launch stalled_launch quiet_trace
}

# Until the tap's log shows that many MiB from the phone.
has_read() {
	awk -v least="$1" '/<- / { sum += $(NF - 1) } END { exit sum < least * 1048576 }' stderr
}

# A tap whose stdout is held open as descriptor 4, and not read.
tap_start_unread() {
	mkfifo pipe
	kdt-tap -v >pipe 2>stderr 3>&- &
	TAP=$!
	exec 4<pipe
}

@test "while nobody reads, the tap goes on reading in bounded memory, and counts what it drops" {
	phone_start --speed 4 --daemons 0 --load 100000
	tap_start_unread
	for mib in 40 80 120 160; do
		wait_for has_read "$mib"
	done
	local resident_kib
	resident_kib=$(ps -o rss= -p "$TAP")
	kill -INT "$TAP"
	jq -c 'if .data then .size = (.data | length / 4 * 3 - (.[-2:] | indices("=") | length)) |
		del(.data) else . end' <&4 >capture
	tap_exits 0
	# A sanitizer keeps freed memory aside.
	grep -qE '__[at]san_init' "$KDT_BUILD/bin/kdt-tap" || ((resident_kib < (64 + 32 + 12) * 1024))
	local received
	received=$(awk '/<- [0-9]+\.0 on channel -/ && !/type 5/ { sum += $(NF - 1) } END { printf "%.0f", sum }' stderr)
	holds '(map(select(.type == "drop").bytes) | add) as $dropped | $dropped > 80e6 and
		$dropped + (map(.size // 0) | add) == $received and .[-1].lossFree == false and
		(map(.seq // empty) | . == [range(1; length + 1)])' --argjson received "$received" <capture
}

@test "after a signal, a reader that takes nothing is given up with exit 5" {
	phone_start --speed 4 --daemons 0 --load 20000
	tap_start_unread
	wait_for has_read 4
	kill -TERM "$TAP"
	tap_exits 5
	contains "$(tail -n 1 stderr)" "nobody reads"
	same "$(taps_stopped_by_us)" 1
}

all_go_quiet() {
	local periodic=(kdebug process-net sysmon gpu proclist)
	phone_start --speed 5 --daemons 0 --running "$SHOP"
	capture_all "kdebug,$METRIC_SOURCES"
	for source in "${periodic[@]}" device-net; do
		phone_send silence "$source"
	done
	await as_captured '.state == "stalled"' 5
	for source in "${periodic[@]}"; do
		phone_send resume "$source"
	done
	await as_captured '.state == "started"' 11
	tap_stop
	holds 'map(select(.type == "source")) | group_by(.source) | all(.[]; map(.state) ==
		if .[0].source == "device-net" then ["started", "stopped"]
		else ["started", "stalled", "started", "stopped"] end)' <capture
	holds 'map(select(.source == "gpu")) | (map(.state) | index("stalled")) as $at |
		.[$at].hostMono - .[$at - 1].hostMono >= 4.99' <capture
	holds 'map(select(.type == "tick").hostMono) | length >= 5 and length <= .[-1] * 2' <capture
}

slow_rows() {
	phone_start --daemons 0 --running "$SHOP" --sysmon-period 6
	kdt-tap -s sysmon -d 6 >capture
	holds 'map(.state // empty) == ["started", "stopped"]' <capture
}

dead_trace() {
	phone_start --daemons 0
	tap_start
	await as_samples '.type == "thread"'
	phone_send stall
	await as_captured '.state == "stalled"'
	tap_stop
}

@test "sources that go quiet are stalled, and started when they return" {
	side_by_side slow_rows dead_trace all_go_quiet
}

@test "1,000 polls use one connection" {
	fast_phone --running "$SHOP"
	tap_start -s proclist,process-net -a "$SHOP" --poll 0.001
	phone_wait_log '.selector == "runningProcesses"' 1000
	tap_stop
	same "$(connections)" 1
	touched_nothing
}

@test "a battery that stops answering is stalled, and a log with nothing to keep is not" {
	fast_phone
	tap_start -s battery,log
	await as_captured '.state == "started"' 2
	phone_send silence battery
	await as_captured '.state == "stalled"'
	tap_stop
	holds 'map(select(.state == "stalled").source) == ["battery"]' <capture
}

@test "--check fails a log relay that sends nothing" {
	fast_phone
	phone_send silence log
	exits 4 kdt-tap --check -s log 2>/dev/null | holds '.[-1] | .step == "log" and (.detail | test("no data came"))'
}
