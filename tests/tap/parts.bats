#!/usr/bin/env bats
# The parts of the tap that do no I/O: the launch rules, DTX framing and keyed archives.
# shellcheck disable=SC2016 # dollar signs of jq and of the archive format

load ../helpers/common

# The clock moves in quarter seconds, so fresh data shows 0.25 s after the cooldown of 2 s.
actions() {
	"$KDT_BUILD/tests/unit/tap_coordinator" "$@" | xargs
}

# bytes EXPRESSION: writes what the Python expression gives.
bytes() {
	python3 -S - "$1" <<-'EOF'
		import datetime, plistlib, struct, sys
		from plistlib import UID

		def plain(value):
		    return plistlib.dumps(value, fmt=plistlib.FMT_BINARY, sort_keys=False)

		def keyed(*objects, top={"root": UID(1)}):
		    return plain({"$archiver": "NSKeyedArchiver", "$top": top, "$objects": ["$null", *objects]})

		def of(name, **fields):
		    return {"$class": {"$classname": name}, **{k.replace("NS_", "NS."): v for k, v in fields.items()}}

		def array(*indexes):
		    return of("NSArray", NS_objects=[UID(i) for i in indexes])

		def objects(*encoded):
		    offsets = [8 + sum(map(len, encoded[:i])) for i in range(len(encoded) + 1)]
		    return (b"bplist00" + b"".join(encoded) + struct.pack(f">{len(encoded)}H", *offsets[:-1]) +
		            struct.pack(">6xBBQQQ", 2, 1, len(encoded), 0, offsets[-1]))

		def head(size, index=0, count=1, id=1, length=32):
		    return struct.pack("<IIHHIIIiI", 0x1F3D5B79, length, index, count, size, id, 0, -3, 0)

		def body(payload, entries=b""):
		    aux = entries and struct.pack("<QQ", 0x1F0, len(entries)) + entries
		    return struct.pack("<IIQ", 1, len(aux), len(aux) + len(payload)) + aux + payload

		def whole(content, **fields):
		    return head(len(content), **fields) + content

		sys.stdout.buffer.write(eval("(" + sys.argv[1] + ")"))
	EOF
}

value() {
	bytes "$1" | "$KDT_BUILD/tests/unit/tap_wire" archive
}

messages() {
	bytes "$1" | "$KDT_BUILD/tests/unit/tap_wire" dtx "${2:-4096}"
}

@test "a launch follows the cooldown and fresh switches, and closes with its first frame" {
	same "$(actions warmups=1)" "end@0 launch@2.25 run=0a complete@2.75 end@2.75 launch@5 run=1a complete@5.5 finish@5.5"
}

@test "a launch is waited for while switches come, up to the timeout" {
	same "$(actions frame=14.75)" "end@0 launch@2.25 run=1a complete@17 finish@17"
	same "$(actions frame=inf)" "end@0 launch@2.25 run=1a timeout@17.25 finish@17.25"
	same "$(actions frame=inf timeout=0.5)" "end@0 launch@2.25 run=1a timeout@2.75 finish@2.75"
	same "$(actions frame=20 timeout=30)" "end@0 launch@2.25 run=1a complete@22.25 finish@22.25"
}

@test "switches that cease for a second are a stall, from 4 s on, and tracing restarts before the next run" {
	same "$(actions runs=2 frame=inf death=0.5)" \
		"end@0 launch@2.25 run=1a stalled@6.25 end@6.25 restart@8.25 launch@8.5 run=2a stalled@12.5 finish@12.5"
	same "$(actions frame=inf death=6.25)" "end@0 launch@2.25 run=1a stalled@10.25 finish@10.25"
}

@test "time in which the host stood still does not count against a launch" {
	same "$(actions frame=30.5 still=30)" "end@0 launch@2.25 run=1a complete@32.75 finish@32.75"
	same "$(actions frame=inf still=30)" "end@0 launch@2.25 run=1a timeout@46.5 finish@46.5"
}

@test "once switches have ceased for good, nothing is launched" {
	same "$(actions runs=2 death=1 revives=0)" "end@0 launch@2.25 run=1a complete@2.75 end@2.75 restart@9.75 fail@14.75"
}

@test "a trace with no switches is never called stalled, and restarts after a timeout" {
	same "$(actions switches=0 frame=10)" "end@0 launch@2 run=1a complete@12 finish@12"
	same "$(actions switches=0 frame=inf runs=2)" \
		"end@0 launch@2 run=1a timeout@17 end@17 restart@19 launch@19 run=2a timeout@34 finish@34"
}

