#!/usr/bin/env bats
# A running app: its own frames and hangs, hitches, and holes in the trace.
load ../helpers/common
load ../helpers/frames

TARGET='{"type":"target","app":"com.example.shop","process":"Shop","pid":812}'
LISTED='{"type":"sample","source":"proclist","seq":1,"hostMono":0,"value":[{"pid":812,"foregroundRunning":true}]}'
COUNTS='map(select(.metric == "hang.count") | .value // .reason)'

# measured: the lines on stdin, put in order of time after those of JSON.
measured() {
	sort -sn | trace | kdt-frames --each
}

# thermal FROM TO: the thermal state, every 100 ms.
thermal() {
	seq -f '%g clock' "$1" 100 "$2"
}

field_case() {
	kdt-decode "$SHARED_DATA/../cases/$1.zst" | kdt-frames --each
}

@test "only the followed app gives a frame its cause, and only its hangs are results" {
	local others
	for others in '130 wake 50,131 main 50,529 commit 50,530 sleep 50' '130 commit 50'; do
		{
			echo "$TARGET"
			drawn 0 6
			tr , '\n' <<<"$others"
			drawn 520 4
		} | measured | holds "$LONG == [[420, \"idle\", false]] and $HANGS == [] and $COUNTS == [0]"
	done
}

@test "another app with the same executable is not the followed one, and a new process of that name is" {
	{
		echo "${TARGET/812/900}"
		printf '%s\n' '0 wake' '1 main' '2 commit' '400 sleep'
	} | measured | holds "$HANGS == []"
	{
		echo '{"type":"target","app":"com.example.shop","process":"Shop","pid":900}'
		echo "${TARGET/812/null}"
		printf '%s\n' '0 exec' '399 main' '400 sleep'
	} | trace | kdt-frames | holds 'map(select(.type == "hang") | [.app, .ms, .duringLaunch]) == [["com.example.shop", 400, true]]'
}

@test "while the followed app's run loop is unknown, others' slow swaps are not its frames" {
	{
		echo "$TARGET"
		printf '%s\n' '0 main 50' '1 sleep 50'
		swaps 10 20 20 20 900
	} | measured | holds "$LONG == [] and $(values jank) == [\"no-run-loop\"] and $COUNTS == [\"no-run-loop\"]"
}

@test "a hang counts in the second, the scene and at the host's time where it began" {
	# The trace had reached 2,400 ms by the host's 3 s, so the hang began by 3 - 2.4 + 1.201 s.
	{
		echo '{"type":"mark","name":"feed","hostTime":101,"hostMono":1}'
		drawn 0 60
		echo '1201 wake'
		thermal 1300 2400
		echo '{"type":"mark","name":"pay","hostTime":103,"hostMono":3}'
		thermal 2500 3600
		echo '3701 sleep'
	} | trace | kdt-frames | holds "$COUNTS"' == [0, 1, 0, 0] and
		map(select(.metric == "hang.worstMs") | [.value, .scene]) == [[0, "feed"], [2500, "feed"], [0, "feed"], [0, "pay"]] and
		map(select(.type == "hang") | [.scene, .hostMono]) == [["feed", 1.801]]'
}

@test "a mark of the log takes effect at its own time, though it arrives ahead of the trace" {
	{
		echo "{\"type\":\"mark\",\"name\":\"feed\",\"from\":\"log\",\"ticks\":$ZERO}"
		echo "{\"type\":\"mark\",\"name\":\"pay\",\"from\":\"log\",\"ticks\":$((ZERO + 450000))}"
		printf '%s\n' '1 wake' '2 main' '3 commit' '400 sleep' '500 wake' '800 sleep'
	} | trace | kdt-frames | holds 'map(select(.type == "hang").scene) == ["feed", "pay"] and
		map(select(.metric == "hang.worstMs" and .value > 0) | [.scene, .value]) == [["feed", 399], ["pay", 300]]'
}

@test "a hang that never ends, or whose end is lost, still counts" {
	{
		drawn 0 6
		echo '121 wake'
		thermal 200 2100
	} | measured | holds "$COUNTS"' == [1, 0, 0] and
		(map(select(.metric == "hang.worstMs"))[0] | [.value, .quality]) == [1979, "partial"]'
	{
		drawn 0 6
		echo '121 wake'
		thermal 200 600
		printf '%s\n' '1500 gap device 600' '1500 clock'
	} | measured | holds "$COUNTS == [1, \"gap\"] and $HANGS == []"
}

