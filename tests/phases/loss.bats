#!/usr/bin/env bats
# What kdt-phases makes of lost records.
# shellcheck disable=SC2016 # the dollar signs are for jq

load ../helpers/common
load ../helpers/phases

@test "a gap that only touches a boundary does not overlap" {
	{
		launch
		loss 213 218
		loss 240 250
	} | windowed | phases | holds '.[0] | all(.phases[], .total; .quality == "candidate")'
}

@test "a gap in the first frame makes it, and the total, partial" {
	{
		launch
		loss 220 230
	} | windowed | phases | holds '.[0] | .phases.initialFrame.quality == "partial" and
		.total.quality == "partial" and .total.reason == "possible-loss" and
		.gaps == [{startMs: 219, ms: 10, cause: "device"}]'
}

@test "a gap that could hide the first dyld marker puts it in doubt" {
	{
		launch dyld
		loss 0 2
	} | windowed | phases | holds '.[0] | .phases.systemInterface.quality == "partial" and
		.phases.staticRuntime.quality == "candidate" and .total.reason == "possible-loss"'
	# With the exec unseen, the doubt reaches back one second.
	{
		switch_to -2000 100 812
		loss -1100 -900
		launch exec
	} | captured | phases | holds '.[0].phases.systemInterface.quality == "partial"'
	{
		switch_to -2000 100 812
		loss -1200 -1100
		launch exec
	} | captured | phases | holds '.[0].phases.systemInterface.quality == "candidate"'
}

@test "a piece that could hide a callback is left out, and nothing is not-applicable" {
	{
		launch 300 301
		loss 193 210
	} | windowed | phases | holds '.[0].phases | .sceneCreation.quality == "partial" and
		.sceneCreation.ms == 1 + 2 + 5 and .sceneWillConnect.quality == "missing" and .sceneWillConnect.lossOverlap'
}

@test "an END after a gap is no stray" {
	{
		launch 300
		loss 193 200
	} | windowed | phases | holds '.[0].phases | .sceneWillConnect.reason == "no-begin" and
		.sceneCreation.quality == "partial" and .sceneCreation.ms == 1 + 2 + 4 + 5'
}

@test "records picked out by hand are not checked for loss" {
	launch 23 24 | phases --timebase 1000/1 | holds '.[0] | .phases.willFinishLaunching.quality == "missing" and
		.sourceQuality.deviceLostEventMarkerCount == null and .sourceQuality.lossFree == null'
}

@test "a marker counts once, with its gap, without it, or as the gap alone" {
	{
		launch
		loss 220 230
	} | windowed >"$BATS_TEST_TMPDIR/in"
	for dropped in nothing '"gap"' 0x07020008; do
		grep -v "$dropped" "$BATS_TEST_TMPDIR/in" | phases | holds '.[0] |
			.sourceQuality.deviceLostEventMarkerCount == 1 and .phases.initialFrame.quality == "partial"'
	done
}

@test "markers count inside the window alone; with no window, from first boundary to last" {
	{
		loss -20 -10
		launch
		loss 100 110
		loss 300 310
	} >"$BATS_TEST_TMPDIR/in"
	windowed <"$BATS_TEST_TMPDIR/in" | phases | holds '.[0].sourceQuality.deviceLostEventMarkerCount == 2'
	captured <"$BATS_TEST_TMPDIR/in" | phases | holds '.[0].sourceQuality.deviceLostEventMarkerCount == 1'
}

@test "a kdebug drop makes lossFree false, apart from device markers" {
	launch | windowed | sed '/0x2b870068/i {"type":"drop","source":"kdebug","messages":1,"bytes":64}' | phases |
		holds '.[0].sourceQuality | .lossFree == false and .deviceLostEventMarkerCount == 0'
	launch | windowed | sed '/0x2b870068/i {"type":"drop","source":"gpu","messages":1,"bytes":64}' | phases |
		holds '.[0].sourceQuality.lossFree'
}

@test "a damaged line counts as loss, so a later commit cannot pass for the first frame" {
	{
		launch
		commit 260
	} | windowed | sed '/"ticks":10240000/s/,"cpu.*//' >"$BATS_TEST_TMPDIR/in"
	run -3 --separate-stderr kdt-phases "$BATS_TEST_TMPDIR/in"
	holds '.[1].phases.initialFrame.quality == "partial"' <<<"$output"
}

@test "so does one with its keys in another order, or with no event after it" {
	{
		launch
		commit 260
	} | windowed | jq -cS . | sed '/"ticks":10240000/s/,"cpu.*//' >"$BATS_TEST_TMPDIR/in"
	run -3 --separate-stderr kdt-phases "$BATS_TEST_TMPDIR/in"
	holds '.[1].phases.initialFrame.quality == "partial"' <<<"$output"
	launch | windowed | sed '/"ticks":10240000/s/,"cpu.*//' >"$BATS_TEST_TMPDIR/in"
	run -3 --separate-stderr kdt-phases "$BATS_TEST_TMPDIR/in"
	holds '.[1].phases.initialFrame.lossOverlap' <<<"$output"
}

