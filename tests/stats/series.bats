#!/usr/bin/env bats
# kdt-stats: series of metrics, budgets, and comparisons that rest on them.
# shellcheck disable=SC2154,SC2016 # run sets stderr, and jq has variables too
load ../helpers/common
load ../helpers/stats

# Ten seconds with no scene, then feed, cart and feed again for ten each.
SCENES='((.hostMono - 1) / 10 | floor) as $n |
	if $n > 0 then .sceneNumber = $n | .scene = ["cart", "feed"][$n % 2] else . end'
BY_SCENE='(10, 20, 90, 40) as $value | range(10) | $value'

@test "a series has every statistic of its values, and what is missing counts as nothing" {
	run -0 kdt-stats <(metrics c cpu.usage '(range(21) | 10 * .), (range(4) | null)')
	holds '. == [{type: "series", name: "cpu.usage", metric: "cpu.usage", scope: "process",
		app: "com.example.shop", pid: 400, scene: null, unit: "x", experimental: false,
		quality: "candidate", n: 21, covered: 0.84, seconds: 25, min: 0, p5: 10, median: 100, mean: 100,
		p90: 180, p95: 190, max: 200, sum: 2100, slope: 10,
		captureId: "c", device: {model: "iPhone14,5"}, labels: {}}]' <<<"$output"
	run -0 kdt-stats <(metrics c cpu.usage 'null, null')
	same "$(the series '.quality, .n, .covered, .sum, .slope')" '["missing",0,0,null,null]'
}

@test "repeats count once, and captures stay apart in whatever order their lines come" {
	cd "$BATS_TEST_TMPDIR"
	metrics a frame.jank '1, 1, 2' >one
	metrics b frame.jank '5, 5, 5' >two
	run --separate-stderr -0 kdt-stats <(paste -d '\n' one two) <(sort -r one)
	same "$(the series '[.captureId, .n, .sum]')" '[["a",3,4],["b",3,15]]'
	contains "$stderr" 'count once: 3'
}

@test "a restart does not hide a leak" {
	run --separate-stderr -1 kdt-stats --at-most memory.footprint:slope=1000 \
		<(metrics c memory.footprint 'range(100) | 8e7 + 5000 * (. % 10)' '.unit = "bytes" | .pid += ((.hostMono - 1) / 10 | floor)')
	contains "$stderr" 'growth in memory of 5 kB/s is over the budget of 1 kB/s'
}

@test "each budget gives a record, a value on the limit passes, and the worst sets the exit code" {
	input=$(metrics c frame.fps '40, (range(20) | 60)' && launches a '200, 210, 300')
	run --separate-stderr -1 kdt-stats --at-least frame.fps:p5=60 --at-least frame.fps:min=41 \
		--at-most total=210 --at-most staticRuntime:max=199 <<<"$input"
	same "$(the budget '[.name, .stat, .bound, .limit, .value, .verdict]')" "$(jq -c . <<<'[
		["total", "median", "at-most", 210, 210, "pass"],
		["staticRuntime", "max", "at-most", 199, 200, "regression"],
		["frame.fps", "p5", "at-least", 60, 60, "pass"],
		["frame.fps", "min", "at-least", 41, 40, "regression"]]')"
}

@test "a misspelt name cannot pass, and lists the names that there are" {
	input=$(metrics c cpu.usage 1 && launches a 200 '.marks.feed = 300')
	for name in cpu.usgae totl mark.fed; do
		run --separate-stderr -6 kdt-stats --at-most "$name=500" <<<"$input"
		same "$(the budget '.reason, .value, (.names | contains(["total", "mark.feed", "cpu.usage"]))')" \
			'["not-measured",null,true]'
		contains "$stderr" 'mark.feed, cpu.usage'
	done
	run --separate-stderr -6 kdt-stats --at-most cpu.usage=500 --at-most total=500 </dev/null
	same "$(the budget .verdict)" '["inconclusive","inconclusive"]'
}

