#!/usr/bin/env bats
# kdt-rate: the network rates of a process.
# shellcheck disable=SC2016 # jq has variables too
load ../helpers/common
load ../helpers/samples

# reply MONO ROW-ARGUMENT...
reply() {
	sample process-net "$1" "$(row "${@:2}")"
}

@test "three rows from a real phone give its rates, by delta and by counter" {
	# The doubles that the phone sent, which were published as Unix times.
	t() { jq -n "$1 - 978307200"; }
	out=$({
		capture
		target 746 1
		reply 1 746 "$(t 1791721927.824455)" 2010235 21333 89982021 646407
		reply 2 746 "$(t 1791721928.901769)" 125993 5912 90108014 652319
		reply 3 746 "$(t 1791721929.965210)" 91999 5912 90200013 658231
	} | kdt-rate)
	same "$(only net.send '.value | values | . * 100 | round / 100' <<<"$out")" '[116951.06,86510.67]'
	same "$(only net.send '.windowSeconds | values | . * 1e6 | round' <<<"$out")" '[1077314,1063441]'
	holds 'all(.value == .counterValue)' <<<"$out"
	holds '.[2] | del(.value, .counterValue, .windowSeconds, .sourceTimestampCocoaSeconds) == {
		type: "metric", metric: "net.send", source: "process-net", scope: "process",
		unit: "bytes/s", quality: "candidate", formula: "source-interval-rate",
		sourceField: "net.tx.bytes.delta", rawDelta: 125993, counterDelta: 125993,
		follows: "com.example.shop", appState: "running",
		app: "com.example.shop", pid: 746, generation: 1, seq: 2, previousSeq: 1,
		hostTime: 1798190002, hostMono: 2,
		captureId: "c1", device: {model: "iPhone14,5"}, labels: {build: "7"}}' <<<"$out"
}

@test "in a real phone's rows, the counter has the short flows that the delta missed" {
	{
		reply 1 82349 813414727.824455 0 0 4832421 87160
		reply 2 82349 813414728.901769 0 0 4834019 87224
		reply 3 82349 813414729.965210 0 0 4835619 87288
		reply 4 0 813414727.824455 31782 2054816 2530593 110158504
		reply 5 0 813414728.901769 7761 128555 2540434 110290651
	} | kdt-rate | holds 'map(select(.value)) | all(.formula == "source-counter-rate") and
		map([.rawDelta, .deviceDelta, (.value | round)]) == [[1598, 0, 1483], [64, 0, 59],
			[1600, 0, 1505], [64, 0, 60], [9841, 7761, 9135], [132147, 128555, 122663]]'
}

@test "a step of the phone's wall clock costs one rate, and a late or repeated row none" {
	rates() {
		local mono=0 time
		for time; do reply $((++mono)) 812 "$time" 1000 0; done |
			kdt-rate | only net.send '.value // .reason'
	}
	same "$(rates 10 11 12 73 74)" '["first-row",1000,1000,"clock-step",1000]'
	same "$(rates 10 11 12 12.5 13.5)" '["first-row",1000,1000,"clock-step",1000]'
	same "$(rates 10 11 11 13)" '["first-row",1000,"time-did-not-advance",500]'
	# The host stands still for 3 s. A reply is of the request before, so the long window comes late.
	for pair in '1 10' '2 11' '6 12' '7 16'; do
		reply "${pair% *}" 812 "${pair#* }" 1000 0
	done | kdt-rate | only net.send .value | holds '. == [[null, 1000, 1000, 250]]'
}

@test "a row that covers 19 minutes and arrives after 2 s is divided by 19 minutes" {
	{
		reply 1 812 1000 5 5
		reply 3 812 2140 0 4920240000
	} | kdt-rate | holds '.[3] | .value == 4316000 and .windowSeconds == 1140'
}

