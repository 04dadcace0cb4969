#!/usr/bin/env bats
# kdt-phases --why.
# shellcheck disable=SC2016 # the dollar signs are for jq

load common
load launch

# The main thread leaves its core for pid 55 from 100 to 130: blocked until 120, then waiting.
busy_launch() {
	echo '{"type":"thread","tid":7,"pid":55,"process":"rival","ticks":0}'
	switch_to -1 100 812
	launch
	switch_to 100 7 55
	switch_to 130 100 812
	switch_to 300 7 55
}

scheduler_events() {
	event 100 7 0x01400080 100 0 1
	event 120 7 0x01400018 100
}

# why_of SWITCH...: a simulated trace's why, beside the truth.
why_of() {
	python3 "$TESTS/phone" --dir "$BATS_TEST_TMPDIR" --write-trace "$BATS_TEST_TMPDIR/trace" "$@"
	kdt-decode "$BATS_TEST_TMPDIR/trace" | kdt-phases --why | jq -c .why
	jq -c 'select(.type == "launch")' "$BATS_TEST_TMPDIR/truth.ndjson"
}

@test "context switches alone give time on and off the CPU, and who ran instead" {
	busy_launch | captured | kdt-phases --why | holds '.[0].why | (.phases.didFinishLaunching |
		.onCpu.ms == 70 and .offCpu.ms == 30 and .busiest.items == [{pid: 55, process: "rival", ms: 30}] and
		.blocked == {quality: "missing", ms: null, reason: "not-recorded"} and .pageIns.count == null) and
		.phases.sceneCreation.onCpu.ms == 15 and .phases.total.onCpu.ms == 209 and .dlopens.reason == "not-recorded"'
}

@test "scheduler events split the time off the CPU" {
	{
		busy_launch
		scheduler_events
	} | captured | kdt-phases --why | holds '.[0].why.phases.didFinishLaunching | .blocked.ms == 20 and .waitingForCore.ms == 10'
}

@test "a wake-up that is missing leaves the split unknown" {
	{
		busy_launch
		scheduler_events | head -n 1
	} | captured | kdt-phases --why | holds '.[0].why.phases.didFinishLaunching | .offCpu.ms == 30 and
		.blocked == {quality: "missing", ms: null, reason: "incomplete-events"}'
}

@test "a gap makes its phase's figures null, and leaves the others" {
	{
		busy_launch
		loss 140 150
	} | captured | kdt-phases --why | holds '.[0].why.phases | .uikitInit.onCpu.ms == 35 and .initialFrame.onCpu.ms == 22 and
		all(.didFinishLaunching, .total; .onCpu == {quality: "missing", ms: null, reason: "possible-loss"} and .busiest.items == null)'
}

@test "without other processes' switches, the thread is not taken to have run all the time" {
	busy_launch | captured | kdt-attrib --pid 812 | kdt-phases --why |
		holds 'all(.[0].why.phases[]; .onCpu.ms == null and .onCpu.reason == "not-recorded")'
}

@test "a deep trace gives the simulated phone's true figures" {
	why_of --deep --slow-initializer Payments=40 | holds '. as [$why, $true] | def near(a; b): a - b | fabs < 1e-5;
		($why.phases | length) == 10 and all($why.phases | to_entries[]; .value as $got | ($true.phases[.key] // $true.total) |
			near($got.onCpu.ms; .onCpuMs) and near($got.blocked.ms; .blockedMs) and
			near($got.waitingForCore.ms; .runnableMs) and $got.pageIns.count == .pageIns) and
		near($why.phases.total.busiest.items[0].ms; $true.total.rivalOnCpuMs) and
		($why.initializers.items[0].image | endswith("/Payments")) and
		all("initializers", "loads", "dlopens"; . as $kind | $why[$kind].items | length > 0 and
			all(. as $item | $true[$kind] | any(.path == $item.image and near(.ms; $item.ms))))'
}

@test "an old dyld's initializer spans are not reported as times" {
	why_of --deep --old-dyld | holds '.[0].initializers == {quality: "missing", reason: "old-dyld", items: null}'
}

@test "loss before main leaves the ranking of images unknown" {
	why_of --deep --fault lose=libsystem | holds '.[0] | .initializers.items == null and .loads.reason == "possible-loss"'
}

@test "on real records, sysmond's time on the CPU agrees with a separate calculation" {
	need_data
	local table=$SHARED_DATA/kdebug/tap-v2-spawn-exec.records.tsv ticks
	# From its dyld marker (record 875) to the end of its launch (1365): each switch ends a turn on its core.
	ticks=$(awk -F'\t' 'NR > 1 && $1 == 875 { from = $2 } NR > 1 && $1 == 1365 { to = $2 }
		$3 == "0x25010014" { if (on[$9] == 9611) { a[n] = since[$9]; b[n++] = $2 }; on[$9] = $8; since[$9] = $2 }
		END { for (i in a) { d = (b[i] < to ? b[i] : to) - (a[i] > from ? a[i] : from); if (d > 0) sum += d }; print sum }' n=0 "$table")
	# The capture has no libSystem step, so one is put beside the marker, and a window around it all.
	kdt-decode "$SHARED_DATA/kdebug/tap-v2-spawn-exec.bin" | jq -c '
		if .type == "clock" then ., {type: "window", state: "open", run: 1}
		elif .type == "end" then {type: "window", state: "close", pid: 312}, .
		elif .id == "0x1f070034" and .tid == 9611 then ., (.id = "0x2bdc0010" | .args[0] = "0xa")
		else . end' | kdt-phases --why | holds --argjson ticks "$ticks" '.[0] | .process == "sysmond" and
			.phases.staticRuntime.ms == 11.912458 and $ticks > 0 and $ticks < 285899 and
			(.why.phases.staticRuntime.onCpu.ms - $ticks / 24000 | fabs < 1e-6) and .why.initializers.reason == "old-dyld"'
}
