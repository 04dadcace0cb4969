#!/usr/bin/env bats
# What every filter does with its input, its output and signals.

load ../helpers/common
load ../helpers/phases

setup() {
	mapfile -t FILTERS < <(programs | grep -vx kdt-tap)
	cd "$BATS_TEST_TMPDIR" || return
	launch | windowed | sed 's/"build":"a"/"build":"é商店"/' >good
}

@test "any spelling of the records gives the same launch" {
	kdt-phases good >expected
	holds "map(.total.ms) == [$TRUE_TOTAL]" <expected
	jq . good >pretty
	jq -S . good >sorted
	jq -acS . good >escaped
	sed 's/$/\r/' pretty >crlf
	tr '\n' '\r' <good >cr
	sed 's/^/\xef\xbb\xbf/; G' good >bom
	sed 's/^/  /; s/,"/ , "/g' good >spaced
	tr -d '\n' <good >joined
	sed -E 's/"ticks":([0-9])([0-9]{7})/"ticks":\1.\2e7/; s/"tid":100/"tid":100.0/; s/"0x2b/"0X2B/; s/"pid":812/"pid":8.12E+2/' good >numbers
	sed 's/}$/,"new":{"big":123456789012345678901234567890}}/' good >extended
	for file in pretty sorted escaped crlf cr bom spaced joined numbers extended; do
		for chain in cat kdt-decode kdt-attrib; do
			$chain <$file | kdt-phases | jq -cS . | diff - <(jq -cS . expected)
		done
	done
}

@test "records are passed on as one line each, with type first" {
	jq -S . good | kdt-attrib >out
	same "$(grep -c '^{"type":' out)" "$(wc -l <good)"
}

@test "a damaged line is reported with its place, and every good record around it survives" {
	for damage in 'garbage' '{"type":"tick",' '{"type":"tick","a":"open' '{"type":tick}' $'{"type":"\xff"}' '[1]' '17'; do
		{
			head -n 6 good
			echo "$damage"
			tail -n +7 good
		} >bad
		run -3 --separate-stderr kdt-decode bad
		contains "$stderr" "kdt-decode: bad:7: "
		same "$(wc -l <<<"$stderr")" 1
		same "$(sed 7,8d <<<"$output")" "$(cat good)"
		holds '.[6].type == "rejected" and .[6].damaged and
			.[7] == {type: "gap", cause: "input", fromTicks: 10000000, toTicks: 10001000}' <<<"$output"
	done
}

@test "damage in a pretty-printed record costs that record and one message" {
	{
		tick 1 | jq . | sed 's/"tick"/"tick/'
		tick 2 | jq .
	} >bad
	run -3 --separate-stderr kdt-attrib bad
	holds 'map(.damaged // .hostMono) == [true, 2]' <<<"$output"
	same "$(wc -l <<<"$stderr")" 1
}

@test "a kdebug record with a bad field is rejected, and that is passed on" {
	sed '/0x2b870030/s/"ticks":[0-9]*/"ticks":1.5/' good >bad
	run -3 --separate-stderr kdt-attrib bad
	contains "$stderr" "no valid \`ticks\`"
	kdt-phases <<<"$output" | holds '.[0].raw.ticks == 1.5 and .[1].phases.initialFrame.lossOverlap'
}

@test "messages show control characters from the input as text" {
	run -3 --separate-stderr kdt-attrib <<<$'{"a":x\e[2J\xd8\x9c}'
	contains "$stderr" 'x\x1b[2J\u061c'
}

@test "binary damage at the start does not cost the records after it" {
	run -3 --separate-stderr kdt-decode <(printf '\0\1\2\3\n\4\n' && cat good)
	same "$(tail -n +2 <<<"$output")" "$(cat good)"
	holds '.[0].raw == "\u0000\u0001\u0002\u0003"' <<<"$output"
	same "$(wc -l <<<"$stderr")" 1
}

@test "input for another stage names the missing command" {
	gzip -c good >good.gz
	zstd -qc good >good.zst
	iconv -f UTF-8 -t UTF-16 good >good.utf16
	echo '{"type":"raw","source":"kdebug","seq":1,"data":""}' >raw
	printf '\0\2\252\125' >trace
	for program in "${FILTERS[@]}"; do
		for pair in good.gz:gzip good.zst:zstd good.utf16:iconv raw:kdt-decode trace:kdt-decode; do
			[[ $program != "${pair#*:}" && $program:$pair != kdt-decode:*zstd ]] || continue
			run -3 "$program" "${pair%:*}"
			contains "$(grep 'through' <<<"$output")" "${pair#*:}"
		done
	done
}

