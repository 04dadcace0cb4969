#!/usr/bin/env bats
# --image and --sign-url. The phone, its signer and kdt-tap share a network with nothing else in it.
# shellcheck disable=SC2016,SC2154 # jq's variables, and those of bats

load ../helpers/common
load ../helpers/phone
load ../helpers/tap
load ../helpers/tunnel

unset http_proxy HTTP_PROXY no_proxy NO_PROXY

# bare_phone [SWITCH...]: one with no image. TAP_THERE is then kdt-tap in its network.
bare_phone() {
	phone_start_apart --speed 20 --daemons 0 --no-image --signer ok "$@"
	TAP_THERE=(beside_phone kdt-tap --sign-url "$(<"$PHONE_DIR/signer")")
}

# The same as iOS 17, reached with no usbmuxd and no TUN device.
tunnelled_phone() {
	bare_phone --ios 17.0 --outside rsd "$@"
	TAP_THERE+=(--rsd "$(<"$PHONE_DIR/rsd1")")
}

# mounts FOLDER
mounts() {
	phone_send image unmounted
	("${TAP_THERE[@]}" --image "$1" -s gpu -d 0.01) | holds '.[-1].reason == "done"'
}

# refuses KIND TEXT [FOLDER]
refuses() {
	run -4 --separate-stderr "${TAP_THERE[@]}" --image "${3:-$PHONE_DIR/image}"
	ends_with "$1" "$2"
	contains "$stderr" "$2"
}

# mount_log: each try to mount, and each signing request, in order.
mount_log() {
	jq -sc 'map(if .event == "signer" then "sign" elif .request == "MountImage" then .error // "mounted"
		else empty end)' "$PHONE_DIR/log.ndjson"
}

@test "iOS 16 with no image is measured by one command, and nobody is asked to sign" {
	bare_phone
	launches_truly "${TAP_THERE[@]}" --image "$PHONE_DIR/image"
	launches_truly "${TAP_THERE[@]}" --image "$PHONE_DIR/image"
	same "$(mount_log)" '["mounted"]'
}

@test "so is iOS 26, with a cached ticket, with none and with a stale one" {
	need_tun
	for case in 'cached=["mounted"]' 'none=["sign","mounted"]' \
		'stale=["ImageMountFailed","sign","mounted"]'; do
		bare_phone --ios 26 --ticket "${case%=*}"
		launches_truly "${TAP_THERE[@]}" --image "$PHONE_DIR/image"
		same "$(mount_log)" "${case#*=}"
	done
	holds 'map(select(.event == "signer"))[0] | .method == "POST" and .ecid == 1 and
		.target == "/TSS/controller?action=2" and .userAgent == "InetURL/1.0" and
		.type == "text/xml; charset=\"utf-8\""' <"$PHONE_DIR/log.ndjson"
}

