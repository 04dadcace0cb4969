#!/usr/bin/env bats
# The checks that guard the tests and the layout can themselves fail.
# shellcheck disable=SC2016 # the dollars are for the inner tests
load ../helpers/common

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

# inner NAME BODY...: writes a bats file with a test for each pair.
inner() {
	echo "load '$TESTS/helpers/common'"
	printf '@%s "%s" {\n%s\n}\n' "$@"
}

@test "a command that fails after writing fails its test, wherever it stands" {
	crash='sh -c "echo 1; exit 139"'
	inner test pipe "$crash | cat" \
		test substitution "same \"\$($crash)\" 1" \
		test nested "same \"\$(echo \"\$($crash | cat)\")\" 1" \
		test file "diff <($crash) <(echo 1)" \
		test other "exits 3 $crash" \
		test expected "same \"\$(exits 139 $crash | cat)\" 1" >inner.bats
	run -1 bats --tap inner.bats
	same "$(grep -oE '^(not )?ok' <<<"$output" | xargs)" "not ok not ok not ok not ok not ok ok"
}

@test "crash-check names a test that ignores a filter's exit status, and no other" {
	inner test careless 'run kdt-gpu </dev/null' test careful 'kdt-gpu </dev/null' \
		test unrelated true >inner.bats
	run -1 "$ROOT/.ci/crash-check" inner.bats
	same "$(tail -n +2 <<<"$output")" "ok 1 careless"
}

@test "the check of layers finds a circle, a foreign include, a crowded folder and a reused struct name" {
	mkdir -p common/base common/cli kdt-x/{a,b} extras/kdt-y
	echo '#include "kdt-x/b/b.h"' >kdt-x/a/a.c
	echo '#include "kdt-x/a/a.h"' >kdt-x/main.c
	echo '#include "kdt-x/top.h"' >kdt-x/b/b.c
	touch extras/kdt-y/{1..20}.c
	python3 "$ROOT/.ci/layers.py" .
	echo '#include "kdt-x/a/a.h"' >kdt-x/top.c
	echo '#include "common/cli/cli.h"' >common/base/low.c
	echo '#include "kdt-x/top.h"' >extras/kdt-y/21.c
	printf '#include "common/cli/%s.h"\nstruct item {\n' b >common/cli/a.c
	printf '#include "common/cli/%s.h"\nstruct item {\n' a >common/cli/b.c
	run -1 python3 "$ROOT/.ci/layers.py" .
	contains "$output" "common/cli/a.c uses common/cli/b, common/cli/b.c uses common/cli/a"
	contains "$output" "struct item is defined in common/cli/a.c and common/cli/b.c"
	contains "$output" "kdt-x/top.c uses kdt-x/a, kdt-x/a/a.c uses kdt-x/b, kdt-x/b/b.c uses kdt-x"
	contains "$output" "common/base/low.c may not include common/cli/cli.h"
	contains "$output" "extras/kdt-y/21.c may not include kdt-x/top.h"
	contains "$output" "extras/kdt-y has 21 .c files"
}
