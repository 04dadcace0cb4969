#!/usr/bin/env bats
# Input that claims, or grows to, far too much: refused by cause and place, and nothing else lost.
load ../helpers/common

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

# capped MIB COMMAND...: the cap on processor time is far above what any of this needs, and far
# below what it would take without the limits.
capped() {
	(ulimit -t 20 && within_memory $(($1 * 1024)) "${@:2}")
}

# refused KIND MESSAGE [MIB]
refused() {
	python3 -m helpers.hostile "$1" >input
	run -3 --separate-stderr capped "${3:-32}" kdt-decode input
	contains "$stderr" "kdt-decode: input$2"
}

# payload_refused KIND MESSAGE [MIB]: it is kept as `rejected`, between its two neighbours.
payload_refused() {
	refused "$1" ":4: kdebug: $2" "${3:-}"
	holds 'map(.value | strings) == ["before", "after"] and
		map(select(.type == "rejected") | .raw | has("base64")) == [true]' <<<"$output"
}

# repeated COUNT TEXT
repeated() {
	TEXT=$2 awk -v count="$1" 'BEGIN { while (count-- > 0) printf "%s", ENVIRON["TEXT"] }'
}

# between COMMAND...: its output as line 2, between two good records.
between() {
	echo '{"type":"note","n":1}'
	"$@"
	printf '\n{"type":"note","n":2}\n'
}

# line_refused MESSAGE COMMAND...
line_refused() {
	run -3 --separate-stderr capped 64 kdt-attrib < <(between "${@:2}")
	contains "$stderr" "kdt-attrib: stdin:2: $1"
	holds 'map(.n // .damaged) == [1, true, 2]' <<<"$output"
}

nested() {
	printf '{"a":%s%s}' "$(repeated $(($1 - 1)) '[')" "$(repeated $(($1 - 1)) ']')"
}

# Counts the object, the array and its commas.
with_values() {
	printf '{"a":[%snull]}' "$(repeated $(($1 - 2)) 'null,')"
}

of_size() {
	printf '{"type":"'
	head -c $(($1 - 11)) /dev/zero | tr '\0' x
	printf '"}'
}

@test "an endless line is refused by every filter without being held" {
	for program in $(programs | grep -vx kdt-tap); do
		run -3 --separate-stderr capped 48 "$program" < <(
			between head -c 100000000 /dev/zero
			echo '{"type":"rejected","source":"gpu","reason":"still read"}'
		)
		contains "$stderr" "$program: stdin:2: the line is longer than 16 MiB"
		contains "$output" "still read"
	done
}

@test "an endless record of short lines is refused too" {
	endless() {
		echo '{'
		repeated 80000 " \"$(repeated 1000 x)\""$'\n'
	}
	line_refused "the record is longer than 16 MiB" endless
}

@test "a record one past a limit of size, depth or count is refused" {
	line_refused "the line is longer than 16 MiB" of_size $((16 * 1024 * 1024 + 1))
	line_refused "the record is nested more than 128 deep" nested 129
	line_refused "the record is nested more than 128 deep" nested 1000000
	line_refused "the record has more than 1000000 values" with_values 1000001
}

@test "a record at each limit is read" {
	{ of_size $((16 * 1024 * 1024)) && echo && nested 128 && echo && with_values 1000000 && echo; } >largest
	capped 128 kdt-attrib largest >passed
	cmp largest passed
}

@test "a line of many starts of a capture costs one message, and the last is still read" {
	starts() {
		repeated 200000 '{"type":"capture"\"'
		printf '{"type":"capture","n":7}'
	}
	run -3 --separate-stderr capped 64 kdt-attrib < <(between starts)
	same "$(grep -c skipped <<<"$stderr")" 1
	holds 'map(.n | numbers) == [1, 7, 2]' <<<"$output"
}

@test "threads that take turns at a thousand boundaries do not stall kdt-phases" {
	# shellcheck disable=SC2016 # jq's variables
	jq -cn '{type: "clock", numer: 1, denom: 1}, (range(100) as $pid | range(1000) |
		{type: "kdebug", ticks: (1000 * $pid + . + 1), tid: (1 + . % 2), cpu: 0,
		id: (if . == 0 then "0x2b870030" else "0x2b87005c" end), code: 0, func: 0,
		args: ["0x0", "0x0", "0x0", "0x0"], pid: $pid, process: "Shop"})' >turns
	capped 64 kdt-phases turns | holds 'map(.pid) == [range(100)]'
}

@test "a length of 4 GB inside a payload" {
	payload_refused plist-length "an object overruns the plist"
	payload_refused plist-count "an object overruns the plist"
	payload_refused aux-length "an argument is cut short"
	payload_refused stackshot-length "offset 16: the stackshot is cut short, or an item has a wrong size"
}

@test "a length of 4 GB in a DTX stream; and an allowed one takes no memory until its bytes come" {
	for case in "length: offset 192: a message of 4294967280 bytes passes the limit of 128 MiB" \
		"header: offset 192: a header of 4294967280 bytes" \
		"allowed-length: offset 192: the message is cut short" \
		"open: offset $((192 + 16 * 32)): over 16 unfinished messages"; do
		refused "dtx-${case%%:*}" ":${case#*:}"
		holds '.[1].value == "before" and last.reason == "truncated"' <<<"$output"
	done
}

@test "a length of 4 GB in a kdebug file" {
	refused v1-threads ": kdebug: offset 4: the thread map claims more than 1048576 entries"
	refused v2-threads ": kdebug: offset 4: the thread map claims more than 1048576 entries"
	for case in "records: kdebug: offset 168: the trace is cut short" \
		"threads: kdebug: offset 160: the trace is cut short" \
		"stackshot: kdebug: offset 144: a stackshot is larger than 64 MiB" \
		"absurd: kdebug: offset 144: a chunk has an impossible length"; do
		refused "v3-${case%%:*}" ":${case#*:}"
		holds 'map(select(.type == "kdebug").ticks) == [10] and last.reason == "truncated"' <<<"$output"
	done
}

