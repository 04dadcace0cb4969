# For the tests of kdt-decode and kdt-spans, which build their input from the formats.
# shellcheck disable=SC2034 # the test files use these variables

# bytes EXPRESSION: writes $IN from a Python expression over helpers/wire.py and trace_bytes.py.
bytes() {
	IN=$BATS_TEST_TMPDIR/in
	PYTHONPATH=$TESTS/helpers:$TESTS python3 -c "from wire import *; from trace_bytes import *; import sys; sys.stdout.buffer.write($1)" >"$IN"
}

times='map(select(.type == "kdebug").ticks)'
shape='map(select(.type | IN("kdebug", "gap", "drop", "rejected")) | if .type == "gap" then [.cause, .fromTicks, .toTicks] else .ticks // .type end)'