@test "so does one that began before the trace or in a gap, and one with a gap in it counts once" {
	local worst='(map(select(.metric == "hang.worstMs" and .value > 0) | [.value, .quality]))'
	{
		thermal 0 900
		printf '%s\n' '900 commit' '900 main' '901 sleep'
	} | measured | holds "($COUNTS | map(numbers) | add) == 1 and $worst"' == [[901, "partial"]]'
	{
		drawn 0 6
		printf '%s\n' '121 wake' '500 clock' '1500 gap device 500' '1500 clock' '3500 sleep'
	} | measured | holds "($COUNTS | map(numbers) | add) == 1 and $worst"' == [[379, "partial"], [2000, "partial"]]'
}

@test "an app that is busy as it returns to the front hangs from then on" {
	{
		drawn 0 6
		printf '%s\n' '200 role 8' '210 id 01210000 812' '1000 id 01210004 812' '1001 wake' '1400 role 1' '4400 sleep'
	} | measured | holds "$HANGS"' == [[3000, "partial"]]'
}

@test "after a gap, an app that was sent back is in front only if the list of processes has it there" {
	{
		printf '%s\n' "$TARGET" "${LISTED/true/false}"
		drawn 0 6
		printf '%s\n' '200 role 8' '400 gap device 300' '500 wake' '900 sleep'
	} | trace | kdt-frames | holds "$HANGS == []"
}

@test "an app that the list of processes has in front hangs without a commit" {
	printf '%s\n' "$TARGET" "$LISTED" '0 wake' '1 main' '400 sleep' | trace | kdt-frames | holds "$HANGS"' == [[400, "candidate"]]'
	printf '%s\n' "$TARGET" "${LISTED/true/false}" '0 wake' '1 main' '400 sleep' | trace | kdt-frames | holds "$HANGS == []"
}

@test "while the app does not run, another with the same executable is not taken for it" {
	printf '%s\n' "${TARGET/812/null}" '0 wake' '1 main' '2 commit' '400 sleep' | trace | kdt-frames | holds "$HANGS == []"
	printf '%s\n' "${TARGET/812/null}" '0 exec' '399 main' '400 sleep' '6000 clock' | trace | kdt-frames | holds "$HANGS == []"
	printf '%s\n' "${TARGET/812/null}" '0 exec' '399 main' '400 sleep' '3000 clock' "$TARGET" '6000 clock' |
		trace | kdt-frames | holds "$HANGS"' == [[400, "candidate"]]'
}

@test "frames that the main thread holds up are late however many come in a row" {
	local at
	{
		drawn 0 50
		for ((at = 1000; at < 3000; at += 100)); do
			printf '%s\n' "$((at + 1)) wake" "$((at + 94)) commit" "$((at + 95)) sleep" "$((at + 100)) swap"
		done
		drawn 3000 51
	} | measured | holds "$(values hitchMs) == [16, 800, 784, 0]"
}

@test "a short pause of the app is no hitch, and what another process draws while it rests is not its own" {
	{
		drawn 0 20
		drawn 460 28
	} | measured | holds "$(values hitchMs) == [0]"
	{
		echo "$TARGET"
		drawn 0 51
		echo '3010 commit 50'
		swaps 3020 20 20 20 20 20 20 80 20 20 20 20 20 20
	} | measured | holds "$(values hitchMs) == [0, \"idle\", \"idle\", \"idle\"]"
}

@test "a launch that is killed while it is busy has hung, unless the trace has no run loops" {
	printf '%s\n' '0 exec' '1 role 1' '5 main 50' '9000 exit' | measured | holds "$HANGS"' == [[9000, "partial"]]'
	printf '%s\n' '0 exec' '1 role 1' '9000 exit' | measured | holds '. == []'
	printf '%s\n' '0 exec' '1 role 8' '8999 main' '9000 sleep' | measured | holds "$HANGS == []"
}

@test "with swaps and no main run loop, hangs are not measured" {
	swaps 0 500 500 500 500 | measured | holds "$COUNTS"' == ["no-run-loop", "no-run-loop"]'
}

