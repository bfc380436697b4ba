#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: [ARCH=arm64] module.sh KERNEL [KBUILD_ARGUMENT...]
#
# Builds kprof.ko, and the test-only modules, for a test kernel into build/KERNEL.

# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

[ $# -ge 1 ] || usage
kernel=$1
shift

dir=${KPROF_MODULE_DIR:-$top/build/$prefix$kernel}
kdir=$("$top/scripts/kernel.sh" "$kernel")
PATH=$kdir/host/usr/bin:$PATH
# No test reads BTF, so no pahole is needed.
# shellcheck disable=SC2016
kbuild=(make -s -C "$kdir/build" -j"$(nproc)" CONFIG_DEBUG_INFO_BTF_MODULES=
	'PAHOLE_VERSION=$(CONFIG_PAHOLE_VERSION)' "$@")
[ "$kernel" != debug ] || kbuild+=(KPROF_DEBUG=1)
[ "$arch" != arm64 ] || kbuild+=(ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-)

# The variables of a calling make mean other things to Kbuild.
unset MAKEFLAGS MAKELEVEL

mkdir -p "$dir"
exec 9>"$dir/lock"
flock 9

"$top/scripts/mirror.sh" "$dir/src" Kbuild kmod uapi scripts selftests/kmod
"${kbuild[@]}" M="$dir/src" modules
cp "$dir/src/kprof.ko" "$dir/"

if [ -e "$top/selftests/kmod/Kbuild" ]; then
	"${kbuild[@]}" M="$dir/src/selftests/kmod" KBUILD_EXTRA_SYMBOLS="$dir/src/Module.symvers" modules
	find "$dir/src/selftests/kmod" -name '*.ko' -exec cp -t "$dir" {} +
fi
