#!/usr/bin/env bats
# A capture that is cut or killed gives all that it held whole, and never passes for complete.
load ../helpers/common
load ../helpers/phone
load ../helpers/tap

# fails_to_the_end FILE: the last filter of each pipeline exits 3, with no pipefail.
fails_to_the_end() {
	local rest
	for rest in kdt-attrib 'kdt-attrib | kdt-phases' 'kdt-phases | kdt-stats' \
		'kdt-phases | kdt-stats | kdt-report' kdt-rate kdt-gpu kdt-life kdt-frames \
		kdt-spans 'kdt-phases -p | kdt-stacks' 'kdt-rate | kdt-report -f html'; do
		run -3 sh -c "kdt-decode $1 | $rest >/dev/null"
	done
}

# whole FILE: its lines that are whole.
whole() {
	jq -cR 'fromjson?' "$1"
}

# keeps_all FILE: it decodes as its whole lines do, and each closed window has its true launch.
keeps_all() {
	local loss='"damaged":true\|"cause":"input"'
	run -3 --separate-stderr kdt-decode "$1"
	echo "$output" >decoded
	same "$(tail -n 1 decoded | jq -r .reason)" truncated
	whole "$1" | exits 3 kdt-decode 2>/dev/null | grep -v "$loss" | cmp - <(grep -v "$loss" decoded | sed 's/"cutLine":true,//')
	run -3 --separate-stderr kdt-phases decoded
	same "$(count '.closeReason == "complete" and .total.quality == "candidate"' <<<"$output")" \
		"$(count '.type == "window" and .state == "close"' <"$1")"
}

has_lines() {
	[ "$(wc -l <capture)" -ge "$1" ]
}

@test "a capture of launches cut here and there fails the last filter of every pipeline" {
	fast_phone
	launch -n 2
	size=$(wc -c <capture)
	for bytes in "$(head -n 1 capture | wc -c)" $((size / 2)) $((size * 7 / 8)) $((size - 2)); do
		head -c "$bytes" capture >part
		keeps_all part
		fails_to_the_end part
	done
}

@test "kdt-tap killed while it starts, and at later moments" {
	fast_phone
	for moment in 1 3 8 20 45; do
		tap_start --launch "$SHOP" --cooldown 0 -n 1000
		wait_for has_lines "$moment"
		kill -KILL "$TAP"
		tap_exits 137
		keeps_all capture
		fails_to_the_end capture
	done
}

@test "kdt-tap killed at the head of a live pipeline: the results so far, and exit 3 at its end" {
	fast_phone
	mkfifo pipe
	kdt-tap --launch "$SHOP" --cooldown 0 -n 1000 >pipe 2>/dev/null 3>&- &
	TAP=$!
	tee capture <pipe 3>&- | kdt-decode 3>&- | kdt-phases 3>&- | kdt-stats >summary 3>&- &
	last=$!
	await as_captured '.state == "close"' 2
	kill -KILL "$TAP"
	status=0
	wait "$last" || status=$?
	same "$status" 3
	holds "map(select(.type == \"summary\").total.n) | .[0] >= $(count '.state == "close"' <capture)" <summary
}
