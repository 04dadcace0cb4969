#!/usr/bin/env bats
# The parts of the tunnel that do no I/O: TCP, packets, XPC and HTTP/2.

load ../helpers/common

tcp() {
	"$KDT_BUILD/tests/unit/tap_tcp" "$1"
}

# parse PARSER HEX... - white space does not count.
parse() {
	local hex="${*:2}"
	# shellcheck disable=SC2001 # bash before 5.2 cannot repeat the match
	printf %b "$(sed 's/../\\x&/g' <<<"${hex//[[:space:]]/}")" |
		"$KDT_BUILD/tests/unit/tap_xpc" "$1"
}

# size_of FORMAT HEX... - the count of those bytes.
size_of() {
	local hex="${*:2}"
	hex=${hex//[[:space:]]/}
	# shellcheck disable=SC2059
	printf "$1" $((${#hex} / 2))
}

le32_size() {
	local hex
	hex=$(size_of %04x "$@")
	echo "${hex:2}${hex:0:2}0000"
}

# sized TYPE HEX... - an XPC object whose size comes first.
sized() {
	echo "$1 $(le32_size "${@:2}") ${*:2}"
}

message() {
	echo "920bb029 01010000 $(le32_size 42371342 05000000 "$@") 00000000 0700000000000000"
	echo "42371342 05000000 $*"
}

# frame TYPE FLAGS STREAM HEX...
frame() {
	echo "$(size_of %06x "${@:4}") $1 $2 000000$3 ${*:4}"
}

# {"MessageType": "Handshake", "Services": {"hub": {"Port": "50338"}}}
handshake() {
	local port="00f00000 1c000000 01000000 506f7274 00000000 00900000 06000000 35303333 38000000"
	message "$(sized 00f00000 02000000 4d657373 61676554 79706500 \
		00900000 0a000000 48616e64 7368616b 65000000 \
		53657276 69636573 00000000 "$(sized 00f00000 01000000 68756200 "$port")")"
}

@test "packets: a known SYN is built byte for byte, and any flipped bit is refused" {
	"$KDT_BUILD/tests/unit/tap_packet"
}

@test "tcp: the SYN is repeated, and only a reset that answers it refuses" {
	tcp opening
}

@test "tcp: it gives up after 10 s of silence, but not after its own host slept" {
	tcp silence
	tcp suspended-host
}

@test "tcp: early data is kept and reported, and so is data that came twice" {
	tcp selective
}

@test "tcp: a peer without scaling or SACK gets neither" {
	tcp plain-peer
}

@test "tcp: our 4 MiB window closes, answers probes, and reopens" {
	tcp full-window
}

@test "tcp: the peer's closed window is probed for as long as it answers" {
	tcp closed-peer-window
}

@test "tcp: three duplicate acknowledgements mend each hole without a timer" {
	tcp repeats
}

@test "tcp: an early FIN waits for the data, which also outlasts a reset" {
	tcp endings
}

@test "tcp: overlapping segments in any order give the bytes that were sent" {
	tcp any-order
	tcp many-holes
}

@test "xpc: a real empty dictionary" {
	need_data
	"$KDT_BUILD/tests/unit/tap_xpc" xpc <"$SHARED_DATA/xpc/empty-dictionary.bin" |
		holds '. == [{size: (24 + 20), flags: 1, id: 0, body: {}}]'
}

@test "xpc: a real launch request" {
	need_data
	"$KDT_BUILD/tests/unit/tap_xpc" xpc <"$SHARED_DATA/xpc/launch-request.bin" |
		holds 'def all_of(key): [.. | objects | select(has(key))[key]];
			.[0] | .size == 24 + 1052 and .flags == 65793 and .id == 1 and (.body | length == 7 and
			.["CoreDevice.featureIdentifier"] == "com.apple.coredevice.feature.launchapplication" and
			all_of("components") == [[348, 1, 0, 0, 0]] and all_of("workingDirectory") == [null] and
			(all_of("platformSpecificOptions")[0].base64 | test("^[^=]{56}$")))'
}

@test "xpc: every type of object" {
	parse xpc "$(message "$(sized 00e00000 0a000000 00100000 00200000 01000000 \
		00300000 feffffffffffffff 00400000 ffffffffffffffff 00500000 000000000000f83f \
		00500000 000000000000f0ff 00700000 00ca9a3b00000000 00800000 02000000 68690000 \
		00900000 04000000 c3a9ff00 00a00000 000102030405060708090a0b0c0d0e0f)")" |
		holds '.[0] | .flags == 257 and .id == 7 and .body == [null, true, -2,
			{integer: "18446744073709551615"}, 1.5, {float: "-inf"}, {unixNanoseconds: 1e9},
			{base64: "aGk="}, "é\ufffd", {uuid: "000102030405060708090a0b0c0d0e0f"}]'
}

@test "xpc: damage is named" {
	while IFS=: read -r problem hex; do
		contains "$(parse xpc "$(message "$hex")" | jq -r .problem)" "$problem"
	done <<-'END'
		unknown type:00b00000
		has no end:00900000 04000000 61626364
		has no end:00900000 00000000
		is cut short:00900000 ffffffff 61626300
		is cut short:00800000 01000000 61
		is cut short:00e00000 08000000 ffffffff 00100000
		is cut short:00f00000 08000000 01000000 61626364
		is cut short:00300000 01000000
	END
	parse xpc 920bb029 01000000 0100100000000000 0000000000000000 |
		holds '.[0].problem | contains("over 1 MiB")'
}

@test "xpc: objects nest 64 deep, and no deeper" {
	nest() {
		for ((level = $1; level > 0; level--)); do
			printf '00e00000 %02x%02x0000 01000000 ' $(((12 * level - 4) % 256)) \
				$(((12 * level - 4) / 256))
		done
		echo 00100000
	}
	parse xpc "$(message "$(nest 64)")" | holds '[.[0].body | paths | length] | max == 64'
	parse xpc "$(message "$(nest 65)")" | holds '.[0].problem | contains("64 deep")'
}

@test "rsd: the opening is that of Apple's client, and settings and pings are answered" {
	local zeros=00000000000000000000000000000000
	local expected="505249202a20485454502f322e300d0a0d0a534d0d0a0d0a
		00000c 04 00 00000000 0003 00000064 0004 00100000  000004 08 00 00000000 000f0001
		000000 01 04 00000001  00002c 00 00 00000001 920bb029 01000000 1400000000000000
		0000000000000000 42371342 05000000 00f00000 04000000 00000000  000000 01 04 00000003
		000018 00 00 00000001 920bb029 01020000 $zeros  000018 00 00 00000003 920bb029 01004000 $zeros
		000000 04 01 00000000  000008 06 01 00000000 0102030405060708"
	same "$(parse rsd "$(frame 04 00 00 000300000064)" "$(frame 04 01 00)" \
		"$(frame 06 00 00 0102030405060708)" "$(frame 06 01 00 0000000000000000)" |
		jq -r .sent)" "${expected//[[:space:]]/}"
}

@test "rsd: the host's introduction is a message with a body of 240 bytes" {
	local shared own
	shared=$(parse rsd | jq -r .sent)
	own=$(parse rsd-own | jq -r .sent)
	own=${own#"$shared"}
	same "${own:0:18}" 000108000000000001
	parse xpc "${own:18}" | holds '.[0] | .size == 24 + 240 and .flags == 257 and .id == 1 and
		(.body | .MessageType == "Handshake" and .MessagingProtocolVersion == 7 and
		.UUID.uuid == "01000000000000000000000000000002" and .Services == {})'
}

@test "rsd: a handshake may span frames, with padding and other frames in between" {
	local hex
	hex=$(handshake | tr -d ' \n')
	parse rsd "$(frame 00 08 01 02 "${hex:0:70}" 0000)" "$(frame 00 00 03 920bb029)" \
		"$(frame 63 00 01 ffff)" "$(frame 00 00 05 ffffffff)" "$(frame 00 00 01 "${hex:70}")" |
		holds '.[0] | .problem == "" and .port == 50338'
}

@test "rsd: a reset stream and frames of the wrong size are named" {
	parse rsd "$(frame 03 00 01 00000008)" | holds '.[0].problem | test("stream 1 with error 8")'
	for hex in "$(frame 03 00 01)" "$(frame 06 00 00 00)" "$(frame 07 00 00 00000000)" \
		"$(frame 04 00 00 00)" "$(frame 00 08 01)" "$(frame 00 08 01 01)"; do
		parse rsd "$hex" | holds '.[0].problem | contains("wrong size")'
	done
}
