#!/usr/bin/env bats
# kdt-report on verdicts: what a report opens with, budgets, trends, the matrix and --verdict.
# shellcheck disable=SC2016 # the dollars are jq's
load ../helpers/report

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

# runs BUILD MS [JQ-FILTER]: twenty launches, 0.1 ms apart.
runs() {
	edited launch "range(1; 21) as \$run | .run = \$run | .captureId = \"$1\" | .version = \"$1\" |
		.labels.build = \"$1\" | .total.ms = $2 + \$run / 10 | ${3:-.}"
}

@test "a report opens with its verdict, and blame is directly under it" {
	blame='warm_cache (shop.c:11, Shop), +20.00 ms (sampled) in didFinishLaunchingWithOptions()'
	run -0 kdt-report < <(records blamed)
	same "$(head -n 4 <<<"$output")" "com.example.shop: regression, +20.0%
  verdict: It is slower.
  blame: $blame
  also: the static initializers of Ads, at least +3.00 ms"
	run -0 kdt-report -f markdown < <(records blamed)
	same "${lines[2]}" "Blame: **${blame/_/\\_}**"
	contains "$(records blamed | kdt-report -f html | grep -m1 -A1 'It is slower')" "$blame"
	records blamed | kdt-report -f csv | csv_records | holds '.[-3:] | map([.type, .verdict, .name]) ==
		[["comparison", "regression", ""], ["blame", "", "warm_cache"], ["blame", "", "Ads"]]'
	records blamed | trace_events | holds --arg blame "blame: $blame" \
		'map(.name) | .[index("regression") + 1] == $blame'
	records blamed | kdt-report -f pprof | gzip -d | grep -aF "blame: $blame" >/dev/null
}

@test "through kdt-stats -p the verdict comes first, and each side follows as a summary" {
	{ runs old 200 && runs new 230; } | exits 1 kdt-stats -p --compare build=old,new 2>/dev/null >in
	run -0 kdt-report < <(cat in)
	same "${lines[0]}" "com.example.shop: regression, +14.9%"
	lacks "$output" ", run "
	contains "$output" "each total: 230.1 230.2 230.3"
	same "$(kdt-report --all in | grep -c '^com.example.shop, run ')" 40
}

@test "every reason of the gate is given in words" {
	tr -d '\\\n' <"$ROOT/common/schema/verdict.h" | grep -o 'ROW([A-Z_]*, "[^"]*",\s*"[^"]*"' | cut -d'"' -f2,4 >reasons
	(($(wc -l <reasons) >= 12))
	while IFS='"' read -r reason words; do
		edited comparison ".verdict = \"inconclusive\" | .reason = \"$reason\"" >in
		for format in text markdown html perfetto; do
			contains "$(kdt-report -f $format in)" "$words ($reason)"
		done
	done <reasons
}

@test "failed runs and a slow tail reach the report, with the next step" {
	gate() {
		cat <(runs old 200) - | exits "$1" kdt-stats --compare build=old,new 2>/dev/null | kdt-report
	}
	run -0 gate 6 < <(runs new 200 'if .run < 3 then .failed = true | .total = {} else . end')
	contains "${lines[1]}" "2 of 20 new launches"
	contains "$(row "$output" runs)" "18 of 20 runs usable, 2 failed"
	run -0 gate 1 < <(runs new 200 '.version = "old" | if .run < 7 then .total.ms = 900 else . end')
	contains "${lines[1]}" "(slow-tail)"
	same "$(grep -c 'next: ' <<<"$output")" 1
}

@test "budgets open with the worst, and are a table in which nothing measured is no 0" {
	run -0 kdt-report < <(records budgets)
	same "${lines[0]}" "Verdict: budget missed"
	same "${lines[1]}" "  frame.fps:p5 is 41.5 fps, and may be at least 55 fps; experimental"
	contains "$(row "$output" "")" "Budget verdict value limit n covered
frame.fps:p5 budget missed 41.5 fps at least 55 fps 54 90% experimental
memory.footprint:slope inconclusive - at most 1.00 kB/s 0 0% not-measured
thermal.state:max pass nominal at most fair 60 100%"
}

