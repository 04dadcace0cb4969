#!/usr/bin/env bats
# kdt-stacks: from the kernel's records to stacks, their weights and their phases.
# shellcheck disable=SC2016 # the dollars are jq's
load ../helpers/common
load ../helpers/stacks

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

# rows FIELDS: those fields of each stack on stdin, with `path` for its addresses.
rows() {
	jq -c "select(.type == \"stack\") | .path = (.frames | if . then map(.address) | join(\" \")
		else . end) | [$1] | select(length > 0)" | paste -sd ' ' -
}

@test "a real phone's 214 stacks answer 258 requests, as its table lists them" {
	need_data
	real=$SHARED_DATA/kdebug/tap-v2-allclasses
	kdt-decode "$real.bin" >decoded
	kdt-stacks --each decoded >stacks
	same "$(jq -r '[.ticks, .tid, .pid, .samples, .requests[0].ticks,
		(.frames | map(.address) | join(","))] | @tsv' stacks)" \
		"$(awk -v OFS='\t' 'NR > 1 { print $2, $4, $5, split($8, r, ","), $9, $11 }' \
			"$real.stacks.tsv")"
	holds 'length == 214 and (map(.samples) | add) == 258' <stacks
	kdt-stacks decoded | holds '(map(select(.frames).samples) | add) == 258 and
		(map(.samples) | add) == 285 and (map(.frames // empty) | unique | length) == 75 and
		all(.state != "running")'
}

@test "samples that repeat count once" {
	trace >in <<<'start(); timer(9); sample(10, [0x1000]); sample(11, [0x1000]); sample(12, [0x1000])'
	{
		sed '$d' in
		sed -n '/"ticks":1001/p; /"end"/p' in
	} | kdt-stacks | holds '(map(.samples) | add) == 3 and (map(.ms) | add) == 3'
}

@test "one stack answers every request since the last, each with its own weight" {
	trace >in <<-'EOF'
		start(); timer(9)
		request(10); request(11); request(12); wait(12.5, 20); stack(33, [0x1000, 0x2000])
		sample(34, [0x1000, 0x2000]); sample(35, [0x1004, 0x2000])
	EOF
	same "$(kdt-stacks in | rows '.state, .samples, .ms, .periodMs, .path')" \
		'["running",4,4,1,"0x1000 0x2000"] ["blocked",1,20,null,"0x1000 0x2000"] ["running",1,1,1,"0x1004 0x2000"]'
	kdt-stacks in | holds '.[0] | del(.frames) == {type: "stack", pid: 812, process: "Shop", tid: 100,
		mainThread: true, phase: null, startTicks: null, state: "running", samples: 4, ms: 4,
		quality: "sampled", periodMs: 1, fromTicks: 10010000, toTicks: 10034000, truncated: false,
		captureId: "c1", device: null, labels: {phone: "simulated"}}'
	same "$(kdt-stacks --each in | rows '.ticks, .traceSeconds, .ms, .reason, [.requests[].ms]')" \
		'[10033000,10.033,null,"mixed",[1,1,1,20]] [10034010,10.03401,1,null,[1]] [10035010,10.03501,1,null,[1]]'
}

@test "the period is the timer's own, and without it there is no time" {
	trace >in <<-'EOF'
		start(); sample(1, [0x10]); timer(1.5, 0.25); sample(2, [0x10])
		timer(3, 5); sample(4, [0x10])
	EOF
	same "$(kdt-stacks in | rows '.samples, .ms, .periodMs')" '[2,0.5,0.25] [1,5,5]'
	grep -v 0x25030000 in | kdt-stacks 2>err >out
	same "$(rows '.state, .samples, .ms, .quality, .reason' <out)" '["running",3,null,"missing","no-period"]'
	contains "$(cat err)" 0x2503
	grep -v '"clock"' in | exits 3 kdt-stacks 2>err >out
	same "$(rows '.ms, .reason' <out)" '[null,"no-timebase"] [null,"no-timebase"]'
	contains "$(cat err)" --timebase
	same "$(grep -v '"clock"' in | kdt-stacks --timebase 2000/1 | rows .ms)" '[1] [10]'
}

