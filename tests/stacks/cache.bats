#!/usr/bin/env bats
# The system's frames: the stackshot's images, shared caches and DeviceSupport, all simulated but
# the stackshots of the last test.
# shellcheck disable=SC2016 # the dollar signs are for jq

load ../helpers/common

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	main=system/dyld_shared_cache_arm64e
}

# simulate STATEMENTS: Python over stacks/cache.py.
simulate() {
	python3 -c "from stacks.cache import *; $1"
}

# shows NAMES [OPTION...]: each frame's function, or else its image and offset.
shows() {
	run -0 --separate-stderr kdt-stacks "${@:2}" trace
	holds --argjson names "$1" 'map(select(.type == "stack")) | length == 1 and
		(.[0].frames | map(.function // "\(.image) \(.offset)") == $names + ["null 0x4000"] and map(.system) == [true, true, true, false])' <<<"$output"
}

named='["a_open", "-[c private]", "dyld_shared_cache 0x109000"]'
by_image='["liba.dylib 0x4010", "libc.dylib 0x4110", "dyld_shared_cache 0x109000"]'
bare='["dyld_shared_cache 0x104010", "dyld_shared_cache 0x304110", "dyld_shared_cache 0x109000"]'

@test "with no files, a frame in the cache has the cache's UUID and its offset from the base" {
	simulate 'trace()' >trace
	shows "$bare"
	holds 'map(.frames // empty)[0] | map(.uuid[-5:]) == ["CAC4E", "CAC4E", "CAC4E", "00007"]' <<<"$output"
}

@test "a cache of each generation gives exported and local names, to a running process too" {
	simulate 'trace(); [write(f"v{n}", n) for n in (14, 15, 16)]' >trace
	for folder in v14 v15 v16 v16/dyld_shared_cache_arm64e; do
		shows "$named" --symbols "$folder"
		[ -z "$stderr" ]
	done
	simulate 'trace(announced=True, gap=True)' | kdt-stacks --symbols v16 |
		holds 'map(.frames // empty)[0] | map(.function) == ["a_open", "-[c private]", null, null]'
}

@test "a sparse cache of over 4 GB is read within 64 MiB" {
	simulate 'trace(spacing=0x58000000); write("system", spacing=0x58000000)' >trace
	within_memory 65536 kdt-stacks --symbols system trace |
		holds 'map(.frames // empty)[0][:2] | map(.function) == ["a_open", "-[c private]"]'
}

@test "a cache that is cut, incomplete or of another build gets one message, and gives no wrong name" {
	simulate 'trace(); write("whole"); write("other", build=1)' >trace
	spoilt() {
		rm -rf system && cp -r whole system && "${@:3}"
		shows "$1" --symbols system
		contains "$stderr" "$2"
		[ "${#stderr_lines[@]}" = 1 ]
	}
	spoilt '["a_open", "libc.dylib 0x4110", "dyld_shared_cache 0x109000"]' "$main.01: No such file" rm "$main.01"
	spoilt '["a_open", "libc.dylib+0x4100", "dyld_shared_cache 0x109000"]' "$main.symbols: No such file" rm "$main.symbols"
	spoilt "$by_image" 'dyldlinkedit: it is cut short' truncate -s -8 "$main.02.dyldlinkedit"
	spoilt "$by_image" 'dyldlinkedit: it is part of another cache' cp other/*linkedit system
	spoilt "$bare" "$main is not used: it is cut short" truncate -s 2000 "$main"
	spoilt "$bare" "$main is not used: it is from another build" cp other/* system
}

@test "DeviceSupport serves a running process if its name has the build, or an announced image agrees" {
	simulate 'trace(); extract("Xcode/iPhone12,1 26.4.2 (23E261)"); extract("Xcode/iPhone15,2 26.4.2 (23E261)", 1)
extract("Xcode/iPhone12,1 26.5 (23F1)", 2); extract("copy"); extract("wrong/26.4.2 (23E261) arm64e", 1)' >trace
	shows "$named" --symbols Xcode
	shows "$bare" --symbols copy
	shows "$bare" --symbols Xcode/iPhone15*
	simulate 'trace(announced=True)' >trace
	shows "$named" --symbols copy
	kdt-stacks --symbols wrong trace | holds 'map(.frames // empty)[0] | all(.function == null)'
}

@test "real stackshots give the caches of the system and of single tasks" {
	need_data
	caches='map(select(.sharedCache) | [.pid != null, .uuid, .address])'
	kdt-decode "$SHARED_DATA/kdebug/stackshot-arm64-full.kcdata" | holds "$caches"' == [
		[false, "53760E0E-1AE8-3671-88FB-54A42B742EAE", "0x182508000"], [true, "E52FCEE1-56D8-3F84-94CD-44F1D026D1A2", "0x18c8e8000"]]'
	kdt-decode "$SHARED_DATA/kdebug/stackshot-arm64-one-task.kcdata" | holds "$caches"' ==
		[[true, "DE096833-EF76-394C-A396-258A2F768C9A", "0x1849e0000"]] and any(.sharedCache == false and .pid == 25)'
}
