#!/usr/bin/env bats
# kdt-decode on Instruments' bundles: real ones, and simulated ones of each layout.
# shellcheck disable=SC2016 # the dollar signs are for jq

load ../helpers/common
load ../helpers/decode

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	core=X.trace/corespace/run1/core
}

# bundle STATEMENTS: Python over helpers/bundle.py.
bundle() {
	PYTHONPATH=$TESTS/helpers:$TESTS python3 -c "from bundle import *; $1"
}

# refused PATH WORDS FILTER: exit 3, a message with the file's name, and all that could be read.
refused() {
	run -3 --separate-stderr kdt-decode "$1"
	contains "$stderr" "$1: corespace/run1/core/$2"
	holds "any(.type == \"rejected\" and .damaged) and ($3)" <<<"$output"
}

whole_gap='(map(select(.type == "kdebug"))[-1].ticks as $last | map(select(.type == "gap") | [.fromTicks, .toTicks]) == [[null, $last], [$last, null]])'

@test "a run gives a capture, its threads, a window, Instruments' rows and the records in order" {
	bundle 'write("X.trace", *launch()); write("old.trace", *launch(True)); write("plain.trace", *launch(), pack=bytes, strings=plistlib.FMT_BINARY)'
	kdt-decode X.trace >out
	holds '(.[0] | .file == "instruments" and .lossMarkers == false and .experimental and .mode == "controlled-launch") and
		(.[1] | [.numer, .denom]) == [1, 1] and .[2:7] == [{type: "thread", tid: 9611, pid: 812, process: "Shop"}, {type: "thread", tid: 77, pid: 90, process: null},
			{type: "window", state: "open", run: 1, app: null, warmup: false, ticks: 0},
			{type: "period", pid: 812, process: "Shop", name: "Launching - A & <B>", ticks: 1000, ms: 1099511.627776}, {type: "period", pid: 812, process: "Shop", name: "Foreground", ticks: 5000, ms: 0.003999}] and
		(.[7:11] | map([.ticks, .tid, .id]) == [[1000, 9611, "0x1f070034"], [5000, 9611, "0x2bdc0010"], [5000, 77, "0x2b65000c"], [9000, 9611, "0x1f070006"]]) and
		(.[8] | .cpu == 2 and .args == ["0xa", "0x0", "0x0", "0xffffffffffffffff"]) and
		(.[11:] | map([.type, .pid, .reason]) == [["window", 812, "recorded"], ["end", null, "done"]])' <out
	kdt-decode old.trace/ | cmp - out
	kdt-decode --timebase 125/3 plain.trace | cmp - out
}

@test "a process that has no records is not named" {
	bundle 'write("X.trace", *launch())'
	touch "$core"/stores/.DS_Store "$core"/stores/._store-8 X.trace/corespace/MANIFEST.plist
	run -0 kdt-decode X.trace
	contains "$output" Shop
	lacks "$output" Private
}

