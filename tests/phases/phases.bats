#!/usr/bin/env bats
# The measuring rules of kdt-phases.
# shellcheck disable=SC2016 # the dollar signs are for jq

load ../helpers/common
load ../helpers/phases

@test "a whole launch gives nine candidates and the total" {
	launch | windowed | phases | holds "length == 1 and (.[0] |
		[.phases[].ms] == $TRUE_PHASES and .total == {quality: \"candidate\", ms: $TRUE_TOTAL} and
		all(.phases[]; .quality == \"candidate\") and
		[.phases[].startMs] == [0, 30, 49, 84, 85, 91, 194, 210, 217] and
		.coverage == {measured: 9, requiredComplete: true})"
}

@test "a launch record stands alone" {
	launch | windowed | phases | holds '.[0] | del(.phases, .total, .coverage, .sourceQuality, .gaps) == {
		type: "launch", app: "com.example.shop", version: "42", process: "Shop", pid: 812, run: 1,
		warmup: false, mode: "controlled-launch", closeReason: "complete", startTicks: 10001000,
		hostTime: 1798190000.5, captureId: "c1", device: {ios: "17.0"}, labels: {build: "a"},
		mainTid: 100, endTicks: 10240000, failed: false, cold: false, damagedWindow: false, thermal: null, marks: {},
		framework: "UIKit"}'
}

@test "ticks become ms by the input's timebase, to the nanosecond" {
	# 239000 ticks of 125/3 ns.
	launch | captured | sed 's/"numer":1000,"denom":1/"numer":125,"denom":3/' | phases |
		holds '.[0].total.ms == 9.958333'
}

@test "with no timebase no time is given, and --timebase mends that" {
	launch >"$BATS_TEST_TMPDIR/bare"
	run -3 --separate-stderr kdt-phases "$BATS_TEST_TMPDIR/bare"
	contains "$stderr" "--timebase"
	holds '.[0] | all(.phases[], .total; .ms == null and .reason == "no-timebase")' <<<"$output"
	kdt-phases --timebase 1000/1 "$BATS_TEST_TMPDIR/bare" | holds ".[0].total.ms == $TRUE_TOTAL"
}

@test "seen on iOS 17.0: nine phases and 7 loss markers give nine values, and the warning" {
	{
		launch
		for ms in 100 110 120 130 140 150 160; do loss $ms $((ms + 5)); done
	} | windowed | phases >"$BATS_TEST_TMPDIR/out"
	holds ".[0] | [.phases[].ms] == $TRUE_PHASES and all(.phases[], .total; .quality == \"candidate\") and
		.sourceQuality.deviceLostEventMarkerCount == 7 and .sourceQuality.lossFree" <"$BATS_TEST_TMPDIR/out"
	contains "$(kdt-report "$BATS_TEST_TMPDIR/out")" "7 loss markers"
}

@test "seen on iOS 17.0: the tail is lost" {
	{
		launch 301 312 313 12 frame
		loss 195 245
		loss 250 255
		for ms in $(seq 260 272); do commit "$ms" $((100 + ms % 2)); done
	} | windowed timeout | phases --audit | holds '.[0] |
		[.audit | .sceneWillConnect, .sceneWillEnterForeground, .initialFrame | .[]] == [1, 0, 0, 0, 0, 13] and
		.sourceQuality.deviceLostEventMarkerCount == 2 and
		[.phases[].ms] == [30, 14, 35, 6, 4, 100, null, null, null] and
		.phases.sceneCreation.quality == "partial" and
		[.phases | .sceneWillConnect, .sceneWillEnterForeground, .initialFrame | [.quality, .reason, .lossOverlap]] ==
			[["missing", "no-end", true], ["missing", "not-observed", true], ["missing", "not-observed", true]] and
		.total.quality == "missing" and .total.ms == null and .coverage == {measured: 6, requiredComplete: false}'
}

