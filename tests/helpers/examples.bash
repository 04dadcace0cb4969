# Runs the manual's examples as they stand, against the simulated phone. Load phone first.

# blocks PAGE [HEADING]: the indented blocks of a page or of one heading, each ended by a NUL.
blocks() {
	awk -v heading="${2:-}" '
		/^\.S[sh] / { here = heading == "" || substr($0, 5) == heading }
		/^\.Ed/ && inside { inside = 0; printf "\001" }
		inside { gsub(/\\&/, ""); gsub(/\\-/, "-"); gsub(/\\e/, "\\"); print }
		here && /^\.Bd -literal -offset/ { inside = 1 }' "$ROOT/man/$1" | tr '\001' '\000'
}

# use_stand_ins: moves to an empty folder, which is also the home, with a kdt-tap that waits less.
use_stand_ins() {
	cd "$BATS_TEST_TMPDIR" || return
	mkdir bin
	ln -s "$TESTS/manual/kdt-tap" bin
	# Beside the real programs, kdt would prefer them.
	cp "$KDT_BUILD/bin/kdt" bin
	export HOME=$PWD PATH=$PWD/bin:$PATH:$KDT_BUILD/duckdb/bin
}

# stand_in NAME SCRIPT: for a program that is not ours.
stand_in() {
	printf '#!/bin/sh\n%s\n' "$2" >"bin/$1"
	chmod +x "bin/$1"
}

# example_phone [SWITCH...]: a phone whose developer image is where the examples look for it.
example_phone() {
	phone_start --daemons 5 --signer ok "$@"
	ln -sfn "$PHONE_DIR/image" "$HOME/.pymobiledevice3"
}
