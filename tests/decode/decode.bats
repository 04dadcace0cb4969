#!/usr/bin/env bats
# kdt-decode, on bytes built from the formats.

load ../helpers/common
load ../helpers/decode

@test "a record's line is the documented one" {
	bytes 'v2() + record(63188491006, 9610, 0x07000004, (9611, 312, 1, 312))'
	same "$(kdt-decode "$IN" | sed -n 3p)" \
		'{"type":"kdebug","ticks":63188491006,"tid":9610,"cpu":0,"id":"0x07000004","code":1,"func":0,"args":["0x258b","0x138","0x1","0x138"]}'
}

@test "ticks and tid from 2^53 up are strings, and survive kdt-attrib" {
	bytes 'v2() + record(2**53 - 1, 2**53) + record(2**64 - 1, args=(2**64 - 1, 0, 0, 0))'
	kdt-decode "$IN" | kdt-attrib | holds '.[2:4] | map(.ticks, .tid) == [9007199254740991, "9007199254740992", "18446744073709551615", 5] and
		.[1].args[0] == "0xffffffffffffffff"'
}

@test "version 2: the records start at a computed offset, even if their first byte is 0" {
	bytes 'v2([thread(9, 1, "kernel_task"), thread(0, 0, ""), thread(10, 1, "launchd")]) + records(256, 257)'
	kdt-decode "$IN" | holds 'map(.type) == ["capture", "clock", "thread", "thread", "kdebug", "kdebug", "end"] and
		[.[1].numer, .[1].denom] == [125, 3] and [.[2:4][] | .pid] == [0, 1] and .[4].ticks == 256 and .[-1].reason == "done"'
	bytes 'v2([thread(9, 9, "a")] * 119) + records(1)' # 288 + 32 * 119 is 4096: no padding
	kdt-decode "$IN" | holds "$times == [1]"
}

@test "version 1 has no timebase until the user gives one" {
	bytes 'v1([thread(9, 7, "a")] * 127) + records(1, 2)' # the CPU map crosses into the next page
	kdt-decode "$IN" | holds "$times == [1, 2] and all(.type != \"clock\")"
	kdt-decode --timebase 1/1 "$IN" | holds '.[1] | .type == "clock" and .numer == 1'
}

@test "version 3: chunks in any order, both length conventions, unknown tags, no last padding" {
	bytes '(v3(chunk(0x8c00, b"abc")) + chunk(0x1e00, bytes(8) + records(1, 2)) + chunk(0x8006, b"12345")
		+ chunk(0x1e00, bytes(8) + records(3), 64) + chunk(0x1d00, thread(5, 7, "late"))
		+ chunk(0x8002, stackshot(task(8, "shot", 6))) + chunk(0x800f, b"x"))[:-7]'
	run -0 kdt-decode "$IN"
	holds "$times"' == [1, 2, 3] and map(select(.type == "thread").process) == ["late", "shot"] and
		.[1] == {type: "clock", numer: 125, denom: 3, ticks: 77, unixTime: 1700000000.5}' <<<"$output"
	bytes 'v3(magic=0x1000) + chunk(0x1e00, bytes(8) + records(1))'
	kdt-decode "$IN" | holds "$times == [1]"
}

@test "version 3: a thread map after the records still names them" {
	bytes 'v3() + chunk(0x1e00, bytes(8) + record(1, 5, 0x25010014, (5, 7, 0, 0)) + records(2)) + chunk(0x1d00, thread(5, 7, "late"))'
	kdt-decode "$IN" | kdt-attrib --process late | holds "$times == [1, 2]"
}

@test "version 3: compressed records are reported, and leave a gap" {
	bytes 'v3() + chunk(0x1e00, bytes(8) + records(1)) + chunk(0x1f00, bytes(9)) + chunk(0x1e00, bytes(8) + records(5))'
	run -3 --separate-stderr kdt-decode "$IN"
	contains "$stderr" "offset 144: a chunk of compressed records is unsupported"
	holds "$shape"' == [1, "rejected", ["input", 1, 5], 5]' <<<"$output"
}

