#!/usr/bin/env bats
# kdt-decode: loss that no marker tells of, in the trace and among samples.
# shellcheck disable=SC2016 # the dollar signs are for jq

load ../helpers/common
load ../helpers/decode

gaps='map(select(.type == "gap") | [.cause, .fromTicks, .toTicks])'
checked='any(.type == "continuity")'
chain='map(select(.type | IN("sample", "rejected")) | [.type, .seq, .previousSeq])'

@test "a whole chain of switches gives no gap, and the stream says that it was checked" {
	bytes 'v2() + switch(10, 1, 2) + switch(11, 7, 8, 1) + switch(20, 2, 3, 0, 0x01400008) + switch(21, 8, 2, 1) + switch(30, 3, 3) + switch(40, 3, 1)'
	kdt-decode "$IN" | holds "$gaps"' == [] and map(select(.type == "continuity")) == [{type: "continuity", ticks: 20}]'
}

@test "a broken link gives one gap, from its core's last record before the hole" {
	bytes 'v2() + switch(10, 1, 2) + switch(11, 7, 8, 1) + record(15, 2) + record(17, 8, cpu=1) + record(45, 4) + switch(50, 4, 5) + switch(60, 9, 7, 1) + switch(70, 5, 6)'
	kdt-decode "$IN" | holds "$shape"' == [10, 11, 15, 17, 45, ["unmarked", 15, 50], 50, 60, 70] and any(.type == "gap" and .cpu == 0)'
	kdt-decode --class 0x1f "$IN" | holds "$shape"' == [["unmarked", 15, 50]] and '"$checked"
	kdt-decode --no-continuity "$IN" | holds "$gaps == [] and ($checked | not) and ($times | length) == 8"
}

@test "a thread that turns up on a second core shows the hole before its old core switches" {
	bytes 'v2() + switch(10, 1, 2) + switch(11, 7, 8, 1) + record(15, 2) + switch(50, 8, 2, 1) + switch(90, 1, 3)'
	kdt-decode "$IN" | holds "$shape"' == [10, 11, 15, ["unmarked", 15, 50], 50, 90]'
}

@test "a second hole is found once its core has switched again" {
	bytes 'v2() + switch(10, 1, 2) + switch(20, 3, 4) + switch(30, 5, 6)'
	kdt-decode "$IN" | holds "$gaps"' == [["unmarked", 10, 20], ["unmarked", 20, 30]]'
}

@test "a link that another gap explains gives no second one" {
	bytes 'capture(raw(1, v2() + switch(10, 1, 2) + record(15, 0, LOST) + switch(20, 3, 4)), line("drop", source="kdebug"), raw(2, switch(30, 5, 6)),
		raw(4, switch(40, 7, 8)), raw(5, v2() + switch(50, 9, 1))) + capture(raw(1, switch(60, 2, 3)))'
	kdt-decode "$IN" | holds "$gaps"' == [["device", 10, 15], ["host", 20, 30], ["host", 30, 40], ["restart", 40, 50]]'
}

@test "records that are decoded already may have been selected, and are not checked" {
	bytes 'v2() + switch(10, 1, 2) + switch(20, 2, 3) + switch(30, 3, 4)'
	kdt-decode "$IN" | grep -v '"ticks":20,' | kdt-decode | holds "$shape == [10, 30]"
}

@test "a trace with no switches is not called checked" {
	bytes 'v2() + records(1, 2) + switch(3, 1, 2)'
	kdt-decode "$IN" | holds "$times == [1, 2, 3] and ($checked | not)"
}

@test "the real captures have no unmarked gap, and one that lacks a stretch has" {
	need_data
	kdt-decode "$SHARED_DATA/kdebug/tap-v2-allclasses.bin" | holds "$gaps == [] and $checked"
	kdt-decode "$SHARED_DATA/kdebug/tap-v2-spawn-exec.bin" | holds "$gaps == [] and ($times | length) == 1966"
	bytes "(data := open('$SHARED_DATA/kdebug/tap-v2-allclasses.bin', 'rb').read())[:53248 + 64 * 5000] + data[53248 + 64 * 5500:]"
	kdt-decode "$IN" | holds "($times) as \$all | $gaps"' | length == 1 and .[0][1] <= $all[4999] and .[0][2] >= $all[5000]'
}

@test "a damaged line among raw trace lines gives a gap before the window closes" {
	bytes 'capture(raw(1, records(1)), bytes(200) + b"\n", line("window", state="close"), raw(3, records(9)))'
	exits 3 kdt-decode "$IN" | holds 'map(select(.type | IN("gap", "window")) | [.cause, .fromTicks, .toTicks]) ==
		[["input", 1, null], [null, null, null], ["host", 1, 9]]'
}

@test "previousSeq names each source's previous sample, however many lines it took" {
	bytes 'capture(raw(1, plist(1)[:9], "gpu", more=True), raw(1, plist(2), "sysmon"), raw(2, plist(1)[9:], "gpu"), raw(3, b"", "gpu"),
		raw(1, plist(3)), raw(2, records(1)), raw(3, plist(4)), raw(4, plist(5), "gpu")) + capture(raw(1, plist(6), "gpu"))'
	kdt-decode "$IN" | holds 'map(select(.type == "sample") | [.source, .seq, .previousSeq]) ==
		[["sysmon", 1, null], ["gpu", 1, null], ["gpu", 3, 1], ["kdebug", 1, null], ["kdebug", 3, 1], ["gpu", 4, 3], ["gpu", 1, null]]'
}

