#!/usr/bin/env bats
# kdt-life
# shellcheck disable=SC2016 # jq has variables too
load ../helpers/common
load ../helpers/samples

SHOP=/var/containers/Bundle/Application/A1/Shop.app

# process PID EXECUTABLE [MORE-MEMBERS]
process() {
	printf '{"pid":%s,"name":"%s","realAppName":"%s"%s}' "$1" "${2##*/}" "$2" "${3:+,$3}"
}

# shop PID [foreground|background [START]]
shop() {
	local front=
	[ "${2:-}" != foreground ] || front=',"foregroundRunning":true'
	process "$1" "$SHOP/Shop" "\"isApplication\":true,\"bundleIdentifier\":\"com.example.shop\",
		\"startDate\":{\"cocoaSeconds\":${3:-100.000001}}$front"
}

# poll MONO ENTRY...
poll() {
	local IFS=, entries=("${@:2}" "$(process 0 mach_kernel '"isApplication":false')")
	sample proclist "$1" "[${entries[*]}]" | tr -d '\n\t'
	SEQ_proclist=$((SEQ_proclist + 1))
	echo
}

events() {
	shown 'select(.type != "metric") | [(.event // .type | ltrimstr("observed-")), .pid, .generation]'
}

@test "running, foreground, terminated, running takes the generation from 1 to 2" {
	out=$({
		capture
		poll 0.5
		poll 1 "$(shop 400)"
		poll 1.5 "$(shop 400)"
		poll 2.1 "$(shop 400 foreground)"
		poll 2.5 "$(shop 400)"
		poll 3 "$(process 400 /usr/libexec/daemon '"isApplication":false')"
		poll 3.5
		poll 4 "$(shop 512 foreground 200)"
	} | kdt-life)
	same "$(events <<<"$out")" \
		'[["running",400,1],["foreground",400,1],["background",400,1],["terminated",null,1],["running",512,2]]'
	same "$(shown .foreground <<<"$out")" '[false,true,false,null,true]'
	holds '.[1] == {type: "life", event: "observed-foreground", app: "com.example.shop",
		process: "Shop", path: $path, pid: 400, previousPid: 400, generation: 1, foreground: true,
		startDateCocoaSeconds: 100.000001, windowSeconds: 0.6, pollSeconds: 0.5,
		observationMode: "passive-observation", scope: "process", unit: "state-event",
		quality: "candidate", seq: 4, hostTime: 1798190002, hostMono: 2.1,
		captureId: "c1", device: {model: "iPhone14,5"}, labels: {build: "7"}}' \
		--arg path "$SHOP/Shop" <<<"$out"
}

@test "another pid, or the same pid with another start date, is a rebound alone" {
	out=$({
		poll 1 "$(shop 400)"
		poll 2 "$(shop 401 foreground)"
		poll 3 "$(shop 401 background 100.000002)"
	} | kdt-life | events)
	same "$out" '[["running",400,1],["rebound",401,2],["rebound",401,3]]'
}

@test "while an old and a new process are both listed, the app does not flap" {
	out=$({
		poll 1 "$(shop 400)"
		poll 2 "$(shop 512 background 200)" "$(shop 400)"
		poll 3 "$(shop 400)" "$(shop 512 background 200)"
		poll 4 "$(shop 512 background 200)"
	} | kdt-life | shown '[.pid, .hostMono]')
	same "$out" '[[400,1],[512,4]]'
}

@test "a failed or unreadable poll is rejected, and the window reaches the last good one" {
	out=$({
		state proclist started '{"pollSeconds":2}'
		poll 1 "$(shop 400)"
		for value in null '"error"' '{"class":"NSError"}' '[]' '[1]' '[{"name":"x"}]'; do
			sample proclist 3 "$value"
		done
		drop proclist
		poll 9
	} | kdt-life)
	holds 'map(.event // .type) == ["observed-running", (range(6) | "rejected"), "observed-terminated"]
		and .[0].windowSeconds == null and .[2].raw == "error" and
		(.[7] | .windowSeconds == 8 and .pollSeconds == 2 and .previousPid == 400)' <<<"$out"
}