@test "a trend is a chart with its change marked, and no point for a night with no run" {
	run -0 kdt-report < <(records trend)
	same "${lines[0]}" "com.example.shop, trend of total: regression, +10.0% since 2027-01-06"
	contains "$output" "220 ms |               *  *  *  *"$'\n'
	contains "$output" "200 ms |*  *  *  *  *  :"$'\n'
	contains "$output" "+---------------^--------------"
	same "$(row "$output" 2027-01-06)" "2027-01-06 200 ms 220 ms +10.0% <0.001 look at UIKit Initialization"
	same "$(row "$output" "no usable")" "no usable run: 2027-01-10"
	run -0 kdt-report -f html < <(records trend)
	same "$(grep -o 'class="point"' <<<"$output" | grep -c '')" 9
	contains "$output" 'class="change bad" style="--at:50.00%" title="2027-01-06: +10.0%"><span>+10.0%'
}

@test "several apps are a matrix, with their rounds and what was lost" {
	{
		runs a 200 '.app = "one"'
		runs a 300 '.app = "two" | .phases.sceneWillConnect = {quality: "not-applicable"} |
			if .run > 18 then .failed = true | .total = {quality: "missing"} else . end |
			if .run == 18 then .total.quality = "partial" | .sourceQuality.deviceLostEventMarkerCount = 1
			else . end'
	} >launches
	kdt-stats launches >summaries
	for input in summaries launches; do
		run -0 kdt-report -f markdown $input
		same "$(row "$output" "| two" | sed 's/^| two[^|]*//')" "\
| 300.9 | 17 | 30.0 | 20.0 | 25.0 | 25.0 | 5.0 | 75.0 | | 10.0 | 50.0 |
| 20 | 17 | 300.10 | 301.70 | 2 failed, 1 with a partial or missing total; loss markers in 5% of runs |"
		contains "$(row "$output" "| one")" "| 20 | 20 | 200.10 | 202.00 | none seen |"
	done
}

@test "--verdict exits as the gate did, and never passes a verdict that did not come" {
	for case in 0:pass 1:regression 6:inconclusive; do
		edited comparison ".verdict = \"${case#*:}\"" >in
		run "-${case%:*}" kdt-report --verdict in
		run -0 kdt-report in
	done
	run -1 kdt-report --verdict < <(records budgets)
	run -1 kdt-report --verdict < <(records trend)
	run -1 kdt-report --verdict < <(edited summary '.budget = {maxMs: 100, verdict: "regression"}')
	run -6 kdt-report --verdict < <(records summary)
	run -6 kdt-report --verdict </dev/null
	run -6 kdt-report --verdict < <(echo '{"type":"gate"}' && records launch)
	contains "$output" "the verdict never came"
	run -3 kdt-report --verdict < <(records comparison && echo '{"type":"lau')
}

@test "--verdict never passes a verdict that it does not know" {
	for edit in '.verdict = "worse"' '.verdict = null' 'del(.verdict)'; do
		run -6 kdt-report --verdict < <(edited comparison "$edit")
		run -6 kdt-report --verdict < <(edited comparison ".verdict = \"pass\" | ., ($edit)")
		run -6 kdt-report --verdict < <(edited budgets "$edit")
		run -6 kdt-report --verdict < <(edited summary ".budget = ({maxMs: 100} | $edit)")
	done
	run -6 kdt-report --verdict < <(edited trend '.verdict = "worse"')
	# Release 1.1 gave a trend of too few points none.
	run -6 kdt-report --verdict < <(edited trend '.verdict = null')
}

@test "no verdict of kdt-stats lacks a record, so --verdict exits as it did" {
	runs old 200 '.hostTime = 1796083200 + .run * 86400' >launches
	records rates 1,2,3 >metrics
	for case in '6 --trend --on total --on cpu.usage launches' '6 --trend /dev/null' '6 --max-ms 400 /dev/null' \
		'6 --max-ms 400 --at-most net.send=9 metrics' '1 -p --best --max-ms 100 launches' \
		'0 -p --best --max-ms 400 launches'; do
		read -ra words <<<"$case"
		exits "${words[0]}" kdt-stats "${words[@]:1}" >in 2>/dev/null
		run "-${words[0]}" kdt-report --verdict in
		((words[0] == 0)) || lacks "${lines[0]}" pass
	done
	# With no -p, --best writes only a launch.
	exits 1 kdt-stats --best --max-ms 100 launches >in
	run -6 kdt-report --verdict in
}

