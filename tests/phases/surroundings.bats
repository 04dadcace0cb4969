#!/usr/bin/env bats
# What kdt-phases puts beside the phases: the thermal state, Instruments' rows and marks.
# shellcheck disable=SC2016 # the dollar signs are for jq

load ../helpers/common
load ../helpers/phases

@test "thermal is the worst state in force between the start and the first frame" {
	launch >"$BATS_TEST_TMPDIR/in"
	for states in '' '-900:10' '-900:30 -5:0 100:20 150:10 241:30' '241:10' '-5:0 100:15' '-5:0 100:30:0'; do
		for state in $states; do
			IFS=: read -r ms level again <<<"$state"
			event "$ms" 7 0x2b65000c "$level" "${again:-$level}"
		done | cat "$BATS_TEST_TMPDIR/in" - | windowed
	done | phases | holds 'map(.thermal) == [null, "fair", "serious", null, "nominal", "nominal"]'
	for reason in timeout recorded; do
		launch frame | cat - <(event 0 7 0x2b65000c 0 0 && event 900 7 0x2b65000c 10 10) | windowed $reason
	done | phases | holds 'map(.thermal) == ["fair", "nominal"]'
}

@test "thermal is null if a change that is seen after a gap may have come on either side of the launch's end or start" {
	for case in '-9:0 100:110 300:20' '-9:0 100:110 200:20' '-9:0 250:260 300:20' '-9:20 -8:-7 100:0' '-9:0 100:110 300:0'; do
		read -r first lost second <<<"$case"
		{
			launch
			event "${first%:*}" 7 0x2b65000c "${first#*:}" "${first#*:}"
			loss "${lost%:*}" "${lost#*:}"
			event "${second%:*}" 7 0x2b65000c "${second#*:}" "${second#*:}"
		} | captured
	done | phases | holds 'map(.thermal) == [null, "serious", "nominal", null, "nominal"]'
}

@test "Instruments' rows stand beside the phases: of overlapping ones the first, and of pieces the sum" {
	local rows='[[812, "Initializing - System Interface Initialization", 1, 29.5], [812, "Initializing - System Interface Initialization", 2, 43],
		[900, "Initializing - Static Runtime Initialization", 31, 7], [812, "Launching - AppKit Initialization", 50, 35],
		[812, "Launching - UIKit Scene Creation", 85, 1], [812, "Launching - UIKit Scene Creation", 86, 2.25],
		[812, "Launching - Initial Frame Rendering", 218, 22], [812, "Launching - UIKit Scene Creation", 900, 50]]'
	{
		launch 23 24
		jq -nc "${rows}[] | {type: \"period\", pid: .[0], name: .[1], ticks: ($ZERO + .[2] * 1000), ms: .[3]}"
	} | windowed recorded | sed '1s/"mode"/"file":"instruments","lossMarkers":false,&/' | phases | holds '.[0] |
		[.phases[].instrumentsMs] == [29.5, null, 35, 3.25, null, null, null, null, 22] and .phases.systemInterface.ms == 30 and
		.phases.willFinishLaunching.quality == "missing" and
		(.sourceQuality | [.lossFree, .deviceLostEventMarkerCount, .unmarkedGapCount]) == [null, null, null]'
	launch | windowed | phases | holds '.[0].phases.systemInterface | has("instrumentsMs") | not'
}

@test "a row of Instruments with no length makes its phase null, and still ends the launch" {
	# instruments ROWS: the answers for scene creation and the first frame.
	instruments() {
		{
			launch
			jq -nc "$1"' | {type: "period", pid: 812, name: "Launching - \(.[0])", ticks: ('"$ZERO"' + .[1] * 1000), ms: .[2]}'
		} | windowed recorded | sed '1s/"mode"/"file":"instruments",&/' | phases |
			jq -c '.phases | [.sceneCreation.instrumentsMs, .initialFrame.instrumentsMs]'
	}
	scene='"UIKit Scene Creation"' frame='"Initial Frame Rendering"'
	same "$(instruments "[$scene, 85, 1], [$scene, 86, null], [$frame, 218, 22]")" '[null,22]'
	same "$(instruments "[$scene, 85, 1], [$frame, 218, null], [$scene, 900, 50]")" '[1,null]'
}

@test "on real recordings, the phases are within 3 ns of Instruments, and no other is invented" {
	need_data
	kdt-decode "$SHARED_DATA"/instruments/{macos10.15-app,macos26-tool}.trace | phases | holds '
		map([.pid, .mainTid, .phases.systemInterface.instrumentsMs, .phases.staticRuntime.instrumentsMs]) ==
			[[18689, 4595147, 70.052637, 155.961634], [48715, 2467958, 8.181499, 1.531166]] and
		map([.phases[].ms | values] | length) == [7, 2] and map(.total.ms) == [398.277095, null] and
		map([.framework, .failed, .measuredBy]) == [["AppKit", false, null], [null, false, null]] and
		all(.[].phases[] | select(.ms); .quality == "candidate" and (.ms - .instrumentsMs | fabs) < 3.1e-6)'
}

# signpost MS CODE: the event, and the mark that kdt-decode puts after it.
signpost() {
	event "$1" 100 $((0x210a0000 + $2 * 4))
	echo "{\"type\":\"mark\",\"name\":\"signpost-$2\",\"ticks\":$((ZERO + $1 * 1000)),\"pid\":null,\"tid\":100,\"from\":\"signpost\"}"
}

@test "marks are the first of each name that the app sent, in ms from its start" {
	{
		log_mark -3 stale
		launch
		log_mark 401 'feed "ready"'
		log_mark 501 'feed "ready"'
		log_mark 300 other 900
		signpost 301 7
		signpost 302 7
	} | windowed | sed '/"close"/i {"type":"mark","name":"host","ticks":null,"from":"host"}' | phases |
		holds '.[0].marks == {"signpost-7": 300, "feed \"ready\"": 400}'
}

@test "a log mark counts wherever it stands in the stream, and a passive launch waits for it" {
	{
		opening
		echo '{"type":"source","source":"log","state":"started"}'
		log_mark 101 early
		launch
		switch_to 3000 7 1
		log_mark 4001 late
		closing
	} | phases | holds 'map(.marks) == [{early: 100, late: 4000}]'
}

@test "a mark is null where loss may hide an earlier one, or the launch's start" {
	{
		launch
		signpost 251 1
		loss 260 270
		signpost 301 2
		log_mark 281 before
		log_mark 401 after
	} | windowed | sed '/"after"/i {"type":"drop","source":"log","messages":1}' | phases |
		holds '.[0].marks == {"signpost-1": 250, before: 280, "signpost-2": null, after: null}'
	{
		launch dyld dyld2
		log_mark 401 ready
	} | windowed | phases | holds '.[0].marks == {ready: null}'
}
