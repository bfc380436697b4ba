#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: [ARCH=arm64] qemu.sh
#
# Unpacks QEMU from Debian 12's backports into the cache, unless it is there, and prints its
# directory. Debian's own QEMU 7.2 supplies the libraries, but cannot run the guests: it may keep
# a stale translation of code that another CPU patches, as Linux does for every tracepoint, and
# the guest then dies of an int3. QEMU 8.1 mended that, in commit deba78709ae8. A later Debian's own
# QEMU will do.

# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

if [ "$host_suite" != bookworm ]; then
	echo /
	exit
fi

dir=$cache/${prefix}qemu
emulator=qemu-system-x86
[ "$arch" != arm64 ] || emulator=qemu-system-arm

arch=$(dpkg --print-architecture)
# shellcheck source=scripts/apt.sh
. "$top/scripts/apt.sh"

fetch()
{
	say "fetching $emulator"
	apt_use bookworm-backports
	apt_unpack . "$emulator" qemu-system-data seabios
	cp usr/share/seabios/bios-256k.bin usr/share/qemu/
}

once "$dir" fetch
echo "$dir"
