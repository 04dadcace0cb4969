#!/usr/bin/env bats
# The stacks of a running app: what held its main thread up, and in which scene. All is simulated.
# shellcheck disable=SC2016 # the dollar signs are for jq

load ../helpers/common
load ../helpers/phone
load ../helpers/stacks

teardown() {
	phone_stop
}

# Shop was running before the trace. Its functions are 0x100 apart, and the cache has the system's.
setup() {
	cd "$BATS_TEST_TMPDIR" || return
	python3 - <<-'END'
		import uuid
		from phone import macho
		names = "main", "scroll", "decode", "parse", "save"
		code = macho.Code("Shop", uuid.UUID(int=7), 0x100000000, 0x8000,
		                  [(name, 0x4000 + 0x100 * n, True) for n, name in enumerate(names)])
		open("Shop", "wb").write(macho.image(code))
	END
}

# running: as `trace`. run(FROM, TO, FRAME...) is a sample each 10 ms, and back(MS, FRAME...) the one
# of a thread that returns to a core.
running() {
	{
		cat <<-'END'
			main, scroll, decode, parse, save = (0x100004010 + 0x100 * n for n in range(5))
			system = 0x190000000
			thread(100); thread(101); timer(0, 10); event(0, 100, 0x21110009, 1, 1)
			record(-1, "mapping", uuid="1" * 32, address="0x180000000", sharedCache=True)
			record(-1, "mapping", pid=812, uuid="%032x" % 7, address="0x100000000")
			def run(begin, end, *words, tid=100):
			    for ms in range(begin, end, 10):
			        sample(ms, words, tid=tid)
			def back(ms, *words):
			    for debugid, *args in ((0x25000001, 9, 2, 0, 0x11), (0x25010004, 812, 100, 0, 1), (0x25000002, 9)):
			        event(ms, 100, debugid, *args)
			    stack(ms + 0.01, words)
			def stall(kind, begin, end, **more):
			    record(end + 2000, kind, tid=100, ticks=10_000_000 + begin * 1000, ms=end - begin, **more)
		END
		cat
	} | trace | kdt-stacks --symbols Shop "$@"
}

named='map(select(.type == "hang" or .type == "frame") | [.function, .image, .in])'

@test "a hang names the app's innermost function that holds most of it, and the library beneath" {
	running -p >out <<-'EOF'
		run(10, 1000, save, main); run(1000, 2000, save, main, tid=101)
		run(1000, 1600, system, decode, scroll, main); run(1600, 2000, parse, scroll, main); stall("hang", 1000, 2000)
		run(3000, 3400, decode, scroll, main); run(3400, 3700, parse, scroll, main); run(3700, 4000, save, main); stall("hang", 3000, 4000)
		run(5000, 5500, system); stall("hang", 5000, 5500)
	EOF
	holds "$named"' == [["decode", "Shop", "dyld_shared_cache"], ["scroll", "Shop", null], [null, "dyld_shared_cache", null]]' <out
	holds 'map(select(.type == "stack")) | (map(select(.hang).ms) | add) == 2500 and
		all(.mainThread == (.tid == 100)) and all(.[] | select(.tid == 101); .hang == null)' <out
}

@test "a main thread that was blocked is named by the sample at the end of its wait" {
	running >out <<-'EOF'
		back(10, system, main); back(1000, system, main); run(1010, 1050, parse, main); back(2000, system, save, main)
		stall("hang", 1000, 2001)
	EOF
	holds "$named"' == [["save", "Shop", "dyld_shared_cache"]] and
		map(select(.state == "blocked" and .ms > 0) | [.frames[1].function, .ms, .hang, .experimental]) == [["main", 980, null, true], ["save", 950, true, true]]' <out
}

@test "a hang of which under half was sampled, or whose wait spans a gap, names nothing" {
	running <<-'EOF' | holds "$named"' == [[null, null, null], [null, null, null]] and all(.[] | select(.type == "hang"); has("function"))'
		run(1000, 1400, decode, main); stall("hang", 1000, 2000)
		run(3000, 3020, parse, main); gap(3100, 3200); back(4000, system, save, main); stall("hang", 3000, 4001)
	EOF
}

@test "a janky frame is named if the app was its cause, and each record is written once" {
	running -p <<-'EOF' | holds 'map(select(.type == "frame") | [.function, has("function")]) == [["decode", true], [null, false], [null, false]]'
		run(1000, 3000, decode, main); stall("frame", 1000, 1100, jank=True, cause="app")
		stall("frame", 1500, 1600, jank=True, cause="render"); stall("frame", 2000, 2020, jank=False, cause=None)
	EOF
}

@test "stacks are added up by scene, though a mark comes ahead of the trace, and a wait is cut there" {
	running >out <<-'EOF'
		for ms, name in ((100, "cart"), (300, "pay"), (600, "cart")):
		    record(ms / 100, "mark", name=name, ticks=10_000_000 + ms * 1000, **{"from": "log"})
		run(10, 500, decode, main); back(700, system, save, main)
	EOF
	holds 'map(select(.type == "stack" and .ms > 0) | [.scene, .sceneNumber, .state, .ms]) == [[null, null, "running", 90],
		["cart", 1, "running", 200], ["pay", 2, "running", 200], ["cart", 3, "blocked", 100], ["pay", 2, "blocked", 100]]' <out
}

@test "each long wait of a launch names the function that waited" {
	running <<-'EOF' | holds '.[0].why.waits.items | map([.function, .in]) == [["save", "dyld_shared_cache"], ["parse", "dyld_shared_cache"]]'
		for ms, length, function in ((100, 40, save), (150, 20, parse)):
		    wait(ms, length); stack(ms + length + 0.02, [system, function, main])
		record(300, "launch", pid=812, mainTid=100, startTicks=10_001_000, endTicks=10_240_000,
		       why={"waits": {"items": [{"startMs": 99, "ms": 40}, {"startMs": 149, "ms": 20}]}})
	EOF
}

@test "on the phone, each hang and janky frame of an app that was running has its true function and scene" {
	python3 -m phone --dir written --write-symbols symbols
	phone_start --speed 8 --daemons 2 --neighbours --running com.example.shop \
		--use scroll=1.5,scene=cart,stutter,hang=0.6,scene=pay,spin=0.5,scroll=0.5,block=0.7,scroll=600
	kdt-tap -a com.example.shop --preset runtime --stacks -s kdebug,log -d 2 | kdt-decode | kdt-frames -p |
		kdt-stacks --symbols symbols >out
	holds 'map(select(.type == "hang") | [.function, .image, .scene]) ==
		[["sync_database", "Shop", "cart"], ["load_catalog", "Shop", "pay"], ["open_database", "Shop", "pay"]] and
		(map(select(.type == "frame") | .function) | .[:2] == ["decode_image", "decode_image"]) and
		((map(select(.type == "hang").ms) | add) - (map(select(.hang).ms) | add) | fabs < 60)' <out
}