@test "a thread that was preempted, or whose wake-up was not seen, has no state and no time" {
	trace >in <<-'EOF'
		start(); leave(1, waits=False); event(3, 7, 0x01400000, 0, 100); stack(4, [0x10])
		leave(5); event(8, 7, 0x01400000, 0, 100); stack(9, [0x20])
	EOF
	same "$(kdt-stacks in | rows '.state, .samples, .ms, .reason, .path')" \
		'[null,1,null,"not-blocked","0x10"] [null,1,null,"wait-not-measured","0x20"]'
}

@test "stacks of two threads that are written at once stay apart" {
	trace >in <<-'EOF'
		start(); thread(101); timer(0); request(1); request(1, tid=101)
		stack(2, [1, 2, 3, 4, 5, 6], step=0.002); stack(2.001, [7, 8, 9, 10, 11], tid=101, step=0.002)
	EOF
	same "$(kdt-stacks in | rows '.tid, .mainThread, .path')" \
		'[100,true,"0x1 0x2 0x3 0x4 0x5 0x6"] [101,false,"0x7 0x8 0x9 0xa 0xb"]'
}

@test "requests with no stack are counted; idle and kernel threads, and stacks with no request, are not" {
	trace >in <<-'EOF'
		start(); thread(101); thread(102); timer(0)
		request(1); request(2); stack(3, [], flags=0x04); stack(4, [0x10]); request(5)
		request(1, tid=101); event(2, 7, 0x0700000c, 101)
		request(1, tid=102); start(2, tid=102, pid=813); stack(3, [0x20], tid=102, pid=813)
		request(1, tid=8, pid=0); request(1, tid=9, pid=5, state=0x41)
		event(1, 10, 0x25000001, 9, 2, 0, 1); event(1, 10, 0x25000002, 9, 1)
	EOF
	same "$(kdt-stacks in | rows '.tid, .samples, .ms, .frames')" '[101,1,1,null] [102,1,1,null] [100,3,3,null]'
	same "$(kdt-stacks --each in | rows '.samples, .ms, .reason, .path')" \
		'[0,null,"no-request","0x20"] [0,null,"no-request","0x10"]'
}

@test "a truncated stack is marked, zero words go, and async callers replace the thread's own" {
	trace >in <<-'EOF'
		start(); timer(0)
		sample(1, range(1, 256), flags=0x55); sample(2, [0x10, 0, 0x20, 0])
		sample(3, [0x10, 0x20, 0x30, 0x40], flags=0x245, index=2, resumes=[0x51, 0x61])
		sample(4, range(1, 257))
	EOF
	same "$(kdt-stacks in | rows '.truncated, .experimental, (.frames | length), .path[:19]')" \
		'[true,null,255,"0x1 0x2 0x3 0x4 0x5"] [false,null,2,"0x10 0x20"] [false,true,4,"0x10 0x20 0x51 0x61"] [false,null,0,null]'
}

@test "a stack never answers a request from before a gap, however the loss shows" {
	for loss in 'gap(2, 3)' 'event(3, 0, 0x07020008)' 'record(3, "drop", source="kdebug")' \
		'record(9, "gap", cause="unmarked", fromTicks=10002000, toTicks=10003000)'; do
		trace >in <<<"start(); timer(0); request(1); $loss; sample(4, [0x10])"
		same "$(kdt-stacks in | rows '.samples, .path')" '[1,null] [1,"0x10"]'
		same "$(kdt-stacks --each in | rows '.samples, .path')" '[1,"0x10"]'
	done
}

@test "a stack that lacks any one record is not used, nor is the next one in its place" {
	trace >in <<<'start(); timer(0); request(1); stack(2, [1, 2, 3, 4, 5]); sample(3, [0x10])'
	for line in 9 10 11 12 14; do
		same "$line: $(sed "${line}d" in | kdt-stacks | rows '.samples, .path')" \
			"$line: "'[1,null] [1,"0x10"]'
	done
}

@test "with any stretch lost, every stack is a true one with its own requests" {
	python3 -m stacks.loss 300
}

