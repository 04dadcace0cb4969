# Makes the programs write every field of kdt(5) at least once. Load phone, samples and
# decode first.

# Each function leaves files named *.out in the current folder.

records_of_launches() {
	phone_start --speed 20 --daemons 3 --mark ready=50 --signpost 7=20
	kdt-tap --list >list.out
	kdt-tap --apps >apps.out
	kdt-tap --check -s kdebug --launch Shop --cooldown 0 >check.out
	local tap=(kdt-tap --launch com.example.shop --cooldown 0 --label phone=simulated)
	"${tap[@]}" -n 6 --preset profile --until ready >old.out
	phone_send 'build com.example.shop 43 warm_cache=40 open_database=20'
	"${tap[@]}" -n 6 --preset profile --until ready >new.out
	phone_send 'fault lose=tail@13 lose=24..26@14 markers=2@15 hang@16 vanish=didFinishLaunching@17'
	"${tap[@]}" -n 5 --preset deep --launch-timeout 0.5 >lossy.out
	"${tap[@]}" -n 99 >stopped.all 3>&- &
	wait_for grep -qs '"state":"close"' stopped.all
	kill $!
	wait $!
	kdt-decode stopped.all | kdt-phases >stopped.out
	phone_send lock
	exits 4 "${tap[@]}" >refused.out 2>/dev/null
	exits 4 kdt-tap --check -s kdebug --launch Shop --cooldown 0 >unchecked.out 2>/dev/null
	exits 4 kdt-decode refused.out >told.out 2>/dev/null

	local side
	for side in old new lossy; do
		kdt-decode "$side.out" | kdt-phases --why --audit -p | kdt-stacks --optional >"$side.stacks.out"
	done
	kdt-decode --names lossy.out | kdt-attrib | kdt-spans -p | thinned >spans.out
	kdt-decode old.out | kdt-spans --kind bsd,disk | thinned >files.out
	kdt-decode old.out | kdt-stacks --each --process Shop | thinned >each.out
	exits 1 kdt-stats --baseline old.stacks.out --max-ms 400 --at-most total=400 -p new.stacks.out \
		>gate.out 2>/dev/null
	exits 1 kdt-stats --baseline old.stacks.out --on mark.ready --on total new.stacks.out >on.out 2>/dev/null
	exits 6 kdt-stats --compare version=42,43 --min-runs 99 --threshold 900 {old,lossy}.stacks.out \
		>unsure.out 2>/dev/null
	kdt-decode old.out | kdt-phases --thin >thin.out
	kdt-stats --best old.stacks.out >best.out
	jq -c 'select(.type == "launch") | if .run == 1 then .total.ms *= 9 else . end' old.stacks.out |
		kdt-stats >outlier.out
	# Twenty nights of the old build, and ten of the new.
	jq -cs 'map(select(.type == "launch")) as $all | range(30) as $day |
		$all[] | select(.version == if $day < 20 then "42" else "43" end) |
		.hostTime += $day * 86400 | .captureId += "-\($day)"' {old,new}.stacks.out |
		exits 1 kdt-stats --trend >trend.out 2>/dev/null
}

records_of_gauges() {
	need_tun
	phone_start_apart --speed 10 --daemons 3 --ios 26 --link wifi --running com.example.shop \
		--use scroll,stutter,hang,idle --null-slots 3
	mkfifo marks
	beside_phone kdt-tap -a com.example.shop --preset runtime --marks marks --poll 0.1 \
		--label phone=simulated -s kdebug,process-net,device-net,sysmon,gpu,proclist,battery,log >watch.out 3>&- &
	local pid=$!
	printf '%02000d\ncheckout\n' 0 >marks
	wait_for counted 6 '"source":"sysmon","seq"' watch.out
	phone_send "inject gpu '{\"Unknown\": 1}'"
	phone_send 'log Shop paid'
	phone_send 'log logd idle'
	phone_send 'signpost Shop 7'
	wait_for counted 16 '"source":"sysmon","seq"' watch.out
	wait_for life_tells '"app":"com.example.shop"'
	phone_send 'kill com.example.shop jetsam'
	wait_for life_tells '"exit":'
	wait_for counted 26 '"source":"sysmon","seq"' watch.out
	kill "$pid"
	wait "$pid"
	kdt-decode watch.out | kdt-rate -p | kdt-gpu -p | kdt-life -p | kdt-frames --each -p >gauges.all
	grep -v '^{"type":"kdebug"' gauges.all >gauges.out
	exits 1 kdt-stats --at-most frame.worstMs:max=5000 --at-most nothing=1 gauges.all >series.out 2>/dev/null

	phone_start --speed 20 --daemons 400 --link wifi --restart-seconds 2 --signer ok
	kdt-tap -s proclist -d 0.1 >wifi.out
	kdt-decode wifi.out >wifi.decoded.out
	kdt-tap --launch Shop --cold --settle 0 --cooldown 0 --image "$PHONE_DIR/image" \
		--sign-url "$(cat "$PHONE_DIR/signer")" >cold.out
}

