#!/usr/bin/env bats
# kdt-stacks: names and lines, from files that clang and lld build here.
# shellcheck disable=SC2016 # the dollars are jq's and other shells'
load ../helpers/common
load ../helpers/stacks

NAMES='["leaf","middle","main"]'
LINES='[["inner","app.c",2,true],["leaf","app.c",3,false],["middle","app.c",4,false],["main","app.c",5,false]]'

# `leaf` has no frame record, so its caller is in the link register, signed. `middle` and `main` call
# with their third instruction.
setup_file() {
	need_toolchain
	cd "$BATS_FILE_TMPDIR" || return
	cat >app.c <<-'EOF'
		volatile int sink;
		static inline __attribute__((always_inline)) void inner(int x) { sink = x * 3; }
		__attribute__((noinline)) void leaf(int x) { inner(x); }
		__attribute__((noinline)) static void middle(int x) { leaf(x); sink++; }
		int main(int argc, char **argv) { middle(argc); return 0; }
	EOF
	cat >kit.cc <<-'EOF'
		namespace shop { __attribute__((noinline)) static int hidden(volatile int *x) { return *x; }
		int warm(volatile int *x) { return hidden(x) + 1; } }
	EOF
	build_image app.c App -O1
	build_image app.c Other -O0
	IMAGE_ARCH=x86_64 build_image app.c Intel -O1
	build_image kit.cc Kit -O1 -dylib
	mkdir stripped
	"$(llvm_tool llvm-strip)" App -o stripped/App
	"$(llvm_tool llvm-strip)" Kit -o stripped/Kit
	describe App >App.facts
	describe Kit >Kit.facts
	trace >app.ndjson <<-'EOF'
		start(); timer(0); load("App.facts", 0x104a84000, "/Apps/App.app/App")
		sample(5, [at("leaf", 8), at("main", 12)], lr=0x3d312400 << 32 | at("middle", 12))
	EOF
	trace >kit.ndjson <<-'EOF'
		start(); timer(0); load("Kit.facts", 0x105000000, "/Apps/App.app/Kit")
		sample(5, [at("_ZN4shopL6hiddenEPVi"), at("_ZN4shop4warmEPVi", 12)])
	EOF
}

setup() {
	F=$BATS_FILE_TMPDIR
	cd "$BATS_TEST_TMPDIR" || return
}

names() {
	jq -c 'select(.type == "stack").frames | map(.function)'
}

lines() {
	jq -c 'select(.type == "stack").frames | map([.function, .file, .line, .inlined])'
}

# symbolizer SCRIPT: puts a stand-in for llvm-symbolizer first on the PATH.
symbolizer() {
	mkdir -p bin
	printf '#!/bin/sh\n%s\n' "$1" >bin/llvm-symbolizer
	chmod +x bin/llvm-symbolizer
	PATH=$PWD/bin:$PATH
}

# craft: Python on stdin, with the module `macho`, writes files.
craft() {
	python3 -c "from pathlib import Path; from stacks.macho import *; $(cat)"
}

@test "a dSYM gives names, lines and inlined calls" {
	kdt-stacks --symbols "$F/App.dSYM" "$F/app.ndjson" >out 2>err
	same "$(lines <out)$(cat err)" "$LINES"
	holds --arg uuid "$(head -n 1 "$F/App.facts")" 'length == 1 and .[0].frames[1] == {
		address: "0x104a88008", image: "App", uuid: $uuid, offset: "0x4008", function: "leaf",
		file: "app.c", line: 3, inlined: false, unnamed: false, system: false}' <out
}

@test "a program gives names, and so does a dSYM with no llvm-symbolizer" {
	same "$(kdt-stacks --symbols "$F/App" "$F/app.ndjson" | lines)" \
		'[["leaf",null,null,false],["middle",null,null,false],["main",null,null,false]]'
	same "$(PATH=$KDT_BUILD/bin kdt-stacks --symbols "$F/App.dSYM" "$F/app.ndjson" 2>err | names)" "$NAMES"
	contains "$(cat err)" "llvm-symbolizer is not on the PATH"
}

@test "a stripped file groups by function, and names only what it exports" {
	trace >in <<-EOF
		start(); timer(0); load("$F/App.facts", 0x104a84000)
		sample(5, [at("middle", 16)]); sample(6, [at("middle", 20)])
	EOF
	kdt-stacks --symbols "$F/stripped/App" in |
		holds 'map(.frames[] | [.function, .unnamed]) == [["App+0x4028", true], ["App+0x4028", true]]'
	same "$(kdt-stacks --symbols "$F/stripped" "$F/kit.ndjson" | names)" \
		"[\"Kit+$(printf 0x%x "0x$(awk '/hidden/ { print $1 }' "$F/Kit.facts")")\",\"shop::warm(int volatile*)\"]"
	same "$(kdt-stacks --symbols "$F/stripped" --symbols "$F/App.dSYM" "$F/app.ndjson" | lines)" "$LINES"
}

