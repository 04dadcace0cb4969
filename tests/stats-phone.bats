#!/usr/bin/env bats
# kdt-stats at the end of the whole pipeline, on the simulated phone.
# shellcheck disable=SC2016 # jq has variables too
load common
load launches
load phone

teardown() {
	phone_stop
}

# measure RUNS [TAP-OPTION...]
measure() {
	kdt-tap --launch com.example.shop --cooldown 0 -n "$@"
}

analyse() {
	kdt-decode | kdt-phases | kdt-stats "$@"
}

@test "40 ms more in one static initializer: a regression, in staticRuntime, in that image" {
	phone_start --speed 20
	{
		measure 8 --preset deep --label build=old
		phone_send 'build com.example.shop 43 Analytics=40'
		measure 8 --preset deep --label build=new
	} >"$BATS_TEST_TMPDIR/capture"
	run --separate-stderr -1 analyse --compare build=old,new <"$BATS_TEST_TMPDIR/capture"
	holds '.[2] | .verdict == "regression" and .suspect == "staticRuntime" and .warnings == [] and
		.old.version == "42" and .new.version == "43" and
		(.phases.staticRuntime.shiftMs - 40 | fabs) < 4' <<<"$output"
	kdt-decode "$BATS_TEST_TMPDIR/capture" | kdt-phases --why | kdt-stats --best --by build |
		holds 'map(.why.initializers.items) | (.[1][0].image | endswith("Analytics")) and
			(map(.[] | select(.image | endswith("Analytics")).ms) | .[1] - .[0] - 40 | fabs) < 4'
}

@test "20 runs, run 7 without its first frame and run 12 without a BEGIN" {
	phone_start --speed 20 --fault lose=frame@7 --fault lose=25@12
	measure 20 >"$BATS_TEST_TMPDIR/capture"
	run --separate-stderr -0 analyse -p <"$BATS_TEST_TMPDIR/capture"
	same "$(the launch .run)" "$(jq -cn '[range(1; 21)]')"
	same "$(the summary '.runs, .lossMarkerRate, .total.n,
		(.phases | .systemInterface.n, .didFinishLaunching.n, .initialFrame.n)')" \
		'[20,0.1,19,20,19,19]'
	holds 'map(select(.type == "summary").total.values) as [$values] |
		($truth | map(select(.type == "launch").total.ms)) as $true |
		all(range(20); if . == 6 then $values[.] == null else ($values[.] - $true[.] | fabs) < 0.001 end)' \
		--slurpfile truth "$PHONE_DIR/truth.ndjson" <<<"$output"
}

@test "with the cable pulled at run 12 of 20, the gate cannot pass" {
	phone_start --speed 20 --fault unplug@17
	measure 5 | kdt-decode | kdt-phases >"$BATS_TEST_TMPDIR/baseline"
	gate() {
		measure 20 | analyse --baseline "$BATS_TEST_TMPDIR/baseline" --threshold 50 --max-ms 5000
	}
	run --separate-stderr -4 gate
	same "$(the summary '.total.n >= 11, .budget.verdict')" '[true,"inconclusive"]'
	same "$(the comparison '.verdict, .reason')" '["inconclusive","broken-capture"]'
}
