#!/usr/bin/env bats
# kdt-report on metrics and lifecycle events: lines and a summary in a pipe, a view on a terminal.
load ../helpers/report

# watch ROWS COLUMNS [OPTION...]: kdt-report on a terminal; see report/terminal.py.
watch() {
	python3 "$TESTS/report/terminal.py" "$1" "$2" kdt-report "${@:3}"
}

@test "each value has a line, and the summary counts no silence as zero" {
	# Values cover seconds 1 to 3 and 8 to 10: 6 of 10.
	run -0 kdt-report < <(records rates null,100,400,0,,,,null,200,900,300)
	same "$(row "$output" 0.00)" "0.00 s net.send process - warmup com.example.shop"
	same "$(row "$output" 3.00)" "3.00 s net.send process 0 bytes/s candidate com.example.shop"
	contains "$(row "$output" 8.00)" "200 bytes/s candidate, after a gap of 4.0 s"
	same "$(row "$output" scope)" "scope process: com.example.shop (candidate)"
	same "$(row "$output" net.send)" "net.send 6 0 B/s 250 B/s 900 B/s 1.90 kB 60% 2 null"
}

@test "silence at the end of a capture is not covered, and no value gives no figure" {
	run -0 kdt-report < <(records rates null,5,5 && records rates 1 |
		jq -c '{type: "extent", seconds: 8, captureId, device, labels}')
	same "$(row "$output" net.send)" "net.send 2 5 B/s 5 B/s 5 B/s 10 B 25% 1 null"
	run -0 kdt-report < <(records rates null,null | jq -c '.value = 7 | .rawDelta = 7')
	same "$(row "$output" net.send)" "net.send 0 - - - - 0% 2 null"
}

@test "a long window that arrives early covers only the time that passed" {
	run -0 kdt-report < <(records rates null,,10,null,null |
		jq -c 'if .value then .windowSeconds = 1140 | .rawDelta = 11400 else . end')
	same "$(row "$output" net.send)" "net.send 1 10 B/s 10 B/s 10 B/s 11.4 kB 50% 3 null"
}

