#!/usr/bin/env bats
# kdt-report --format markdown, csv, perfetto and html.
# shellcheck disable=SC2016 # the dollars and backticks are jq's and Markdown's
load ../helpers/report

@test "Markdown has a table for a comparison, with the suspect in bold" {
	run -0 kdt-report --format markdown --title "Nightly #7" < <(records comparison)
	same "${lines[0]}" '## Nightly \#7'
	same "${lines[1]}" "### com.example.shop: **regression, +20.0%**"
	contains "$(row "$output" "| **Static")" "| **20.00** | **72.00** | **+52.00** |"
	contains "$output" "-: |"
}

@test "names are text in Markdown, and each table's rows have its columns" {
	run -0 kdt-report --format markdown < <(records everything "$HOSTILE")
	contains "$output" '=1+1&lt;/script&gt;a\|b\\x1b\[31m中文'
	contains "$output" '",\*\`&amp;'
	lacks "$output" "<"
	while IFS= read -r -d '~' table; do
		[[ $(widths <<<"${table%$'\n'}") != *" "* ]]
		same "$(sed 's/\\.//g; s/[^|]//g' <<<"${table%$'\n'}" | sort -u | grep -c '')" 1
	done < <(awk '/^\|/ { print; open = 1; next } open { printf "~"; open = 0 }' <<<"$output"$'\n')
	run -0 kdt-report --format markdown < <(edited launch '.process = "1. x"')
	contains "${lines[1]}" '1\. x'
}

@test "CSV has the window and the raw delta beside each rate, and nothing for null" {
	records rates null,1 | jq -c 'if .value then
		.rawDelta = 125993 | .windowSeconds = 1.077314 | .value = 125993 / 1.077314 else . end' |
		kdt-report --format csv >"$BATS_TEST_TMPDIR/out"
	same "$(grep -c $'\r$' "$BATS_TEST_TMPDIR/out")" 3
	csv_records <"$BATS_TEST_TMPDIR/out" | holds '
		(.[0] | .value == "" and .windowSeconds == "" and .quality == "warmup") and
		(.[1] | (.rawDelta | tonumber) / (.windowSeconds | tonumber) == (.value | tonumber) and
			.rawDelta == "125993" and .model == "iPhone14,5" and .labels == "build=old")'
}

@test "CSV has a row for each phase of a launch, a summary and a comparison" {
	records everything | kdt-report --format csv | csv_records | holds '
		map(select(.phase == "staticRuntime") | [.type, .ms, .startMs, .median, .shiftMs, .verdict]) ==
			[["launch", "20", "30", "", "", ""], ["launch", "20", "30", "", "", ""],
			 ["summary", "", "", "20", "", ""], ["comparison", "", "", "", "52", ""]] and
		map(select(.verdict != "") | [.phase, .verdict, .ci95Low, .ci95High]) ==
			[["total", "regression", "50", "54"]] and
		map(.event | select(. != "")) == ["observed-running", "observed-terminated"]'
}

@test "CSV defuses formulas, and leaves negative numbers alone" {
	records rates ,-5 | jq -c --arg name "$HOSTILE" '.rawDelta = "-9223372036854775808" |
		.app = ($name, "+1", "-1+1", "@x", " =1", "\t=1", "a\r\nb", "a;=1")' |
		kdt-report --format csv | csv_records | holds --arg q "'" '
		map(.app) == [$q + "=1+1</script>a|b\\x1b[31m中文e\u0301\",*`&", $q + "+1", $q + "-1+1",
			$q + "@x", $q + " =1", "\\x09=1", "a\\x0d\\x0ab", "a;=1"] and
		all(.value == "-5" and .rawDelta == "-9223372036854775808")'
}

