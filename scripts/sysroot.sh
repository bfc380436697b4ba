#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: sysroot.sh build|guest
#
# Unpacks an arm64 Debian into the cache, unless it is there, and prints its directory: "build" has
# the libraries to cross-compile against, "guest" is the root of an arm64 guest.

ARCH=arm64
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=scripts/apt.sh
. "$top/scripts/apt.sh"

# unpack PACKAGE...: no maintainer script runs, so what they would make is made here.
unpack()
{
	local closure name link

	say "unpacking an arm64 root"
	apt_update
	closure=$(apt_closure "$@")
	for name in bin lib sbin; do
		mkdir -p "usr/$name"
		ln -s "usr/$name" "$name"
	done
	# shellcheck disable=SC2086
	apt_unpack . $closure

	# The linker would follow these out to the host's libraries.
	find usr/lib -lname '/*' | while read -r link; do
		ln -sfnr ".$(readlink "$link")" "$link"
	done
	if [ -e usr/share/base-passwd ]; then
		cp usr/share/base-passwd/passwd.master etc/passwd
		cp usr/share/base-passwd/group.master etc/group
		echo '127.0.0.1 localhost guest' >etc/hosts
		ln -s ../lib/jvm/default-java/bin/java usr/bin/java
		ln -s mawk usr/bin/awk
		ln -s which.debianutils usr/bin/which
	fi
}

mapfile -t packages < <(packages build test | cut -d'|' -f1 | grep -e '^lib.*-dev$' -e '^zlib')
case ${1-} in
build) ;;
guest) mapfile -t -O ${#packages[@]} packages < <(packages arm64-root) ;;
*) usage ;;
esac

# The name changes with the list, so that a new dependency is not missed.
dir=$cache/arm64-$1-$(cksum <<<"${packages[*]}" | cut -d' ' -f1)
once "$dir" unpack "${packages[@]}"
echo "$dir"