@test "each run is a capture, in order; only one process named makes a window" {
	bundle 'write("X.trace", kdebug((3, 0x1f070034)), periods((1, 1, 1, 0), (2, 1, 1, 1)), run=10); write("X.trace", *launch(), run=2)
write("X.trace", kdebug((4, 0x1f070034)), run=1, pack=bytes); Path("X.trace/corespace/currentRun").mkdir()'
	kdt-decode X.trace | holds 'map(select(.type | IN("capture", "window")) | [.type, .run]) == [["capture", 1], ["capture", 2], ["window", 2], ["window", 2], ["capture", 10]] and
		(map(.captureId // empty) | unique | length) == 3'
}

@test "fields are found by name, and a bundle's switches are not checked" {
	bundle 'write("X.trace", kdebug((1, 0x01400000), (2, 0x01400000, DAEMON), (3, 0x210a001c), extra=[("new", 2), ("newer", 1)]))'
	kdt-decode --names X.trace | holds "$shape"' == [1, 2, 3] and map(.name // empty) == ["MACH_SCHED", "MACH_SCHED", "signpost-7"]'
}

@test "an unknown layout is refused by saying what it is, and the other tables are read" {
	bundle 'cases = dict(type=dict(extra=[("odd", 9)]), column=dict(without="code"), size=dict(row_size=99), version=dict(version=4), category=dict(category="core"))
for name, options in cases.items(): write(name, kdebug((1, 0x1f070034), **options), kdebug((2, 0x1f070034)))'
	rest="$times == [2] and $whole_gap"
	refused type 'stores/store-8/bulkstore_descriptor: unknown layout: the field odd of kdebug has type 9' "$rest"
	refused column 'stores/store-8/bulkstore: unknown layout: kdebug has no column code' "$rest"
	refused size 'stores/store-8/bulkstore: unknown layout: rows of 99 bytes, for fields of 68' "$rest"
	refused version 'stores/store-8/bulkstore: unknown layout: magic number 0x12340a0a, version 4' "$rest"
	refused category 'stores/store-8/bulkstore: unknown layout: kdebug has no column thread' "$rest"
}

@test "a wrong count of rows, or a thread that the run lacks, invents no record" {
	bundle 'two = (1, 0x1f070034), (2, 0x1f070034)
write("more", kdebug(*two, count=4)); write("fewer", kdebug(*two, count=1)); write("thread", kdebug(*two, (3, 0x1f070034, 99)))'
	refused more 'stores/store-8/bulkstore: 2 of its rows are damaged' "$times == [1, 2] and $whole_gap"
	refused fewer 'stores/store-8/bulkstore: it holds more than its 1 rows' "$times == [1] and $whole_gap"
	refused thread 'stores/store-8/bulkstore: 1 of its rows are damaged, or refer to what the run lacks' "$times == [1, 2]"
}

@test "a row with no core is refused, and is not given the number that stands for none" {
	bundle 'table = kdebug((1, 0x1f070034), (2, 0x1f070034))
rows = table["bulkstore"]
assert rows[80:84] == bytes([2, 0, 0, 0])  # the core of the first row
write("X.trace", {**table, "bulkstore": rows[:80] + b"\xff" * 4 + rows[84:]})'
	refused X.trace 'stores/store-8/bulkstore: 1 of its rows are damaged' "$times == [2] and $whole_gap"
}

@test "a store that is cut gives its first rows, and one that is damaged gives none" {
	bundle 'write("X.trace", kdebug(*((n, 0x1f070034) for n in range(1, 11))), kdebug((50, 0x1f070034)), pack=lambda data: zlib.compress(data, 0))'
	cp -r X.trace damaged
	truncate -s $((7 + 64 + 68 * 4 + 10)) "$core"/stores/store-8/bulkstore
	refused X.trace 'stores/store-8/bulkstore: it is cut short after 4 of 10 rows' "$times == [1, 2, 3, 4, 50] and $whole_gap"
	printf x | dd of=damaged/"${core#*/}"/stores/store-8/bulkstore bs=1 seek=71 conv=notrunc status=none
	refused damaged 'stores/store-8/bulkstore: the zlib data is damaged' "$times == [50] and $whole_gap"
}

@test "every file, when it is absent, empty, cut or damaged, is named, and no record is wrong" {
	bundle 'import json, subprocess
def decode(status):
    done = subprocess.run(["kdt-decode", "X.trace"], capture_output=True, text=True)
    assert done.returncode == status, (file, done)
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr
write("X.trace", *launch()[:4])
whole, _ = decode(0)
for file in [path for path in Path("X.trace").rglob("*") if path.is_file()]:
    data = file.read_bytes()
    half = len(data) // 2
    for changed in [None, b"", data[:half], data[:-1], data[:half] + bytes([data[half] ^ 16]) + data[half + 1:]]:
        file.unlink() if changed is None else file.write_bytes(changed)
        records, messages = decode(3)
        assert str(file.relative_to("X.trace")) in messages, (file, messages)
        assert any(one.get("damaged") for one in records)
        events = [one for one in records if one["type"] == "kdebug"]
        assert all(one in whole for one in events), (file, records)
        assert len(events) == 4 or any(one["type"] == "gap" for one in records), (file, records)
    file.write_bytes(data)'
}

@test "bombs are refused within the limits" {
	bundle 'write("rows", kdebug((1, 0x1f070034), count=3000001)); write("X.trace", kdebug((1, 0x1f070034)))
core = Path("X.trace/corespace/run1/core")
(core / "uniquing/strings").write_bytes(b"<!DOCTYPE a [<!ENTITY b \"c\">]><a>&b;</a>")
packer = zlib.compressobj()
first, piece = (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
(core / "stores/store-8/bulkstore").write_bytes(first + piece * 4096)'
	refused rows 'stores/store-8/bulkstore_descriptor: its 3000001 rows pass the limit of 3000000' "$times == []"
	run -3 --separate-stderr within_memory 65536 kdt-decode X.trace
	contains "$stderr" 'bulkstore: it expands to more than 256 MiB'
	contains "$stderr" 'strings: the XML has declarations of its own'
}

@test "a folder that is no bundle, says so, and a run with no stores is an empty run" {
	mkdir empty
	run -3 --separate-stderr kdt-decode empty
	contains "$stderr" "empty: this folder holds no archive, no export and no recording of Instruments"
	mkdir -p "$core"
	run -0 kdt-decode X.trace
	holds 'map(.type) == ["capture", "clock", "end"] and .[0].tables == {} and .[2].reason == "done"' <<<"$output"
}

@test "three real bundles give their published figures" {
	need_data
	sums='def hex: .[2:] | explode | reduce .[] as $digit (0; . * 16 + $digit - if $digit > 96 then 87 else 48 end);
		def period(name): map(select(.type == "period" and (.name | contains(name))))[0] | [.ticks, .ms];
		[(map(select(.type == "kdebug")) | length, (map(.id | hex) | add), (map(.ticks) | add, . == sort)), (map(select(.type == "period")) | length),
		(map(select(.state == "close"))[0].pid), (map(select(.id == "0x1f070034"))[0].tid), period("System Interface"), period("Static Runtime")]'
	cd "$SHARED_DATA/instruments"
	kdt-decode macos10.15-app.trace | holds "$sums == [11660, 8415168685323, 99486043525920, true, 12, 18689, 4595147, [23508319, 70.052637], [93560957, 155.961634]]"
	kdt-decode macos26-tool.trace | holds "$sums == [607, 395315714774, 9993178317379, true, 4, 48715, 2467958, [515308000, 8.181499], [523489500, 1.531166]]"
	kdt-decode ios11-app.trace | holds "$sums == [8, 6108217452, 6913687997, true, 3, null, null, [null, null], [null, null]]"
}

@test "the real thermal records change where Instruments says" {
	need_data
	kdt-decode "$SHARED_DATA/instruments/macos10.15-app.trace" | holds 'map(select(.id == "0x2b65000c")) |
		[range(1; length) as $n | select(.[$n].args[0] != .[$n - 1].args[0]) | .[$n] | [.ticks, .args[0]]] == [[21000833740, "0xa"], [54000721526, "0x0"]]'
}
