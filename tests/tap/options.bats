#!/usr/bin/env bats
# The command line of kdt-tap, and what it makes the phone receive.
# shellcheck disable=SC2016 # jq's variables

load ../helpers/common
load ../helpers/phone
load ../helpers/tap

# sent [OPTION...]: the configuration that the phone got, if the `source` record shows the same.
sent() {
	kdt-tap -d 0.001 "$@" >capture
	jq -cs 'map(select(.selector == "setConfig:"))[-1].arguments[0]' "$PHONE_DIR/log.ndjson" >config
	holds 'map(select(.state == "started").config) == $got' --slurpfile got config <capture
	cat config
}

filter() {
	sent "$@" | jq '.tc[0].kdf2[]' | xargs printf '%08x\n' | xargs
}

@test "wrong usage is named, with exit 2 and no capture" {
	echo '[1]' >list.json
	printf '{\n"ur": }' >broken.json
	echo '{}' >empty.json
	local words expected
	while IFS='|' read -r words expected; do
		# shellcheck disable=SC2086 # several words
		run -2 --separate-stderr kdt-tap $words
		same "$output" ""
		# shellcheck disable=SC2154 # set by run
		contains "$stderr" "$expected"
	done <<-'EOF'
		-s gpu,disk|no source "disk"
		-s gpu,|no source ""
		-s process-net|add -a BUNDLE
		-n 3|-n needs --launch
		--launch a -n 0|whole number from 1
		--launch a -s gpu|needs the source kdebug
		--launch a -a b|different apps
		--launch a --list|neither --list nor --apps
		--list --check|only one of
		-d nan|give a number
		--poll 0|give a number
		--label =x|KEY=VALUE
		--preset medium|light, deep, heavy, profile or runtime
		--interval 1|needs --preset profile
		--preset profile --interval 0.01|give a number
		--until x|--until needs --launch
		--stay 1|--stay needs --launch
		--launch a --launch-timeout 0|give a number
		--launch a --launch b -a a|different apps
		--launch a --launch b --check|only one app
		--marks absent|mkfifo
		--marks .|is a folder
		--marks - --check|go with none of
		--preset deep -s gpu|need the source kdebug
		--classes 1f|"1f" is not
		--classes 0x100000000|is not
		--buffer 64X|give a size
		--buffer -1|give a size
		--config absent.json|absent.json
		--config broken.json|broken.json:2:
		--config list.json|one JSON object
		--config empty.json --preset deep|neither --preset nor --classes
		--list --rsd fd00::1|HOST PORT
		--list --rsd [::1]:70000|HOST PORT
		--list --rsd a:1 --tunneld a:2|only one of --rsd
		extra|unexpected argument extra
	EOF
}

@test "the presets send their filters, and leave the buffer alone" {
	fast_phone
	local light='1f070034 2bdc0010 2b87fffc 31ca0000'
	local why='1f050000 1f080000 01403ffc 01303ffc 01053ffc 010c3ffc 040c3ffc' thermal=2b65fffc
	same "$(filter --preset minimal)" "$light $thermal"
	holds '.[0].tc[0] | has("ta") | not' <config
	same "$(filter)" "$light $thermal"
	holds '.[0] | del(.tc) == {rp: 100, bm: 0, ur: 500} and .tc[0].ta == [[3], [0], [2]]' <config
	same "$(filter --preset deep)" "$light $why $thermal"
	same "$(filter --preset runtime)" "31803ffc 31ca3ffc 21113ffc 210a3ffc $thermal 262a3ffc 04013ffc 01203ffc 01213ffc"
	sent --preset heavy | holds '.[0] | del(.tc) == {rp: 100, bm: 1, ur: 500} and
		(.tc[0] | .csd == 128 and .ta[3] == [1, 1, 0] and (.kdf2 | length) == 18 and .kdf2[-1] == 728104956)'
}

@test "the preset profile asks for stacks at each switch and on a timer, with a large buffer" {
	fast_phone
	sent --preset profile | holds '.[0] | .bso == 67108864 and (.tc | map(del(.uuid, .kdf2)) ==
		[{tk: 3, ta: [[3], [0], [2], [1, 1, 0]], csd: 128},
		{tk: 1, si: 1000000, ta: [[0], [2], [1, 1, 0]], csd: 128}])'
	sent --preset profile --interval 2.5 --buffer 1M | holds '.[0] | .tc[1].si == 2500000 and .bso == 1048576'
}

@test "--classes replaces the filter, or adds to a preset; --buffer sets the size" {
	fast_phone
	same "$(filter --classes all)" ffffffff
	holds 'any(.[]; .preset == "custom")' <capture
	same "$(filter --classes 31,0x2b87,0x31ca0010)" '1fff0000 2b873ffc 31ca0010'
	same "$(filter --classes 1 --preset light)" '1f070034 2bdc0010 2b87fffc 31ca0000 2b65fffc 01ff0000'
	sent --buffer 64M | holds '.[0].bso == 67108864'
	sent --buffer 4GiB | holds '.[0].bso == 4294967296'
}

@test "--config replaces the whole dictionary, and the phone's objection to one is shown" {
	fast_phone
	echo '{"ur": 100, "x": [-1, 0.5, true, "Zoë", {}],
		"tc": [{"tk": 3, "uuid": "u", "kdf2": [4294967295]}]}' >mine.json
	sent --config mine.json | holds '. == $mine' --slurpfile mine mine.json
	{ printf '\xef\xbb\xbf' && sed $'s/$/\r/' mine.json; } >saved.json
	sent --config saved.json | holds '. == $mine' --slurpfile mine mine.json
	jq '.bm = 9' mine.json >bad.json
	fails protocol 'Unsupported buffer mode: 9' --config bad.json
}

@test "labels stay text" {
	run -4 --separate-stderr kdt-tap --label 'a=b="c"' --label $'k\xff=\xc3\xa9\n' --label empty=
	holds '.[0].labels == {a: "b=\"c\"", "k\ufffd": "\u00e9\n", empty: ""}' <<<"$output"
}
