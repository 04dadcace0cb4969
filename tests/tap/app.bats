#!/usr/bin/env bats
# What a capture says of its app's life and of its own end, and how it copes with an imperfect phone.
# shellcheck disable=SC2016,SC2154 # jq's variables, and those of bats

load ../helpers/common
load ../helpers/phone
load ../helpers/tap

closes() {
	jq -cs 'map(select(.state == "close").reason)' capture
}

@test "a launch whose process ends by itself has failed, and is not waited for" {
	fast_phone --fault exit=frame@1 --fault exit@2
	launch -n 2 --warmup 1 --launch-timeout 1000
	same "$(closes)" '["exited","exited","complete"]'
	holds 'map([.run, .failed // false]) == [[0, true], [1, true], [2, false]]' <launches
}

@test "--linger sees a crash well after the first frame, and by default is no longer than the cooldown" {
	fast_phone
	tap_start --launch "$SHOP" --cooldown 0 --linger 1000
	await as_launches '.total.quality == "candidate"'
	phone_send kill Shop crash
	tap_exits 0
	same "$(closes)" '["exited"]'
	kdt-tap --launch "$SHOP" --cooldown 0.3 >capture
	holds 'map(select(.type == "window")) | .[1].reason == "complete" and .[1].hostMono - .[0].hostMono >= 0.3' <capture
}

@test "a capture records what it was asked for, and a signal finishes only one with no -n or -d" {
	fast_phone
	while read -r finished asked options; do
		# shellcheck disable=SC2086 # several words
		tap_start $options
		wait_for grep -q '"started"' capture
		wait_for grep -q '"type":"raw"' capture
		tap_stop
		holds '[.[0].asked[]] == $asked and (.[-1] | .reason == "stopped" and .finished == $finished)' \
			--argjson asked "$asked" --argjson finished "$finished" <capture
	done <<-END
		true [null,null,null] -s gpu
		false [null,null,3600] -s gpu -d 3600
		false [99,2,null] --launch $SHOP -n 99 --warmup 2
	END
	kdt-tap -s gpu -d 0.01 | holds '.[-1].finished'
}

@test "--until-eof finishes with its marks, and waits for a FIFO's first writer" {
	fast_phone
	printf 'one\ntwo' | kdt-tap -s gpu --marks - --until-eof |
		holds 'map(.name // empty) == ["one", "two"] and (.[-1] | .reason == "done" and .finished)'
	mkfifo marks
	tap_start -s gpu --marks marks --until-eof
	wait_for grep -q '"seq":2' capture
	echo late >marks
	tap_exits 0
	holds 'map(.name // empty) == ["late"] and .[-1].finished' <capture
}

@test "--reconnect-for rides out a short break, tells of an exit within it, and gives up on a long one" {
	fast_phone --running "$SHOP"
	tap_start -a "$SHOP" -s gpu --reconnect-for 1000
	wait_for grep -q '"started"' capture
	phone_send unplug
	phone_send kill Shop crash
	phone_send replug
	await as_metrics '.appExits == 1'
	tap_stop
	holds 'map(select(.type == "end") | [.reason, .finished]) == [["reconnect", false], ["stopped", true]] and
		map(.previousPid // empty) == [400]' <capture
	tap_start -s gpu --reconnect-for 0.3
	wait_for grep -q '"started"' capture
	phone_send unplug
	tap_exits 4
	ended_by no-device 'the break has lasted over 0.3 s'
}

@test "a refusal in unknown words is tried again, but not that of an app which is not there" {
	fast_phone --fault refuse@1
	launch
	same "$(closes)" '["retried","complete"]'
	fails launch-refused NotFound --launch com.example.nothing --cooldown 0
	same "$(closes)" '["error"]'
}

@test "the log is asked for the default level, and a damaged entry costs only a mark that it may be" {
	fast_phone --running com.example.store1
	tap_start --launch "$SHOP" -n 2 --cooldown 0 --until go --launch-timeout 1000
	for pid in 401 402; do
		wait_for grep -q "\"pid\":$pid" capture
		phone_send log-damaged Store1 PRIVATE com.example.other
		[ "$pid" = 402 ] || phone_send log-damaged Shop go
		await as_launches ".pid == $pid and .total.ms"
		phone_send log Shop go
	done
	tap_exits 0
	holds 'map(select(.type == "drop").messages) == [1]' <capture
	as_launches | holds 'map(.marks.go | type) == ["null", "number"]'
	same "$(phone_count '.event == "log-relay" and .flags == 28 and .filter == 4')" 1
}

@test "a dead trace is stalled, and started again" {
	fast_phone --speed 4 --running "$SHOP" --use scroll
	tap_start -a "$SHOP" --preset runtime
	wait_for grep -q '"seq":20' capture
	phone_send stall
	phone_wait_log '.event == "tap" and .state == "started"' 2
	await as_captured '.state == "started"' 2
	sleep 0.3
	tap_stop
	holds 'map(.state // empty) == ["started", "stalled", "stopped", "started", "stopped"]' <capture
	kdt-decode capture | grep -v '"kdebug",' | holds 'any(.type == "gap")'
	kdt-decode capture | kdt-frames | holds 'map(select(.metric == "frame.fps" and .value)) |
		.[-1].hostMono - .[0].hostMono > 4 and all(.value > 59)'
}

@test "--stacks samples the app that is running, and all processes once it has gone" {
	fast_phone --running "$SHOP"
	tap_start -a "$SHOP" --stacks
	wait_for grep -q '"started"' capture
	phone_send kill Shop
	await as_captured '.state == "started"' 2
	tap_stop
	holds 'map(select(.state == "started") | [.preset, (.config.tc[1] | .si, .pf)]) ==
		[["runtime", 1e7, [400]], ["runtime", 1e7, null]]' <capture
}

@test "a phone that lacks one of sysmon's attributes loses only that metric" {
	fast_phone --running "$SHOP" --without-attribute intWakeups --without-attribute diskBytesWritten
	tap_start -a "$SHOP" -s sysmon
	await as_metrics '.metric == "disk.read" and .value == 200000'
	tap_stop
	as_metrics | holds 'map(.metric) | index("memory.used") and (index("sched.wakeups") // index("disk.write") | not)'
}

@test "the phone on USB is taken over one on Wi-Fi" {
	fast_phone --phones 2 --link mixed
	kdt-tap -s gpu -d 0.01 | holds '.[0].device | .udid == env.PHONE_UDID and .transport == "usb"'
}

@test "an archive's suffix is zstd's in any case, and another compressor's is refused" {
	fast_phone
	kdt-tap -s gpu -d 0.01 -o X.ZST
	zstd -dc <X.ZST | holds '.[-1].finished'
	run -2 kdt-tap -o x.ndjson.gz
	contains "$output" "end its name in .zst"
	[ ! -e x.ndjson.gz ]
}

@test "the simulated installer runs a build's commands, from a file or a zip, and can fail" {
	fast_phone
	echo "build $SHOP 43" >simulated
	python3 -m zipfile -c './-a "b".ipa' simulated
	"$TESTS/phone/install" -u "$PHONE_UDID" install '-a "b".ipa'
	kdt-tap --apps | holds '.[0].version == "43"'
	same "$(phone_count '.words == ["installing", "-a \"b\".ipa"]')" 1
	echo fail >bad.ipa
	exits 1 "$TESTS/phone/install" bad.ipa
}