@test "a source that died or never ran cannot pass" {
	died() {
		run --separate-stderr "-$1" kdt-stats --at-most cpu.usage=50 <(metrics c cpu.usage 'range(20) | 10' && "${@:2}")
	}
	# The next reading was due at 21 s.
	died 0 extent c 26
	died 6 extent c 27
	same "$(the budget .reason)" '["low-coverage"]'
	contains "$stderr" 'stop 6 s before the end'
	run -1 kdt-stats --at-most cpu.usage=5 <(metrics c cpu.usage 'range(20) | 10' && extent c 40)
	died 6 metrics c gpu.fps 'range(100) | 60'
	same "$(the budget .covered)" '[0.2]'
	died 6 extent other 30
	same "$(the budget '[.captureId, .reason]')" '[["c",null],["other","not-measured"]]'
}

@test "a budget needs half of the time, and one on the worst readings nine tenths" {
	# holed STATUS LOST-SECONDS BUDGET: the loss lies in the middle of 100 s.
	holed() {
		run --separate-stderr "-$1" kdt-stats "$3" <(metrics c m "range(100) | if . >= 20 and . < 20 + $2 then null else 10 end")
	}
	holed 0 50 --at-most=m=10
	holed 6 51 --at-most=m=10
	for budget in --at-most=m:{p90,p95,max}=10 --at-least=m:{min,p5}=10; do
		holed 0 10 "$budget"
		holed 6 11 "$budget"
		contains "$stderr" '11 s of 100 were lost'
	done
	holed 1 40 --at-most=m:max=9
	holed 0 40 --at-least=m:max=10
	# An app that starts late has lost nothing.
	run -0 kdt-stats --at-most m:max=10 <(metrics c m 'range(70) | 10' '.hostMono += 30')
}

@test "a budget of no hangs bears the loss of 5 s, or of a thousandth of the time" {
	# holed STATUS SECONDS LOST-SECONDS [METRIC]
	holed() {
		run --separate-stderr "-$1" kdt-stats --at-most "${4:-hang.count}=0" \
			<(metrics c "${4:-hang.count}" "range($2) | if . >= 20 and . < 20 + $3 then null else 0 end")
	}
	holed 0 100 5
	holed 6 100 6
	contains "$stderr" '6 s of 100 were lost'
	holed 0 8000 8
	holed 6 8000 9
	holed 0 100 5 hang.worstMs
	holed 6 100 6 hang.worstMs
	holed 0 100 6 thermal.state
}

@test "no metric passes its budget in a capture with a failed launch" {
	input=$(metrics a cpu.usage '10, 10' && launches a '230, null' "$HUNG"' | .labels = {} | .device = {model: "iPhone14,5"}')
	run --separate-stderr -6 kdt-stats --at-most cpu.usage=50 <<<"$input"
	same "$(the budget .reason)" '["failed-runs"]'
}

@test "coverage follows each source's pace, and no two readings cover an hour" {
	run -0 kdt-stats <(
		metrics slow m 'range(10) | 1' '.hostMono *= 6'
		metrics battery battery.level '1, 1, 1' '.source = "battery" | .hostMono = .hostMono * 20 - 20' && extent battery 50
		metrics bunched m 'range(10) | 1' '.windowSeconds = 1 | .ticks = .hostMono | .hostMono = (.hostMono / 5 | ceil) * 5'
		metrics still m '1, null, null, null' 'if .value then . else .reason = "idle" end'
		metrics untimed m '1, 1, 1, null' '.ticks = .hostMono | .hostMono = null'
		metrics file m '1, 1, 1, null, 1' '.traceSeconds = 86400 + .hostMono | .windowSeconds = 1 | .hostMono = null'
		metrics hole m 'range(10) | 1' 'if .hostMono > 5 then .hostMono += 90 else . end'
		metrics rare m '1, 1' '.hostMono *= 1000'
		metrics old m 1 '.windowSeconds = 1140' && extent old 100
	)
	same "$(the series '{(.captureId): .covered}' | jq -c add)" \
		'{"slow":1,"battery":1,"bunched":1,"still":1,"untimed":0.75,"file":0.8,"hole":0.1,"rare":0.01,"old":0.01}'
}

