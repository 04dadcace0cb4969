#!/usr/bin/env bats
# kdt-attrib.

load ../helpers/common
load ../helpers/phases

OTHER=0x040c0004
owners='map(select(.id == "0x040c0004") | [.tid, .pid, .process])'

thread() {
	echo "{\"type\":\"thread\",\"tid\":$1,\"pid\":$2,\"process\":\"$3\"}"
}

@test "each kind of binding counts, and other records pass unchanged" {
	{
		thread 1 10 mapped
		switch_to 0 2 10
		event 0 3 0x25010004 10 3
		event 0 1 0x07000004 4 20
		named 0 1 0x07010004 other
		event 0 5 0x07000010 10
		echo '{"type":"future","x":[1.50]}'
		for tid in 1 2 3 4 5 6 0; do event 1 $tid $OTHER; done
	} | kdt-attrib >"$BATS_TEST_TMPDIR/out"
	holds "$owners"' == [[1, 10, "mapped"], [2, 10, "mapped"], [3, 10, "mapped"], [4, 20, "other"],
		[5, 10, "mapped"], [6, null, null], [0, null, null]]' <"$BATS_TEST_TMPDIR/out"
	grep -qxF '{"type":"future","x":[1.50]}' "$BATS_TEST_TMPDIR/out"
}

@test "a thread bears the name of its own exec, before it too, and no later one" {
	{
		thread 1 1 launchd
		event 0 1 0x07000004 2 812 0 812
		named 0 1 0x07010004 launchd
		event 1 2 $OTHER
		exec_of 2 2 812 xpcproxy
		event 3 2 0x07000004 3 812 1 812
		named 3 2 0x07010004 xpcproxy
		event 4 3 $OTHER
		exec_of 5 3 812 Shop
		named 6 2 0x0701000c xpcproxy
		switch_to 7 4 812
		for tid in 1 2 3 4; do event 8 $tid $OTHER; done
	} | kdt-attrib | holds "$owners"' | map(.[2]) == ["xpcproxy", "Shop", "launchd", "xpcproxy", "Shop", "Shop"]'
}

@test "when the app's exec is lost, its thread is not called xpcproxy" {
	{
		exec_of 0 2 812 xpcproxy
		loss 1 5
		switch_to 6 3 812
		event 7 3 $OTHER
	} | kdt-attrib | holds "$owners == [[3, 812, null]]"
}

@test "when the proxy's exec is lost, its thread is not given the app's name" {
	{
		loss 0 1
		exec_of 2 3 812 Shop
		switch_to 3 2 812
		switch_to 4 4 812
		for tid in 2 3 4; do event 5 $tid $OTHER; done
	} | kdt-attrib | holds "$owners == [[2, 812, null], [3, 812, \"Shop\"], [4, 812, \"Shop\"]]"
}

@test "nor is it when both execs are lost, and the app's name comes while its records wait" {
	{
		event 1 3 $OTHER
		event 2 2 0x07000010 812
		named 2 2 0x0701000c xpcproxy
		event 2 2 $OTHER
		event 3 3 0x07000004 4 812
		named 3 3 0x07010004 Shop
		event 4 4 $OTHER
	} | kdt-attrib | holds "$owners == [[3, null, null], [2, 812, \"xpcproxy\"], [4, 812, \"Shop\"]]"
}

@test "a pid that comes round again does not keep its old name" {
	{
		exec_of 0 2 812 Shop
		named 1 2 0x0701000c Shop
		switch_to 2 3 812
		event 3 3 $OTHER
	} | kdt-attrib | holds "$owners == [[3, 812, null]]"
}

@test "a name cut inside a character stays valid text, and a longer one wins" {
	{
		exec_of 0 2 812 一二三四五六七八九十百
		thread 3 9 com.apple.MapKit.SnapshotServic
		thread 3 9 com.apple.MapKit.Sn
		event 1 2 $OTHER
		event 1 3 $OTHER
	} >"$BATS_TEST_TMPDIR/in"
	kdt-attrib "$BATS_TEST_TMPDIR/in" | holds "$owners"' | map(.[2]) == ["一二三四五六七八九十", "com.apple.MapKit.SnapshotServic"]'
	kdt-attrib --process 一二三四五六七八九十百 "$BATS_TEST_TMPDIR/in" | holds "$owners | map(.[0]) == [2]"
}

