#!/usr/bin/env bats
# What `kdt show` says of real recordings. The right values are in the data's INDEX.md files.
load ../helpers/report

setup() {
	need_data
	cd "$SHARED_DATA/instruments" || return
}

@test "a Mac app's recording opens with what it is, and has AppKit's launch and the heat's changes" {
	run -0 kdt show macos10.15-app.trace
	[[ ${lines[0]} == "Instruments recording of "*": 171.5 s in 1 run" ]]
	contains "${lines[1]}" "holds: 1 launch"
	same "$(row "$output" Background)" "Background 15.83 s 155627.52"
	contains "$(row "$output" Total)" "Total 398.28"
	contains "$output" "AppKit Initialization"
	contains "$output" "fair at 21 s, nominal at 54 s"
	for absent in UIKit "unknown app" "not-recorded" "Why: the busiest"; do
		lacks "$output" "$absent"
	done
}

@test "an export's launch is Instruments' own, and is not set beside itself" {
	run -0 kdt show export-ios26-launch.xml
	contains "$output" "QuernProbe, run 1: 881.53 ms"
	contains "$output" "as Instruments measured it"
	lacks "$output" differs
}

@test "a process that is no app has no missing rows, and a run with no launch has no launch" {
	run -0 kdt show macos26-profile.trace
	contains "${lines[1]}" "40913 samples"
	lacks "$output" missing
	contains "$(kdt show --all macos26-tool.trace)" "missing: not-observed"
	run -0 kdt show signposts.trace
	contains "${lines[1]}" "holds: 463 signpost intervals"
	lacks "$output" Phase
}

@test "a sound file with no result says what it holds, in every format for people" {
	for format in text markdown html; do
		run -0 kdt show ios11-app.trace -f $format
		contains "$output" "Foreground - Active"
		run -0 kdt show ../kdebug/tap-v2-spawn-exec.bin -f $format
		contains "$output" "1966 kernel events"
		lacks "$output" kdt-phases
	done
}

@test "states with no time have none, and a file that cannot be read is not called cut" {
	run -0 kdt show thermal.bin
	lacks "$output" nan
	lacks "$output" " level"
	run -3 --separate-stderr kdt show absent.zst
	contains "$output" "a file could not be read"
	lacks "$output" truncated
}
