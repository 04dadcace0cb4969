#!/usr/bin/env bats
# The recipes of kdt(7), taken from the page and run against the simulated phone.
# shellcheck disable=SC2016 # the dollar signs are for jq and other shells

load ../helpers/common
load ../helpers/phone
load ../helpers/stacks
load ../helpers/examples

# recipe HEADING N: the Nth block under that heading.
recipe() {
	local all
	mapfile -d '' all < <(blocks kdt.7 "$1")
	printf %s "${all[$2 - 1]:?}"
}

follow() {
	recipe "$@" >recipe.sh && sh recipe.sh
}

# is_its_pipeline HEADING: the second block is what --dry-run prints for the first.
is_its_pipeline() {
	recipe "$1" 1 | sed '1s/^kdt /&--dry-run /; s/ >.*//' >dry.sh
	same "$(recipe "$1" 2 | sed 's/\\$//; s/ >.*//' | xargs)" "$(sh dry.sh)"
}

# with_symbols NAME VERSION [SLOW=MS...]: NAME.ipa, which the stand-in installs, and build/NAME.
with_symbols() {
	need_toolchain
	mkdir -p build
	build_app source --app-version "$2"
	mv source/symbols "build/$1"
	printf '%s\n' "build com.example.shop ${*:2}" "binary $(find "$PWD/build/$1" -maxdepth 1 -type f -exec echo {} +)" >"$1.ipa"
}

true_totals() {
	jq -c 'select(.type == "launch") | {app, ms: .total.ms}' "$PHONE_DIR/truth.ndjson"
}

setup() {
	use_stand_ins
	# An .ipa is here a list of commands to the phone.
	stand_in ideviceinstaller 'while read -r line; do
		python3 -m phone --dir "$PHONE_DIR" --send "$line" || exit
	done <"$2"'
}

teardown() {
	phone_stop
}

@test "the phone is checked, and five launches give their true median, live and replayed" {
	example_phone --speed 50
	run -0 follow "Prepare the phone" 1
	contains "$output" $'com.example.shop\tShop'
	run -0 follow "Time a launch" 1
	median=$(printf 'median %.2f ms' "$(true_totals | jq -s 'map(.ms) | sort[2]')")
	contains "$output" "$median"
	contains "$(kdt show shop.zst)" "$median"
	is_its_pipeline "Time a launch"
}

@test "ten store apps are ranked by their true medians" {
	example_phone --speed 50
	run -0 follow "Rank ten store apps" 1
	contains "$output" "10 apps"
	follow "Rank ten store apps" 2 >ranking
	same "$(wc -l <ranking)" 10
	same "$(cut -f 2 ranking)" "$(true_totals | jq -rs 'group_by(.app) | sort_by(.[1:] | map(.ms) | sort[2])[][0].app')"
}

@test "a profile names functions, and one launch is explained by its image" {
	with_symbols old 42 Payments=40
	example_phone --speed 50
	ideviceinstaller install old.ipa
	follow "Profile a launch" 1
	grep -q warm_cache profile.html
	run -0 follow "Explain one launch" 1
	contains "$output" "$(printf ': %.2f ms' "$(true_totals | jq -s 'map(.ms) | max')")"
	grep -Eq 'Payments.* 4[23]\.[0-9]' <<<"$output"
	contains "$output" Main.storyboardc
}

# job_command HEADING: the command of that job, whose lines YAML folds into one.
job_command() {
	recipe "$1" 1 | awk '/kdt ab/ { sub(/^ *- (run: )?/, ""); getline more; print $0 more }'
}

@test "the job for GitHub passes equal builds on a phone that warms up" {
	example_phone --speed 50 --drift 0.2 --noise 0.5
	touch {old,new}.ipa
	mkdir build
	GITHUB_STEP_SUMMARY=summary run -0 bash -e -c "$(job_command "GitHub Actions") -n 5 --preset light"
	contains "$(head -n 3 summary)" pass
	grep -q '</html>' report.html
}

@test "CI fails a slower build, names its function, and still writes its reports" {
	with_symbols old 42
	with_symbols new 43 warm_cache=60
	example_phone --speed 50 --noise 0.5
	recipe "Two builds in CI" 1 | sed 's/--report comment/-n 5 &/' >short.sh
	run -1 sh short.sh
	grep -q '</html>' report.html
	contains "$(head -n 3 comment.md)" regression
	grep -Eq 'warm.?_cache.*Payments\.c' comment.md
}

@test "the job for GitLab gives a failure for a slower build, and an error for one that cannot be installed" {
	example_phone --speed 50 --noise 0.5
	echo 'build com.example.shop 42' >old.ipa
	echo 'build com.example.shop 43 warm_cache=60' >new.ipa
	mkdir build
	run -1 bash -e -c "$(job_command GitLab) -n 5 --preset light"
	grep -q '<failure' junit.xml
	echo fail >old.ipa
	run -4 bash -e -c "$(job_command GitLab)"
	grep -q '<error' junit.xml
	run -1 grep -q '<failure' junit.xml
}

@test "the cron line gives Prometheus the true median and the budget" {
	example_phone --speed 50
	mkdir nights textfile
	run -0 sh -c "$(recipe Prometheus 1 | tr -d '\n' | cut -d ' ' -f 6-)"
	same "$output" ""
	median=$(true_totals | jq -s '.[1:] | map(.ms) | sort | (.[4] + .[5]) / 2000')
	awk '!/^#/ && /total/ { print $NF }' textfile/kdt.prom |
		holds 'any(. - $median | fabs < 1e-6) and any(. == 0.4)' --argjson median "$median"
}