@test "Perfetto has phases as slices, gaps marked, and no slice for a missing phase" {
	edited launch '.gaps = [{startMs:60, ms:30.5}] |
		.phases.uikitInit = {quality:"missing", ms:null, reason:"no-end", startMs:50}' |
		trace_events | holds '
		(map(select(.ph == "X") | {(.name): [.ts, .dur]}) | add) as $slices |
		$slices.Total == [0, 260000] and $slices.gap == [60000, 30500] and
		$slices["Static Runtime Initialization"] == [30000, 20000] and ($slices | length) == 10 and
		any(.ph == "i" and .name == "UIKit Initialization (missing: no-end)" and .ts == 50000)'
}

@test "Perfetto has metrics as counters, apart from the device's clock" {
	{ records launch && records rates null,100,,,,300,null; } | trace_events | holds '
		map(select(.ph == "C") | [.ts, .args["bytes/s"]]) == [[1e6, 100], [5e6, 300]] and
		map(select(.name == "gap") | [.ts, .dur]) == [[1e6, 3e6], [5e6, 1e6]] and
		(map(select(.name == "process_name") | {"\(.pid)": .args.name}) | add) as $names |
		all(.[] | select(.ph == "C"); $names["\(.pid)"] | contains("host clock")) and
		($names["\(.[] | select(.name == "Total").pid)"] | contains("device clock"))'
}

@test "Perfetto is JSON with any names, and with no input" {
	records everything "$HOSTILE" | trace_events |
		holds 'any(.ph == "C" and (.name | startswith("=1+1</script>a|b\\x1b[31m中文")))'
	kdt-report --format perfetto </dev/null | holds '.[0].traceEvents == []'
}

@test "HTML has every launch as a dot, warm-ups aside" {
	run -0 kdt-report --format html < <(edited launch 'range(8) as $i | .warmup = ($i == 0) |
		.total.ms += $i | .total.quality = (if $i == 7 then "partial" else "candidate" end)')
	total=$(grep -m1 '>Total<' <<<"$output")
	same "$(grep -o 'class="dot"' <<<"$total" | grep -c '')" 6
	same "$(grep -o 'class="dot doubtful"' <<<"$total" | grep -c '')" 1
}

@test "HTML opens with no error and no request, wide and narrow, light and dark" {
	need_browser
	records everything "$HOSTILE<script>alert(1)</script><img src=x>" |
		kdt-report --format html --title "</title>$HOSTILE" | browse >"$BATS_TEST_TMPDIR/seen"
	holds '.[0] | .errors == [] and .requests == [] and .wide.scripts == 1' <"$BATS_TEST_TMPDIR/seen"
	holds '.[0] | .wide.width <= 1200 and .narrow.width <= 360 and
		.wide.background[0] > 200 and .narrow.background[0] < 50' <"$BATS_TEST_TMPDIR/seen"
	holds '.[0].wide | (.title | startswith("</title>=1+1</script>")) and
		(.text | contains("a|b\\x1b[31m中文") and contains("&<script>alert(1)</script><img src=x>"))' \
		<"$BATS_TEST_TMPDIR/seen"
	# The last 50 of 260 ms; three runs a side and three in each of ten rows; ten intervals.
	holds '[.[0] | .wide, .narrow] | all(.marks |
		any(.row == "Initial Frame Rendering" and .kind == "bar" and
			(.left - 210 / 260 | fabs) < 0.005 and (.right - 1 | fabs) < 0.005) and
		(map(select(.kind == "dot")) | length) == 36 and
		(map(select(.kind == "interval")) | length) == 10)' <"$BATS_TEST_TMPDIR/seen"
}

@test "the browser check sees a request, an error and a page that is too wide" {
	need_browser
	browse <<<'<img src="absent.png"><script>console.error("x")</script><hr width="900">' |
		holds '.[0] | (.requests | length) == 1 and any(.errors[]; .type == "error") and
			.narrow.width > 360'
}

@test "HTML draws intervals from percentages, and ranges, where the records have no more" {
	run -0 kdt-report -f html <<<'{"type":"comparison","verdict":"regression",
		"total":{"shiftMs":30,"shiftPercent":15,"ci95Percent":[10,20],"p":0.01}}
		{"type":"summary","total":{"n":3,"median":201,"mad":1,"min":200,"max":204}}'
	contains "$output" 'class="interval" style="left:50.00%;width:50.00%" title="10 to 20"'
	contains "$output" 'class="estimate" style="left:75.00%"'
	contains "$output" 'class="median" style="left:25.00%"'
}

