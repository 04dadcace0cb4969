#!/usr/bin/env bats
# What `xctrace export` writes.
load ../helpers/common

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

made() {
	python3 "$TESTS/helpers/export_xml.py" "$@"
}

# of TYPE FILE...
of() {
	kdt-decode "${@:2}" | jq -c --arg type "$1" 'select(.type == $type)'
}

@test "a real iPhone's launch has Apple's phases and total" {
	need_data
	kdt-decode "$SHARED_DATA/instruments/export-ios26-launch.xml" | kdt-phases | holds 'length == 1 and (.[0] |
		.process == "QuernProbe" and .measuredBy == "instruments" and .total == {quality: "candidate", ms: 881.533167} and
		[.phases[].ms] == [52.067458, 11.978875, 586.638749, 6.762747, null, 155.538374, null, null, 67.384333])'
}

@test "real hangs, hitches and cycles have the counts and sums of their files" {
	need_data
	cd "$SHARED_DATA/instruments"
	of hang export-potential-hangs.xml | holds 'length == 23 and (map(.ms * 1e6 | round) | add) == 2201722876 and
		(group_by(.kind) | map(length)) == [6, 17] and all(.pid == 12345 and .process == "TestApp" and .measuredBy == "instruments")'
	of hitch export-hitches.xml | holds 'length == 11 and (map(.ms * 1e6 | round) | add) == 616666828 and .[0].ticks == 4961155833'
	of backtrace export-cpu-profile.xml | holds 'length == 21 and (map(.cycles) | add) == 343225'
	kdt-decode export-cpu-profile.xml | kdt-stacks | holds 'map(select(.type == "stack")) | (map(.samples) | add) == 21 and all(.ms == null)'
}

@test "the three shapes of stack give the same stacks, with no folder of the host" {
	for shape in old 26 27; do
		made samples $shape 40 | kdt-decode | tee decoded | kdt-stacks | holds 'map(select(.type == "stack") |
			[[.frames[]?.function], .ms, .process]) | sort == [[[], 10, "Shop (new)"], [["draw", "main"], 10, "Shop (new)"],
			[["leaf", "load <T>", "main"], 10, "Shop (new)"], [["main"], 10, "Shop (new)"]]'
		lacks "$(cat decoded)" ann/
	done
}

@test "tables with no schema are known by their cells, and each run is a capture" {
	made runs 1 0 | kdt-decode | kdt-phases -p | kdt-stacks -p >out
	holds 'map(select(.type == "launch") | [.run, (.total.ms | round)]) == [[1, 400], [2, 800]] and
		map(select(.type == "hang" or .type == "hitch") | [.type, .ms]) == [["hang", 300], ["hitch", 300]] and
		(map(select(.type == "capture").captureId) | unique | length) == 2 and
		(map(select(.type == "stack" and .phase == "didFinishLaunching").ms) | add) == 200' <out
}

@test "files that differ only at their end are different captures, and joined files are read in turn" {
	made samples 27 400 >a.xml
	made samples 27 401 >b.xml
	of capture a.xml b.xml | holds '.[0].captureId != .[1].captureId and map(.tables["time-profile"]) == [400, 401]'
	same "$(cat a.xml b.xml | kdt-decode)" "$(kdt-decode a.xml b.xml)"
}

@test "a file as people save it gives the same records" {
	made launch 1 0 >clean.xml
	sed 's/$/\r/; 1s/^/\xef\xbb\xbf/' clean.xml >windows.xml
	iconv -f UTF-8 -t UTF-16 clean.xml >wide.xml
	sed '1s/^/\n/; s/></>\n  </g' clean.xml >indented.xml
	sed 1d clean.xml | zstd -q >bare.zst
	for file in windows.xml wide.xml indented.xml bare.zst; do
		same "$(kdt-decode $file)" "$(kdt-decode clean.xml)"
	done
}

@test "folders of exports pass when equal, and regress when one is 15% slower" {
	mkdir old same slow
	python3 - <<-EOF
		import sys
		sys.path.append("$TESTS/helpers")
		from export_xml import pieces
		for side, (folder, scale) in enumerate([("old", 1), ("same", 1), ("slow", 1.15)]):
		    for run in range(1, 11):
		        open(f"{folder}/{run}.xml", "w").writelines(pieces("launch", scale, side * 10 + run))
	EOF
	run -0 kdt compare old same
	run -1 kdt compare old slow
	kdt-decode old | kdt-phases >launches
	run -0 kdt-stats --max-ms 420 launches
	run -1 kdt-stats --max-ms 380 launches
}