@test "samples and waits fall in the phase of their request, and follow their launch" {
	trace >in <<-'EOF'
		launch(); thread(101); thread(50, 9, "logd"); timer(0)
		for ms in 0.5, 1, 30.9, 31, 46, 86, 100, 101, 200, 239.9, 240: sample(ms, [0x10])
		request(191.5); request(192.5); stack(193, [0x20])
		wait(180, 70, tid=101); stack(251, [0x30], tid=101)
		sample(100, [0x40], tid=50, pid=9); leave(238, tid=102); thread(102)
	EOF
	kdt-phases -p in | kdt-stacks >out
	same "$(jq -r .type out | uniq | xargs)" 'launch stack'
	same "$(rows 'select(.startTicks == 10001000 and .path == "0x10") | .phase, .ms' <out)" \
		'["systemInterface",2] ["staticRuntime",1] [null,1] ["sceneCreation",2] ["didFinishLaunching",2] ["initialFrame",1]'
	same "$(rows 'select(.path == "0x20") | .phase, .ms' <out)" \
		'["didFinishLaunching",1] ["sceneCreation",1]'
	holds 'map(select(.tid == 101) | [.startTicks, .phase, .samples, .ms]) == [
		[10001000, "didFinishLaunching", 1, 12], [10001000, "sceneCreation", 0, 26],
		[10001000, "initialFrame", 0, 22], [null, null, 0, 10]]' <out
	holds 'map(select(.tid == 102) | [.phase, .frames, .ms]) == [["initialFrame", null, null]]' <out
	holds '(map(.startTicks != null) | . == (sort | reverse)) and
		(map(select(.startTicks == null and .state == "running") | [.process, .samples])
		== [["Shop", 2], ["logd", 1]])' <out
}

@test "launches that overlap, or share a pid, keep their own samples" {
	trace >in <<-'EOF'
		timer(0); launch(); launch(100, tid=200, pid=820, name="Mail"); launch(5000, tid=300)
		sample(150, [0x10]); sample(160, [0x20], tid=200, pid=820); sample(5220, [0x30], tid=300)
		sample(3000, [0x40])
	EOF
	for each in '' --each; do
		same "$(kdt-phases -p in | kdt-stacks $each | rows '.startTicks, .phase, .path')" \
			'[10001000,"didFinishLaunching","0x10"] [10101000,"uikitInit","0x20"] [15001000,"initialFrame","0x30"] [null,null,"0x40"]'
	done
}

@test "a sample is not given to a phase that may hold a lost callback's time" {
	trace >in <<<'timer(0); launch(without=(92, 192)); gap(91, 93); gap(191, 193); sample(150, [0x10])'
	same "$(kdt-phases -p in | kdt-stacks | rows '.startTicks, .phase')" '[10001000,null]'
}

@test "outside launches there is a record for each 10 s, and a window holds its samples however long" {
	trace >in <<-'EOF'
		start(); timer(0)
		for second in range(25): sample(second * 1000, [0x10])
	EOF
	same "$(kdt-stacks in | rows .samples)" '[10] [10] [5]'
	trace >in <<-'EOF'
		record(-1, "window", state="open", run=1, app="com.example.shop", ticks=9999000)
		timer(0); launch(); sample(100, [0x10]); sample(50000, [0x20])
		record(50001, "window", state="close", run=1, pid=812, reason="complete")
	EOF
	same "$(kdt-phases -p in | kdt-stacks | rows '.phase, .path')" '["didFinishLaunching","0x10"] [null,"0x20"]'
}

@test "frames get their image though it is announced later, and each is listed once" {
	trace >in <<-'EOF'
		start(); timer(0); sample(1, [0x100004010, 0x190000020, 0x180000100, 0x50])
		image(1, 0x100000000, '/Apps/a "b"\udcff/Shop'); image(2, 0x190000000)
		image(3, 0x180000000, debugid=0x1F050028)
		start(10, tid=200, pid=813); image(2, 0x190000000, ms=11, tid=200)
		sample(12, [0x100004010, 0x190000020], tid=200, pid=813)
	EOF
	kdt-stacks in | holds 'map(select(.type == "stack").frames | map([.image, .uuid[-2:], .offset, .function]))
		== [[["Shop", "01", "0x4010", null], [null, "02", "0x20", null], ["dyld_shared_cache", "03", "0x100", null],
		[null, null, null, null]], [[null, null, null, null], [null, "02", "0x20", null]]] and
		map(select(.type == "image") | [.image, .uuid, .path]) == [
		["Shop", "00000000-0000-0000-0000-000000000001", "/Apps/a \"b\"\ufffd/Shop"],
		[null, "00000000-0000-0000-0000-000000000002", null],
		["dyld_shared_cache", "00000000-0000-0000-0000-000000000003", null]]'
}

