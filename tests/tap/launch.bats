#!/usr/bin/env bats
# Controlled and passive launches, from the simulated phone to kdt-phases.
# shellcheck disable=SC2016 # jq's variables

load ../helpers/common
load ../helpers/phone
load ../helpers/tap
load ../helpers/tunnel

@test "three launches have their true phases: live, with kdt-attrib, and from the archive" {
	fast_phone
	kdt-tap --launch "$SHOP" -n 3 --cooldown 0 --label build=7 | tee capture | kdt-decode |
		kdt-phases >live
	truthful live
	holds 'map(.run) == [1, 2, 3] and all(.[]; .coverage.measured == 9 and
		.total.quality == "candidate" and .closeReason == "complete" and .version == "42" and
		.app == "com.example.shop" and .mode == "controlled-launch" and .labels == {build: "7"} and
		.sourceQuality.lossFree and .sourceQuality.preset == "light")' <live
	as_launches | cmp - live
	kdt-decode capture | kdt-attrib | kdt-phases | cmp - live
	holds '.[-1] | .type == "end" and .reason == "done" and .lossFree' <capture
	same "$(connections)" 1
}

@test "every way through lockdownd gives the true phases" {
	for phone in '--ios 13.7' '--ios 13.7 --tls 1.2' '--ios 14.8 --tls 1.2' '--ios 15.8'; do
		# shellcheck disable=SC2086 # several words
		fast_phone $phone
		launch
		truthful
		holds '.[0].coverage.measured == 9' <launches
	done
}

@test "each preset gives the true phases, on iOS 26" {
	as_ios_26
	fast_phone
	for preset in minimal light deep heavy profile runtime; do
		launch --preset "$preset"
		truthful
		holds ".[0] | .coverage.measured == 9 and .sourceQuality.preset == \"$preset\"" <launches
	done
}

@test "a store app is launched running, with no environment, after its old copy is gone" {
	fast_phone --running "$SHOP"
	launch
	truthful
	holds 'map(select(.type == "target" or .type == "window") | [.type, .pid, .ending // .generation]) ==
		[["target", 400, 1], ["target", 400, true], ["target", null, 1], ["window", null, null], ["target", 401, 2],
		["window", 401, null]]' <capture
	holds 'map(select(.selector // "" | test("^(kill|launch)")).arguments) == [[400],
		["", "com.example.shop", {}, [], {StartSuspendedKey: false, KillExisting: true}]]' \
		<"$PHONE_DIR/log.ndjson"
}

@test "warm-ups have run 0, and the cooldown lies before each window" {
	fast_phone
	kdt-tap --launch "$SHOP" -n 2 --warmup 1 --cooldown 0.3 >capture
	holds 'map(select(.type == "window")) |
		map([.state, .run, .warmup]) == [["open", 0, true], ["close", 0, null], ["open", 1, false],
			["close", 1, null], ["open", 2, false], ["close", 2, null]] and
		.[0].hostMono >= 0.3 and .[2].hostMono - .[1].hostMono >= 0.3' <capture
}

@test "decodedRecordCount is the number of kdebug records inside the window" {
	fast_phone
	launch
	kdt-decode capture | holds '(map(.type) | indices("window")) as [$open, $close] |
		.[$close].decodedRecordCount == (.[$open:$close] | map(select(.type == "kdebug")) | length)'
}

@test "a bare tap reports an app that is opened by hand, but no return, and touches none, on iOS 26" {
	as_ios_26
	fast_phone --running com.example.store1
	tap_start
	await as_captured '.state == "started"'
	phone_send open com.example.store1
	phone_send open "$SHOP"
	await as_launches '.total.quality == "candidate"'
	tap_stop
	as_launches >launches
	truthful
	holds 'length == 1 and (.[0] | .process == "Shop" and .mode == "passive-observation" and
		.coverage.measured == 9 and .run == null)' <launches
	touched_nothing
}

@test "the losses seen on real phones leave true values and visible holes, on iOS 26" {
	as_ios_26
	fast_phone --fault markers=7@1 --fault lose=head@2 --fault omit=90@3 --fault late-binding@4
	launch -n 4
	truthful
	holds '(.[0] | .coverage.measured == 9 and .sourceQuality.deviceLostEventMarkerCount == 7) and
		(.[1].phases | [.uikitInit, .didFinishLaunching] | all(.quality == "missing" and .lossOverlap)) and
		(.[2] | .sourceQuality.lossFree and .phases.uikitInit.reason == "no-begin") and
		.[3].coverage.measured == 9 and all(.[]; .closeReason == "complete")' <launches
}