@test "a sum passes only if the time that was lost could not change that" {
	input=$(metrics c frame.jank '(range(6) | 1), (range(4) | null)')
	run -0 kdt-stats --at-most frame.jank:sum=10 <<<"$input"
	run -6 kdt-stats --at-most frame.jank:sum=9 <<<"$input"
	run -1 kdt-stats --at-most frame.jank:sum=5 <<<"$input"
	# 95 in 95% of the time; and 99 with only the first second unmeasured.
	run -6 kdt-stats --at-most frame.jank:sum=99 <(metrics c frame.jank 'range(100) | if . % 20 == 9 then null else 1 end')
	run -0 kdt-stats --at-most frame.jank:sum=99 <(metrics c frame.jank 'null, (range(99) | 1)')
}

@test "the sum of a rate that is read every 6 s does not pass for a sixth of the bytes, nor fail for twice" {
	input=$(metrics c disk.write 'range(10) | 1000' '.unit = "bytes/s" | .hostMono *= 6 | .windowSeconds = 6')
	run --separate-stderr -6 kdt-stats --at-most disk.write:sum=59999 <<<"$input"
	contains "$stderr" 'is 10 kB/s, but over every second it would come to about 60 kB/s'
	run -0 kdt-stats --at-most disk.write:sum=60000 <<<"$input"
	run -6 kdt-stats --at-most net.send:sum=5000 \
		<(metrics c net.send 'range(10) | 1000' '.unit = "bytes/s" | .hostMono /= 2 | .windowSeconds = 0.5')
}

@test "a name means the process's metric, and the device's traffic never stands in for it" {
	device=$(metrics c net.receive '51000, 51000' '.scope = "device" | del(.app, .pid) | ., .metric = "cpu.device"')
	run --separate-stderr -1 kdt-stats --at-most={net.receive,device.net.receive,cpu.device}=2000 \
		<(echo "$device" && metrics c net.receive '1000, 1000')
	same "$(the budget .value)$(the series .name)" '[1000,51000,51000]["device.net.receive","cpu.device","net.receive"]'
	run --separate-stderr -6 kdt-stats --at-least net.receive=500 <<<"$device"
	contains "$stderr" 'these names: device.net.receive, cpu.device'
}

@test "each app of a capture is held to the budget" {
	run --separate-stderr -1 kdt-stats --at-most cpu.usage=50 <(metrics c cpu.usage '10, 10' '., (.app = "b" | .value = 90)')
	same "$(the budget '[.app, .verdict]')" '[["com.example.shop","pass"],["b","regression"]]'
}

@test "each scene has a series; a budget holds the whole capture, or the scene that is named" {
	input=$(metrics c cpu.usage "$BY_SCENE" "$SCENES")
	run --separate-stderr -1 kdt-stats --at-most cpu.usage:max=50 <<<"$input"
	same "$(the series '[.scene, .n, .mean, .seconds, .covered]')$(the budget .n)" \
		'[[null,10,10,10,1],["feed",20,30,20,1],["cart",10,90,10,1]][40]'
	run -0 kdt-stats --scene feed --at-most cpu.usage:max=50 <<<"$input"
	same "$(the series .scene)$(the budget '.scene, .value')" '["feed"]["feed",40]'
	run --separate-stderr -6 kdt-stats --scene fed --at-most cpu.usage:max=50 <<<"$input"
	contains "$stderr" 'these scenes: feed, cart'
}

@test "time in which a scene may have gone on unseen counts against its coverage" {
	# The source dies in the scene; a loss hides which scene it is; the source is silent across its end.
	for rest in 'empty' 'del(.scene, .sceneNumber)' 'select(.hostMono > 35) | .scene = "cart" | .sceneNumber = 2'; do
		run --separate-stderr -6 kdt-stats --scene feed --at-most cpu.usage=50 <(extent c 40 &&
			metrics c cpu.usage 'range(40) | 10' ".scene = \"feed\" | .sceneNumber = 1 | if .hostMono > 5 then $rest else . end")
		same "$(the budget '.reason, .n')" '["low-coverage",5]'
	done
}

