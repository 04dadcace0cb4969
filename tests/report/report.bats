#!/usr/bin/env bats
# kdt-report's text for launches and statistics, and what it does with any input.
load ../helpers/report

FORMATS=(text markdown html csv perfetto)

@test "a waterfall places each bar by its start and its length" {
	run -0 kdt-report < <(records launch)
	same "${lines[0]}" "com.example.shop, run 1: 260.00 ms"
	contains "$output" "System Interface Initialization    30.00  ###"$'\n'
	contains "$output" "Static Runtime Initialization      20.00     ##"$'\n'
	contains "$output" "Initial Frame Rendering            50.00                       #####"$'\n'
	same "$(row "$output" coverage)" "coverage: 9 of 9 phases measured; all required phases present"
	same "$(row "$output" source)" "source quality: no loss marker seen; no drop on the host"
	lacks "$output" $'\e'
}

@test "a phase in pieces is drawn in pieces" {
	run -0 kdt-report < <(edited launch '.phases.sceneCreation =
		{quality:"candidate", ms:30, startMs:0, pieces:[{startMs:0,ms:10},{startMs:40,ms:20}]}')
	contains "$output" "UIKit Scene Creation               30.00  #   ##"$'\n'
}

@test "loss stands beside nine values, and no check is not no loss" {
	run -0 kdt-report < <(edited launch '.gaps = [{startMs:100, ms:30}] |
		.sourceQuality = {lossFree:false, deviceLostEventMarkerCount:7}')
	contains "$(row "$output" coverage)" "9 of 9"
	contains "$(row "$output" source)" "warning: 7 loss markers"
	contains "$(row "$output" source)" "the host dropped records"
	same "$(row "$output" Gaps)" "Gaps in the trace xxx 1 gap"
	run -0 kdt-report < <(edited launch '.sourceQuality[] = null')
	same "$(row "$output" source)" "source quality: device loss not checked"
}

@test "in every format a phase that does not apply needs --all, and a missing one shows" {
	edited launch '.phases.sceneWillConnect = {quality:"not-applicable", ms:null} |
		.phases.sceneWillEnterForeground = {quality:"missing", ms:null, reason:"no-end"}' \
		>"$BATS_TEST_TMPDIR/in"
	for format in "${FORMATS[@]}"; do
		run -0 kdt-report --format "$format" "$BATS_TEST_TMPDIR/in"
		lacks "$output" sceneWillConnect
		lacks "$output" lossless
		contains "$output" sceneWillEnterForeground
		contains "$output" no-end
		run -0 kdt-report --all --format "$format" "$BATS_TEST_TMPDIR/in"
		contains "$output" sceneWillConnect
	done
}

@test "partial values are marked, and missing ones have no number" {
	run -0 kdt-report < <(edited launch '.closeReason = "stalled" |
		(.total, .phases.initialFrame) += {quality:"partial", reason:"possible-loss"} |
		.phases.staticRuntime = {quality:"missing", ms:null, reason:"no-end", lossOverlap:false} |
		.phases.uikitInit = {quality:"missing", ms:null, reason:"no-end", lossOverlap:true}')
	same "$(row "$output" Static)" "Static Runtime Initialization - missing: no-end, no loss seen there"
	contains "${lines[0]}" "260.00 ms (partial)"
	same "$(row "$output" Initial)" "Initial Frame Rendering 50.00 ????? partial: possible-loss"
	same "$(row "$output" "UIKit Init")" "UIKit Initialization - missing: no-end, may have been lost"
	same "$(row "$output" coverage)" \
		"coverage: 7 of 9 phases measured; 2 required phases missing; window closed: stalled"
}

@test "audit and why become tables, and an unknown figure keeps its reason" {
	run -0 kdt-report < <(records explained)
	contains "$(row "$output" Initial)" "Initial Frame Rendering 1 13"
	contains "$(row "$output" didFinish)" "didFinishLaunchingWithOptions() 56.25 18.75"
	contains "$(row "$output" didFinish)" "didFinishLaunchingWithOptions() mds 7.50"
	contains "$(row "$output" UIKit)" "UIKit Initialization - -"
	same "$(row "$output" unknown)" "unknown figures: gap"
	same "$(row "$output" Ads)" "Ads.framework 12.25 3"
	same "$(row "$output" /usr)" "/usr/lib/libz.dylib <0.01 1"
	same "$(row "$output" +load)" "+load passes: missing: old-dyld"
}

@test "a summary and a comparison are short, and plain ASCII" {
	run -0 kdt-report < <(records summary && records comparison)
	contains "$(row "$output" Total)" "Total 3 260.00 1.00 259.00 262.00"
	contains "$output" "all required phases in 75% of runs"
	contains "$output" "loss markers in 25% of runs"
	contains "$output" "com.example.shop: regression, +20.0%"
	contains "$(row "$output" Total)" "Total 260.00 312.00 +52.00 +20.0% +19.2 to +20.8% <0.001"
	contains "$(row "$output" look)" "staticRuntime"
	contains "$output" "warning: The models differ."
	((${#lines[@]} <= 36))
	same "$(LC_ALL=C tr -d '\n -~' <<<"$output")" ""
}

@test "a summary's shares are of the runs that were checked, and need no stated coverage" {
	run -0 kdt-report -f markdown < <(edited launch 'del(.coverage) | .run = (1, 2, 3, 4) |
		.sourceQuality.lossFree = [false, true, null, null][.run - 1] |
		if .run == 4 then .phases.uikitInit = {quality: "missing", ms: null} else . end')
	contains "$output" "drops on the host in 50% of runs"
	contains "$output" "all required phases in 75% of runs"
}

@test "a launch is printed while the input stays open" {
	mkfifo "$BATS_TEST_TMPDIR/in"
	kdt-report <"$BATS_TEST_TMPDIR/in" >"$BATS_TEST_TMPDIR/out" 3>&- &
	exec 7>"$BATS_TEST_TMPDIR/in"
	records launch >&7
	wait_for grep -q "source quality" "$BATS_TEST_TMPDIR/out"
	exec 7>&-
	wait $!
}

@test "names stay text, and columns line up in any locale" {
	for locale in C C.UTF-8; do
		LC_ALL=$locale run -0 kdt-report < <(records everything "$HOSTILE")
		lacks "$output" $'\e'
		contains "${lines[0]}" '=1+1</script>a|b\x1b[31m中文'
		# 2 + 34 for the name, 2 + 5 for ms, 2 + 5 for the count.
		same "$(grep -E ' (12.25|<0.01|count)( |$)' <<<"$output" | widths)" 50
	done
	run -0 kdt-report < <(edited launch '.app = "a\u0000b\u202e"')
	contains "${lines[0]}" 'a\x00b\u202e, run 1'
}

@test "input for an earlier stage names the missing command" {
	run -3 kdt-report <<<'{"type":"kdebug","ticks":1,"tid":2,"cpu":0,"id":"0x07000004","args":["0x0","0x0","0x0","0x0"]}'
	contains "$output" "through kdt-phases"
	for pair in process-net:rate device-net:rate sysmon:rate gpu:gpu proclist:life; do
		run -3 kdt-report <<<'{"type":"sample","source":"'"${pair%:*}"'","value":null}'
		contains "$output" "through kdt-${pair#*:}"
	done
	run -3 kdt-report <<<'{"type":"raw","source":"gpu","seq":1,"data":""}'
	contains "$output" kdt-decode
	run -0 kdt-report < <(echo '{"type":"sample","source":"gpu"}' && records launch)
	lacks "$output" kdt-gpu
}

@test "every format shows a broken capture, and exits as the capture did" {
	for format in "${FORMATS[@]}"; do
		run -4 --separate-stderr kdt-report -f "$format" < <(records launch &&
			echo '{"type":"end","reason":"error","error":{"kind":"disconnected","message":"no cable"}}')
		contains "$output" "the capture failed (disconnected): no cable"
		run -3 --separate-stderr kdt-report -f "$format" < <(records launch &&
			echo '{"type":"end","reason":"truncated"}')
		contains "$output" "the capture is truncated"
		run -3 --separate-stderr kdt-report -f "$format" < <(echo '{"type":"lau' && records launch)
		contains "$output" "some input was damaged"
		contains "$output" com.example.shop
	done
}

@test "wrong usage is 2, an unreadable file 3, and a full disk 5" {
	run -2 kdt-report --format pdf
	contains "$output" "one of text markdown html csv"
	run -3 kdt-report "$BATS_TEST_TMPDIR/absent"
	run -0 kdt-report </dev/null
	contains "$output" "no launch, metric"
	[ -w /dev/full ] || skip "there is no /dev/full"
	run -5 bash -c 'kdt-report >/dev/full' < <(records launch)
}

@test "any field may be absent, or of another type" {
	{ records everything && records recent; } | jq -c '{type}, (. as $record | paths | select(. != ["type"]) as $path |
		(null, "x", -1e308, [1], {}) as $odd | $record | setpath($path; $odd))' |
		awk 'NR % 7 == 0 || length < 600' >"$BATS_TEST_TMPDIR/in"
	for format in "${FORMATS[@]}" folded; do
		kdt-report -f "$format" "$BATS_TEST_TMPDIR/in" >"$BATS_TEST_TMPDIR/$format"
		run -1 grep -m1 -Eiw 'nan|inf|\(null\)' < <(sed '/<script>$/,$d' "$BATS_TEST_TMPDIR/$format")
	done
	holds '.[0].traceEvents | length > 100' <"$BATS_TEST_TMPDIR/perfetto"
}

@test "the order of keys and the spelling of numbers make no difference" {
	edited everything '.labels.arm = "z"' >"$BATS_TEST_TMPDIR/in"
	jq -S . "$BATS_TEST_TMPDIR/in" | sed 's/: 812/: 8.12e2/' >"$BATS_TEST_TMPDIR/other"
	for format in text markdown html csv; do
		same "$(kdt-report -f $format "$BATS_TEST_TMPDIR/other")" \
			"$(kdt-report -f $format "$BATS_TEST_TMPDIR/in")"
	done
}

@test "on a terminal of 80 columns no line is too long, and no number or word is lost" {
	records everything | jq -c '.labels.note = "a label of some length"' |
		grep -v '"metric"' >"$BATS_TEST_TMPDIR/in"
	run -0 python3 "$TESTS/report/terminal.py" 24 80 kdt-report "$BATS_TEST_TMPDIR/in" </dev/null
	same "${lines[-1]}" 'status=0 sane=True colour=True wrapped=False'
	same "$(grep -v '^status=' <<<"$output" | grep -o '[0-9][0-9.]*')" \
		"$(kdt-report "$BATS_TEST_TMPDIR/in" | grep -o '[0-9][0-9.]*')"
	contains "$(tr -s ' \n' ' ' <<<"$output")" 'note=a label of some length'
}

@test "images with no name are told apart by their addresses" {
	run -0 kdt-report < <(edited explained '.why.initializers.items[0] += {image: null, address: "0x1f"}')
	contains "$output" 'unknown image at 0x1f'
}

@test "Instruments' own answer stands beside ours, and a bundle's loss is not checked" {
	need_data
	run -0 kdt-report < <(kdt-decode "$SHARED_DATA/instruments/macos26-tool.trace" | kdt-phases)
	same "$(row "$output" Phase)" "Phase ms Instruments differs"
	[[ $(row "$output" System) =~ ^System.*\ 8.18\ 8.18\ [-+]?[012]\ ns\ # ]]
	contains "${lines[0]}" "a process that is no app"
	lacks "$output" missing
	contains "$(row "$output" source)" "device loss not checked"
}

@test "a difference from Instruments is in ns, or in ms if it is large" {
	run -0 kdt-report < <(edited launch '.phases.staticRuntime.instrumentsMs = 20.000002 |
		.phases.uikitInit.instrumentsMs = 24.5 | .phases.initialFrame.instrumentsMs = null')
	same "$(row "$output" Static)" "Static Runtime Initialization 20.00 20.00 -2 ns ##"
	contains "$(row "$output" "UIKit Init")" "25.00 24.50 +0.50 ms"
	same "$(row "$output" Initial)" "Initial Frame Rendering 50.00 - #####"
}

@test "unmarked gaps are told, with the way out only if most launches have them" {
	for format in "${FORMATS[@]}"; do
		for case in 2:lacks 3:contains; do
			run -0 kdt-report -af "$format" < <(edited launch "range(4) as \$i | .run = \$i |
				.sourceQuality.unmarkedGapCount = (if \$i < ${case%:*} then 7 else 0 end)")
			"${case#*:}" "$output" --no-continuity
			[ "$format" = csv ] || contains "$output" "7 unmarked gaps"
		done
	done
}

@test "a failed run, heat, a cold start and marks are shown" {
	run -0 kdt-report < <(edited launch '.failed = true | .thermal = "serious" | .cold = true |
		.total = {quality: "missing", ms: null} | .marks = {usable: 412.5, lost: null}')
	same "${lines[0]}" "com.example.shop, run 1, cold: failed"
	same "$(row "$output" thermal)" "thermal state: serious"
	contains "$(row "$output" failed)" "hung or ended before its first frame"
	same "$(row "$output" usable)" "usable 412.50"
	contains "$(row "$output" lost)" "lost - "
}

@test "a wait has its call, its path and the threads that ended it" {
	run -0 kdt-report < <(edited explained '.why.waits = {quality: "candidate", items: [
		{startMs: 110, ms: 40, phase: "didFinishLaunching", call: "read", path: "/a.db",
		 endedBy: "interrupt", chain: [{process: "Shop", tid: 8}, {pid: 5, tid: 9}]}]}')
	same "$(row "$output" read)" "read 40.00 110.00 didFinishLaunchingWithOptions(); /a.db; \
woken by Shop thread 8 <- pid 5 thread 9 <- interrupt"
}

@test "a mark that turns the text around is spelt out in every format" {
	for format in "${FORMATS[@]}" folded pprof; do
		records recent $'a\xd8\x9cb' | kdt-report -f "$format" >"$BATS_TEST_TMPDIR/out"
		[ "$format" != pprof ] || gzip -df <"$BATS_TEST_TMPDIR/out" >"$BATS_TEST_TMPDIR/whole"
		[ "$format" != pprof ] || mv "$BATS_TEST_TMPDIR"/{whole,out}
		# An event's arguments are the record itself, as data.
		[ "$format" != perfetto ] || sed -i.whole 's/"args":.*//' "$BATS_TEST_TMPDIR/out"
		run -1 grep -ac $'\xd8\x9c' "$BATS_TEST_TMPDIR/out"
		grep -aq 'u061cb' "$BATS_TEST_TMPDIR/out"
	done
}

@test "a device's error is not told again where the messages are read with the report" {
	end='{"type":"end","reason":"error","error":{"kind":"locked","message":"unlock it"}}'
	run -4 kdt-report <<<"$end"
	contains "$output" "the capture failed (locked)"
	same "$(grep -c 'unlock it' <<<"$output")" 1
}

@test "the steps of a check are a table, and a failure is in its title" {
	run -0 kdt-report < <(records recent "not paired" | grep '"check"')
	same "${lines[0]}" "Check of the phone: 1 failed"
	same "$(row "$output" pairing)" "pairing FAILED not paired"
}

@test "a number that was saved as text is left out, with a warning" {
	run -0 kdt-report < <(edited launch '.total.ms = "260"' && records rates '"5"')
	same "${lines[0]}" "com.example.shop, run 1: no total"
	contains "$output" "2 records had a value that is no number"
}
