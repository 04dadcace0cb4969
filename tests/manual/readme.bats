#!/usr/bin/env bats
# The README's commands and `make demo`, against the simulated phone.
# shellcheck disable=SC2016 # the backquotes are Markdown's

load ../helpers/common
load ../helpers/phone
load ../helpers/stacks
load ../helpers/tunnel
load ../helpers/examples

README=$ROOT/README.md

# after WORDS: the first block of commands after the line that has those words.
after() {
	awk -v words="$1" 'index($0, words) { found = 1 } inside && /^```/ { exit } inside; found && /^```sh/ { inside = 1 }' "$README"
}

setup() {
	use_stand_ins
}

teardown() {
	phone_stop
}

@test "the demo ends in a verdict and a flame graph, and its archives serve with no phone" {
	need_toolchain
	run -0 "$TESTS/demo" "$PWD/build/demo"
	contains "$output" "SIMULATED"
	contains "$output" "com.example.shop: regression"
	contains "$output" "blame: warm_cache (Payments.c"
	contains "${lines[-1]}" "$PWD/build/demo/report.html"
	contains "$(cat build/demo/report.html)" "What grew"

	run -1 sh -ec "$(after 'With no phone')"
	contains "$output" "9 of 9 phases measured"
	contains "$output" "blame: warm_cache"
	grep -q parse_json build/demo/profile.html
}

@test "the commands for Instruments' recordings give a flame graph and a verdict" {
	need_data
	ln -s "$SHARED_DATA/instruments/macos26-profile.trace" Launch.trace
	mkdir old new
	for run in 1 2 3 4 5; do
		python3 -m helpers.export_xml launch 1 "$run" >"old/$run.xml"
		python3 -m helpers.export_xml launch 1.15 "1$run" >"new/$run.xml"
	done
	run -1 sh -ec "$(after 'With Instruments')"
	contains "$output" regression
	grep -q get_order launch.html
}

@test "the first commands with a phone work, one after the other" {
	need_tun
	export APART=true
	example_phone --speed 50 --ios 26 --noise 0.5
	ln -s "$TESTS/phone/install" bin/ideviceinstaller
	echo 'build com.example.shop 42' | tee old.ipa >new.ipa
	run -0 sh -ec "$(after 'With a phone')"
	contains "$output" "memory.footprint"
	contains "$output" "com.example.shop: pass"
	grep -q "Where the time went" why.html
}

@test "every make target, file and page that the README names exists, and it names every page" {
	targets=$(make -s -C "$ROOT" --no-print-directory help)
	grep -oE '(^|`|sudo )make( [a-z-]+)+' "$README" | sed 's/.*make //' | xargs -n 1 | sort -u >named
	contains "$(cat named)" fuzz-short
	same "$(cut -d : -f 1 <<<"$targets" | sort | comm -13 - named)" ""
	grep -oE '[`(](man|tests|common|kdt-[a-z]+|\.ci)/[a-zA-Z0-9_./-]*' "$README" | cut -c 2- | grep -v PROGRAM | sort -u >paths
	(cd "$ROOT" && xargs ls -d) <paths >/dev/null
	same "$( (cd "$ROOT" && ls man/*.[157]) | sort | comm -23 - paths)" ""
}