@test "a gauge has no total, and readings over 2 s apart have a gap between them" {
	run -0 kdt-report < <(records rates 10,20,,,,60,30,50,40 |
		jq -c '.metric = "gpu.fps" | .unit = "fps" | .scope = "foreground-device" |
			.experimental = true | del(.windowSeconds, .rawDelta, .app, .pid)')
	same "$(row "$output" scope)" "scope foreground-device (candidate, experimental)"
	# Each reading but the first stands for the second before it: 5 of 8.
	same "$(row "$output" gpu.fps)" "gpu.fps 6 10 fps 35 fps 60 fps 62%"
}

@test "windows that the host timed are counted, and scopes and captures are never mixed" {
	run -0 kdt-report < <(records rates null,1,3,500,700 |
		jq -c 'if .value > 9 then .quality = "candidate-host-window" else . end')
	contains "$(row "$output" "")" "(candidate-host-window)
net.send 4 1 B/s 252 B/s 700 B/s 1.20 kB 100% 1 null, 2 timed by the host"
	for change in '.scope = "device"' '.app = "other"' '.captureId = "c2"'; do
		run -0 kdt-report < <(records rates 1,3,500,700 |
			jq -c "if .value > 9 then $change else . end")
		same "$(row "$output" net.send | cut -d' ' -f5 | xargs)" "2 600"
	done
}

@test "a value after skipped slots is marked, and is never the peak" {
	records rates null,100,,,9000,300 |
		jq -c '.skippedSlots = (if .value == 9000 then 2 else 0 end)' >"$BATS_TEST_TMPDIR/in"
	run -0 kdt-report "$BATS_TEST_TMPDIR/in"
	contains "$(row "$output" 4.00)" "9000 bytes/s candidate, after skipped slots (2)"
	same "$(row "$output" net.send)" \
		"net.send 2 100 B/s 200 B/s 300 B/s 9.40 kB 60% 1 null, 1 after skipped slots"
	for format in markdown html; do
		lacks "$(kdt-report -f $format "$BATS_TEST_TMPDIR/in")" "9.00 kB/s"
	done
	kdt-report -f perfetto "$BATS_TEST_TMPDIR/in" |
		holds '[.[0].traceEvents[] | select(.ph == "C").args[]] == [100, 300]'
}

@test "rejected input, drops and absent sources show, and a flood is counted" {
	run -0 kdt-report < <(
		echo '{"type":"source","source":"gpu","state":"unavailable","reason":"refused"}'
		echo '{"type":"source","source":"sysmon","state":"stalled"}'
		echo '{"type":"drop","source":"sysmon","messages":2,"bytes":640}'
		jq -nc 'range(500) | {type:"rejected", source:"process-net", reason:"stale row"}'
		jq -nc 'range(500) | {type:"rejected", reason:"reason \(.)"}'
	)
	contains "$output" "source gpu unavailable: refused"
	contains "$output" "source sysmon stalled"
	contains "$output" "sysmon messages were lost on the host; 2 messages, 640 bytes"
	contains "$(row "$output" rejected)" "rejected process-net: stale row 500"
	same "$(row "$output" trouble)" "trouble of other kinds 474"
	((${#lines[@]} < 100))
}

@test "the median of a long capture is exact, even with no temporary file" {
	# 0 to 19999 in a jumbled order, less 5000 and under a unit that is not scaled.
	records day 20000 | jq -c 'select(.value) | .value -= 5000 | .unit = "count"' \
		>"$BATS_TEST_TMPDIR/in"
	same "$(row "$(kdt-report "$BATS_TEST_TMPDIR/in" | tail -n 3)" net.send)" \
		"net.send 20000 -5000 4999.5 14999 100%"
	TMPDIR=/nonexistent run -0 kdt-report -f markdown "$BATS_TEST_TMPDIR/in"
	contains "$output" "set TMPDIR"
	contains "$(row "$output" "| net.send")" "| 20000 | -5000 | 4999.5 | 14999 |"
}

@test "memory levels off in every format over a day of values" {
	[ -r /proc/self/status ] || skip "there is no /proc"
	if grep -q __asan "$(command -v kdt-report)"; then
		skip "the sanitizer keeps freed memory"
	fi
	cd "$BATS_TEST_TMPDIR"
	records day 86400 >all
	mkfifo in
	for format in text html csv perfetto; do
		kdt-report -f $format <in >/dev/null 3>&- &
		exec 7>in
		head -n 20000 all >&7
		early=$(awk '/VmHWM/ { print $2 }' /proc/$!/status)
		tail -n +20001 all >&7
		late=$(awk '/VmHWM/ { print $2 }' /proc/$!/status)
		exec 7>&-
		wait $!
		echo "$format: $early kB, then $late kB"
		# The values alone, at 8 bytes each, would take over 500 kB.
		((late - early < 500))
	done
}

@test "more series than fit start a new summary, and none is lost" {
	run -0 kdt-report < <(records rates ,5 | jq -c 'range(300) as $i | .app = "app\($i)"')
	same "$(row "$output" net.send | grep -c ' 1 5 B/s')" 300
}

@test "a terminal shows the latest value, a sparkline with its gap, and lifecycle events" {
	run -0 watch 24 80 <<-EOF
		{"type":"life","event":"observed-running","app":"com.example.shop","pid":812,"hostMono":0}
		$(records rates null,0,100,700,,,,400,200)
		wait ▁▂█···▅▃
		show
	EOF
	live=${output%%====*}
	contains "$live" "observed-running       com.example.shop, pid 812"
	contains "$live" "scope process: com.example.shop (candidate)"
	lacks "$live" "bytes/s"
	contains "${output#*====}" "Summary of the capture"
	contains "$output" "status=0 sane=True colour=True"
}

@test "the live view marks a value after skipped slots" {
	run -0 watch 24 80 <<-EOF
		$(records rates null,100,,,9000 | jq -c 'if .value == 9000 then .skippedSlots = 2 else . end')
		wait ?9.00 kB/s
		wait █··?
	EOF
	contains "$output" "status=0"
}

@test "a value stops being current when the input falls silent" {
	run -0 watch 24 80 <<-EOF
		$(records rates null,123)
		wait 123 B/s
		wait silent
		show
	EOF
	lacks "${output%%====*}" "123"
}

@test "a value that is over 2 s old in the capture is never shown as current" {
	run -0 watch 24 80 <<-EOF
		{"type":"tick","hostMono":4}
		$(records rates null,123)
		wait net.send
		show
	EOF
	contains "${output%%====*}" "silent"
	lacks "${output%%====*}" "123"
}

@test "Ctrl-C leaves the summary, others' messages and a sane terminal" {
	run -0 watch 24 80 <<-EOF
		$(records rates null,123)
		wait net.send
		say kdt-tap: the cable is loose
		wait silent
		interrupt
	EOF
	contains "$output" "kdt-tap: the cable is loose"
	contains "$(row "$output" net.send)" "net.send 1 123 B/s"
	lacks "$output" "silent"
	contains "$output" "status=0 sane=True"
}

@test "the live view fits a small window, whatever the names" {
	run -0 watch 8 30 <<-EOF
		$(records rates ,5 | jq -c --arg name "$HOSTILE" 'range(20) as $i | .metric = "中\($i)\($name)"')
		wait (more in a taller window)
		show
	EOF
	live=${output%%====*}
	same "$(grep -c '' <<<"${live%$'\n'}")" 8
	for width in $(widths <<<"$live"); do
		((width <= 30))
	done
}

@test "NO_COLOR is honoured" {
	run -0 watch 24 80 < <(records launch)
	contains "$output" "███"
	contains "$output" "sane=True colour=True"
	NO_COLOR=1 run -0 watch 24 80 < <(records everything)
	contains "$output" "colour=False"
}

@test "metrics that come twice count once, however long the capture" {
	cd "$BATS_TEST_TMPDIR"
	for seconds in 10 10000; do
		records day "$seconds" >in
		run -0 kdt-report -f markdown in in
		same "$(row "$output" "| net.send" | tail -n 1)" \
			"$(row "$(kdt-report -f markdown in)" "| net.send" | tail -n 1)"
		contains "$output" "$((seconds + seconds / 10)) records had been read before"
	done
}

@test "two captures whose lines are interleaved get one summary each" {
	run -0 kdt-report < <(records rates null,1,2,3 | jq -c '., (.captureId = "c2" |
		(.value, .rawDelta) |= (if . then . * 100 else . end))')
	same "$(row "$output" net.send)" "net.send 3 1 B/s 2 B/s 3 B/s 6 B 100% 1 null
net.send 3 100 B/s 200 B/s 300 B/s 600 B 100% 1 null"
}

@test "a sparkline shows a dip of one second in ten minutes, and a peak" {
	for case in 60:12:█+▂█+ 0:70:▁+█▁+; do
		IFS=: read -r usual odd picture <<<"$case"
		run -0 kdt-report -f markdown < <(records day 600 | jq -c "select(.value) |
			.value = (if .hostMono == 300 then $odd else $usual end)")
		LC_ALL=C.UTF-8 grep -qE "\`$picture\`" <<<"$output"
	done
}

@test "scenes, hangs, late frames and an exit of release 1.1 lie where they began" {
	need_browser
	records running '</template></script><b>' | kdt-report -f html |
		browse 'point .axis>.lane 0.45' 'point .axis>.lane 0.7' | holds '.[0] | .errors == [] and
		.narrow.width <= 360 and (.steps | map(.watch) |
		(.[0].tracks | (map(.paths) | add | [.hang, .jank, .exit, .back] | map(map(. * 100 | round))) ==
			[[30, 40], [65, 70], [80, 80], [0, 80]] and .[0].labels == ["</template></script><b>", "home"] and
			map(select(.folded).labels) == [["serious", "nominal"], ["0 mA", "-400 mA"]]) and
		(.[1:] | map(.tracks[-2].value)) == ["nominal", "serious"] and .[2].tracks[-1].value == "-310 mA")'
}

@test "scenes, hangs, late frames, heat and an exit are one process in Perfetto" {
	records running | trace_events | holds 'map(select(.ph != "M")) | (map(.pid) | unique) == [1] and
		(map(select(.ph != "C") | [.ph, .name, .ts / 1e6]) | sort) == [
			["X", "checkout", 2], ["X", "home", 6], ["b", "big jank", 6.5], ["b", "hang", 3],
			["e", "big jank", 7], ["e", "hang", 4], ["i", "battery.current (device)", 0],
			["i", "observed-running", 0], ["i", "observed-terminated: memory-limit", 8]] and
		(map(select(.args.level == 20).ts) | min) == 5e6'
}

@test "a state has a line when it changes, and experimental results have their own heading" {
	run -0 kdt-report < <(records running)
	same "$(grep ' s  thermal' <<<"$output" | awk '{ print $1, $5 }' | xargs)" "0.00 nominal 5.00 serious"
	contains "$(row "$output" "")" "scope device (candidate)
thermal.state 11 nominal serious serious 100%
scope device (candidate, experimental)
battery.current 11 -400 mA -250 mA -100 mA 100%"
	contains "$(row "$output" 8.00)" "exit cause memory-limit: checkout"
	run -0 kdt-report < <(edited running 'select(.type == "series")')
	contains "$(row "$output" "")" "Scene checkout: 4.0 s"
	same "$(row "$output" frame.fps)" "frame.fps 4 41 fps 58 fps - 60 fps 100%"
}

@test "a gauge is not drawn across a restart, and the battery covers the time between its readings" {
	gauge='del(.windowSeconds, .rawDelta) | .unit = "count"'
	run -0 kdt-report < <(records rates 1,1,1,1,1 | jq -c "$gauge | .pid += (.hostMono / 3 | floor)")
	contains "$(row "$output" 3.00)" "after a gap of 1.0 s"
	run -0 kdt-report < <(records rates 1,1,1 | jq -c "$gauge | .source = \"battery\" | .hostMono *= 20")
	same "$(row "$output" net.send)" "net.send 3 1 1 1 100%"
}
