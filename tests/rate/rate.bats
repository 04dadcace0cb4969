#!/usr/bin/env bats
# What kdt-rate, kdt-gpu and kdt-life do alike, as filters.
# shellcheck disable=SC2016 # jq has variables too
load ../helpers/common
load ../helpers/samples

# A simulated capture of every source, with awkward times and sizes.
mixed() {
	local t
	capture "$1"
	clock
	state sysmon started '{"procAttrs":["pid","ctxSwitch"]}'
	target 812 1
	for t in 1 2 3 4 5 6; do
		sample process-net "$t" "$(row 812 "81341472$t.$((t * 137911))" $((t * 7919)) "$t")"
		update "$t.25" $((t - 2)) $((t * 104729)) "$t"
		sample sysmon "$t.5" "[{\"EndMachAbsTime\":$((t * t * 7654321)),\"Processes\":{\"812\":[812,$((t ** 3))]}}]"
		sample gpu "$t.6" "{\"Device Utilization %\":$t}"
		sample proclist "$t.7" "[{\"pid\":$((812 + t / 4)),\"bundleIdentifier\":\"com.example.shop\"}]"
	done
	echo '{"type":"end","reason":"done","hostMono":7}'
}

chain() {
	kdt-rate -p | kdt-gpu -p | kdt-life -p
}

@test "every rate can be recomputed from its own record, and traced by seq" {
	mixed c1 | kdt-rate -p | holds 'map(select(.type == "sample")) as $samples |
		map(select(.type == "metric" and .value)) | length == 23 and all(
			.value == .rawDelta / .windowSeconds and (. as $metric |
			[$samples[] | select([.source, .seq] == [$metric.source, $metric.seq]) |
			(.source == "sysmon" or any(.value | ..; . == $metric.rawDelta))] == [true]))'
}

@test "-p chains the filters: the input is kept, and each adds what it gives alone" {
	input=$(mixed c1)
	out=$(chain <<<"$input")
	holds 'map(.source // .type | select(. == "gpu" or . == "life")) | length == 14' <<<"$out"
	same "$(grep -Ev '^\{"type":"(metric|life)"' <<<"$out")" "$input"
	# kdt-life counts crashes only with -p.
	same "$(grep -E '^\{"type":"(metric|life)"' <<<"$out" | grep -v app.crashes | sort)" \
		"$(for filter in kdt-rate kdt-gpu kdt-life; do $filter <<<"$input"; done | sort)"
}

@test "captures concatenate, with no state carried from one to the next" {
	for filter in kdt-rate kdt-gpu kdt-life; do
		first=$(mixed c1 | sed '$d')
		second=$(mixed c2)
		same "$($filter <<<"$first"$'\n'"$second")" "$($filter <<<"$first" && $filter <<<"$second")"
		$filter <<<"$second" | holds 'length > 0 and
			all(.captureId == "c2" and .device.model == "iPhone14,5" and .labels.build == "7")'
	done
}

@test "the spelling of the input does not matter" {
	for filter in kdt-rate kdt-gpu kdt-life; do
		same "$(mixed c1 | jq -S . | sed $'s/$/\r/' | $filter | jq -cS .)" "$(mixed c1 | $filter | jq -cS .)"
		mixed c1 | $filter | holds 'map(select(.value or .event)) | length == {"kdt-rate": 23, "kdt-gpu": 6, "kdt-life": 2}[$f]' --arg f $filter
	done
}

@test "a failed capture, and what an earlier stage rejected, reach the end of the chain" {
	input='{"type":"rejected","source":"gpu","reason":"x","raw":1}
{"type":"end","reason":"error","error":{"kind":"disconnected","message":"gone"},"told":true}'
	for filter in kdt-rate kdt-gpu kdt-life; do
		run --separate-stderr -4 $filter <<<"$input"
		same "$output" "$input"
	done
}

@test "a result leaves the chain at once while the input stays open" {
	mkfifo "$BATS_TEST_TMPDIR/in"
	chain <"$BATS_TEST_TMPDIR/in" >"$BATS_TEST_TMPDIR/out" 3>&- &
	exec 5>"$BATS_TEST_TMPDIR/in"
	sample gpu 1 '{"Device Utilization %":9}' >&5
	wait_for grep -q '"gpu.device"' "$BATS_TEST_TMPDIR/out"
	update 1 0 5 5 >&5
	tick 2.5 >&5
	wait_for grep -q '"closedBy":"timer"' "$BATS_TEST_TMPDIR/out"
	exec 5>&-
	wait $!
}

@test "awkward values anywhere give no crash, and no value without its quality" {
	for filter in kdt-rate kdt-gpu kdt-life; do
		mixed c1 | python3 "$TESTS/helpers/mutate.py" 40 $filter
	done
}

@test "wrong usage is exit 2" {
	run -2 kdt-rate --pid shop
	run -2 kdt-rate --timebase 125
	run -2 kdt-gpu --app x
	run -2 kdt-life --app ''
}

@test "memory levels off over short-lived flows, and a busy old flow keeps its interface" {
	awk 'function say(value) { print "{\"type\":\"sample\",\"source\":\"device-net\",\"value\":" value "}" }
	BEGIN {
		say("[0,[14,\"en0\"]]")
		for (i = 0; i < 300000; i++) {
			say("[1,[0,0,14,-2,0,0," i ",1]]")
			if (i % 10000 == 0)
				say("[2,[1,5,1,5,0,0,0,0,0,0," i / 10000 "]]")
		}
	}' | within_memory 16000 kdt-rate | holds 'length == 60 and all(.byInterface == {en0: 5})'
}
