# Traces with samples, and apps built with clang and lld. Load it after common.

# trace: Python calls on stdin become a decoded capture; tests/stacks/trace.py lists them.
trace() {
	python3 -m stacks.trace
}

# llvm_tool NAME: its path. Debian gives some of them only with a version, or beside clang.
llvm_tool() {
	local path
	for path in "$1" "$(clang -print-prog-name="$1")" /usr/lib/llvm-*/bin/"$1" \
		{/opt/homebrew,/usr/local}/opt/{llvm,lld}/bin/"$1"; do
		if command -v "$path"; then
			return
		fi
	done
	return 1
}

need_toolchain() {
	local tool
	command -v clang >/dev/null || lacking "clang is not installed"
	for tool in ld64.lld dsymutil llvm-{strip,nm,objdump,lipo}; do
		llvm_tool "$tool" >/dev/null || lacking "$tool is not installed"
	done
	command -v llvm-symbolizer >/dev/null || lacking "llvm-symbolizer is not on the PATH"
}

# build_image SOURCE OUTPUT LEVEL [LINKER-FLAG...]: an image for iOS, and OUTPUT.dSYM. Run it in
# the source's folder, so that the UUID and the file names do not depend on where that is.
build_image() {
	local arch=${IMAGE_ARCH:-arm64}
	clang -target "$arch-apple-ios15.0" -g "$3" -fno-stack-protector -fdebug-compilation-dir=. \
		-c "$1" -o "$2.o" &&
		ZERO_AR_DATE=1 "$(llvm_tool ld64.lld)" -arch "$arch" -platform_version ios 15.0 15.0 \
			-oso_prefix . -o "$2" "$2.o" "${@:4}" &&
		"$(llvm_tool dsymutil)" "$2" && rm "$2.o"
}

# describe IMAGE: its UUID, the address of __TEXT and its symbols, as LLVM reads them.
describe() {
	"$(llvm_tool llvm-objdump)" --macho --private-headers "$1" |
		awk '$1 == "uuid" { uuid = $2 } $2 == "__TEXT" && !seen++ { getline; base = $2 }
			END { print uuid; print base }'
	"$(llvm_tool llvm-nm)" --defined-only "$1"
}

# build_app FOLDER [PHONE-SWITCH...]: the simulated phone's app, as those switches make it (such as
# --app-version 43), with its own UUIDs. FOLDER/symbols has the images and their dSYMs, and
# FOLDER/system the shared cache.
build_app() {
	local source name kind
	mkdir -p "$1/symbols"
	python3 -m phone --dir "$1/phone" --write-source "$1" --write-symbols "$1" "${@:2}"
	rm -r "$1/phone" "$1/app"
	for source in "$1"/*.c; do
		name=$(basename "$source" .c)
		kind=-dylib
		[ "$name" != Shop ] || kind=-execute
		(cd "$1" && build_image "$name.c" "symbols/$name" -O0 "$kind" -undefined dynamic_lookup)
	done
}

# profile_app FOLDER [PHONE-SWITCH...]: launches of that build, as FOLDER/trace. Give the switches
# that build_app had again, with others such as --launches 20 and --slow-function warm_cache=30.
profile_app() {
	local image binaries=()
	for image in "$1"/symbols/*; do
		[ -d "$image" ] || binaries+=(--binary "$image")
	done
	rm -rf "$1/phone"
	python3 -m phone --dir "$1/phone" --write-trace "$1/trace" --preset profile "${binaries[@]}" "${@:2}"
}
