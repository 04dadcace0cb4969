#!/usr/bin/env bats
# The summary and the page of a watch. `watched` in records.py has the arithmetic.
# shellcheck disable=SC2016 # the dollars are jq's
load ../helpers/report

@test "the summary opens with the hangs and their functions, and has a table by scene" {
	run -0 kdt-report --brief < <(records watched 120)
	contains "$(row "$output" "")" "hangs: 2, of 6000 ms in all; the worst took 3000 ms
Hangs by function count ms worst ms at
load_cart 2 6000 3000 45.00 s scene checkout; cart.c:7, Shop, in libsqlite3.dylib
late frames: 2, of 240 ms in all; the worst took 120 ms"
	# In the feed, 5 of 30 seconds have 250 ms of hitches.
	contains "$(row "$output" "")" "Scene seconds frame rate hitch time hang count hang time CPU use memory
home 20.0 60 fps 0 ms/s 0 0 ms 4.5% 170 MB
feed 60.0 60 fps 41.7 ms/s 0 0 ms 24.5% 200 MB
checkout 40.0 60 fps 0 ms/s 2 3000 ms 49.5% 220 MB"
	contains "$(row "$output" memory.footprint)" "+1.00 MB/s"
}

@test "no hang is claimed only of time that was measured" {
	contains "$(records watched 40 | kdt-report --brief)" "hangs: none, in the 100% of the time"
	run -0 kdt-report --brief < <(records watched 40 | jq -c 'if .metric // "" | startswith("hang") then
		.value = null | .quality = "missing" | .reason = "gap" else . end')
	contains "$output" "hangs: not measured"
	same "$(row "$output" home)" "home 10.0 60 fps 0 ms/s - - 4.5% 110 MB"
	lacks "$(records watched 40 | grep -v '"hang' | kdt-report --brief)" "hangs:"
}

@test "hangs that have no record are told, and a function has one row in a scene" {
	contains "$(records watched 120 | grep -v '"type": *"hang"' | kdt-report --brief)" \
		"hangs: 2, of which the trace has only a part"
	run -0 kdt-report --brief < <(records watched 120 | jq -c 'if .type == "hang" then .in = "lib\(.hostMono)" else . end')
	contains "$(row "$output" load_cart)" "load_cart 2 6000"
}

@test "--brief logs events and changes of state, and no line for each value" {
	run -0 kdt-report --brief < <(records running)
	same "$(awk '$2 == "s" { print $1, $3 }' <<<"$output" | xargs)" \
		"0.00 observed-running 2.00 mark 3.00 hang 5.00 thermal.state 6.00 mark 6.50 big 8.00 observed-terminated"
	contains "$(records running | kdt-report --brief --all)" "s  battery.current"
}

@test "the page leads with frames, CPU and memory, and one cursor reads them all" {
	need_browser
	records watched | kdt-report -f html | browse 'point .axis>.lane 0.775' 'touch .axis>.lane 0.54' \
		'key Home' 'key ArrowRight' 'key n' 'key n' 'key p' 'screen 360 300 dark' 'scroll 450' |
		holds 'def values: .tracks | map({(.name): .value}) | add;
		.[0] | .errors == [] and .requests == [] and .narrow.width <= 360 and (.steps | map(.watch) |
		(.[0].tracks | map(select(.folded | not) | [.name, .labels[]]) == [
				["scene", "home", "feed", "checkout"], ["hangs and stutters"], ["frame.fps", "60 fps", "0 fps"],
				["frame.hitchMs", "300 ms/s", "0 ms/s"], ["cpu.usage", "60%", "0%"],
				["memory.footprint", "160 MB", "0 B"], ["com.example.shop"]] and
			(.[1].paths | map_values(map(. * 60 | round))) == {stutter: [20, 25], jank: [22, 22], hang: [45, 48]}) and
		(.[1] | (.status | test("^46.[45]. s · checkout · hang of 3000 ms in load_cart$")) and
			(values | [.["frame.fps"], .["cpu.usage"], .["com.example.shop"]]) == ["hang", "46%", "in front"]) and
		(.[2] | values | [.scene, .["gpu.device"], .["memory.footprint"], .["frame.fps"]]) ==
			["feed", "not measured", "132 MB", "idle"] and
		(.[3:8] | map(.status | split(" ")[0])) == ["0.00", "1.00", "22.06", "46.50", "22.06"] and
		.[5].status == "22.06 s · feed · late frame of 120 ms in decode_image" and
		(.[9].axisTop | . >= 0 and . < 150))'
}

@test "a stretch is zoomed by mouse, by two fingers, by keys and from the table" {
	need_browser
	records watched | kdt-report -f html | browse 'drag .axis>.lane 0.245 0.505' 'key Escape' \
		'touch .axis>.lane 0.495 0.755' 'key -' 'key -' 'click td>button load_cart' |
		holds '.[0] | .errors == [] and (.steps | map(.watch) |
		map([.ticks[0, -1]]) as $ticks | $ticks[0] == ["0 s", "60 s"] and $ticks[1] == ["16 s", "30 s"] and
		$ticks[2] == $ticks[0] and $ticks[3] == ["30 s", "44 s"] and $ticks[5] == $ticks[0] and
		(.[1].tracks[] | select(.name == "cpu.usage").labels) == ["30%", "0%"] and
		(.[6] | (.status | startswith("46.50 s")) and (.tracks[1].paths.hang | map(. * 15 | round)) == [6, 9]))'
}

