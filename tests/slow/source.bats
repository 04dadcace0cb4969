#!/usr/bin/env bats
# The last commit, as a user gets it: from a clone, and from the tarball.
load ../helpers/common
load ../helpers/phone
load ../helpers/install

build() {
	make -s -j "$(getconf _NPROCESSORS_ONLN)" "$@"
}

@test "installed from a clone, it does the job with the clone gone" {
	need_git
	git clone --quiet "file://$ROOT" clone
	build -C clone install PREFIX="$PWD/prefix"
	same "$(git -C clone status --porcelain)" ""
	rm -rf clone
	does_its_job "$PWD/prefix"
}

@test "the tarball builds and passes its tests outside git" {
	need_git
	make_built dist PACKAGES="$PWD"
	tar -xzf kdt-*.tar.gz
	# A bats within bats must not find the outer one's variables, or its helpers on the PATH.
	run -0 env -i HOME="$HOME" PATH="${PATH//"$BATS_LIBEXEC:"/}" \
		make -s -j "$(getconf _NPROCESSORS_ONLN)" -C kdt-*/ test
	[[ ${lines[${#lines[@]} - 1]} =~ ^[1-9][0-9]*\ passed,\ 0\ failed ]]
}
