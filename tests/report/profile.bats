#!/usr/bin/env bats
# kdt-report on stacks and spans. report/records.py has the arithmetic.
# shellcheck disable=SC2016 # the dollars are jq's
load ../helpers/report

@test "each phase has its heaviest functions, as sampled means for one launch" {
	run -0 kdt-report < <(records profile)
	contains "$output" "100 samples of 2 launches, 8% with no stack"
	contains "$output" "left out: 2 samples with no time"
	contains "$(row "$output" "")" "Function, in sampled ms self total blocked
didFinishLaunchingWithOptions(): 58.0 ms running, 10.0 ms blocked
warm_cache 40.0 50.0 shop.c:11, Shop
hash 10.0 10.0 shop.c:12, Shop
open_db 0.0 0.0 10.0 shop.c:11, Shop
[no stack] 8.0 8.0
Initial Frame Rendering: 36.0 ms running
walk 20.0 20.0 shop.c:12, Shop
worker 16.0 16.0 shop.c:10, Shop; other threads"
	run -0 kdt-report -f markdown < <(records profile)
	same "$(row "$output" '| warm')" '| warm\_cache | 40.0 | 50.0 | | shop.c:11, Shop |'
}

@test "in text a series is explained by the run nearest its median, and never by a warm-up" {
	cd "$BATS_TEST_TMPDIR"
	edited explained '.mode = "controlled-launch" | range(4) as $run | .run = $run | .startTicks = $run |
		.warmup = ($run == 0) | .total.ms = [260, 250, 260, 290][$run]' >in
	run -0 kdt-report < <(cat in)
	same "${lines[0]}" "com.example.shop, build=old: median 260.00 ms"
	same "$(grep '^com.example.shop, [rw]' <<<"$output")" "com.example.shop, run 2, nearest the median: 260.00 ms"
	same "$(grep -c 'the slowest images' <<<"$output")" 1
	same "$(kdt-report --all in | grep -c 'the slowest images')" 4
}

@test "a warm-up, a launch that comes twice and a baseline do not change the means" {
	means() {
		row "$(kdt-report)" warm_cache
	}
	same "$(edited profile 'if .run == 1 then .warmup = true else . end' | means)" \
		"warm_cache 50.0 60.0 shop.c:11, Shop"
	same "$({ records profile && records profile; } | means)" "warm_cache 40.0 50.0 shop.c:11, Shop"
	same "$(records blamed | jq -c 'del(.version)' | kdt-report --all | grep -o '^  warm_cache *[0-9.]*' | xargs)" \
		"warm_cache 40.0 warm_cache 60.0"
}

@test "a launch analysed in two ways is one run, with the first stacks that came for it" {
	bare=$(edited profile 'select(.type == "launch")')
	other=$(edited profile 'del(.why) | (.frames[]?.line) = null')
	for input in "$bare"$'\n'"$(records profile)" "$(records profile)"$'\n'"$other"; do
		run -0 kdt-report -f markdown <<<"$input"
		contains "$output" "2 runs,"
		same "$(row "$output" '| warm')" '| warm\_cache | 40.0 | 50.0 | | shop.c:11, Shop |'
	done
}

@test "spans and stacks outside launches count once, whichever copy is the longer" {
	spans() {
		jq -cn "$1"' | {type: "span", kind: "bsd", name: "open", captureId: "c", ticks: ., ms: 2}'
	}
	# The outer call ends last, and began first.
	for ticks in '2, 3, 1, 2, 3, 1' '2, 3, 2, 3, 1' '2, 3, 1, 2' '2, 3, 2, 4'; do
		same "$(row "$(spans "$ticks" | kdt-report)" 'open 3')" 'open 3 6.000 2.000'
	done
	outside=$(edited profile 'select(.type == "stack" and .startTicks == 1) | .startTicks = null')
	same "$(printf '%s\n' "$outside" "$outside" | kdt-report -f folded 2>/dev/null)" \
		"$(kdt-report -f folded <<<"$outside")"
}

@test "samples that no timer took are counts, and never times" {
	run -0 kdt-report < <(edited profile 'select(.type == "stack") | .state = null | .ms = null')
	contains "$output" "no timer took these samples"
	same "$(row "$output" Function)" "Function, in samples self total"
	same "$(row "$output" warm_cache)" "warm_cache 20 25 shop.c:11, Shop"
}

