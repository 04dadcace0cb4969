#!/usr/bin/env bats
# kdt-stats: which code made it slower.
# shellcheck disable=SC2154,SC2016 # run sets stderr, and jq has variables too
load ../helpers/common
load ../helpers/stats

# profiled BUILD TOTAL JQ: eight launches. The jq gives each, and then its stacks.
# stack("inner outer"; MS) is in the image Shop, and each run takes a little longer. A name such as
# libobjc:objc_msgSend is the system's. What is over 200 ms falls in $GROWS, or didFinishLaunching.
profiled() {
	launches "$1" "range(8) | $2 + ." '.startTicks = .run * 1000 | .phases.staticRuntime.ms = 100 |
		.phases.'"${GROWS:-didFinishLaunching}"'.ms += .total.ms - 200 | . as $launch |
		def stack(names; ms): {type: "stack", captureId, startTicks, mainThread: true, state: "running",
			phase: "didFinishLaunching", ms: (ms + .run % 3), frames: (names | split(" ") | map({function: gsub("~"; " "),
			image: "Shop", uuid: $launch.captureId, file: "\(.).c", line: ($launch.version | tonumber),
			system: false} | (.function | split(":")) as [$image, $function] |
			if $image | startswith("lib") then {$image, $function, system: true} else . end))};
		def list(items): {quality: "candidate", items: [items | .ms += $launch.run % 3]};
		'"$3"
}

# blame STATUS NEW-TOTAL OLD-JQ NEW-JQ: the old total is 200 ms.
blame() {
	run --separate-stderr "-$1" kdt-stats --compare build=old,new <(profiled old 200 "$3" && profiled new "$2" "$4")
}

blamed() {
	the comparison '.blame[] | [.kind, .name, .shiftMs]'
}

@test "the deepest function that accounts for the growth is named, and not its callers" {
	others='., stack("parse setup main"; 50), stack("warm setup main"; 5)'
	blame 1 240 "$others"', stack("hash warm setup main"; 10)' "$others"', stack("hash warm setup main"; 50)'
	holds '.[2] | (.blame | map(del(.p))) == [{kind: "function", name: "hash", image: "Shop", file: "hash.c", line: 43,
		phase: "didFinishLaunching", shiftMs: 40, quality: "sampled", callers: ["warm", "setup", "main"],
		wokenBy: null, path: null, in: null, inFunction: null, aliases: []}] and .blameBy == "function" and
		.credit == [] and .blame[0].p < 0.02 and
		.new.launches[7] == {captureId: "new", startTicks: 8000}' <<<"$output"
}

@test "two functions that grew are both named, each with its own part, and a recursion counts once" {
	blame 1 270 '., stack("a main"; 10), stack("b b b a main"; 10)' '., stack("a main"; 40), stack("b b b a main"; 50)'
	same "$(blamed)" '[["function","b",40],["function","a",30]]'
}

@test "growth that is spread over many callees is their caller's" {
	blame 1 240 '., stack("f\(range(10)) all main"; 5)' '., stack("f\(range(10)) all main"; 9)'
	same "$(the comparison '.blame | .[0].name, .[0].shiftMs, length')" '["all",40,1]'
}

