# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154
#
# Sourced after common.sh: unpacks Debian packages without installing them. apt runs on the host's
# sources but with a state of its own, so this needs no root and works for a foreign architecture.

apt_state=$cache/apt-$arch
apt_options=(
	-o "APT::Architecture=$arch"
	-o "APT::Architectures=$arch"
	-o "APT::Sandbox::User=$(id -un)"
	-o "Dir::Cache=$apt_state"
	-o "Dir::State::Lists=$apt_state/lists"
	-o "Dir::State::status=$apt_state/status"
	-o "Dir::State::extended_states=$apt_state/extended_states"
	-o Dir::Cache::pkgcache=pkgcache.bin
	-o Acquire::Languages=none
	-o Acquire::Retries=3
)

# The archive drops superseded packages, so the lists must be recent.
apt_update()
{
	mkdir -p "$apt_state/lists/partial" "$apt_state/archives/partial"
	(
		flock 9
		[ -z "$(find "$apt_state" -maxdepth 1 -name updated -mmin -60)" ] || exit 0
		: >"$apt_state/status"
		apt-get "${apt_options[@]}" -qq update ||
			say "some package lists could not be fetched; trying the rest"
		touch "$apt_state/updated"
	) 9>"$apt_state.lock"
}

# From here on apt sees only Debian 12's backports, at the mirror that the host uses.
apt_use_backports()
{
	local mirror list=$cache/backports.list

	# shellcheck disable=SC2016
	mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Release: bookworm' |
		sed -n 1p)
	[ -n "$mirror" ] || die "apt has no source for bookworm, whose backports are needed"
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror" \
		bookworm-backports main >"$list"
	apt_options=("${apt_options[@]/"$apt_state"/$cache/apt-backports}"
		-o "Dir::Etc::SourceList=$list" -o Dir::Etc::SourceParts=/dev/null)
	apt_state=$cache/apt-backports
	apt_update
}

# apt_depends PACKAGE REGEX: the first dependency of PACKAGE that matches.
apt_depends()
{
	apt-cache "${apt_options[@]}" depends "$1" |
		awk -v re="$2" '/Depends:/ && $2 ~ re && !n++ { print $2 } END { exit !n }' ||
		die "apt knows no $1 for $arch: it needs Debian 12's main and security sources"
}

# apt_closure PACKAGE...: the packages, with all that they need on an empty system.
apt_closure()
{
	apt-get "${apt_options[@]}" --simulate --no-install-recommends install "$@" |
		awk '$1 == "Inst" { print $2 }'
}

# apt_unpack DIR PACKAGE...
apt_unpack()
{
	local dir=$1 debs deb

	shift
	debs=$(mktemp -d "$apt_state/debs.XXXXXX")
	(cd "$debs" && apt-get "${apt_options[@]}" -qq download "$@")
	mkdir -p "$dir"
	for deb in "$debs"/*.deb; do
		dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink -C "$dir"
	done
	rm -r "$debs"
}
