#!/usr/bin/env bats
# kdt-tap over long stretches.

load ../helpers/common
load ../helpers/phone
load ../helpers/tap

# Resident KiB, open descriptors and threads: the least of each, once there are COUNT captures.
footprint() {
	await as_captured '.type == "capture"' "$1"
	local least=(1000000 1000000 1000000) now i
	for _ in {1..40}; do
		now=("$(awk '/^VmRSS/ { print $2 }' "/proc/$TAP/status")"
			"$(find "/proc/$TAP/fd" -mindepth 1 | wc -l)"
			"$(awk '/^Threads/ { print $2 }' "/proc/$TAP/status")")
		for i in 0 1 2; do
			((now[i] >= least[i])) || least[i]=${now[i]}
		done
		sleep 0.03
	done
	echo "${least[@]}"
}

@test "memory, descriptors and threads level off over 1,000 reconnects" {
	[ -d /proc/self/fd ] || lacking "there is no /proc"
	phone_start --speed 100 --daemons 0 --fault close --connection-limit 100000
	mkfifo pipe
	grep --line-buffered '"type":"capture"' <pipe >capture 3>&- &
	kdt-tap --launch "$SHOP" -n 100000 --cooldown 0 --reconnect >pipe 2>/dev/null 3>&- &
	TAP=$!
	local early late
	read -ra early < <(footprint 30)
	for ((count = 50; count < 1000; count += 25)); do
		await as_captured '.type == "capture"' "$count"
	done
	read -ra late < <(footprint 1000)
	echo "# KiB, descriptors, threads: ${early[*]} at first, ${late[*]} at the end" >&3
	((late[0] < early[0] + 512))
	((late[1] <= early[1] + 2))
	((late[2] <= early[2] + 1))
	tap_stop
}

@test "30 s of the heaviest trace with no reader stay within the queue" {
	[ -d /proc/self/fd ] || lacking "there is no /proc"
	phone_start --daemons 0 --load 513000
	mkfifo pipe
	kdt-tap >pipe 3>&- &
	TAP=$!
	exec 4<pipe
	sleep 30
	local peak_kib
	peak_kib=$(awk '/^VmHWM/ { print $2 }' "/proc/$TAP/status")
	kill -INT "$TAP"
	kdt-decode <&4 | grep -v '"type":"kdebug"' >decoded
	tap_exits 0
	echo "# peak: $peak_kib KiB" >&3
	((peak_kib < (64 + 32 + 12) * 1024))
	holds 'any(.[]; .type == "drop" and .bytes > 500e6) and any(.[]; .cause == "host") and
		.[-1].lossFree == false' <decoded
}

@test "300 launches use one connection" {
	phone_start --speed 100 --daemons 0
	launch -n 300 --preset minimal
	truthful
	holds 'length == 300 and all(.[]; .total.quality == "candidate")' <launches
	same "$(connections)" 1
}