@test "a 32-bit trace and an unknown container are refused by name and offset" {
	bytes 'v2(flags=0) + records(1)'
	run -3 --separate-stderr kdt-decode "$IN"
	contains "$stderr" "32-bit"
	holds "$times == []" <<<"$output"
	bytes 'bytes.fromhex("0004aa55") + bytes(5000)'
	run -3 kdt-decode "$IN"
	contains "$output" "offset 0: unknown magic number 0x55aa0400"
}

@test "a file cut short gives its whole records, the offset and a truncated end" {
	bytes '(v2() + records(1, 2, 3))[:-10]'
	run -3 --separate-stderr kdt-decode "$IN"
	contains "$stderr" "in: kdebug: offset 4224"
	holds "$shape"' == [1, 2, "rejected"] and .[-1].reason == "truncated"' <<<"$output"
	run -3 kdt-phases <<<"$output"
}

@test "the same bytes give the same output, from a file or a slow pipe" {
	bytes 'v2([thread(9, 7, "a")]) + records(*range(1, 300))'
	kdt-decode "$IN" >"$BATS_TEST_TMPDIR/whole"
	holds "$times == [range(1; 300)]" <"$BATS_TEST_TMPDIR/whole"
	dd if="$IN" bs=7 status=none | kdt-decode | cmp - "$BATS_TEST_TMPDIR/whole"
}

@test "each loss marker has a gap, from the last record that is not thread 0's" {
	bytes 'v2() + record(4, 0, LOST) + records(10) + record(99, 0) + record(20, 0, LOST) + records(21)'
	kdt-decode "$IN" | holds "$shape"' == [["device", null, 4], 4, 10, 99, ["device", 10, 20], 20, 21]'
}

@test "a payload may be cut anywhere, across lines and across messages" {
	bytes 'capture(raw(1, v2()[:3], more=True), raw(2, v2()[3:] + records(1)[:9]), raw(3, records(1, 2)[9:70], more=True), raw(4, records(2)[6:]))'
	run -0 kdt-decode "$IN"
	holds "$times"' == [1, 2] and map(select(.type == "clock").numer) == [1000]' <<<"$output"
}

@test "a first timestamp that spells a magic number is still a record" {
	bytes 'capture(raw(1, records(0x55aa0200, 0x55aa0201)), raw(2, records(0x59a25807)))'
	kdt-decode "$IN" | holds "$times == [1437204992, 1437204993, 1503811591]"
}

@test "a drop gives a gap between the records on its two sides" {
	bytes 'capture(raw(1, records(1)), line("drop", source="kdebug", messages=1, bytes=64), raw(2, records(9)))'
	kdt-decode "$IN" >"$BATS_TEST_TMPDIR/out"
	holds "$shape"' == [1, "drop", ["host", 1, 9], 9]' <"$BATS_TEST_TMPDIR/out"
	kdt-decode "$BATS_TEST_TMPDIR/out" | cmp - "$BATS_TEST_TMPDIR/out"
}

@test "a hole in seq gives a drop" {
	bytes 'capture(raw(1, records(1)), raw(4, records(9)))'
	run -0 --separate-stderr kdt-decode "$IN"
	contains "$stderr" "in:4: kdebug: 2 raw lines are missing"
	holds "$shape"' == [1, "drop", ["host", 1, 9], 9]' <<<"$output"
}

@test "the rest of a payload whose start is lost is never taken for records" {
	bytes 'capture(raw(2, stackshot(task(1, "launchd", *range(1, 99)))[64:64 * 9]), raw(3, records(9)))'
	run -3 --separate-stderr kdt-decode "$IN"
	holds "$shape"' == ["drop", "rejected", ["host", null, 9], 9]' <<<"$output"
}

@test "a repeated line and bad base64 are rejected, and stay visible" {
	bytes 'capture(raw(1, records(1)), raw(1, records(1)), line("raw", source="kdebug", seq=2, data="a*bc"), raw(3, records(9)))'
	run -3 --separate-stderr kdt-decode "$IN"
	contains "$stderr" "in:5: kdebug: \`data\` is not base64"
	holds "$shape"' == [1, "rejected", "rejected", ["input", 1, 9], 9] and any(.raw.data == "a*bc")' <<<"$output"
}