@test "a trend of exports takes them in order, and finds the one at which it got worse" {
	python3 - <<-EOF
		import sys
		sys.path.append("$TESTS/helpers")
		from export_xml import pieces
		for night in range(1, 21):
		    open(f"{night:02}.xml", "w").writelines(pieces("launch", 1.15 if night > 12 else 1, night))
	EOF
	run -0 kdt trend 0*.xml
	run -1 --separate-stderr kdt trend . -f ndjson
	holds '.[] | select(.type == "trend") | .key == "recording" and [.changes[].at] == ["13"]' <<<"$output"
}

@test "a cut file is named, gives what could be read, and no phase that is too short" {
	made launch 1 0 >whole.xml
	head -n 7 whole.xml | sed "\$s,<process.*,," >cut.xml
	run -3 --separate-stderr kdt-decode cut.xml
	contains "$stderr" "cut.xml: line 8: the XML is cut short"
	echo "$output" >decoded
	run -3 --separate-stderr kdt-phases decoded
	holds '.[] | select(.type == "launch") | .total.ms == null and .phases.uikitInit.ms == 99.999999 and
		.phases.sceneCreation.quality == "partial"' <<<"$output"
}

@test "a row that refers to nothing is left out, and what it was part of is partial" {
	made launch 1 0 | sed '6s/<process ref="[0-9]*"/<process ref="999"/' >bad.xml
	run -3 --separate-stderr kdt-decode bad.xml
	contains "$stderr" "bad.xml: line 6: a row of life-cycle-period is left out"
	echo "$output" >decoded
	run -3 --separate-stderr kdt-phases decoded
	holds '.[] | select(.type == "launch") | .phases.sceneCreation.reason == "possible-loss" and .total.ms == 399.999999' <<<"$output"
}

@test "entities are refused before any is expanded or opened" {
	echo private >secret
	local body='<trace-query-result><node><schema name="&x;">&x;</schema></node></trace-query-result>' bomb='<!ENTITY a0 "lol">' n
	for n in $(seq 30); do bomb+="<!ENTITY a$n \"&a$((n - 1));&a$((n - 1));\">"; done
	for doctype in "[$bomb<!ENTITY x \"&a30;\">]" '[<!ENTITY x SYSTEM "secret">]' 'SYSTEM "secret"'; do
		echo "<?xml version=\"1.0\"?><!DOCTYPE trace-query-result $doctype>$body" >bad.xml
		run -3 kdt-decode bad.xml
		contains "$output" "bad.xml: line 1: the XML"
		lacks "$output" private
		lacks "$output" lol
	done
}

@test "input past a limit is refused" {
	python3 -c 'print("<trace-query-result>" + "<a>" * 17)' >deep.xml
	python3 -c 'print("<trace-query-result><node xpath=\"" + "x" * 9000000)' >long.xml
	made samples old 1 | python3 -c 'print(open(0).read().replace("</backtrace>", "<frame addr=\"1\"/>" * 4096 + "</backtrace>"))' >frames.xml
	for case in 'deep:over 16 deep' 'long:over 4 MiB' 'frames:over 4,096 frames'; do
		run -3 kdt-decode "${case%:*}.xml"
		contains "$output" "${case#*:}"
	done
}

@test "a sound export of another table, or of no rows, is no damage" {
	made samples 27 4 | sed 's/"time-profile"/"time-sample"/' >other.xml
	made samples 27 0 >empty.xml
	of capture other.xml empty.xml | holds 'map(.tables) == [{"time-sample": 4}, {"time-profile": 0}]'
}

