#!/usr/bin/env bats
# The simulated phone is the oracle of many other tests, so it has tests of its own.

load ../helpers/common
load ../helpers/phone

teardown() {
	phone_stop
}

check() {
	SHARED_DATA=$SHARED_DATA timeout 300 python3 -m unittest "phone.checks.$1"
}

@test "phone: its archives and DTX frames agree with real ones" {
	need_data
	check real_bytes
}

@test "phone: its truth follows from its trace" {
	check traces
}

@test "phone: its samples give its functions' true times" {
	check stacks
}

@test "phone: its running app has the frames, log, battery and end that it says" {
	check runtime
}

@test "phone: its services have their quirks and their true figures" {
	check services
}

@test "phone: its README names every switch and command" {
	check switches
}

@test "phone: a command takes effect, or says why not" {
	phone_start
	phone_send 'open com.example.shop 512'
	holds 'map(select(.type == "launch").pid) == [512]' <"$PHONE_DIR/truth.ndjson"
	run -1 phone_send 'kill com.example.plain'
	contains "$output" "com.example.plain is not running"
}

@test "phone: it ends when its parent does" {
	# shellcheck disable=SC2016,SC2034 # the inner shell expands it; phone_start reads it
	PHONE_WRAPPER=(sh -c '"$@" & wait' sh)
	phone_start
	kill "$PHONE_PID"
	wait_for test ! -e "$PHONE_DIR/ready"
}

@test "flags in a DTX message's type are passed over" {
	python3 - <<-'EOF'
		from phone import dtx
		sent = dtx.pack(dtx.Message(1, 0, 0, 1, dtx.CALL | 0x1000, b"", b"x"))
		assert [message.kind for message in dtx.Parser().feed(sent)] == [dtx.CALL]
	EOF
}