@test "a process that the thread map names in 19 bytes has its longer name, once that is known" {
	local name=com.apple.MapKit.SnapshotService
	for later in "thread 3 9 ${name:0:31}" "event 1 1 0x07000004 3 9; named 1 1 0x07010004 $name" "named 1 1 0x0701000c $name"; do
		{
			thread 1 9 "${name:0:19}"
			thread 2 9 "${name:0:19}"
			event 0 2 $OTHER
			eval "$later"
			thread 4 9 "${name:0:19}"
			for tid in 1 2; do event 2 $tid $OTHER; done
		} | kdt-attrib | holds "$owners"' | map(.[2] | length) | .[0] == 19 and .[1] >= 31 and .[2] == .[1]'
	done
}

@test "a thread that starts a program does not bear the name of its pid's last one" {
	{
		exec_of 0 2 812 Shop
		loss 1 5
		switch_to 6 3 812
		event 7 3 0x1f070034
		for tid in 2 3; do event 8 $tid $OTHER; done
	} | kdt-attrib | holds "$owners == [[2, 812, \"Shop\"], [3, 812, null]]"
}

@test "a late binding holds for earlier records, up to --hold of trace time" {
	{
		opening
		event 0 2 $OTHER
		switch_to 14000 7 1
		switch_to 14900 2 10
	} >"$BATS_TEST_TMPDIR/in"
	kdt-attrib "$BATS_TEST_TMPDIR/in" | holds "$owners == [[2, 10, null]]"
	kdt-attrib --hold 13 "$BATS_TEST_TMPDIR/in" | holds "$owners == [[2, null, null]]"
}

@test "host time and a closing window end the wait too" {
	for ending in "$(tick 16)" '{"type":"window","state":"close"}'; do
		{
			tick 0
			event 0 2 $OTHER
			echo "$ending"
			switch_to 1 2 10
		} | kdt-attrib | holds "$owners == [[2, null, null]]"
	done
}

@test "what waits spills to a file, and comes back whole and in order" {
	python3 - >"$BATS_TEST_TMPDIR/in" <<-'END'
		import json
		for n in range(60000):
		    tid, id, args = 2 + n // 20000, "0x040c0004", [0, 0, 0, 0]
		    if n % 20000 == 19999:
		        id, args = "0x25010014", [tid, tid * 10, 0, 0]
		    print(json.dumps({"type": "kdebug", "ticks": n, "tid": tid, "cpu": 0, "id": id, "args": list(map(hex, args))}))
		    if n % 999 == 0:
		        print(json.dumps({"type": "note", "ticks": n}))
	END
	for folder in "$BATS_TEST_TMPDIR" /nonexistent; do
		TMPDIR=$folder kdt-attrib "$BATS_TEST_TMPDIR/in" 2>"$BATS_TEST_TMPDIR/err" |
			holds 'length == 60061 and map(.ticks) == (map(.ticks) | sort) and all(.type == "note" or .pid == .tid * 10)'
	done
	contains "$(cat "$BATS_TEST_TMPDIR/err")" "TMPDIR"
}

@test "coprocessor records never bind, whatever their thread field" {
	{
		switch_to 0 2 10
		CPU=11 event 1 2 0x86000004
		event 1 2 0x85000004
		event 1 2 0x07020018
	} | kdt-attrib | holds 'map(.pid) == [10, null, 10, null]'
}

@test "selecting keeps gaps, markers and all other records" {
	{
		thread 1 10 a
		thread 2 20 b
		event 0 1 $OTHER
		loss 1 2
		event 3 2 $OTHER
		tick 1
	} | kdt-attrib --pid 20 | holds 'map([.type, .tid]) == [["thread", 2], ["gap", null], ["kdebug", 0], ["kdebug", 2], ["tick", null]]'
}

@test "its own output passes through it unchanged" {
	launch | captured | kdt-attrib >"$BATS_TEST_TMPDIR/once"
	holds 'map(select(.type == "kdebug") | [.pid, .process]) | length == 18 and unique == [[812, "Shop"]]' <"$BATS_TEST_TMPDIR/once"
	kdt-attrib "$BATS_TEST_TMPDIR/once" | cmp - "$BATS_TEST_TMPDIR/once"
}

@test "threads stay known while a hundred thousand others come and go" {
	python3 - <<-'END' | kdt-attrib --pid 10 | holds 'length == 2 and .[1].process == "old"'
		line = '{"type":"kdebug","ticks":1,"tid":%d,"cpu":0,"id":"0x%08x","code":0,"func":0,"args":["0x%x","0x0","0x0","0x0"]}'
		print('{"type":"thread","tid":1,"pid":10,"process":"old"}')
		for tid in range(2, 100000):
		    print(line % (tid, 0x07000010, 20))
		print(line % (1, 0x040c0004, 0))
	END
}
