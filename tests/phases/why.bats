#!/usr/bin/env bats
# kdt-phases --why.
# shellcheck disable=SC2016 # the dollar signs are for jq

load ../helpers/common
load ../helpers/phone
load ../helpers/tap
load ../helpers/tunnel
load ../helpers/phases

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
	rm -f "$BATS_TEST_TMPDIR/truth.ndjson"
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
		scheduler_events | sed 2d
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

@test "the busiest processes are partial while a core has not switched since a gap" {
	for more in '' 'loss -5 -4' 'loss -5 -4; loss 250 260; CPU=1 switch_to 270 8 56'; do
		{
			CPU=1 switch_to -9 8 56
			busy_launch
			eval "$more"
		} | captured
	done | kdt-phases --why | holds 'map(.why.phases.total.busiest | [.quality, .items[].ms]) ==
		[["candidate", 239, 30], ["partial", 30], ["partial", 30]]'
}

@test "without other processes' switches, the thread is not taken to have run all the time" {
	busy_launch | captured | kdt-attrib --pid 812 | kdt-phases --why |
		holds 'all(.[0].why.phases[]; .onCpu.ms == null and .onCpu.reason == "not-recorded")'
}

@test "nor is it with only the switches of its own earlier runs" {
	{
		exec_of -900 50 700 Shop
		switch_to -800 50 700
		exec_of -2 100 812 Shop
		busy_launch
	} | captured | kdt-attrib --process Shop | kdt-phases --why |
		holds '.[0].why.phases | length == 10 and all(.onCpu.reason == "not-recorded" and .busiest.items == null)'
}

@test "a rival has the name that it had during the launch, though its pid is used again" {
	{
		busy_launch
		exec_of 400 200 55 later
		switch_to 401 200 55
	} | windowed | kdt-phases --why | holds '.[0].why.phases.total.busiest.items == [{pid: 55, process: "rival", ms: 30}]'
}

