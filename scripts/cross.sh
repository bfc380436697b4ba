#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: cross.sh MAKE_ARGUMENT...
#
# Runs make for arm64 in build/arm64, a mirror of the tree. An arm64 guest starts there, and so
# finds its programs where an x86-64 guest finds its own.

# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

[ $# -gt 0 ] || usage
sysroot=$("$top/scripts/sysroot.sh" build)
triple=aarch64-linux-gnu
unset MAKEFLAGS MAKELEVEL

export PKG_CONFIG_SYSROOT_DIR=$sysroot
export PKG_CONFIG_LIBDIR=$sysroot/usr/lib/$triple/pkgconfig:$sysroot/usr/share/pkgconfig

"$top/scripts/mirror.sh" "$top/build/arm64"
exec make -s -j"$(nproc)" -C "$top/build/arm64" ARCH=arm64 CROSS_COMPILE=$triple- AR=$triple-ar \
	CC="$triple-gcc --sysroot=$sysroot" CXX="$triple-g++ --sysroot=$sysroot" "$@"
