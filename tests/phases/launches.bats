#!/usr/bin/env bats
# What kdt-phases takes for a launch, and when it prints one.
# shellcheck disable=SC2016 # the dollar signs are for jq

load ../helpers/common
load ../helpers/phases

@test "a daemon's start and a return to the foreground are no launch" {
	{
		launch 90 21 23 24 25 26 300 301 312 313 12 frame
		switch_to 300 200 900
		uikit 301 312 200
		uikit 302 313 200
		commit 303 200
	} | captured >"$BATS_TEST_TMPDIR/in"
	run -1 --separate-stderr kdt-phases "$BATS_TEST_TMPDIR/in"
	same "$output" ""
	contains "$stderr" "no launch"
	run -0 kdt-phases --optional "$BATS_TEST_TMPDIR/in"
	same "$output" ""
	launch | captured | kdt-phases | kdt-phases -p --optional | holds "map(.total.ms) == [$TRUE_TOTAL]"
}

@test "a passive launch has no app or run, and no pid if its thread was never bound" {
	launch exec | captured | kdt-phases | holds "length == 1 and (.[0] | [.app, .pid, .process, .run] ==
		[null, null, null, null] and .mode == \"passive-observation\" and .total.ms == $TRUE_TOTAL)"
}

@test "a target with the same pid names the app" {
	launch | captured | sed '$i {"type":"target","app":"com.example.shop","version":"7","pid":812}' |
		kdt-phases --app com.example.shop | holds '.[0] | .app == "com.example.shop" and .version == "7"'
}

@test "two launches that overlap stay apart, and --process selects" {
	{
		launch
		exec_of 20 200 900 Mail
		launch exec | later 20 200
	} | captured >"$BATS_TEST_TMPDIR/in"
	kdt-phases "$BATS_TEST_TMPDIR/in" | holds "map(.process) == [\"Shop\", \"Mail\"] and all([.phases[].ms] == $TRUE_PHASES)"
	kdt-phases --process Mail "$BATS_TEST_TMPDIR/in" | holds 'map(.pid) == [900]'
	run -1 kdt-phases --app com.example.shop "$BATS_TEST_TMPDIR/in"
	contains "$output" "--process"
}

@test "a pid that comes round again is a new launch" {
	{
		launch
		launch | later 300 200
		launch | later 60000 300
	} | captured | kdt-phases | holds "length == 3 and all(.total.ms == $TRUE_TOTAL)"
}

@test "a binding that comes after the hold still claims its thread's events" {
	for wrap in captured windowed; do
		{
			launch exec
			switch_to 200 100 812
		} | $wrap | kdt-phases --hold 0 | holds "length == 1 and .[0].pid == 812 and .[0].total.ms == $TRUE_TOTAL"
	done
}

@test "it is printed soon after its first frame, by either clock" {
	{
		opening
		launch
		switch_to 2000 7 1
		switch_to 3000 7 1
	} | kdt-phases -p | holds '.[-2].type == "launch"'
	{
		opening
		tick 1
		launch
		tick 1.5
		tick 2
		tick 2.5
	} | kdt-phases -p | holds '.[-2].type == "launch"'
}

@test "an app that dies is printed at its exit" {
	{
		opening
		launch 26 300 301 312 313 12 frame
		named 100 100 0x0701000c Shop
		tick 0
	} | kdt-phases -p | holds '.[-2] | .type == "launch" and .phases.didFinishLaunching.reason == "no-end"'
}

@test "a window gives one record even if all is missing" {
	windowed stalled </dev/null | kdt-phases | holds 'length == 1 and (.[0] | .closeReason == "stalled" and
		.pid == 812 and .startTicks == null and (.phases | length) == 9 and
		all(.phases[], .total; .ms == null and .quality == "missing" and .reason == "not-observed"))'
}

@test "a window gives one record, whatever else launches in it or follows it" {
	{
		launch 25 26 300 301 312 313 12 frame
		exec_of 20 200 900 Mail
		launch exec | later 20 200
	} | windowed timeout | sed '$d' >"$BATS_TEST_TMPDIR/in"
	uikit 16000 25 >>"$BATS_TEST_TMPDIR/in"
	kdt-phases "$BATS_TEST_TMPDIR/in" | holds 'length == 1 and .[0].process == "Shop" and .[0].total.ms == null'
}

