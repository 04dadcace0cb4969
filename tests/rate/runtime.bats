#!/usr/bin/env bats
# kdt-rate: the battery, heat, the device's CPU and memory; scenes and the extent of a capture.
# shellcheck disable=SC2016 # jq has variables too
load ../helpers/common
load ../helpers/samples

# battery MONO UPDATE-TIME EXTERNAL CURRENT
battery() {
	sample battery "$1" "{\"UpdateTime\":$2,\"ExternalConnected\":$3,\"InstantAmperage\":$4,
		\"Voltage\":4330,\"Temperature\":2929,\"CurrentCapacity\":97,\"MaxCapacity\":100}"
}

# thermal SECONDS LEVEL [SECOND-ARGUMENT]
thermal() {
	printf '{"type":"kdebug","ticks":%s,"tid":7,"cpu":0,"id":"0x2b65000c","args":[%s,%s,0,0]}\n' \
		"$(jq -n "$1 * 24000000 | round")" "$2" "${3:-$2}"
}

mark() {
	printf '{"type":"mark","name":"%s","from":"%s","hostMono":%s}\n' "$2" "${3:-host}" "$1"
}

gpu() {
	sample gpu "$1" '{"Device Utilization %":1}'
}

@test "the battery: 71 mA at 4330 mV is -307.43 mW, and a negative current may be unsigned" {
	out=$({
		battery 1 100 false 71
		battery 2 100 false 71
		battery 21 120 false '{"integer":"18446744073709550342"}'
		battery 41 140 true 1602
	} | kdt-rate)
	holds '.[:5] | map([.metric, .value, .unit]) == [["battery.level", 97, "percent"],
		["battery.temperature", 29.29, "celsius"], ["battery.voltage", 4330, "mV"],
		["battery.current", 71, "mA"], ["battery.power", -307.43, "mW"]] and
		all(.scope == "device" and .experimental)' <<<"$out"
	same "$(only battery.current '[.value, .windowSeconds]' <<<"$out")" '[[71,null],[-1274,20],[1602,20]]'
	same "$(only battery.power '.value // [.quality, .reason]' <<<"$out")" \
		'[-307.43,5516.42,["not-applicable","external-power"]]'
}

@test "what the battery leaves out or cannot mean has no value, and mAh become percent" {
	{
		sample battery 1 '{"UpdateTime":1,"CurrentCapacity":725,"MaxCapacity":2900,"Voltage":0,"Amperage":64262}'
		sample battery 2 '{}'
	} | kdt-rate | holds 'map(.value // .reason) == [25, "not-reported", "gauge-out-of-range",
		"gauge-out-of-range", "not-reported", "the battery'\''s entry has no UpdateTime"]'
}

