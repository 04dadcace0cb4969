#!/usr/bin/env bats
# kdt-decode on zstd files.

load ../helpers/common
load ../helpers/decode

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

# frames EXPRESSION: each item of a Python list becomes a frame, in the files 1.zst, 2.zst and on.
frames() {
	bytes "b''.join(open(str(n + 1), 'wb').write(part) * b'' for n, part in enumerate($1))"
	zstd -qf --rm [0-9]
}

three_frames() {
	frames '[line("capture", format=1) + raw(1, records(1, 2)), raw(2, records(3)) + raw(3, records(4)), raw(4, records(5)) + line("end", reason="done")]'
}

# spoil FILE OFFSET
spoil() {
	printf '\125' | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# all_but BYTES FILE
all_but() {
	head -c $(($(wc -c <"$2") - $1)) "$2"
}

@test "joined frames give what their text gives, from a file or a slow pipe" {
	three_frames
	{ printf 'P*M\030\003\0\0\0abc' && cat 1.zst 2.zst && zstd -c </dev/null && cat 3.zst; } >all
	zstd -dc all | kdt-decode >expected
	holds "$shape == [1, 2, 3, 4, 5]" <expected
	kdt-decode all | cmp - expected
	dd if=all bs=3 status=none | kdt-decode | cmp - expected
}

@test "a kdebug file gives the same compressed, in one long frame too" {
	bytes 'v2([thread(5, 7, "a")]) + records(*range(1, 1001)) * 400'
	kdt-decode --class 0x1f "$IN" >expected
	holds 'map(.type) == ["capture", "clock", "thread", "end"] and .[-1].reason == "done"' <expected
	zstd -c "$IN" | kdt-decode --class 0x1f | cmp - expected
	same "$(zstd -c "$IN" | kdt-decode | grep -c '^{"type":"kdebug"')" 400000
}

@test "a damaged frame is a loss, and reading resumes at the next" {
	three_frames
	spoil 2.zst 40
	cat 1.zst 2.zst 3.zst >all
	run -3 --separate-stderr kdt-decode all
	contains "$stderr" "offset $(($(wc -c <1.zst))): a zstd frame is damaged"
	holds "$times"' == [1, 2, 5] and any(.damaged) and any(.type == "gap" and .fromTicks == 2 and .toTicks == 5) and .[-1].reason == "done"' <<<"$output"
}

@test "a file whose very first bytes are damaged is known by its name" {
	three_frames
	spoil 1.zst 0
	cat 1.zst 2.zst 3.zst >all.zst
	exits 3 kdt-decode all.zst | holds "$times == [3, 4, 5] and any(.damaged)"
}

@test "a cut or a wrong byte anywhere costs that frame at most, shows, and gives no wrong record" {
	three_frames
	python3 - <<-'END'
		import json, subprocess
		one, two, three = (open(f"{n}.zst", "rb").read() for n in (1, 2, 3))
		def decode(data):
		    done = subprocess.run(["kdt-decode"], input=data, capture_output=True)
		    records = [json.loads(line) for line in done.stdout.splitlines()]
		    return done.returncode, [r for r in records if r["type"] == "kdebug"], records
		_, whole, _ = decode(one + two + three)
		assert [event["ticks"] for event in whole] == [1, 2, 3, 4, 5]
		for at in range(1, len(two)):
		    status, events, records = decode(one + two[:at])
		    assert status == 3 and events in (whole[:2], whole[:4]), (at, records)
		    assert records[-1]["reason"] == "truncated", (at, records)
		    for middle in two[:at], two[:at] + bytes([two[at] ^ 4]) + two[at + 1:]:
		        status, events, records = decode(one + middle + three)
		        shown = status == 3 and any(r.get("damaged") for r in records)
		        assert events == whole or (shown and events == whole[:2] + whole[4:]), (at, records)
		        assert shown or (status == 0 and len(middle) == len(two)), (at, records)
	END
}

@test "a frame that is cut keeps its whole blocks, also when another follows it" {
	frames '[line("capture", format=1) + b"".join(raw(n, records(n)) for n in range(1, 3001)), capture(raw(1, records(9000)))]'
	all_but 20 1.zst >cut.zst
	kept='(length > 2000 and length < 3000 and . == [range(1; length + 1)])'
	exits 3 kdt-decode cut.zst | holds "$times | $kept"
	cat cut.zst 2.zst | kdt-decode | holds "($times | .[-1] == 9000 and (.[:-1] | $kept)) and map(select(.type == \"end\").reason) == [\"truncated\", \"done\"]"
}

@test "in a kdebug file, records go on after a lost frame only where their start is certain" {
	frames '[v2() + records(*range(1000, 1101))[:-54], records(*range(1100, 1201))[10:-54], records(*range(1200, 1300))[10:], bytes(range(256)), v2() + records(7)]'
	spoil 2.zst 40
	cat [123].zst | exits 3 kdt-decode | holds "$shape"' == [range(1000; 1100), "rejected", ["input", 1099, 1201], range(1201; 1300)] and .[-1].reason == "truncated"'
	cat [124].zst | exits 3 kdt-decode | holds "$shape"' == [range(1000; 1100), "rejected", ["input", 1099, null]]'
	cat [125].zst | exits 3 kdt-decode | holds "$times"' == [range(1000; 1100), 7] and map(select(.type == "end").reason) == ["truncated", "done"]'
}

@test "live input is not held back, even inside a frame" {
	three_frames
	mkfifo live
	kdt-decode <live >out 3>&- &
	exec 5>live
	cat 1.zst >&5
	wait_for grep -q '"ticks":2,' out
	all_but 4 2.zst >&5
	wait_for grep -q '"ticks":4,' out
	tail -c 4 2.zst | cat - 3.zst >&5
	exec 5>&-
	wait $!
	holds "$shape == [1, 2, 3, 4, 5]" <out
}

@test "a bomb, and a window of over 128 MiB, are refused" {
	three_frames
	bytes 'b"\x28\xb5\x2f\xfd\x00\x38" + b"\x02\x00\x10\x00" * 800000'
	cat 1.zst "$IN" >bomb
	run -3 --separate-stderr within_memory 131072 kdt-decode bomb
	contains "$stderr" "the zstd data expands over"
	holds "$times == [1, 2]" <<<"$output"
	printf '\050\265\057\375\000\250\001\0\0' | cat 1.zst - 2.zst 3.zst >wide
	run -3 --separate-stderr kdt-decode wide
	contains "$stderr" "needs a window of over 128 MiB"
	holds "$times == [1, 2, 3, 4, 5]" <<<"$output"
}

@test "a frame too long to hold may be cut too, and the capture after it is read" {
	three_frames
	{
		echo '{"type":"capture","format":1}'
		seq -f "{\"type\":\"note\",\"n\":%g,\"text\":\"$(printf '%01000d' 0)\"}" 24000
	} | zstd -c >whole.zst
	all_but 30 whole.zst >long.zst
	cat long.zst 1.zst 2.zst 3.zst | exits 3 kdt-decode >out
	(($(grep -c '^{"type":"note"' out) > 23700))
	grep -v '^{"type":"note"' out | holds "$times"' == [1, 2, 3, 4, 5] and map(select(.type == "end").reason) == ["truncated", "done"]'
}
