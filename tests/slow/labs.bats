#!/usr/bin/env bats
# Good and bad builds in labs that are built at random. Each takes a few seconds.

load ../helpers/common

@test "no bad build passes, a good one is not blamed, and a replay gives the live verdict" {
	need_tap
	python3 -m stats.labs 0 200
}
