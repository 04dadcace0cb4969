#!/usr/bin/env bats
# Bytes that Apple's software wrote, against the values that were published with them.
# shellcheck disable=SC2016 # the dollar signs are for jq

load ../helpers/common

setup() {
	need_data
	cd "$SHARED_DATA" || return
}

# The fields of a .records.tsv file, from decoded records.
as_table() {
	jq -rs 'map(select(.type == "kdebug")) | to_entries[] | [.key, (.value | .ticks, .id, .code, .func, .tid, .cpu, .args[])] | @tsv'
}

listed() {
	tail -n +2 "kdebug/$1.records.tsv" | cut -f 1-3,6-13
}

# messages FILE FILTER: holds for the file's samples, and the file is whole.
messages() {
	kdt-decode "$1" >"$BATS_TEST_TMPDIR/out"
	holds "map(select(.type == \"sample\")) | $2" <"$BATS_TEST_TMPDIR/out"
}

archive() {
	messages "archive/$1.bplist" "length == 1 and (.[0].value | $2)"
}

head='def head: .dtx | [.id, .conversation, .channel, .messageType]; def count(f): map(select(f)) | length;'

dtx() {
	messages "dtx/$1.bin" "$head $2"
}

@test "tap-v2-spawn-exec: every record, from the file and from the compressed DTX message" {
	kdt-decode kdebug/tap-v2-spawn-exec.bin | as_table | diff - <(listed tap-v2-spawn-exec)
	for file in kdebug/tap-v2-spawn-exec.dtx dtx/compressed-lz4.bin; do
		kdt-decode $file | tail -n +2 | cmp - <(kdt-decode kdebug/tap-v2-spawn-exec.bin | tail -n +2)
	done
}

@test "tap-v2-allclasses: the listed records, and the sums over all" {
	kdt-decode kdebug/tap-v2-allclasses.bin | as_table >"$BATS_TEST_TMPDIR/table"
	same "$(listed tap-v2-allclasses | grep -cxFf "$BATS_TEST_TMPDIR/table")" "$(listed tap-v2-allclasses | grep -c '')"
	same "$(python3 -c 'import sys; rows = [l.split() for l in sys.stdin]
print(len(rows), *(sum(int(r[i], 0) for r in rows) for i in (1, 2, 5)), sorted({int(r[6]) for r in rows}))' <"$BATS_TEST_TMPDIR/table")" \
		"15552 59643175572655153 9194861331945 29670874719 [0, 1, 2, 3, 4, 5, 11, 15]"
}

@test "both thread maps, with kernel threads as pid 0" {
	for name in tap-v2-spawn-exec tap-v2-allclasses; do
		kdt-decode "kdebug/$name.bin" | jq -r 'select(.type == "thread") | [.tid, .pid, .process] | @tsv' |
			diff - <(tail -n +2 "kdebug/$name.threads.tsv" | sed 's/\t1\tkernel_task$/\t0\tkernel_task/')
	done
}

@test "tap-v2-spawn-exec: attribution through a spawn and an exec" {
	kdt-decode kdebug/tap-v2-spawn-exec.bin | kdt-attrib | holds 'map(select(.type == "kdebug")) |
		def owner(tid): map(select(.tid == tid) | [.pid, .process]) | unique;
		owner(9610) == [[312, "xpcproxy"]] and owner(9611, 9613, 9614, 9615, 9616) == [[312, "sysmond"]] and
		owner(9612) == [[33, "fseventsd"]] and owner(9523) == [[1, "launchd"]] and
		owner(752) == [[0, "kernel_task"]] and (map(select(.pid == null).tid) == [0, 0, 0, 0])'
}

@test "tap-v2-spawn-exec: a daemon's start is no launch" {
	run -1 kdt-phases <(kdt-decode kdebug/tap-v2-spawn-exec.bin)
}

@test "tap-v2-allclasses: only coprocessors and thread 0 have no owner; a 32-byte name is whole" {
	kdt-decode kdebug/tap-v2-allclasses.bin | kdt-attrib | holds 'map(select(.type == "kdebug")) |
		all((.pid == null) == (.cpu > 5 or .tid == 0))'
	{
		kdt-decode kdebug/tap-v2-allclasses.bin | sed '$d'
		sed -n 's/^6722\t\([0-9]*\)\t.*\t0x\([0-9a-f]*\)\t0x.*\t0x.*\t0x.*/\1 \2/p' kdebug/tap-v2-allclasses.records.tsv | {
			read -r ticks tid
			echo "{\"type\":\"kdebug\",\"ticks\":$ticks,\"tid\":$((16#$tid)),\"cpu\":0,\"id\":\"0x1\",\"args\":[0,0,0,0]}"
		}
		echo '{"type":"end"}'
	} | kdt-attrib | holds '.[-2] | .pid == 19885 and .process == "com.apple.dt.instruments.dtsecur"'
}

