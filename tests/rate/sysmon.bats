#!/usr/bin/env bats
# kdt-rate: disk, scheduler, CPU and memory figures.
load ../helpers/common
load ../helpers/samples

COLUMNS_JSON='["pid","diskBytesRead","diskBytesWritten","ctxSwitch","intWakeups","cpuUsage","physFootprint"]'

begin() {
	capture
	clock
	state sysmon started "{\"procAttrs\":$COLUMNS_JSON}"
	target 812 1
}

# table SECONDS PROCESSES [MORE-MEMBERS]
table() {
	sample sysmon "$1" "[{\"Type\":5,\"EndMachAbsTime\":$(($1 * 24000000)),\"Processes\":$2${3:+,$3}}]"
}

# reading SECONDS BYTES-READ
reading() {
	table "$1" "{\"812\":[812,$2,0,0,0,1.5,4096]}"
}

@test "492 context switches of a real kernel in 26345409 ticks are 448.2 a second" {
	out=$({
		clock
		sample sysmon 1 '[{"EndMachAbsTime":3595494138985,"ProcessesAttributes":["ctxSwitch","pid"],
			"Processes":{"0":[165363256,0]}}]'
		sample sysmon 2 '[{"EndMachAbsTime":3595520484394,"Processes":{"0":[165363748,0]}}]'
	} | kdt-rate --pid 0)
	holds 'map(.metric) == ["sched.contextSwitches", "sched.contextSwitches"] and (.[1] |
		(.value * 10 | round) == 4482 and .rawDelta == 492 and .windowTicks == 26345409 and
		.unit == "1/s" and .pid == 0 and .app == null)' <<<"$out"
}

@test "each column gives its own metric, for the target alone" {
	out=$({
		begin
		table 1 '{"812":[812,100,200,300,400,null,5000],"9":[9,1,1,1,1,1,1]}'
		table 3 '{"812":[812,120,240,360,480,133.5,6000],"9":[9,2,2,2,2,2,2]}'
	} | kdt-rate)
	holds '.[:6] | map(.value // .quality) == [range(5) | "warmup"] + [5000]' <<<"$out"
	holds '.[6:] | map([.metric, .value, .unit]) == [["disk.read", 10, "bytes/s"],
		["disk.write", 20, "bytes/s"], ["sched.contextSwitches", 30, "1/s"],
		["sched.wakeups", 40, "1/s"], ["cpu.usage", 133.5, "percent"],
		["memory.footprint", 6000, "bytes"]]' <<<"$out"
	holds 'all(.app == "com.example.shop" and .scope == "process" and .captureId == "c1")' <<<"$out"
}

@test "--pid takes the target's place" {
	{
		begin
		table 1 '{"812":[812,1,1,1,1,1,1],"9":[9,1,1,1,1,1,1]}'
	} | kdt-rate --pid 9 | holds 'length == 6 and all(.pid == 9 and .app == null)'
}

@test "a counter that fell, a null and a time that stood still give no value" {
	out=$({
		begin
		reading 1 100
		reading 2 40
		reading 3 50
		reading 4 null
		reading 5 70
		reading 5 80
		reading 6 85
	} | kdt-rate | only disk.read '[.value // .quality, .rawDelta]')
	same "$out" '[["warmup",null],["source-sentinel",-60],[10,10],["missing",null],["warmup",null],["invalid-window",10],[5,5]]'
}

@test "a process that is left out gives no record, and its next window is the longer" {
	out=$({
		begin
		reading 1 100
		table 2 '{}'
		sample sysmon 3 '[{"Type":43,"EndMachAbsTime":72000000,"System":[1]}]'
		reading 4 130
	} | kdt-rate | only disk.read '[.value, .windowSeconds, .previousSeq]')
	same "$out" '[[null,null,null],[10,3,1]]'
}

