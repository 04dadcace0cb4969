#!/usr/bin/env bats
# The whole of `kdt watch`, on a simulated app beside which SpringBoard and a widget hang.
# shellcheck disable=SC2016 # jq has variables of its own
load ../helpers/common
load ../helpers/phone

APP=com.example.shop
PHONE=(--daemons 0 --ios 26 --running "$APP" --running "$APP.widget" --neighbours)

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	phone_stop
}

# gate SWITCH...: the budgets that fail, of 12 seconds of the app's trace.
gate() {
	python3 "$PHONE_PACKAGE" --dir . "${PHONE[@]}" --write-trace trace --preset runtime --launches 0 --seconds 12 "$@"
	kdt-decode trace | sed '1a {"type":"target","app":"'$APP'","process":"Shop","pid":400}' | kdt-frames >metrics
	{ kdt-stats --at-most hang.count=0 --at-most frame.hitchMs=10 metrics 2>/dev/null || true; } |
		jq -sc 'map(select(.type == "budget") | select(.verdict != "pass") | [.name, .verdict])'
}

@test "budgets pass a healthy app at either rate and through changes of rate" {
	same "$(gate --use scroll=2,idle=1.5,scroll,dark=2.5)" '[]'
	same "$(gate --refresh 120 --use scroll=3,idle,rates=4)" '[]'
}

@test "budgets fail a hang under a spinner, and five dropped frames a second" {
	same "$(gate --use scroll=3,spin=2,scroll=60)" '[["hang.count","regression"]]'
	same "$(gate --refresh 120 --use hitch)" '[["frame.hitchMs","regression"]]'
}

@test "each hang has its true function and scene, and nothing of the neighbours is the app's" {
	python3 "$PHONE_PACKAGE" --dir . "${PHONE[@]}" --write-symbols symbols
	phone_start "${PHONE[@]}" --speed 4 \
		--use scene=feed,scroll=2,hang=0.6,idle=1.5,scroll,scene=pay,spin=1.5,scroll,hang=0.4@parse_json,scene=done,idle=600
	kdt watch $APP -d 4 --symbols symbols --demangler cat -f ndjson -o watch.zst | holds '
		map(select(.type == "hang") | [.app, .ticks, .ms, .function, .scene]) as $found | ($found | length) == 3 and
		$found == ($truth | map(. as $act | .hangs[]? | ["com.example.shop", .ticks, .ms, $act.function, $act.scene])) and
		all(.[] | select(.type == "frame" and .cause == "app"); .function | IN("sync_database", "parse_json"))' \
		--slurpfile truth "$PHONE_DIR/truth.ndjson"
}