@test "a source that died after a scene passes it only if other scenes were seen from then on" {
	early=$(metrics c cpu.usage 'range(20) | 10' "$SCENES")
	run -6 kdt-stats --scene feed --at-most cpu.usage=50 <(metrics c cpu.usage 'range(25) | 10' "$SCENES" && extent c 40)
	contains "$output" 'stop 14 s before the end'
	run -6 kdt-stats --scene feed --at-most cpu.usage=50 <(echo "$early" && metrics c gpu.fps 'range(40) | 60' "$SCENES")
	run -0 kdt-stats --scene feed --at-most cpu.usage=50 <(echo "$early" && metrics c gpu.fps 'range(30) | 60' "$SCENES")
}

@test "a late reading with no scene takes nothing from the scenes around it" {
	run -0 kdt-stats --scene cart <(metrics c cpu.usage "$BY_SCENE" "$SCENES" &&
		metrics c net.send 1 '.hostMono = 11.5')
	same "$(the series '.seconds, .covered')" '[10,1]'
}

# captures BUILD NAME LEVELS [SECONDS [JQ-EDIT]]: a capture of four seconds for each of the jq values.
captures() {
	metrics - "$2" "$3" ".labels.build = \"$1\" | .captureId = \"$1\\(.hostMono)\" |
		.hostMono = 1 + range(${4:-4}) | ${5:-.}"
}

@test "--on a metric compares captures; lower is better, except for a frame rate and the battery's charge" {
	for case in '1 cpu.usage +10' '0 cpu.usage -10' '0 frame.fps +10' '1 frame.fps -10' '1 battery.level -10'; do
		read -r code name change <<<"$case"
		run --separate-stderr "-$code" kdt-stats --compare build=old,new --on "$name:p90" \
			<(captures old "$name" 'range(5) | 48 + .' && captures new "$name" "range(5) | 48 + . $change")
		same "$(the comparison '.new.runs, (.on[] | .stat, .shift, .shiftPercent, .shiftMs, .old.n)')" \
			"[5,\"p90\",$((change)),$((change * 2)),null,5]"
	done
}

# Loses the readings for which the condition holds.
lose() {
	echo "if $1 then .value = null | .quality = \"missing\" else . end"
}

@test "a sum that shrank or grew only by lost time is neither a pass nor a regression" {
	compare() {
		run --separate-stderr -6 kdt-stats --compare build=old,new --on frame.jank:sum
		same "$(the comparison .reason)" '["unequal-loss"]'
	}
	compare < <(captures old frame.jank 'range(6) | 4' 10 && captures new frame.jank 'range(6) | 5' 10 "$(lose '.hostMono % 5 == 2')")
	contains "$stderr" 'is +25.0% worse once every second counts'
	compare < <(captures old frame.jank 'range(6) | 5' 10 "$(lose '.hostMono % 5 == 2')" && captures new frame.jank 'range(6) | 5' 10)
}

@test "new captures whose source died, or that never reached the scene, are not overlooked" {
	in_feed='.scene = "feed" | .sceneNumber = 1'
	some='(.captureId[3:] | tonumber) <= 4'
	for edit in "$(lose "$some and .hostMono > 12")" "if $some then .scene = \"login\" else . end"; do
		run --separate-stderr -6 kdt-stats --compare build=old,new --on cpu.usage --scene feed \
			<(captures old cpu.usage 'range(20) | 10' 20 "$in_feed" && captures new cpu.usage 'range(20) | 10' 20 "$in_feed | $edit")
		same "$(the comparison '.reason, .new.runs, .new.usable')" '["unequal-loss",20,16]'
	done
}

@test "shorter runs do not pass for fewer janks, and a result on an experimental metric says so" {
	input=$(captures old frame.jank 'range(6) | 1' 12 && captures new frame.jank 'range(6) | 2' 4 '.experimental = true')
	run --separate-stderr -6 kdt-stats --compare build=old,new --on frame.jank <<<"$input"
	same "$(the comparison '.on[0].experimental, .reason')" '[true,"unlike-sides"]'
	contains "$stderr" 'a run lasts 12 s on the old side and 4 s on the new'
	run -0 kdt-stats --compare build=old,new --on frame.jank --allow length <<<"$input"
	run -6 kdt-stats --compare build=new,old --on frame.jank <<<"$input"
	run -1 kdt-stats --compare build=old,new --on frame.jank:mean <<<"$input"
}

