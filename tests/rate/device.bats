#!/usr/bin/env bats
# kdt-rate: the network rates of the whole device.
# shellcheck disable=SC2016 # jq has variables too
load ../helpers/common
load ../helpers/samples

# flow MONO SERIAL INTERFACE-INDEX
flow() {
	sample device-net "$1" "[1,[{\"base64\":\"\"},{\"base64\":\"\"},$3,-2,131072,0,$2,1]]"
}

@test "history is a warm-up, a slot is the sum of its updates, and the last may be incomplete" {
	out=$({
		capture
		update 1 -1 389 243753121
		update 2 0 100 1000 1
		update 2.1 0 20 200 2
		update 2.2 0 3 30 1
		update 3 1 5 5
	} | kdt-rate)
	same "$(only net.receive '[.slot, .quality, .value, .closedBy]' <<<"$out")" \
		'[[-1,"warmup",null,"watermark"],[0,"candidate",1230,"watermark"],[1,"missing",null,"end"]]'
	holds '.[2] == {type: "metric", metric: "net.send", source: "device-net", scope: "device",
		value: 123, unit: "bytes/s", quality: "candidate", formula: "slot-sum-rate",
		rawDelta: 123, windowSeconds: 1, slot: 0, skippedSlots: 0, byInterface: {unknown: 123},
		updates: 3, closedBy: "watermark", closedAtMono: 3, seq: 2, lastSeq: 4,
		hostTime: 1798190002, hostMono: 2,
		captureId: "c1", device: {model: "iPhone14,5"}, labels: {build: "7"}}' <<<"$out"
}

@test "packets and bytes are not swapped, and a wrong length is rejected, never shifted" {
	out=$({
		sample device-net 1 '[2,[11,22,33,44,55,66,77,0.88,0.99,10,0]]'
		sample device-net 1 '[2,[22,33,44,55,66,77,0.88,0.99,10,0]]'
		sample device-net 1 '[2,[0,11,22,33,44,55,66,77,0.88,0.99,10,0]]'
		tick 3
	} | kdt-rate)
	same "$(shown '.value // (.raw[1] | length)' <<<"$out")" '[10,12,44,22]'
}

@test "a null or negative count voids that direction of that slot, and the update is kept" {
	for fields in 1,null,1,7 1,-5,1,7 null,5,1,7 '1,{"integer":"18446744073709551000"},1,7'; do
		{
			update 1 0 10 10
			sample device-net 1 "[2,[$fields,0,0,0,0.1,0.1,2,0]]"
			update 2 1 3 3
			tick 4
		} | kdt-rate | holds 'map(.value) == [17, null, 3, 3] and (.[0] | has("raw") | not) and
			(.[1] | .quality == "source-sentinel" and .rawDelta == null and .raw[1][:4] == $f)' \
			--argjson f "[$fields]"
	done
}

@test "a sum beyond 63 bits is no value" {
	{
		update 1 0 '{"integer":"9223372036854775807"}' 1
		update 1 0 1 1
		tick 3
	} | kdt-rate | holds 'map(.quality) == ["source-sentinel", "candidate"]'
}

@test "the timer closes a slot once, no zero follows, and a late update is rejected" {
	out=$({
		update 2.1 0 10 10
		tick 3.59
		update 3.59 0 5 5
		tick 3.6
		update 3.7 0 99 99
		for t in 4 5 6 7; do tick $t; done
	} | kdt-rate)
	same "$(shown '[.type, .value, .closedBy, .closedAtMono]' <<<"$out")" \
		'[["metric",15,"timer",3.6],["metric",15,"timer",3.6],["rejected",null,null,null]]'
}

@test "the time of the end record runs the timer too" {
	for case in '2.4 end' '2.5 timer'; do
		{
			update 1 0 10 10
			echo "{\"type\":\"end\",\"reason\":\"done\",\"hostMono\":${case% *}}"
		} | kdt-rate | holds 'map(.closedBy) == [$by, $by]' --arg by "${case#* }"
	done
}