@test "callbacks that an app lacks are not applicable" {
	fast_phone
	SHOP=com.example.plain launch
	truthful
	holds '.[0].phases | [.willFinishLaunching, .sceneWillConnect, .sceneWillEnterForeground] |
		all(.quality == "not-applicable")' <launches
}

@test "Ctrl-C wins over a launch, and what the phone still held is inside the window" {
	fast_phone --speed 2 --fault slow=1000
	tap_start --launch "$SHOP" --launch-timeout 100 -n 5 --cooldown 0
	await as_launches '.phases.uikitInit.ms != null'
	tap_stop
	holds '.[-2:] | map([.type, .reason]) == [["window", "stopped"], ["end", "stopped"]]' <capture
	kdt-decode capture | holds 'any(.[]; .value.k? == 5)'
	as_launches >launches
	truthful
	holds 'map(.type) == ["launch", "end"] and .[1].interrupted and
		(.[0] | .closeReason == "stopped" and .coverage.measured >= 4)' <launches
}

@test "a debuggable app can be launched suspended; a store app's refusal is explained, once" {
	fast_phone
	SHOP=com.example.debug launch --suspended
	truthful
	same "$(calls ^resumePid)" 1
	fails not-debuggable get-task-allow --launch "$SHOP" --suspended -n 3 --cooldown 0
	same "$(calls ^launch)" 2
}

@test "a locked phone and an unknown app give the whole chain of errors, and the next step" {
	fast_phone
	fails launch-refused 'kdt-tap --apps' --launch com.example.nothing --cooldown 0
	ended_by launch-refused 'Request to launch com.example.nothing failed.'
	ended_by launch-refused 'NotFound (FBSOpenApplicationErrorDomain 4)'
	holds '.[-2] | .type == "window" and .reason == "error" and .pid == null' <capture
	phone_send lock
	fails locked 'unlock it' --launch "$SHOP" --cooldown 0
	ended_by locked 'was not, or could not be, unlocked'
}

@test "a connection that closes after the launch reply closes the window, and blames no app, on iOS 26" {
	as_ios_26
	fast_phone --fault close
	fails disconnected connection --launch "$SHOP" --cooldown 0
	holds '.[-2] | .type == "window" and .reason == "error" and .pid == 400' <capture
	run -4 --separate-stderr as_launches
	holds '.[0].closeReason == "error" and .[1].error.kind == "disconnected"' <<<"$output"
}

@test "with the cable pulled at run 12 of 20, the gate cannot pass" {
	fast_phone --fault unplug@18
	launch -n 6
	mv launches baseline
	run -4 bash -c "kdt-tap --launch $SHOP -n 20 --cooldown 0 | kdt-decode | kdt-phases |
		tee launches | kdt-stats --baseline baseline"
	same "$(count '.type == "launch"' <launches)" 12
}

@test "a busy kperf is tried a few times, and then named; no app is launched" {
	fast_phone --kperf-busy 2
	launch
	truthful
	phone_send kperf busy
	fails kperf-busy 'another tracer' --launch "$SHOP" -s kdebug,gpu -d 0.1
	same "$(phone_count '.event == "tap" and .state == "refused"')" $((2 + 6))
	same "$(calls ^launch)" 1
}

@test "kperf that another process holds is busy in its other two wordings too" {
	for wording in priority reset; do
		fast_phone --kperf-busy 1 --kperf-wording "$wording"
		launch
		same "$(phone_count '.event == "tap" and .state == "refused"')" 1
	done
	phone_send kperf busy
	fails kperf-busy 'Could not reset kperf' --launch "$SHOP"
}

@test "a busy phone costs no run of ten, and one that stays busy is named after four tries" {
	fast_phone --fault busy@3 --fault still-running@5 --fault undying@6 --fault busy=4@11
	launch -n 10
	truthful
	holds 'map(.run) == [range(1; 11)] and all(.[]; .total.quality == "candidate")' <launches
	holds 'map(select(.reason == "retried") | [.run, .pid]) == [[3, null], [5, null], [6, null]]' <capture
	fails launch-refused 'too busy' --launch "$SHOP" --cooldown 0
	holds 'map(select(.state == "close").reason) == ["retried", "retried", "retried", "error"]' <capture
}