@test "time in the system's code is charged to the app's innermost frame, or else to its library" {
	beneath() {
		echo '., stack("libobjc:objc_msgSend libFoundation:set warm libUIKit:run main libdyld:start"; '"$1"'),
			stack("libFoundation:set warm libUIKit:run main libdyld:start"; 60), stack("libdyld:fix libdyld:start"; '"$2)"
	}
	blame 1 250 "$(beneath 5 5)" "$(beneath 35 25)"
	same "$(the comparison '.blame[] | [.name, .shiftMs, .in, .inFunction, .callers]')" \
		'[["warm",30,"libobjc","objc_msgSend",["main"]],["libdyld",20,null,null,[]]]'
}

@test "the first thing blamed holds a third of the growth, however it fans out" {
	tree() {
		echo '., stack("other main"; 50), (range(64) as $n | stack("c\($n) b\($n % 16) a\($n % 4) all main"; 0) | .ms = '"$1)"
	}
	blame 1 520 "$(tree 1)" "$(tree 6)"
	same "$(blamed)" '[["function","all",320]]'
}

@test "what a compiler numbers counts as its parent or its caller" {
	for pair in '__set_up_block_invoke __set_up_block_invoke_2' '__6set_up_block_invoke.7 __6set_up_block_invoke.9' \
		'closure~#1~in~set_up closure~#2~in~closure~#1~in~set_up' 'set_up.cold.1 set_up.cold.2' \
		'OUTLINED_FUNCTION_0 OUTLINED_FUNCTION_1' 'objc_msgSend$a objc_msgSend$b'; do
		first=${pair% *} second=${pair#* }
		blame 1 220 "., stack(\"$first set_up main\"; 60)" \
			"., (stack(\"$first set_up main\"; 0) | .ms = 20), stack(\"$second set_up main\"; 60)"
		same "$(blamed)" '[["function","set_up",20]]'
	done
	blame 1 220 '., stack("$s1a1byyFyyXEfU_ main"; 60)' \
		'., (stack("$s1a1byyFyyXEfU_ main"; 0) | .ms = 20), stack("$s1a1byyFyyXEfU0_ main"; 60)'
	same "$(the comparison '.blame[] | .name[:15], .shiftMs')" '["$s1a1byyFyyXEfU",20]'
}

@test "work that only moved is not blamed, and nothing is in a phase that did not grow" {
	blame 1 220 '., stack("a main"; 60), stack("b main"; 10), stack("c main"; 10)' \
		'., stack("a main"; 10), stack("b main"; 60), stack("c main"; 30)'
	same "$(blamed)" '[["function","c",20]]'
	GROWS=initialFrame blame 1 220 '., stack("a main"; 10)' '., stack("a main"; 30)'
	same "$(blamed)" '[]'
}

@test "a function that grew while another shrank is named, with what the launch shows as a lower bound" {
	blame 1 235 '., stack("a main"; 20), stack("b main"; 50)' '., stack("a main"; 70), stack("b main"; 35)'
	same "$(the comparison '.blame[] | [.name, .shiftMs, .quality]')" '[["a",35,"partial"]]'
}

@test "old work under a new name or no longer inlined is not blamed beside what grew" {
	for pair in 'before,main after,main' 'main inlined,main'; do
		for ms in 8 44; do
			first=${pair% *} second=${pair#* }
			blame 1 240 "., stack(\"${first/,/ }\"; $ms), stack(\"c main\"; 10)" \
				"., stack(\"${second/,/ }\"; $ms), stack(\"c main\"; 50)"
			same "$(blamed)" '[["function","c",40]]'
		done
	done
	blame 1 240 '., stack("before main"; 30)' '., stack("after main"; 70)'
	same "$(blamed)" '[["function","after",40]]'
	blame 1 220 '., stack("a::b::h0123456789abcdef main"; 60)' '., stack("a::b::hfedcba9876543210 main"; 80)'
	same "$(blamed)" '[["function","a::b",20]]'
}

@test "the callers and the system's function are those under which it grew, and not the busiest" {
	busy='., stack("libc:big util y main"; 100)'
	blame 1 240 "$busy"', stack("libc:slow util x main"; 10)' "$busy"', stack("libc:slow util x main"; 50)'
	same "$(the comparison '.blame[] | [.name, .callers, .inFunction]')" '[["util",["x","main"],"slow"]]'
}

@test "images that one side knows only by their UUIDs are compared as one" {
	blame 1 240 '., (stack("a main"; 30) | .frames[] |= {uuid, system})' '., stack("a main"; 70)'
	same "$(blamed)" '[["function",null,40]]'
}

@test "runs that lack symbols do not make the functions of the others grow" {
	some='., (stack("a main"; 60), stack("b main"; 10) | if $launch.run <= 3 then .frames[].function = null else . end)'
	blame 1 230 "$some" '., stack("a main"; 60), stack("b main"; 40)'
	same "$(the comparison '[.blame[] | .name, (.shiftMs - 30 | fabs <= 1)], (.old.launches | length)')" '[["b",true],5]'
}

@test "a speed-up is credited to its function" {
	blame 0 175 '., stack("a main"; 40), stack("b main"; 10)' '., stack("a main"; 15), stack("b main"; 10)'
	same "$(blamed)$(the comparison '.credit[] | [.name, .shiftMs]')" '[][["a",-25]]'
}

@test "a function that is new is blamed, and one that only has a new name is not" {
	blame 1 230 '., stack("before load main"; 80), stack("setup main"; 5)' \
		'., stack("after load main"; 80), stack("setup main"; 5), (stack("added setup main"; 0) | .ms = 30)'
	same "$(blamed)" '[["function","added",30]]'
}

@test "names that hold in one build only are not matched, and their image is blamed" {
	stripped='.frames[] |= . + {function: "Shop+\(.uuid)\(.function)", unnamed: true}'
	for old in "$stripped" '.frames[].function = null'; do
		for new in "$stripped" .; do
			blame 1 230 "., (stack(\"a main\"; 60), stack(\"b main\"; 10) | $old)" \
				"., (stack(\"a main\"; 60), stack(\"b main\"; 40) | $new)"
			same "$(blamed)$(the comparison .blameBy)" '[["function","Shop",30]]["image"]'
		done
	done
}

@test "other threads, repeated records, warm-ups and runs with gaps blame nothing" {
	blame 0 200 '., stack("a main"; 50) | if .type == "launch" and .run > 5 then .gaps = [{}] else . end |
		if .type == "stack" and .startTicks > 5000 then .ms = 1 else . end' \
		'., stack("a main"; 50), stack("a main"; 50), (stack("worker"; 90) | .mainThread = false),
		(.startTicks += 1 | (.warmup = true), stack("a main"; 500))'
	same "$(the comparison '.blame, (.old.launches | length)')" '[[],5]'
}

@test "a lock is blamed once, as a wait, with the function that waited and who ended it" {
	waiting() {
		echo '.why.waits = list({ms: '"$1"', phase: "didFinishLaunching", doing: "call", call: "psynch_mutexwait",
			chain: [{process: "Shop", tid: .startTicks}]})'
	}
	locked() {
		echo "$(waiting "$1")"' | ., stack("main"; 50), (stack("libsystem_kernel:__psynch_mutexwait open_db main"; '"$1"') |
			.state = "blocked")'
	}
	blame 1 240 "$(waiting 5)" "$(waiting 45)"
	same "$(blamed)" '[["wait","psynch_mutexwait",40]]'
	blame 1 240 "$(locked 5)" "$(locked 45)"
	same "$(blamed)$(the comparison '.blame[].wokenBy')" '[["wait","open_db",40]]["Shop"]'
}