@test "pykdebugparser's bare records" {
	kdt-decode --bare kdebug/pykdebugparser-records.bin | as_table |
		diff - <(tail -n +2 kdebug/pykdebugparser-records.tsv | cut -f 1-3,6-13)
}

@test "three stackshots: threads, timebase and instant" {
	while read -r name numer denom ticks unix; do
		kdt-decode "kdebug/stackshot-$name.kcdata" >"$BATS_TEST_TMPDIR/out"
		holds "map(select(.type == \"clock\") | [.numer, .denom, .ticks, .unixTime]) == [[$numer, $denom, $ticks, $unix]]" <"$BATS_TEST_TMPDIR/out"
		jq -r 'select(.type == "thread" and .process) | [.pid, .tid, .process] | @tsv' "$BATS_TEST_TMPDIR/out" | sort |
			diff - <(tail -n +2 "kdebug/stackshot-$name.threads.tsv" | sort)
	done <<-END
		x86-launchd 1 1 3086947152140 1448003432.781522
		arm64-one-task 125 3 2732165069 1491343317.700022
		arm64-full 125 3 52026237290 1625694301.599717
	END
	holds 'map(select(.pid == 286).tid) | sort == [14656, 14789, 14837, 14846]' <"$BATS_TEST_TMPDIR/out"
}

@test "graphics-ios15: seven messages, then a header with no body" {
	run -3 --separate-stderr kdt-decode dtx/graphics-ios15.bin
	contains "$stderr" "offset 11093"
	holds "$head"'.[-1].reason == "truncated" and (map(select(.type == "sample")) |
		map(.dtx.offset) == [0, 7716, 7764, 7812, 8627, 9449, 10271] and
		(.[0] | head == [2, 0, 0, 2] and .value == "_notifyOfPublishedCapabilities:" and (.args[0] | length == 95 and
			[.["com.apple.instruments.target." + ("ios", "mtb.numer", "mtb.denom")]] == [150201, 125, 3])) and
		(.[1:3] | map(head) == [[1, 1, 0, 0], [2, 1, 1, 0]]) and
		(.[3:] | all(.dtx.expectsReply and .dtx.channel == -1 and (.value | length) == 12) and
			map(.value | [.XRVideoCardRunTimeStamp, .CoreAnimationFramesPerSecond, .["Device Utilization %"]]) ==
			[[692, 0, 9], [1009536, 51, 8], [2021420, 59, 12], [3033726, 60, 11]]))' <<<"$output"
}

@test "DTX from a device" {
	dtx launch-ios11 'map(.dtx.offset) == [0, 7071, 7119] and (.[0].args[0] | length == 87 and .["com.apple.instruments.target.ios"] == 110401) and
		(.[1] | head) == [1, 1, 0, 0] and (.[2] | head == [2, 1, 1, 3] and .value == 6385)'
	dtx running-processes-fragmented 'length == 1 and (.[0] | head == [1, 1, 1, 3] and .dtx.size == 79627 and (.value |
		length == 349 and (map(.pid) | add) == 97984 and count(.isApplication) == 30 and count(.bundleIdentifier) == 0 and
		(.[0] | [.name, .pid, .realAppName, .startDate.cocoaSeconds] == ["configd", 40, "/usr/libexec/configd", 639298142.279407]) and
		(.[-1] | [.name, .pid, .startDate] == ["Mach Kernel", 0, null]) and
		(map(select(.foregroundRunning) | [.name, .pid]) | sort) == [["MobileMail", 342], ["SpringBoard", 61]]))'
	dtx accessibility-from-device '[length, count(.dtx.messageType == 2), count(.dtx.messageType == 3), count(.dtx.messageType == 0)] == [87, 65, 19, 3] and
		map(select(head[:2] | IN([4, 1], [5, 1])).value) == [20, false] and count(.value == "hostInspectorNotificationReceived:") == 20 and
		(map(select(.value == "hostAppStateChanged:").args[0]) | [count(.state == 2), count(.state == 4), count(.state == 8)] == [25, 5, 4] and
			.[0].pid == 28110 and .[0].mach_absolute_time == 20175929058313)'
	dtx tap-start '.[0] | head == [5, 0, -1, 3] and .value == {k: 0}'
	dtx raw-data '.[0] | head == [18, 0, -2, 1] and .dtx.size == 586 and (.value.base64 | startswith("AWQAa"))'
	dtx reply-nsnull '.[0] | head == [151, 1, 0, 3] and .value == {Value: null, ObjectType: "passthrough"}'
	dtx reply-utf16 '.[0] | head == [37, 1, 0, 3] and any(..; . == "Mises à jour fréquentes")'
}