@test "a window that never closes takes the launch found in it" {
	{
		exec_of -3 200 900 Mail
		launch exec | later -3 200
		launch
	} | windowed | grep -v '"close"' | kdt-phases | holds "length == 1 and (.[0] | .pid == 812 and
		.closeReason == null and .total.ms == $TRUE_TOTAL)"
}

@test "a window that never closes prefers the target's pid" {
	{
		exec_of -3 200 900 Mail
		launch exec | later -3 200
		launch
	} | windowed | sed '/"close"/c {"type":"target","app":"com.example.shop","pid":812}' | kdt-phases |
		holds 'map(.pid) == [812]'
}

@test "a refused launch does not take another app's figures" {
	launch | windowed error | sed '/"target"/d; s/"pid":812/"pid":null/' | kdt-phases |
		holds 'length == 1 and .[0].pid == null and .[0].total.ms == null'
}

@test "loss before a window is not the window's, even if its time is unknown" {
	{
		opening
		loss 1 2
		switch_to 3 7 1
		echo '{"type":"window","state":"open","run":1}'
		echo '{"type":"window","state":"close","run":1,"pid":812,"reason":"stalled"}'
	} | kdt-phases | holds '.[0].total.lossOverlap == false'
}

@test "after a damaged capture record, results do not bear the labels of the one before" {
	launch | windowed >"$BATS_TEST_TMPDIR/in"
	run -3 --separate-stderr kdt-phases <(cat "$BATS_TEST_TMPDIR/in" && sed '1s/"device.*//' "$BATS_TEST_TMPDIR/in")
	holds "map(select(.type == \"launch\") | [.captureId, .labels, .total.ms]) == [[\"c1\", {build: \"a\"}, $TRUE_TOTAL], [null, {}, $TRUE_TOTAL]]" <<<"$output"
}

@test "a record older than the window's ticks is no part of it" {
	{
		launch | later -3000 200 900
		launch
	} | windowed | kdt-phases --audit | holds 'map([.pid, .run]) == [[900, null], [812, 1]] and
		.[1].audit.uikitInit == {begin: 1, end: 1}'
}

@test "a capture record resets all state" {
	{
		launch 21 23 24 25 26 300 301 312 313 12 frame | captured
		launch exec dyld dyld2 libsystem main 90 | captured | sed 's/"c1"/"c2"/'
	} | kdt-phases | holds 'map([.captureId, .pid, .phases.uikitInit.reason]) == [["c1", 812, "no-end"], ["c2", null, "no-begin"]]'
}

@test "records that jq selected by pid keep their attribution" {
	launch | captured | kdt-attrib | jq -c 'select(.pid == 812 and .id[:4] != "0x07")' |
		kdt-phases --timebase 1000/1 | holds '.[0] | .pid == 812 and .process == "Shop"'
}

@test "the same launch in a version 1, 2 and 3 file gives the same phases" {
	for version in 1 2 3; do
		python3 "$TESTS/phone" --dir "$BATS_TEST_TMPDIR/$version" --write-trace "$BATS_TEST_TMPDIR/trace" --container $version
		kdt-decode --timebase 125/3 "$BATS_TEST_TMPDIR/trace" | kdt-phases |
			holds --slurpfile truth "$BATS_TEST_TMPDIR/1/truth.ndjson" '
				($truth | map(select(.type == "launch"))[0]) as $true | length == 1 and (.[0] |
				.sourceQuality.lossFree == null and .coverage.measured == 9 and
				all(.phases | to_entries[]; .value.ms - $true.phases[.key].ms | fabs < 1e-6))'
	done
}

# no_pid TARGET: a stopped window with no pid, whose target has those members.
no_pid() {
	windowed stopped | jq -c "if .type == \"target\" then del(.path) + $1 elif .state == \"close\" then .pid = null else . end"
}