@test "a wrapped delta voids its own direction alone, and stays visible" {
	for wrapped in '{"integer":"18446744073709551000"}' '{"integer":"9223372036854775808"}' -616; do
		{
			reply 1 812 10 1 1 1000 1000
			reply 2 812 12 "$wrapped" 500 384 1500
		} | kdt-rate | holds '.[2:] | map([.quality, .value, .counterValue, .rawDelta]) == [
			["source-sentinel", null, null, ($w | .integer? // .)],
			["candidate", 250, 250, 500]]' --argjson w "$wrapped"
	done
}

@test "the largest valid delta is a rate, and keeps all its digits" {
	{
		reply 1 812 10 1 1
		reply 2 812 11 '{"integer":"9223372036854775807"}' null
	} | kdt-rate | holds '.[2:] | map([.quality, .rawDelta]) ==
		[["candidate", "9223372036854775807"], ["missing", null]]'
}

@test "empty, another pid, a row, the same row, a later row with no bytes" {
	out=$({
		target 812 1
		sample process-net 0 null
		reply 1 99 5 7 7
		reply 2 812 10 40 40
		reply 3 812 10 40 40
		reply 4 812 11 0 0
	} | kdt-rate)
	same "$(only net.send '[.quality, .value]' <<<"$out")" \
		'[["warmup",null],["invalid-window",null],["candidate",0]]'
	holds 'map(select(.type == "rejected") | [.seq, .raw["99"].pid]) == [[2, 99]]' <<<"$out"
}

@test "a clock that steps back costs one row" {
	out=$({
		reply 1 812 100 1 1
		reply 2 812 40 10 10
		reply 3 812 42 10 10
	} | kdt-rate | only net.send '[.quality, .windowSeconds, .value]')
	same "$out" '[["warmup",null,null],["invalid-window",-60,null],["candidate",2,5]]'
}

@test "a new generation, a drop, a restart and a new capture each bring a warm-up" {
	for break in 'target 812 2' 'drop process-net' 'state process-net started' 'capture c2'; do
		out=$({
			target 812 1
			reply 1 812 1 8 8
			reply 2 812 2 8 8
			$break
			reply 3 812 4 8 8
			reply 7 812 8 8 8
		} | kdt-rate | only net.send '.value // .quality')
		same "$break $out" "$break "'["warmup",8,"warmup",2]'
	done
}

@test "what happens to another source, or a repeated target, brings none" {
	{
		target 812 1
		reply 1 812 1 8 8
		drop kdebug
		state gpu started
		target 812.0 1
		reply 2 812 2 8 8
	} | kdt-rate | holds '.[2].value == 8'
}

@test "a row lost in a damaged line lends its window to no other" {
	run --separate-stderr -3 kdt-rate <(
		reply 1 812 1 8 8
		reply 2 812 2 8 8 >/dev/null
		echo '{"type":"sample","source":"proc'
		reply 3 812 3 8 8
		reply 4 812 4 8 8
	)
	same "$(only net.send '.value // .quality' <<<"$output")" '["warmup","warmup",8]'
}

@test "pid 400 exits, a daemon takes it, the app returns as 512" {
	out=$({
		target 400 1
		reply 1 400 1 10 10
		reply 2 400 2 10 10
		target null 1
		reply 3 400 3 9000 9000
		target 512 2
		reply 4 400 4 9000 9000
		reply 5 512 5 20 20
		reply 6 512 6 20 20
	} | kdt-rate)
	same "$(only net.send '[.pid, .generation, .value]' <<<"$out")" \
		'[[400,1,null],[400,1,10],[512,2,null],[512,2,20]]'
	same "$(shown 'select(.type == "rejected").seq' <<<"$out")" '[3,4]'
}

@test "the host's clock serves only rows with no time, and no window mixes the two" {
	out=$({
		reply 1 812 - 8 8
		reply 3 812 - 8 8
		reply 4 812 50 8 8
		reply 9 812 51 8 8
		reply 10 812 - 8 8
	} | kdt-rate)
	same "$(only net.send '[.quality, .value]' <<<"$out")" \
		'[["warmup",null],["candidate-host-window",4],["warmup",null],["candidate",8],["warmup",null]]'
	holds '.[2] | .formula == "host-interval-rate" and .sourceTimestampCocoaSeconds == null' <<<"$out"
}

@test "messages of unknown shape are rejected whole, and the good ones count" {
	odd=('"hello"' '[1,2]' '{"812":"x"}' '{"812":{"other":1}}' '{"k":0}')
	out=$({
		reply 1 812 1 8 8
		for value in "${odd[@]}"; do sample process-net 1 "$value"; done
		reply 2 812 2 8 8
	} | kdt-rate)
	same "$(only net.send '.value' <<<"$out")" '[null,8]'
	same "$(shown 'select(.type == "rejected").raw' <<<"$out")" "$(jq -cs . <<<"${odd[*]}")"
}

@test "a row with an unreadable time or delta is rejected, and the next is a warm-up" {
	for bad in '{"812":{"time":"noon","net.tx.bytes.delta":8}}' "$(row 812 2 '"8"' 8)"; do
		out=$({
			reply 1 812 1 8 8
			sample process-net 2 "$bad"
			reply 3 812 3 8 8
		} | kdt-rate | shown 'select(.metric != "net.receive") | .quality // .type')
		same "$out" '["warmup","rejected","warmup"]'
	done
}

@test "with no target, each pid has its own window, whatever the spelling of its key" {
	{
		sample process-net 1 "$(jq -cs add <<<"$(row 5 10 1 1) $(row 6 10 1 1)")"
		reply 2 5 11 30 30
		sample process-net 4 '{"6.0":{"time":{"cocoaSeconds":13},"net.tx.bytes.delta":3e1}}'
	} | kdt-rate | holds 'map(select(.metric == "net.send" and .value) | [.app, .pid, .value]) ==
		[[null, 5, 30], [null, 6, 10]]'
}

@test "a reply that could not be read does not halve the next rate" {
	# 100 B/s are sent throughout, and 7 B received in the last second alone.
	for odd in '"type":"sample","value":[1]' '"type":"sample","value":{"812":5}'; do
		out=$({
			reply 1 812 1 100 0 100 0
			echo "{$odd,\"source\":\"process-net\",\"seq\":$((++SEQ_process_net))}"
			reply 3 812 3 100 7 300 7
			reply 4 812 4 60 0 400 7
		} | kdt-rate | shown 'select(.seq > 2) | [.value // .reason, .counterValue]')
		same "$out" '[[100,100],[3.5,3.5],[100,100],[0,0]]'
	done
}

@test "nor does a reply that was rejected, which is loss" {
	out=$({
		reply 1 812 1 100 0 100 0
		echo "{\"type\":\"rejected\",\"source\":\"process-net\",\"seq\":$((++SEQ_process_net))}"
		reply 3 812 3 100 7 300 7
		reply 4 812 4 60 0 400 7
	} | kdt-rate | shown 'select(.seq > 2) | [.value // .quality, .counterValue]')
	same "$out" '[["warmup",null],["warmup",null],[100,100],[0,0]]'
}
