#!/usr/bin/env bats
# kdt-report in CI: ndjson, junit and openmetrics, --report, and reports that are safe to post.
# shellcheck disable=SC2016 # the dollars are jq's
load ../helpers/report
load ../helpers/phone

UDID=00008110-000A1B2C3D4E5F60

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	phone_stop
}

# The test cases of JUnit on stdin, as records.
cases() {
	python3 -c '
import json, sys, xml.etree.ElementTree as tree
for case in tree.parse(sys.stdin).iter("testcase"):
    print(json.dumps({**case.attrib, "kind": case[0].tag, **case[0].attrib, "text": case[0].text}))'
}

@test "ndjson has each result once, and the trouble, and gives the same verdict again" {
	records lab 1 >in
	kdt-stats -p --at-most total=900 in >judged
	kdt-report -f ndjson judged >out
	same "$(jq -r .type out | sort | uniq -c | xargs)" "30 budget 1 gate 150 launch 30 summary"
	run -0 kdt-report --verdict out
	same "$(kdt-report -f ndjson in in | grep -c '')" 150
	run -4 --separate-stderr kdt-report -f ndjson < <(records lab 3)
	same "$(jq -r .error.kind <<<"${lines[-1]}")" locked
}

@test "in JUnit a regression is a failure, an inconclusive verdict an error, and the worst is first" {
	{ records budgets && records blamed && records trend; } | kdt-report -f junit >out.xml
	cases <out.xml | holds 'map([.kind, .name]) == [
		["failure", "frame.fps:p5 at least 55 fps"], ["failure", "comparison of total"],
		["failure", "trend of total"], ["error", "memory.footprint:slope at most 1000 bytes/s"],
		["system-out", "thermal.state:max at most fair"]] and
		(.[1] | .classname == "com.example.shop" and (.text | contains("blame: warm_cache")))'
	grep -q '<testsuite name="kdt" tests="5" failures="3" errors="1"' out.xml
}

@test "JUnit and the gauges never look better than the exit status" {
	edited comparison '.verdict = "pass"' >pass
	for input in '{"type":"gate"}' "$(cat pass)"$'\n{"type":"lau' \
		"$(cat pass)"$'\n{"type":"end","reason":"truncated"}'; do
		run ! kdt-report --verdict --report out.xml --report out.prom <<<"$input"
		cases <out.xml | holds '.[0] | .kind == "error" and .name == "input"'
		grep -qx 'kdt_verdict{kind="input",verdict="inconclusive"} 1' out.prom
	done
}

@test "openmetrics has medians in seconds, verdicts and budgets, and nothing that was not measured" {
	{ records summary && records budgets && records comparison && records rates null,100,300; } |
		kdt-report -f openmetrics | sed 's/model="[^"]*",phone="[^"]*",label_build="old",//' >out
	for sample in 'kdt_launch_median_seconds{app="com.example.shop",phase="total"} 0.26' \
		'kdt_change_ratio{app="com.example.shop",kind="comparison",check="comparison of total"} 0.2' \
		'kdt_verdict{kind="budget",check="frame.fps:p5 at least 55 fps",verdict="regression"} 1' \
		'kdt_verdict{kind="budget",check="frame.fps:p5 at least 55 fps",verdict="pass"} 0' \
		'kdt_budget_value{kind="budget",check="frame.fps:p5 at least 55 fps",unit="fps"} 41.5' \
		'kdt_metric_median{app="com.example.shop",metric="net.send",scope="process",unit="bytes/s"} 200'; do
		grep -qxF "$sample" out
	done
	run -1 grep 'kdt_budget_value.*memory' out
	same "$(tail -n 1 out)" "# EOF"
}

@test "each file of --report has what its format gives alone" {
	{ records everything && records recent; } >in
	formats=(text:txt markdown:md html:html csv:csv ndjson:ndjson junit:xml openmetrics:prom)
	for format in "${formats[@]}"; do
		reports+=(--report "out.${format#*:}")
	done
	kdt-report -f folded "${reports[@]}" in >out.folded 2>/dev/null
	for format in "${formats[@]}" folded:folded; do
		kdt-report -f "${format%:*}" in 2>/dev/null | cmp - "out.${format#*:}"
	done
}

@test "--report refuses what it cannot write at once, spares its input, and outlives stdout" {
	records day 3000 >in.ndjson
	mkdir folder.md
	for file in out.pdf absent/out.md folder.md in.ndjson; do
		run -2 kdt-report --report $file in.ndjson
		contains "$output" "--report $file"
	done
	kdt-report --report OUT.MD in.ndjson | head -n 1
	grep -q net.send OUT.MD
	ln -s target link.md
	kdt-report --report link.md in.ndjson >/dev/null
	cmp target OUT.MD
	same "$(echo *)" "OUT.MD folder.md in.ndjson link.md target"
	[ -w /dev/full ] || skip "there is no /dev/full"
	ln -s /dev/full full.md
	run -5 kdt-report --brief --report full.md in.ndjson
	contains "$output" "cannot write full.md"
}

