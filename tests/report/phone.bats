#!/usr/bin/env bats
# kdt-report at the end of whole pipelines, against what the simulated phone knows to be true.
# shellcheck disable=SC2016 # the dollars are jq's
load ../helpers/report
load ../helpers/phone

teardown() {
	phone_stop
}

@test "a launch's true phases and its slow initializer reach the report" {
	phone_start --speed 20 --daemons 0 --slow-initializer Analytics=40
	kdt-tap --launch com.example.shop --cooldown 0 --preset deep | kdt-decode |
		kdt-phases --why >"$BATS_TEST_TMPDIR/launch"
	kdt-report --format csv "$BATS_TEST_TMPDIR/launch" | csv_records |
		holds --slurpfile truth "$PHONE_DIR/truth.ndjson" '
		($truth[] | select(.type == "launch") | .phases + {total}) as $parts |
		length == 10 and all((.ms | tonumber) - $parts[.phase].ms | fabs < 0.001)'
	run -0 kdt-report "$BATS_TEST_TMPDIR/launch"
	contains "$(grep -A1 'static initializers' <<<"$output" | tr -s ' ')" "Analytics.framework 4"
	contains "$output" "coverage: 9 of 9"
}

@test "a running app's true figures reach the summary" {
	phone_start --running com.example.shop --daemons 0
	cd "$BATS_TEST_TMPDIR"
	kdt-tap -s sysmon,gpu,proclist -a com.example.shop >capture 3>&- &
	tap=$!
	has_rate() {
		# The capture has no end yet, which is status 3.
		{ kdt-decode capture | kdt-rate || true; } 2>/dev/null |
			jq -es 'any(.metric == "disk.read" and .value)' >/dev/null
	}
	wait_for has_rate
	kill "$tap"
	wait "$tap"
	run -0 kdt-report < <(kdt-decode capture | kdt-rate -p | kdt-gpu -p | kdt-life -p)
	contains "$(row "$output" disk.read)" " 200 kB/s 200 kB/s 200 kB/s "
	contains "$(row "$output" gpu.device)" " 40% 40% 40% "
	contains "$output" "observed-running       com.example.shop"
}
