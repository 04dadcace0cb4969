# Loaded by every test file: the programs under test, and a few assertions.
# shellcheck disable=SC2034 # the test files use these variables
bats_require_minimum_version 1.5.0

TESTS=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
ROOT=$(dirname "$TESTS")
export KDT_BUILD=${KDT_BUILD:-$ROOT/build}
export PATH=$KDT_BUILD/bin:$PATH
export PYTHONPATH=$TESTS PYTHONPYCACHEPREFIX=$KDT_BUILD/pycache
# With that prefix and this set, every start of Python would compile its whole library again.
unset PYTHONDONTWRITEBYTECODE
# No test may reach a real phone by accident.
export USBMUXD_SOCKET_ADDRESS=UNIX:/nonexistent/usbmuxd
# Real bytes from Apple devices. They belong to other people, so the project holds no copy.
SHARED_DATA=${KDT_DATA:-$ROOT/../shared/data}

# A command's exit status is part of every case: in a pipeline, and inside $(...) or <(...), where
# the shell would drop it. bats has no hook for that, so this adds to its own ERR trap.
set -o pipefail
subshell_failed() {
	echo "a command failed in a subshell, at ${BASH_SOURCE[1]##*/}:${BASH_LINENO[0]}" >>"$BATS_OUT"
	kill -USR1 $$
}
if declare -F bats_setup_tracing >/dev/null && ! declare -F plain_bats_setup_tracing >/dev/null; then
	eval "plain_$(declare -f bats_setup_tracing)"
	bats_setup_tracing() {
		trap 'exit 1' USR1
		plain_bats_setup_tracing
		trap 'bats_error_trap; ((BASH_SUBSHELL == 0)) || subshell_failed' ERR
	}
fi

# exits STATUS COMMAND...: runs it, with its input and output, and succeeds on just that status.
exits() {
	local actual=0
	"${@:2}" || actual=$?
	[ "$actual" = "$1" ] && return
	echo "expected exit status $1, got $actual: ${*:2}" >>"${BATS_OUT:-/dev/stderr}"
	return 1
}

# programs: the name of each program but kdt.
programs() {
	local main
	for main in "$ROOT"/kdt-*/main.c "$ROOT"/extras/kdt-*/main.c; do
		basename "${main%/main.c}"
	done | sort
}

need_data() {
	[ -d "$SHARED_DATA" ] || skip "the real captures are absent; set KDT_DATA"
}

# lacking REASON: skips the test, except in CI, where all that it needs must be there.
lacking() {
	[ -n "${CI:-}" ] || skip "$1"
	echo "$1" >&2
	return 1
}

# `make filters` does not build it.
need_tap() {
	[ -x "$KDT_BUILD/bin/kdt-tap" ] || skip "kdt-tap is not built"
}

# same ACTUAL EXPECTED
same() {
	[ "$1" = "$2" ] && return
	printf 'expected: %s\n  actual: %s\n' "$2" "$1" >&2
	return 1
}

# contains TEXT PART
contains() {
	[[ $1 == *"$2"* ]] && return
	printf 'expected to find: %s\nin: %s\n' "$2" "$1" >&2
	return 1
}

# lacks TEXT PART
lacks() {
	[[ $1 != *"$2"* ]] && return
	printf 'expected not to find: %s\nin: %s\n' "$2" "$1" >&2
	return 1
}

# holds FILTER [JQ-ARGUMENT...]: the jq filter is true of the array of all records on stdin.
holds() {
	local records
	records=$(cat)
	jq -es "$@" <<<"$records" >/dev/null && return
	printf 'does not hold: %s\nof: %s\n' "$1" "${records:0:4000}" >&2
	return 1
}

# wait_for COMMAND...: until it succeeds, for 60 s at most.
wait_for() {
	local deadline=$((SECONDS + ${WAIT_SECONDS:-60}))
	until "$@"; do
		if ((SECONDS > deadline)); then
			echo "gave up waiting for: $*" >&2
			return 1
		fi
		sleep 0.05
	done
}

# within_memory KIB COMMAND...: runs it under a cap on its address space, where one can be set.
within_memory() {
	local limit=$1
	shift
	# A sanitizer reserves terabytes, and macOS has no such cap. The trial must leave no report.
	if (ulimit -v "$limit" && ASAN_OPTIONS='' UBSAN_OPTIONS='' "$1" --version) >/dev/null 2>&1; then
		(ulimit -v "$limit" && "$@")
	else
		"$@"
	fi
}