@test "DTX from Apple's host tools" {
	dtx host-capabilities '.[0] | head == [2, 0, 0, 2] and [.dtx | .expectsReply, .auxSize, .size] == [false, 425, 171] and
		.args == [{"com.apple.private.DTXBlockCompression": 2, "com.apple.private.DTXConnection": 1}]'
	dtx host-request-channel '.[0] | head == [3, 0, 0, 2] and .dtx.expectsReply and .value == "_requestChannelWithCode:identifier:" and
		.args == [1, "dtxproxy:XCTestManager_IDEInterface:XCTestManager_DaemonConnectionInterface"]'
	dtx host-request-channel-instruments '.[0] | .dtx.id == 5100 and .args == [18, "com.apple.instruments.server.services.assets"]'
	dtx host-call-bool-argument '.[0] | head == [3221, 0, 1, 2] and [.value, .args, .dtx.auxSize, .dtx.size] == ["enableExpiredPidTracking:", [true], 166, 165]'
	dtx accessibility-to-device '[length, count(.dtx.messageType == 2), count(.dtx.expectsReply), count(.value == "deviceElement:valueForAttribute:")] == [157, 157, 91, 64]'
	dtx testmanager-host '[length, count(.dtx.messageType == 0), count(.dtx.messageType == 3), count(.dtx.messageType == 2)] == [1385, 1347, 27, 11] and any(head[:3] == [7, 0, -1])'
	dtx testmanager-replies 'map(.value) == ["_notifyOfPublishedCapabilities:", null, 35, [], [], true, [], true]'
}

@test "archives of the Instruments services" {
	archive networking-connection '.[0] == 1 and .[1][2:] == [10, -2, 131072, 0, 4, 1] and
		[.[1][:2][].base64] == ["HB7GdQAAAAAgAQ24AAAAAAAAAAAAAAABAAAAAA==", "HB4AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=="]'
	archive gauge-reply-disk '.["40400"] | [.pid, .time.cocoaSeconds, .["disk.rd.bytes.delta"], (.["disk.openfiles[]"] | length)] == [40400, 625390557.003659, 204800, 3]'
	archive energy-attribute-set 'sort == (["energy." + ("cost", "CPU", "networking", "location", "GPU", "appstate", "overhead")] | sort)'
	archive sysmontap-start '. == {k: 0, tv: 65536}'
	archive tap-heartbeat '. == {k: 8, heart: 0}'
	archive tap-stop '. == {k: 5}'
	archive tap-status '[.k, .status, .ts, .notice, (.info | length)] == [8, 2415919109, 28483226158811, "Time Mapping", 5]'
	archive tap-config-negative-int '[length, .pidToInjectCombineDYLIB, .targetPID, .ur, .bm] == [11, -1, 21761, 500, 0]'
	archive ktrace-config '[.ur, .rp, (.tc | length), .tc[0].tk, (.tc[0].kdf2 | sort)] == [500, 10, 1, 3, [630784000, 830472456, 833617920]]'
	archive app-state-old '[length, .pid, .state, .displayID, .mach_absolute_time, .timestamp.cocoaSeconds] == [11, 1231, 2, "com.apple.Spotlight", 2374870072663, 620737053.76402]'
	archive gpu-info 'length == 1 and (.[0] | [length, .["device-name", "accelerator-id", "product-name"]] == [15, "A13", 4294967998, ""])'
	archive cpu-cluster-info 'keys == ["0", "1"] and all(. == {class: "DTCPUClusterInfo", _clusterID: 0, _clusterFlags: 0})'
}

@test "archives of Foundation's classes" {
	archive activity-record '[.class, .finish, .start.cocoaSeconds, .title] == ["XCActivityRecord", null, 625945468.42794, "Suite Set Up"]'
	archive nsuuid '.["NS.uuidbytes"].base64 == "VM1VdOlXRJmKCdq2iMC1hg=="'
	archive nsnull '. == null'
	archive nsvalue 'any(.. | objects; .class == "NSValue" and .["NS.special"] == 3) and any(..; . == "Page control")'
	archive integer-10 '. == 10'
	archive bool-true '. == true'
	archive selector-setconfig '. == "setConfig:"'
	archive primitives '[length, .["$3", "$6", "$11"]] == [12, 1.5, "Hello, World!", 42]'
	archive arrays-and-sets '[.["$0", "$2", "$3"] | length] == [12, 1, 3] and .["$1"] == [true, "Hello, World!", 42]'
}
