#!/usr/bin/env bats
# The samples, names and signposts of bundles, real and simulated, and folders of recordings.
# shellcheck disable=SC2016 # the dollar signs are for jq

load ../helpers/common

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

# bundle STATEMENTS: Python over helpers/bundle.py.
bundle() {
	PYTHONPATH=$TESTS/helpers:$TESTS python3 -c "from bundle import *; $1"
}

stacks() {
	kdt-decode "$1" | kdt-phases --optional -p | kdt-stacks --demangler cat "${@:2}"
}

frames='map(.frames // empty)[0] | map([.offset, .function, .file, .line])'

@test "samples keep their rows' weight, with or without a stack, and only Running is running" {
	bundle 'write("X.trace", *[samples((10, "Running", 2000000, STACK), (20, "Running", 2000000, STACK), (30, "Running", 500000, NONE), (40, "Blocked", 1000000, STACK))] * 2, code=code_files())'
	stacks X.trace | holds 'map(select(.type == "stack") | [.pid, .process, .tid, .state, .samples, .ms, (.frames | length)]) ==
		[[812, "Shop", 9611, "running", 2, 4, 3], [812, "Shop", 9611, "running", 1, 0.5, 0], [812, "Shop", 9611, null, 1, null, 3]]'
}

@test "each generation's stacks and names are read, and nothing personal with them" {
	bundle 'row = 10, "Running", 1000000
write("new", samples((*row, STACK)), code=code_files()); write("tagged", samples((*row, TAGGED), tagged=True), code=code_files())
write("old", samples((*row, STACK)), code=code_files(old=True))
write("intel", samples((*row, STACK)), table("time-sample", ["cp-user-callstack"], ((10, APP), RAW_STACK)), code=code_files(cpu=0x01000007))
write("intel9", samples((*row, STACK)), code=code_files(cpu=0x01000007))'
	# The second frame returns to just after its function, and the third is in a stripped one.
	for name in new tagged intel; do
		stacks $name | holds "$frames"' == [["0x1010", "leaf", "shop.c", 42], ["0x1040", "caller", null, null], ["0x2004", null, null, null]]'
	done
	stacks intel9 | holds "$frames"' | .[0][0] == "0x1011"'
	stacks old | holds "$frames"' | .[0] == ["0x1010", "leafé🛒", "shop.c", 42]'
	run -0 kdt-decode new old
	lacks "$output" wner
	holds '.[0] | .process == "Shop" and .pid == 812 and .seconds == 5 and .tables == {"time-profile": 1}' <<<"$output"
}

@test "--symbols adds to the names of a bundle" {
	bundle 'write("X.trace", samples((10, "Running", 1000000, STACK)), code=code_files(), arrays=[*ARRAYS[:7], (TEXT + 0x1040, TEXT + 0x4004), *ARRAYS[8:]])
from phone import macho
Path("Shop").write_bytes(macho.image(macho.Code("Shop", IMAGE, TEXT, 0x8000, [("found", 0x4000, True)])))'
	stacks X.trace --symbols Shop | holds "$frames"' | map(.[1]) == ["leaf", "caller", "found"]'
}

@test "a template or a file of symbols that is cut or damaged is named, and the samples stay" {
	bundle 'write("X.trace", samples((10, "Running", 1000000, STACK)), code=code_files(), pack=bytes)'
	for file in X.trace/form.template X.trace/symbols/stores/*; do
		cp "$file" whole
		for size in 0 50 $(($(wc -c <whole) - 1)); do
			head -c "$size" whole >"$file"
			run -3 --separate-stderr kdt-decode X.trace
			contains "$stderr" "X.trace: ${file#*/}: "
			holds 'map(select(.type == "backtrace").sites | length) == [3] and all(.function == null)' <<<"$output"
		done
		cp whole "$file"
	done
}

@test "a sample whose stack the run lacks is told, and still weighs" {
	bundle 'write("X.trace", samples((10, "Running", 7, 999), (20, "Running", 7, STACK))); write("many", samples(count=6000001))'
	run -3 --separate-stderr kdt-decode X.trace many
	contains "$stderr" "1 of its rows are damaged"
	contains "$stderr" "6000001 rows pass the limit of 6000000"
	holds 'map(select(.type == "backtrace") | [.ns, (.sites | length)]) == [[7, 0], [7, 3]]' <<<"$output"
}

@test "signposts are paired by process and identifier, and only the launched process's events are marks" {
	bundle 'write("X.trace", periods((1, 1, 1, 0)), *[signposts((1000, APP, "Begin", "Process", 1), (2000, DAEMON, "Begin", "Process", 1),
	(3000, APP, "Begin", "Process", 2), (4000, APP, "End", "Process", 1), (5000, APP, "Event", "Process", 0), (6000, DAEMON, "Event", "Process", 0),
	(7000, APP, "End", "Process", 3), (8000, APP, "Begin", "System", 4), (9500, DAEMON, "End", "System", 4), (9900, DAEMON, "End", "Process", 1))] * 2)'
	kdt-decode X.trace >out
	holds 'map(select(.type == "mark") | [.name, .ticks, .pid]) == [["load", 5000, 812]]' <out
	kdt-spans --kind signpost out | holds 'map([.pid, .ticks, .ms, .reason]) == [[812, 1000, 0.003, null], [90, 2000, 0.0079, null],
		[812, 3000, null, "no-end"], [812, null, null, "no-start"], [812, 8000, 0.0015, null]] and all(.name == "load" and .subsystem == "com.example")'
	kdt-spans --pid 90 out | holds 'length == 1'
}

