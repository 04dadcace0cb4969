#!/usr/bin/env bats
# kdt-stats: a slope is the growth that lasts.
load ../helpers/common
load ../helpers/stats

# grows STATUS SLOPE FORMULA: 400 seconds of memory, which the formula gives from the second.
grows() {
	run --separate-stderr "-$1" kdt-stats --at-most memory.footprint:slope=1000 \
		<(metrics c memory.footprint "range(400) | 2e8 + $3")
	same "$(the budget '.value | round')" "[$2]"
}

@test "a line gives its own slope, and a value on the limit passes" {
	grows 0 0 0
	grows 0 1000 '1000 * .'
	grows 1 1001 '1001 * .'
	grows 0 -500 '-500 * .'
}

@test "a warm-up, a sawtooth or a peak neither makes a leak nor hides one" {
	for shape in '1e6 * ([., 60] | min)' '1e6 * (. % 35)' '1e6 * (. % 80)' 'if 210 < . and . < 240 then 1e8 else 0 end'; do
		grows 0 0 "($shape)"
		grows 1 5000 "5000 * . + ($shape)"
	done
}

@test "where the parts of a capture disagree, there is no verdict" {
	grows 6 5000 '5000 * . - (if . < 200 then 0 else 4e7 end)'
	same "$(the budget .reason)" '["no-steady-slope"]'
	grows 6 0 '50000 * ([. - 300, 0] | max)'
	grows 6 0 '50000 * ([. - 370, 0] | max)'
}

@test "in seeded hours, none that is healthy fails and none that leaks passes" {
	experiment memory 4 flat ramp easing sawtooth purge peak | holds '.[0] |
		all(.healthy.regression == 0 and .leaking.pass == 0) and
		.flat.healthy.pass == 4 and .flat.leaking.regression == 4'
}

@test "the hours that release 1.1 misjudged" {
	need_data
	for case in '0 noleak' '6 leak'; do
		kdt-decode "$SHARED_DATA/../cases/${case#* }.ndjson.zst" |
			exits "${case% *}" kdt-stats --at-most memory.footprint:slope=1000 >/dev/null
	done
}
