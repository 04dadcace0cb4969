# shellcheck shell=bash
# Helpers for tests that need the simulated phone; phone/README.md lists its switches and commands.

PHONE_PACKAGE="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/phone"

# phone_until SECONDS COMMAND... - polls until the command succeeds; fails if the phone ends first.
phone_until() {
	local deadline=$((SECONDS + $1))
	shift
	until "$@"; do
		if ((SECONDS > deadline)) || ! kill -0 "$PHONE_PID" 2>/dev/null; then
			echo "simulated phone: gave up waiting for: $*" >&2
			cat "$PHONE_DIR/stderr" >&2
			return 1
		fi
		sleep 0.03
	done
}

# phone_start [SWITCH...] - starts a phone in place of any earlier one, and points clients at it.
# The array PHONE_WRAPPER, if set, is a command that execs the phone.
phone_start() {
	phone_stop
	# Not under bats' own folder: the path of a Unix socket must be short.
	PHONE_DIR=$(mktemp -d /tmp/phone.XXXXXX)
	export PHONE_DIR PHONE_UDID=00008110-0000000000000001
	export USBMUXD_SOCKET_ADDRESS="UNIX:$PHONE_DIR/usbmuxd"
	${PHONE_WRAPPER[@]+"${PHONE_WRAPPER[@]}"} python3 -S "$PHONE_PACKAGE" --dir "$PHONE_DIR" "$@" \
		</dev/null >"$PHONE_DIR/stderr" 2>&1 3>&- &
	PHONE_PID=$!
	phone_until 60 test -e "$PHONE_DIR/ready"
}

# phone_send 'COMMAND ARGS' - returns once the command has taken effect.
phone_send() {
	python3 -IS "$PHONE_PACKAGE/send.py" "$PHONE_DIR" "$*"
}

# phone_count JQ_FILTER - prints how many lines of the phone's log the condition holds for.
phone_count() {
	jq -Rn "[inputs | fromjson? | select($1)] | length" "$PHONE_DIR/log.ndjson"
}

phone_logged() {
	[ "$(phone_count "$1")" -ge "$2" ]
}

# phone_wait_log JQ_FILTER [COUNT] - waits until the condition holds for COUNT lines (1) of the log.
phone_wait_log() {
	phone_until 60 phone_logged "$1" "${2:-1}"
}

# phone_stop - ends the phone, if any, and removes its folder. Fails if the phone itself had a bug.
phone_stop() {
	[ -n "${PHONE_PID:-}" ] || return 0
	local faulty=0
	kill "$PHONE_PID" 2>/dev/null || true
	wait "$PHONE_PID" 2>/dev/null || true
	PHONE_PID=
	if grep -q Traceback "$PHONE_DIR/stderr"; then
		cat "$PHONE_DIR/stderr" >&2
		faulty=1
	fi
	rm -rf "$PHONE_DIR"
	return "$faulty"
}