@test "a load of 16.92 on 6 cores is 2.82%, and 124,382 pages of 16 KiB are 2,037,874,688 bytes" {
	columns='["vmIntPageCount","vmPurgeableCount","vmWireCount","vmCompressorPageCount"]'
	rows() {
		state sysmon started "{\"sysAttrs\":$columns$1}"
		for pair in 0:0 16.92:6; do
			sample sysmon 1 "[{\"EndMachAbsTime\":1,\"System\":[48257,346,44654,31817],
				\"EnabledCPUs\":${pair#*:},\"SystemCPUUsage\":{\"CPU_TotalLoad\":${pair%:*}}}]"
		done
	}
	rows ',"pageSize":16384' | kdt-rate | holds 'all(.scope == "device" and .experimental) and
		map(.value // .quality) == ["warmup", 2037874688, 16.92 / 6, 2037874688]'
	same "$(rows | kdt-rate | only memory.used '.value // .reason')" '["no-page-size","no-page-size"]'
}

@test "resident size and threads are read as they stand; below iOS 14, CPU has no known unit" {
	for case in '13.7 [null,"unknown-unit",1.5]' '14.0 [1.5,null,null]'; do
		out=$({
			capture | jq -c --arg ios "${case% *}" '.device.ios = $ios'
			state sysmon started '{"procAttrs":["pid","cpuUsage","memResidentSize","threadCount"]}'
			sample sysmon 1 '[{"EndMachAbsTime":1,"Processes":{"5":[5,1.5,326696960,8]}}]'
		} | kdt-rate --pid 5)
		same "$(only cpu.usage '.value, .reason, .raw' <<<"$out")" "${case#* }"
		holds '.[1:] | map([.metric, .value]) == [["memory.resident", 326696960], ["threads", 8]]' <<<"$out"
	done
}

@test "the thermal state is given when it changes and once a second, and an odd record is none" {
	out=$({
		clock
		for t in 10 10.5 11 11.1; do thermal $t 0; done
		thermal 11.2 20
		thermal 11.3 30 20
		thermal 11.4 15
		thermal 11.5 20
		thermal 12 20
	} | kdt-rate | only thermal.state '[.traceSeconds, .value, .changed]')
	same "$out" '[[10,0,false],[11,0,false],[11.2,20,true],[12,20,false]]'
}

@test "real thermal records give the intervals that Instruments gives" {
	need_data
	changes() {
		kdt-rate | jq -cs "map(select(.metric == \"thermal.state\")) |
			[.[0].value, (.[] | select(.changed) | .ticks, .value)]"
	}
	same "$(kdt-decode --bare --timebase 1/1 "$SHARED_DATA/instruments/thermal.bin" | changes)" \
		'[10,724645054250,0]'
	same "$(kdt-decode "$SHARED_DATA/instruments/macos10.15-app.trace" | changes)" \
		'[0,21000833740,10,54000721526,0]'
}

@test "a scene lasts from its mark to the next, and is unknown after a loss that may hide one" {
	out=$({
		gpu 1
		mark 1.5 list
		mark 1.5 list
		gpu 2
		echo '{"type":"gap","cause":"device"}'
		gpu 3
		mark 3.5 '</script>\u001b'
		gpu 4
		echo '{"type":"ma'
		gpu 5
		mark 5.5 list
		gpu 6
		drop log
		gpu 7
		mark 7.5 signpost-7 signpost
		echo '{"type":"gap","cause":"device"}'
		gpu 8
	} | exits 3 kdt-life -p | kdt-gpu | only gpu.device '[.scene, .sceneNumber] | map(values)')
	same "$out" '[[],["list",1],["list",1],["</script>\u001b",2],[],["list",3],[],[]]'
}

@test "a slot that is written late belongs to the scene of its own time" {
	{
		mark 0 list
		update 1 0 1 1
		mark 1.5 checkout
		update 2 1 1 1
	} | kdt-rate | holds 'map(.scene) == ["list", "list", "checkout", "checkout"]'
}

@test "a source that falls silent over 5 s before the end leaves an extent, once" {
	for case in '6 []' '6.5 [[6.5,"c1"]]'; do
		for pass in '' -p; do
			out=$({
				capture
				gpu 1
				echo "{\"type\":\"end\",\"reason\":\"done\",\"hostMono\":${case% *}}"
			} | kdt-gpu $pass | shown 'select(.type == "extent") | [.seconds, .captureId]')
			same "$out" "${case#* }"
		done
	done
}

@test "a source that was asked for and gave nothing leaves an extent too" {
	for pair in gpu:gpu sysmon:rate; do
		{ capture && state "${pair%:*}" unavailable && tick 60; } | "kdt-${pair#*:}" |
			holds 'map([.type, .seconds]) == [["extent", 60]]'
	done
}

@test "a process's metrics carry the version of its app" {
	{
		target 812 1 | jq -c '.version = "42"'
		sample process-net 1 "$(row 812 1 0 0)"
	} | kdt-rate | holds 'map(.version) == ["42", "42"]'
}

@test "the thermal state vouches for no time that was lost, or that was long silent" {
	out=$({
		clock
		for t in 10 15; do thermal $t 0; done
		echo '{"type":"gap","cause":"device"}'
		for t in 20 21 600 601; do thermal $t 0; done
	} | kdt-rate | only thermal.state .windowSeconds)
	same "$out" '[null,5,null,1,null,1]'
}

@test "the host's times of a result do not depend on what an earlier filter has written" {
	{
		clock
		sample gpu 7 null
		echo '{"type":"life","hostTime":1798190002,"hostMono":2}'
		echo '{"type":"metric","hostTime":1798190009,"hostMono":9}'
		thermal 1 0
	} | kdt-rate -p | holds '.[-1] | [.hostTime, .hostMono] == [1798190007, 7]'
}

@test "a thermal record whose time is far too high does not silence those after it" {
	out=$({
		clock
		thermal 1 0 && thermal 9000 0 && thermal 2 20 && thermal 1.5 0 && thermal 3 20
	} | kdt-rate | only thermal.state '[.value, .windowSeconds]')
	same "$out" '[[0,null],[0,null],[20,null],[20,1]]'
}
