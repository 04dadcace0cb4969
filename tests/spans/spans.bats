#!/usr/bin/env bats
# kdt-spans, on records built from the formats and on a real capture.
# shellcheck disable=SC2016 # the dollar signs are for jq

load ../helpers/common
load ../helpers/decode

# trace EXPRESSION: records at a tick a millisecond, from Shop's threads 5 and 7 and logd's 6.
trace() {
	bytes "v2([thread(5, 812, 'Shop'), thread(7, 812, 'Shop'), thread(6, 90, 'logd')], rate=1000) + $1"
}

spans() {
	kdt-decode "$IN" | kdt-spans "$@"
}

brief='map([.name, .ticks, .ms // .reason])'
paths='map(select(.kind == "bsd") | [.name, .path])'

@test "a call's line is the documented one" {
	bytes 'capture(raw(1, v2([thread(9611, 812, "Shop")]) + call(63188491006, 1423, 5, result=3, path="/System/Library/CoreServices/SystemVersion.plist", tid=9611)))'
	same "$(kdt-decode --timebase 125/3 "$IN" | kdt-spans)" \
		'{"type":"span","kind":"bsd","name":"open","id":"0x040c0014","pid":812,"process":"Shop","tid":9611,"ticks":63188491006,"traceSeconds":2632.853791917,"ms":0.059292,"quality":"candidate","errno":0,"result":3,"path":"/System/Library/CoreServices/SystemVersion.plist","captureId":"c","device":null,"labels":{}}'
}

@test "a START pairs with the END on its own thread, and spans nest" {
	trace 'enter(10, 3) + enter(11, 3, tid=7) + record(12, 5, 0x01300009, (0, 0x1234, 0, 0)) + record(15, 5, 0x0130000a, (0, 0x1234, 0, 7)) + leave(20, 3) + leave(41, 3, tid=7)'
	spans | holds "$brief"' == [["page-in", 12, 3], ["read", 10, 10], ["read", 11, 30]] and (.[0] | .kind == "fault" and .address == "0x1234" and .result == 0)'
}

@test "a result has 64 bits only where its call's has, and a failure has none" {
	trace 'call(1, 1, 199, result=5 << 32 | 2**31) + call(3, 1, 197, result=2**63) + call(5, 1, 42, result=4 << 32 | 3) + call(7, 1, 100, result=2**32 - 5) +\
		call(9, 1, 5, errno=2, result=77) + call(11, 1, 368, errno=-2) + record(13, 5, 0x010c007d) + record(14, 5, 0x010c007e, (0x10004003, 0, 0, 0)) + call(15, 1, 9999)'
	spans | holds 'map([.kind, .name, .errno, .result]) == [["bsd", "lseek", 0, 23622320128], ["bsd", "mmap", 0, "9223372036854775808"], ["bsd", "pipe", 0, 3],
		["bsd", "getpriority", 0, -5], ["bsd", "open", 2, null], ["bsd", "workq_kernreturn", -2, null], ["mach", "mach_msg", null, 268451843], ["bsd", null, 0, 0]]'
}

@test "a span that lacks an end has no length, and calls do not nest" {
	trace 'leave(5, 3, result=9) + enter(10, 4) + enter(20, 4) + leave(22, 4) + enter(30, 1, tid=7) + record(31, 6, 0x0700000c, (7, 0, 0, 0)) + enter(40, 3) + enter(50000, 3, tid=6) + leave(49, 3, tid=6)'
	spans | holds "$brief"' == [["read", null, "no-start"], ["write", 10, "no-end"], ["write", 20, 2], ["exit", 30, "no-end"], ["read", 50000, "out-of-order"], ["read", 40, "no-end"]] and
		(.[0] | .endTicks == 5 and .result == 9 and .fd == null) and all((.ms == null) == (.quality == "missing"))'
}

