#!/usr/bin/env bats
# kdt-stats at the end of the whole pipeline, on the simulated phone.
# shellcheck disable=SC2016 # jq has variables too
load ../helpers/common
load ../helpers/stats
load ../helpers/phone
load ../helpers/stacks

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
	kdt-decode "$BATS_TEST_TMPDIR/capture" | kdt-phases --why >"$BATS_TEST_TMPDIR/launches"
	exits 1 kdt-stats --compare build=old,new "$BATS_TEST_TMPDIR/launches" |
		holds '.[2].blame[0] | [.kind, .name] == ["initializer", "Analytics"] and (.shiftMs - 40 | fabs) < 4'
	kdt-stats --best --by build "$BATS_TEST_TMPDIR/launches" |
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
		exits 4 measure 20 | exits 4 kdt-decode | exits 4 kdt-phases |
			kdt-stats --baseline "$BATS_TEST_TMPDIR/baseline" --threshold 50 --max-ms 5000
	}
	run --separate-stderr -4 gate
	same "$(the summary '.total.n >= 11, .budget.verdict')" '[true,"inconclusive"]'
	same "$(the comparison '.verdict, .reason')" '["inconclusive","broken-capture"]'
}

@test "a launch's budget on a metric is judged live as it is in replay" {
	phone_start --speed 20 --thermal fair
	archive=$BATS_TEST_TMPDIR/launches
	run -1 kdt launch com.example.shop -n 2 --cooldown 0.3 -o "$archive" --at-most thermal.state=nominal
	run -1 kdt show "$archive" --at-most thermal.state=nominal
}

# soak STATUS [PHONE-SWITCH...]: the manual's pipeline on a running app, for three seconds.
soak() {
	phone_start --speed 4 --running com.example.shop "${@:2}"
	kdt-tap -s kdebug,sysmon --preset runtime -a com.example.shop -d 3 >"$BATS_TEST_TMPDIR/capture"
	run --separate-stderr "-$1" three_budgets <"$BATS_TEST_TMPDIR/capture"
}

three_budgets() {
	kdt-decode | kdt-rate -p | kdt-frames -p | kdt-stats --at-least frame.fps:p5=55 \
		--at-most memory.footprint:slope=1000 --at-most thermal.state:max=10
}

@test "three budgets pass a healthy app, and each fails the app that breaks it" {
	soak 0 --use scroll
	same "$(the budget '.verdict, (.value | round)')" '["pass",60,"pass",0,"pass",0]'
	soak 1 --use stutter --leak 50000 --thermal serious
	same "$(the budget .verdict)" '["regression","regression","regression"]'
}

@test "a source that dies early makes its budgets inconclusive" {
	phone_start --speed 2 --running com.example.shop --use scroll
	kdt-tap -s kdebug,sysmon --preset runtime -a com.example.shop -d 9 >"$BATS_TEST_TMPDIR/capture" 3>&- &
	tap=$!
	wait_for grep -q '"type":"raw","source":"sysmon","seq":4' "$BATS_TEST_TMPDIR/capture"
	phone_send silence sysmon
	wait "$tap"
	run --separate-stderr -6 three_budgets <"$BATS_TEST_TMPDIR/capture"
	same "$(the budget .reason)" '[null,"low-coverage",null]'
}

@test "two builds with their own symbols: a function that grew is named, and a lock is a wait" {
	need_toolchain
	cd "$BATS_TEST_TMPDIR"
	build_app old
	build_app new --app-version 43
	# profiled BUILD [PHONE-SWITCH...]
	profiled() {
		profile_app "$1" --launches 6 "${@:2}"
		kdt-decode "$1/trace" | kdt-phases --why -p | kdt-stacks --symbols "$1/symbols"
	}
	profiled old >baseline
	run --separate-stderr -1 kdt-stats --baseline baseline \
		<(profiled new --app-version 43 --seed 2 --slow-function warm_cache=40)
	holds '.[-1].blame[0] | [.kind, .name, .image, .file, .line, .phase] ==
		["function", "warm_cache", "Payments", "Payments.c", $line, "didFinishLaunching"] and
		(.shiftMs - 40 | fabs) < 4' \
		--argjson line "$(grep -n 'void warm_cache' new/Payments.c | cut -d: -f1)" <<<"$output"
	run --separate-stderr -1 kdt-stats --baseline baseline \
		<(profiled new --app-version 43 --seed 3 --slow-function open_database=40)
	holds '.[-1].blame | length == 1 and (.[0] | [.kind, .name, .wokenBy] == ["wait", "open_database", "Shop"] and
		(.shiftMs - 40 | fabs) < 4)' <<<"$output"
	run --separate-stderr -0 kdt-stats --baseline baseline --threshold 10 <(profiled new --app-version 43 --seed 4)
	same "$(the comparison .blame)" '[[]]'
}
