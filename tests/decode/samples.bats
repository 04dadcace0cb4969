#!/usr/bin/env bats
# kdt-decode: plists, keyed archives, log entries and marks.

load ../helpers/common
load ../helpers/decode

marks='map(select(.type == "mark") | [.name, .ticks, .pid, .tid, .from])'

@test "random plists and keyed archives give plistlib's values" {
	python3 "$TESTS/helpers/plist_property.py" 400
}

@test "a plist date is its number of seconds, in any year" {
	bytes 'b"".join(capture(raw(1, plist(1.5).replace(b"\x23" + struct.pack(">d", 1.5), b"\x33" + struct.pack(">d", seconds)), "gpu"))
		for seconds in [-63113904000, 2177452800, 63113904000, -0.5, 0.25])'
	kdt-decode "$IN" | holds 'map(select(.type == "sample").value.cocoaSeconds) == [-63113904000, 2177452800, 63113904000, -0.5, 0.25]'
}

@test "a value that is overwritten with zeros is damage, and not null" {
	bytes 'capture(raw(1, plist([1, 0x7777]).replace(b"\x11\x77\x77", bytes(3)), "gpu"))'
	exits 3 kdt-decode "$IN" | holds '.[2] | .type == "rejected" and .reason == "the plist holds a value of an unknown type"'
}

@test "a wrong count of pairs in an archive's top is damage" {
	bytes 'capture(*(raw(n + 1, __import__("phone.archive").archive.encode(["a", "b"]).replace(b"chiver\xd1", b"chiver" + bytes([0xd2 + n])), "gpu")
		for n in range(13)))'
	exits 3 kdt-decode "$IN" | holds '.[2:-1] | map(.type) == [range(13) | "rejected"]'
}

@test "a battery reading is a sample, and a current that drains is negative" {
	bytes 'capture(raw(1, plist({"Voltage": 4242, "InstantAmperage": -1274, "ExternalConnected": False}), "battery"))'
	kdt-decode "$IN" | holds '.[2] | .source == "battery" and .value == {Voltage: 4242, InstantAmperage: -1274, ExternalConnected: false}'
}

@test "a log entry is a sample, and one of the subsystem kdt is a mark on the trace's clock" {
	bytes '(line("capture", format=1) + line("clock", numer=125, denom=3, ticks=1000, continuousTicks=51000)
		+ raw(1, log_entry(b"feed \"ready\"\xff", ticks=52000), "log", hostTime=7, hostMono=2) + raw(2, log_entry(b"Process exited:", "other", 53000), "log")
		+ line("window", state="open", ticks=4000, continuousTicks=94000) + raw(3, log_entry(b"after a sleep", ticks=95000), "log") + line("end"))'
	kdt-decode "$IN" | holds "$marks"' == [["feed \"ready\"\ufffd", 2000, 812, 9611, "log"], ["after a sleep", 5000, 812, 9611, "log"]] and
		(.[3] | .hostMono == 2 and .experimental) and (.[4] | .previousSeq == 1 and .value == {pid: 812, tid: 9611, ticks: 3000, unixTime: 1700000000.5,
		level: 0, process: "/Shop.app/Shop", image: "/lib", subsystem: "other", category: null, message: "Process exited:"})'
}

@test "a log mark has no ticks where the two clocks cannot be tied, and a cut entry is rejected" {
	bytes 'capture(raw(1, log_entry(b"ready", ticks=52000), "log"), raw(2, log_entry(b"cut")[:-6], "log"), raw(3, log_entry(b"x", kind=2), "log"))'
	exits 3 kdt-decode "$IN" | holds "$marks"' == [["ready", null, 812, 9611, "log"]] and map(select(.type == "rejected").seq) == [2, 3]'
}

@test "a signpost is a bystander's if its thread is known to be of another process than the app" {
	# Threads 5 and 6 are in the map, 7 and 8 are made later, and 9 is never named.
	bytes 'capture(line("target", app="com.example.shop", process="Shop", pid=812), raw(1, v2([thread(5, 812, "Shop"), thread(6, 90, "Maps")])
		+ b"".join(record(1, by, 0x07000004, (tid, pid, 0, 0)) + record(1, by, 0x07010004, name_args(name))
			for by, tid, pid, name in ((5, 7, 812, "Shop"), (6, 8, 90, "Maps")))
		+ b"".join(record(tid, tid, 0x210a001c) for tid in range(5, 10))))'
	mv "$IN" "$IN.capture"
	bytes 'v2([thread(6, 90, "Maps")]) + record(1, 6, 0x210a001c)'
	kdt-decode "$IN.capture" "$IN" | holds 'map(select(.type == "mark") | [.tid, .bystander]) ==
		[[5, null], [6, true], [7, null], [8, true], [9, null], [6, null]]'
}

@test "a signpost is a mark, once, whatever --class keeps" {
	bytes 'v2() + record(1, 5, 0x210a001c) + record(2, 5, 0x210a001d) + record(3, 6, 0x210afffe) + record(4, 5, 0x210b001c)'
	expected='[["signpost-7", 1, null, 5, "signpost"], ["signpost-7-start", 2, null, 5, "signpost"], ["signpost-16383-end", 3, null, 6, "signpost"]]'
	kdt-decode "$IN" | kdt-decode | holds "$marks == $expected and $times == [1, 2, 3, 4]"
	kdt-decode --class 0x1f "$IN" | holds "$marks == $expected and $times == []"
}