@test "stacks of bare addresses are read, with their innermost name and none of Instruments' marks" {
	row() {
		echo "<row><sample-time>$1</sample-time><thread><tid>7</tid></thread><process fmt='Shop (9)'><pid>9</pid></process><core/>
			<thread-state>Running</thread-state><weight>1000000</weight>$2</row>"
	}
	echo "<trace-query-result><node>$(
		row 1 '<backtrace id="1" fmt="leaf ← (4 other frames)"><text-addresses id="2">4096</text-addresses>
			<text-addresses id="3">8192 18446744073709551615 12288 0</text-addresses></backtrace>'
		row 2 '<backtrace ref="1"/>'
		row 3 '<backtrace fmt="0x2000 ← (2 other frames)"><text-addresses>8192</text-addresses><text-addresses>12288 1</text-addresses></backtrace>'
	)</node></trace-query-result>" >old.xml
	kdt-decode old.xml | kdt-stacks | holds 'map(select(.type == "stack") | [.ms, .truncated, (.frames | map(.function))]) ==
		[[2, false, ["leaf", null, null]], [1, true, [null, null]]]'
	sed 's/>4096/>40x6/' old.xml >bad.xml
	run -3 kdt-decode bad.xml
}

@test "copies of exports are no further runs, and are told as such" {
	mkdir old
	for run in 1 2 3 4 5; do
		made launch 1 $run >old/$run.xml
	done
	cp -r old new
	run -6 --separate-stderr kdt compare old new
	contains "$output" 'only copies of old runs'
	run -0 --separate-stderr kdt show old new
	contains "${lines[0]}" 'in 5 runs'
	contains "$output" 'Shop (new), nearest the median'
}

@test "a folder's exports are known whatever their names, and what is left out is told" {
	mkdir all
	made launch 1 1 >all/1
	made launch 1 2 >all/2.txt
	made launch 1 3 | gzip >all/3.xml.gz
	echo 'It begins with <trace-query-result>.' >all/notes.txt
	run -0 --separate-stderr kdt-decode all
	holds 'map(select(.type == "capture")) | length == 2' <<<"$output"
	contains "$stderr" 'all/3.xml.gz is left out'
}

@test "a launch counts once, though its export lies beside its recording" {
	need_data
	mkdir both
	ln -s "$SHARED_DATA/instruments/macos10.15-app.trace" both/1.trace
	made launch 1 0 | sed 's/940/18689/g; s/>100000000</>23508319</' >both/1.xml
	run -0 --separate-stderr kdt show both -f ndjson
	holds 'map(select(.type == "summary") | .runs) | add == 1' <<<"$output"
}

@test "a sample counts once, though its export lies beside its recording" {
	# Each has four samples of 1 ms, of which two are the other's.
	PYTHONPATH=$TESTS/helpers:$TESTS python3 -c 'from bundle import *
write("1.trace", samples(*((n * 10**6 + 500000, "Running", 10**6, STACK) for n in range(2, 6))))'
	made samples 27 4 >other.xml
	sed 's/>7</>9611</; s/940/812/g' other.xml >1.xml
	for order in '1.trace 1.xml' '1.xml 1.trace'; do
		read -ra files <<<"$order"
		run -0 --separate-stderr of backtrace "${files[@]}"
		holds 'map(.ticks / 1e6) | sort == [0.5, 1.5, 2.5, 3.5, 4.5, 5.5]' <<<"$output"
		contains "$stderr" 'count once'
		same "$(kdt show "${files[@]}" -f folded 2>/dev/null | awk '{ sum += $NF } END { print sum }')" 6
	done
	of backtrace 1.trace other.xml | holds 'length == 8'
}

@test "so does a hang, which is no copy of a sample at its start" {
	# The export's one hang begins at 1 s, and its second sample is at 1.5 ms.
	PYTHONPATH=$TESTS/helpers:$TESTS python3 -c 'from bundle import *
write("1.trace", table("potential-hangs", ["hang-type", "thread"],
	*(((start, 3 * 10**8, 0), STRINGS.index("Hang"), APP) for start in (1500000, 10**9)), topology=6, category="unused"))'
	made runs 1 0 | sed 's/>7</>9611</; s/940/812/g' >1.xml
	for order in '1.trace 1.xml' '1.xml 1.trace'; do
		read -ra files <<<"$order"
		kdt-decode "${files[@]}" 2>/dev/null | holds '(map(select(.type == "hang").ticks) | sort) == [1.5e6, 1e9] and
			(map(select(.type == "backtrace")) | length) == 604'
	done
}

@test "a cut file is told once in a pipeline, and by its name" {
	made launch 1 1 >whole.xml
	head -c 1500 whole.xml >cut.xml
	run -3 --separate-stderr kdt show cut.xml
	[ "${#stderr_lines[@]}" = 1 ]
	contains "$stderr" 'cut.xml: line'
}