@test "stackshots, plain and compressed, give threads" {
	for shot in 'stackshot(task(7, "a", 1, 2), container(0x942), task(8, "b", 3))' 'packed_stackshot(task(7, "a", 1, 2) + task(8, "b", 3))'; do
		bytes "capture(raw(1, $shot))"
		kdt-decode "$IN" | holds 'map(select(.type == "thread") | [.tid, .pid, .process]) == [[1, 7, "a"], [2, 7, "a"], [3, 8, "b"]]'
	done
}

@test "a damaged stackshot gives the tasks before the damage" {
	bytes 'stackshot(task(7, "a", 1), task(8, "b", 3))[:-40]'
	run -3 --separate-stderr kdt-decode "$IN"
	holds 'map(.type) == ["capture", "thread", "rejected", "end"]' <<<"$output"
}

@test "plists become samples; an empty reply is null, and other bytes are rejected" {
	bytes 'capture(raw(1, plist({"a": [1, 2.5, b"x", 2**60]}), "gpu", hostTime=5.5, hostMono=1),
		raw(2, b"", "gpu"), raw(3, b"junk", "gpu"), raw(4, b"bplist00junk", "gpu"))'
	run -3 --separate-stderr kdt-decode "$IN"
	holds '.[2] == {type: "sample", source: "gpu", seq: 1, hostTime: 5.5, hostMono: 1, previousSeq: null,
		value: {a: [1, 2.5, {base64: "eA=="}, {integer: "1152921504606846976"}]}} and
		(.[3] | .type == "sample" and .value == null) and
		(.[4:6] | map([.type, .seq, (.raw.base64 | @base64d)]) == [["rejected", 3, "junk"], ["rejected", 4, "bplist00junk"]])' <<<"$output"
}

@test "an error reply is rejected in the device's words, and is no damage" {
	bytes 'capture(raw(1, plist({"NSUserInfo": {"NSLocalizedDescription": "busy"}}), "proclist", messageType=4))'
	run -0 kdt-decode "$IN"
	holds '.[2] | .type == "rejected" and .source == "proclist" and (.reason | endswith("busy"))' <<<"$output"
}

@test "a compressed payload is unpacked" {
	bytes 'capture(raw(1, struct.pack("<I4sI", 64, b"bv4-", 64) + records(7) + b"bv4$", messageType=7))'
	kdt-decode "$IN" | holds "$times == [7]"
}

@test "--class keeps what attribution and gaps need" {
	bytes 'v2() + b"".join(record(n + 1, 5, id) for n, id in enumerate(
		[0x1f070034, 0x2b870054, 0x2bdc0010, 0x07000004, 0x25010014, 0x25010004, 0x25020010, 0x040c0004])) + record(20, 0, LOST)'
	kdt-decode --class 31,0x2b87 "$IN" | holds "$shape"' == [1, 2, 4, 5, 6, ["device", 8, 20], 20]'
	run -2 kdt-decode --class 1f "$IN"
}

@test "--names and --codes add names, which later stages keep" {
	bytes 'v2() + record(1, 5, 0x07000004) + record(2, 5, 0x040c0005) + record(3, 5, 0x09990000)'
	printf '# comment\r\n0x040C0004\tBSC_"exit"\r\n' >"$BATS_TEST_TMPDIR/codes"
	kdt-decode --names "$IN" | holds '.[2:5] | map(.name) == ["TRACE_DATA_NEWTHREAD", "exit", null]'
	kdt-decode --codes "$BATS_TEST_TMPDIR/codes" "$IN" | kdt-attrib | holds '.[2:5] | map(.name) == ["TRACE_DATA_NEWTHREAD", "BSC_\"exit\"", null]'
}