@test "apps take turns in each round, and each launch has three retries of its own" {
	same "$(actions apps=2 warmups=1 runs=2 | grep -o 'run=..' | xargs)" "run=0a run=0b run=1a run=1b run=2a run=2b"
	same "$(actions apps=2 busy=3 | grep -oE 'run=..|finish' | xargs)" "run=1a run=1a run=1a run=1a run=1b finish"
	same "$(actions apps=2 busy=4 | grep -oE 'run=..|finish' | xargs)" "run=1a run=1a run=1a run=1a"
}

@test "fragments are joined across other messages, wherever the reads end" {
	local stream='head(22, 0, 3) + whole(body(b"abcdef")[:10], index=1, count=3) +
		head(17, id=2, length=36) + bytes(4) + body(b"x") + whole(body(b"abcdef")[10:], index=2, count=3)'
	for step in 1 7 4096; do
		messages "$stream" "$step" |
			holds 'map([.id, .channel, .offset, .payload]) == [[2, -3, 74, "x"], [1, -3, 0, "abcdef"]]'
	done
}

@test "arguments of each type are read, and null keys passed over" {
	messages 'whole(body(b"", struct.pack("<IIiIqIdII2sIIII", 10, 3, -2, 6, 2**53, 9, 0.5, 1, 2, b"hi",
		2, 0, 2, len(keyed(7))) + keyed(7)))' |
		holds '.[0].arguments == [-2, {integer: "9007199254740992"}, 0.5, "hi", null, 7]'
	contains "$(messages 'whole(body(b"", struct.pack("<II", 2, 99)))')" "cut short"
	contains "$(messages 'whole(body(b"", struct.pack("<I", 77)))')" "unknown type"
	contains "$(messages 'whole(body(b"", struct.pack("<Ii", 3, 0) * 65))')" "over 64 arguments"
}

@test "damaged framing is named with its offset, after the messages before it" {
	local stream expected
	while IFS='|' read -r stream expected; do
		messages "whole(body(b'ok'), id=9) + $stream" |
			holds '.[0].payload == "ok" and (.[1].problem | startswith($text))' --arg text "$expected"
	done <<-'EOF'
		b"junk"|offset 50: no DTX header
		head(100)[:20]|offset 50: the message is cut short
		head(100, 0, 2)|offset 50: the message is cut short
		head(0xFFFFFFFF)|offset 50: a message of 4294967295 bytes passes the limit
		head(100 << 20, 0, 2) + head(100 << 20, 0, 2, id=2)|offset 82: a message of 104857600 bytes
		head(3)|offset 50: a message too short
		head(16, length=4096)|offset 50: a header of 4096 bytes
		head(16, 0, 0)|offset 50: fragment 0 of 0
		head(16, 1, 2)|offset 50: fragment 1 of message 1 is out of order
		head(20, 0, 2) * 2|offset 82: message 1 begins twice
		head(20, 0, 2) + head(21, 1, 2)|offset 82: a fragment overruns
		head(20, 0, 2) + head(0, 1, 2)|offset 50: fragments of 0 bytes
		whole(body(b"abc")[:-1])|offset 50: the payload header disagrees
		b"".join(head(20, 0, 2, id=i) for i in range(17))|offset 562: over 16 unfinished
	EOF
}

@test "numbers keep their sign and every digit" {
	same "$(value 'plain([-1, 2**64 - 1, 2**63, -2**63, 2**53 - 1, 2**53, float("nan"), -float("inf")])')" \
		'[-1,{"integer":"18446744073709551615"},{"integer":"9223372036854775808"},{"integer":"-9223372036854775808"},9007199254740991,{"integer":"9007199254740992"},{"float":"nan"},{"float":"-inf"}]'
	contains "$(value 'objects(b"\x14" + b"\1" * 16)')" "over 64 bits"
}

@test "the classes of Foundation become plain JSON, and any other its fields" {
	same "$(value 'keyed(array(0, 2, 3, 4, 5, 6), of("NSNull"), of("NSDate", NS_time=1.5),
		of("NSMutableData", NS_data=b"abc"), of("NSMutableString", NS_string="Zoë 手机"),
		of("NSError", NSCode=2, NSDomain=UID(7), NSUserInfo=UID(0)), "d")')" \
		'[null,null,{"cocoaSeconds":1.5},{"base64":"YWJj"},"Zoë 手机",{"NSCode":2,"NSDomain":"d","NSUserInfo":null,"class":"NSError"}]'
	same "$(value 'keyed(of("NSDictionary", NS_keys=[7, 2468.0, 2**63], NS_objects=[1, 2, 3]))')" \
		'{"7":1,"2468":2,"9223372036854775808":3}'
	same "$(value 'keyed("a", top={"$0": UID(1), "$1": 5})')" '{"$0":"a","$1":5}'
	same "$(value 'plain({"t": datetime.datetime(2001, 1, 2), "e": b""})')" \
		'{"t":{"cocoaSeconds":86400},"e":{"base64":""}}'
}