@test "with another app opened and used, no posted format has it, the UDID or a folder of the host" {
	need_tap
	phone_start --running com.example.shop --daemons 2 --speed 5 --use hang=0.4,idle=0.1
	kdt-tap -a com.example.shop --preset deep -s kdebug,proclist >capture 3>&- &
	wait_for grep -q '"source":"kdebug","seq"' capture
	phone_send open com.example.store1
	wait_for grep -q '"launch"' "$PHONE_DIR/truth.ndjson"
	launched() {
		kdt-decode capture | kdt-phases | grep -c '"process":"Store1"' >count
		(($(cat count)))
	} 2>/dev/null
	wait_for launched
	kill -INT $!
	wait $!
	kdt show "$PWD/capture" --report out.md --report out.html --report out.xml --report out.prom >out.txt
	run -1 grep -i -e store1 -e "$PHONE_UDID" -e "$PWD" out.*
	grep -q 'Other apps: left out' out.txt
	kdt trend capture --report trend.xml >trend.txt || true
	kdt show capture --max-ms 1 --report budget.xml >budget.txt || true
	for chain in kdt-phases 'kdt-phases | kdt-stats' 'kdt-spans --kind bsd'; do
		sh -c "kdt-decode capture | $chain | kdt-report"
	done >bare.txt
	run -1 grep -i store1 trend.* budget.* bare.txt
	contains "$(kdt show capture --all)" Store1
	contains "$(kdt show capture -f csv)" Store1
}

@test "another process's stacks, images, files and hangs are left out, even under the app's old pid" {
	{
		echo '{"type":"capture","format":1,"captureId":"c1"}'
		echo '{"type":"target","app":"com.example.shop","process":"Shop","pid":812}'
		records spans /own.db
		records spans /diary.db | jq -c '.process = "Diary"'
		records profile secret_work | jq -c 'select(.type == "stack") | .process = "Diary" | .startTicks = null'
		echo '{"type":"image","image":"DiaryKit","uuid":"U1","symbols":false}'
		records running | jq -c 'select(.type == "hang") | ., (.process = "Diary" | .pid = 9)'
	} >in
	for format in text markdown html; do
		run -0 kdt-report -f $format in
		contains "$output" own.db
		contains "$output" hang
		run -1 grep -i -e diary -e secret <<<"$output"
		contains "$(kdt-report --all -f $format in)" diary.db
	done
	contains "$(kdt-report -f folded in)" secret_work
}

@test "a UDID, an address and a folder are taken out of labels, names and messages" {
	sha=0123456789abcdef0123456789abcdef01234567
	{
		edited comparison ".device.udid = \"$UDID\" | .labels = {phone: \"$UDID\", commit: \"$sha\"} |
			.key = null | .old.name = \"/home/jo smith/runs/old.zst\" | .new.name = \"runs/new/\" |
			.message = \"version 1.2.3.4 in /home/jo smith/runs/old.zst has 5 kB/s\""
		jq -nc '{type: "end", reason: "error", error: {kind: "x", message:
			"no answer from 192.168.7.9:62078, [fd00::1]:5 or \("f" * 40); see ~/pairs/a.plist"}}'
	} >in
	for format in text markdown html junit openmetrics; do
		run -4 --separate-stderr kdt-report -f $format in
		run -1 grep -e "$UDID" -e smith -e runs/ -e 192.168 -e fd00 -e pairs -e ffffffff <<<"$output"
	done
	run -4 --separate-stderr kdt-report in
	contains "$output" "version 1.2.3.4 in old.zst has 5 kB/s"
	contains "$output" "commit=$sha, phone=phone-"
	contains "$output" "ADDRESS:62078"
	run -4 --separate-stderr kdt-report --all in
	contains "$output" "$UDID"
}

@test "a trend along the phones names none by its UDID" {
	# Twelve phones with UDIDs of 40 digits, of which the last six take half as long again.
	jq -nc 'range(4) as $app | range(10; 22) | {type: "launch", app: "app\($app)", hostTime: (. * 86400),
		device: {udid: ("abcdef" * 6 + "00\(.)")}, total: {quality: "candidate", ms: (if . < 16 then 200 else 300 end + . % 3)}}' >in
	for apps in --app=app0 --quiet; do
		exits 1 kdt-stats "$apps" --trend --by phone --allow phone in 2>/dev/null >trends
		kdt-report --report out.md --report out.html --report out.xml --report out.prom trends >out.txt
		grep -q 'since phone-' out.txt
		run -1 grep abcdefabcdef out.*
	done
	contains "$(kdt-report --all trends)" abcdef0016
}

@test "every figure that kdt-report shows alone is the one that kdt-stats gives" {
	python3 "$TESTS/report/parity.py" 40 "$TESTS"/format1/{launches,rate,gpu}.ndjson
}