@test "an initializer that the stacks show too counts once, and leaves room for other causes" {
	started() {
		echo '.why.initializers = list({image: "Maps", ms: '"$1"'}) | .phases.staticRuntime.ms += '"$1"' |
			.phases.didFinishLaunching.ms -= '"$1"' | ., stack("draw main"; '"$2"'),
			(stack("maps_init"; '"$1"' * 0.7) | .phase = "staticRuntime")'
	}
	blame 1 260 "$(started 10 10)" "$(started 50 30)"
	same "$(blamed)" '[["initializer","Maps",40],["function","draw",20]]'
}

@test "images are matched whatever folder they were installed in" {
	images() {
		echo '.why = ({initializers: '"$1"', loads: '"$2"', dlopens: '"$3"'} | map_values(. as $ms |
			list({image: "/\($launch.captureId)/Shop.app/Maps", ms: $ms}, {image: "/usr/lib/libz", ms: 70})))'
	}
	GROWS=staticRuntime blame 1 260 "$(images 5 5 5)" "$(images 15 35 25)"
	same "$(the comparison '.blame[] | [.kind, .name, .shiftMs, .phase]')" \
		'[["load","Maps",30,"staticRuntime"],["dlopen","Maps",20,null],["initializer","Maps",10,"staticRuntime"]]'
}

@test "a list whose items have names is not set against one whose items have none" {
	GROWS=staticRuntime blame 1 240 '.why.initializers = list({image: null, ms: 30})' \
		'.why.initializers = list({image: "Maps", ms: 30})'
	same "$(the comparison .blame)" '[null]'
}

@test "an image that a full list had no room for did not take 0 ms" {
	nine='(range(9) | {image: "i\(.)", ms: 30})'
	blame 0 200 ".why.loads = list($nine, {image: \"a\", ms: 20})" ".why.loads = list($nine, {image: \"b\", ms: 20})"
	same "$(blamed)" '[]'
	GROWS=staticRuntime blame 1 240 ".why.loads = list($nine, {image: \"a\", ms: 20})" ".why.loads = list($nine, {image: \"b\", ms: 60})"
	same "$(blamed)$(the comparison '.blame[].quality')" '[["load","b",40]]["partial"]'
}

