# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154
#
# Sourced after common.sh: unpacks Debian packages without installing them. apt runs on the host's
# sources but with a state of its own, so this needs no root and works for a foreign architecture.

# apt_set_state DIR
apt_set_state()
{
	apt_state=$1
	apt_options=(
		-c "$top/scripts/apt.conf"
		-o "APT::Architecture=$arch"
		-o "APT::Architectures=$arch"
		-o "APT::Sandbox::User=$(id -un)"
		-o "Dir::Cache=$apt_state"
		-o "Dir::State::Lists=$apt_state/lists"
		-o "Dir::State::status=$apt_state/status"
		-o "Dir::State::extended_states=$apt_state/extended_states"
	)
}

apt_set_state "$cache/apt-$arch"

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

# apt_mirror SUITE: the host's mirror of the archive, main or security, that has SUITE.
apt_mirror()
{
	local own=$host_suite

	[[ $1 != *-security ]] || own+=-security
	# shellcheck disable=SC2016
	apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $own" | sed -n 1p |
		grep . || die "apt has no source for $own, so it knows no mirror for $1"
}

# apt_use SUITE...: from here on apt sees only these suites of Debian, checked against its keys.
# With apt_type=deb-src it sees their source packages instead.
apt_use()
{
	local keys=/usr/share/keyrings/debian-archive-keyring.gpg suite mirror list

	apt_set_state "$cache/apt-$1-$arch${apt_type:+-$apt_type}"
	mkdir -p "$apt_state"
	list=$(mktemp "$apt_state/list.XXXXXX")
	for suite; do
		mirror=$(apt_mirror "$suite")
		echo "${apt_type:-deb} [signed-by=$keys] $mirror $suite main"
	done >"$list"
	# apt reads all the lists again if this file is newer.
	cmp -s "$list" "$apt_state/sources.list" || cp "$list" "$apt_state/sources.list"
	rm "$list"
	apt_options+=(-o "Dir::Etc::SourceList=$apt_state/sources.list" -o Dir::Etc::SourceParts=/dev/null
		-o Dir::Etc::Preferences=/dev/null -o Dir::Etc::PreferencesParts=/dev/null
		-o APT::Default-Release=)
	[[ $1 != *-backports ]] || apt_options+=(-o "APT::Default-Release=$1")
	apt_update
}

# apt_version PACKAGE: nothing if apt does not know it.
apt_version()
{
	apt-cache "${apt_options[@]}" show --no-all-versions "$1" 2>/dev/null |
		sed -n 's/^Version: //p' || true
}

# apt_depends PACKAGE REGEX: the first dependency of PACKAGE that matches.
apt_depends()
{
	apt-cache "${apt_options[@]}" depends "$1" |
		awk -v re="$2" '/Depends:/ && $2 ~ re && !n++ { print $2 } END { exit !n }' ||
		die "apt knows no $1 for $arch: it needs Debian's main and security sources"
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