# What the simulated phone does not do, or not at will.
records_of_files() {
	PYTHONPATH=$TESTS/helpers:$TESTS python3 - <<-'END'
		import bundle
		from phone import archive, dtx, macho
		bundle.write("X.trace", *bundle.launch(), bundle.samples((2000, "Running", 1000, bundle.STACK)),
		             bundle.table("potential-hangs", ["hang-type", "thread"], ((1500, 1500, 0), 2, bundle.APP), topology=6, category="none"),
		             bundle.signposts((3000, bundle.APP, "Begin", "Process", 1)), code=bundle.code_files(),
		             arrays=[*bundle.ARRAYS[:6], (bundle.TEXT + 0x4004,), *bundle.ARRAYS[7:]])
		names = [("one", 0x4000, True), ("same", 0x4000, True)]
		open("Shop", "wb").write(macho.image(macho.Code("Shop", bundle.IMAGE, bundle.TEXT, 0x8000, names)))
		call = dtx.Message(1, 0, 0, 0, 2, dtx.pack_arguments([7]), archive.encode("hello:"))
		open("call.dtx", "wb").write(dtx.pack(call))
	END
	kdt-decode X.trace | kdt-phases -p | kdt-spans -p | kdt-stacks --symbols Shop -p >bundle.out
	kdt-decode call.dtx >dtx.out
	python3 "$TESTS/helpers/export_xml.py" runs 1 0 | kdt-decode | kdt-phases -p >export.out
	python3 -m phone --dir . --write-trace hang.bin --preset runtime --slow-initializer Payments=900 --seconds 1 >/dev/null
	kdt-decode hang.bin | kdt-frames >hang.out
	python3 -m phone --dir . --write-trace exit.bin --fault exit >/dev/null
	kdt-decode exit.bin | kdt-phases >exit.out
	kdt-stats export.out >export.summary.out
	python3 "$TESTS/helpers/export_xml.py" samples old 3 |
		sed -E 's/time-profile/cpu-profile/; s|(</?)weight|\1cycle-weight|g' | kdt-decode >cycles.out
	exits 6 kdt-stats --at-most nothing=1 export.out >names.out 2>/dev/null
	head -c 20000 old.out | exits 3 kdt-decode 2>/dev/null | tail -n 1 >cut-line.out
	exits 3 kdt-decode absent >absent.out 2>/dev/null
	{
		capture && sample gpu 1 '{"Device Utilization %": 1}'
		echo '{"type":"end","reason":"reconnect","hostMono":2}'
	} | { kdt-gpu 2>/dev/null || true; } | grep extent >reconnect.out
	bytes 'v2([thread(5, 812, "Shop")]) + call(1, 1, 5, errno=2, path="/usr/nothing>>>>")'
	kdt-decode "$IN" | kdt-spans >cut.out
	bytes 'v2() + switch(10, 1, 2) + switch(20, 3, 4)'
	kdt-decode "$IN" >unmarked.out
	python3 -m stacks.trace <<<'start(); timer(0); sample(3, [1, 2, 3], flags=0x245, index=2, resumes=[5])' |
		kdt-stacks >async.out
	awk '!/"seq":[4-6],/' old.out | kdt-decode 2>/dev/null | thinned >hole.out
	{
		capture && state device-net started
		update 1 0 4 4 && sample device-net 1 '[9]' && echo '{"type":' && tick 3 && tick 60
	} | exits 3 kdt-rate >damaged.out 2>/dev/null
	{
		capture && target 812 1 | sed 's/}/,"previousPid":7,"process":null,"version":null}/' | tee previous.out
		sample process-net 1 "$(row 812 1 0 0 0 0)" && sample process-net 2 "$(row 812 2 0 0 9 9)"
		target null 1
	} | kdt-rate >exits.out
	for run in 1 2 3 4 5 6 7; do
		capture "c$run"
		sample gpu 1 "{\"Device Utilization %\": $((run == 7 ? 90 : run))}"
	done | kdt-gpu | jq -c '.labels.side = "a"' >runs.all
	exits 6 kdt-stats --compare side=a,b --on gpu.device runs.all >runs.out 2>/dev/null
	for run in old new; do
		jq -cn --arg id "$run" '{captureId: $id, scene: "feed", sceneNumber: 1} |
			. + {type: "metric", metric: "cpu.usage", quality: "candidate", value: 1, hostMono: 1},
			. + {type: "stack", mainThread: true, state: "running", ms: 1, frames: [{function: "draw"}]}' >"$run.scene"
	done
	{ kdt-stats -p --on cpu.usage --scene feed --baseline old.scene new.scene 2>/dev/null || true; } >scene.all
	grep '^{"type":"comparison"' scene.all >scene.out
	jq -c --slurpfile all scene.all '.baseline = ($all | map(.baseline | values)[0]) | select(.type == "stack")' async.out >baseline.out
}

# life_tells TEXT: of the capture so far, which is cut short.
life_tells() {
	local events
	events=$({ kdt-decode watch.out | kdt-life || true; } 2>/dev/null)
	[[ $events == *"$1"* ]]
}

counted() {
	[ "$(grep -c "$2" "$3")" -ge "$1" ]
}

# thinned: a few records of each shape, since there are a great many.
thinned() {
	awk '{ shape = $0; gsub(/"0x[0-9a-f]*"|[0-9]+/, "", shape) } seen[shape]++ < 2'
}
