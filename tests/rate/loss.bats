#!/usr/bin/env bats
# kdt-rate: lost, damaged and repeated samples, and kdt's own traffic.
# shellcheck disable=SC2016 # jq has variables too
load ../helpers/common
load ../helpers/samples

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	CASES=$SHARED_DATA/../cases
}

# received SCOPE: each value of net.receive, or its quality.
received() {
	shown "select(.metric == \"net.receive\" and .scope == \"$1\") | .value // .quality"
}

# The values among them, each once.
distinct() {
	jq -c 'map(numbers | . * 1000 | round / 1000) | unique'
}

# sockaddr ADDRESS PORT
sockaddr() {
	python3 -c 'import base64, ipaddress, sys
a, port = ipaddress.ip_address(sys.argv[1]).packed, int(sys.argv[2]).to_bytes(2, "big")
data = b"\x10\x02" + port + a + bytes(8) if len(a) == 4 else b"\x1c\x1e" + port + bytes(4) + a + bytes(4)
print("{\"base64\":\"%s\"}" % base64.b64encode(data).decode())' "$@"
}

# connection SERIAL LOCAL REMOTE
connection() {
	sample device-net 0 "[1,[$2,$3,14,-2,0,0,$1,1]]"
}

@test "no line that is dropped, cut, damaged or repeated between two stages gives a wrong rate" {
	python3 -m helpers.gauge_loss 60
}

@test "a sample that is absent or cut is loss, whichever filters stand before" {
	need_data
	kdt-decode "$CASES/metrics.ndjson" >new
	jq -c 'del(.previousSeq, .lastSeq)' new >stored
	same "$(kdt-rate new | received process | distinct) $(kdt-rate new | received device | distinct)" \
		'[1000] [51000]'
	for file in new stored; do
		for case in 'process-net 6 process [1000]' 'device-net 13 device [51000]'; do
			read -r source seq scope true <<<"$case"
			line="/\"source\":\"$source\",\"seq\":$seq,/"
			sed "${line}d" $file | kdt-rate >absent
			sed "${line}s/\"value\".*//" $file | exits 3 kdt-gpu -p | kdt-rate >short
			for result in absent short; do
				same "$(received "$scope" <$result | distinct)" "$true"
				[ "$(received "$scope" <$result)" != "$(kdt-rate new | received "$scope")" ]
			done
		done
	done
}

@test "a damaged payload voids its slot, and a sample that repeats is used once" {
	need_data
	sed '/"source":"device-net","seq":13,/s/"data":"..../"data":"AAAA/' "$CASES/metrics.ndjson" |
		exits 3 kdt-decode | kdt-rate | received device >damaged
	same "$(distinct <damaged)" '[51000]'
	contains "$(cat damaged)" '"missing",51000'
	kdt-decode "$CASES/metrics.ndjson" >decoded
	sed '/"type":"sample","source":"device-net"/p' decoded | kdt-rate >twice
	same "$(received device <twice)" "$(kdt-rate decoded | received device)"
	holds 'map(select(.type == "rejected").reason) | unique | length == 1 and (.[0] | test("repeats"))' <twice
}

@test "with previousSeq, a sample of several lines is no loss, and only a mismatch is" {
	for case in '1 100' '2 "warmup"'; do
		out=$({
			sample process-net 1 "$(row 5 1 0 100)" | jq -c '.seq = 1 | .previousSeq = null'
			sample process-net 2 "$(row 5 2 0 100)" | jq -c ".seq = 4 | .previousSeq = ${case% *}"
		} | kdt-rate | received process)
		same "$out" "[\"warmup\",${case#* }]"
	done
}

@test "a slot's timer does not run while the host stands still" {
	out=$({
		tick 0.5
		tick 1
		update 1.1 0 0 50000
		tick 3.1
		update 3.1 0 0 1000
		for t in 3.5 4 4.5 5; do tick $t; done
	} | kdt-rate | only net.receive '[.value, .closedAtMono]')
	same "$out" '[[51000,5]]'
}

@test "a tick shows that a slot's last update is absent, before the timer closes it" {
	for case in '1 7' '2 "missing"'; do
		out=$({
			update 1 0 7 7
			echo "{\"type\":\"tick\",\"hostMono\":2.5,\"lastSeq\":{\"device-net\":${case% *}}}"
		} | kdt-rate | received device)
		same "$out" "[${case#* }]"
	done
}

@test "sysmon rows 5.5 s apart, with stalls between them, keep their baseline" {
	need_data
	same "$(kdt-decode "$CASES/slow-sysmon.ndjson" | kdt-rate | only disk.read '.value // .quality')" \
		'["warmup",4000,4000,4000]'
}

