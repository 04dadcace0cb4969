#!/usr/bin/env bats
# kdt(5) against the records that the programs write.

load ../helpers/common
load ../helpers/phone
load ../helpers/samples
load ../helpers/decode
load ../helpers/tunnel
load ../helpers/records

PAGE=$ROOT/man/kdt.5

fields() {
	python3 "$TESTS/manual/fields.py" "$@"
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	phone_stop
}

@test "kdt(5) has an example of every type of record, and each fits its list" {
	same "$(fields "$PAGE" | sort)" \
		"$(sed -n 's/^\tROW([A-Z]*, "\([a-z]*\)".*/\1/p' "$ROOT/common/schema/record.h" | sort)"
}

@test "every field that is written is in kdt(5) with its type, and every one there is written" {
	records_of_launches
	records_of_gauges
	records_of_files
	fields "$PAGE" ./*.out
}

@test "a field that is new, absent, of another type or never written is found" {
	echo '{"type":"thread","tid":1.5,"process":null,"colour":"red"}' >odd
	run -1 fields "$PAGE" odd
	contains "$output" "thread.colour is written, and not listed"
	contains "$output" "thread.pid is absent"
	contains "$output" "thread.tid is not always integer"
	contains "$output" "gap.cause is listed, and not written"
}