@test "a window with no pid refuses a launch that is known to be another app's" {
	launch >"$BATS_TEST_TMPDIR/in"
	for target in '{path: "/Apps/Mail.app"}' '{path: "/Apps/Shop.app", process: "Shopper"}' '{path: "/Shop.apps/Mail.app/"}'; do
		no_pid "$target" <"$BATS_TEST_TMPDIR/in" | kdt-phases | holds 'map([.pid, .total.quality]) == [[null, "missing"]]'
	done
	for target in '{}' '{path: "/com.apple.x/Shop.app/"}' '{path: "/Apps/Mail.app", process: "Shop"}'; do
		no_pid "$target" <"$BATS_TEST_TMPDIR/in" | kdt-phases | holds "map([.pid, .total.ms]) == [[812, $TRUE_TOTAL]]"
	done
	{
		echo '{"type":"thread","tid":100,"pid":812,"process":"AVeryLongExecutable"}'
		launch exec
	} | no_pid '{process: "AVeryLongExecutableName"}' | kdt-phases | holds 'map(.pid) == [812]'
}

@test "with no exec and no UIKit event, the main thread is the last to send a dyld marker" {
	{
		switch_to -5 99 812
		event -3 99 0x1f070034
		event -2 99 0x2bdc0010 10
		switch_to 0 100 812
		launch exec 90 21 23 24 25 26 300 301 312 313 12 frame
	} >"$BATS_TEST_TMPDIR/in"
	windowed timeout <"$BATS_TEST_TMPDIR/in" | kdt-phases | holds '.[0] | .mainTid == 100 and
		[.phases[] | select(.ms) | [.ms, .quality]] == [[30, "candidate"], [14, "candidate"]]'
	loss 60 70 | cat "$BATS_TEST_TMPDIR/in" - | windowed timeout | kdt-phases | holds '.[0] |
		[.phases[] | select(.ms) | [.ms, .quality, .reason]] == [[30, "partial", "possible-loss"], [14, "partial", "possible-loss"]]'
	{
		exec_of -4 100 812 xpcproxy
		launch exec 90 21 23 24 25 26 300 301 312 313 12 frame
	} | windowed timeout | kdt-phases | holds '.[0] | .mainTid == null and .coverage.measured == 0'
}