@test "cycles, expansion and damage are refused, in the plist and in the archive" {
	local expression expected
	while IFS='|' read -r expression expected; do
		value "$expression" | holds '.[0].problem | contains($text)' --arg text "$expected"
	done <<-'EOF'
		objects(b"\xa1\0")|plist is cyclic
		objects(*[bytes([0xA1, i + 1]) for i in range(200)], b"\x09")|nested over 90
		objects(*[bytes([0xA2, i + 1, i + 1]) for i in range(60)], b"\x09")|over 500000 values
		plain([bytes(2**20)] * 11)|over 10 MiB
		objects(b"\xa1\7")|object that it lacks
		objects(b"\x4f\x13" + b"\xff" * 8)|overruns
		keyed("a")[:-1]|cut short
		b"<plist/>"|not a binary plist
		keyed(array(1))|archive is cyclic
		keyed(*[array(i + 2, i + 2) for i in range(60)], 0)|over 500000 values
		keyed(array(*[2] * 11), "x" * 2**20)|over 10 MiB
		keyed(*[of("D", NS_keys=[UID(i + 2)], NS_objects=[0]) for i in range(60)], "k")|over 10 MiB
		keyed(array(9))|object that it lacks
		keyed(of("NSDictionary", NS_keys=[1], NS_objects=[]))|do not pair up
		keyed({"$class": UID(0)})|class has no name
	EOF
	value 'keyed(*[array(i + 2) for i in range(89)], 0)' | holds '[paths | length] | max == 90'
}

@test "what is encoded reads the same in Python, sets and large integers included" {
	echo '{"f": {"$set": [4294967295, -2]}}' | "$KDT_BUILD/tests/unit/tap_wire" encode >"$BATS_TEST_TMPDIR/archive"
	run -0 python3 - "$BATS_TEST_TMPDIR/archive" <<-'EOF'
		import plistlib, sys
		archive = plistlib.load(open(sys.argv[1], "rb"))
		at = lambda uid: archive["$objects"][uid.data]
		inner = at(at(archive["$top"]["root"])["NS.objects"][0])
		print(archive["$version"], at(inner["$class"])["$classes"], list(map(at, inner["NS.objects"])))
	EOF
	same "$output" "100000 ['NSSet', 'NSObject'] [4294967295, -2]"
}

@test "no function of kdt-tap takes the place of a library's that has its name" {
	[ "$(uname -s)" = Linux ] || skip "only ELF lets that happen"
	! grep -qE '__(asan|tsan)_init' "$KDT_BUILD/bin/kdt-tap" || skip "a sanitizer does just that"
	same "$(nm -D --defined-only "$KDT_BUILD/bin/kdt-tap" | awk '$2 == "T" && $3 !~ /^_/')" ""
}

@test "what --check prints loses each UDID and address, and keeps versions and ids" {
	same "$("$KDT_BUILD/tests/unit/tap_redact" Zoes-iPhone.local \
		"00008110-001A2B3C4D5E801E, $(printf 'a1%.0s' {1..20}) and 00008110001a2b3c4d5e801e." \
		'at 192.168.1.30:62078, [fd58:8c92::1]:5 or fe80::1%en0: no. 10.0.0.2.' \
		'Zoes-iPhone.local: refused' 'device.00008110-001A2B3C4D5E801E.plist' 'iOS 17.4.1 (21E236), 127.0.0.1, 0x25010014, dead:beef')" \
		"<UDID>, <UDID> and <UDID>.
at <address>:62078, [<address>]:5 or <address>%en0: no. <address>.
<address>: refused
device.<UDID>.plist
iOS 17.4.1 (21E236), 127.0.0.1, 0x25010014, dead:beef"
}

@test "--check counts every commit, and gives no length for a launch of which no record came" {
	survey() {
		PYTHONPATH=$TESTS/helpers python3 -c "from wire import *; import sys; sys.stdout.buffer.write($1)" |
			"$KDT_BUILD/tests/unit/tap_survey" 400 |
			jq -c '[.commits, (.findings[] | select(.step == "rate") | .records, .seconds, .recordsPerSecond)]'
	}
	header='v2([thread(5, 400, "Shop")])'
	# didFinishLaunching, the start of the first frame, and then a commit each millisecond.
	same "$(survey "$header + record(1, 5, 0x2B870064) + record(1, 5, 0x2B870030) +
		b''.join(record(1 + n * 10**6, 5, 0x31CA0006) for n in range(1, 501))")" '[500,502,0.5,1004]'
	same "$(survey "$header")" '[0,0,null,null]'
}