@test "after a sample that is rejected, absent or dropped, previousSeq is no sample's seq" {
	bytes 'capture(raw(2, plist(1), "gpu"), raw(3, b"junk", "gpu"), raw(4, plist(1), "gpu"), raw(7, plist(1), "gpu"), line("drop", source="gpu"),
		raw(8, plist(1), "gpu"), line("raw", source="gpu", seq=9, data="*"), raw(10, plist(1), "gpu"), raw(11, b"", "gpu", messageType=4),
		raw(12, b"bplist", "gpu", more=True), raw(14, plist(1), "gpu"))'
	exits 3 kdt-decode "$IN" | holds "$chain"' == [["sample", 2, 1], ["rejected", 3, 2], ["sample", 4, 3], ["sample", 7, 6], ["sample", 8, 0],
		["rejected", 9, 8], ["sample", 10, 9], ["rejected", 11, 10], ["rejected", 12, 11], ["sample", 14, 13]] and
		all(.type != "rejected" or .source == "gpu")'
}

@test "a repeated raw line is no loss" {
	bytes 'capture(raw(1, plist(1), "gpu"), raw(2, plist(2), "gpu"), raw(1, plist(1), "gpu"), raw(3, plist(3), "gpu"))'
	exits 3 kdt-decode "$IN" | holds "$chain"' == [["sample", 1, null], ["sample", 2, 1], ["rejected", 1, null], ["sample", 3, 2]]'
}

@test "a tick or an end that does not tell device-net's last seq gains it" {
	bytes 'capture(line("tick"), raw(1, b"", "device-net"), raw(2, b"", "device-net"), line("tick"), line("tick", lastSeq={"device-net": 3})) + capture()'
	kdt-decode "$IN" | holds 'map(select(.type | IN("tick", "end")).lastSeq["device-net"]) == [null, 2, 3, 2, null]'
}

@test "zeros from inside one line's base64 to inside another's are damage, and give a gap" {
	bytes 'capture(raw(1, records(1)), raw(1, plist(7), "gpu")[:-20] + bytes(300) + raw(2, plist(8), "gpu")[-20:], line("window", state="close"))'
	exits 3 kdt-decode "$IN" | holds "$shape"' == [1, "rejected", ["input", 1, null]] and any(.damaged) and
		(map(.type) | index("gap") < index("window"))'
}

@test "a loss that takes one capture's end and the next one's first line does not join them" {
	# The second starts 100 s after the first, and goes on past its hostMono and its seq.
	part='lambda start, name, seconds: [line("capture", format=1, captureId=name, tool="kdt-tap", hostTime=start, hostMono=0),
		*(raw(n, plist({"Device Utilization %": start + n}), "gpu", hostTime=start + n, hostMono=n) for n in range(1, seconds)), line("end", reason="done")]'
	for case in '1 b"" [101,102,103]' '1 bytes(9)+b"\n" [101,102,103]' '3 bytes(9)+b"\n" [103]'; do
		read -r from filler values <<<"$case"
		bytes "b''.join((part := ($part))(0, 'a', 3)[:-1] + [$filler] + part(100, 'b', 4)[$from:])"
		exits 3 kdt-decode "$IN" | kdt-gpu | holds 'map(select(.metric) | [.captureId, .value]) ==
			[["a", 1], ["a", 2], ($values[] | [null, .])]' --argjson values "$values"
	done
}

@test "of two taps that write to one pipe, the later keeps its own lines and the other's are rejected" {
	for start in 0.01 50; do
		bytes "b''.join(line('capture', format=1, captureId=name, tool='kdt-tap', hostTime=start, hostMono=0) if n == 0 else
			raw(n, plist({'Device Utilization %': base + n}), 'gpu', hostTime=start + n, hostMono=n) if n < 4 else
			line('end', reason='done', hostTime=start + n, hostMono=n)
			for n in range(5) for name, start, base in (('a', 0, 10), ('b', $start, 20)))"
		exits 3 kdt-decode "$IN" | kdt-gpu | holds 'map(select(.metric) | [.captureId, .value]) ==
			[["b", 21], ["b", 22], ["b", 23]] and (map(select(.damaged)) | length == 4)'
	done
}

@test "a cut copy of a capture takes no line from the whole one after it" {
	whole=$TESTS/format1/capture.ndjson
	head -n 30 "$whole" | kdt-decode - "$whole" | sed '1,/"type":"end"/d' | cmp - <(kdt-decode "$whole")
}

@test "a step of the host's wall clock begins no capture" {
	bytes 'line("capture", format=1, tool="kdt-tap", hostTime=5000, hostMono=0) + b"".join(line("tick", hostTime=time, hostMono=n + 1)
		for n, time in enumerate([5001, 9002, 1003])) + line("end", reason="done")'
	kdt-decode "$IN" | holds 'map(.type) == ["capture", "tick", "tick", "tick", "end"]'
}

@test "a capture whose first lines are lost takes neither clock nor chain from the one before" {
	bytes '(line("capture", format=1) + line("clock", numer=1, denom=1, ticks=1000, continuousTicks=51000) + raw(1, switch(10, 1, 2)) + line("end")
		+ raw(1, switch(90, 7, 8)) + raw(1, log_entry(b"ready", ticks=52000), "log"))'
	kdt-decode "$IN" | holds "$gaps"' == [] and map(select(.type == "mark").ticks) == [null]'
}
