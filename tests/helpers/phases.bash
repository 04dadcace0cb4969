# Decoded records for small launches. A tick is a microsecond, and times are given in ms after
# the exec. The app is Shop, pid 812, and its main thread is 100.
# shellcheck disable=SC2016,SC2034 # jq's variables, and those that the test files use
ZERO=10000000
# From the times in `launch`: 31-1, 45-31, 85-50, 1+2+3+4+5, 90-86, 192-92, 207-195, 213-211, 240-218.
TRUE_PHASES='[30,14,35,15,4,100,12,2,22]'
TRUE_TOTAL=239

opening() {
	echo '{"type":"capture","format":1,"captureId":"c1","mode":"passive-observation","device":{"ios":"17.0"},"labels":{"build":"a"}}'
	echo '{"type":"clock","numer":1000,"denom":1}'
}

closing() {
	echo '{"type":"end","reason":"done"}'
}

# event MS TID ID [ARG...]; CPU in the environment picks the core.
event() {
	printf '{"type":"kdebug","ticks":%d,"tid":%d,"cpu":%d,"id":"0x%08x","code":%d,"func":%d,"args":["0x%x","0x%x","0x%x","0x%x"]}\n' \
		$((ZERO + $1 * 1000)) "$2" "${CPU:-0}" $(($3)) $((($3 >> 2) & 0x3fff)) $(($3 & 3)) \
		$((${4:-0})) $((${5:-0})) $((${6:-0})) $((${7:-0}))
}

# named MS TID ID NAME: a string record.
named() {
	local words
	read -ra words <<<"$(printf '%-32s' "$4" | head -c 32 | tr ' ' '\0' | od -An -v -tx8 -w32)"
	event "$1" "$2" "$3" "0x${words[0]}" "0x${words[1]}" "0x${words[2]}" "0x${words[3]}"
}

# exec_of MS TID PID NAME
exec_of() {
	event "$1" "$2" 0x07000008 "$3"
	named "$1" "$2" 0x07010008 "$4"
}

# switch_to MS TID PID
switch_to() {
	event "$1" "$2" 0x25010014 "$2" "$3"
}

# uikit MS CODE [TID]
uikit() {
	event "$1" "${3:-100}" $((0x2b870000 + $2 * 4)) 0x32
}

# commit MS [TID]
commit() {
	event "$1" "${2:-100}" 0x31ca0006
}

# loss FROM TO: a marker, and the gap that kdt-decode puts before it.
loss() {
	echo "{\"type\":\"gap\",\"cause\":\"device\",\"fromTicks\":$((ZERO + $1 * 1000)),\"toTicks\":$((ZERO + $2 * 1000))}"
	event "$2" 0 0x07020008
}

# launch [OMITTED...]: exec, dyld, dyld2, libsystem, main, a UIKit code, or frame.
launch() {
	local omitted=" $* " step
	[[ $omitted == *" exec "* ]] || exec_of 0 100 812 Shop
	for step in dyld:1:0x1f070034 dyld2:2:0x1f070034 libsystem:31:0x2bdc0010 main:45:0x1f070006; do
		IFS=: read -r name ms id <<<"$step"
		[[ $omitted == *" $name "* ]] || event "$ms" 100 "$id" 10
	done
	for step in 90:50 21:85 23:86 24:90 25:92 26:192 300:195 301:207 312:211 313:213 12:218; do
		[[ $omitted == *" ${step%:*} "* ]] || uikit "${step#*:}" "${step%:*}"
	done
	[[ $omitted == *" frame "* ]] || commit 240
}

# Puts the events and gaps on stdin in order of time.
in_order() {
	jq -cs 'sort_by(.ticks // .toTicks)[]'
}

# Makes a whole capture of them.
captured() {
	opening
	in_order
	closing
}

# windowed [REASON]: the same, as a controlled launch.
windowed() {
	opening
	echo '{"type":"target","app":"com.example.shop","version":"42","path":"/Apps/Shop.app","pid":null}'
	echo "{\"type\":\"window\",\"state\":\"open\",\"run\":1,\"app\":\"com.example.shop\",\"warmup\":false,\"ticks\":$((ZERO - 5000)),\"hostTime\":1798190000.5}"
	in_order
	echo "{\"type\":\"window\",\"state\":\"close\",\"run\":1,\"pid\":812,\"reason\":\"${1:-complete}\"}"
	closing
}

# tick SECONDS
tick() {
	echo "{\"type\":\"tick\",\"hostMono\":$1}"
}

# later MS [TID PID]: the launch on stdin, moved in time and to another process.
later() {
	jq -c --argjson ms "$1" --argjson tid "${2:-100}" --arg pid "$(printf 0x%x "${3:-812}")" \
		'.ticks += $ms * 1000 | .tid = $tid | if .id == "0x07000008" then .args[0] = $pid else . end'
}

# log_mark MS NAME [PID]: an app's log line, as kdt-decode gives it.
log_mark() {
	jq -nc --argjson ticks $((ZERO + $1 * 1000)) --arg name "$2" --argjson pid "${3:-812}" \
		'{type: "mark", $name, $ticks, $pid, tid: 100, from: "log"}'
}

# phases [OPTION...]: also checks that kdt-attrib changes nothing.
phases() {
	local input=$BATS_TEST_TMPDIR/input plain
	cat >"$input"
	plain=$(kdt-phases "$@" "$input")
	same "$(kdt-attrib "$input" | kdt-phases "$@")" "$plain" || return
	echo "$plain"
}
