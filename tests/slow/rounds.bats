#!/usr/bin/env bats
# The error rates of kdt ab, in 2,000 seeded experiments at each noise, with drift from heat.
load ../helpers/common

rates() {
	python3 "$TESTS/stats/rounds.py" 2000 "$@" | tee >(sed "s/^/# noise $1%, slowdown $2%: /" >&3)
}

@test "equal builds are a regression under 2% of the time, and pass soon where the noise allows" {
	rates 2 0 | holds '.[0] | .regression < 0.02 and .runs <= 12'
	rates 5 0 | holds '.[0] | .regression < 0.02 and .pass >= 0.85'
	rates 8 0 | holds '.[0].regression < 0.02'
}

@test "a slowdown of 10% passes under 1% of the time" {
	rates 2 10 | holds '.[0] | .pass < 0.01 and .runs <= 12'
	rates 5 10 | holds '.[0].pass < 0.01'
	rates 8 10 | holds '.[0].pass < 0.01'
}