@test "a pid used again, with its exit and exec lost, merges no two launches" {
	local steps=(dyld dyld2 libsystem main 90 21 23 24 25 26 300 301 312 313 12 frame) kept lost
	launch | sed -n '3,$p' >"$BATS_TEST_TMPDIR/first"
	later 1000 200 <"$BATS_TEST_TMPDIR/first" >"$BATS_TEST_TMPDIR/second"
	exec_of 0 100 812 Old >"$BATS_TEST_TMPDIR/exec"
	switch_to 1000 200 812 >"$BATS_TEST_TMPDIR/bound"
	# The first launch is seen up to one step, and the second from another.
	for kept in 5 9 11 15 ${#steps[@]}; do
		for lost in 0 2 4 6 9 11 15; do
			opening
			cat "$BATS_TEST_TMPDIR/exec"
			head -n "$kept" "$BATS_TEST_TMPDIR/first"
			echo '{"type":"gap","cause":"input"}' | sed "s/}/,\"fromTicks\":$((ZERO + 240000))}/"
			cat "$BATS_TEST_TMPDIR/bound"
			sed -n "$((lost + 1)),\$p" "$BATS_TEST_TMPDIR/second"
			closing
		done
	done | kdt-phases | holds "length == 35 + 25 and all(.[]; all(.phases[], .total; .ms < 240) and
		([[.phases[]], $TRUE_PHASES] | transpose | all(.[0].quality != \"candidate\" or .[0].ms == .[1])) and
		.process == if .mainTid == 100 then \"Old\" else null end)"
}

@test "a second start of dyld shows a new process, even with no sign of loss" {
	{
		launch 26 300 301 312 313 12 frame
		switch_to 1000 200 812
		launch exec | later 1000 200
	} | captured | kdt-phases | holds "map([.process, .phases.didFinishLaunching.ms, .total.ms]) ==
		[[\"Shop\", null, null], [null, 100, $TRUE_TOTAL]]"
}

# two_runs: a warm-up and a run, as the tap writes them.
two_runs() {
	opening | sed 's/passive-observation/controlled-launch/'
	launch | windowed | sed '1,2d; $d; s/"run":1/"run":0/; s/"warmup":false/"warmup":true/'
	launch | later 3000 200 900 | windowed | sed '1,2d; s/"pid":812/"pid":900/'
}

@test "a launch whose window is damaged says so, and the others do not" {
	local flags='map(select(.type == "launch") | [.pid, .damagedWindow])'
	two_runs >"$BATS_TEST_TMPDIR/in"
	kdt-phases "$BATS_TEST_TMPDIR/in" | holds "$flags == [[812, false], [900, false]]"
	for line in '/"open","run":0/' '/"close","run":0/' '/"run":0/'; do
		sed "${line}s/,\"run.*//" "$BATS_TEST_TMPDIR/in" | exits 3 kdt-phases | holds "$flags == [[812, true], [900, false]]"
	done
	sed '/"open","run":0/d' "$BATS_TEST_TMPDIR/in" | kdt-phases |
		holds "$flags == [[812, true], [900, false]] and (.[0] | .warmup and .mode == \"controlled-launch\")"
	sed '/"close","run":0/d; /"open","run":1/d' "$BATS_TEST_TMPDIR/in" | kdt-phases | holds "$flags == [[900, true]]"
	sed '/"close","run":1/s/,"run.*//' "$BATS_TEST_TMPDIR/in" | exits 3 kdt-phases | holds "$flags == [[812, false], [900, true]]"
}

@test "a window that closes with retried gives no record, and cold comes from the window" {
	{
		windowed retried </dev/null | sed '$d; s/"pid":812/"pid":null/'
		launch | windowed | sed '1,3d; s/"warmup"/"cold":true,&/'
	} | kdt-phases | holds "map([.run, .cold, .damagedWindow, .total.ms]) == [[1, true, false, $TRUE_TOTAL]]"
}

@test "a launch has failed if it timed out or exited before a first frame" {
	launch 26 300 301 312 313 12 frame >"$BATS_TEST_TMPDIR/hung"
	named 100 100 0x0701000c Shop >"$BATS_TEST_TMPDIR/exit"
	{
		windowed timeout <"$BATS_TEST_TMPDIR/hung"
		windowed timeout </dev/null
		cat "$BATS_TEST_TMPDIR"/{hung,exit} | windowed stopped
		cat "$BATS_TEST_TMPDIR"/{hung,exit} | captured
	} | kdt-phases | holds 'map(.failed) == [true, true, true, true]'
	{
		windowed stalled <"$BATS_TEST_TMPDIR/hung"
		captured <"$BATS_TEST_TMPDIR/hung"
		launch | windowed timeout
		{
			launch
			named 300 100 0x0701000c Shop
		} | captured
	} | kdt-phases | holds 'map(.failed) == [false, false, false, false]'
}

@test "--process keeps a failed run whose process was never named" {
	windowed timeout </dev/null >"$BATS_TEST_TMPDIR/in"
	kdt-phases --process Shop "$BATS_TEST_TMPDIR/in" | holds 'map([.process, .failed]) == [[null, true]]'
	run -1 kdt-phases --process Mail "$BATS_TEST_TMPDIR/in"
}

@test "a gap excuses that only after the last boundary, and before a commit of the main thread" {
	{
		launch 12 frame
		switch_to 3 101 812
	} >"$BATS_TEST_TMPDIR/in"
	for after in 'loss 215 245; commit 250' 'loss 215 245' 'loss 100 110; commit 250' \
		'commit 214; loss 215 245' 'loss 215 245; commit 250 101'; do
		eval "$after" | cat "$BATS_TEST_TMPDIR/in" - | windowed timeout
	done | kdt-phases | holds 'map(.failed) == [false, true, true, true, true]'
}

@test "the field cases give their right results" {
	need_data
	cd "$SHARED_DATA/../cases"
	kdt-decode other-app.ndjson | kdt-phases | holds '.[:1] | map([.app, .total.quality, .coverage.measured]) == [["com.example.shop", "missing", 0]]'
	kdt-decode no-exec.ndjson | kdt-phases | holds '[.[0].phases[].ms | values] == [40, 20]'
	kdt-decode background-launch.bin | kdt-phases | holds '.[0].total == {quality: "partial", ms: 8090, reason: "paused"}'
	# Run 1's proxy, pid 601, has exited before run 2.
	kdt-decode exited-rival.ndjson | kdt-phases --why | holds '[.[1].why.phases.total.busiest.items[].pid] == [61, 70]'
}