@test "skipped slots give no record, are counted, and cannot be filled in later" {
	out=$({
		state device-net started
		update 4 2 1 1
		update 5 3 1 1
		update 9 7 1 1
		update 9 5 1 1
		tick 11
	} | kdt-rate)
	same "$(only net.send '[.slot, .skippedSlots, .value]' <<<"$out")" '[[2,2,1],[3,0,1],[7,3,1]]'
	same "$(shown 'select(.type == "rejected").seq' <<<"$out")" '[4]'
}

@test "flows that are announced and never counted give missing, once" {
	{
		flow 1 7 14
		sample device-net 1.2 '[0,[14,"en0"]]'
		tick 2.5
		tick 3
	} | kdt-rate | holds 'length == 2 and
		all(.quality == "missing" and .value == null and .slot == null and .closedBy == "timer")'
}

@test "an announcement before an update, or in an open slot, gives nothing of its own" {
	{
		flow 1 7 14
		update 2 0 5 5 7
		flow 2.5 8 14
		tick 3.5
		tick 4
	} | kdt-rate | holds 'map(.value) == [5, 5]'
}

@test "the slots on both sides of a drop are missing" {
	out=$({
		update 1 0 1 1
		update 2 1 1 1
		drop device-net
		update 3 2 1 1
		update 4 3 1 1
		update 5 4 1 1
		drop device-net
		update 5 4 1 1
		update 6 5 1 1
		drop kdebug
		tick 8
	} | kdt-rate | only net.send '.value // .quality')
	same "$out" '[1,"missing","missing",1,"missing",1]'
}

@test "sums are kept by interface, and --exclude-interface leaves one out with its faults" {
	traffic() {
		flow 0 1 14
		flow 0 2 20
		flow 0 3 3
		update 1 0 1000 10 1
		update 1 0 200 null 2
		update 1 0 30 10 3
		update 1 0 4 10 99
		sample device-net 1 '[0,[14,"en0"]]'
		sample device-net 1 '[0,[20,"utun4"]]'
		tick 3
	}
	traffic | kdt-rate | holds 'map(.value) == [1234, null] and
		.[0].byInterface == {en0: 1000, utun4: 200, "#3": 30, unknown: 4}'
	traffic | kdt-rate --exclude-interface utun4 | holds 'map(.value) == [1034, 30]'
	traffic | kdt-rate --exclude-interface utun4 --exclude-interface en0 | holds '.[0].value == 34'
}

@test "a restart begins the slots again, and a stop leaves the open one unfinished" {
	out=$({
		update 1 8 1 1
		state device-net stopped
		tick 5
		state device-net started
		update 6 -1 9 9
		tick 6
		update 7 0 2 2
		for t in 7 8 9; do tick $t; done
	} | kdt-rate | only net.send '[.slot, .value // .quality]')
	same "$out" '[[8,"missing"],[-1,"warmup"],[0,2]]'
}

@test "messages of unknown shape are rejected, the good ones count, and no zero appears" {
	odd=('[3,[1]]' '{"a":1}' '[2,{}]' '[2]' '7' '[0,[]]' '[1,[1,2]]'
		'[2,[1,"5",1,5,0,0,0,0,0,1,0]]' '[2,[1,5,1,5,0,0,0,0,0,1,null]]'
		'[2,[1,5,1,5,0,0,0,0,0,1,-2]]')
	out=$({
		update 1 0 4 4
		for value in "${odd[@]}" null; do sample device-net 1 "$value"; done
		update 1 0 4 4
		tick 3
	} | kdt-rate)
	same "$(shown 'select(.type == "metric") | .value, .rejectedMessages' <<<"$out")" '[8,10,8,10]'
	same "$(shown 'select(.type == "rejected").raw' <<<"$out")" "$(jq -cs . <<<"${odd[*]}")"
}

@test "an app at 1,000 B/s beside a daemon at 50,000: each scope has its own figure" {
	{
		target 812 1
		for t in 1 2; do
			sample process-net $t "$(row 812 $t 0 1000)"
			update $t $((t - 2)) 0 1000 1
			update $t $((t - 2)) 0 50000 2
		done
		tick 4
	} | kdt-rate | holds 'map(select(.metric == "net.receive" and .value) | [.scope, .app, .value])
		== [["process", "com.example.shop", 1000], ["device", null, 51000]]'
}