@test "a drop is a gap up to the next record, even before its own gap has come" {
	local lose='/"ticks":10240000/c {"type":"drop","source":"kdebug","messages":1,"bytes":64}'
	for chain in cat kdt-decode; do
		{
			launch
			commit 260
		} | windowed | sed "$lose" | $chain | phases |
			holds '.[0] | .total.quality == "partial" and .gaps == [{startMs: 217, ms: 42, cause: "host"}]'
		for wrap in windowed captured; do
			launch | $wrap | sed "$lose" | $chain | phases | holds '.[0] | .phases.initialFrame.lossOverlap and
				.sourceQuality.lossFree == false and .phases.systemInterface.quality == "candidate"'
		done
	done
}

@test "a gap with no end stops at the next record" {
	launch | captured | sed '/0x2b870068/i {"type":"gap","cause":"input","fromTicks":10092000}' | phases |
		holds '.[0] | .total.quality == "candidate" and .gaps == [{startMs: 91, ms: 100, cause: "input"}]'
}

@test "damage with neither end may lie anywhere" {
	launch 300 301 | windowed | sed '/"open"/a {"type":"gap","cause":"input","fromTicks":null,"toTicks":null}' | phases |
		holds '.[0] | .total.reason == "possible-loss" and .phases.sceneCreation.ms == null and .phases.uikitInit.ms == 35'
}

@test "a return to the foreground does not add to a launch whose first frame was lost" {
	for lost in '12 frame:215' 'frame:220' '313 12 frame:212' '312 313 12 frame:210'; do
		{
			# shellcheck disable=SC2086 # a list of words
			launch ${lost%:*}
			loss "${lost#*:}" 300
			uikit 3000 312
			uikit 3005 313
		} | captured
	done | phases | holds 'length == 4 and all(.phases | .sceneWillConnect.ms == 12 and
		.sceneWillConnect.quality == "candidate" and .sceneWillEnterForeground.quality != "candidate")'
}

@test "an unmarked gap is a gap like any other, and is counted where the chain was checked" {
	local gap='{"type":"gap","cause":"unmarked","fromTicks":10220000,"toTicks":10245000}'
	launch | windowed >"$BATS_TEST_TMPDIR/in"
	{
		cat "$BATS_TEST_TMPDIR/in"
		sed '2a {"type":"continuity"}' "$BATS_TEST_TMPDIR/in"
		sed -e '2a {"type":"continuity"}' -e "/\"close\"/i $gap" "$BATS_TEST_TMPDIR/in"
	} | phases | holds 'map([.sourceQuality.unmarkedGapCount, .total.quality]) == [[null, "candidate"], [0, "candidate"], [1, "partial"]] and
		(.[2] | .gaps == [{startMs: 219, ms: 25, cause: "unmarked"}] and .sourceQuality.deviceLostEventMarkerCount == 0)'
}

@test "a commit that lacks an end or a begin shows loss in the first frame; one inside another does not" {
	{
		launch
		event 219 100 0x31ca0005
		event 235 100 0x31ca0005
	} >"$BATS_TEST_TMPDIR/in"
	{
		windowed <"$BATS_TEST_TMPDIR/in"
		captured <"$BATS_TEST_TMPDIR/in"
		commit 241 | cat "$BATS_TEST_TMPDIR/in" - | windowed
		launch | cat - <(event 100 100 0x31ca0005 && commit 101) | windowed
		launch | cat - <(event 217 100 0x31ca0005) | windowed
	} | phases | holds 'all(.total.ms == 239) and
		map(.total.reason) == ["possible-loss", "possible-loss", null, "possible-loss", null]'
}

@test "loss with no marker seldom gives a wrong result, and a whole trace has no unmarked gap" {
	python3 "$TESTS/helpers/unmarked_property.py" --seed 1 --launches 200 | holds '.[0] |
		.whole == {launches: 200, wrong: 0, candidates: 1800, unmarkedGaps: 0} and .marked.wrong == 0 and
		.unmarked.wrong <= 2 and .unmarked.candidates > 1000 and .unmarked.unmarkedGaps > 150'
}

@test "the same holds of an app with no scene delegate, whose lone 301 may be lost" {
	python3 "$TESTS/helpers/unmarked_property.py" --seed 1 --launches 100 --app com.example.plain | holds '.[0] |
		.whole == {launches: 100, wrong: 0, candidates: 600, unmarkedGaps: 0} and .marked.wrong == 0 and
		.unmarked.wrong <= 1 and .unmarked.candidates > 250'
}

@test "whatever is lost, no candidate is wrong and no callback that ran is not-applicable" {
	run -0 python3 "$TESTS/helpers/loss_property.py" --seed 1 --launches 4000
	contains "$output" "4000 launches"
}

@test "after loss at any boundary, the four trace filters say what they say of the whole trace, or null" {
	for form in '--ios 26 --preset profile --launches 4' '--ios 16.7 --preset light --launches 12'; do
		# shellcheck disable=SC2086 # a list of words
		python3 "$TESTS/helpers/trace_loss.py" --seed 1 $form
	done | holds 'map(.wrong) == [{}, {}] and .[0].agreed.stack > 1000 and
		all(.[].agreed; .launch > 40 and .why > 200 and .attrib > 1000 and .span > 1000)'
}