@test "seen on iOS 17.0: the head is lost" {
	{
		launch 21 23 24 25 26 300 301 312 313 12 frame
		loss 50 100
		loss 110 150
		loss 160 230
		for ms in $(seq 240 259); do commit "$ms"; done
	} | windowed timeout | phases --audit | holds '.[0] |
		[.audit | .uikitInit, .willFinishLaunching, .didFinishLaunching, .initialFrame | .[]] == [1, 0, 0, 0, 0, 0, 0, 20] and
		.sourceQuality.deviceLostEventMarkerCount == 3 and
		[.phases[].ms] == [30, 14, null, null, null, null, null, null, null] and
		.phases.uikitInit.reason == "no-end" and .total.ms == null and
		all(.phases[] | select(.ms == null); .quality == "missing" and .lossOverlap)'
}

@test "seen on iOS 17.0: code 90 is absent while lossFree is true" {
	launch 90 | windowed | phases | holds ".[0] | .sourceQuality.lossFree and
		.phases.uikitInit == {quality: \"missing\", ms: null, reason: \"no-begin\", lossOverlap: false} and
		.total == {quality: \"partial\", ms: $TRUE_TOTAL, reason: \"required-missing\"}"
}

@test "seen on iOS 17.0: no optional callbacks but a stray 301 are not-applicable, and hidden" {
	launch 23 24 300 312 313 | windowed | phases >"$BATS_TEST_TMPDIR/out"
	# Scene creation is 85 to 92 and 192 to 218.
	holds '.[0] | .phases.sceneCreation.ms == 33 and .total.quality == "candidate" and .coverage.measured == 6 and
		.phases.sceneWillConnect == {quality: "not-applicable", ms: null, reason: "orphan-end"} and
		.phases.willFinishLaunching == {quality: "not-applicable", ms: null, reason: "not-observed"} and
		.phases.sceneWillEnterForeground.quality == "not-applicable"' <"$BATS_TEST_TMPDIR/out"
	lacks "$(kdt-report "$BATS_TEST_TMPDIR/out")" "sceneWillConnectTo"
}

@test "seen on iOS 17.0: events before the main thread's binding still count" {
	{
		launch exec
		switch_to 200 100 812
	} | windowed | phases | holds ".[0] | .pid == 812 and [.phases[].ms] == $TRUE_PHASES"
}

@test "five phases, no first frame, then silence: a record by the deadline" {
	{
		opening
		tick 0
		launch 300 301 312 313 12 frame 23 24 | in_order
		tick 14.5
		tick 15.5
		tick 16
	} | kdt-phases -p | holds '[.[-3:][].type] == ["tick", "launch", "tick"] and (.[-2] |
		[.phases[].ms] == [30, 14, 35, 7, null, 100, null, null, null] and
		all(.phases[] | select(.ms == null); .quality == "missing" and .reason != null))'
}

@test "a callback that runs twice is summed; with an end lacking it is missing" {
	{
		launch
		uikit 214 300
		uikit 217 301
	} | windowed | phases | holds '.[0].phases | .sceneWillConnect.ms == 12 + 3 and .sceneCreation.ms == 15 - 3'
	{
		launch
		uikit 214 300
	} | windowed | phases | holds '.[0].phases.sceneWillConnect | .ms == null and .reason == "no-end"'
}

@test "time between callbacks that run inside another is not scene creation" {
	{
		launch 26
		uikit 215 26
	} | windowed | phases | holds '.[0].phases | .didFinishLaunching.ms == 123 and .sceneCreation.ms == 1 + 2 + 3'
}

@test "a pause of over 5 s before UIKit is a prewarmed launch" {
	{
		launch dyld dyld2 libsystem main exec
		exec_of -7200000 100 812 Shop
		event -7199999 100 0x1f070034
		event -7199969 100 0x2bdc0010 10
		event -7199955 100 0x1f070006
	} | jq -c '.ticks += 8000000000' | captured | phases | holds ".[0] | [.phases[].ms] == $TRUE_PHASES and
		.total == {quality: \"partial\", ms: (7199999 + 240), reason: \"prewarmed\"}"
}

@test "only the main thread's dyld, libSystem and commit events count" {
	{
		exec_of -4 99 812 xpcproxy
		event -3 99 0x1f070034
		event -2 99 0x2bdc0010 10
		event -1 99 0x1f070006
		launch
		named 3 99 0x0701000c xpcproxy
		event 20 100 0x2bdc0010 9
		event 21 100 0x2bdc0011 10
		event 47 100 0x2b870168 0x33
		switch_to 200 101 812
		switch_to 200 7 55
		commit 100
		commit 220 101
		commit 221 7
		commit 250
		uikit 260 312
		uikit 270 313
	} | captured | phases | holds "length == 1 and [.[0].phases[].ms] == $TRUE_PHASES"
}

@test "UIKit events count from any thread of the pid, with any func" {
	{
		launch 300 301
		switch_to 194 101 812
		event 195 101 0x2b8704b1
		event 207 101 0x2b8704b6
	} | windowed | phases | holds "[.[0].phases[].ms] == $TRUE_PHASES"
}

@test "events are taken in order of ticks" {
	{
		opening
		launch | tac
		closing
	} | phases | holds "length == 1 and [.[0].phases[].ms] == $TRUE_PHASES"
}

@test "hundreds of commits around the first frame do not hide it" {
	{
		launch
		switch_to 3 101 812
		for ms in $(seq 93 191) $(seq 241 400); do commit "$ms"; done
		for _ in $(seq 1100); do commit 219 101; done
	} | windowed | phases | holds "[.[0].phases[].ms] == $TRUE_PHASES"
}

@test "dyld's events count from the last exec, should one thread run two programs" {
	{
		exec_of -4 100 812 xpcproxy
		event -3 100 0x1f070034
		event -2 100 0x2bdc0010 10
		event -1 100 0x1f070006
		launch
	} | windowed | phases | holds "[.[0].phases[].ms] == $TRUE_PHASES"
	{
		launch exec
		exec_of 60 100 812 Shop
	} | windowed | phases | holds "[.[0].phases[].ms] == $TRUE_PHASES"
}

@test "a pause of over 5 s in a scene's piece or the first frame is partial, but never in a window" {
	local verdicts='map([.phases.sceneCreation, .phases.initialFrame, .total | .reason // .quality])'
	launch >"$BATS_TEST_TMPDIR/in"
	# Everything from that ms on comes so much later: the first two are one piece, and the frame.
	for pause in 195+4998 240+6000 195+4997 192+6000 50+6000; do
		jq -c "if .ticks >= $ZERO + ${pause%+*}000 then .ticks += ${pause#*+}000 else . end" "$BATS_TEST_TMPDIR/in" >"$BATS_TEST_TMPDIR/slow"
		captured <"$BATS_TEST_TMPDIR/slow" >>"$BATS_TEST_TMPDIR/passive"
		windowed <"$BATS_TEST_TMPDIR/slow" >>"$BATS_TEST_TMPDIR/controlled"
	done
	phases <"$BATS_TEST_TMPDIR/passive" | holds "$verdicts"' | map(join(" ")) == ["paused candidate paused",
		"candidate paused paused", "candidate candidate candidate", "candidate candidate candidate", "candidate candidate prewarmed"]'
	phases <"$BATS_TEST_TMPDIR/controlled" | holds "length == 5 and ($verdicts | flatten | unique) == [\"candidate\"]"
}

# delayed FROM MS: everything on stdin from that ms on comes so much later.
delayed() {
	jq -c "(.ticks, .toTicks | select(. >= $ZERO + ${1}000)) += ${2}000"
}

@test "a pause makes the total partial whatever is lost around it, and hides no callback" {
	{
		launch 23 24 | delayed 195 8000 | captured
		{ launch 23 24 && loss 193 194; } | delayed 194 8000 | captured
		{ launch 300 && loss 193 196; } | delayed 196 8000 | captured
		{ launch 21 23 24 25 26 && loss 60 194; } | delayed 194 8000 | captured
	} | phases | holds 'all(.total == {quality: "partial", ms: 8239, reason: "paused"}) and
		map(.phases.willFinishLaunching.quality) == ["not-applicable", "missing", "candidate", "missing"]'
}

@test "a phase in which a prewarmed app was parked is partial" {
	for from in 31 45; do
		launch | delayed $from 6000 | captured
	done | phases | holds 'map([.phases.systemInterface, .phases.staticRuntime, .total | .reason // .ms]) ==
		[["prewarmed", 14, "prewarmed"], [30, "prewarmed", "prewarmed"]]'
}