@test "no rate spans a new generation or a restart" {
	for break in 'target 812 2' 'state sysmon started'; do
		out=$({
			begin
			reading 1 100
			$break
			reading 3 200
			reading 4 250
		} | kdt-rate | only disk.read '.value // .quality')
		same "$break $out" "$break "'["warmup","warmup",50]'
	done
}

@test "a process that takes the target's pid gives nothing, even before the tap has noticed" {
	rows() {
		clock
		state sysmon started '{"procAttrs":["name","procAge","physFootprint"]}'
		table 1 '{"812":["xpcproxy",10,1]}'
		table 2 '{"812":["Shop",20,2]}'
		table 3 "{\"812\":[$1,3]}" "${2:-}"
		table 4 "{\"812\":[$1,4]}"
		target 812 2
		table 5 '{"812":["Shop",1,5]}'
	}
	footprints() {
		kdt-rate | shown '.value // .type'
	}
	taken='[1,2,"rejected","rejected",5]'
	same "$({ target 812 1 && rows '"Shop",30'; } | footprints)" '[1,2,3,4,5]'
	same "$({ target 812 1 && rows '"daemon",30'; } | footprints)" "$taken"
	same "$({ target 812 1 && rows '"Shop",5'; } | footprints)" "$taken"
	same "$({ target 812 1 && rows '"Shop",30' '"DeadProcesses":[812]'; } | footprints)" "$taken"
}

@test "with --pid, the pid's next process starts with a warm-up" {
	out=$({
		begin | grep -v '"target"'
		reading 1 100
		table 2 '{}' '"DeadProcesses":[812]'
		reading 3 200
		reading 4 250
	} | kdt-rate --pid 812 | only disk.read '.value // .quality')
	same "$out" '["warmup","warmup",50]'
}

@test "the timebase is never guessed" {
	rows() {
		begin | grep -v '"clock"'
		reading 1 0
		reading 2 48
	}
	run --separate-stderr -3 kdt-rate <(rows)
	# shellcheck disable=SC2154 # set by run
	contains "$stderr" --timebase
	same "$(only disk.read '[.value, .reason]' <<<"$output")" '[[null,"first-row"],[null,"no-timebase"]]'
	same "$(rows | kdt-rate --timebase 125/3 | only disk.read .value)" '[null,48]'
	same "$(rows | kdt-rate --timebase 1/1 | only disk.read .value)" '[null,2000]'
}

@test "control messages give nothing; a refusal and rows of another shape are rejected" {
	out=$({
		begin
		for value in '{"k":0,"tv":65536}' '{"k":8,"heart":0}' '{"k":8,"status":2415919109}' null '[]' \
			'{"k":8,"status":2147483648,"notice":"Unknown process attributes: x."}' \
			'"text"' '[{"Processes":{}}]'; do
			sample sysmon 1 "$value"
		done
		table 2 '{"812":[812,1,2]}'
	} | kdt-rate)
	holds 'all(.type == "rejected") and map(.seq) == [6, 7, 8, 9] and .[3].raw == [812, 1, 2]' <<<"$out"
}

@test "rows with no process to follow say what to do" {
	run --separate-stderr -0 kdt-rate <(reading 1 5)
	same "$output" ''
	contains "$stderr" --pid
}

@test "a cumulative counter keeps its rate across a drop and a stall" {
	for break in 'drop sysmon' 'state sysmon stalled; state sysmon started'; do
		out=$({
			begin
			reading 1 100
			eval "$break"
			reading 3 200
		} | kdt-rate | only disk.read '.value // .quality')
		same "$out" '["warmup",50]'
	done
}

@test "after a loss, a process that is younger than the window is another one" {
	for case in '12 [100]' '8 []'; do
		out=$({
			clock
			state sysmon started '{"procAttrs":["ctxSwitch","procAge"]}'
			table 1 '{"5":[0,2000000000]}'
			drop sysmon
			table 11 "{\"5\":[1000,${case% *}000000000]}"
		} | kdt-rate --pid 5 | shown '.value | values')
		same "$out" "${case#* }"
	done
}