@test "a span that a gap crosses has no length and no result, whatever the gap's cause" {
	for gap in 'raw(2, record(15, 0, LOST))' 'line("drop", source="kdebug") + raw(2, b"")' 'b""' 'raw(2, b"") + b"junk\n"'; do
		bytes "capture(raw(1, call(1, 2, 3) + enter(10, 3)), $gap, raw(3, leave(20, 3, result=7) + call(30, 2, 3)))"
		status=0
		[[ $gap != *junk* ]] || status=3
		exits $status kdt-decode "$IN" | kdt-spans |
			holds 'map(select(.type == "span") | [.ticks, .ms // .reason, .result]) == [[1, 0.002, 0], [10, "gap", null], [30, 0.002, 0]]'
	done
}

@test "records that repeat give no span twice, and those that come late no wrong length" {
	trace 'call(1, 2, 3) + call(10, 2, 3) + call(20, 2, 3) + call(10, 2, 3) + call(30, 2, 3)'
	spans | holds "$brief"' == [["read", 1, 2], ["read", 10, "gap"], ["read", 20, "gap"], ["read", 30, 2]]'
	trace 'enter(10, 3) + leave(22, 3) + leave(12, 3) + enter(20, 3) + call(30, 2, 3)'
	spans | holds "$brief"' == [["read", 10, "gap"], ["read", 30, 2]]'
}

@test "loss with no marker, which shows only at a later switch, still spoils the spans across it" {
	trace 'switch(1, 6, 5) + switch(1, 8, 9, 1) + call(2, 1, 3) + enter(10, 3) + leave(20, 3) + switch(500, 6, 8, 1) + call(600, 1, 3)'
	spans --kind bsd | holds "$brief"' == [["read", 2, "gap"], ["read", 10, "gap"], ["read", 600, 1]]'
}

@test "a path is its call's own, and follows its descriptor until it is closed" {
	trace 'call(1, 1, 5, result=3, path="/" + "long/" * 30) + call(3, 1, 3, 3, tid=7) + call(5, 1, 3, 3, tid=6) + call(7, 1, 41, 3, result=4) + call(9, 1, 6, 3) +\
		call(11, 1, 3, 3) + call(13, 1, 4, 4) + call(15, 1, 90, 9, 4, result=4) + call(17, 1, 4, 4)'
	spans | holds '("/" + "long/" * 30) as $path | '"$paths"' == [["open", $path], ["read", $path], ["read", null], ["dup", $path], ["close", $path],
		["read", null], ["write", $path], ["dup2", null], ["write", null]] and .[1].fd == 3'
}

@test "a descriptor has no path after a failed open, a gap or an exec" {
	trace 'call(1, 1, 5, errno=2, result=3, path="/a") + call(3, 1, 3, 3) + call(5, 1, 5, result=3, path="/b") + record(7, 0, LOST) + call(8, 1, 3, 3) +\
		call(10, 1, 5, result=3, path="/c") + record(12, 5, 0x07000008, (812, 0, 0, 0)) + record(12, 5, 0x07010008, name_args("Shop")) + call(13, 1, 3, 3)'
	spans | holds "$paths"' == [["open", "/a"], ["read", null], ["open", "/b"], ["read", null], ["open", "/c"], ["read", null]]'
}

@test "a lookup that stopped early says so, and any bytes stay text" {
	trace 'call(1, 1, 5, errno=2, path="/usr/nothing>>>>") + enter(3, 5) + lookup(3, "/var>>>>") + lookup(4, "private/var/a") + leave(5, 5) +\
		enter(6, 128) + lookup(6, b"/\"\\\n\x1b\xff") + lookup(7, "/to") + leave(8, 128)'
	spans | holds 'map([.path, .pathCut]) == [["/usr/nothing", true], ["private/var/a", null], ["/\"\\\n\u001b\ufffd", null]]'
}

