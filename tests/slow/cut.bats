#!/usr/bin/env bats
# Input that is cut at any byte gives all that it held whole, and never passes for complete.
load ../helpers/common

@test "a capture cut at every byte" {
	python3 -m helpers.cut capture
}

@test "a capture cut at every byte, with a whole one straight after it" {
	python3 -m helpers.cut joined
}

@test "decoded records cut at every byte" {
	python3 -m helpers.cut decoded
}

@test "kdebug files of each version cut at every byte" {
	python3 -m helpers.cut v1
	python3 -m helpers.cut v2
	python3 -m helpers.cut v3
}

@test "a DTX stream cut at every byte" {
	python3 -m helpers.cut dtx
}