@test "up to iOS 16 the image is found as each tool keeps it, or that of an earlier release" {
	bare_phone
	local support=Contents/Developer/Platforms/iPhoneOS.platform/DeviceSupport
	for case in "a [1]*=." b=16.7 "c=16.4 (20E247)" d=devimages/16.0 "e=Xcode.app/$support/16.7"; do
		mkdir -p "${case%=*}/${case#*=}" "${case%=*}/15.7" "${case%=*}/16.8"
		cp "$PHONE_DIR"/image/16.7/* "${case%=*}/${case#*=}"
		echo other | tee "${case%=*}"/{15.7,16.8}/DeveloperDiskImage.dmg{,.signature} >/dev/null
		mounts "${case%=*}"
	done
	mounts e/Xcode.app
}

@test "from iOS 17 too, through a tunnel's shims, and the phone's ticket serves from then on" {
	tunnelled_phone --signer chunked
	local restore=$PHONE_DIR/image/Restore
	mkdir -p xcode/iOS_DDI go/devimages/ddi-{1,2} py/Xcode_iOS_DDI_Personalized upstream
	cp -R "$restore" xcode/iOS_DDI
	cp -R "$restore" go/devimages/ddi-1
	cp -R "$restore" go/devimages/ddi-2
	sed 's/0x8110/0x8101/' "$restore/BuildManifest.plist" >go/devimages/ddi-1/Restore/BuildManifest.plist
	for case in py/Xcode_iOS_DDI_Personalized=Image.trustcache upstream=Image.dmg.trustcache; do
		{ printf '\357\273\277' && sed $'s/$/\r/' "$restore/BuildManifest.plist"; } \
			>"${case%=*}/BuildManifest.plist"
		cp "$restore"/022-00002-001.dmg "${case%=*}/Image.dmg"
		cp "$restore"/Firmware/* "${case%=*}/${case#*=}"
	done
	for folder in "$restore" xcode xcode/iOS_DDI go go/devimages py upstream; do
		mounts "$folder"
	done
	same "$(phone_count '.event == "signer"')" 1
	same "$(phone_count '.event == "mux"')" 0
}

@test "with no --sign-url the request is for Apple's server, by way of http_proxy" {
	tunnelled_phone
	(http_proxy=$(<"$PHONE_DIR/signer") beside_phone kdt-tap --rsd "$(<"$PHONE_DIR/rsd1")" \
		--image "$PHONE_DIR/image" --check -s gpu) | holds 'any(.[]; .step == "mount") and all(.[]; .ok)'
	same "$(phone_count '.target // "" | test("^http://gs.apple.com(:80)?/TSS/controller.action=2$")')" 1
}

@test "up to iOS 16 a wrong image and a locked phone each have their message" {
	bare_phone
	cp -R "$PHONE_DIR/image" mine
	phone_send lock
	refuses locked "unlock it"
	phone_send unlock
	echo damage >>mine/16.7/DeveloperDiskImage.dmg
	refuses wrong-image "Failed to verify the image's signature" mine
	rm mine/16.7/*.signature
	refuses wrong-image "DeveloperDiskImage.dmg.signature: No such file" mine
	mv mine/16.7 mine/15.7
	refuses wrong-image "mine holds no DeveloperDiskImage.dmg for iOS 16.7" mine
}

@test "so they have from iOS 17, and the signer hears nothing of them" {
	tunnelled_phone
	phone_send lock
	refuses locked "unlock it"
	phone_send unlock
	cp -R "$PHONE_DIR/image/Restore" mine
	echo damage >>mine/022-00002-001.dmg
	refuses wrong-image "022-00002-001.dmg is damaged or of another image" mine
	rm -r mine/Firmware
	refuses wrong-image "trustcache, which is not beside it" mine
	sed 's/0x8110/0x8101/' "$PHONE_DIR/image/Restore/BuildManifest.plist" >mine/BuildManifest.plist
	refuses wrong-image "does not list this model (board 0x18, chip 0x8110)" mine
	awk 'BEGIN { print "<plist>"; for (i = 0; i < 500000; i++) print "<array>" }' >mine/BuildManifest.plist
	refuses wrong-image "is no property list" mine
	refuses wrong-image "holds no BuildManifest.plist" .
	same "$(mount_log)" '[]'
}

@test "a signer that refuses or answers nonsense is asked once, and has its own message" {
	tunnelled_phone
	local asked=0
	for case in "refuse=refused with status 94 (This device isn't eligible" \
		'nonsense=\xef this is no protocol at all \xff' 'html=holds no ticket ("<html>Log in first' \
		'no-ticket=holds no ticket' 'flood=over 64 KiB' 'unavailable=503' \
		'redirect=no good HTTP answer' 'hang-up=no good HTTP answer' 'not-http=no good HTTP answer'; do
		phone_send signer "${case%%=*}"
		refuses signing "${case#*=}"
		asked=$((asked + 1))
	done
	same "$(phone_count '.event == "signer"')" "$asked"
	phone_send signer bad-ticket
	refuses wrong-image "with a new ticket"
	TAP_THERE+=(--sign-url http://127.0.0.1:9)
	refuses signing "cannot be reached (Connection refused)"
}

@test "a signal ends the wait for a signer" {
	tunnelled_phone --signer stall
	"${TAP_THERE[@]}" --image "$PHONE_DIR/image" >capture 3>&- &
	TAP=$!
	phone_wait_log '.event == "signer"'
	kill -TERM "$TAP"
	tap_exits 0
	holds 'map(.type) == ["capture", "end"] and .[1].reason == "stopped"' <capture
}

@test "--check names neither the user's folder nor their servers" {
	bare_phone --ios 17.0 --outside rsd --signer refuse
	local port signer
	port=$(sed 's/.*://' "$PHONE_DIR/rsd1") signer=$(<"$PHONE_DIR/signer")
	mkdir -p zoe/images
	HOME=$PWD/zoe run -4 "${TAP_THERE[@]}" --check --rsd "[::1]:$port" --image "$PWD/zoe/images"
	contains "$output" " ~/images holds no"
	lacks "$output" zoe
	HOME=$PWD/zoe/ run -4 "${TAP_THERE[@]}" --check --rsd "[::1]:$port" --image "$PWD/zoe/images"
	lacks "$output" zoe
	USBMUXD_SOCKET_ADDRESS=localhost:9 run -4 beside_phone kdt-tap --check
	contains "$output" "no list of phones at <address>"
	lacks "$output" localhost
	run -4 "${TAP_THERE[@]}" --check --rsd "[::1]:$port" --image "$PHONE_DIR/image"
	contains "$output" "the signer at <URL> refused"
	lacks "$output" "$signer"
	for option in --rsd --tunneld; do
		run -4 beside_phone kdt-tap --check "$option" localhost:9
		contains "$output" "<address>"
		lacks "$output" localhost
	done
}

# image_of BUILD [other]: a folder as go-ios keeps it. Nobody signs the other image.
image_of() {
	mkdir -p devimages
	cp -R "$PHONE_DIR/image" "devimages/ddi-$1"
	python3 - "devimages/ddi-$1/Restore" "$@" <<-'EOF'
		import hashlib, pathlib, plistlib, sys
		folder, build, *other = sys.argv[1:]
		path = pathlib.Path(folder, "BuildManifest.plist")
		manifest = {**plistlib.loads(path.read_bytes()), "ProductBuildVersion": build}
		if other:
		    entry = manifest["BuildIdentities"][-1]["Manifest"]["PersonalizedDMG"]
		    pathlib.Path(folder, entry["Info"]["Path"]).write_text(build)
		    entry["Digest"] = hashlib.sha384(build.encode()).digest()
		path.write_bytes(plistlib.dumps(manifest))
	EOF
}

@test "of several images that fit, it is the newest, unless the phone has a ticket for another" {
	tunnelled_phone --ticket none
	image_of 17E202
	for build in 9C40 17B55 17E5179g; do image_of $build other; done
	mounts devimages
	image_of 18A1 other
	mounts devimages
	same "$(mount_log)" '["sign","mounted","mounted"]'
}