@test "folded stacks keep every sample, under its phase, thread and state" {
	did='Shop;didFinishLaunching;main thread'
	same "$(records profile | kdt-report -f folded | LC_ALL=C sort)" "\
$did;[blocked];main;open_db 4
$did;[no stack] 8
$did;[untimed];main;open_db 2
$did;main;warm_cache 40
$did;main;warm_cache;hash 10
Shop;initialFrame;main thread;main;walk;walk 20
Shop;initialFrame;other threads;worker 16"
	run -0 kdt-report -f folded --weight time < <(records profile)
	contains "$output" "main;warm_cache 80000"$'\n'
	contains "$output" "main;open_db 20000"$'\n'
	lacks "$output" untimed
	same "$(records blamed | kdt-report -f folded | grep -c 'warm_cache [46]0$')" 2
}

@test "a name cannot end a folded frame or pass for a weight" {
	for case in 'a;b|a\x3bb' 'take 2|take\x202' $'a\nb|a\\x0ab' '=1+1|=1+1' '</script>|</script>'; do
		contains "$(records profile "${case%|*}" | kdt-report -f folded)" ";main;${case#*|} 40"
	done
}

@test "with no stacks, folded and pprof name the missing program" {
	for format in folded pprof; do
		run -3 --separate-stderr kdt-report -f $format < <(records launch)
		same "$output" ""
		# shellcheck disable=SC2154 # set by run
		contains "$stderr" "through kdt-stacks"
	done
}

@test "pprof gives no share of no samples" {
	records profile | kdt-report -f pprof | gzip -d | grep -aF "; 8% with no stack" >/dev/null
	records profile | jq -c 'select(.state == "blocked") | .samples = 0' | kdt-report -f pprof | gzip -d |
		grep -aF "; - with no stack" >/dev/null
}

@test "time is charged to the app's innermost frame, or to a library where there is none" {
	run -0 kdt-report < <(records layered)
	contains "$(row "$output" "")" "Function, in sampled ms self total
Shop: 200.0 ms running
warm_cache 100.0 100.0 shop.c:13, Shop; 80% in libobjc.A.dylib
sum_ads or sum_cart 50.0 50.0 shop.c:11, Shop; in doubt: these names share an address
libdispatch.dylib 30.0 30.0 the system's code alone; other threads
main 18.0 170.0 shop.c:10, Shop; 100% in UIKitCore
deep 2.0 2.0 shop.c:71, Shop"
	same "$(grep -c 'fetch-symbols' <<<"$output")" 1
	lacks "$output" U-OBJC
	contains "$(records layered | kdt-report -f folded)" ";main;sum_ads or sum_cart 25"
}

