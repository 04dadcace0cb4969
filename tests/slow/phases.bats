#!/usr/bin/env bats
# The loss properties of the trace filters, at their full size.
load ../helpers/common

@test "of 5,000 launches that lose stretches with no marker, under 0.5% are wrong; with markers, none" {
	python3 "$TESTS/helpers/unmarked_property.py" --seed 1 --launches 5000 | holds '.[0] |
		.whole == {launches: 5000, wrong: 0, candidates: 45000, unmarkedGaps: 0} and .marked.wrong == 0 and
		.unmarked.wrong < 25 and .unmarked.candidates > 25000'
}

@test "after loss at any boundary, the four trace filters say what they say of the whole trace, or null" {
	for ios in 16.7 26; do
		python3 "$TESTS/helpers/trace_loss.py" --seed 2 --ios $ios --launches 100
		python3 "$TESTS/helpers/trace_loss.py" --seed 3 --ios $ios --launches 300 --preset light -- --signpost 3=5
	done | holds 'length == 4 and all(.wrong == {} and .agreed.why > 10000)'
}