@test "disk I/O pairs by buffer across threads, and belongs to the process that issued it" {
	trace 'call(1, 1, 5, path="/file") + issue(10, 0xa, 4096, 0x16) + issue(11, 0xb, 512, 8, tid=6) + done(15, 0xb, errno=5, flags=8, tid=5) + done(17, 0xa) + done(18, 0xa) + issue(20, 0xa, 1)'
	spans --kind disk | holds 'map([.name, .process, .ms // .reason, .bytes, .errno, .paging, .metadata, .async, .path]) == [["write", "logd", 4, 512, 5, false, true, false, null],
		["read", "Shop", 7, 4096, 0, true, false, true, "/file"], ["read", null, "no-start", null, 0, false, false, false, "/file"], ["read", "Shop", "no-end", 1, null, false, false, false, null]]'
	spans --kind disk --process logd | holds 'map(.bytes) == [512]'
}

@test "a stretch on a core runs from one switch to the next, of either kind" {
	cpu='map([.process, .cpu, .ticks, .ms // .reason])'
	trace 'switch(10, 6, 5, 2) + switch(14, 5, 6, 2) + record(20, 0, LOST) + switch(30, 7, 5, 2) + records(35)'
	spans --kind cpu | holds "$cpu"' == [["logd", 2, null, "no-start"], ["Shop", 2, 10, 4], ["logd", 2, 14, "gap"], ["Shop", 2, null, "no-start"], ["Shop", 2, 30, "no-end"]]'
	trace 'b"".join(record(ticks, tid, 0x25010014, (tid, pid, 0, 0)) for ticks, tid, pid in [(10, 5, 812), (13, 6, 90), (20, 7, 812)])'
	expected='[["Shop", 0, 10, 3], ["logd", 0, 13, 7], ["Shop", 0, 20, "no-end"]]'
	spans | holds "$cpu == $expected"
	kdt-decode "$IN" | kdt-attrib | kdt-spans | holds "$cpu == $expected"
	kdt-decode "$IN" | kdt-attrib --pid 812 | kdt-spans | holds "$cpu"' == [["Shop", 0, 10, "selected"], ["Shop", 0, 20, "no-end"]]'
}

@test "any other pair is a span, named where a name is known; texts are none" {
	trace 'b"".join(record(n + 1, 5, id) for n, id in enumerate([0x1f080001, 0x1f080001, 0x210a001d, 0x1f080002, 0x1f080002, 0x210a001e, 0x09990001, 0x09990002,
		0x09980001, 0x09980002, 0x07010001, 0x07010002, 0x25030009]))'
	echo '0x09990000 MINE' >"$BATS_TEST_TMPDIR/codes"
	kdt-decode --codes "$BATS_TEST_TMPDIR/codes" "$IN" | kdt-spans |
		holds "$brief"' == [["DYLD_dlopen", 2, 2], ["DYLD_dlopen", 1, 4], ["signpost-7", 3, 3], ["MINE", 7, 1], [null, 9, 1]] and all(.kind == "other")'
}

@test "--kind, --pid and --process select, and -p passes the input on" {
	trace 'call(1, 1, 3) + call(3, 1, 4, tid=6) + record(5, 5, 0x010c007d) + record(6, 5, 0x010c007e) + record(7, 5, 0x01300009) + record(8, 5, 0x0130000a)'
	spans --kind mach,fault | holds 'map(.kind) == ["mach", "fault"]'
	spans --kind bsd --kind mach --process Shop | holds 'map(.name) == ["read", "mach_msg"]'
	spans --pid 90 | holds 'map(.name) == ["write"]'
	spans -p >"$BATS_TEST_TMPDIR/out"
	holds 'map(.type)[-5:] == ["span", "span", "span", "span", "end"]' <"$BATS_TEST_TMPDIR/out"
	grep -v '^{"type":"span"' "$BATS_TEST_TMPDIR/out" | cmp - <(kdt-decode "$IN")
	run -2 kdt-spans --kind bsd,disks "$IN"
	contains "$output" "--kind bsd,disks: give some of"
}

