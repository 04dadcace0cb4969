#!/usr/bin/env bats
# kdt-frames against the simulated phone's truth.
# shellcheck disable=SC2016 # jq has variables of its own

load ../helpers/common
load ../helpers/phone

teardown() {
	phone_stop
}

@test "frames: every result is true, in whole traces and after any loss that is marked or lasts half a second" {
	python3 "$TESTS/helpers/frame_property.py" |
		holds '.[0] | all(.frame, .hang, .metric, .idle, .app, .render, .gap, .["hang.count"], .["frame.hitchMs"]; . > 5)'
}

@test "frames: a live capture gives the phone's rate, janks and hangs" {
	phone_start --speed 8 --daemons 0 --refresh 120 --running com.example.shop --use scroll=2,stutter,hang=0.5,scroll=600
	kdt-tap --preset runtime -d 2 | kdt-decode | kdt-frames | holds '
		map(select(.type == "hang") | [.process, .ticks, .ms]) == ($truth | map(.hangs[]? | ["Shop", .ticks, .ms])) and
		([.[] | select(.metric == "frame.jank").value] | add) == 3 and
		([.[] | select(.metric == "frame.fps").value] | first == 120 and last == 120) and
		([.[] | select(.metric == "frame.worstMs").value] | max) == 500' --slurpfile truth "$PHONE_DIR/truth.ndjson"
}

@test "frames: real captures, which have no frame, give none" {
	need_data
	kdt-decode "$SHARED_DATA"/kdebug/tap-v2-*.bin "$SHARED_DATA"/instruments/*.trace | kdt-frames --each | holds '. == []'
}