@test "a file that cannot be read is named, and the others are still read" {
	run -3 --separate-stderr kdt-phases absent . good
	contains "$stderr" "absent: cannot open it"
	contains "$stderr" ".: cannot read it"
	holds 'any(.type == "launch")' <<<"$output"
}

@test "a broken capture fails every filter, and stays visible" {
	for pair in error:4 truncated:3; do
		sed "\$s/done/${pair%:*}/" good >bad
		for program in "${FILTERS[@]}"; do
			run "-${pair#*:}" --separate-stderr "$program" bad
			[ "$program" = kdt-report ] || holds "any(.type == \"end\" and .reason == \"${pair%:*}\")" <<<"$output"
		done
	done
}

@test "decoded records of kdt's own that stop before their end are truncated" {
	sed '1s/}$/,"tool":"kdt-tap 1.0.0"}/; $d' good >short
	run -3 --separate-stderr kdt-phases short
	holds 'map(.type) == ["launch", "end"]' <<<"$output"
}

@test "input that stops where the tap has promised another capture is truncated" {
	for reason in reconnect restart; do
		sed '1s/}$/,"tool":"kdt-tap"}/' good >last
		sed "\$s/done/$reason/" last >first
		exits 3 kdt-decode first | exits 3 kdt-phases | holds '.[-1].reason == "truncated"'
		kdt-decode first last | kdt-phases | holds 'map(.type) == ["launch", "launch"]'
	done
}

@test "a capture of a later format is not read in silence" {
	run -3 kdt-decode <(sed 's/"format":1/"format":2/' good)
	contains "$output" "upgrade"
}

@test "a full disk is exit 5, before any other" {
	[ -w /dev/full ] || skip "no /dev/full"
	sed '$s/done/error/' good >bad
	for program in "${FILTERS[@]}"; do
		run -5 bash -c "$program bad >/dev/full"
		contains "$output" "No space left"
	done
}

@test "wrong usage is exit 2" {
	for program in "${FILTERS[@]}"; do
		run -2 "$program" --no-such-option
		contains "$output" "--no-such-option"
	done
	run -2 kdt-attrib --pid 12x
	run -2 kdt-attrib --hold
	run -2 kdt-phases --timebase 125/0
}

teardown() {
	[ -z "${child:-}" ] || kill -9 "$child" 2>/dev/null || true
}

# Starts a filter on a pipe that descriptor 8 keeps open, and waits until it has passed a line on.
start_filter() {
	mkfifo pipe
	"$@" <pipe >out 2>err 3>&- &
	child=$!
	exec 8>pipe
	head -n 1 good >&8
	wait_for test -s out
}

@test "a live line crosses at once, and after a signal the rest is still read" {
	for signal in TERM HUP; do
		start_filter kdt-phases -p
		kill "-$signal" "$child"
		tail -n +2 good >&8
		exec 8>&-
		wait "$child"
		holds "any(.total.ms == $TRUE_TOTAL)" <out
		rm pipe out
	done
}

@test "after a signal, a pipe that stays open is given up with the results so far" {
	start_filter kdt-phases -p
	sed '1d; /close/,$d' good >&8
	kill -TERM "$child"
	wait "$child"
	holds "any(.total.ms == $TRUE_TOTAL)" <out
	kdt-gpu out | holds 'map([.type, .reason, .interrupted]) == [["end", "stopped", true]]'
}

@test "after a signal, a reader that is stuck does not keep a filter alive" {
	mkfifo stuck
	exec 8<>stuck
	awk '{ for (i = 0; i < 2000; i++) print }' <(grep kdebug good) >long
	kdt-attrib long >stuck 2>err 3>&- &
	child=$!
	wait_for python3 -c 'import select; exit(select.select([], [8], [], 0.1)[1] != [])'
	kill -TERM "$child"
	exits 5 wait "$child"
	contains "$(cat err)" "nothing reads the output"
}

@test "a series of launches that was stopped is interrupted for later stages; a watch is not" {
	for case in controlled-launch:1 passive-observation:0; do
		sed "1s/passive-observation/${case%:*}/; \$s/done/stopped/" good | kdt-phases | kdt-stats >out
		holds "map(select(.interrupted)) | length == ${case#*:}" <out
	done
}

@test "a closed standard input is exit 3, and a closed output exit 5" {
	for program in "${FILTERS[@]}"; do
		run -3 sh -c "$program <&-"
		contains "$output" "stdin: cannot read it"
	done
	run -5 sh -c 'kdt-attrib good >&-'
}