@test "the same budget on several phones or captures says which one failed" {
	run -0 kdt-report < <(edited budgets 'select(.value == 41.5) | .captureId = "a" | .model = "X" |
		., (.captureId = "b" | .verdict = "pass"), (.model = "Y" | .verdict = "pass")')
	contains "${lines[1]}" "; X, capture a"
	same "$(row "$output" 'frame.fps:p5 pass' | cut -d% -f2)" " X, capture b; experimental
 Y; experimental"
}

@test "a trend that rises from 0 is marked as worse" {
	contains "$(edited trend '.changes[0] += {before: 0, shiftPercent: null}' | kdt-report -f html)" \
		'class="change bad"'
}

@test "a slope is per second wherever it is shown, even that of a rate" {
	same "$(row "$(edited budgets 'select(.stat == "slope") | .unit = "bytes/s"' | kdt-report)" \
		'memory.footprint:slope inconclusive' | cut -d' ' -f6,7)" '1000 bytes/s/s'
	contains "$(row "$(edited trend '.stat = "slope" | .unit = "bytes"' | kdt-report)" 2027-01-06)" \
		'200 bytes/s 220 bytes/s'
	contains "$(row "$(edited comparison '.on = [{name: "m", stat: "slope", unit: "bytes",
		old: {median: 5}, new: {median: 2000}}]' | kdt-report)" m:slope)" '5 B/s 2.00 kB/s'
}

@test "the verdict of --max-ms reaches CSV and Perfetto" {
	edited summary '.budget = {maxMs: 100, verdict: "regression", message: "too slow"}' >in
	trace_events <in | holds 'any(.name == "regression")'
	kdt-report -f csv in | csv_records | holds 'any([.verdict, .message] == ["regression", "too slow"])'
}

@test "a summary tells of loss that had no marker" {
	runs old 200 '.sourceQuality.unmarkedGapCount = (if .run < 4 then 2 else 0 end)' >in
	contains "$(kdt-report -f markdown in)" "unmarked gaps in 3 runs"
	contains "$(kdt-stats in | kdt-report)" "unmarked gaps in 3 runs"
}

@test "--verdict never passes a stream that has lost a verdict, and survives a reader that leaves" {
	runs old 200 | kdt-stats -p --at-most total=900 --at-most total:max=900 >in
	run -0 kdt-report --verdict in
	run -6 kdt-report --verdict < <(sed '$d' in)
	same "${lines[0]}" "Verdict: inconclusive"
	{ records day 3000 && records comparison; } >in
	run -1 bash -c 'set -o pipefail; kdt-report --verdict -f csv in | head -n 3'
}

