# Simulated records as kdt-phases writes them, for the tests of kdt-stats.
# shellcheck disable=SC2034 # the test files use the variable

# launches BUILD TOTALS [JQ-EDIT]: a launch for each of the jq values TOTALS; null is a lost total.
# All that is over 100 ms falls in staticRuntime.
launches() {
	# shellcheck disable=SC2016 # jq's variables
	jq -cn --arg build "$1" "[$2]"' | to_entries[] | .value as $ms |
		def took(ms): {quality: "candidate", ms: ms};
		def lost: {quality: "missing", ms: null, reason: "no-end"};
		def absent: {quality: "not-applicable", ms: null, reason: "not-observed"};
		{type: "launch", app: "com.example.shop", version: (if $build == "new" then "43" else "42" end), process: "Shop", run: (.key + 1),
		warmup: false, captureId: $build, labels: {build: $build, lab: "a"},
		device: {udid: "u1", model: "iPhone14,5", build: "20H19"},
		total: (if $ms then took($ms) else lost end),
		phases: {systemInterface: took(20), staticRuntime: took(($ms // 200) - 100),
			uikitInit: took(20), sceneCreation: took(10), willFinishLaunching: absent,
			didFinishLaunching: took(30), sceneWillConnect: took(5),
			sceneWillEnterForeground: absent, initialFrame: (if $ms then took(15) else lost end)},
		coverage: {measured: (if $ms then 7 else 6 end), requiredComplete: ($ms != null)},
		sourceQuality: {lossFree: true, deviceLostEventMarkerCount: 0, recordsPerSecond: 10000,
			preset: "light"}} | '"${3:-.}"
}

# the TYPE FILTER: the filter's outputs for the records of that type in $output, as one array.
the() {
	# shellcheck disable=SC2154 # set by run
	jq -cs "map(select(.type == \"$1\") | $2)" <<<"$output"
}

# A jq edit that makes each launch with no total one that hung.
HUNG='if .total.ms then . else .failed = true | .closeReason = "timeout" end'

# metrics CAPTURE NAME VALUES [JQ-EDIT]: a reading each second, from 1, for each of the jq values.
metrics() {
	# shellcheck disable=SC2016 # jq's variables
	jq -cn --arg capture "$1" --arg name "$2" "[$3]"' | to_entries[] |
		{type: "metric", metric: $name, scope: "process", app: "com.example.shop", pid: 400,
		value, unit: "x", quality: (if .value then "candidate" else "missing" end),
		hostMono: (.key + 1), captureId: $capture, device: {model: "iPhone14,5"}, labels: {}} | '"${4:-.}"
}

# extent CAPTURE SECONDS
extent() {
	echo "{\"type\":\"extent\",\"seconds\":$2,\"captureId\":\"$1\",\"device\":{\"model\":\"iPhone14,5\"},\"labels\":{}}"
}

# experiment SCRIPT ARGUMENT...: one of the seeded experiments in tests/stats.
experiment() {
	python3 "$TESTS/stats/$1.py" "${@:2}"
}