@test "an image is not guessed where the list may be incomplete, or its address was used again" {
	sampled='timer(0); image(1, 0x1000, "/A"); sample(5, [0x9000])'
	same "$(trace <<<"start(); $sampled; gap(3, 4)" | kdt-stacks | rows '.frames[0].image')" '[null]'
	same "$(trace <<<"launch(); $sampled; gap(300, 400)" | kdt-phases -p | kdt-stacks |
		rows '.frames[0].image')" '["A"]'
	same "$(trace <<<"thread(100); event(1, 100, 0x1F080001); $sampled" | kdt-stacks |
		rows '.frames[0].image')" '[null]'
	same "$(trace <<<"start(); $sampled; image(1, 0x1000, ms=6, debugid=0x1F050014)
image(2, 0x1000, '/B', ms=7); sample(8, [0x9000])" | kdt-stacks | rows '.frames[0].image')" '["A"] ["B"]'
}

@test "when a gap holds a program's start, its main thread is not taken for another" {
	local sampled='timer(0); gap(3, 4); sample(5, [0x9000])'
	same "$(trace <<<"start(tid=99, name='xpcproxy'); $sampled" | kdt-stacks | rows .mainThread)" '[null]'
	same "$(trace <<<"event(0, 99, 0x1F070034); thread(99); $sampled" | kdt-stacks | rows .mainThread)" '[null]'
	same "$(trace <<<"start(); sample(2, [1], tid=101); $sampled" | kdt-stacks | rows .mainThread)" '[false] [true]'
}

@test "--pid and --process select stacks, and -p passes all the input on" {
	trace >in <<<'timer(0); launch(); thread(50, 9, "logd"); sample(5, [1]); sample(5, [2], tid=50, pid=9)'
	kdt-phases -p in >phased
	same "$(kdt-stacks --pid 9 phased | jq -c '[.type, .process]' | xargs)" '[launch,Shop] [stack,logd]'
	same "$(kdt-stacks --process Shop phased | rows .pid)" '[812]'
	same "$(kdt-stacks -p phased | grep -v '"type":"stack"')" "$(cat phased)"
	same "$(kdt-stacks -p phased | jq -r .type | tail -n 4 | xargs)" 'launch stack stack end'
	same "$(cat phased phased | kdt-stacks | rows '.pid, .samples')" '[812,1] [9,1] [812,1] [9,1]'
	run -1 kdt-stacks --process Mail phased
	contains "$output" "no sample is of that process"
}

@test "input with no samples says what is missing, and how to get it" {
	trace >in <<<'launch(); request(5, flags=0x11, samplers=1)'
	run -1 kdt-stacks in
	contains "$output" "no stack samples; record with kdt-tap --preset profile"
	same "$(kdt-stacks --optional -p in 2>&1)" "$(cat in)"
	kdt-phases in >launches
	run -1 kdt-stacks launches
	contains "$output" "give kdt-phases -p"
	contains "$output" '"type":"launch"'
	run -1 kdt-stacks /dev/null
	contains "$output" "the input has no trace"
	run -3 kdt-stacks "$TESTS/format1/capture.ndjson"
	contains "$output" kdt-decode
	trace >in <<<'start(); stack(1, [0x10])'
	run -1 kdt-stacks in
	contains "$output" "--each shows them"
}

@test "past its limits on requests, threads and distinct stacks, the totals stay whole" {
	trace >in <<-'EOF'
		start(); timer(0)
		for n in range(8200): request(1 + n / 100)
		stack(90, [0x10])
		for n in range(4200): thread(1000 + n); request(100, tid=1000 + n)
		for n in range(250): sample(200 + n, range(1 + 200 * n, 201 + 200 * n))
		sample(500, range(1, 201))
	EOF
	within_memory 65536 kdt-stacks in | sed -E 's/"frames":\[.*/"frames":[]}/' |
		holds '(map(.samples) | add) == 8200 + 4200 + 251 and
		(map(select(.frames).samples) | add) == 8 + 251'
}

@test "a dyld that gives no paths is still the system's" {
	python3 -m phone --dir "$BATS_TEST_TMPDIR" --write-trace "$BATS_TEST_TMPDIR/trace" --ios 14.2 --old-dyld --preset profile
	kdt-decode "$BATS_TEST_TMPDIR/trace" | kdt-phases -p | kdt-stacks |
		holds 'map(select(.phase == "systemInterface") | .frames[-1]? // empty | [.image, .system]) | unique == [["dyld", true]]'
}
