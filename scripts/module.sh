#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: [ARCH=arm64] module.sh KERNEL [KBUILD_ARGUMENT...]
#
# Builds kprof.ko, and the test-only modules, for a test kernel into build/KERNEL.
# With WERROR=1 it has W=1 and no debug information, and a warning is an error. Not for the debug
# kernel; nor for the newest, whose headers and compiler may bring new warnings on any day.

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
strict=
if [ "${WERROR-}" = 1 ] && [ "$kernel" != debug ]; then
	[ "$kernel" = newest ] || strict=1
	kbuild+=(KCFLAGS="-g0${strict:+ -Werror}" ${strict:+W=1})
fi
[ "$kernel" != debug ] || kbuild+=(KPROF_DEBUG=1)
[ "$arch" != arm64 ] || kbuild+=(ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-)

# The variables of a calling make mean other things to Kbuild.
unset MAKEFLAGS MAKELEVEL

# sparse, objtool and modpost only warn. What they say of the kernel's headers is not ours to mend.
build()
{
	local output status=0

	if [ -z "$strict" ]; then
		"${kbuild[@]}" "$@" modules
		return
	fi
	output=$("${kbuild[@]}" "$@" modules 2>&1) || status=1
	! grep -vE "^$cache/|^\./(include|arch)/|: note: in included file|^$" <<<"$output" || status=1
	return "$status"
}

mkdir -p "$dir"
exec 9>"$dir/lock"
flock 9

"$top/scripts/mirror.sh" "$dir/src" Kbuild kmod uapi scripts selftests/kmod
build M="$dir/src"
cp -u "$dir/src/kprof.ko" "$dir/"

if [ -e "$top/selftests/kmod/Kbuild" ]; then
	build M="$dir/src/selftests/kmod" KBUILD_EXTRA_SYMBOLS="$dir/src/Module.symvers"
	find "$dir/src/selftests/kmod" -name '*.ko' -exec cp -u -t "$dir" {} +
fi
