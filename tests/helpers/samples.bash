# Simulated records as kdt-decode writes them, for the tests of kdt-rate, kdt-gpu and kdt-life.

# capture [ID]
capture() {
	printf '{"type":"capture","format":1,"captureId":"%s","mode":"passive-observation",' "${1:-c1}"
	echo '"device":{"model":"iPhone14,5"},"labels":{"build":"7"},"hostMono":0}'
}

clock() {
	echo '{"type":"clock","numer":125,"denom":3}'
}

# state SOURCE STATE [CONFIG]
state() {
	printf '{"type":"source","source":"%s","state":"%s","config":%s}\n' "$1" "$2" "${3:-null}"
}

# target PID GENERATION [PATH]
target() {
	printf '{"type":"target","app":"com.example.shop","path":"%s","pid":%s,"generation":%s}\n' \
		"${3:-/private/var/containers/Bundle/Application/A1/Shop.app}" "$1" "$2"
}

# sample SOURCE MONO VALUE; each source's seq counts up within one shell.
sample() {
	local counter=SEQ_${1/-/_}
	# shellcheck disable=SC2004 # it holds the name of the variable that counts
	printf '{"type":"sample","source":"%s","seq":%s,"hostTime":%s,"hostMono":%s,"value":%s}\n' \
		"$1" "$((++$counter))" "$((1798190000 + ${2%.*}))" "$2" "$3"
}

# drop SOURCE
drop() {
	printf '{"type":"drop","source":"%s","messages":1,"bytes":400}\n' "$1"
}

# tick MONO
tick() {
	printf '{"type":"tick","hostMono":%s}\n' "$1"
}

# row PID TIME SENT RECEIVED [TOTAL-SENT TOTAL-RECEIVED]: a process-net reply. TIME may be "-".
row() {
	local time=",\"time\":{\"cocoaSeconds\":$2}" totals=
	[ "$2" != - ] || time=
	[ -z "${5:-}" ] || totals=",\"net.tx.bytes\":$5,\"net.rx.bytes\":$6"
	printf '{"%s":{"pid":%s,"net.tx.bytes.delta":%s,"net.rx.bytes.delta":%s%s%s}}' \
		"$1" "$1" "$3" "$4" "$time" "$totals"
}

# update MONO SLOT SENT RECEIVED [SERIAL]: a device-net sample.
update() {
	sample device-net "$1" "[2,[1,$4,1,$3,null,null,null,0.02,0.02,${5:-1},$2]]"
}

# shown FILTER: the filter's outputs for each record on stdin, in one compact array.
shown() {
	jq -cs "map($1)"
}

# only METRIC FILTER: the same for the records of one metric.
only() {
	shown "select(.metric == \"$1\") | $2"
}
