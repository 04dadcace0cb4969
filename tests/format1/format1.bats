#!/usr/bin/env bats
# A stored capture of every source gives its stored results, in this release and every later one.
# shellcheck disable=SC2016 # the dollars are jq's
load ../helpers/common

setup_file() {
	kdt-decode "$TESTS/format1/capture.ndjson" >"$BATS_FILE_TMPDIR/decoded"
}

setup() {
	cd "$TESTS/format1" || return
	DECODED=$BATS_FILE_TMPDIR/decoded
}

# changes STORED: a line for each stored field that the records on stdin lack, or give otherwise.
changes() {
	jq -rs --slurpfile stored "$1" '
		def changes($old; $at):
			if type == "object" and ($old | type) == "object" then
				($old | keys[]) as $key | "\($at).\($key)" as $there |
				if has($key) then .[$key] | changes($old[$key]; $there) else "\($there) is gone" end
			elif type == "array" and ($old | type) == "array" and length == ($old | length) then
				keys[] as $i | .[$i] | changes($old[$i]; "\($at)[\($i)]")
			elif . != $old then "\($at) was \($old | tojson[:200]), is \(tojson[:200])"
			else empty end;
		changes($stored; "")'
}

# gives STORED COMMAND...
gives() {
	[ -s "$1" ]
	"${@:2}" >"$BATS_TEST_TMPDIR/results"
	same "$(changes "$1" <"$BATS_TEST_TMPDIR/results")" ""
}

@test "the capture is whole, holds every source, and says that it is simulated" {
	holds '(map(select(.type == "capture")) | length == 3 and
			all(.format == 1 and .labels.phone == "simulated" and .device.model == "Simulated")) and
		map(select(.type == "end").reason) == ["done", "done", "done"] and
		(map(select(.type == "raw").source) | unique) ==
			["device-net", "gpu", "kdebug", "process-net", "proclist", "sysmon"]' <capture.ndjson
}

@test "it gives the stored launches, with and without kdt-attrib" {
	gives launches.ndjson kdt-phases --audit --why "$DECODED"
	gives launches.ndjson kdt-phases --audit --why <(kdt-attrib "$DECODED")
}

@test "it gives the stored metrics and lifecycle events" {
	for filter in rate gpu life; do
		gives $filter.ndjson kdt-$filter "$DECODED"
	done
}

@test "the stored launches give the stored summary, and every kind of report" {
	gives stats.ndjson kdt-stats launches.ndjson
	for format in text markdown html csv perfetto; do
		run -0 kdt-report --format $format {launches,stats,rate,gpu,life}.ndjson
		contains "$output" com.example.shop
	done
}

@test "a changed value, a lost null and a lost record are noticed; a new field is not" {
	same "$(jq '.new = 1 | .total.new = 1' launches.ndjson | changes launches.ndjson)" ""
	contains "$(jq '.phases.uikitInit.ms += 0.000001' launches.ndjson | changes launches.ndjson)" \
		"[0].phases.uikitInit.ms was"
	contains "$(jq 'del(.total.ms | nulls)' launches.ndjson | changes launches.ndjson)" \
		"[2].total.ms is gone"
	[ -n "$(tail -n +2 life.ndjson | changes life.ndjson)" ]
}

@test "the stored launches and their summary are the phone's truth" {
	holds 'def parts: .phases + {total};
		def near($true): (. - $true | fabs) < 0.001;
		($truth | map(select(.type == "launch"))) as $true |
		map(.pid) == ($true | map(.pid)) and
		map(.total.quality) == ["candidate", "candidate", "missing", "candidate"] and
		all([., $true] | transpose[]; (.[1] | parts) as $t | .[0] | parts | to_entries[] |
			.key as $key | .value.quality != "candidate" or (.value.ms | near($t[$key].ms))) and
		(.[3].why | (.phases.total.onCpu.ms | near($true[3].total.onCpuMs)) and
			(.initializers.items[0].ms | near($true[3].initializers | map(.ms) | max))) and
		($stats[0].total.median | near([$true[0, 1, 3].total.ms] | sort[1]))' \
		--slurpfile truth truth.ndjson --slurpfile stats stats.ndjson <launches.ndjson
}