@test "a cycle, or deep nesting, in a plist or in an archive" {
	for kind in cycle deep; do
		payload_refused "plist-$kind" "the plist is cyclic, or nested over 90 deep"
		payload_refused "archive-$kind" "the archive is cyclic, or nested over 90 deep"
	done
}

@test "a plist or an archive that expands exponentially" {
	payload_refused plist-doubling "the archive expands to over 500000 values"
	payload_refused archive-doubling "the archive expands to over 500000 values" 96
	payload_refused archive-keys-in-keys "the archive expands to over 10 MiB" 64
}

@test "one text that is used 60000 times" {
	payload_refused plist-shared-text "the archive expands to over 10 MiB"
	payload_refused archive-shared-text "the archive expands to over 10 MiB" 64
}

@test "too many values or arguments; just under the limits is read" {
	payload_refused plist-many "the archive expands to over 500000 values"
	payload_refused aux-many "over 64 arguments"
	python3 -m helpers.hostile plist-largest | capped 128 kdt-decode >decoded
	same "$(grep -o true decoded | wc -l | tr -d ' ')" 499000
}

@test "a key with a NUL in it, on which libplist would abort" {
	payload_refused plist-wide-key "a key in the plist holds a NUL character"
	payload_refused plist-narrow-key "a key in the plist holds a NUL character"
}

@test "compression bombs, and a size that the data does not bear out" {
	payload_refused zlib-bomb "offset 224: the compressed data expands to more than 64 MiB" 64
	payload_refused lz4-bomb "the compressed data expands to more than 64 MiB"
	payload_refused lz4-liar "the LZ4 data is damaged or cut short"
	payload_refused lz4-length "the LZ4 data is damaged or cut short"
}

@test "payloads that never end share one limit" {
	unfinished() {
		local data
		data=$(head -c $((3 * 1024 * 1024)) /dev/zero | base64 | tr -d '\n')
		for seq in {1..22}; do
			for source in gpu sysmon; do
				echo "{\"type\":\"raw\",\"source\":\"$source\",\"seq\":$seq,\"more\":true,\"data\":\"$data\"}"
			done
		done
	}
	decode() {
		unfinished | capped 320 kdt-decode >/dev/null
	}
	run -3 decode
	# 43 lines of 3 MiB are the first to pass 128.
	contains "$output" "stdin:43: gpu: unfinished payloads are over 128 MiB"
}

@test "a capture with more than 32 sources" {
	run -3 --separate-stderr kdt-decode < <(jq -cn 'range(33) | {type: "raw", source: tostring, data: ""}')
	contains "$stderr" "stdin:33: 32: the capture has more than 32 sources"
	holds 'map(.type) == [(range(32) | "sample"), "rejected"]' <<<"$output"
}

@test "the filters of events take the longest names, and every number at its ends" {
	# shellcheck disable=SC2016 # jq's variables
	jq -cn '("x" * 100000) as $long | "0xffffffffffffffff" as $max | {type: "clock", numer: 4294967295, denom: 1},
		(("040c000d", "040c000e", "09990001", "09990002", "2b65000c", "31800318") as $id |
		(1, "18446744073709551615") | {type: "kdebug", ticks: ., tid: "18446744073709551615",
		cpu: 4294967295, id: "0x\($id)", args: [$max, $max, $max, $max], name: $long,
		pid: 2147483647, process: $long})' >events
	capped 64 kdt-spans events | holds 'all(.type == "span" and .process == null) and
		map(select(.ms).ms / (pow(2; 64) * 4294967295 / 1e6) * 1e9 | round) == [1e9]'
	capped 64 kdt-frames events | holds 'map(select(.metric == "frame.worstMs").value /
		(pow(2; 64) * 4294967295 / 1e6) * 1e9 | round) | unique == [1e9]'
	capped 64 kdt-rate events | holds '. == []'
}

@test "kdt-spans holds 64 open spans of a thread, and writes the older ones with no length" {
	# shellcheck disable=SC2016 # jq's variables
	jq -cn '{type: "clock", numer: 1, denom: 1}, (range(130) | {type: "kdebug", ticks: (1000 * (. + 1)),
		tid: 5, cpu: 0, id: (if . < 65 then "0x09990001" else "0x09990002" end), args: [0, 0, 0, 0]})' |
		kdt-spans | holds 'map(.reason // .ms * 1000 | numbers |= round) ==
			["no-end", (range(64) | 2 * . + 1), "no-start"]'
}

@test "a zstd frame that asks for a window of over 128 MiB is skipped, and the next is read" {
	{
		echo '{"type":"note","n":1}' | zstd -c
		echo '{"type":"note","n":2}' | zstd -c --long=28
		echo '{"type":"note","n":3}' | zstd -c
	} >all.zst
	run -3 --separate-stderr capped 48 kdt-decode all.zst
	contains "$stderr" "a zstd frame needs a window of over 128 MiB"
	holds 'map(.n // .damaged) == [1, true, 3]' <<<"$output"
}

@test "a bundle of over 4,096 runs is refused before any is read" {
	mkdir -p X.trace/corespace
	(cd X.trace/corespace && mkdir run{1..4097})
	run -3 --separate-stderr capped 48 kdt-decode X.trace
	contains "$stderr" "it has over 4096 folders"
	holds 'map(.type) == ["rejected", "end"]' <<<"$output"
}