@test "with nothing to go on for a side blame is null, and with -p the baseline's stacks pass on" {
	for old in . '(.gaps = [{}]), stack("a"; 10)'; do
		blame 1 240 "$old" '., stack("a"; 50)'
		same "$(the comparison .blame)" '[null]'
	done
	run --separate-stderr -1 kdt-stats -p --baseline <(profiled old 200 '., stack("a"; 10)') \
		<(profiled new 240 '., stack("a"; 50)')
	same "$(blamed)$(the stack 1 | jq length) $(the launch 1 | jq length)" '[["function","a",40]]16 8'
}

@test "a launch that comes again with other symbols keeps its first stacks" {
	twice='., stack("a"; 50), ., (stack("a"; 50) | .frames[].line = null)'
	blame 1 240 '., stack("a"; 10)' "$twice"
	same "$(blamed)" '[["function","a",40]]'
}

@test "of a baseline, -p passes the stacks of whole runs alone, and once" {
	old='.warmup = (.run == 1) | .gaps = [select(.run == 2) | {}] |
		., stack("a"; 10), (stack("b"; 10) | .startTicks = null), ., stack("a"; 10)'
	run --separate-stderr -1 kdt-stats -p --baseline <(profiled old 200 "$old") <(profiled new 240 .)
	same "$(the stack .startTicks)" '[3000,4000,5000,6000,7000,8000]'
}

@test "awkward values in stacks and lists give no crash" {
	both='.why.waits = list({ms: 5, call: "read"}) | ., stack("a b main"; .total.ms - 190)'
	{ profiled old 200 "$both" && profiled new 240 "$both"; } |
		python3 "$TESTS/helpers/mutate.py" 20 kdt-stats --compare build=old,new
}

@test "of 200 noisy functions the one that grew is blamed first, and in equal builds none" {
	experiment functions 3 10 | holds '.[0].first == 1'
	experiment functions 3 0 | holds '.[0].anything == 0'
}

@test "in the simulated app, through the system's frames, the function that grew is blamed first" {
	python3 -m stats.real_app 1 | holds 'length == 2 and all(.first == 1 and .anything == 0)'
}

@test "a scene that got worse is blamed on the app's function, and not on idle waits, other scenes or other processes" {
	# watched BUILD HITCH-MS FUNCTION-MS SECONDS: five passes through the feed, with a menu after each.
	watched() {
		jq -cn --arg id "$1" '{type: "capture", captureId: $id}, {type: "target", app: "com.example.shop", pid: 400}'
		metrics "$1" frame.hitchMs "range(10 * $4) | $2 + (. / $4 | floor)" '
			.sceneNumber = ((.hostMono - 1) / '"$4"' | floor) + 1 | .scene = ["menu", "feed"][.sceneNumber % 2]'
		jq -cn --arg id "$1" --argjson ms "$3" --argjson seconds "$4" 'range(1; 11) as $pass |
			def stack(name; ms): {type: "stack", captureId: $id, pid: 400, mainThread: true, state: "running",
				samples: 1, scene: ["menu", "feed"][$pass % 2], sceneNumber: $pass, ms: (ms * $seconds + $pass % 3),
				frames: [{function: name, image: "Shop", system: false}]};
			stack(["draw_menu", "draw_cell"][$pass % 2]; $ms), stack("layout"; 100),
			(stack("idle"; 9 * $ms) | .state = "blocked"), (stack("daemon"; 9 * $ms) | .pid = 7)'
	}
	run --separate-stderr -1 kdt-stats --on frame.hitchMs --scene feed --baseline <(watched old 5 10 4) <(watched new 50 60 4)
	same "$(blamed)" '[["function","draw_cell",200]]'
	# The page's graph has both sides' five passes, of two stacks each; other formats have the new side.
	kdt-stats -p --on frame.hitchMs --scene feed --baseline <(watched old 5 10 4) <(watched new 50 60 4) >"$BATS_TEST_TMPDIR/all" || true
	contains "$(kdt-report -f html "$BATS_TEST_TMPDIR/all" | grep -o 'Means for[^<]*')" \
		'one pass, on the main thread. Old: 10 samples, 0% with no stack. New: 10 samples'
	same "$(kdt-report -f folded "$BATS_TEST_TMPDIR/all" | awk '/draw_cell/ { print $NF }')" 5
	# A pass that is longer has more of everything.
	run --separate-stderr kdt-stats --on frame.hitchMs --scene feed --baseline <(watched old 5 10 4) <(watched new 5 10 6)
	same "$(blamed)" '[]'
}
