#!/usr/bin/env bats
# Swift's own demangler, found on the PATH, names the simulated app's Swift code.
load ../helpers/common

setup() {
	PATH=$PATH:$KDT_BUILD/swift
	command -v swift-demangle >/dev/null || command -v swift >/dev/null ||
		lacking "Swift's demangler is not installed"
	cd "$BATS_TEST_TMPDIR" || return
}

# profile VERSION [PHONE-SWITCH...]
profile() {
	python3 -m phone --dir "phone$1" --write-trace "$1.bin" --write-symbols "symbols/$1" \
		--preset profile --launches 6 --app-version "$1" --seed "$1" "${@:2}"
}

@test "Swift names are readable with no option, and a closure that has another number counts as its parent" {
	# shellcheck disable=SC2016 # a mangled name
	profile 42 && profile 43 --slow-function '$s4Shop7CatalogV5indexyyFyyXEfU{}_=25'
	# Only a newer demangler adds the parentheses.
	kdt show 42.bin 43.bin --symbols symbols/42/app --symbols symbols/43/app -f folded 2>err |
		tr -d '()' | grep -o 'Catalog.index;closure #. in Catalog.index' | sort -u >closures
	same "$(cat closures err)" "$(printf 'Catalog.index;closure #%d in Catalog.index\n' 1 2)"
	exits 1 kdt compare 42.bin 43.bin --symbols symbols -f ndjson |
		holds 'map(select(.type == "comparison").blame[] | .name | rtrimstr("()")) == ["Catalog.index"]'
}
