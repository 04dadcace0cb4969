#!/usr/bin/env bats
# kdt-stats: the seeded experiments, at full size.
load ../helpers/common
load ../helpers/stats
load ../helpers/phone

teardown() {
	phone_stop
}

# measured CONDITION SCRIPT ARGUMENT...: shows the experiment's figures, and holds them to it.
measured() {
	local figures
	figures=$(experiment "${@:2}")
	echo "# ${*:2}: $figures" >&3
	holds ".[0] | $1" <<<"$figures"
}

@test "2,000 comparisons of 20 runs a side that differ by 3%" {
	measured '.regression < 0.02 and .pass > 0.9' simulate builds 2000 equal
	measured '.regression > 0.95' simulate builds 2000 slower
	measured '.pass == 0' simulate builds 2000 hangs
	measured '.pass == 0' simulate builds 2000 doubles
}

@test "200 comparisons with 200 noisy functions" {
	measured '.first >= 0.95' functions 200 10
	measured '.anything <= 0.05' functions 200 0
	measured '.first >= 0.95' functions 200 10 wait
}

@test "200 comparisons of the simulated app, with the system's symbols and without" {
	python3 -m stats.real_app 200 | tee /dev/stderr | holds 'length == 2 and all(.first >= 0.95 and .anything <= 0.05)'
}

@test "three budgets on a running app: each fault fails its own, and a frozen app passes none on frames" {
	soak() {
		phone_start --running com.example.shop "${@:2}"
		kdt-tap -s kdebug,sysmon --preset runtime -a com.example.shop -d 20 | kdt-decode | kdt-rate -p | kdt-frames -p |
			exits "$1" kdt-stats --at-least frame.fps:p5=55 --at-most memory.footprint:slope=1000 \
				--at-most thermal.state:max=10 --at-most frame.worstMs:max=200 >"$BATS_TEST_TMPDIR/results"
		jq -j 'select(.type == "budget").verdict[:1]' "$BATS_TEST_TMPDIR/results" >"$BATS_TEST_TMPDIR/verdicts"
	}
	for case in '0 pppp --use scroll' '0 pppp --use scroll=5,idle=60' '1 rppp --use stutter' \
		'1 prpp --use scroll --leak 2000' '1 pprp --use scroll --thermal nominal,serious@15' \
		'1 rppi --use scroll=13,hang=60'; do
		read -ra words <<<"$case"
		soak "${words[0]}" "${words[@]:2}"
		same "$(<"$BATS_TEST_TMPDIR/verdicts")" "${words[1]}"
	done
}

@test "1,000 histories of each kind" {
	measured 'all(.right >= 0.9)' months 1000 step bad-night two-steps
	measured '.drift.regression >= 0.95' months 1000 drift
	measured 'all(.regression <= 0.03)' months 1000 steady modes steady-year modes-year
}

@test "200 hours of memory of each shape" {
	measured 'all(.healthy.regression == 0 and .leaking.pass == 0)' memory 200 flat ramp easing sawtooth purge peak
}

@test "500 comparisons of equal builds on five metrics whose seconds are correlated" {
	measured '.regression < 0.02' simulate correlated 500 10 captures
}

@test "budgets after loss, in 2,000 captures" {
	measured '.wrong == 0' losses 2000
}
