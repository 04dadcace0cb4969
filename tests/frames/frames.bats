#!/usr/bin/env bats
# kdt-frames, on traces that are written out here.

load ../helpers/common
load ../helpers/frames

@test "frames: the published example has 3 janks, 2 big ones, 48.72% stutter and 16.67 fps" {
	swaps 0 20 20 20 100 20 20 20 130 100 60 60 60 150 | frames | holds '
		map(select(.jank) | [.ms, .bigJank]) == [[100, false], [130, true], [150, true]] and
		(map(select(.type == "metric")) | map([.metric, .value, .unit])[:5] == [["frame.fps", 16.666667, "fps"],
			["frame.worstMs", 150, "ms"], ["frame.jank", 3, "count"], ["frame.bigJank", 2, "count"],
			["frame.stutter", 48.717949, "percent"]] and
			all(.scope == "foreground-device" and .windowSeconds == 0.78)) and
		all(.experimental and .event == "swap" and .formula == "published" and .captureId == "c1" and .labels.build == "a")'
}

@test "frames: a hitch of 50 ms, and frames at the two limits, are not what lies beyond them" {
	swaps 0 17 17 17 50 17 17 17 84 17 17 17 125 50 50 50 100 | frames |
		holds 'map(select(.jank) | [.ms, .bigJank]) == [[125, false]]'
}

@test "frames: without --each there are only metrics, and without their records there is nothing" {
	swaps 0 20 20 | trace | kdt-frames | holds 'map(.type) | unique == ["metric"]'
	printf '%s\n' '0 clock' '1 id 31a00034' '900 id 31a00038' '2000 commit' | frames | holds '. == []'
}

