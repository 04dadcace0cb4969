#!/usr/bin/env bats
# The recipes of kdt(7), taken from the page and run against the simulated phone.
# shellcheck disable=SC2016 # the dollar signs are for jq

load common
load phone

# recipe TITLE [N]: the Nth block of lines under that heading.
recipe() {
	awk -v title=".Ss $1" -v wanted="${2:-1}" '
		/^\.S[sh] / { here = $0 == title; count = 0 }
		/^\.Ed/ { inside = 0 }
		inside { sub(/\\e$/, "\\"); print; found = 1 }
		here && /^\.Bd / { inside = ++count == wanted }
		END { exit !found }' "$ROOT/man/kdt.7"
}

follow() {
	recipe "$@" >recipe.sh && bash recipe.sh
}

# The lines run as they stand; only the waiting is cut short, by a kdt-tap that adds an option.
setup() {
	cd "$BATS_TEST_TMPDIR" || return
	mkdir bin
	cat >bin/kdt-tap <<-END
		#!/bin/sh
		case "\$*" in
		*--launch*) set -- "\$@" --cooldown 0 ;;
		*" -d "*) set -- "\$@" -d "\${LASTS:-3}" ;;
		esac
		exec "$KDT_BUILD/bin/kdt-tap" "\$@"
	END
	chmod +x bin/kdt-tap
	PATH=$PWD/bin:$PATH:$KDT_BUILD/duckdb/bin
}

teardown() {
	phone_stop
}

@test "the nightly gate is silent for the same build, and fails for a slower one" {
	phone_start --speed 50 --daemons 5
	follow "A nightly gate" 1
	run -0 follow "A nightly gate" 2
	same "$output" ""
	phone_send 'build com.example.shop 43 Payments=40'
	run -1 follow "A nightly gate" 2
	contains "$output" "regression"
	contains "$output" "Static Runtime"
}

@test "two builds are compared, and a phone that warms up is no regression" {
	phone_start --speed 50 --daemons 5 --drift 0.2
	printf '#!/bin/sh\n' >bin/ideviceinstaller
	chmod +x bin/ideviceinstaller
	follow "Two builds compared"
	holds 'map(select(.type == "comparison") | [.verdict, .old.runs, .new.runs]) == [["pass", 20, 20]]' <verdict.ndjson
	grep -q pass comment.md
	grep -q '</html>' report.html
}

@test "ten store apps are ranked by their true medians" {
	phone_start --speed 50 --daemons 5
	follow "Ten store apps ranked" >ranking
	same "$(wc -l <ranking)" 10
	same "$(cut -f 2 ranking)" "$(jq -rs 'map(select(.type == "launch")) | group_by(.app) |
		sort_by(.[1:] | map(.total.ms) | sort[2])[][0].app' "$PHONE_DIR/truth.ndjson")"
}

@test "the soak test passes a steady app, and fails one that leaks, dies or is absent" {
	phone_start --speed 10 --daemons 5 --running com.example.shop
	run -0 follow "A soak test"
	phone_start --speed 10 --daemons 5 --running com.example.shop
	LASTS=10 follow "A soak test" >verdict 3>&- &
	phone_wait_log '.selector == "runningProcesses"' 3
	phone_send 'kill com.example.shop'
	wait $! || true
	same "$(cat verdict)" false
	run -1 follow "A soak test"
	phone_start --speed 10 --daemons 5 --leak 5000000
	phone_send 'open com.example.shop'
	run -1 follow "A soak test"
}

@test "one slow launch is explained by its image" {
	phone_start --speed 50 --daemons 5 --slow-initializer Payments=40
	run -0 follow "One slow launch explained"
	grep -Eq 'Payments.* 4[23]\.[0-9]' <<<"$output"
}

@test "the hourly capture is silent when it works, and says why when it does not" {
	command -v flock >/dev/null || lacking "flock is not installed"
	phone_start --daemons 5 --running com.example.shop
	recipe "A capture every hour" >kdt-hour
	hour() {
		env -i HOME="$PWD" PATH="$PATH" USBMUXD_SOCKET_ADDRESS="$USBMUXD_SOCKET_ADDRESS" bash kdt-hour "$PHONE_UDID"
	}
	run -0 hour
	same "$output" ""
	zstd -dc "kdt/$PHONE_UDID"/*.zst | kdt-decode | holds '.[-1].reason == "done" and any(.type == "kdebug") and any(.source == "gpu")'
	phone_send 'image unmounted'
	run -1 hour
	contains "$output" "mount"
}

@test "a folder of archives is replayed by GNU parallel, and queried by DuckDB" {
	phone_start --speed 50 --daemons 5
	mkdir a b
	kdt-tap --launch com.example.shop -n 3 | zstd -q >a/1.ndjson.zst
	kdt-tap --launch com.example.store1 | zstd -q >b/1.ndjson.zst
	"$KDT_BUILD/bin/kdt-tap" -d 0.1 | zstd -q >b/2.ndjson.zst
	follow "A folder of archives" 1
	holds 'length == 4' <launches.ndjson
	command -v duckdb >/dev/null || skip "duckdb is not installed"
	follow "A folder of archives" 2 | tail -n +2 | jq -R 'split(",")' |
		holds --slurpfile truth "$PHONE_DIR/truth.ndjson" 'map(.[:3]) == [["com.example.shop", "42", "3"], ["com.example.store1", "42", "1"]] and
			((.[0][3] | tonumber) - ($truth | map(select(.app == "com.example.shop").total.ms) | sort[1]) | fabs < 1e-5)'
}
