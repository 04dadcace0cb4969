#!/usr/bin/env bats
# kdt ab against the simulated phone and its installer.
# shellcheck disable=SC2016 # jq's variables, and scripts for other shells
load ../helpers/common
load ../helpers/phone
load ../helpers/tap

# builds [COMMAND...]: old.ipa, and a new.ipa whose install gives the phone those commands.
builds() {
	printf '%s\n' "build $SHOP 42" fault >old.ipa
	printf '%s\n' "build $SHOP 43" "$@" >new.ipa
}

ab() {
	kdt ab "$SHOP" --install "$TESTS/phone/install" --cooldown 0 -o ab.zst "$@"
}

# on_install N COMMAND...: an installer that runs those before the Nth install.
on_install() {
	printf '#!/bin/sh\necho >>installs\n[ "$(wc -l <installs)" -ne %s ] || { %s; }\nexec %s "$@"\n' \
		"$1" "${*:2}" "$TESTS/phone/install" >installer
	chmod +x installer
}

SEND="python3 -IS $TESTS/phone/send.py \$PHONE_DIR"

installs() {
	jq -c 'select(.words[0]? == "installing").words[1]' "$PHONE_DIR/log.ndjson"
}

@test "equal builds pass after two rounds of old, new, old, and the archive gives the same verdict" {
	fast_phone --noise 0.5 --drift 0.2
	builds
	run -0 --separate-stderr ab old.ipa new.ipa
	contains "${lines[0]}" pass
	same "$stderr" "kdt: the capture is kept in ab.zst"
	verdict=${lines[1]}
	run -0 kdt compare ab.zst
	same "${lines[1]}" "$verdict"
	same "$(installs | xargs)" "old.ipa new.ipa old.ipa new.ipa old.ipa"
	same "$(kdt-decode ab.zst | kdt-phases | jq -j 'select(.type == "launch") |
		if .warmup then "w" else {old42: "o", new43: "n"}[.labels.build + .version] end')" \
		woownnnnwoooownnnnwoo
	run -2 ab old.ipa new.ipa
	contains "$output" "give a new file"
}

@test "a slower build fails, and its function is named" {
	fast_phone --noise 0.5
	builds "build $SHOP 43 warm_cache=60"
	python3 "$TESTS/phone" --dir s42 --write-symbols symbols/old
	python3 "$TESTS/phone" --dir s43 --app-version 43 --write-symbols symbols/new
	run -1 --separate-stderr ab old.ipa new.ipa --symbols symbols -n 5
	contains "${lines[*]:0:3}" warm_cache
}

@test "a build that crashes fails, and one that cannot be installed is a device fault" {
	fast_phone
	builds "fault exit=frame"
	run -1 ab old.ipa new.ipa --linger 0.05
	rm ab.zst
	builds fail
	run -4 --separate-stderr ab old.ipa new.ipa
	contains "$stderr" "cannot install new.ipa"
	run -6 kdt compare ab.zst
	rm ab.zst
	run -4 ab new.ipa old.ipa
	[ ! -e ab.zst ]
}

@test "an install that leaves the app as it was is no pass" {
	fast_phone --noise 0.5
	builds
	echo "build com.example.debug 43 warm_cache=60" >new.ipa
	run -4 --separate-stderr ab old.ipa new.ipa --report comment.md
	contains "$(cat comment.md)" "cannot install new.ipa: $SHOP stayed as it was"
	run -6 kdt compare ab.zst
	run -4 kdt ab shop old.ipa new.ipa --install true --cooldown 0
}

@test "an installer that hangs is ended, whatever it then says, and JUnit tells of it" {
	fast_phone
	builds
	on_install 1 'trap "exit 0" TERM; sleep 60'
	run -4 ab old.ipa new.ipa --install ./installer --install-timeout 1 --report junit.xml
	contains "$(cat junit.xml)" "cannot install old.ipa: the installer took over 1 s"
}

@test "an installer's children end with kdt, by any signal" {
	builds
	mkfifo alive
	for signal in TERM KILL; do
		on_install 1 "sh -c 'kill -$signal \$(cat pid); exec sleep 60' >alive"
		rm -f installs
		bash -c 'echo $$ >pid; exec kdt ab "$@"' - "$SHOP" old.ipa new.ipa --install ./installer \
			</dev/null >/dev/null 2>&1 3>&- &
		timeout 20 cat alive
		wait $! || true
	done
}

@test "a pulled cable, a busy phone and a refused launch only cost time" {
	fast_phone --noise 0.5
	builds "fault refuse@5"
	on_install 2 "$SEND unplug; (sleep 0.7; $SEND replug) >/dev/null 2>&1 3>&- & :"
	run -0 --separate-stderr ab old.ipa new.ipa --install ./installer -n 5
	contains "$stderr" "waiting for it"
	rm ab.zst installs
	builds "build $SHOP 43 warm_cache=60"
	on_install 3 "$SEND 'kperf busy'; (until grep -q busy errors; do sleep 0.1; done; $SEND 'kperf free') >/dev/null 2>&1 3>&- & :"
	exits 1 ab old.ipa new.ipa --install ./installer -n 5 2>errors >/dev/null
	contains "$(cat errors)" busy
	run -1 kdt compare ab.zst
}

@test "Ctrl-C is no pass, live or replayed" {
	fast_phone --noise 0.5
	builds
	on_install 5 'kill -INT "$(cat pid)"; sleep 5'
	run -6 --separate-stderr bash -c 'echo $$ >pid; exec kdt ab "$@"' - "$SHOP" old.ipa new.ipa \
		--install 'exec ./installer' --cooldown 0 -o ab.zst
	contains "${lines[0]}" inconclusive
	run -6 kdt compare ab.zst
}

@test "a build's name reaches the installer as it is, and wrong options install nothing" {
	fast_phone
	names=("it's a \"b\" \$(touch pwned) *.ipa" -n.ipa)
	builds
	mv old.ipa "./${names[0]}"
	mv new.ipa "./${names[1]}"
	for wrong in '-n 0' '--warmup x' '--cooldown x' '-f pdf' '--threshold x' '-d 5'; do
		# shellcheck disable=SC2086 # an option and its value
		run -2 ab $wrong -- "${names[@]}"
	done
	same "$(installs)" ""
	mkdir bin
	ln -s "$TESTS/phone/install" bin/ideviceinstaller
	run -6 ab -n 1 -- "${names[@]}"
	PATH=$PWD/bin:$PATH run -6 kdt ab "$SHOP" -n 1 --cooldown 0 -u "$PHONE_UDID" -- "${names[@]}"
	run -6 sh -c "$(ab -n 1 -o dry.zst --dry-run -- "${names[@]}")"
	installs | holds '. == [range(3) | $new, $old]' --arg old "${names[0]}" --arg new "${names[1]}"
	[ ! -e pwned ]
}

@test "a terminal is told after each round how far the verdict is from sure" {
	fast_phone --noise 0.5
	builds
	run -0 on_terminal kdt ab "$SHOP" old.ipa new.ipa --install "$TESTS/phone/install" --cooldown 0 -n 9
	contains "$output" "after 3 of at most 9 runs a side"
	[[ $output =~ after\ 6\ of\ at\ most\ 9\ runs\ a\ side:\ [^$'\n']*threshold ]]
}