@test "frames: a long frame counts in each second by its share, and as a jank once" {
	swaps 0 200 200 200 2400 250 250 250 250 | frames | holds "
		$(values fps) == [3.166667, 0.416667, 0.416667, 4] and $(values worstMs) == [2400, 2400, 2400, 250] and
		$(values jank) == [\"no-earlier-frames\", 0, 1, 0] and $(values stutter)[1:] == [100, 100, 0]"
}

@test "frames: on-glass events prevail, with the display's own times, and each swap counts once" {
	printf '%s\n' '0 swap' '3 glass 1 2' '3 glass 1 2' '18 swap' '30 glass 2 22' '34 swap' '43 glass 3 42' '44 glass 2 22' |
		frames | holds 'all(.event == "on-glass") and map(select(.type == "frame").ms) == [20, 20]'
	swaps 0 20 2 18 | frames | holds 'map(select(.type == "frame").ms) == [20, 20]'
}

@test "frames: display times that do not fit the trace's give no frame" {
	printf '%s\n' '0 glass 1' '20 glass 2' '40 glass 3 9000' '60 glass 4 9020' '80 glass 5 9010' | frames |
		holds "map(select(.type == \"frame\").ms) == [20, 20] and $(values fps) == [\"odd-time\"]"
}

@test "frames: a still screen is no jank, unless nothing shows it or the app is a game" {
	{
		drawn 0 6
		seq -f '%g clock' 200 100 3000
		drawn 3020 4
	} >"$BATS_TEST_TMPDIR/still"
	frames <"$BATS_TEST_TMPDIR/still" | holds "$LONG == [[2920, \"idle\", false]] and
		$(values fps) == [50, \"idle\", \"idle\", 50] and all(.formula == \"idle-aware\")"
	frames --game <"$BATS_TEST_TMPDIR/still" | holds "$LONG == [[2920, null, true]] and all(.formula == \"published\")"
	grep -v main "$BATS_TEST_TMPDIR/still" | frames | holds "$LONG == [[2920, null, true]] and all(.formula == \"published\")"
}

@test "frames: a long frame is the app's if it was busy, and the renderer's if it had committed" {
	{
		drawn 0 6
		printf '%s\n' '121 wake' '260 commit' '261 sleep' '270 swap'
		drawn 270 4
		printf '%s\n' '351 wake' '354 commit' '355 sleep' '550 swap'
	} | frames | holds "$LONG == [[150, \"app\", true], [200, \"render\", true]]"
}

@test "frames: another process's commit does not make a hang idle" {
	{
		drawn 0 6
		printf '%s\n' '121 wake' '122 wake 50' '123 main 50' '124 commit 50' '125 sleep 50' '140 swap' '900 commit' '901 sleep' '910 swap'
	} | frames | holds "$LONG == [[770, \"app\", true]]"
}

@test "frames: a screen that freezes for good has 0 fps, and one that merely stops has none" {
	{
		drawn 0 51
		echo '1021 wake'
		seq -f '%g clock' 1120 100 3020
	} | frames | holds "$(values fps) == [50, 0, 0] and $(values jank) == [0, \"untimed-frame\", \"untimed-frame\"] and
		$HANGS == [[1999, \"partial\"]]"
	{
		drawn 0 51 | grep swap
		seq -f '%g clock' 1120 100 3020
	} | frames | holds "$(values fps) == [50, \"untimed-frame\", \"untimed-frame\"]"
}

@test "frames: a hang that follows a still screen is not idle" {
	{
		drawn 0 51
		seq -f '%g clock' 1120 100 3020
		echo '3021 wake'
		seq -f '%g clock' 3120 100 4920
		printf '%s\n' '5010 commit' '5011 sleep' '5020 swap'
	} | frames | holds "$(values fps) == [50, \"idle\", \"idle\", 0, 0] and $HANGS == [[1990, \"candidate\"]]"
}

@test "frames: the time that an app is away is not measured" {
	local leaving
	for leaving in '130 role 8' '130 exit'; do
		{
			drawn 0 6
			printf '%s\n' "$leaving" '900 swap' '920 swap'
		} | frames | holds "$LONG == [] and $(values fps) == [\"not-in-front\"]"
	done
}

@test "frames: no frame crosses a loss of any kind, and none after it is judged by those before" {
	local loss
	for loss in '150 gap device 70' '150 gap host 70' '150 id 07020008' '150 id 07020014' '{"type":"drop","source":"kdebug"}'; do
		{
			swaps 0 20 20 20
			printf '%s\n' '70 clock' "$loss" '155 clock'
			swaps 160 100
		} | frames | holds "$LONG == [[100, null, null]] and $(values fps) == [\"gap\"]"
	done
}

@test "frames: an unmarked gap takes back what came before it was found" {
	{
		echo '{"type":"continuity","ticks":1}'
		drawn 0 6
		printf '%s\n' '121 wake' '600 sleep' '610 swap' '640 gap unmarked 125' '650 clock'
	} | frames | holds "$LONG == [] and $HANGS == [] and map(select(.type == \"frame\").ms) == [20, 20, 20, 20, 20]"
}

@test "frames: a damaged line is a loss" {
	swaps 0 20 20 20 60 60 20 | trace | sed '/10120000/s/.\{30\}$//' | exits 3 kdt-frames --each |
		holds "$LONG == [] and $(values fps) == [\"gap\"]"
}

@test "hangs: the published example lasts 429.17 ms" {
	printf '%s\n' '0 wake' '1 main' '1 commit' '2 sleep' | trace |
		sed 's/"numer":1000,"denom":1/"numer":125,"denom":3/; s/:10000000,/:1000000,/; s/:10002000,/:11300168,/' |
		kdt-frames | holds 'map(select(.type == "hang") | [.type, .pid, .process, .tid, .ticks, (.ms * 100 | round), .quality, .experimental]) ==
			[["hang", 812, "Shop", 100, 1000000, 42917, "candidate", true]]'
}

@test "hangs: only a main thread's, of over 250 ms, between two waits" {
	printf '%s\n' '0 main' '0 commit' '500 sleep' '600 wake' '850 sleep' '900 wake' '901 wake 101' '1151 sleep' '2000 sleep 101' |
		frames | holds "$HANGS == [[251, \"candidate\"]]"
}

@test "hangs: none crosses a loss or a suspension, and one that ends in a kill is partial" {
	printf '%s\n' '0 main' '0 commit' '1 wake' '300 gap device 100' '900 sleep' \
		'1000 wake' '1100 role 8' '1900 role 1' '2000 sleep' \
		'3000 wake' '3100 id 01210000 812' '3900 id 01210004 812' '4000 sleep' \
		'5000 role 8' '5100 wake' '5900 sleep' \
		'6100 gap device 6000' '7000 wake' '7400 exit' '9000 clock' | frames | holds "$HANGS == [[400, \"partial\"]]"
}

@test "hangs: none in an app that began in the background, or is resumed there, until its pid is another's" {
	busy() {
		printf '%s\n' "$1 wake" "$(($1 + 1)) main" "$(($1 + 1)) commit" "$(($1 + $2)) sleep"
	}
	{
		echo '0 role 8' && busy 100 300
		printf '%s\n' '500 id 01210000 812' '900 id 01210004 812' && busy 1000 400
		echo '1500 role 1' && busy 2000 500
		printf '%s\n' '3000 role 8' '3100 id 04010005 812' && busy 4000 600
	} | frames | holds "$HANGS"' == [[500, "candidate"], [600, "candidate"]]'
}

@test "hangs: a thread whose process is unknown may be the one that was suspended" {
	printf '%s\n' '0 main 7' '0 commit 7' '1 wake 7' '100 id 01210000 900' '9000 id 01210004 900' '9010 sleep 7' \
		'9100 wake 7' '9400 sleep 7' | frames | holds 'map([.pid, .ms]) == [[null, 300]]'
}

@test "frames: the seconds of a freeze keep the scenes in which they began, though they are written after it" {
	{
		echo '{"type":"mark","name":"pay"}'
		swaps 0 20 20 20
		printf '%s\n' '2500 clock' '{"type":"mark","name":"wait"}' '2600 clock' '3010 clock'
		printf '%s\n' '{"type":"mark","name":"done"}' '4000 swap'
	} | frames | holds 'map(select(.metric == "frame.worstMs") | [.scene, .value]) ==
		[["pay", 3940], ["pay", 3940], ["pay", 3940], ["wait", 3940]]'
}

@test "frames: results carry their scene and the host's time, and a trace that dies early gives an extent" {
	{
		printf '%s\n' '{"type":"mark","name":"feed","hostTime":101,"hostMono":1}'
		drawn 0 51
		printf '%s\n' '{"type":"mark","name":"</script>","hostTime":102,"hostMono":2}'
		drawn 1020 50
		echo '{"type":"tick","hostTime":130,"hostMono":30}'
	} | trace | kdt-frames | holds 'map(select(.metric == "frame.fps") | [.scene, .hostMono, .value]) ==
		[["feed", 1, 50], ["</script>", 2, 50]] and (last | .type == "extent" and .seconds == 30)'
}

@test "frames: nothing is measured across captures, a long step back in time, or without a clock" {
	{
		swaps 0 20 | trace
		swaps 50000 20 -40000 20 | trace
	} | kdt-frames --each | holds 'map(select(.type == "frame").ms) == [20, 20, 20]'
	swaps 0 20 | trace | grep -v '"clock"' >"$BATS_TEST_TMPDIR/bare"
	run -0 kdt-frames "$BATS_TEST_TMPDIR/bare"
	contains "$output" "give --timebase"
	kdt-frames --timebase 2000/1 "$BATS_TEST_TMPDIR/bare" | holds "$(values fps) == [25]"
}

@test "frames: records that repeat give no frame and no hang twice" {
	{
		printf '%s\n' '0 main' '0 commit' '1 wake' '401 sleep' '0 main' '1 wake' '401 sleep'
		swaps 500 20 20 20 -40 20 20 20
	} | trace | kdt-frames --each | holds 'map(select(.type == "hang").ms) == [400] and
		map(select(.type == "frame").ticks) == [10500000, 10520000, 10540000, 10560000]'
}

@test "frames: a jump in time costs a minute of records, and endless threads no memory" {
	printf '%s\n' '0 swap' '90000000000 swap' | frames | holds "$(values fps) | length == 61"
	awk 'BEGIN { for (i = 1; i < 300000; i++) print i, "wake", 1000 + i }' | trace |
		sed 's/]}$/],"pid":5,"process":"a"}/' | within_memory 32768 kdt-frames | holds '. == []'
}
