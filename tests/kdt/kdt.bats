#!/usr/bin/env bats
# kdt, the one command: each subcommand, against the simulated phone.
# shellcheck disable=SC2016,SC2086 # jq's variables, scripts for other shells, and lists of words
load ../helpers/common
load ../helpers/phone
load ../helpers/tap

SAMPLE=$TESTS/format1/capture.ndjson

# true_total N: that launch's total, as a report shows it.
true_total() {
	printf '%.2f' "$(jq -s "map(select(.type == \"launch\"))[$1].total.ms" "$PHONE_DIR/truth.ndjson")"
}

# runs MS [DAY]: ten stored launches near that time.
runs() {
	jq -nc --argjson ms "$1" --argjson day "${2:-0}" 'range(10) | {type: "launch", app: "a", run: (. + 1),
		captureId: "\($ms) \($day)", hostTime: (1798190000 + 86400 * $day),
		total: {quality: "candidate", ms: ($ms + . / 10 + $day % 3 / 4)}, phases: {}}'
}

@test "check, launch, profile and watch work, and say where the archive is" {
	fast_phone --ios 16.7
	run -0 kdt check -f markdown
	contains "$output" "trusts this computer"
	run -0 --separate-stderr kdt launch Shop --cooldown 0
	contains "$output" "$(true_total 0) ms"
	archive=${stderr##*kept in }
	same "$(kdt-decode "$archive" | kdt-phases -p | kdt-report)" "$output"
	rm "$archive"
	run -0 kdt launch $SHOP com.example.plain -n2 --cooldown=0 -o two.zst
	contains "$output" com.example.plain
	run -0 kdt profile $SHOP --cooldown 0 -o profile.zst -f folded
	contains "$output" Payments
	run -0 kdt watch $SHOP -d 1 -o watch.zst -f csv
	for metric in net.receive memory.footprint gpu.fps battery.level thermal.state; do
		contains "$output" $metric
	done
}

@test "show tells what an archive, a kdebug file and stored results hold, with no complaint" {
	python3 "$TESTS/phone" --dir . --write-trace trace
	PHONE_DIR=.
	zstd -qc <"$SAMPLE" >sample.zst
	run -0 --separate-stderr kdt show sample.zst
	for part in "Initial Frame Rendering" "200 kB/s" "60 fps" observed-running; do
		contains "$output" "$part"
	done
	run -0 --separate-stderr kdt show trace
	contains "$output" "$(true_total 0) ms"
	same "$stderr" ""
	run -0 --separate-stderr kdt show - <"$TESTS/format1/rate.ndjson"
	contains "$output" "200 kB/s"
	same "$stderr" ""
}

@test "show reads a real recording of Instruments" {
	need_data
	run -0 kdt show "$SHARED_DATA/instruments/macos26-tool.trace"
	contains "$output" Instruments
	contains "$output" 8.18
}

@test "compare and trend write their report, and exit with the verdict" {
	runs 200 >old
	runs 200.5 >equal
	runs 260 >slow
	runs 201 | sed 3q >few
	for day in {1..16}; do runs $((day > 8 ? 240 : 200)) "$day" >"night$day"; done
	for case in 0:equal:pass 1:slow:regression 6:few:inconclusive; do
		IFS=: read -r status new verdict <<<"$case"
		run "-$status" kdt compare old "$new"
		contains "${lines[0],,}" "$verdict"
		[[ $output != */dev/fd* ]]
	done
	run -0 kdt compare old slow --threshold 40
	run -1 kdt trend night*
	contains "$output" 2027-01-03
}

@test "the worst status of any stage is the status, a crash included" {
	runs 200 >old
	runs 260 | sed '3s/total/"/' >damaged
	run -3 kdt compare old damaged
	run -3 kdt compare damaged old
	run -3 kdt show absent
	run -4 kdt launch $SHOP
	run -1 compgen -G 'kdt-*.zst'
	run -4 --separate-stderr kdt launch $SHOP -o asked.zst
	same "$(grep -c usbmuxd <<<"$stderr")" 1
	[ ! -e asked.zst ]
	run -4 kdt-tap -o asked.zst
	run -4 kdt show asked.zst
	mkdir alone
	cp "$KDT_BUILD/bin/kdt" alone
	printf '#!/bin/sh\n[ $1 = --optional ] && cat && kill -SEGV $$\n' >alone/kdt-gpu
	chmod +x alone/kdt-gpu
	PATH=$PWD/alone:$PATH run -139 kdt show old
	contains "$output" "kdt-gpu was killed"
	PATH=/nonexistent run -127 alone/kdt show old
	same "$output" "kdt: cannot run kdt-decode: No such file or directory"
}

@test "a try that never reached the phone leaves no archive, and any other says where it is" {
	fast_phone --locked
	run -4 kdt launch $SHOP -u absent -o -a.zst
	[ ! -e ./-a.zst ]
	run -4 --separate-stderr kdt launch $SHOP --cooldown 0 -o -a.zst
	contains "$stderr" "kept in -a.zst"
	run -4 --separate-stderr kdt launch $SHOP -u absent -o -a.zst
	contains "$stderr" "added to what -a.zst held"
	zstd -dc ./-a.zst | holds 'map(select(.type == "end").error.kind) == ["locked", "no-device"]'
}

@test "two runs in one second, as for two phones, get two archives" {
	[ "$(kdt launch a --dry-run)" != "$(kdt launch a --dry-run)" ]
}

@test "a wrong option or archive gets one line, and nothing is recorded" {
	echo text >text.zst
	fast_phone
	contacts=$(phone_count true)
	for case in '2 -n 0' '2 --interval 2' '2 -f pdf' '2 --at-most total' '2 --on total' \
		'2 --timebase 3' '5 -o text.zst' '5 -o no/a'; do
		run "-${case%% *}" kdt launch $SHOP ${case#* }
		same "${#lines[@]}" 1
	done
	run -3 kdt profile $SHOP --symbols /typo -o a.zst
	same "${#lines[@]}" 1
	same "$(echo ./*.zst)" ./text.zst
	same "$(phone_count true)" "$contacts"
}

@test "--dry-run prints a pipeline that gives the same result, whatever the names hold" {
	names=("it's a \"b\" \$(touch pwned) *" -n $'two\nlines' '=x')
	runs 200 >"${names[0]}"
	for name in "${names[@]:1}"; do runs 260 >"./$name"; done
	for name in "${names[@]:1}"; do
		set -- compare -t "${names[0]}" -- "${names[0]}" "$name"
		run -1 --separate-stderr kdt "$@"
		contains "$output" "${names[0]}"
		same "$(exits 1 sh -c "$(kdt --dry-run "$@")" 2>/dev/null)" "$output"
	done
	[ ! -e pwned ]
	same "$(kdt launch --dry-run -o -a -- '-b c')" \
		"kdt-tap --launch '-b c' --reconnect-for 60 --tee -a | kdt-decode | kdt-phases --must-succeed --thin | kdt-report"
}

@test "a signal to kdt alone, or to all of it, gives the report and a whole archive" {
	fast_phone --running $SHOP
	for case in 'TERM alone' 'INT group' 'HUP group'; do
		read -r signal whom <<<"$case"
		rm -f watch.zst out
		python3 -c 'import os, signal, sys
os.setsid()
signal.signal(signal.SIGINT, signal.SIG_DFL)
os.execvp(sys.argv[1], sys.argv[1:])' kdt watch $SHOP -o watch.zst -f csv >out 2>err 3>&- &
		TAP=$!
		wait_for grep -qs gpu.fps out
		[ "$whom" = alone ] && target=$TAP || target=-$TAP
		kill "-$signal" -- "$target"
		tap_exits 0
		kdt-decode watch.zst | holds '.[-1].reason == "stopped" and .[-1].lossFree'
		contains "$(cat err)" "kept in watch.zst"
	done
}

@test "SIGKILL to kdt alone ends its pipeline, frees the phone and leaves only the archive" {
	fast_phone --running $SHOP
	mkdir tmp
	# The reader sees the end of the pipe once every stage has gone.
	TMPDIR=$PWD/tmp kdt watch $SHOP -o watch.zst -f csv >out 2> >(cat && touch ended) 3>&- &
	TAP=$!
	wait_for grep -qs gpu.fps out
	kill -KILL "$TAP"
	tap_exits 137
	wait_for test -e ended
	kdt-decode watch.zst | holds '.[-1].reason == "stopped"'
	same "$(ls tmp)" ""
	kdt launch $SHOP --cooldown 0 -o next.zst
}

@test "a closed stdin, a link to kdt, and stdin or a pipe as either side all work" {
	fast_phone
	kdt launch $SHOP --cooldown 0 -o a.zst <&- >out
	contains "$(cat out)" "$(true_total 0) ms"
	runs 200 >old
	runs 260 >slow
	ln -s "$KDT_BUILD/bin/kdt" link
	PATH=/nonexistent run -1 ./link compare old slow
	PATH=$PWD run -1 link compare old slow
	for stdin in - /dev/stdin; do
		runs 200 | exits 1 kdt compare $stdin slow
		runs 260 | exits 1 kdt compare old $stdin
		runs 260 | exits 1 sh -c "$(kdt compare old $stdin --dry-run)"
	done
	exits 1 kdt compare <(runs 200) /dev/fd/3 3<slow
}

@test "an option goes to each stage that has it, and a filter's new option needs no change in kdt" {
	run -0 kdt show a --all --timebase=125/3 --no-continuity --dry-run
	for stage in 'decode --timebase 125/3 --no-continuity a' 'phases --timebase 125/3 --why' \
		'gpu --optional' 'report --all'; do
		contains "$output" "kdt-$stage"
	done
	run -0 kdt launch a -s kdebug,gpu --rsd fd00::1 5000 --dry-run -o b
	contains "$output" "--source kdebug,gpu --rsd fd00::1 5000 --tee b | kdt-decode |"
	mkdir alone
	cp "$KDT_BUILD/bin/kdt" alone
	printf '#!/bin/sh\necho "      --novel WORD             a new option"\n' >alone/kdt-gpu
	chmod +x alone/kdt-gpu
	contains "$(alone/kdt show a --novel x --dry-run)" "kdt-gpu --novel x"
	contains "$(alone/kdt show --help)" "--novel WORD"
	lacks "$(alone/kdt launch --help)" --novel
}

@test "a verdict's status survives a reader that closes early" {
	runs 200 >old
	runs 260 >slow
	for format in text csv ndjson; do
		exits 1 kdt compare old slow -f $format 2>/dev/null | true
	done
}

@test "launch and profile exit 1 if no launch succeeded, and ride out a pulled cable" {
	fast_phone --fault exit
	run -1 kdt launch $SHOP --cooldown 0 -n 2
	run -1 kdt profile $SHOP --cooldown 0
	phone_send fault unplug@5
	{ phone_wait_log '.event == "cable"' && phone_send replug; } 3>&- &
	run -0 kdt launch $SHOP --cooldown 0 -n 3 -o a.zst
	contains "$output" "3 runs"
}

@test "a watch ends with its marks, and its verdict is that of its archive, after Ctrl-C too" {
	fast_phone --running $SHOP
	mkfifo marks
	for case in '1 marks 1MB' '0 signal 1GB'; do
		read -r status ending limit <<<"$case"
		budget=(--at-most "memory.footprint=$limit" -f ndjson)
		kdt watch $SHOP --marks - -o "$ending.zst" "${budget[@]}" <marks >live 2>/dev/null 3>&- &
		TAP=$!
		exec 4>marks
		echo feed >&4
		wait_for bash -c "kdt-decode $ending.zst 2>/dev/null | grep -c '\"sysmon\"' | grep -q .."
		[ "$ending" = marks ] || { kill -INT "$TAP" && wait_for tap_ended; }
		exec 4>&-
		tap_exits "$status"
		exits "$status" kdt show "$ending.zst" "${budget[@]}" >replayed 2>/dev/null
		same "$(grep '^{"type":"budget"' live)" "$(grep '^{"type":"budget"' replayed)"
	done
}

@test "a trend over a folder of nights names the function that grew, in one pass or two" {
	python3 "$TESTS/phone" --dir s42 --write-symbols symbols/old
	python3 "$TESTS/phone" --dir s43 --app-version 43 --write-symbols symbols/new
	fast_phone --noise 0.5
	mkdir nights
	for version in 42 43; do
		kdt-tap --launch $SHOP --preset profile --cooldown 0 -n 5 >"$version"
		phone_send "build $SHOP 43 warm_cache=60"
	done
	for night in {1..10}; do
		jq -c --argjson n "$night" '.hostTime += 86400 * $n | .captureId |= if . then "\($n)" else empty end' \
			$((night > 5 ? 43 : 42)) >"nights/$night.ndjson"
	done
	run -1 --separate-stderr kdt trend nights --symbols symbols
	contains "${lines[*]:0:2}" warm_cache
	same "$(grep -c regression <<<"$stderr")" 1
	same "$output" "$(cat nights/* | exits 1 kdt trend - --symbols symbols 2>/dev/null)"
	# Whoever reads both streams is told a verdict, and a failed night, once.
	rm nights/{6..10}.ndjson
	jq -c 'select(.type == "capture"), select(.type == "end") +
		{reason: "error", error: {kind: "locked", message: "asleep"}}' 42 >nights/0.ndjson
	run -0 kdt trend nights
	same "$(grep -c '^kdt.*asleep' <<<"$output")" 1
	run -6 kdt trend nights/[12].ndjson
	same "$(grep -c 'takes 5 points' <<<"$output")" 1
}

@test "wrong usage says what is wrong" {
	while IFS='|' read -r arguments message; do
		run -2 kdt $arguments
		contains "$output" "$message"
	done <<-END
		|give a command
		lunch|unknown command lunch
		launch|launch takes one app or more
		compare a b c|compare takes two files
		show a -n 3|--runs does not apply to show
		launch a --symbols b|--symbols does not apply to launch
		launch a --game|--game does not apply to launch
		trend a -n 3|kdt: --runs does not apply to trend
		show a --pass|unknown option --pass
		compare - /dev/stdin|only one of the two sides
		launch a --preset none --buffer 1M|--preset none
		launch a --cold=1|--cold takes no value
		launch a -f folded|use kdt profile
		launch a -o b.ndjson --report ./b.ndjson|would replace a recording
		show a -f pdf|--format pdf
	END
}

@test "reading a long file shows progress on a terminal, and clears it" {
	# The reader is held up until progress is due.
	awk '{ for (i = 0; i < 30000; i++) print }' <<<'{"type":"tick","hostMono":1,"hostTime":1798190000}' >long
	run -0 on_terminal bash -o pipefail -c 'kdt-decode --progress long | { read -r _; sleep 0.6; cat; }'
	clear=$'\e\\[K'
	[[ $output =~ ^(${clear}long:\ [0-9]+%)+$clear$ ]]
}