@test "a return address names the call before it, and nothing is named outside the code" {
	trace >in <<-EOF
		start(); timer(0); load("$F/App.facts", 0x104a84000)
		sample(5, [at("main"), at("main"), at("middle", 0x100), 0x104a84010, 0x105a84000])
	EOF
	kdt-stacks --symbols "$F/App" in | holds '.[0].frames | map([.image, .function]) ==
		[["App", "main"], ["App", "leaf"], ["App", null], ["App", null], [null, null]]'
}

@test "the link register is a frame only where it names another function" {
	trace >in <<-EOF
		start(); timer(0); load("$F/App.facts", 0x104a84000); image(1, 0x190000000)
		sample(1, [at("middle", 16), at("main", 12)], lr=at("middle", 12))
		sample(2, [at("middle", 4), at("main", 12)], lr=0x2f230000 << 32 | at("main", 12))
		sample(3, [at("leaf"), at("main", 12)], lr=0x2b)
		sample(4, [0x190000010, at("main", 12)], lr=at("middle", 12))
		sample(5, [0x190000020, at("main", 12)], lr=0x190001000)
		sample(6, [at("middle", 16), at("main", 12)], lr=0)
	EOF
	same "$(kdt-stacks --symbols "$F/App" in | jq -c 'select(.samples) | [.samples, .frames[].function]' | xargs)" \
		'[2,middle,main] [1,middle,main] [1,leaf,main] [1,null,middle,main] [1,null,main]'
	kdt-stacks "$F/app.ndjson" | holds '.[1].frames | map(.offset) == ["0x4008", "0x401c"]'
}

@test "the proxy's images name nothing in an app whose exec was lost" {
	for name in xpcproxy App; do
		trace <<-EOF
			start(tid=99, name="$name"); timer(0); load("$F/App.facts", 0x104a84000, tid=99)
			gap(3, 4); sample(5, [at("leaf", 8)])
		EOF
	done | kdt-stacks --symbols "$F/App" | holds 'map(select(.type == "stack").frames[0].function) == [null, "leaf"]'
}

@test "a fat file gives the slice with the trace's UUID" {
	dwarf=Contents/Resources/DWARF
	"$(llvm_tool llvm-lipo)" -create "$F/Intel" "$F/App" -output fat
	"$(llvm_tool llvm-lipo)" -create "$F/Intel.dSYM/$dwarf/Intel" "$F/App.dSYM/$dwarf/App" -output fat.dwarf
	same "$(kdt-stacks --symbols fat "$F/app.ndjson" | names)" "$NAMES"
	same "$(kdt-stacks --symbols fat.dwarf "$F/app.ndjson" | lines)" "$LINES"
}

@test "a folder is searched to its depths, past links, pipes and other files, by UUID alone" {
	mkdir -p 'top/16.7 (20H19)/Symbols' top/a
	cp "$F/App" 'top/16.7 (20H19)/Symbols/renamed'
	cp "$F/Other" top/a/App
	ln -s .. top/a/loop
	ln -s nowhere top/a/broken
	mkfifo top/a/pipe
	touch top/a/empty
	printf '\xca\xfe\xba\xbe\0\0\0\x34' >top/a/Java.class
	same "$(kdt-stacks --symbols top/ "$F/app.ndjson" 2>err | names)$(cat err)" "$NAMES"
}

@test "a path stays a path, whatever is in it" {
	for folder in 'a b' "it's" 'a"b' $'a\nb' $'"\'\n$(touch x)' 'a:arm64' '-x' "$(printf '%0200d/' 1 2 3 4 5 6)"; do
		mkdir -p "./$folder"
		cp -R "$F/App.dSYM" "./$folder"
		same "$(kdt-stacks "--symbols=$folder" "$F/app.ndjson" | lines)" "$LINES"
	done
	[ ! -e x ]
}

@test "a file from another build gets a message and is not used" {
	cp "$F/Other" App
	kdt-stacks --symbols App --symbols "$F/Kit.dSYM" "$F/app.ndjson" >out 2>err
	same "$(names <out)" '[null,null]'
	holds 'map(select(.type == "image") | [.image, .symbols]) == [["App", false]]' <out
	contains "$(cat err)" "App is not used for App: it is from another build"
	contains "$(cat err)" "$(head -n 1 "$F/App.facts")"
	contains "$(cat err)" "Kit.dSYM is not used"
}

