#!/usr/bin/env bats
# kdt-gpu
# shellcheck disable=SC2016 # jq has variables too
load ../helpers/common
load ../helpers/samples

fps() {
	sample gpu "$1" "{\"CoreAnimationFramesPerSecond\":$2}"
}

@test "a real run on iOS 15 gives its four samples" {
	need_data
	# The file ends in mid-message.
	run --separate-stderr -3 kdt-gpu <(exits 3 kdt-decode --source gpu "$SHARED_DATA/dtx/graphics-ios15.bin")
	same "$(only gpu.device .value <<<"$output")" '[9,8,12,11]'
	same "$(only gpu.fps '.value // .quality' <<<"$output")" '["warmup",51,59,60]'
	same "$(only gpu.memory.inUse .value <<<"$output")" '[45809664,66666496,42074112,45318144]'
	same "$(only gpu.tiler .sourceTimestampMicroseconds <<<"$output")" '[692,1009536,2021420,3033726]'
	holds 'map(.type) == [range(40) | "metric"] + ["rejected", "end"]' <<<"$output"
}

@test "each known key gives its own metric, in the source's unit; others are ignored" {
	keys='{"Device Utilization %":1,"Renderer Utilization %":2.5,"Tiler Utilization %":103,
		"CoreAnimationFramesPerSecond":4,"Alloc system memory":5,"In use system memory":6,
		"Allocated PB Size":7,"TiledSceneBytes":8,"SplitSceneCount":9,"recoveryCount":10,
		"In use system memory (driver)":11,"IOGLBundleName":"Built-In","new":{"float":"nan"}}'
	{
		fps 0 0
		sample gpu 1 "$keys"
	} | kdt-gpu | holds '.[1:] | all(.value == $keys[.sourceField]) and
		map([.metric, .value, .unit]) == [["gpu.device", 1, "percent"],
		["gpu.renderer", 2.5, "percent"], ["gpu.tiler", 103, "percent"], ["gpu.fps", 4, "fps"],
		["gpu.memory.allocated", 5, "bytes"], ["gpu.memory.inUse", 6, "bytes"],
		["gpu.parameterBuffer", 7, "bytes"], ["gpu.tiledScene", 8, "bytes"],
		["gpu.splitScenes", 9, "count"], ["gpu.recoveries", 10, "count"]]' --argjson keys "$keys"
}

@test "a wrong type, a NaN and a wholly unknown set each fail closed" {
	for value in '{"Device Utilization %":"9","Tiler Utilization %":9}' \
		'{"Device Utilization %":9,"recoveryCount":{"float":"nan"}}' \
		'{"Device Utilization %":9,"TiledSceneBytes":{"float":"inf"}}' \
		'{"Device Utilization %":9,"SplitSceneCount":null}' '{"Device Utilization %":true}' \
		'{"XRVideoCardRunTimeStamp":692,"IOGLBundleName":"Built-In","Other %":9}' '{}' '[9]' 9; do
		sample gpu 1 "$value" | kdt-gpu | holds 'length == 1 and (.[0] | .type == "rejected" and
			.source == "gpu" and .raw == $value and .decodeStatus == "candidate-unknown" and
			.quality == "unsupported-schema")' --argjson value "$value"
	done
}

@test "FPS 0, 60, 0, 0 and five silent seconds are warmup, 60, 0, 0 and nothing" {
	out=$({
		fps 0 0
		fps 1 60
		fps 2 0
		fps 3 0
		for t in 4 5 6 7 8; do tick $t; done
	} | kdt-gpu | shown '.value // .quality')
	same "$out" '["warmup",60,0,0]'
}

@test "a restart brings another first sample; an odd message or an empty reply is not it" {
	out=$({
		fps 0 0
		fps 1 120
		state gpu started
		sample gpu 2 null
		sample gpu 2 '"odd"'
		fps 2 0
		state sysmon started
		fps 3 30
	} | kdt-gpu | shown '.value // .quality')
	same "$out" '["warmup",120,"unsupported-schema","warmup",30]'
}

@test "the figures are the device's, never the target's" {
	{
		capture
		target 812 1
		sample gpu 1 '{"Device Utilization %":70}'
	} | kdt-gpu | holds '. == [{type: "metric", metric: "gpu.device", source: "gpu",
		scope: "foreground-device", value: 70, unit: "percent", quality: "candidate",
		formula: "source-gauge", sourceField: "Device Utilization %", experimental: true,
		follows: "com.example.shop", appState: "running",
		sourceTimestampMicroseconds: null, seq: 1, hostTime: 1798190001, hostMono: 1,
		captureId: "c1", device: {model: "iPhone14,5"}, labels: {build: "7"}}]'
}