@test "the tunnel's traffic is left out, and over Wi-Fi just the flows that carry it" {
	phone=$(sockaddr 192.0.2.7 62078)
	flows=$(
		connection 1 "$(sockaddr fd58::1 5000)" "$(sockaddr fd58::2 6000)"
		connection 2 "$phone" "$(sockaddr ::ffff:192.0.2.20 51234)"
		connection 3 "$phone" "$(sockaddr 192.0.2.20 8080)"
		connection 4 "$phone" "$(sockaddr 192.0.2.21 51234)"
		for pair in 680000:1 700000:2 200:3 50:4; do update 1 0 "${pair%:*}" 0 "${pair#*:}"; done
		tick 3
	)
	carrier='carrierAddress: "192.0.2.20", carrierPorts: [7, 51234]'
	while read -r expected link; do
		same "$({ capture | jq -c "$link" && echo "$flows"; } | kdt-rate |
			only net.send '.value, .ownBytes')" "$expected"
	done <<-END
		[1380250,null] .
		[700250,680000] .tunnel = {hostAddress: null, deviceAddress: "fd58:0::1"}
		[250,1380000] .tunnel = {hostAddress: "fd58::2", deviceAddress: "fd58::1", $carrier}
		[680250,700000] .wifi = {$carrier}
		[null,null] empty
	END
}

@test "after a loss, a flow that was never described may be the tunnel's, or an excluded one" {
	traffic() {
		update 1 0 5 5
		drop device-net
		for slot in 1 2; do update $((slot + 1)) $slot 680000 5; done
		tick 5
	}
	last() {
		kdt-rate "$@" | only net.send '.value // .reason' | jq '.[-1]'
	}
	same "$({ capture && traffic; } | last)" 680000
	same "$({ capture | jq -c '.tunnel.deviceAddress = "fd58::1"' && traffic; } | last)" '"unknown-flow"'
	same "$({ capture && traffic; } | last --exclude-interface utun4)" '"unknown-flow"'
}

@test "a damaged line may be a slot's last update, until a sample or a tick tells that it is not" {
	damage='{"type":"sample","sou'
	while read -r expected after; do
		out=$({
			update 1 0 0 50000
			echo "$damage"
			eval "$after"
			tick 2.5
		} | exits 3 kdt-gpu -p | kdt-rate | received device)
		same "$out" "$expected"
	done <<-'END'
		["missing"] :
		[51000] update 1 0 0 1000
		[50000] echo '{"type":"tick","hostMono":2,"lastSeq":{"device-net":1}}'
	END
}

@test "in an archive whose ticks have no lastSeq, a quiet phone's last line is cut short" {
	need_data
	quiet() {
		awk '!(/"raw","source":"device-net"/ && ++n > 14)' "$CASES/metrics.ndjson"
	}
	same "$(quiet | kdt-decode | kdt-rate | received device)" '["warmup",51000,51000,51000,51000]'
	same "$(quiet | sed '/"device-net","seq":14,/s/"data".*//' | exits 3 kdt-decode | kdt-rate | received device)" \
		'["warmup",51000,51000,51000,"missing"]'
}

@test "in stored records, a source's first samples can be absent too" {
	out=$({
		update 1 0 0 50000 >/dev/null
		update 1 0 0 1000
		update 2 1 0 51000
		tick 4
	} | kdt-rate | received device)
	same "$out" '["missing",51000]'
}

@test "a drop that is cut short is loss, though seq has no hole" {
	out=$({
		sample process-net 1 "$(row 5 1 0 1000)"
		drop process-net | cut -c 1-20
		sample process-net 3 "$(row 5 3 0 1000)"
		sample process-net 4 "$(row 5 4 0 1000)"
	} | exits 3 kdt-rate | received process)
	same "$out" '["warmup","warmup",1000]'
}

@test "a flow whose description is rejected may be the tunnel's" {
	{
		capture | jq -c '.tunnel.deviceAddress = "fd58::1"'
		sample device-net 0 '[1,[1,2]]'
		update 1 0 680000 0
		tick 3
	} | kdt-rate | holds 'map(select(.metric == "net.send") | .value // .reason) == ["unknown-flow"]'
}

@test "after a hostMono that is too high, no timer closes a slot before its last update" {
	out=$({
		tick 0.5 && tick 900
		update 1 0 0 50000 && update 1 0 0 1000
		update 2 1 0 50000
	} | kdt-rate | received device)
	same "$out" '[51000,"missing"]'
}
