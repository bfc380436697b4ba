#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: [ARCH=arm64] kernel.sh 6.1|6.12|debug|tools|busybox
#
# Puts a test kernel in the cache, unless it is there, and prints its directory. That holds
# build/ (a KDIR), vmlinuz and lib/modules/. "tools" is checkpatch and the kselftest framework;
# "busybox" is for the initramfs. Nothing is installed.
# To move to a newer point release, delete the directory.

# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=scripts/apt.sh
. "$top/scripts/apt.sh"

# unpack_source [MEMBER...]: Debian's 6.12 source, into the current directory.
unpack_source()
{
	apt_update
	apt_unpack package linux-source-6.12
	xz -T0 -dc package/usr/src/linux-source-6.12.tar.xz |
		tar -x --strip-components=1 "${@/#/linux-source-6.12/}"
	rm -r package
}

fetch_tools()
{
	say "fetching checkpatch and kselftest"
	unpack_source scripts/{checkpatch.pl,const_structs.checkpatch,spelling.txt} \
		tools/testing/selftests/{kselftest,kselftest.h,kselftest_harness.h,lib.mk}
}

fetch_busybox()
{
	apt_update
	apt_unpack . busybox-static
}

# Kbuild's helper programs run on the host, whatever the kernel is for.
fetch_kbuild()
{
	ARCH=$(dpkg --print-architecture) bash -c \
		'. "$1/common.sh"; . "$1/apt.sh"; apt_update; apt_unpack . "$2"' \
		"$0" "$top/scripts" "$1"
}

# An emulated CPU takes seconds to undo xz, so boot such a kernel unpacked, by its PVH entry. That
# skips address randomisation, which the other kernels keep.
unpack_image()
{
	local sectors offset

	grep -qx CONFIG_KERNEL_XZ=y build/.config && grep -qx CONFIG_PVH=y build/.config || return 0
	# setup_sects and payload_offset of the x86 boot protocol.
	sectors=$(od -An -tu1 -j $((0x1f1)) -N1 vmlinuz)
	offset=$(od -An -tu4 -j $((0x248)) -N4 vmlinuz)
	xz -dc --single-stream <(tail -c +$(((sectors + 1) * 512 + offset + 1)) vmlinuz) >boot/vmlinux
	ln -sf boot/vmlinux vmlinuz
}

# fetch_stock METAPACKAGE
fetch_stock()
{
	local headers common kbuild release

	apt_update
	headers=$(apt_depends "$1" '^linux-headers-')
	common=$(apt_depends "$headers" '-common$')
	kbuild=$(apt_depends "$headers" '^linux-kbuild-')
	release=${headers#linux-headers-}

	say "fetching Linux $release"
	mkdir -p usr/lib
	ln -s usr/lib lib
	apt_unpack . "$headers" "$common" "linux-image-$release"
	fetch_kbuild "$kbuild"
	ln -s "usr/src/$headers" build
	ln -s "boot/vmlinuz-$release" vmlinuz
	ln -sfn "$PWD/build" "lib/modules/$release/build"
	sed -i "s,/usr/src/,$PWD&," build/Makefile
	unpack_image

	# With a vmlinux here Kbuild would want pahole, for BTF that no test reads.
	rm -f build/vmlinux

	# The guest has no hardware for these, and they are most of depmod's work.
	find "lib/modules/$release/kernel/"{drivers,sound} -type f \
		! -path '*/drivers/block/*' ! -path '*/drivers/virtio/*' \
		! -name 'dummy.ko*' ! -name 'veth.ko*' -delete
	depmod -b . "$release"
}

# The build directory is kept, so a change to debug.config costs only what it touches.
build_debug()
{
	local config=$top/scripts/debug.config
	local make=(env -u MAKEFLAGS -u ARCH make -s -C "$cache/src" O="$dir/build")

	if cmp -s "$config" "$dir/config"; then
		return
	fi
	once "$cache/src" unpack_source

	say "building the debug kernel, which takes up to an hour of CPU time"
	"${make[@]}" KCONFIG_ALLCONFIG="$config" allnoconfig
	if grep ^CONFIG_ "$config" | grep -vxFf "$dir/build/.config"; then
		die "Kconfig dropped the options above: add what they depend on to $config"
	fi
	# The checks unwind the stack at every allocation, which is slow if that is checked too.
	"${make[@]}" -j"$(nproc)" {KASAN,UBSAN}_SANITIZE_{unwind_orc,extable}.o=n bzImage modules
	"${make[@]}" INSTALL_MOD_PATH="$dir" modules_install
	cp "$dir/build/arch/x86/boot/bzImage" "$dir/vmlinuz"
	cp "$config" "$dir/config"
}

[ $# = 1 ] || usage
dir=$cache/$prefix$1

case $1 in
6.1)
	once "$dir" fetch_stock "linux-headers-$arch"
	;;
6.12)
	once "$dir" fetch_stock "linux-headers-6.12-$arch"
	;;
debug)
	[ "$arch" = amd64 ] || die "the debug kernel is for x86-64 only"
	(flock 9 && build_debug >&2) 9>"$dir.lock"
	;;
tools)
	dir=$cache/tools
	once "$dir" fetch_tools
	;;
busybox)
	once "$dir" fetch_busybox
	;;
*)
	usage
	;;
esac
echo "$dir"
