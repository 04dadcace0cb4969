# shellcheck shell=bash
# apt with the system's Debian mirror but lists of its own: no root, and no change to the system.

# private_apt_start FOLDER deb|deb-src [ARCHITECTURE]: fetches the lists, into that folder.
private_apt_start() {
	local port keys=/usr/share/keyrings/debian-archive-keyring.gpg
	mkdir -p "$1"/{lists,archives}/partial
	apt-get indextargets --format "$2 [signed-by=$keys] \$(REPO_URI) \$(RELEASE) main" \
		'Origin: Debian' 'Created-By: Packages' 2>/dev/null | sort -u >"$1/sources.list" || true
	if [ ! -s "$1/sources.list" ]; then
		echo "${0##*/}: this needs Debian's archive; on Debian, run apt-get update first" >&2
		return 1
	fi
	port=${3:-$(dpkg --print-architecture)}
	PRIVATE_APT=$1/apt.conf
	cat >"$PRIVATE_APT" <<-END
		Dir::Etc { SourceList "$1/sources.list"; SourceParts "-"; };
		Dir::State "$1";
		Dir::State::Status "/dev/null";
		Dir::Cache "$1";
		Acquire::Languages "none";
		APT::Sandbox::User "$(id -un)";
		#clear APT::Update;
		APT { Architecture "$port"; Architectures "$port"; };
	END
	private_apt update
}

private_apt() {
	apt-get -qq --config-file "$PRIVATE_APT" "$@"
}