@test "a file that is cut, or is no Mach-O file, gets a message and is not used" {
	for file in "$F/App" "$F/App.dSYM/Contents/Resources/DWARF/App"; do
		for size in 6 100 5000 $(($(wc -c <"$file") - 1)); do
			head -c "$size" "$file" >short
			same "$(kdt-stacks --symbols short "$F/app.ndjson" 2>err | names)" '[null,null]'
			contains "$(cat err)" "short is not used: it is cut short"
		done
	done
	printf 'PK\3\4' >App.ipa
	mkdir none
	kdt-stacks --symbols "$F/app.c" --symbols App.ipa --symbols none --symbols "$F/App" "$F/app.ndjson" >out 2>err
	same "$(names <out)" "$NAMES"
	contains "$(cat err)" "app.c is not used: it is not a 64-bit Mach-O file"
	contains "$(cat err)" "unpack it"
	contains "$(cat err)" "none holds no Mach-O file"
	same "$(exits 3 kdt-stacks --symbols absent --symbols "$F/App" "$F/app.ndjson" 2>err | names)" "$NAMES"
	contains "$(cat err)" "absent: No such file"
}

@test "a file whose end is zeros, as after a broken copy, gives no wrong name" {
	for file in App App.dSYM/Contents/Resources/DWARF/App; do
		"$(llvm_tool llvm-objdump)" --macho --private-headers "$F/$file" >headers
		# Inside the function starts, the symbols and the names.
		for at in $(awk '$2 == "LC_FUNCTION_STARTS" { getline; getline; print $2 + 3 }
			$1 == "symoff" || $1 == "stroff" { print $2 + 20 }' headers) \
			$(($(grep -abo _middle "$F/$file" | head -n 1 | cut -d: -f1) + 4)); do
			{ head -c "$at" "$F/$file" && tail -c +$((at + 1)) "$F/$file" | LC_ALL=C tr -c '\0' '\0'; } >zeroed
			same "$(kdt-stacks --symbols zeroed "$F/app.ndjson" 2>err | names)" '[null,null]'
			contains "$(cat err)" "zeroed is not used: its symbol table is damaged"
		done
	done
}

@test "tables that are damaged or that loop are refused, and a name counts only at a function's start" {
	craft <<-'EOF'
		starts = starts_table([0x1000, 0x1100, 0x1200, 0x1300])
		good = thin(1, [(b"_a</script>\"\xff", 0x1000), (b"_inside", 0x1104), (b"<redacted>", 0x1200)],
		            starts, exports_table({"_exported": 0x1300}))
		Path("good").write_bytes(fat(thin(2, starts=starts), good, wide=True))
		Path("loop").write_bytes(thin(1, [], starts, b"\0\2a\0\0b\0\0"))
		Path("steps").write_bytes(thin(1, [], b"\x80" * 20))
		Path("boundless").write_bytes(thin(1, exports=exports_table({"_a": 0x1000})))
	EOF
	trace >in <<<'start(); timer(0); image(1, 0x10000, "/L"); sample(5, [0x11010, 0x11110, 0x11210, 0x11310])'
	kdt-stacks --symbols good in | holds '.[0].frames | map(.function) ==
		["a</script>\"\ufffd", "L+0x1100", "L+0x1200", "exported"]'
	for case in 'loop:exports is damaged' 'steps:function starts is damaged' 'boundless:where its functions start'; do
		same "$(kdt-stacks --symbols "${case%:*}" in 2>err | names)" '[null,null,null,null]'
		contains "$(cat err)" "${case#*:}"
	done
}

@test "code in another segment, with no function starts, or in Objective-C's stubs has names" {
	cp "$F/app.c" .
	build_image app.c Moved -O1 -rename_section __TEXT __text __X __text
	build_image app.c Bare -O1 -no_function_starts
	for name in Moved Bare; do
		describe "$name" >facts
		trace >in <<<'start(); timer(0); load("facts", 0x104a84000)
sample(5, [at("leaf", 8), at("main", 12)], lr=at("middle", 12))'
		same "$(kdt-stacks --symbols "$name" in | names)" "$NAMES"
		same "$(kdt-stacks --symbols "$name.dSYM" in | lines)" "$LINES"
	done
	# Only main is exported, and it must not swallow the functions that were stripped.
	"$(llvm_tool llvm-strip)" -x Bare
	same "$(kdt-stacks --symbols Bare in 2>err | names)" '[null,null]'
	craft <<-'EOF'
		symbols = [(b"_a", 0x1000), (b"", 0x1100), (b"_objc_msgSend$title", 0x1800), (b"_objc_msgSend$z", 0x1820)]
		Path("objc").write_bytes(thin(1, symbols, starts_table([0x1000, 0x1100]), stubs=0x1800))
	EOF
	trace <<<'start(); timer(0); image(1, 0x10000, "/L"); sample(5, [0x11808, 0x11110], lr=0x11010)' >in
	same "$(kdt-stacks --symbols objc in | names)" '["objc_msgSend$title","a","L+0x1100"]'
}

@test "functions that the linker made one have all their names" {
	craft <<-'EOF'
		symbols = [(b"_sum_ads", 0x1000), (b"_sum_prices", 0x1000), (b"__ZN4CartC1Ev", 0x1100), (b"__ZN4CartC2Ev", 0x1100)]
		Path("L").write_bytes(thin(1, symbols, starts_table([0x1000, 0x1100]), exports_table({"_sum_ads": 0x1000})))
	EOF
	trace <<<'start(); timer(0); image(1, 0x10000, "/L"); sample(5, [0x11008, 0x11110])' | kdt-stacks --symbols L |
		holds '.[0].frames | map([.function, .aliases]) == [["sum_ads", ["sum_prices"]], ["Cart::Cart()", null]]'
}

@test "the demanglers on the PATH get their own language's names, and one that is missing is named once" {
	craft <<-'EOF'
		symbols = [(b"_$s4Shop4loadyyF", 0x1000), (b"__Z1fv", 0x1100), (b"_i", 0x1200), (b"_$s4Shop4saveyyF", 0x1300)]
		Path("L").write_bytes(thin(1, symbols, starts_table([0x1000, 0x1100, 0x1200, 0x1300])))
	EOF
	for words in '0x11008, 0x11110, 0x11210' 0x11308; do
		trace <<<"start(); timer(0); image(1, 0x10000, '/L'); sample(5, [$words])"
	done >in
	mkdir bin
	ln -s "$KDT_BUILD/bin/kdt-stacks" "$(llvm_tool llvm-cxxfilt)" bin
	same "$(PATH=$PWD/bin kdt-stacks --symbols L in 2>err | names | head -n 1)" '["$s4Shop4loadyyF","f()","i"]'
	same "$(cat err)" "kdt-stacks: for readable Swift names, install Swift's toolchain (the package swiftlang) or demumble"
	printf '#!/bin/sh\nwhile read -r name; do echo "$1 ${name#??}"; done\n' >bin/swift
	chmod +x bin/swift
	same "$(PATH=$PWD/bin kdt-stacks --symbols L in 2>err | names | head -n 1)$(cat err)" '["demangle 4Shop4loadyyF","f()","i"]'
}

@test "one llvm-symbolizer serves every dSYM and every capture" {
	real=$(command -v llvm-symbolizer)
	symbolizer "echo started >>starts; exec '$real' \"\$@\""
	cat "$F/app.ndjson" "$F/kit.ndjson" "$F/app.ndjson" | kdt-stacks --symbols "$F" | names >out
	same "$(sed -n 2p out)" '["shop::hidden(int volatile*)","shop::warm(int volatile*)"]'
	same "$(cat starts)" started
}

@test "a symbolizer that dies, hangs or answers nonsense costs only the lines" {
	answer='{\"Address\":\"${line##* }\"'
	for script in 'exit 1' 'kill -KILL $$' 'sleep 100' 'yes' 'cat /dev/zero' 'cat' \
		"while read -r line; do echo '{\"Address\":\"0x1\",\"Symbol\":[]}'; done" \
		"while read -r line; do echo \"$answer,\\\"Symbol\\\":[7]}\"; done" \
		"while read -r line; do echo \"$answer,\\\"Error\\\":{}}\"; done"; do
		symbolizer "$script"
		same "$(kdt-stacks --tool-timeout 0.5 --symbols "$F/App.dSYM" "$F/app.ndjson" 2>err | names)" "$NAMES"
		same "$(grep -c '^kdt-stacks: .*llvm-symbolizer' err)" 1
	done
}

@test "the demangler filters names, also one that holds its output back" {
	same "$(kdt-stacks --symbols "$F/Kit.dSYM" --demangler "sed 's/^_ZN4shop/\"shop\" /'" "$F/kit.ndjson" | names)" \
		'["\"shop\" L6hiddenEPVi","\"shop\" 4warmEPVi"]'
	same "$(cat "$F/app.ndjson" "$F/app.ndjson" | kdt-stacks --symbols "$F/App.dSYM" \
		--demangler 'echo run >>runs; tr a-z A-Z' | lines | uniq)" "$(sed -E 's/\["([a-z]+)"/["\U\1"/g' <<<"$LINES")"
	same "$(cat runs)" run
}

@test "a demangler that dies, hangs or answers nonsense costs only its names" {
	for command in 'exit 0' 'no-such-demangler' 'tr a-z A-Z; exit 1' 'sleep 100' 'yes' 'head -n 1' \
		'cat; echo more' 'sed s/.*//' 'tr a \\000' 'tr a-z A-Z; exec >&-; sleep 100'; do
		same "$(kdt-stacks --tool-timeout 0.5 --symbols "$F/App" --demangler "$command" \
			"$F/app.ndjson" 2>err | names)" "$NAMES"
		same "$(grep -c '^kdt-stacks: .*the demangler' err)" 1
	done
}
