#!/usr/bin/env bats
# The sequential test, for runs that kdt ab has labelled with their rounds.
# shellcheck disable=SC2016 # jq's variables
load ../helpers/common

# block BUILD LABEL MS...: launches.
block() {
	jq -nc --arg build "$1" --arg ab "$2" '$ARGS.positional[] | {type: "launch", app: "a", run: .,
		labels: {build: $build, ab: $ab}, total: {quality: "candidate", ms: .}, phases: {}}' --jsonargs "${@:3}"
}

# round N COUNT LEVEL SHIFT: four runs a side, at LEVEL + 0, 2, 4 and 6 ms, and the new ones SHIFT more.
round() {
	block old "$1/$2" "$3" $(($3 + 2))
	block new "$1/$2" $(($3 + $4)) $(($3 + $4 + 2)) $(($3 + $4 + 4)) $(($3 + $4 + 6))
	block old "$1/$2-end" $(($3 + 4)) $(($3 + 6))
}

judged() {
	exits "$1" kdt-stats --compare build=old,new 2>/dev/null | jq -c 'select(.type == "comparison")'
}

@test "runs are compared within their rounds, with Pocock's interval" {
	# 32 differences: 1 + (-6, -4 twice, -2 thrice, 0 four times, and so on), in each round. U has a
	# variance of 2 * 12, so 15.5 - 2.555 * sqrt(24) leaves out 2 at each end, and 2.178 leaves out 4.
	{ round 1 10 1000 1 && round 2 10 2000 1; } | judged 0 |
		holds '.[0].total | .method == "sequential" and .shiftMs == 1 and .ci95Ms == [-3, 5]'
	{ round 1 10 1000 1 && round 2 10 2000 1; } | jq -c 'del(.labels.ab)' | judged 6 |
		holds '.[0].total.method == "exact"'
	# All 32 are above 0: z = 15.5 / sqrt(24), whose p is 0.001557, and one look's level is 0.01062.
	{ round 1 10 100 20 && round 2 10 110 20; } | judged 1 |
		holds '.[0].total.p / (0.001557 * 0.05 / 0.01062) - 1 | fabs < 0.002'
}

@test "before the last round, a regression needs its whole interval past the threshold" {
	# The shift is 8 ms of 108, and the interval is from 4 to 12 ms.
	{ round 1 10 100 8 && round 2 10 110 8; } | judged 6 | holds '.[0].reason == "wide-interval"'
	{ round 1 2 100 8 && round 2 2 110 8; } | judged 1 | holds '.[0].total.ci95Ms == [4, 12]'
}

@test "runs that stop inside a round cannot pass" {
	{ round 1 10 1000 0 && round 2 10 1010 0 && block old 3/10 1020 1022; } | judged 6 |
		holds '.[0].reason == "broken-capture"'
	{ round 1 10 1000 0 && round 2 10 1010 0; } | sed '/2\/10-end/d' | judged 6 |
		holds '.[0].reason == "broken-capture"'
}

@test "on a phone that heats up, equal builds pass soon and a slowdown does not" {
	python3 "$TESTS/stats/rounds.py" 100 2 0 | holds '.[0] | .pass > 0.97 and .runs <= 12'
	python3 "$TESTS/stats/rounds.py" 50 5 10 | holds '.[0] | .pass == 0 and .regression > 0.95'
}