@test "watching shows the app's true gauges, and a scene has its own budget" {
	example_phone --speed 10 --running com.example.shop --use scroll
	run -0 follow "Every gauge, live" 1
	grep -Eq 'disk\.read .* 200 kB/s' <<<"$output"
	grep -Eq 'frame\.fps .* 60' <<<"$output"
	stand_in ../ui-test 'echo checkout'
	LASTS=2 run -0 follow Scenes 1
	grep -Eq 'memory\.footprint:max.* pass .*(83886080 bytes|83\.9 MB).*scene checkout' <<<"$output"
}

@test "the soak test passes a steady app, and fails one that leaks, dies or is absent" {
	export LASTS=2
	example_phone --speed 10 --running com.example.shop --use scroll
	for block in 1 2 3; do
		run -0 follow "A soak test" "$block"
	done
	rm soak.zst
	example_phone --speed 10 --leak 5000000 --memory-limit 1000000000 --use scroll
	run -6 follow "A soak test" 1
	run -1 follow "A soak test" 3
	rm soak.zst
	phone_send 'open com.example.shop'
	run -1 follow "A soak test" 1
	grep -Eq 'memory\.footprint:slope +regression' <<<"$output"
	run -1 follow "A soak test" 2
	rm soak.zst
	polls=$(phone_count '.selector == "runningProcesses"')
	LASTS=60 kdt watch com.example.shop -o soak.zst >/dev/null 2>&1 3>&- &
	phone_wait_log '.selector == "runningProcesses"' $((polls + 2))
	phone_send 'kill com.example.shop'
	phone_wait_log '.selector == "runningProcesses"' $(($(phone_count '.selector == "runningProcesses"') + 2))
	kill $!
	wait $!
	run -1 follow "A soak test" 3
}

@test "the nightly gate mounts the image, is silent for the same build, and fails for a slower one" {
	example_phone --speed 50
	follow "A nightly gate" 1 >/dev/null 2>&1
	phone_send 'image unmounted'
	run -0 follow "A nightly gate" 2
	same "$output" ""
	rm -r nights
	phone_send 'build com.example.shop 43 Payments=40'
	run -1 follow "A nightly gate" 2
	contains "$output" "regression"
	contains "$output" "Static Runtime"
}

@test "the hourly capture is silent when it works, and says why when it does not" {
	example_phone --running com.example.shop --no-image
	recipe "A capture every hour" 1 >bin/kdt-hour
	chmod +x bin/kdt-hour
	hour() {
		env -i HOME="$HOME" PATH="$PATH" KDT_BUILD="$KDT_BUILD" PHONE_DIR="$PHONE_DIR" LASTS=2 \
			USBMUXD_SOCKET_ADDRESS="$USBMUXD_SOCKET_ADDRESS" \
			sh -c "$(recipe "A capture every hour" 2 | sed -n 's/^0 \* \* \* \* //p')"
	}
	run -0 hour
	same "$output" ""
	kdt-decode "kdt/$PHONE_UDID"/*.zst | holds '.[-1].reason == "done" and any(.type == "kdebug") and any(.source == "gpu")'
	phone_send unplug
	run -1 hour
	contains "$output" "no-device"
}

@test "a folder of archives is replayed by GNU parallel, and queried by DuckDB" {
	example_phone --speed 50
	mkdir a b
	kdt-tap --launch com.example.shop -n 3 -o a/1.zst
	kdt-tap --launch com.example.store1 -o b/1.zst
	LASTS=0.1 kdt-tap -o b/2.zst
	follow "A folder of archives" 1
	holds 'length == 4' <launches.ndjson
	command -v duckdb >/dev/null || skip "duckdb is not installed"
	follow "A folder of archives" 2 | tail -n +2 | jq -R 'split(",")' |
		holds --slurpfile truth <(true_totals) 'map(.[:3]) == [["com.example.shop", "42", "3"], ["com.example.store1", "42", "1"]] and
			((.[0][3] | tonumber) - ($truth[:3] | map(.ms) | sort[1]) | fabs < 1e-5)'
}

@test "a trend names the night of a slower build" {
	example_phone --speed 50
	mkdir nights
	for night in 0 1 2 3 4 5 6 7; do
		[ "$night" != 4 ] || phone_send 'build com.example.shop 43 Payments=40'
		# 1,800,000,000 is in 2027-01-15.
		kdt-tap --launch com.example.shop -n 3 |
			jq -c --argjson night "$night" '.hostTime = 1800000000 + $night * 86400 + .hostMono' |
			zstd -q >"nights/$night.zst"
	done
	run -1 --separate-stderr follow "The night that it changed" 1
	contains "$output" 2027-01-19
	contains "$output" "Static Runtime"
	same "$(exits 1 follow "The night that it changed" 2 2>/dev/null)" "$output"
}

@test "a recording of Instruments shows its figures beside ours" {
	need_data
	ln -s "$SHARED_DATA/instruments/macos10.15-app.trace" Launch.trace
	run -0 follow "INSTRUMENTS AND METRICKIT" 1
	grep -Eq 'Static Runtime Initialization +155\.96 .*155\.96' <<<"$output"
}

@test "kdt(7) says what to do about every reason for an inconclusive verdict" {
	sed -n 's/^\tROW([A-Z_]*, "\([a-z-]*\)".*/\1/p' "$ROOT/common/schema/verdict.h" | sort >reasons
	contains "$(cat reasons)" slow-tail
	sed -n '/^\.Sh WHEN A VERDICT/,/^\.El/s/^\.It Cm //p' "$ROOT/man/kdt.7" | sed 's/ , /\n/g' | sort | diff reasons -
}