@test "the page of eight hours is under 3 MB, and keeps one bad second" {
	# 35 metrics whose values never repeat, and a late frame every two seconds.
	awk 'BEGIN {
		split("frame.fps frame.hitchMs frame.worstMs cpu.usage memory.footprint", names)
		for (t = 1; t <= 28800; t++) {
			for (m = 1; m <= 35; m++)
				if (m <= 5 || t % 8 == 0)
					printf "{\"type\":\"metric\",\"metric\":\"%s\",\"quality\":\"candidate\",\"value\":%s," \
						"\"windowSeconds\":%d,\"hostMono\":%.3f}\n", m <= 5 ? names[m] : "m" m,
						m == 1 ? (t == 14402 ? 7 : 59 + rand()) : 1e8 * rand(), m <= 5 ? 1 : 8, t + rand() / 50
			if (t % 2 == 0)
				printf "{\"type\":\"frame\",\"app\":null,\"jank\":true,\"ms\":%d,\"hostMono\":%d,\"ticks\":%d," \
					"\"function\":\"%0150d\"}\n", 90 + t % 50, t, t, t % 100
		}
	}' | kdt-report -f html >"$BATS_TEST_TMPDIR/page"
	(($(wc -c <"$BATS_TEST_TMPDIR/page") < 3000000))
	grep -q 'The 11900 shortest events are not drawn' "$BATS_TEST_TMPDIR/page"
	grep -qE ',\[7,(59\.[0-9]+|60)\],' "$BATS_TEST_TMPDIR/page"
}

@test "another process's mark is shown only with --all, and begins no scene even then" {
	cd "$BATS_TEST_TMPDIR"
	jq -nc '{type: "mark", name: "feed", hostMono: 1},
		{type: "mark", name: "advert", hostMono: 2, bystander: true},
		{type: "mark", name: "pay", hostMono: 4}, {type: "end", reason: "done", hostMono: 5}' >in
	kdt-report --report out.md --report out.html in >out.txt 2>/dev/null
	grep -q feed out.txt
	run -1 grep advert out.*
	contains "$(kdt-report --all in 2>/dev/null | grep advert)" "bystander's mark"
	for all in --brief --all; do
		kdt-report -f perfetto "$all" in 2>/dev/null |
			holds '[.[0].traceEvents[] | select(.ph == "X") | [.name, .ts, .dur]] ==
				[["feed", 1e6, 3e6], ["pay", 4e6, 1e6]]'
	done
}