@test "on a terminal with no input, a filter says what it reads" {
	for program in "${FILTERS[@]}"; do
		run -2 python3 -c 'import os, sys
keyboard, terminal = os.openpty()
os.set_inheritable(keyboard, True)
os.dup2(terminal, 0)
os.execvp(sys.argv[1], sys.argv[1:])' "$program"
		contains "$output" "$program: this reads "
		contains "$output" "| $program\`"
	done
}

@test "a chain of filters that lacks a -p says where" {
	kdt-phases good | kdt-gpu -p 2>err >/dev/null
	contains "$(cat err)" "give -p to each filter before it"
	kdt-phases -p good | kdt-gpu 2>err >/dev/null
	contains "$(cat err)" "give kdt-gpu -p"
	kdt-phases -p good | kdt-gpu -p 2>err | kdt-stats 2>>err | holds 'any(.type == "summary")'
	same "$(cat err)" ""
}

@test "with --optional, stored results cross the filters of gauges with no message" {
	kdt-phases good >results
	for program in kdt-rate kdt-gpu kdt-life kdt-frames; do
		"$program" --optional -p results 2>&1 | cmp - results
	done
}

@test "a record of no known type is no error, and the filter that leaves it out says so once" {
	kdt-phases good >launch
	sed 's/"launch"/"Launch"/;p' launch | cat launch - >misspelt
	kdt-stats misspelt 2>err | holds 'map(select(.type == "summary").total.n) == [1]'
	same "$(grep -c 'misspelt:2: records with no .type. that this release knows' err)" 1
	kdt-stats -p misspelt 2>err | kdt-report >/dev/null 2>>err
	same "$(grep 'that this release knows' err | cut -d : -f 1)" kdt-report
	same "$(kdt-gpu --optional -p misspelt 2>&1)" "$(cat misspelt)"
}

@test "a device's error is told once in a pipeline, live or replayed" {
	need_tap
	export USBMUXD_SOCKET_ADDRESS=UNIX:$PWD/absent
	rest() {
		exits 4 kdt-decode "$@" | exits 4 kdt-phases | exits 4 kdt-stats >/dev/null
	}
	{ exits 4 kdt-tap | tee capture | rest; } 2>live
	message=$(jq -r 'select(.type == "end").error.message' capture)
	rest capture 2>from-file
	jq -c '.hostTime -= 60' capture | rest 2>from-pipe
	for told in live from-file from-pipe; do
		same "$told $(grep -cF "$message" $told)" "$told 1"
	done
}

@test "a second signal ends a filter at once" {
	start_filter kdt-attrib
	kill -INT "$child"
	kill -TERM "$child"
	status=0
	wait "$child" || status=$?
	[[ $status == 130 || $status == 143 ]]
	# Nothing reads the pipe any more.
	run ! sh -c 'echo >&8'
}

@test "one signal that comes twice in an instant, as from timeout(1), is one request" {
	# On a busy machine the two may come far apart, so any one success will do.
	twice() {
		rm -f pipe out
		start_filter kdt-attrib
		python3 -c 'import os, sys, time
for _ in range(2):
    os.kill(int(sys.argv[1]), 15)
    time.sleep(0.005)' "$child"
		exec 8>&-
		wait "$child"
	}
	wait_for twice
}

@test "events after an end have neither the labels, the clock nor the threads of its capture" {
	launch exec | in_order >bare
	# shellcheck disable=SC2016 # jq's variable
	kdt-phases --timebase 1000/1 good bare | holds 'map([.captureId, .labels.build, .process, .total.ms]) ==
		[["c1", "é商店", "Shop", $ms], [null, null, null, $ms]]' --argjson ms "$TRUE_TOTAL"
	exits 3 kdt-phases good bare | holds '.[1].total.reason == "no-timebase"'
}

@test "a closed pipe ends a filter quietly, even while it waits for input" {
	mkfifo pipe
	exec 8<>pipe
	tick 1 >&8
	timeout 60 bash -o pipefail -c 'kdt-decode <pipe | kdt-attrib | head -n 1' >out 2>err
	same "$(cat out err)" "$(tick 1)"
}

@test "the fast scanner and formatter agree with jansson, and vector code with portable code" {
	"$KDT_BUILD/tests/unit/common_fast_path"
}

@test "the scanner of compact JSON agrees with jansson, and numbers with printf" {
	"$KDT_BUILD/tests/unit/common_scan"
}