@test "Perfetto says that it has left out a metric with no time" {
	run --separate-stderr -0 kdt-report -f perfetto \
		<<<'{"type":"metric","metric":"gpu.fps","value":60,"quality":"candidate"}'
	holds '.[0].traceEvents == []' <<<"$output"
	# shellcheck disable=SC2154 # set by run
	contains "$stderr" 'no host time'
}

@test "a long HTML page has every launch in order, with or without a temporary folder" {
	cd "$BATS_TEST_TMPDIR"
	edited launch 'range(1; 1001) as $run | .run = $run' >launches
	kdt-report --format html launches >page
	same "$(sed -n '/Every launch/,$p' page | grep -o ', run [0-9]*' | cut -d ' ' -f 3)" "$(seq 1000)"
	TMPDIR=absent kdt-report --format html launches 2>stderr | cmp - page
	contains "$(cat stderr)" "using memory instead"
}

@test "a mention, a link or an emoji is code in Markdown" {
	for name in @octocat https://example.com/a_b www.example.com :tada: a@example.com; do
		run -0 kdt-report --format markdown < <(records recent "see $name now")
		contains "$output" "see \`$name\` now"
		lacks "$output" "see $name"
	done
}

@test "in Markdown and HTML twenty runs are one summary, and one waterfall" {
	# Totals of 261 to 280. The last lacks only a phase, so it counts, and the one before is lossy.
	edited launch 'range(1; 21) as $run | .run = $run | .total.ms += $run | .total += (
		{"19": {quality: "partial", reason: "possible-loss"},
		 "20": {quality: "partial", reason: "required-missing"}}["\($run)"])' >"$BATS_TEST_TMPDIR/in"
	run -0 kdt-report --format markdown "$BATS_TEST_TMPDIR/in"
	same "$(row "$output" "| **Total" | head -n 1 | tr -d '*')" "| Total | 19 | 270.00 | 5.00 | 261.00 | 280.00 |"
	same "$(grep '^### ' <<<"$output" | tail -n +2)" \
		"### com.example.shop, run 10, nearest the median: **270.00 ms**"
	same "$(kdt-report -af markdown "$BATS_TEST_TMPDIR/in" | grep -c '^### .*, run ')" 20
	same "$(kdt-report -f html "$BATS_TEST_TMPDIR/in" | grep -c '<details open>')" 2
}

@test "CSV begins with the columns of release 1.0, and has a row for each newer result" {
	released=type,hostTime,hostMono,app,process,version,pid,generation,run,warmup,metric,scope,value
	released+=,unit,quality,reason,rawDelta,windowSeconds,sourceTimestampCocoaSeconds
	released+=,sourceTimestampTicks,slot,skippedSlots,counterValue,formula,experimental,source,seq,event
	released+=,foreground,phase,ms,startMs,lossOverlap,closeReason,lossFree,deviceLostEventMarkerCount
	released+=,by,n,median,mad,min,max,ci95Low,ci95High,verdict,shiftMs,shiftPercent,ci95PercentLow
	released+=,ci95PercentHigh,p,captureId,udid,model,ios,labels,
	run -0 kdt-report --format csv < <(records recent =1+1)
	same "${lines[0]:0:${#released}}" "$released"
	csv_records <<<"$output" | holds --arg text "'=1+1" '
		(map(.type) | unique) == ["blame", "budget", "change", "check", "comparison", "frame", "hang",
			"image", "launch", "life", "mark", "metric", "point", "series", "span", "stack", "trend"] and
		any(.function == $text) and any(.path == $text) and any(.scene == $text) and
		all(.[][]; . != "=1+1") and map(select(.type == "span").ms) == ["30", "28", "10", "", "2", "99"]'
}