# True of [why, truth]: every phase's time on and off the CPU.
TRUE_TIMES='. as [$why, $true] | def near(a; b): a - b | fabs < 1e-5;
	($why.phases | length) == 10 and all($why.phases | to_entries[]; .value as $got | ($true.phases[.key] // $true.total) |
		near($got.onCpu.ms; .onCpuMs) and near($got.offCpu.ms; .blockedMs + .runnableMs) and
		near($got.blocked.ms; .blockedMs) and near($got.waitingForCore.ms; .runnableMs))'

@test "a deep trace gives the simulated phone's true figures, as iOS 16 and as iOS 26" {
	for ios in 16.7 26; do
		why_of --ios $ios --deep --slow-initializer Payments=40 | holds "$TRUE_TIMES"' and
			all($why.phases | to_entries[]; .value.pageIns.count == ($true.phases[.key] // $true.total).pageIns) and
			near($why.phases.total.busiest.items[0].ms; $true.total.rivalOnCpuMs) and
			($why.initializers.items[0].image | endswith("/Payments")) and
			all("initializers", "loads", "dlopens"; . as $kind | $why[$kind].items | length > 0 and
				all(. as $item | $true[$kind] | any(.path == $item.image and near(.ms; $item.ms))))'
	done
}

@test "its ten longest waits are the true ones, with their calls and wakers" {
	for ios in 16.7 26; do
		why_of --ios $ios --deep --slow-function open_database=30 | holds '. as [$why, $true] |
			$why.waits.quality == "candidate" and ($why.waits.items | length == 10 and (.[0].chain | length) == 3) and
			([$why.waits.items, ($true.waits | sort_by(-.ms))[:10]] | transpose | all(. as [$got, $wait] |
				($got.ms - $wait.ms | fabs < 1e-5) and ($got.startMs - $wait.startMs | fabs < 1e-5) and
				$got.phase == $wait.phase and $got.chain == $wait.chain and $got.call == $wait.call and
				($got.doing == "page-in") == ($wait.kind == "page-in")))'
	done
}

true_from_tap() {
	need_tap
	fast_phone
	kdt-tap --launch "$SHOP" -n 3 --cooldown 0 | kdt-decode | kdt-phases --why >launches
	truthful
	jq -c --slurpfile truth "$PHONE_DIR/truth.ndjson" '.pid as $pid | [.why, ($truth[] | select(.type == "launch" and .pid == $pid))]' launches |
		holds "length == 3 and all($TRUE_TIMES)"
}

@test "from the tap, the default preset gives the true phases and times" {
	true_from_tap
}

@test "so it does as iOS 26" {
	as_ios_26
	true_from_tap
}

@test "with no switches on a quiet phone, the phases are still true and the times are not recorded" {
	need_tap
	as_ios_26
	fast_phone --quiet
	kdt-tap --launch "$SHOP" -n 3 --cooldown 0 --preset minimal | kdt-decode | kdt-phases --why >launches
	truthful
	holds 'length == 3 and all([.phases[], .total | select(.quality == "candidate")] | length == 10) and
		all(.[].why | .phases[].onCpu, .waits; .reason == "not-recorded")' <launches
}

# hand_over MS FROM TO STATE: a switch and its dispatch, as from iOS 18.4.
hand_over() {
	event "$1" "$2" 0x01400000 0 "$3"
	event "$1" "$3" 0x01400080 "$2" 0 "$4"
}

# The main thread blocks in open() from 100 to 120. Thread 7 wakes it, and thread 8 woke that one.
waiting_launch() {
	echo '{"type":"thread","tid":7,"pid":55,"process":"rival","ticks":0}'
	echo '{"type":"thread","tid":8,"pid":56,"process":"disk","ticks":0}'
	launch
	event 99 100 0x040c0015
	hand_over 100 100 8 1
	event 110 8 0x01400018 7
	hand_over 111 8 7 1
	event 120 7 0x01400018 100
	hand_over 130 7 100 1
	event 131 100 0x03010093 1 0x622f612f
	event 132 100 0x040c0016
}

@test "a wait has its call, its path and the chain of its wakers" {
	waiting_launch >in
	captured <in | kdt-phases --why | holds '.[0].why | (.phases.didFinishLaunching | [.onCpu, .blocked, .waitingForCore | .ms] == [70, 20, 10] and
		.busiest.items == [{pid: 55, process: "rival", ms: 19}, {pid: 56, process: "disk", ms: 11}]) and
		.waits == {quality: "candidate", items: [{startMs: 99, ms: 20, phase: "didFinishLaunching", doing: "call", call: "open", path: "/a/b",
			endedBy: null, chain: [{tid: 7, pid: 55, process: "rival"}, {tid: 8, pid: 56, process: "disk"}]}]}'
	# A thread that an interrupt has stopped is a bystander.
	for interrupt in 105:106 109:111 119:121; do
		{
			event "${interrupt%:*}" 8 0x01050001
			event "${interrupt#*:}" 8 0x01050002
		} | cat in - | captured
	done | kdt-phases --why | holds 'map(.why.waits.items[0] | [.endedBy, .chain[].tid]) == [["thread", 7, 8], ["interrupt", 7], ["interrupt"]]'
}

@test "a gap, or a missing switch or wake-up, gives no wrong wait and no wrong time" {
	waiting_launch >in
	{
		loss 140 150 | cat in - | captured
		grep -v '"ticks":10120000' in | captured
		grep -v '"ticks":10130000' in | cat - <(hand_over 140 100 7 4 && hand_over 150 7 100 4) | captured
	} | kdt-phases --why | holds 'map(.why | [.waits.quality, .waits.reason, (.waits.items | length), .phases.didFinishLaunching.onCpu.ms]) ==
		[["missing", "possible-loss", 0, null], ["partial", "incomplete-events", 0, 70], ["partial", "incomplete-events", 1, null]]'
}

@test "on real records, a page-in's wait is ended by the thread that completed the read" {
	need_data
	# Thread 1483114 blocks at record 8085, and thread 596 wakes it at 8653. It gets boundaries at 7975 and 8800.
	kdt-decode "$SHARED_DATA/kdebug/tap-v2-allclasses.bin" >decoded
	jq -c 'select(.type == "kdebug")' decoded | sed -n '8086p; 8654p' >ends
	jq -nc 'foreach inputs as $record (-1; . + ($record | if .type == "kdebug" then 1 else 0 end); . as $n | $record |
		if .type != "kdebug" then . elif .tid == 1483114 and .id == "0x01300009" and $n > 7000 and $n < 7975
		then (.id = ("0x1f070034", "0x2b870054", "0x2b870030")), .
		elif .tid == 1483114 and .id == "0x0130000a" and $n > 8675 then ., (.id = "0x31ca0006") else . end)' decoded |
		kdt-phases --why | holds --slurpfile ends ends '.[0].why.waits.items[0] |
			(.ms - ($ends[1].ticks - $ends[0].ticks) / 24000 | fabs < 1e-6) and .doing == "page-in" and
			.chain[0] == {tid: 596, pid: 0, process: "kernel_task"} and .endedBy == "interrupt"'
}

@test "on real records, the wake-ups and waits are those of a separate count" {
	need_data
	same "$("$KDT_BUILD/tests/unit/common_waits" <"$SHARED_DATA/kdebug/tap-v2-allclasses.bin")" \
		'268 wake-ups, 68 in interrupts; 233 waits of 5803695 ticks'
}

@test "an old dyld's initializer spans are not reported as times" {
	why_of --deep --old-dyld | holds '.[0].initializers == {quality: "missing", reason: "old-dyld", items: null}'
}

@test "initializers and page-ins whose records repeat are not summed" {
	why_of --deep | holds '.[0].initializers.quality == "candidate"'
	kdt-decode "$BATS_TEST_TMPDIR/trace" |
		awk '/"0x(1f07|0130)/ { again = again $0 "\n" } /"end"/ { printf "%s", again } 1' |
		kdt-phases --why | holds '.[0].why | [.initializers, .phases.total.pageIns] | all(.reason == "incomplete-events")'
}

@test "a real recording that goes on for 43 s after its launch still ranks its initializers" {
	need_data
	# The longest runs from 522,139,666 ns to 524,917,291.
	kdt-decode "$SHARED_DATA/instruments/macos26-tool.trace" | kdt-phases --why |
		holds '.[0].why.initializers.items[0].ms == 2.777625'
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

@test "page-ins are told by the image that holds their address" {
	cd "$BATS_TEST_TMPDIR"
	python3 -m phone --dir phone --write-trace trace --deep --launches 3
	kdt-decode trace | kdt-phases --why | cat - phone/truth.ndjson | holds 'map(select(.type == "launch")) |
		(.[:3] | map(.why.pageIns.items | map([(.image | split("/")[-1]), .count]) | sort)) as $found |
		($found | flatten | length > 12) and $found ==
		(.[3:] | map([.waits[].image // empty] | group_by(.) | map([.[0], length])))'
}

@test "a page of a file that is mapped just above an image is not that image's" {
	fault() {
		event "$1" 100 0x01300009 0 "$2"
		event $(($1 + $3)) 100 0x0130000a 0 "$2" 0 2
	}
	# mmap MS ADDRESS FLAGS, as a real phone's records have it.
	mmap() {
		event "$1" 100 0x040c0315 "$2" 0x4000 1 "$3"
		event "$1" 100 0x040c0316 0 $(($2 & 0xffffffff)) $(($2 >> 32)) 812
	}
	{
		opening
		{
			busy_launch
			event 2 100 0x1f070005 1 0x104000000
			mmap 3 0x104008000 2
			event 3 100 0x040c0125 0x104008000 0x4000
			mmap 4 0x104004000 0x12
			event 5 100 0x1f050000 1 1 0x104000000
			mmap 140 0x104540000 1
			fault 150 0x104540010 7
			fault 160 0x104008010 3
		} | jq -cs 'sort_by(.ticks)[]'
		closing
	} | kdt-phases --why | holds '.[0].why.pageIns.items | map([.image != null, .ms]) == [[false, 7], [true, 3]]'
}