@test "the hangs and each scene have their own profile" {
	run -0 kdt-report --all < <(records layered | jq -c '.scene = (if .mainThread then "cart" else "home" end) |
		if .frames[0].aliases then ., (.hang = true | .tid = 9 | .state = "blocked" | .ms = 700) else . end')
	contains "$(row "$output" "")" "Where the time went: in the hangs: 700.0 sampled ms
Function, in sampled ms self total blocked
sum_ads or sum_cart 0.0 0.0 700.0"
	contains "$output" "scene cart: 870.0 sampled ms"
	contains "$output" "scene home: 30.0 sampled ms"
}

@test "a graph of very many calls leaves the lightest in their callers, and its table is exact" {
	# 3,000 samples of 2 ms, each through four functions of its own, and a function of 200 ms.
	records layered | jq -c 'select(.frames[0].function == "warm_cache") | (.samples = 100 | .ms = 200),
		(range(3000) as $i | .samples = 1 | .ms = 2 |
			.frames = [{function: "leaf"}, (range(4) | {function: "f\($i).\(.)"}), {function: "main"}])' |
		kdt-report -f html >"$BATS_TEST_TMPDIR/page"
	(($(wc -c <"$BATS_TEST_TMPDIR/page") < 100000))
	grep -qF '>leaf</td><td class="number">6000.0<' "$BATS_TEST_TMPDIR/page"
	grep -qF '"totals":[6200,0],"least":0.0004' "$BATS_TEST_TMPDIR/page"
}

@test "a flame graph draws, zooms and searches, with no request and no error" {
	need_browser
	name='</template></script><img src=x>"a\;b=1+1'
	# A launch has 104 ms, of which the function has 50 and its callee 10.
	records profile "$name" | kdt-report -f html |
		browse "click .graph>b $name" 'click .flame>*>input' 'type  WALK ' 'click .graph>b all' \
			'click .graph>b Initial Frame Rendering' |
		holds --arg name "$name" 'def share($name): .cells[] | select(.name == $name).width * 100 | round;
		.[0] | .errors == [] and .requests == [] and .narrow.width <= 360 and (.steps | map(.flame) |
		(.[0] | [share($name, "hash", "[blocked]", "Initial Frame Rendering")] == [48, 10, 10, 35]) and
		(.[1] | [share($name, "hash", "walk")] == [100, 20] and
			.status == "\($name) (shop.c:11, Shop): 50 sampled ms, 48.1% of all") and
		.[3].found == "No match in this view; 20 sampled ms outside it" and
		(.[4] | .found == "20 sampled ms match, 19.2% of the view" and
			(.cells | map(select(.kind | contains("match")).name)) == ["walk", "walk"]) and
		(.[5] | [share("Initial Frame Rendering", "worker", "hash")] == [100, 44])) and
		(.steps[1:] | map([.scrolled, .height]) | unique | length) == 1'
}

@test "the keyboard reaches a deep match, zooms, reads and goes back; the system's frames fold" {
	need_browser
	records layered | kdt-report -f html |
		browse 'click .flame>*>input' 'type deep' 'key Enter' 'key Enter' 'key ArrowUp' 'key Escape' \
			'key /' 'type other THREADS' "click .flame>*>button Fold the system's frames" \
			'click td>button warm_cache' |
		holds 'def cell($name): first(.cells[] | select(.title | startswith($name + " (")));
		.[0] | .errors == [] and .requests == [] and (.steps | map(.flame) |
		(.[0] | (cell("deep").inSight | not) and
			(cell("main").colour | .[0] > .[2]) and (cell("objc_msgSend").colour | .[0] < .[2])) and
		(.[2] | cell("deep").inSight) and
		.[3].statusInSight and .[3].status == "deep (shop.c:71, Shop): 2 sampled ms, 1% of all" and
		(.[4] | cell("deep").width > 0.99) and (.[5].status | startswith("walk ")) and
		(.[6] | cell("deep").width < 0.011) and
		.[8].found == "30 sampled ms match, 15% of the view" and
		(.[9].cells | map(select(.kind | contains("system")).name)) == ["libdispatch.dylib"] and
		(.[9] | cell("warm_cache") | .width * 100 | round) == 50 and
		.[10].status == "warm_cache (shop.c:13, Shop): 100 sampled ms, 50% of all")'
}

@test "a comparison's flame graph is reddest at the app's function that grew" {
	need_browser
	records blamed | jq -c 'if .frames[0].function == "warm_cache" then
			.frames |= [{function: "malloc", system: true}] + . else . end' |
		kdt-report -f html | browse "click .flame>*>button Fold the system's frames" 'click .graph>b warm_cache' |
		holds '.[0] | .errors == [] and all(.steps[0].flame.cells[]; .name != "malloc") and
		(.steps[1].flame.cells | map({(.name): (.colour[0] - .colour[2])}) | add |
			.warm_cache > .all and .all > .hash and .hash == .walk and .malloc == .all) and
		.steps[2].flame.status == "warm_cache (shop.c:11, Shop): +20 sampled ms, from 50 to 70"'
}

@test "the slowest calls and files leave out what has no time, and add no disk time to a call's" {
	run -0 kdt-report < <(records spans)
	contains "$output" "left out: 1 with no time"
	contains "$(row "$output" "")" "Call ms Process
read 30.000 Shop /a/big.db
disk read 28.000 Shop /a/big.db
read 10.000 Shop /a/big.db
open 2.000 Shop errno 2; /absent"
	contains "$(row "$output" read)" "read 2 40.000 30.000"
	same "$(row "$output" 40.000)" "40.000 2 28.000 1 /a/big.db"
}

@test "Perfetto has spans at their times, single stacks at theirs, and a profile as slices" {
	records spans | trace_events | holds 'map(select(.name == "read") | [.ph, .ts, .dur, .args.path]) ==
		[["X", 1e6, 30000, "/a/big.db"], ["X", 2e6, 10000, "/a/big.db"], ["i", 3e6, null, "/a/big.db"]]'
	edited profile 'select(.frames[0].function == "hash") | .ticks = 5 | .traceSeconds = .startTicks' |
		trace_events | holds 'map(select(.args.stack) | [.ph, .ts, .args.stack]) ==
			[(1e6, 2e6) | ["i", ., ["hash", "warm_cache", "main"]]]'
	records profile | trace_events | holds 'any(.args.name? == "mean of a launch, 8% with no stack") and
		(map(select(.name == "warm_cache" or .name == "hash") | .dur) == [50000, 10000])'
}
