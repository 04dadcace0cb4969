# Loaded by the tests of kdt-report.
load "${BASH_SOURCE[0]%/*}/common"

export PYTHONUTF8=1
# shellcheck disable=SC2034 # the test files use it
HOSTILE=$'=1+1</script>a|b\e[31m中文e\xcc\x81",*`&'

# records KIND [ARGUMENT]: see report/records.py.
records() {
	python3 "$TESTS/report/records.py" "$@"
}

# edited KIND JQ-FILTER
edited() {
	records "$1" | jq -c "$2"
}

# row TEXT START: the lines that start so, with runs of spaces as one.
row() {
	tr -s ' ' <<<"$1" | sed 's/^ //' | awk -v start="$2" 'index($0, start) == 1'
}

# CSV on stdin as JSON objects, by Python's reader.
csv_records() {
	python3 -c '
import csv, json, sys
for row in csv.DictReader(sys.stdin, strict=True):
    assert None not in row and None not in row.values(), row
    print(json.dumps(row))'
}

# The display width of each line on stdin, each width once.
widths() {
	PYTHONPATH=$TESTS/report python3 -c '
import sys, terminal
print(*{sum(map(terminal.width, line.rstrip("\n"))) for line in sys.stdin})'
}

trace_events() {
	kdt-report --format perfetto | jq -c '.traceEvents[]'
}

# browse [STEP...]: opens the HTML on stdin; see report/browser.py.
browse() {
	cat >"$BATS_TEST_TMPDIR/report.html"
	python3 "$TESTS/report/browser.py" "$BATS_TEST_TMPDIR/report.html" "$@"
}

need_browser() {
	command -v chromium >/dev/null || lacking "chromium is not installed"
}