@test "--names and --timebase also serve records that are decoded already" {
	bytes 'v1() + record(1, 5, 0x07000004)'
	kdt-decode "$IN" | kdt-attrib | kdt-decode --names --timebase 1/1 >"$BATS_TEST_TMPDIR/out"
	holds '.[1].numer == 1 and (.[2] | .name == "TRACE_DATA_NEWTHREAD" and has("pid"))' <"$BATS_TEST_TMPDIR/out"
	kdt-decode --names "$BATS_TEST_TMPDIR/out" | cmp - "$BATS_TEST_TMPDIR/out"
}

@test "a clock record with no timebase does not hide the header's" {
	bytes 'line("clock", numer=None) + raw(1, v2() + records(1))'
	kdt-decode "$IN" | holds 'map(select(.type == "clock").numer) == [null, 125]'
}

@test "a kdebug payload that cannot be read leaves a gap" {
	bytes 'capture(raw(1, records(1)), raw(2, records(5), messageType=3), raw(3, records(9)))'
	run -3 --separate-stderr kdt-decode "$IN"
	holds "$shape"' == [1, "rejected", ["input", 1, 9], 9]' <<<"$output"
}

@test "in files joined by cat, a header starts a capture and is never taken for records" {
	bytes 'v2() + records(1, 0x55aa0200) + v1() + records(2) + v2() + v3() + chunk(0x1e00, bytes(8) + records(3))'
	kdt-decode "$IN" >"$BATS_TEST_TMPDIR/out"
	holds 'map(.file // select(.type == "kdebug").ticks) ==
		["kdebug-v2", 1, 1437204992, "kdebug-v1", 2, "kdebug-v2", "kdebug-v3", 3]' <"$BATS_TEST_TMPDIR/out"
	dd if="$IN" bs=7 status=none | kdt-decode | cmp - "$BATS_TEST_TMPDIR/out"
}

@test "a capture with no end gets one, also when another follows it" {
	bytes 'capture(raw(1, records(1)))[:-40] + capture(raw(1, records(2)))[:-31]'
	run -3 --separate-stderr kdt-decode "$IN"
	holds 'map(select(.type == "end").reason // .type) == ["capture", "clock", "rejected", "truncated", "capture", "clock", "kdebug", "truncated"]' <<<"$output"
}

@test "a stackshot may come in several messages, cut anywhere, with heartbeats between" {
	bytes 'b"".join(capture(raw(1, shot[:cut]), raw(2, plist({"k": 8})), raw(3, shot[cut:cut + 64], more=True), raw(4, shot[cut + 64:cut + 128]),
			raw(5, shot[cut + 128:]), raw(6, v2() + records(9)))
		for plain in [b"".join(task(pid, f"p{pid * 7919}", pid + 100) for pid in range(1, 21))]
		for shot in (stackshot(plain), packed_stackshot(plain)) for cut in (16, 48, 100, 256, len(shot) - 129))'
	kdt-decode "$IN" | holds "$shape"' == [range(10) | 9] and map(select(.type == "thread").tid) == [range(10) | range(101; 121)]'
}

@test "half of a stackshot is never taken for records, whichever half is lost" {
	shot='stackshot(task(1, "launchd", *range(1, 99)))'
	bytes "capture(line('drop', source='kdebug'), raw(1, ${shot}[64:64 * 9]), raw(2, v2() + records(9)))"
	exits 3 kdt-decode "$IN" | holds "$shape"' == ["drop", "rejected", ["host", null, 9], 9]'
	bytes "capture(raw(1, ${shot}[:640]), raw(2, v2() + records(9)), raw(3, ${shot}[:640]), raw(4, records(10)))"
	exits 3 kdt-decode "$IN" | holds "$shape"' == ["rejected", 9, "rejected", 10]'
}

@test "--names knows the system calls" {
	bytes 'v2() + b"".join(record(1, 5, id) for id in [0x040c0015, 0x040c0632, 0x010c007d, 0x010c00be, 0x040c0020, 0x040cfffd])'
	kdt-decode --names "$IN" | holds '.[2:-1] | map(.name) == ["open", "read_nocancel", "mach_msg", "mach_msg2", null, null]'
}
