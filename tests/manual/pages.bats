#!/usr/bin/env bats
# The commands in each program's page, run as they stand against the simulated phone.

load ../helpers/common
load ../helpers/phone
load ../helpers/stacks
load ../helpers/examples

# The files that the examples read: all are one simulated capture, or its launches.
setup_file() {
	mkdir "$BATS_FILE_TMPDIR/files"
	cd "$BATS_FILE_TMPDIR/files" || return
	phone_start --speed 20 --daemons 5 --use scroll,hang
	kdt-tap --launch com.example.shop --preset profile --cooldown 0 >profile.ndjson
	kdt-tap -a com.example.shop --preset runtime -s kdebug,process-net -d 1 --poll 0.1 >run.ndjson
	for build in old new; do
		kdt-tap --launch com.example.shop -n 6 --cooldown 0 --label build=$build | kdt-decode | kdt-phases
	done >launches.ndjson
	phone_stop
	cp profile.ndjson capture.ndjson
	cp profile.ndjson calls.ndjson
	cat profile.ndjson run.ndjson >day.ndjson
	zstd -q day.ndjson
	cp launches.ndjson release.ndjson
	mkdir build nightly
	jq -cs 'range(8) as $night | .[] | .hostTime += $night * 86400 | .total.ms *= 1 + (if $night < 4 then 1 else 0 end) / 10' \
		launches.ndjson >nightly/all.ndjson
	python3 -m phone --dir offline --write-trace trace.bin
	PYTHONPATH=$TESTS/helpers:$TESTS python3 -c 'import bundle; bundle.write("Launch.trace", *bundle.launch())'
}

setup() {
	use_stand_ins
	cp -R "$BATS_FILE_TMPDIR"/files/* .
	stand_in ideviceinstaller true
	stand_in vi true
}

teardown() {
	phone_stop
}

# works PROGRAM [PHONE-SWITCH...]: each example succeeds, and prints a result or writes a file.
works() {
	local examples example count=0
	mapfile -d '' examples < <(blocks "$1.1")
	for example in "${examples[@]}"; do
		# The other blocks are output.
		[[ $example =~ ^(kdt|for|mkfifo)[-\ ] ]] || continue
		if [ -z "${PHONE_PID:-}" ] && [[ $example =~ kdt-tap|kdt\ (launch|profile|watch) ]]; then
			example_phone --speed 20 --noise 0.5 --running com.example.shop --use scroll "${@:2}"
			cp "${PHONE_DIR:?}/pair-record.plist" phone.plist
		fi
		echo "$example"
		touch -t 200001010000 ./*
		# `head` may end a pipeline with SIGPIPE.
		bash -eo pipefail -c "${example//| head/| sed -n 1,10p}"$'\nwait' >bin/out 3>&-
		grep -qvxE 'null|\[null.*' bin/out || find . -maxdepth 1 -type f -size +0 -mtime -1 | grep -q .
		count=$((count + 1))
	done
	((count > 0))
}

@test "the examples of kdt(1) work" {
	works kdt
}

@test "the examples of kdt-attrib(1) work" {
	works kdt-attrib
}

@test "the examples of kdt-decode(1) work" {
	works kdt-decode
}

@test "the examples of kdt-frames(1) work" {
	works kdt-frames
}

@test "the examples of kdt-gpu(1) work" {
	works kdt-gpu
}

@test "the examples of kdt-life(1) work" {
	example_phone --running com.example.shop
	{ phone_wait_log '.selector == "runningProcesses"' 2 && phone_send 'kill com.example.shop'; } 3>&- &
	export LASTS=4
	works kdt-life
}

@test "the examples of kdt-phases(1) work" {
	works kdt-phases
}

@test "the examples of kdt-rate(1) work" {
	works kdt-rate
}

@test "the examples of kdt-report(1) work" {
	works kdt-report
}

@test "the examples of kdt-spans(1) work" {
	works kdt-spans
}

@test "the examples of kdt-stacks(1) work" {
	works kdt-stacks
}

@test "the examples of kdt-stats(1) work" {
	export LASTS=3
	works kdt-stats
}

@test "the examples of kdt-tap(1) work" {
	works kdt-tap --link both --mark ready=50 --restart-seconds 2
}

@test "every program's page has a case here" {
	same "$(sed -n 's/^\tworks \([a-z-]*\).*/\1/p' "$BATS_TEST_FILENAME" | sort)" "$(echo kdt && programs)"
}