@test "with --optional, stored results go through with no message" {
	echo '{"type":"launch"}' >"$BATS_TEST_TMPDIR/in"
	same "$(kdt-spans --optional -p "$BATS_TEST_TMPDIR/in" 2>&1)" '{"type":"launch"}'
}

@test "with no clock there is no length, until --timebase gives one" {
	bytes 'v1([thread(5, 812, "Shop")]) + call(1, 3, 3)'
	run -0 --separate-stderr spans
	contains "$stderr" "give --timebase"
	holds "$brief"' == [["read", 1, "no-timebase"]]' <<<"$output"
	spans --timebase 125/3 | holds "$brief"' == [["read", 1, 0.000125]]'
}

@test "no span crosses from one capture to the next, and each has its own labels" {
	bytes 'b"".join(line("capture", captureId=name, labels={"build": name}) + line("clock", numer=1000000, denom=1) + raw(1, data) + line("end")
		for name, data in [("old", enter(1, 3)), ("new", leave(2, 3))])'
	spans | holds 'map([.reason, .captureId, .labels.build]) == [["no-end", "old", "old"], ["no-start", "new", "new"]]'
}

@test "a span leaves a live pipeline within two seconds of the host's ticks" {
	cd "$BATS_TEST_TMPDIR"
	bytes 'line("clock", numer=1000000, denom=1) + raw(1, v2([thread(5, 812, "Shop")]) + call(1, 3, 3)) + line("tick") * 4'
	mkfifo live
	kdt-spans <live >out 3>&- &
	exec 5>live
	kdt-decode "$IN" >&5
	wait_for grep -q '"ms":3,' out
	exec 5>&-
	wait $!
}

@test "spans that never end, and files that are never closed, take bounded memory" {
	bytes 'v2([thread(5, 812, "Shop")]) + b"".join(record(n, 5, 0x09990001) + issue(n, n, 1) + call(n, 0, 5, result=n, path=str(n)) for n in range(1, 40001))'
	same "$(kdt-decode "$IN" | within_memory 32768 kdt-spans | grep -c '"no-end"')" 80000
}

@test "the real capture's calls, paths and disk I/O" {
	need_data
	kdt-decode "$SHARED_DATA/kdebug/tap-v2-allclasses.bin" | kdt-spans --kind bsd,mach,disk | holds '
		def count(f): map(select(f)) | length;
		def ticks: .ms * 24000 | round;
		def totals: [count(.ms), (map(select(.ms) | ticks) | add), count(.reason == "no-start"), count(.reason == "no-end")];
		map(select(.kind == "bsd")) as $bsd | map(select(.kind == "mach")) as $mach |
		($bsd | totals) == [464, 3436619, 11, 12] and ($mach | totals + [count(.ms and .name == "mach_msg")]) == [209, 656921, 0, 1, 34] and
		($bsd | map(select(.ms)) | [count(.name == "write"), count(.name == "read_nocancel"), count(.name == "kevent_id")] == [119, 75, 69] and
			(group_by(.errno) | map([.[0].errno, length])) == [[-2, 48], [0, 387], [2, 2], [22, 1], [34, 3], [35, 23]]) and
		($bsd | map(select(.path and .fd == null)) | length == 4 and (.[0].path | length) == 163 and
			(.[1] | [.name, .errno, .path, .pathCut] == ["open", 2, "/usr/share/germantok", true]) and
			(.[3] | [.name, .result, .ms, .path] == ["open", 3, 0.059292, "/System/Library/CoreServices/SystemVersion.plist"])) and
		(map(select(.kind == "disk")) | map(.bytes // .reason) == [49152, 4096, "no-start", 4096] and
			(.[3] | [.paging, ticks, .tid, .path] == [true, 7480, 1483114, "/System/Library/CoreServices/SystemVersion.plist"]))'
}