@test "a bundle's hangs are Instruments' own, and its samples name them" {
	bundle 'write("X.trace", table("potential-hangs", ["hang-type", "thread"], ((5000, 600000000, 0), STRINGS.index("Hang"), APP), topology=6, category="unused"),
	samples(*((n * 10**8, "Running", 10**8, STACK) for n in range(1, 9))), code=code_files())'
	stacks X.trace | holds 'map(select(.type == "hang") | [.pid, .ticks, .ms, .kind, .measuredBy, .experimental, .function, .line]) ==
		[[812, 5000, 600, "Hang", "instruments", true, "leaf", 42]]'
}

@test "a store that is absent is named once, and the rest is shown" {
	bundle 'write("X.trace", *launch())'
	rm X.trace/corespace/run1/core/stores/store-11/bulkstore
	run -3 --separate-stderr kdt show X.trace
	[ "${#stderr_lines[@]}" = 1 ]
	contains "$stderr" stores/store-11/bulkstore
	contains "$output" 'System Interface'
	lacks "$output" 'only its start'
}

@test "a folder stands for the recordings in it, once each and in order, and for nothing else" {
	bundle 'write("all/b/run10.trace", kdebug((1, 0x1f070034)), run=10); write("all/b/run9.trace", kdebug((1, 0x1f070034)), run=9)
write("all/__MACOSX/b.trace", kdebug((1, 0x1f070034)))'
	for id in a c; do
		printf '{"type":"capture","format":1,"captureId":"%s"}\n{"type":"end","reason":"done"}\n' $id >all/$id.ndjson
	done
	zstd -q --rm all/c.ndjson
	echo '{"type":"launch"}' >all/results.ndjson
	echo '<?xml version="1.0"?><testsuites/>' >all/junit.xml
	touch all/notes.txt all/._a.xml
	ln -s .. all/b/up
	ln -s a.ndjson all/latest.ndjson
	run -0 kdt-decode all/
	holds 'map(select(.type == "capture") | .run // .captureId) == ["a", 9, 10, "c"] and all(.type != "launch")' <<<"$output"
	printf '<?xml version="1.0"?><trace-qu' >all/failed.xml
	run -3 kdt-decode all
}

@test "real samples agree with a second reader, and with speedscope" {
	need_data
	cd "$SHARED_DATA/instruments"
	# Samples; those to which we give more names; and speedscope's lines that we lack.
	agrees() {
		[ "$(stacks "$1.trace" | python3 "$TESTS/decode/agree.py" "$1".folded* "${@:3}")" = "$2" ]
	}
	agrees ios11-profile '113 0 1' ios11-profile.speedscope.txt
	agrees instruments9-profile '4646 4644 1' instruments9-profile.speedscope.txt
	agrees tagged-profile '10 1 '
	agrees macos26-profile '40913 0 '
}

@test "real signposts have the lengths that Instruments gives them" {
	need_data
	kdt-decode "$SHARED_DATA/instruments/signposts.trace" | kdt-spans | holds 'map(.ms * 1e6 | round) as $ns |
		[length, ($ns | add, max), (.[0] | .name, .pid, .ticks), $ns[0]] == [463, 154654831, 6885833, "Watchdog", 522, 107817027750, 113291]'
}

@test "a real bundle's samples lie in its phases, and its images name the slowest initializers" {
	need_data
	kdt-decode "$SHARED_DATA/instruments/macos26-profile.trace" | kdt-phases --why -p | kdt-stacks |
		holds 'any(.phase == "systemInterface") and (map(select(.type == "launch"))[0] | (.process | startswith("matching-")) and (.why | tostring | contains("libSystem.B.dylib")))'
}

@test "every real recording, export and kdebug file is shown, with status 0 and no home folder" {
	need_data
	for file in "$SHARED_DATA"/instruments/*.{trace,xml,bin} "$SHARED_DATA"/kdebug/*.{bin,dtx,kcdata}; do
		echo "$file"
		run -0 --separate-stderr kdt show "$file"
		[ "${#lines[@]}" -gt 1 ]
		lacks "$(kdt-decode "$file" | grep -v '^{"type":"\(kdebug\|backtrace\|sample\)"')" /Users/
	done
}

@test "a real recording is as long as its life cycle, and a Mac app's samples have AppKit's phases" {
	need_data
	kdt-decode "$SHARED_DATA/instruments/ios11-app.trace" | holds '.[0].seconds | . > 5.04 and . < 5.06'
	kdt-decode "$SHARED_DATA/instruments/macos10.15-app.trace" |
		sed '/"type":"window","state":"open"/a{"type":"backtrace","ticks":270000000,"pid":18689,"tid":4595147,"running":true,"ns":1000000,"sites":[]}' >sampled
	run -0 kdt show sampled
	contains "$output" 'AppKit Initialization: 1.0 ms running'
}

@test "real changes of heat are told in their order, or not at all without a clock" {
	need_data
	cd "$SHARED_DATA/instruments"
	contains "$(kdt show tagged-profile.trace)" 'thermal state: fair at first, nominal at 724 s'
	lacks "$(kdt show thermal.bin)" 'thermal state:'
}