@test "a stackshot in two messages is not taken for records" {
	fast_phone --split-stackshot --daemons 100
	kdt-tap --check -s kdebug --launch "$SHOP" --cooldown 0 |
		holds 'INDEX(.step) | .launch.ok and .rate.seconds < 1000'
}

@test "apps take turns, each with its own target, and only one runs at a time" {
	fast_phone
	launch --launch Store1 --launch com.example.store2 -n 2 --warmup 1 -s kdebug,process-net --poll 0.01
	truthful
	holds 'map([.run, .app[12:], .process]) == [range(3) as $run |
		[$run, "shop", "Shop"], [$run, "store1", "Store1"], [$run, "store2", "Store2"]] and
		all(.[]; .total.quality == "candidate" and .version == "42")' <launches
	holds 'map(select(.type == "target")) | (map(select(.pid and (.ending | not)) | [.process, .pid, .generation]) ==
		[range(9) | [["Shop", "Store1", "Store2"][. % 3], 400 + ., (. / 3 | floor) + 1]]) and
		all(range(1; length) as $i | .[$i - 1:$i + 1]; .[0].app == .[1].app or .[0].pid == null)' <capture
}

@test "an app that is given by id and by name is launched once a round" {
	fast_phone
	launch --launch Plain --launch Shop -n 2
	holds 'map([.run, .process]) == [[1, "Shop"], [1, "Plain"], [2, "Shop"], [2, "Plain"]]' <launches
}

@test "an app that was open before, or before a break, is ended ahead of another's turn" {
	fast_phone --running com.example.plain --fault close@1
	launch --launch Plain --reconnect
	holds 'map(select(.selector // "" | test("^(kill|launch)")).arguments | .[1] // .[0]) ==
		[400, "com.example.shop", 401, "com.example.plain"]' <"$PHONE_DIR/log.ndjson"
}

@test "an app is found by its display name, and a name that is shared or unknown gets the ids" {
	fast_phone
	SHOP=shop launch
	holds '.[0].app == "com.example.shop"' <launches
	fails several-apps 'com.example.store8, com.example.store9' --launch Outlet
	fails launch-refused 'nearest installed ids are com.example.shop, ' --launch com.exampel.shop --cooldown 0
	fails launch-refused 'nearest installed ids are com.example.plain;' --launch Plane --cooldown 0
	fails launch-refused 'refused; check the bundle id' --launch org.unlike.anything --cooldown 0
}

# until_mark NAME TRUE-MS: each window lasts until that mark, which has its true time.
until_mark() {
	launch -n 2 --until "$1"
	holds '($truth | map(select(.type == "launch")) | INDEX(.pid)) as $true | length == 2 and
		all(.[]; .closeReason == "complete" and
			(.marks[$name] - ($true["\(.pid)"] | '"$2"') | fabs) < 0.001)' \
		--arg name "$1" --slurpfile truth "$PHONE_DIR/truth.ndjson" <launches
}

@test "--until keeps a window open for a logged mark or a signpost, but not for ever, on iOS 26" {
	as_ios_26
	fast_phone --mark 'feed ready=3000' --signpost 7=4000
	until_mark 'feed ready' '.marks["feed ready"]'
	until_mark signpost-7 '.signposts["7"]'
	launch --until never --launch-timeout 2
	holds '.[0] | .closeReason == "timeout" and .total.quality == "candidate"' <launches
}

@test "--until takes a mark from the app or the host, and none from another process" {
	fast_phone --speed 2 --running com.example.store1
	mkfifo marks
	tap_start --launch "$SHOP" --cooldown 0 -n 2 --until go --marks marks --launch-timeout 100
	await as_captured '.type == "target" and .pid == 401'
	phone_send log Store1 go
	await as_captured '.type == "raw" and .source == "log"'
	echo other >marks
	await as_captured '.type == "mark"'
	same "$(count '.state == "close"' <capture)" 0
	echo go >marks
	await as_captured '.type == "target" and .pid == 402'
	phone_send log Shop go
	tap_exits 0
	holds 'map(select(.state == "close").reason) == ["complete", "complete"]' <capture
}

@test "--until launches nothing on a phone that refuses its log" {
	fast_phone --without log
	fails protocol 'log: ' --launch "$SHOP" --until ready
	same "$(calls ^launch)" 0
}

@test "--stay goes on after the last launch, and completes the capture" {
	fast_phone
	launch -n 2 --stay 0.5 -s kdebug,gpu
	holds 'map(select(.state == "close"))[1].hostMono as $closed |
		(.[-1] | .reason == "done" and .hostMono >= $closed + 0.5) and
		any(.[]; .source == "gpu" and .type == "raw" and .hostMono > $closed)' <capture
}

