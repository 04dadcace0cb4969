#!/usr/bin/env bats
# kdt-stacks on the simulated phone, which knows each function's true time.
# shellcheck disable=SC2016 # the dollars are jq's
load ../helpers/common
load ../helpers/phone
load ../helpers/tap
load ../helpers/tunnel
load ../helpers/stacks
load ../helpers/examples

setup_file() {
	need_toolchain
	cd "$BATS_FILE_TMPDIR" || return
	build_app old
	build_app new --app-version 43
}

setup() {
	cd "$BATS_FILE_TMPDIR" || return
}

# stacks_of FILE [OPTION...]
stacks_of() {
	kdt-decode "$1" | kdt-phases --why -p | kdt-stacks --demangler cat "${@:2}"
}

@test "each function has its true time in its phase, on iOS 16 and 26 and at any period" {
	for case in 16.7:1 26.0:0.25; do
		profile_app old --launches 5 --ios "${case%:*}" --interval "${case#*:}"
		stacks_of old/trace --symbols old/symbols >stacks
		python3 -m stacks.truth old/phone/truth.ndjson stacks "${case#*:}"
	done
	line=$(grep -n 'void warm_cache' old/Payments.c | cut -d: -f1)
	holds --argjson line "$line" '(map(.frames[:2]? | select(.[0].function == "hash_key")[1] |
		[.function, .image, .file, .line]) | unique) == [["warm_cache", "Payments", "Payments.c", $line]]
		and (map(select(.truncated).frames[0].function) | unique) == ["walk_tree"] and
		(["UIKitCore", "dyld", "libobjc.A.dylib", "Shop"] - map(select(.type == "image").image)) == ["Shop"]' <stacks
}

true_from_tap() {
	cd "$BATS_TEST_TMPDIR" || return
	ln -s "$BATS_FILE_TMPDIR/old" .
	fast_phone --binary old/symbols/Shop --binary old/symbols/Payments \
		--binary old/symbols/ImageKit --binary old/symbols/Analytics --binary old/symbols/Maps
	kdt-tap --launch "$SHOP" -n 3 --cooldown 0 --preset profile --interval 0.5 >profile.ndjson
	stacks_of profile.ndjson --symbols old/symbols >stacks
	python3 -m stacks.truth "$PHONE_DIR/truth.ndjson" stacks 0.5
}

@test "from the tap to the functions, as iOS 26" {
	as_ios_26
	true_from_tap
}

@test "from the tap to the functions, and through the manual's examples" {
	true_from_tap
	ln -s old/symbols build
	blocks kdt-stacks.1 EXAMPLES | tr -d '\0' >examples
	bash -eo pipefail examples >out
	contains "$(head -n 1 out)" '{"function":"did_finish_launching","ms":'
	contains "$(cat out)" /UIKitCore
}

@test "loss, marked or not, takes time away and never moves it" {
	profile_app old --launches 8 --fault lose=25@1 --fault lose=26@2 --fault lose=head@3 \
		--fault lose=tail@4 --fault vanish=didFinishLaunching@5 --fault vanish=26@6 \
		--fault vanish=staticRuntime@7 --fault lose=systemInterface@8
	stacks_of old/trace --symbols old/symbols >stacks
	holds 'map(select(.type == "launch").total.quality != "candidate") | length == 8 and all' <stacks
	python3 -m stacks.truth old/phone/truth.ndjson stacks 1 lossy
}

@test "two builds each get their own symbols, and never the other's" {
	profile_app new --app-version 43 --launches 3 --slow-function warm_cache=30
	stacks_of new/trace --symbols new/symbols --symbols old/symbols >stacks 2>err
	python3 -m stacks.truth new/phone/truth.ndjson stacks 1
	same "$(cat err)" "kdt-stacks: --symbols old/symbols is not used: no sampled image has a UUID from it; is it from another build?"
	stacks_of new/trace --symbols old/symbols 2>err | holds '[.[].frames[]?.function] | unique == [null]'
	contains "$(cat err)" "is not used for Payments: it is from another build"
}

@test "a comparison says once which demangler to install" {
	profile_app old --launches 1
	mkdir -p bin
	ln -sf "$KDT_BUILD"/bin/* "$(llvm_tool llvm-cxxfilt)" "$(command -v llvm-symbolizer)" bin
	PATH=$PWD/bin exits 6 kdt compare old/trace old/trace --symbols old/symbols >/dev/null 2>err
	same "$(grep -c 'for readable Swift names' err)" 1
}