@test "with no bundle ids, the target's path finds the app, and not its extension or a namesake" {
	app='"isApplication":true'
	others=("$(process 7 "$SHOP/PlugIns/Widget.appex/Widget" "$app")"
		"$(process 8 /var/containers/Bundle/Application/B2/Shop.app/Shop "$app")"
		"$(process 9 "${SHOP}2/Shop" "$app")")
	out=$({
		target null 1 "/private$SHOP"
		poll 1 "${others[@]}"
		poll 2 "${others[@]}" "$(process 400 "$SHOP/Shop" "$app")"
		poll 3 "${others[@]}" "$(process 400 "/private$SHOP/Shop" "$app")"
		poll 4 "${others[@]}"
	} | kdt-life)
	same "$(events <<<"$out")" '[["running",400,1],["terminated",null,1]]'
	holds 'all(.app == "com.example.shop")' <<<"$out"
}

@test "it follows --app, or else the targets, or else every app" {
	list() {
		poll 1 "$(shop 400)" \
			"$(process 5 /Applications/Two.app/Two '"isApplication":true,"bundleIdentifier":"com.example.shop2"')" \
			"$(process 6 "$SHOP/PlugIns/W.appex/W" '"isApplication":true,"bundleIdentifier":"com.example.shop.w"')" \
			"$(process 7 /var/containers/Bundle/Application/C3/Odd.app/Runner '"isApplication":false')" \
			"$(process 8 /System/SpringBoard.app/SpringBoard '"isApplication":false,"foregroundRunning":true')"
	}
	same "$(list | kdt-life | shown '[.app, .pid]')" '[["com.example.shop",400],["com.example.shop2",5],[null,7]]'
	same "$({ target 400 1 && list; } | kdt-life | shown .pid)" '[400]'
	same "$({ target 400 1 && list; } | kdt-life --app com.example.shop2 | shown .pid)" '[5]'
	same "$(list | kdt-life -a com.example.shop -a /Applications/Two.app/ | shown .app)" \
		'["com.example.shop","com.example.shop2"]'
	same "$(list | kdt-life -a com.example | shown .pid)" '[]'
}

@test "a target that comes late ends no other app" {
	other=$(process 5 /Applications/Two.app/Two '"isApplication":true')
	out=$({
		poll 1 "$(shop 400)" "$other"
		target 400 1
		poll 2 "$(shop 400)" "$other"
	} | kdt-life | events)
	same "$out" '[["running",400,1],["running",5,1]]'
}

@test "349 real processes with no bundle ids give MobileMail in the foreground" {
	need_data
	list=$(kdt-decode --source proclist "$SHARED_DATA/dtx/running-processes-fragmented.bin")
	holds 'map(select(.type == "sample").value | length) == [349]' <<<"$list"
	kdt-life <<<"$list" | holds 'all(.event == "observed-running" and (.path | test("appex") | not))
		and map(select(.foreground) | [.process, .pid, .app]) == [["MobileMail", 342, null]]'
	path=$(jq -r 'select(.type == "sample").value[] | select(.pid == 342).realAppName' <<<"$list")
	kdt-life --app "${path%/*}" <<<"$list" | holds 'map([.pid, .foreground]) == [[342, true]]'
	run --separate-stderr -0 kdt-life --app com.apple.mobilemail <<<"$list"
	same "$output" ''
	# shellcheck disable=SC2154 # set by run
	contains "$stderr" 'no bundle ids'
}

@test "memory levels off when apps come and go without end" {
	awk 'BEGIN {
		for (i = 1; i <= 40000; i++)
			printf "{\"type\":\"sample\",\"source\":\"proclist\",\"value\":[{\"pid\":1,%s%0300d\"}]}\n",
				"\"bundleIdentifier\":\"com.example.", i
	}' | within_memory 16000 kdt-life | tail -n 1 | holds '.[0].app | endswith("040000")'
}

@test "lists that the tap did not poll have no period" {
	for start in '' '{"type":"capture","format":1,"mode":null,"file":"dtx"}'; do
		same "$({ echo "$start" && poll 1 "$(shop 400)"; } | kdt-life | shown .pollSeconds)" '[null]'
	done
}

