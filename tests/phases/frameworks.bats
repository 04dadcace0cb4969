#!/usr/bin/env bats
# AppKit's events, the lone 301, and launches that only Instruments' rows tell of.
load ../helpers/common
load ../helpers/phases

# mac [OMITTED...]: AppKit's events, by the low byte of their ids.
mac() {
	local step
	launch 90 21 23 24 25 26 300 301 312 313 12
	for step in 04:50 30:85 29:86 2a:90 2d:92 2e:192; do
		[[ " $* " == *" ${step%:*} "* ]] || event "${step#*:}" 100 "0x2bd800${step%:*}"
	done
}

# plain: an app with no scene delegate.
plain() {
	launch 23 24 300 301 312 313
	uikit 80 301
}

# row NAME MS LENGTH [PID]
row() {
	jq -nc --arg name "$1" --argjson ticks $((ZERO + $2 * 1000)) --argjson ms "$3" --argjson pid "${4:-812}" \
		'{type: "period", $pid, process: "Shop", $name, $ticks, $ms}'
}

rows() {
	row 'Initializing - System Interface Initialization' 1 30 "$@"
	row 'Initializing - System Interface Initialization' 2 43 "$@"
	row 'Initializing - Static Runtime Initialization' 31 14 "$@"
	row 'Launching - UIKit Initialization' 50 35 "$@"
	row 'Launching - UIKit Scene Creation' 85 7 "$@"
	row 'Launching - didFinishLaunchingWithOptions()' 92 100 "$@"
	row 'Launching - UIKit Scene Creation' 192 26 "$@"
	row 'Launching - Initial Frame Rendering' 218 22 "$@"
	row 'Foreground - Active' 250 1000 "$@"
}

@test "a Mac app's launch has the same keys, and no scene callbacks" {
	for form in windowed captured; do
		mac | $form | phases | holds '.[0] | .framework == "AppKit" and .total == {quality: "candidate", ms: 239} and
			[.phases[].ms] == [30, 14, 35, 1 + 2, 4, 100, null, null, 240 - 192] and
			(.phases.sceneCreation.pieces | length) == 2 and .measuredBy == null and
			[.phases[] | select(.ms == null).quality] == ["not-applicable", "not-applicable"]'
	done
}

@test "AppKit's events in another order, or with one absent, give no guess" {
	{
		mac 30
		event 100 100 0x2bd80030
	} | windowed | phases | holds '.[0] | [.phases[].ms] == [30, 14] + [range(7) | null] and
		.total.reason == "out-of-order" and .phases.uikitInit.quality == "missing"'
	mac 29 2a | windowed | phases | holds '.[0].phases |
		[.willFinishLaunching, .sceneCreation | .quality] == ["missing", "missing"] and .uikitInit.ms == 35'
}

@test "where a process sends both kinds, UIKit's events decide" {
	{
		launch
		for step in 04:46 30:47 29:48 2a:49 2d:60 2e:70; do event "${step#*:}" 100 "0x2bd800${step%:*}"; done
		commit 75
	} | captured | phases | holds "length == 1 and (.[0] | .framework == \"UIKit\" and [.phases[].ms] == $TRUE_PHASES)"
}

@test "a lone 301 ends UIKit's initialization, as does any callback before 21" {
	plain | windowed | phases | holds '.[0] | .total.quality == "candidate" and (.phases |
		.uikitInit == {quality: "candidate", ms: 30, startMs: 49} and .sceneWillConnect.quality == "not-applicable" and
		.sceneCreation.quality == "candidate" and [.sceneCreation.pieces[].ms] == [5, 7, 26])'
	{
		plain
		uikit 70 300
	} | windowed | phases | holds '.[0].phases | [.uikitInit, .sceneWillConnect, .sceneCreation | .ms] == [20, 10, 38]'
}

@test "a gap that may hide the lone 301 makes both phases partial, and 300 or 301 elsewhere clears them" {
	{
		launch 300 301
		loss 60 70
	} | windowed | phases | holds '.[0].phases | all(.uikitInit, .sceneCreation; .reason == "possible-loss" and .quality == "partial")'
	{
		launch
		loss 60 70
	} | windowed | phases | holds '.[0].phases | all(.uikitInit, .sceneCreation; .quality == "candidate")'
}

@test "the launch of export-ios26-launch.xml, rebuilt as UIKit's events, gives Apple's figures" {
	# The starts of its rows, in ns. A row ends up to 1 ns before the next event.
	{
		opening | sed 's/"numer":1000/"numer":1/'
		for step in 363852541:0x1f070034:0 415920000:0x2bdc0010:10 427898875:0x1f070006:0 429061500:0x2b870168:0x32 \
			1015700250:0x2b8704b4:0 1018514541:0x2b870054:0 1020100708:0x2b870064:0 1175639083:0x2b870068:0 \
			1178001375:0x2b870030:0 1245385708:0x31ca0006:0; do
			IFS=: read -r ticks id arg <<<"$step"
			ZERO=$ticks event 0 100 "$id" "$arg"
		done
		closing
	} | phases | holds '.[0] | .total == {quality: "candidate", ms: 881.533167} and
		([[.phases[].ms | values], [52.067458, 11.978875, 586.638749, 6.762747, 155.538374, 67.384333]] |
		transpose | length == 6 and all(.[0] - .[1] | fabs < 3.5e-6))'
}

@test "rows with no events are a launch that Instruments measured, one for each process" {
	{
		rows
		rows 900
	} | captured | phases --why | holds 'map(.pid) == [812, 900] and all(.measuredBy == "instruments" and .process == "Shop" and
		.framework == "UIKit" and .total == {quality: "candidate", ms: 239} and .failed == false and
		.endTicks - .startTicks == 239000 and [.phases[].ms] == [30, 14, 35, 33, null, 100, null, null, 22])'
	rows | grep -v 'Initial Frame' | captured | phases | holds '.[0] | .total.reason == "no-end" and .endTicks == null and
		.phases.willFinishLaunching.quality == "missing" and .phases.uikitInit.ms == 35'
}

@test "rows decide only where they name a phase that the events lack" {
	{
		rows
		launch 90 21 23 24 25 26 300 301 312 313 12
	} | windowed recorded | phases | holds 'length == 1 and .[0].measuredBy == "instruments" and .[0].total.ms == 239'
	{
		rows
		launch
	} | windowed recorded | phases | holds 'length == 1 and (.[0] | .measuredBy == null and
		.phases.sceneCreation.ms == 15 and .phases.sceneCreation.instrumentsMs == 33)'
}

@test "a process that ends by itself has failed, though it drew its first frame" {
	launch | windowed exited | phases | holds '.[0] | .failed and .exited and .total.ms == 239'
	{
		launch
		named 500 100 0x0701000c Shop
	} >"$BATS_TEST_TMPDIR/events"
	windowed <"$BATS_TEST_TMPDIR/events" | phases | holds '.[0] | .failed and .exited'
	# Outside a window, the user may have closed it.
	captured <"$BATS_TEST_TMPDIR/events" | phases | holds '.[0] | .failed == false and .exited == null'
}

@test "--must-succeed exits 1 only if every launch has failed" {
	launch | windowed exited >"$BATS_TEST_TMPDIR/bad"
	launch | windowed >"$BATS_TEST_TMPDIR/good"
	run -1 kdt-phases --must-succeed "$BATS_TEST_TMPDIR/bad"
	contains "$output" "no launch succeeded"
	run -0 kdt-phases --must-succeed "$BATS_TEST_TMPDIR"/{bad,good}
	run -0 kdt-phases "$BATS_TEST_TMPDIR/bad"
}
