#!/usr/bin/env bats
# -o and --tee: an archive is added to, survives signals, cuts and a full disk, and is never replaced.
# shellcheck disable=SC2016,SC2154 # jq's variables, and those of bats

load ../helpers/common
load ../helpers/phone
load ../helpers/tap

# With no phone a run is quick, and still writes a capture: two lines, the first with this label.
add() {
	exits 4 kdt-tap --label "run=$1" -o "$2" 2>>stderr
}

# runs ARCHIVE: the labels of its captures.
runs() {
	zstd -dcf "$1" | jq -Rjn 'inputs | fromjson? | .labels.run // empty'
}

frames() {
	zstd -l "$1" | awk 'NR == 2 { print $1 }'
}

# committed ARCHIVE FILTER [COUNT]: a copy of it, as it is now, is valid and has such records.
committed() {
	cp "$1" copy.zst && zstd -qt copy.zst 2>/dev/null && (($(zstd -dc copy.zst | count "$2") >= ${3:-1}))
}

@test "--tee stores what it writes to stdout, -o writes nothing there, and both add to the file" {
	fast_phone
	for file in archive archive.zst; do
		kdt-tap --launch "$SHOP" --cooldown 0 --tee "$file" >capture
		zstd -dcf "$file" | cmp - capture
		kdt-tap --launch "$SHOP" --cooldown 0 -o "$file" >nothing
		[ ! -s nothing ]
		kdt-decode "$file" | kdt-phases >launches
		holds 'length == 2' <launches
		truthful
	done
	zstd -qt archive.zst
}

@test "after a signal to the whole pipeline the archive is valid, and has its end" {
	fast_phone
	for signal in INT TERM HUP; do
		set -m
		bash -o pipefail -c 'trap : INT TERM HUP; kdt-tap -s gpu --tee "$0" | kdt-decode | kdt-gpu' \
			"$signal.zst" >results 3>&- &
		local group=$!
		set +m
		wait_for grep -q gpu.fps results
		kill -"$signal" -- -"$group"
		wait "$group"
		committed "$signal.zst" '.type == "end" and .reason == "stopped"'
		rm results
	done
}

@test "a reader that has gone ends the capture, and one that is stuck does not hold the archive back" {
	phone_start --speed 4 --daemons 0 --load 20000
	kdt-tap --tee gone.zst | head -n 1 >first
	committed gone.zst '.type == "end"'
	mkfifo pipe
	kdt-tap --tee stuck.zst >pipe 2>stderr 3>&- &
	TAP=$!
	exec 4<pipe
	wait_for eval '(($(zstd -dc stuck.zst 2>/dev/null | wc -c; :) > 3000000))'
	kill -TERM "$TAP"
	tap_exits 5
	committed stuck.zst '.type == "end" and .lossFree'
}

@test "frames are finished while it runs, so after SIGKILL they are read, and the next run adds" {
	fast_phone
	tap_start -s gpu --label run=1 --tee archive.zst
	wait_for committed archive.zst '.type == "tick"' 4
	kill -KILL "$TAP"
	tap_exits 137
	(($(frames copy.zst) >= 2))
	zstd -dc copy.zst | cmp -n "$(zstd -dc copy.zst | wc -c)" - capture
	phone_stop
	add 2 archive.zst
	zstd -qt archive.zst
	same "$(runs archive.zst)" 12
}

@test "an archive cut at any byte keeps its whole frames, and takes the next run" {
	add 1 one.zst
	cp one.zst two.zst
	add 2 two.zst
	"$KDT_BUILD/tests/unit/tap_archive" two.zst "$(wc -c <one.zst)"
	for case in 3=3 20=3 "$(($(wc -c <one.zst) + 2))=13" "$(($(wc -c <two.zst) - 1))=13"; do
		head -c "${case%=*}" two.zst >cut.zst
		add 3 cut.zst
		zstd -qt cut.zst
		same "$(runs cut.zst)" "${case#*=}"
	done
	# What a power cut may leave.
	head -c 5000 /dev/zero >>two.zst
	add 3 two.zst
	same "$(runs two.zst)" 123
}

@test "an unfinished line is ended" {
	add 1 whole
	for case in 4=23 "$(($(wc -c <whole) - 9))=123"; do
		head -c "${case%=*}" whole >archive
		add 2 archive
		add 3 archive
		cmp -n "${case%=*}" whole archive
		same "$(runs archive)" "${case#*=}"
	done
}

@test "what zstd itself wrote is added to, and its unfinished frame is kept if that can be read" {
	add 1 plain
	jq -cS . plain | zstd >theirs.zst
	add 2 theirs.zst
	same "$(runs theirs.zst)" 12
	{ cat plain && seq 400000; } | zstd >long.zst
	head -c "$(($(wc -c <long.zst) / 2))" long.zst | tee before >cut.zst
	add 2 cut.zst
	cmp -n "$(wc -c <before)" before cut.zst
	contains "$(<stderr)" "another program's unfinished frame; that is kept"
	same "$(tail -c +"$(($(wc -c <before) + 1))" cut.zst | runs -)" 2

	# Nor does it go with an unfinished frame of ours that stands before it.
	add 1 ours.zst
	{ cat ours.zst && printf '\x28\xb5\x2f\xfd\x04\x40\xf8\xff\x0f' && head -c 90000 long.zst; } | tee before >both.zst
	add 2 both.zst
	cmp -n "$(wc -c <before)" before both.zst
}

@test "a file that is not a capture is left as it is" {
	add 1 plain
	add 1 packed.zst
	seq 100 | tee notes notes-as.zst | zstd >notes.zst
	seq 400000 | zstd >long.zst
	head -c 3000 long.zst >cut.zst
	jq -n '{name: "shop"}' >package.json
	printf ' {' >indented
	cp plain plain-as.zst
	cp packed.zst packed
	for file in notes package.json indented notes-as.zst notes.zst cut.zst plain-as.zst packed; do
		cp "$file" before
		run -5 kdt-tap -o "$file"
		contains "$output" "$file is not a capture"
		cmp before "$file"
	done
	run -5 kdt-tap -o absent/archive
	contains "$output" "cannot open absent/archive: No such file"
}

@test "--tee refuses the file that stdout is" {
	add 1 archive
	cp archive before
	run -5 sh -c 'kdt-tap --tee archive >>archive'
	contains "$output" "archive is stdout too"
	cmp before archive
}

@test "two taps cannot write one file" {
	fast_phone
	tap_start -s gpu --label run=1 --tee archive.zst
	await as_captured '.type == "raw"'
	run -5 kdt-tap -s gpu --label run=2 -o archive.zst
	contains "$output" "another kdt-tap is writing archive.zst"
	same "$(connections)" 1
	tap_stop
	zstd -dc archive.zst | cmp - capture
}

@test "a full disk is exit 5, and the archive keeps all that it had" {
	add 1 archive.zst
	add 1 archive
	phone_start --speed 4 --daemons 0 --load 20000
	for file in archive archive.zst; do
		cp "$file" before
		exits 5 sh -c 'ulimit -f 64 && exec kdt-tap --tee "$0"' "$file" 2>stderr | tail -n 1 |
			holds '.[0].type == "end"'
		contains "$(<stderr)" "cannot write $file: File too large"
		cmp -n "$(wc -c <before)" before "$file"
	done
	zstd -qt archive.zst
	[ ! -w /dev/full ] || run -5 kdt-tap -o /dev/full
}