@test "--stay follows a mark that never came, and does not hide that -d cut the last launch" {
	fast_phone --mark ready=100
	launch --until ready --stay 0.2
	holds '.[0].marks.ready > .[0].total.ms' <launches
	launch --until never --launch-timeout 0.5 --stay 0.2
	holds 'map(select(.state == "close" or .type == "end")) |
		map(.reason) == ["timeout", "done"] and .[1].hostMono - .[0].hostMono >= 0.2' <capture
	launch --until never --stay 60 -d 1
	holds '.[-1].reason == "stopped"' <capture
	holds '.[-1].interrupted' <launches
}

@test "an app that is opened by hand is not listed during its launch, nor given an old version" {
	# The launch has its app only if a poll is answered before it ends.
	fast_phone --fault slow=8
	tap_start -a "$SHOP" --poll 0.01
	await as_captured '.state == "started"'
	phone_send build "$SHOP" 43
	phone_send open "$SHOP"
	await as_launches '.total.quality == "candidate" and .app'
	tap_stop
	as_launches | holds '.[0].version != "42"'
	holds 'all(.[]; .type != "target" or .pid != 400 or .version != "42")' <capture
	holds '(map(select(.type == "target"))[-1] | .version == null) or .[-1].hostMono > 15' <capture
	holds '$capture[-1].hostMono > 15 or (map(select(.selector // "" | test("^installed"))) | length) == 1' \
		--slurpfile capture capture <"$PHONE_DIR/log.ndjson"
}

@test "--check describes a launch's trace in one page that names no phone and no other app" {
	fast_phone --name "Zoe's phone" --thermal fair --fault markers=2@1 --fault vanish=25..26@2
	kdt-tap --check -s kdebug --launch Shop --cooldown 0 >checks
	holds 'INDEX(.step) | (.["uikit-codes"].codes | map(.code)) ==
			["90(0x32)", "54", "55", "90(0x33)", "21", "23", "24", "25", "26", "300", "301", "312", "313", "12"] and
		.["dyld-codes"].codes[0] == {code: "13", count: 2} and .switches.scheduler > 0 and
		.switches.kperf > 0 and .chain.links > 0 and .chain.broken == 0 and
		.thermal.state == "fair" and .loss.markers == 2 and
		(.rate | .recordsPerSecond * .seconds / .records - 1 | fabs) < 0.01' <checks
	kdt-tap --check -s kdebug --launch Shop --cooldown 0 | tee -a checks |
		holds 'INDEX(.step) | .chain.broken == 1 and .loss.markers == 0'
	{
		exits 4 kdt-tap --check -s kdebug --launch com.example.store --cooldown 0
		exits 4 kdt-tap --check --launch Outlet
		exits 4 kdt-tap --check --launch Shop -u 00008110-00000000000000FF
	} >>checks 2>&1
	exits 1 grep -E '00008110|Zoe|[sS]tore[0-9]|fd[0-9a-f]{2}:' checks
}

@test "progress is shown on a terminal, and only there" {
	fast_phone
	same "$(on_terminal kdt-tap --launch "$SHOP" -n2 --warmup=1 --cooldown=0)" \
		"$(printf 'kdt-tap: %s: complete\n' 'warm-up 1 of 1' 'run 1 of 2' 'run 2 of 2')"
	same "$(on_terminal kdt-tap --launch Shop --launch Plain --cooldown=0 --stay 0.01)" \
		"$(printf 'kdt-tap: %s\n' 'run 1 of 1, com.example.'{shop,plain}': complete' 'recording for 0.01 s more')"
	env -i USBMUXD_SOCKET_ADDRESS="$USBMUXD_SOCKET_ADDRESS" "$(command -v kdt-tap)" \
		--launch "$SHOP" -n 2 --cooldown 0 </dev/null >capture 2>stderr
	same "$(cat stderr)" ""
	same "$(count '.type and .hostTime and .hostMono' <capture)" "$(($(wc -l <capture)))"
}

@test "before iOS 18.4, with its other switch records, presets and losses give true values too" {
	fast_phone --fault markers=7@1 --fault lose=head@2 --fault late-binding@3
	launch -n 3
	truthful
	holds 'map(.coverage.measured == 9) == [true, false, true]' <launches
	for preset in minimal profile; do
		launch --preset "$preset"
		truthful
		holds '.[0].coverage.measured == 9' <launches
	done
}