@test "hitch time is what late frames take beyond their neighbours" {
	# 30 + 10 + 2 x 20 ms late, in 400 ms; 29 ms is under one and a half times 20.
	swaps 0 20 20 50 20 29 20 30 20 20 40 40 20 20 20 11 20 | frames | holds "$(values hitchMs) == [200]"
	swaps 0 10 10 10 10 10 10 40 40 40 40 40 40 40 40 40 40 40 40 10 10 10 10 10 10 | frames | holds "$(values hitchMs) == [0]"
	swaps 0 20 20 20 10 10 10 10 10 10 20 20 20 | frames | holds "$(values hitchMs) == [0]"
	swaps 0 10 10 10 10 10 10 20 | frames | holds "$(values hitchMs) == [\"no-earlier-frames\"]"
}

@test "a second with little drawing weighs little in the mean" {
	# 20 ms late, in the 2,000 + 120 ms of drawing.
	{
		drawn 0 101
		drawn 3100 3
		printf '%s\n' '3161 wake' '3190 commit' '3191 sleep' '3200 swap'
		drawn 3200 2
		thermal 0 5000
	} | measured | kdt-stats --at-most frame.hitchMs=10 |
		holds 'map(select(.type == "budget").value - 20 / 2.12 | fabs < 0.001) == [true]'
}

@test "a hole with no marker is a gap, by the thermal state's pace or by the swaps' ids" {
	{
		drawn 0 100
		thermal 0 2000
	} | awk '$1 < 1210 || $1 > 1510' | measured | holds "$LONG == [] and $(values fps) == [50, \"gap\"]"
	seq 0 99 | awk '$1 < 60 || $1 > 75 { print $1 * 20, "glass", $1 }' | measured |
		holds "$LONG == [] and $(values fps) == [50, \"gap\"]"
}

@test "a thermal state that is often late, or has stopped, shows no hole" {
	{
		drawn 0 6
		printf '%s clock\n' 0 100 200 440 540 780 880 1120 1220 1320 1600
	} | measured | holds "$COUNTS == [0, 0]"
	{
		thermal 0 500
		drawn 0 150
		printf '%s\n' '3001 wake' '3400 sleep'
	} | measured | holds "$HANGS"' == [[399, "candidate"]]'
}

@test "two blocks of lines that change places are a gap" {
	swaps 0 20 20 20 20 320 20 20 -340 20 20 320 20 | frames 2>/dev/null | holds "$LONG == [] and $(values fps) == [\"gap\"]"
}

@test "nothing is measured across a trace that has stalled" {
	{
		drawn 0 6
		printf '%s\n' '121 wake' '{"type":"source","source":"kdebug","state":"stalled"}' '5000 sleep' '5010 swap'
	} | frames | holds "$LONG == [] and $HANGS == []"
}

@test "in a trace with samples, janky frames are written unasked, with their thread" {
	{
		echo '0 id 25020018'
		drawn 0 6
		printf '%s\n' '121 wake' '260 commit' '261 sleep' '270 swap'
	} | trace | kdt-frames | holds 'map(select(.type == "frame") | [.ms, .pid, .tid]) == [[150, 812, 100]]'
}

@test "Instruments' own hangs and hitches are passed on, once" {
	need_data
	for option in --each -p; do
		kdt-decode "$SHARED_DATA"/instruments/export-{hitches,potential-hangs}.xml | kdt-frames $option |
			holds 'map(select(.measuredBy)) | length == 11 + 23'
	done
}

@test "field cases: a dark screen is no jank, and a suspended process no hang" {
	need_data
	field_case dark.ndjson | holds "$LONG"' == [[12416.667, "idle", false]] and
		(map(select(.metric == "frame.worstMs").value) | max < 17) and (map(select(.metric == "frame.fps").value | values) | min > 59)'
	field_case asleep.ndjson | holds "$HANGS == [] and ($COUNTS | add) == 0"
}

@test "field cases: an initializer of 4 s is a hang, and so are 4 s under a spinner" {
	need_data
	field_case launchhang.bin | holds 'map(select(.type == "hang") | [.process, .duringLaunch, (.ms / 1000 | floor)]) ==
		[["Shop", true, 4]] and (map(select(.metric == "hang.count").value) | add) == 1'
	field_case spinner.ndjson | holds "$HANGS == [[4000, \"candidate\"]] and ($COUNTS | add) == 1"
}

@test "field cases: five frames of 50 ms a second at 120 Hz are 208 ms of hitches, and steps of rate are none" {
	need_data
	field_case hitches.ndjson | holds "$(values hitchMs) | length == 10 and all(. - 5 * (50 - 1000 / 120) | fabs < 2)"
	field_case promotion.ndjson | holds "$(values hitchMs) | map(numbers) | length > 10 and max == 0"
}
