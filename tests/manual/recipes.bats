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
	grep -Eq 'com\.example\.shop +Shop|Shop +com\.example\.shop' <<<"$output"
	run -0 follow "Time a launch" 1
	median=$(printf 'median %.2f ms' "$(true_totals | jq -s 'map(.ms) | sort[2]')")
	contains "$output" "$median"
	contains "$(kdt show shop.zst)" "$median"
	follow "Time a launch" 2 | holds --slurpfile truth <(true_totals) 'length == 5 and
		all([., $truth] | transpose[]; .[0] - .[1].ms | fabs < 0.001)'
}

@test "ten store apps are ranked by their true medians" {
	example_phone --speed 50
	run -0 follow "Rank ten store apps" 1
	contains "$output" "10 apps"
	same "$(grep -oE 'com\.example\.[a-z0-9]+' <<<"$output" | tail -n 10)" \
		"$(true_totals | jq -rs 'group_by(.app) | sort_by(.[1:] | map(.ms) | -sort[2])[][0].app')"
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
	echo 'build com.example.shop 42' | tee old.ipa >new.ipa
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
	grep -q '</html>' watch.html
	stand_in ../ui-test 'echo checkout'
	LASTS=2 run -0 follow Scenes 1
	contains "$output" "83.9 MB"
	contains "$output" "scene checkout"
}

@test "the soak test passes a steady app, and none that leaks or is absent" {
	export LASTS=2
	recipe "A soak test" 1 | sed 's/-d 3600/-d 2/' >soak.sh
	example_phone --speed 10 --running com.example.shop --use scroll
	run -0 sh soak.sh
	rm soak.zst
	example_phone --speed 10 --leak 5000000 --memory-limit 1000000000 --use scroll
	run -6 sh soak.sh
	rm soak.zst
	phone_send 'open com.example.shop'
	run -1 sh soak.sh
	contains "$output" "MB/s is over the budget of 1 kB/s"
}

# nights COUNT: that many earlier nights in lab/, up to yesterday.
nights() {
	local night
	mkdir -p lab
	for ((night = $1; night > 0; night--)); do
		kdt-tap --launch com.example.shop -n 2 |
			jq -c --argjson night "$night" '.hostTime -= $night * 86400' | zstd -q >"lab/0-$night.zst"
	done
}

@test "the nightly job mounts the image, is silent for the same build, and tells of a slower one" {
	example_phone --speed 50 --noise 0.5
	nights 5
	recipe "Each night" 1 | sed 's/-n 20/-n 2/' >night.sh
	phone_send 'image unmounted'
	run -0 sh night.sh
	same "$output" ""
	grep -q '</html>' lab.html
	rm lab/2*.zst
	phone_send 'build com.example.shop 43 Payments=40'
	run -1 sh night.sh
	contains "$output" "$(date -u +%F)"
	phone_send unplug
	run -1 sh night.sh
	contains "$output" no-device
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

@test "a recording of Instruments shows its figures beside ours" {
	need_data
	ln -s "$SHARED_DATA/instruments/macos10.15-app.trace" Launch.trace
	run -0 follow "Read a recording" 1
	grep -Eq 'Static Runtime Initialization +155\.96 .*155\.96' <<<"$output"
}

@test "launches that xctrace exported are gated" {
	stand_in xcrun 'for word; do [ "$last" != --output ] || file=$word; last=$word; done
		[ "$2" = export ] || exec mkdir "$file"
		python3 -m helpers.export_xml launch "$SCALE" $$ >"$file"'
	SCALE=1 follow "Gate launches that xctrace recorded" 1
	mv new old
	SCALE=1.15 follow "Gate launches that xctrace recorded" 1
	run -1 follow "Gate launches that xctrace recorded" 2
	contains "$output" regression
}

@test "kdt-stats(1) tells of every reason for a verdict" {
	sed -n 's/^\tROW([A-Z_]*, "\([a-z-]*\)".*/\1/p' "$ROOT/common/schema/verdict.h" | sort >reasons
	contains "$(cat reasons)" slow-tail
	sed -n '/^\.Ss Reasons/,/^\.El/s/^\.It Cm //p' "$ROOT/man/kdt-stats.1" | sed 's/ , /\n/g' | sort | diff reasons -
}
