#!/usr/bin/env bats
# make install, uninstall, deb and deps, and what the build asks of a machine.
# shellcheck disable=SC2016 # scripts for other shells
load ../helpers/common
load ../helpers/phone
load ../helpers/install

files_under() {
	(cd "$1" && find . ! -type d | cut -c 3- | sort)
}

# fake COMMAND SCRIPT: a command that notes each call in ./calls.
fake() {
	mkdir -p fakes
	printf '#!/bin/sh\necho "%s $*" >>"%s"\n%s\n' "$1" "$PWD/calls" "${2:-}" >"fakes/$1"
	chmod +x "fakes/$1"
}

# install_deps [SET...]: on a machine with no package manager but the fakes.
install_deps() {
	for tool in awk sed tr sort comm xargs echo fold env ls; do
		ln -sf "$(type -P $tool)" fakes/
	done
	PATH=$PWD/fakes "$BASH" "$ROOT/.dist/install-deps" "$@"
}

@test "install puts everything under DESTDIR and PREFIX, and uninstall takes only that away" {
	stage="$PWD/a stage"
	mkdir -p "$stage/opt/kdt/bin"
	touch "$stage/opt/kdt/bin/neighbour"
	make_built install DESTDIR="$stage" PREFIX=/opt/kdt
	expected=$(for program in kdt $(programs); do
		echo "bin/$program" "share/man/man1/$program.1" "share/bash-completion/completions/$program"
	done)
	# shellcheck disable=SC2086 # a list of names
	same "$(files_under "$stage")" "$(printf 'opt/kdt/%s\n' $expected bin/neighbour \
		share/{man/man5/kdt.5,man/man7/kdt.7,kdt/sample.ndjson} \
		share/zsh/site-functions/_kdt | sort)"
	does_its_job "$stage/opt/kdt"
	make_built uninstall DESTDIR="$stage" PREFIX=/opt/kdt
	same "$(files_under "$stage")" opt/kdt/bin/neighbour
}

@test "install-filters leaves kdt-tap out" {
	make_built install-filters PREFIX="$PWD/prefix"
	contains "$(files_under prefix)" bin/kdt-report
	lacks "$(files_under prefix)" kdt-tap
}

@test "the Debian package declares its libraries, and does the job once unpacked" {
	command -v dpkg-shlibdeps >/dev/null || skip "there is no dpkg"
	make_built deb PACKAGES="$PWD"
	for library in libc6 libjansson libplist libimobiledevice libusbmuxd libssl zlib1g liblz4 libzstd libexpat libarchive; do
		contains "$(dpkg-deb --field kdt_*.deb Depends)" $library
	done
	same "$(dpkg-deb --field kdt_*.deb Recommends)" usbmuxd
	rm -r deb
	dpkg-deb --extract kdt_*.deb root
	(cd root && dpkg-deb --info ../kdt_*.deb md5sums | md5sum --check --quiet)
	contains "$(files_under root)" usr/share/man/man7/kdt.7.gz
	contains "$(files_under root)" usr/share/zsh/vendor-completions/_kdt
	does_its_job "$PWD/root/usr"
}

@test "make filters never asks for kdt-tap's libraries, and a missing one is named" {
	fake pkg-config 'case $* in *imobiledevice* | *usbmuxd* | *openssl*) exit 1 ;; esac'
	dry_run=(make -n -C "$ROOT" BUILD="$PWD/build" PKG_CONFIG="$PWD/fakes/pkg-config")
	run -0 "${dry_run[@]}" filters
	contains "$output" "-o $PWD/build/bin/kdt-decode"
	lacks "$output" kdt-tap
	run -2 "${dry_run[@]}"
	contains "$output" "kdt-tap needs"
	contains "$output" "libimobiledevice-1.0"
	contains "$output" "make deps"
}

@test "make core builds the seven, and asks for nothing in extras/" {
	run -0 make -n -C "$ROOT" BUILD="$PWD/build" core
	same "$(grep -oE -- '-o [^ ]*/bin/[a-z-]+' <<<"$output" | sed 's|.*/kdt-||' | sort | xargs)" \
		"attrib decode gpu life phases rate tap"
	lacks "$output" extras/
}

@test "the filters after kdt-decode need only jansson, the C library and, in kdt-report, utf8proc and zlib" {
	readelf -d "$KDT_BUILD/bin/kdt-gpu" >/dev/null 2>&1 || skip "readelf cannot read the programs"
	for filter in $(programs | grep -vxE 'kdt-(tap|decode)'); do
		# A build with sanitizers adds their libraries.
		same "$(readelf -d "$KDT_BUILD/bin/$filter" |
			awk '/NEEDED/ && !/\[(lib(jansson|utf8proc|z|m|c|asan|ubsan|gcc_s|resolv)\.|ld-)/')" ""
	done
}

@test "deps calls sudo and apt only for what is missing" {
	fake id 'echo 1000'
	fake sudo 'exec "$@"'
	fake apt-get
	fake dpkg-query 'echo "installed nodejs, nodejs-doc, npm"
		echo "installed qemu-user, "
		for package in '"$(awk '$1 == "interop" && $2 != "npm" { print $2 }' "$ROOT/.dist/install-deps" | xargs)"'; do
			echo "installed $package, "
		done
		 echo "config-files libc6-dev-armhf-cross, "'
	install_deps interop
	lacks "$(cat calls)" apt-get
	install_deps interop armhf
	same "$(grep -c ^sudo calls)" 2
	same "$(sed -n 's/^apt-get //p' calls)" "-qq update
install -q --yes --no-install-recommends gcc-arm-linux-gnueabihf libc6-dev-armhf-cross"
	run -2 install_deps everything
	contains "$output" "DEPS takes: all filters"
}

@test "deps gets DuckDB from conda-forge, and goes on without it" {
	fake apt-get
	fake dpkg-query
	fake micromamba
	KDT_BUILD=$PWD install_deps duckdb
	same "$(tail -n 1 calls)" "micromamba create --quiet --yes --prefix $PWD/duckdb --channel conda-forge duckdb-cli"
	fake micromamba 'exit 1'
	KDT_BUILD=$PWD run -0 install_deps duckdb
	contains "$output" "could not install DuckDB"
}

@test "deps uses Homebrew on macOS, and elsewhere lists what to install" {
	fake uname 'echo Darwin'
	fake brew "echo '$PWD'"
	mkdir -p opt/{pkgconf,zlib,lz4}
	install_deps filters
	same "$(tail -n 1 calls)" "brew install expat jansson libarchive utf8proc zstd"
	fake uname 'echo Linux'
	run -1 install_deps
	contains "$output" "there is no apt"
	contains "$output" libimobiledevice-dev
}
