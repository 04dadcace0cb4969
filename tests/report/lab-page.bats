#!/usr/bin/env bats
# The figures of a lab's pages, as a browser lays them out.
# shellcheck disable=SC2016 # the dollars are jq's
load ../helpers/report

@test "a small chart labels its change and its versions, and no label lies on another" {
	need_browser
	edited trend '.points |= [to_entries[] | .value + {version: "4.\(.key)"}] | .app = ("a", "b", "c", "d")' |
		kdt-report -f html | browse | holds '.[0] | .errors == [] and .narrow.width <= 360 and
		all(.wide, .narrow; .labels | length == 4 and all(
			map(.text) == ["4.9", "4.6", "+10.0% in 4.5", "4.3", "4.0"] and
			(map(select(.text | startswith("4"))) | . as $all | all(range(3); $all[.].left > $all[. + 1].right))))'
}

@test "a matrix keeps an app's name and total in sight while a narrow screen scrolls its phases" {
	need_browser
	edited summary '.app = ("com.example.a-name-that-is-too-long-for-a-phone", "b")' | kdt-report -f html |
		browse | holds '.[0].narrow | .width <= 360 and (.pinned |
		.[1].text == "260.0" and .[0].left >= 0 and .[0].right <= .[1].left + 1 and .[1].right < 260 and
		.[-1].left >= .[1].right and .[-1].right <= 360)'
}
