#!/usr/bin/env bats
# The tunnel's TCP against the kernel's, at length.

load ../common
load ../phone
load ../tunnel

teardown() {
	phone_stop
}

@test "1 GB crosses unchanged: 2% lost, 2% reordered, a sequence wrap, a reader that stalls" {
	need_tun
	phone_start --ios 18 --tunnel-bulk 1000000000 --tunnel-wrap 300000000 \
		--tunnel-drop 2 --tunnel-reorder 2 --tunnel-repeat 1
	crosses 1000000000 12 </dev/null
	phone_wait_log '.state == "closed" and .dropped > 1000 and .reordered > 1000'
}