# exited MONO APP PID CONTEXT [SUBSYSTEM]
exited() {
	sample log "$1" "{\"subsystem\":\"${5:-com.apple.SpringBoard}\",\"message\":
		\"[app<$2>:$3] Process exited: <RBSProcessExitContext| $4>.\"}"
}

@test "the log says why an app ended, whether its line comes before the poll or after it" {
	status='specific, status:<RBSProcessExitStatus|'
	while read -r cause context; do
		for order in before after; do
			{
				state log started
				poll 1 "$(shop 400)"
				[ $order = after ] || exited 1.2 com.example.shop 400 "$context"
				poll 1.5
				[ $order = before ] || exited 1.6 com.example.shop 400 "$context"
				poll 2 "$(shop 512)"
			} | kdt-life | holds 'map(.exit.cause) == [null, $cause, null] and
				(.[1].exit.text | contains($context))' --arg cause "$cause" --arg context "$context"
		done
	done <<-END
		voluntary voluntary
		memory-limit $status domain:jetsam(1) code:per-process-limit(7)>
		jetsam $status domain:jetsam(1) code:idle-exit(9)>
		signal $status domain:signal(2) code:SIGABRT(6)>
		watchdog $status domain:frontboard(10) code:0x8badf00d>
		other $status domain:dyld(6) code:1>
	END
}

@test "a line about another pid or app, an old one, or an app's own, explains nothing" {
	{
		state log started
		exited 1 com.example.shop 400 voluntary
		poll 40 "$(shop 400)"
		exited 40.1 com.example.shop 4000 voluntary
		exited 40.2 com.example.shop.widget 400 voluntary
		exited 40.3 com.example.shop 400 voluntary kdt
		poll 40.5
	} | kdt-life | holds 'map([.event, has("exit")]) ==
		[["observed-running", false], ["observed-terminated", false]]'
}

@test "a list that repeats after a later one does not bring the app back" {
	first=$(poll 1 "$(shop 400)")
	same "$(printf '%s\n' "$first" "$(poll 2 | jq -c '.seq = 2')" "$first" | kdt-life | events)" \
		'[["running",400,1],["terminated",null,1],["rejected",null,null]]'
}

@test "a target's exit is a death, none or unknown by its cause, and app.crashes counts it" {
	while read -r died crashes context; do
		{
			capture
			state log started
			target 400 1
			poll 1 "$(shop 400)"
			poll 2 "$(shop 400)"
			[ "$context" != kdt ] || target 400 1 | sed 's/}/,"ending":true}/'
			[ "$context" = unlogged ] || exited 2.2 com.example.shop 400 "$context"
			poll 2.5
			poll 4
		} | kdt-life -p | holds 'map(select(has("died")).died) == [$died] and
			map(select(.metric == "app.crashes") | [.value, .windowSeconds]) == [[0, 1], [$crashes, 0.5]]' \
			--argjson died "$died" --argjson crashes "$crashes"
	done <<-END
		true 1 domain:signal(2) code:SIGSEGV(11)
		true 1 domain:jetsam(1) code:per-process-limit(7)
		true 1 domain:frontboard(10) code:0x8badf00d
		false 0 voluntary
		false 0 domain:frontboard(10) code:force-quit(0xdeadfa11)
		false 0 kdt
		null null domain:signal(2) code:SIGKILL(9)
		null null unlogged
	END
}

@test "a metric has the worst state of the followed app in its window, and its exits so far" {
	gpu() { sample gpu "$1" '{"Device Utilization %":1}'; }
	{
		capture
		target 400 1
		gpu 1
		poll 1.5 "$(shop 400 foreground)"
		gpu 3
		poll 3.2 "$(shop 400)"
		poll 3.7 "$(shop 400 foreground)"
		gpu 4
		gpu 5
		target null 1
		gpu 6
		target 512 2
		target null 2
	} | kdt-gpu | holds 'map([.appState // .type, .appExits]) == [["running", null], ["foreground", null],
		["background", null], ["foreground", null], ["absent", 1], ["extent", 2]]'
}
