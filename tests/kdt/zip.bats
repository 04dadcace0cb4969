#!/usr/bin/env bats
# Zips as input to kdt, and as symbols.
load ../helpers/common

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	mkdir tmp
	export TMPDIR=$PWD/tmp
}

zips() {
	python3 "$TESTS/kdt/zips.py" "$@"
}

no_leftovers() {
	[ -z "$(ls -A tmp)" ]
}

# side NAME MS: a folder of ten stored launches, and its zip.
side() {
	mkdir "$1"
	jq -nc --argjson ms "$2" 'range(10) | {type: "launch", app: "a", run: (. + 1), captureId: "\($ms)",
		total: {quality: "candidate", ms: ($ms + . / 10)}, phases: {}}' | zstd -q >"$1/größe.zst"
	zips folder "$1" "$1.zip"
}

@test "a zipped bundle gives what its folder gives" {
	need_data
	bundle=$SHARED_DATA/instruments/macos10.15-app.trace
	zips folder "$bundle" ./-a.zip
	run -0 --separate-stderr kdt show -- -a.zip
	contains "$output" 398.2
	same "$output" "$(kdt show "$bundle")"
	same "$stderr" ""
	no_leftovers
}

@test "a zip is a side of a comparison, under its own name, and --dry-run unzips it" {
	side old 200
	side new 260
	LC_ALL=C run -1 kdt compare old.zip new.zip
	contains "$output" new.zip
	lacks "$output" "$TMPDIR"
	run -0 kdt compare old.zip new --dry-run
	same "${lines[0]}" "unzip -qo old.zip -d old.zip.d"
	contains "${lines[1]}" "kdt-decode old.zip.d |"
	no_leftovers
}

@test "an .ipa gives names as its folder does" {
	python3 "$TESTS/phone" --dir . --write-trace trace --preset profile --write-symbols symbols
	mv symbols/app Payload
	zips folder Payload Shop.ipa
	run -0 --separate-stderr kdt show trace --symbols Shop.ipa -f folded
	contains "$output" load_catalog
	same "$output" "$(kdt show trace --symbols Payload -f folded 2>/dev/null)"
	mkdir build
	mv Shop.ipa build/Shop.app.dSYM.zip
	same "$output" "$(kdt show trace --symbols build -f folded 2>/dev/null)"
	no_leftovers
}

@test "no verdict passes without a recording that lies zipped in its folder" {
	side old 200
	side new 200.5
	side late 400
	echo notes >old/notes.zip
	run -0 kdt compare old new
	mv late/*.zst late/a.zst
	python3 -m zipfile -c new/late.zip late/a.zst
	run -3 kdt compare old new
	contains "$output" late.zip
}

@test "no member is written outside the temporary folder" {
	mkdir outside
	for name in ../../../escaped a/../../../../escaped "$PWD/outside/escaped" '..\..\..\escaped'; do
		zips member bad.zip "$name"
		run -3 kdt show bad.zip
		same "${#lines[@]}" 1
		contains "$output" "bad.zip: its member"
	done
	zips link link.zip "$PWD/outside"
	run -3 kdt show link.zip
	same "$(find . -name escaped)" ""
	no_leftovers
}

@test "a zip that expands without end is refused before it fills the disk" {
	for kind in honest lying; do
		zips bomb bomb.zip $kind
		run -3 bash -c 'ulimit -f 200000 && kdt compare bomb.zip bomb.zip'
		same "${#lines[@]}" 1
		contains "$output" "kdt: bomb.zip: "
	done
	no_leftovers
}

@test "a cut zip is named; show gives what can be read, and compare gives no verdict" {
	side old 200
	head -c 100000 /dev/urandom >old/last.bin
	python3 -m zipfile -c whole.zip old/größe.zst old/last.bin
	head -c 50000 whole.zip >cut.zip
	run -3 --separate-stderr kdt show cut.zip
	contains "$stderr" "cut.zip: cannot read all of this zip"
	contains "$output" 200.
	run -3 --separate-stderr kdt compare old cut.zip
	same "$output" ""
	no_leftovers
}

@test "no change to a zip crashes kdt, leaves a file, or makes a slow side pass" {
	side old 200
	side new 260
	zips mutants new.zip 40
	for zip in mutant*.zip; do
		run kdt compare old "$zip"
		[[ $status == [136] ]]
	done
	no_leftovers
}

@test "the temporary folder goes even if kdt is killed" {
	side old 200
	mkfifo never
	kdt compare old.zip - <>never >/dev/null 2>&1 3>&- &
	wait_for compgen -G 'tmp/kdt.*/*/old/*.zst'
	kill -KILL $!
	wait_for no_leftovers
}

@test "a filter that is given a zip says what to do, once" {
	side old 200
	run -3 kdt-decode old.zip
	same "$(grep -c '^kdt-decode: ' <<<"$output")" 1
	contains "$output" "give it to kdt"
}