@test "a budget is over, in a person's units, and a reason is told once" {
	run -0 kdt-report < <(edited budgets 'select(.stat == "slope") | .stat = "max" | .limit = 5e8 |
		.value = 1.9e9 | .verdict = "regression" | del(.reason)')
	same "${lines[0]}" "Verdict: over budget"
	contains "$(row "$output" memory.footprint:max)" "over budget 1.90 GB at most 500 MB"
	lacks "$output" regression
	run -0 kdt-report < <(edited budgets 'select(.stat == "slope") | .stat = "max" | .limit = 5e8 | .value = 5e8 + 1')
	contains "$output" "500000001 bytes"
	run -0 kdt-report < <(edited budgets '. + {verdict: "inconclusive", reason: "broken-capture",
		message: "a capture was cut short", next: "record again"}')
	same "$(grep -c 'cut short' <<<"$output") $(grep -c 'record again' <<<"$output")" "1 1"
}

@test "a speed-up is credited, and blame tells what lies beneath and what is in doubt" {
	run -0 kdt-report < <(edited comparison '.verdict = "pass" | .blameBy = "image" | .credit = [
		{kind: "function", name: "warm_cache", aliases: ["sum_ads"], in: "libobjc", shiftMs: -30}]')
	same "$(row "$output" faster)" "faster thanks to: warm_cache or sum_ads, -30.00 ms; spent in libobjc"
	contains "$output" "one side has no symbols"
}

@test "a trend's first line has what got worse, since when, in which version and function" {
	run -0 kdt-report < <(edited trend '.worsening = {kind: "step", at: "2027-01-06", version: "43",
		shiftPercent: 10, blame: [{kind: "function", name: "warm_cache", shiftMs: 20}]}')
	same "${lines[0]}" \
		"com.example.shop, trend of total: regression, +10.0% since 2027-01-06, version 43, in warm_cache"
}

@test "the morning's report has one line for the lab, and then the one slowdown" {
	mkdir lab
	records lab 30 >lab/nights.ndjson
	run -1 --separate-stderr kdt trend lab --report lab.md --report lab.html
	same "${lines[0]}" "Verdict: regression in 1 of 30 checks; 10 apps, 3 phones, 29 days"
	[[ ${lines[1]} =~ ^\ \ app6,\ trend\ of\ total:\ regression,\ \+1[45]\..%\ since\ 2027-01-14,\ version\ 42 ]]
	same "$(grep -c 'the capture failed (locked).*; phone-' <<<"$output")" 1
	((${#lines[@]} <= 12))
	same "$(grep -c '^| .*app[0-9], ' lab.md)" 30
	same "$(grep -c '^### app' lab.md)" 1
	grep -q '<title>10 apps, 3 phones: regression</title>' lab.html
	run -1 grep 00008110 lab.md lab.html
	# Results that were stored with no -p have no end but that of the failed night.
	run -1 kdt trend <(grep -v -e '"capture"' -e '"done"' lab/nights.ndjson)
}

@test "ten apps take one screen, ranked by total, with or without a verdict" {
	records lab 1 | grep -v 'iPhone1[56]' >in
	run -0 kdt show in
	[[ ${lines[0]} =~ ^Launches:\ 10\ apps,\ from\ 4[67].*\ down\ to\ (19|20) ]]
	same "$(grep -o '^  app[0-9]' <<<"$output" | xargs)" "app9 app8 app7 app6 app5 app4 app3 app2 app1 app0"
	((${#lines[@]} <= 16))
	run -0 python3 "$TESTS/report/terminal.py" 24 40 kdt show in </dev/null
	grep -Eq '^  app9 +4[67][0-9] +5$' <<<"$output"
	jq -c '.captureId = "new" | if .app == "app3" and .total then .total.ms *= 1.3 else . end' in >slower
	run -1 --separate-stderr kdt compare in slower
	same "${lines[0]}" "Verdict: regression in 1 of 10 checks; 10 apps"
	[[ ${lines[1]} == "  app3: regression, +"* ]]
	((${#lines[@]} <= 20))
}

@test "Markdown fits a comment, and keeps the worst and the trouble" {
	{
		edited comparison 'range(300) as $i | .app = "app\($i)" | .total.shiftPercent = 10 + $i'
		echo '{"type":"source","source":"gpu","state":"stalled"}'
	} >in
	for all in "" --all; do
		kdt-report $all -f markdown in >out.md
		(($(wc -c <out.md) < 65000))
		same "$(grep -m1 '^### app' out.md)" "### app299: **regression, +309.0%**"
		grep -q 'Cut here' out.md
		grep -q 'source gpu stalled' out.md
	done
}

@test "a page's title says what it is about" {
	title() {
		kdt-report -f html "$@" | grep -o '<title>[^<]*' | cut -c8-
	}
	same "$(records comparison | title)" "com.example.shop, comparison of total: regression, +20.0%"
	same "$(records launch | title)" "Launches of com.example.shop"
	same "$(records profile | title)" "Profile of com.example.shop"
	same "$(records rates 1,2 | title)" "Capture of com.example.shop"
	same "$(records launch | title -t Mine)" Mine
}