@test "the stored metrics and events are the phone's truth" {
	cat rate.ndjson gpu.ndjson | holds '($truth[] | select(.type == "figures")) as $t |
		($t.gpu + {CoreAnimationFramesPerSecond: $t.fps[0]}) as $gpu |
		{"process net.receive": $t.app.rx, "process net.send": $t.app.tx,
			"device net.receive": ($t.app.rx + $t.daemon.rx),
			"device net.send": ($t.app.tx + $t.daemon.tx),
			"process disk.read": $t.app.diskBytesRead, "process disk.write": $t.app.diskBytesWritten,
			"process sched.contextSwitches": $t.app.ctxSwitch,
			"process sched.wakeups": $t.app.intWakeups, "process cpu.usage": $t.cpuPercent,
			"process memory.footprint": $t.footprint} as $rates |
		map(select(.value != null)) | (unique_by([.scope, .metric]) | length) == 20 and
		all(($rates["\(.scope) \(.metric)"] // $gpu[.sourceField]) as $true |
			(.value - $true | fabs) <= $true * 1e-6)' --slurpfile truth truth.ndjson
	holds '($truth | map(select(.type == "launch"))[-1].pid) as $pid |
		map([.event, .pid]) == [["observed-running", $pid], ["observed-background", $pid]]' \
		--slurpfile truth truth.ndjson <life.ndjson
}

# stored NAME [JQ-CONDITION]: the path of a plain copy of release 1.1's records, or of some of them.
stored() {
	zstd -dc "1.1/$1.zst" | jq -c "select(${2:-true})" >"$BATS_TEST_TMPDIR/$1"
	echo "$BATS_TEST_TMPDIR/$1"
}

@test "release 1.1's captures give the records and the launches that it stored" {
	gives "$(stored watch.decoded)" kdt-decode 1.1/watch.zst
	gives "$(stored launches.results)" kdt-phases <(kdt-decode 1.1/launches.zst)
}

@test "release 1.1's decoded records give the launch, stacks, spans and hangs that it stored" {
	profile=$(stored profile.decoded)
	gives "$(stored profile.results '.type == "launch"')" kdt-phases --why "$profile"
	gives "$(stored profile.results '.type == "span"')" kdt-spans "$profile"
	time='map(select(.type == "stack") | [.phase, .state, .samples, .ms]) | sort'
	same "$(kdt-phases --why -p "$profile" | kdt-stacks | jq -cs "$time")" \
		"$(jq -cs "$time" "$(stored profile.results)")"
	hangs='select(.type == "hang") | [.pid, .ms]'
	same "$(kdt-frames "$(stored watch.decoded)" | jq -c "$hangs")" \
		"$(jq -c "$hangs" "$(stored watch.results)")"
}

@test "release 1.1's results open whole, in every kind of report, and are judged alike" {
	for name in launches profile watch verdicts; do
		kdt-decode 1.1/$name.results.zst >"$BATS_TEST_TMPDIR/opened"
		same "$(changes "$(stored $name.results)" <"$BATS_TEST_TMPDIR/opened")" ""
		for format in text markdown html csv; do
			run --separate-stderr -0 kdt-report --format $format "$BATS_TEST_TMPDIR/opened"
			contains "$output" com.example.shop
			same "$stderr" ""
		done
	done
	run -1 kdt-report --verdict "$(stored verdicts.results)"
	run --separate-stderr -1 kdt-stats --compare build=old,new "$(stored launches.results)"
	shift='select(.type == "comparison") | [.verdict, .total.shiftMs, .total.p]'
	same "$(jq -c "$shift" <<<"$output")" "$(jq -c "$shift" "$(stored verdicts.results)")"
}
