#!/usr/bin/env bats
# Other people's readers of folded stacks and of pprof files agree with the stack records.
# shellcheck disable=SC2016 # the dollars are jq's
load ../helpers/report

FLAMEGRAPH=/usr/share/perl5/Devel/NYTProf/flamegraph.pl

# Three simulated launches, with frames renamed to what would break a careless format.
setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	python3 -m phone --dir phone --write-trace trace --preset profile --launches 3
	kdt-decode trace | kdt-phases -p | kdt-stacks 2>/dev/null | jq -c '
		if .frames then .frames[0].function = ({systemInterface: "a;b", uikitInit: "</script>",
			initialFrame: "take 2", sceneWillConnect: "=1+1"}[.phase // ""]) else . end' >stacks
}

setup() {
	cd "$BATS_FILE_TMPDIR" || return
}

# The frames of flamegraph.pl's picture, as records.
flame_frames() {
	perl "$FLAMEGRAPH" --minwidth 0 | python3 -c '
import json, re, sys, xml.etree.ElementTree as tree
for title in tree.parse(sys.stdin).findall(".//{*}title"):
    name, count = re.fullmatch(r"(.*) \(([\d,]+) samples, [\d.]+%\)", title.text).groups()
    print(json.dumps({"name": name, "count": int(count.replace(",", ""))}))'
}

# The samples of a profile, as records.
pprof_samples() {
	NODE_PATH=$KDT_BUILD/pprof-format/node_modules node -e '
const profile = require("pprof-format").Profile.decode(
	require("zlib").gunzipSync(require("fs").readFileSync(0)));
const text = number => profile.stringTable.strings[Number(number)];
const byId = (list, id) => list.find(item => item.id == id);
for (const sample of profile.sample)
	console.log(JSON.stringify({
		...Object.fromEntries(sample.label.map(label => [text(label.key), text(label.str)])),
		...Object.fromEntries(profile.sampleType.map((kind, i) => [text(kind.type), Number(sample.value[i])])),
		places: sample.locationId.map(id => byId(profile.location, id)).map(place => {
			const image = byId(profile.mapping, place.mappingId);
			return [place.address, image.memoryStart, image.memoryLimit].map(Number).concat(text(image.buildId));
		}),
		frames: sample.locationId.flatMap(id => byId(profile.location, id).line).map(line => {
			const about = byId(profile.function, line.functionId);
			return `${text(about.name)} ${text(about.filename)}:${line.line}`;
		})}));'
}

@test "flamegraph.pl finds our totals: of all, of each phase, and of oddly named functions" {
	[ -f $FLAMEGRAPH ] || lacking "flamegraph.pl is not installed (libdevel-nytprof-perl)"
	# flamegraph.pl itself turns angle brackets into round ones.
	kdt-report -f folded stacks | flame_frames | holds --slurpfile stacks stacks '
		def ours(chosen): $stacks | map(select(.type == "stack" and chosen).samples) | add;
		def theirs($name): map(select(.name == $name).count) | add;
		. as $all | theirs("all") > 500 and theirs("all") == ours(true) and
		theirs("didFinishLaunching") == ours(.phase == "didFinishLaunching") and
		theirs("[no stack]") == ours(.frames == null) and
		all({"a;b": "a\\x3bb", "take 2": "take\\x202", "</script>": "(/script)", "=1+1": "=1+1"} | to_entries[];
			.key as $name | .value as $shown |
			($all | theirs($shown) // -1) == ours(.frames[0].function == $name))'
}

@test "pprof-format finds our samples and times in each phase, and our frames and lines" {
	[ -d "$KDT_BUILD/pprof-format" ] || lacking "pprof-format is not installed; run install-pprof-format"
	kdt-report -f pprof stacks | pprof_samples | holds --slurpfile stacks stacks '
		def sums(samples; running; blocked): map(select(.phase | test("^[a-z]")?)) | group_by(.phase) |
			map([.[0].phase, (map(samples), map(running), map(blocked) | add)]);
		def ms($state): if .state == $state then .ms // 0 else 0 end;
		($stacks | map(select(.type == "stack"))) as $ours |
		(map(.samples) | add) == ($ours | map(.samples) | add) and
		([sums(.samples; .cpu / 1e6; .blocked / 1e6), ($ours | sums(.samples; ms("running"); ms("blocked")))] |
			transpose | length == 9 and
			all(transpose | .[0][0] == .[0][1] and all(.[1:][]; .[0] - .[1] | fabs < 0.001)))'
	records profile 'a;b' | kdt-report -f pprof | pprof_samples | holds '
		map(select(.frames == ["hash src/shop.c:12", "a;b src/shop.c:11", "main src/shop.c:10"]) |
			[.phase, .thread, .["label.build"], .samples, .cpu, .blocked]) ==
			[["didFinishLaunching", "main thread", "old", 10, 20e6, 0]]'
}

@test "pprof-format finds one location for an address with inlined frames, in its image's mapping" {
	[ -d "$KDT_BUILD/pprof-format" ] || lacking "pprof-format is not installed; run install-pprof-format"
	edited profile 'select(.frames[0].function == "hash") | .frames[0].inlined = true |
		.frames[] += {address: "0x5040", offset: "0x40", uuid: "U1"} |
		.frames[2] += {address: "0x5010", offset: "0x10"}' | kdt-report -f pprof | pprof_samples |
		holds 'map([.places, (.frames | length)]) ==
			[[[[20544, 20480, 20545, "U1"], [20496, 20480, 20545, "U1"]], 3]]'
}
