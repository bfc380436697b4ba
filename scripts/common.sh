# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
#
# Sourced by the scripts that run on the host: where things are, and for which architecture.

set -euo pipefail

top=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
cache=$(realpath -m "${KPROF_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/kprof}")
mkdir -p "$cache"

host_suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)

# An ordinary user's PATH lacks depmod and modprobe.
PATH=$PATH:/usr/sbin:/sbin

say()
{
	echo "${0##*/}: $*" >&2
}

die()
{
	say "$@"
	exit 1
}

# Prints the comment that opens the running script.
usage()
{
	sed -n '4,/^$/s/^# \?//p' "$0" >&2
	exit 2
}

# $prefix starts the names of an architecture's directories, in the cache and in build/.
case ${ARCH:-x86_64} in
x86_64 | x86 | amd64) arch=amd64 prefix= ;;
arm64 | aarch64) arch=arm64 prefix=arm64- ;;
*) die "ARCH=$ARCH is not supported: use x86_64 or arm64" ;;
esac

# sources [PATH...]: the files of the tree that no build made, relative to $top.
sources()
{
	local git=(git -C "$top" -c "safe.directory=$top") file

	# An unpacked archive has .gitignore too, and an empty repository lets git apply it.
	if [ ! -e "$top/.git" ]; then
		once "$cache/empty.git" git init -q --bare .
		git+=(--git-dir="$cache/empty.git" --work-tree="$top")
	fi
	"${git[@]}" ls-files --cached --others --exclude-standard -- "$@" | while read -r file; do
		[ ! -e "$top/$file" ] || echo "$file"
	done
}

# packages GROUP...: their Debian packages, one a line.
packages()
{
	local group

	for group; do
		awk -v group="$group" '$1 == group { for (i = 2; i <= NF; i++) print $i; n++ }
			END { exit !n }' "$top/scripts/packages.txt" ||
			die "there is no group $group in scripts/packages.txt"
	done | sort -u
}

# once DIR COMMAND...: fills DIR by COMMAND, unless an earlier run got to the end.
once()
{
	local dir=$1

	shift
	[ ! -e "$dir/.done" ] || return 0
	(
		flock 9
		[ ! -e "$dir/.done" ] || exit 0
		rm -rf "$dir"
		mkdir -p "$dir"
		cd "$dir"
		"$@" >&2
		touch "$dir/.done"
	) 9>"$dir.lock"
}