@test "the metrics of cold launches are not grouped with others" {
	run --separate-stderr -6 kdt-stats --compare build=old,new --on cpu.usage <(
		captures old cpu.usage 'range(6) | 50' && captures new cpu.usage 'range(6) | 10'
		launches old 'range(6) | 900' '.cold = true | .captureId = "old\(.run)" | del(.labels.lab, .device.udid, .device.build)'
	)
	same "$(the comparison '[.cold, .on[0].old.n, .on[0].new.n]')" '[[true,6,0],[false,0,6]]'
}

@test "however many seconds one capture has, it is one run, and on both sides it is none" {
	run --separate-stderr -6 kdt-stats --on cpu.usage --baseline <(metrics a cpu.usage 'range(99) | 10') \
		<(metrics b cpu.usage 'range(99) | 10')
	same "$(the comparison '.reason, .new.runs')" '["too-few-runs",1]'
	input=$(captures old cpu.usage 'range(9) | 10')
	run --separate-stderr -6 kdt-stats --on cpu.usage --baseline <(echo "$input") <(echo "$input")
	contains "$stderr" 'count on neither: 9'
}

@test "with --scene each pass is a run, also where one follows another at once" {
	passes() {
		metrics "$1" cpu.usage "(range(6) | $2 + .) as \$value | range(4) | \$value" \
			".labels.build = \"$1\" | .scene = \"feed\" | .sceneNumber = (.hostMono / 4 | ceil)"
	}
	run --separate-stderr -1 kdt-stats --compare build=old,new --on cpu.usage --scene feed <(passes old 10 && passes new 30)
	same "$(the comparison '.scene, .on[0].new.values')" '["feed",[30,31,32,33,34,35]]'
}

@test "from a median of 0, any sure rise is a regression and none is a pass" {
	for case in '0 0' '1 1'; do
		run --separate-stderr "-${case% *}" kdt-stats --compare build=old,new --on frame.jank:sum \
			<(captures old frame.jank 'range(6) | 0' && captures new frame.jank "range(6) | ${case#* }")
		same "$(the comparison '.on[0] | .shift, .shiftPercent')" "[$((${case#* } * 4)),null]"
	done
}

@test "five metrics whose seconds are correlated give no false alarm, and a real fall is caught" {
	experiment simulate correlated 10 10 captures | holds '.[0].regression == 0'
	experiment simulate correlated 3 10 passes 20 | holds '.[0].regression == 1'
}

@test "after any loss, a budget is right or inconclusive" {
	experiment losses 100 | holds '.[0] | .wrong == 0 and .right > 150 and .inconclusive > 20'
}

@test "many readings take little memory and stay exact, with or without a temporary file" {
	awk 'BEGIN { for (i = 1; i <= 150000; i++)
		printf "{\"type\":\"metric\",\"metric\":\"m%d\",\"quality\":\"candidate\",\"value\":%d,\"hostMono\":%d}\n",
			i % 10, i * 7 % 150000, i / 10 }' >"$BATS_TEST_TMPDIR/many"
	run -0 within_memory 12000 kdt-stats "$BATS_TEST_TMPDIR/many"
	# The values of m1 are 7, 17 and so on, each once.
	same "$(the series 'select(.name == "m1") | .n, .min, .median, .sum')" '[15000,7,75002,1125030000]'
	TMPDIR=/nonexistent run --separate-stderr -0 kdt-stats <(head -n 30000 "$BATS_TEST_TMPDIR/many")
	same "$(the series .n | jq add)" 30000
	contains "$stderr" 'set TMPDIR'
}

@test "a metric that claims a value and has none is rejected, and awkward values give no crash" {
	run --separate-stderr -3 kdt-stats <(metrics c m '1, "2", 1e300, 3')
	same "$(the series .sum)$(the rejected .raw.hostMono)" '[4][2,3]'
	metrics c cpu.usage "$BY_SCENE" "$SCENES"' | .labels.build = ["old", "new"][.hostMono % 2]' |
		python3 "$TESTS/helpers/mutate.py" 20 kdt-stats --compare build=old,new --on cpu.usage --scene feed --at-most cpu.usage:slope=1
}
