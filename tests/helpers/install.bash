# shellcheck shell=bash
# Helpers for tests of what is installed or packed. They work in the test's folder.

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	# The make that runs the tests must not steer the ones that they run.
	unset MAKEFLAGS MFLAGS MAKELEVEL BUILD PREFIX DESTDIR STATIC CFLAGS LDFLAGS
}

teardown() {
	phone_stop
}

need_git() {
	git -C "$ROOT" ls-files --error-unmatch Makefile >/dev/null 2>&1 || skip "this is no git checkout"
}

# make_built ARGUMENT...: make in the project, taking the programs under test as they are.
make_built() {
	make -s -C "$ROOT" BUILD="$KDT_BUILD" -o all -o filters "$@"
}

# does_its_job PREFIX: the programs there measure the simulated phone, and read their sample.
does_its_job() {
	local PATH=$1/bin:${PATH//"$KDT_BUILD/bin:"/}
	same "$(command -v kdt-tap)" "$1/bin/kdt-tap"
	phone_start --speed 20 --daemons 0
	kdt-tap --launch com.example.shop --cooldown 0 | kdt-decode | kdt-attrib | kdt-phases >launch
	# shellcheck disable=SC2016 # jq's variables
	holds 'length == 1 and .[0].coverage.measured == 9 and
		(.[0].total.ms - ($truth[] | select(.type == "launch").total.ms) | fabs) < 0.001' \
		--slurpfile truth "$PHONE_DIR/truth.ndjson" <launch

	kdt launch Shop --cooldown 0 -o kept.zst >launched
	contains "$(cat launched)" "Initial Frame Rendering"
	every_command_works
	kdt-decode "$1/share/kdt/sample.ndjson" | kdt-phases -p | kdt-rate -p | kdt-gpu -p |
		kdt-life -p | kdt-stats -p | kdt-report >report
	for part in phone=simulated "Initial Frame Rendering" "200 kB/s" "60 fps" observed-running; do
		contains "$(cat report)" "$part"
	done
}

# The other commands of kdt, after `kdt launch` has made kept.zst.
every_command_works() {
	local quick=(Shop --cooldown 0)
	contains "$(kdt list)" "$PHONE_UDID"
	contains "$(kdt apps)" com.example.shop
	contains "$(kdt check -s kdebug -f text)" "trusts this computer"
	contains "$(kdt profile "${quick[@]}" -o profile.zst -f folded)" Payments
	contains "$(kdt watch Shop -d 0.5 -o watch.zst -f csv)" memory.footprint
	echo 'build com.example.shop 42' >build.ipa
	exits 6 kdt ab "${quick[@]}" build.ipa build.ipa -n 1 --install "$TESTS/phone/install" -o ab.zst
	python3 -m zipfile -c kept.zip kept.zst
	contains "$(kdt show kept.zip)" "Initial Frame Rendering"
	contains "$(exits 6 kdt compare ab.zst)" "1 of 1 runs usable"
	contains "$(exits 6 kdt trend kept.zst)" too-few-points
}
