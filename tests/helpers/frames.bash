# Traces of a running app, written out. A tick is a microsecond, and times are in ms.
# shellcheck disable=SC2034 # the test files use these
ZERO=10000000

# trace: turns lines of `MS WHAT [ARG...]` into a capture. The app is Shop, pid 812, thread 100.
#   swap, glass ID [SHOWN-MS], wake|sleep|main|commit [TID], role ROLE, clock, exec, exit, id ID [ARG0],
#   gap CAUSE FROM-MS, and a line of JSON as it is.
trace() {
	awk -v zero=$ZERO '
	function event(tid, id, a, b, d) {
		printf "{\"type\":\"kdebug\",\"ticks\":%.0f,\"tid\":%d,\"cpu\":%d,\"id\":\"0x%s\",", at, tid, tid ? 0 : 11, id
		printf "\"args\":[\"0x%x\",\"0x%x\",\"0x0\",\"0x%x\"]}\n", a, b, d
	}
	BEGIN {
		print "{\"type\":\"capture\",\"format\":1,\"captureId\":\"c1\",\"labels\":{\"build\":\"a\"}}"
		print "{\"type\":\"clock\",\"numer\":1000,\"denom\":1}"
		print "{\"type\":\"thread\",\"tid\":100,\"pid\":812,\"process\":\"Shop\"}"
		print "{\"type\":\"thread\",\"tid\":101,\"pid\":812,\"process\":\"Shop\"}"
		print "{\"type\":\"thread\",\"tid\":50,\"pid\":61,\"process\":\"SpringBoard\"}"
	}
	/^[{]/ { print; next }
	{ at = zero + $1 * 1000; tid = $3 ? $3 : 100 }
	$2 == "swap" { event(0, "31800318") }
	$2 == "glass" { event(0, "31800344", $3, 0, 5000000 + (NF > 3 ? $4 : $1) * 1000) }
	$2 == "wake" { event(tid, "2111000e", 1) }
	$2 == "sleep" { event(tid, "2111000d", 1) }
	$2 == "main" { event(tid, "21110009", 1, 1) }
	$2 == "commit" { event(tid, "31ca0006") }
	$2 == "role" { event(50, "262a0019", 812, 0, $3) }
	$2 == "exit" { event(100, "07000010", 812) }
	$2 == "exec" { event(100, "07000008", 812); event(100, "07010008", 1886349395) }
	$2 == "clock" { event(50, "2b65000c") }
	$2 == "id" { event(50, $3, $4) }
	$2 == "gap" { printf "{\"type\":\"gap\",\"cause\":\"%s\",\"fromTicks\":%.0f,\"toTicks\":%.0f}\n", $3, zero + $4 * 1000, at }
	END { print "{\"type\":\"end\",\"reason\":\"done\"}" }'
}

# swaps START FRAME-TIME...
swaps() {
	local at=$1 ms
	echo "$at swap"
	for ms in "${@:2}"; do
		echo "$((at += ms)) swap"
	done
}

# drawn START COUNT: frames of 20 ms that the main thread commits. The last is shown at START + 20 x COUNT.
drawn() {
	local at
	for ((at = $1; at < $1 + 20 * $2; at += 20)); do
		printf '%s\n' "$((at + 1)) wake" "$((at + 2)) main" "$((at + 4)) commit" "$((at + 5)) sleep" "$((at + 20)) swap"
	done
}

# Without the seconds of hangs, which have no `event` and another formula.
frames() {
	trace | kdt-frames --each "$@" | jq -c 'select(.formula != "run-loop")'
}

# values METRIC: a jq filter for its values, or the reasons for them.
values() {
	echo "map(select(.metric == \"frame.$1\") | .value // .reason)"
}

LONG='map(select(.type == "frame" and .ms > 84) | [.ms, .cause, .jank])'
HANGS='map(select(.type == "hang") | [.ms, .quality])'
