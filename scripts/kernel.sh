#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: [ARCH=arm64] kernel.sh 5.10|6.1|6.12|newest|debug|tools|busybox|exports-KERNEL
#
# Puts a test kernel in the cache, unless it is there, and prints its directory. That holds
# build/ (a KDIR), vmlinuz, lib/modules/ and, unless it is the host's, the kernel's compiler in
# host/usr/bin. "newest" is the latest in Debian's backports or unstable. "tools" is checkpatch and
# the kselftest framework; "busybox" is for the initramfs; "exports-5.10" and "exports-newest" have
# the symbols that Debian exports and upstream does not. Nothing is installed.
# To move to a newer release, delete the directory.

# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=scripts/apt.sh
. "$top/scripts/apt.sh"

bookworm=(bookworm bookworm-security)

# unpack_source [MEMBER...]: Debian's 6.12 source, into the current directory.
unpack_source()
{
	apt_use "${bookworm[@]}"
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
	apt_use "${bookworm[@]}"
	apt_unpack . busybox-static
}

# wrap_programs DIR...: has their programs run with the libraries in host/, which takes no chroot.
wrap_programs()
{
	local libraries loader file

	libraries=$(dirname "$PWD"/host/usr/lib/*/libc.so.6)
	loader=$(find "$libraries" -maxdepth 1 -name 'ld-linux*')
	find "$@" -type f -perm -100 ! -name '*.so' ! -name '*.so.*' | while read -r file; do
		cmp -s -n 4 "$file" "$loader" || continue
		mv "$file" "$file.elf"
		printf '#!/bin/sh\nexec %s --library-path %s %s "$@"\n' \
			"${loader@Q}" "${libraries@Q}" "'$PWD/$file.elf'" >"$file"
		chmod +x "$file"
		# Debian's modpost and objtool run a program whose name begins with their own.
		[[ $file != *.real-* ]] || ln -s "${file##*/}" "${file/.real-/.elf.real-}"
	done
}

# fetch_host_tools KBUILD SUITE...: Kbuild's helpers and the compiler run on the host, whatever the
# kernel is for.
fetch_host_tools()
{
	local kbuild=$1 target=x86-64 gcc libraries closure

	shift
	[ "$arch" != arm64 ] || target=aarch64
	gcc=$(sed -n 's/^CONFIG_GCC_VERSION=\(.*\)....$/gcc-\1/p' build/.config)
	arch=$(dpkg --print-architecture) apt_use "$@"
	apt_unpack . "$kbuild"
	[ "$1" != "$host_suite" ] || return 0

	# Before Debian 13 a native compiler's package does not name its target.
	[ -z "$(apt_version "$gcc-$target-linux-gnu")" ] || gcc+=-$target-linux-gnu
	libraries=$(apt-cache "${apt_options[@]}" depends "$kbuild" | awk '/Depends: lib/ { print $2 }')
	# shellcheck disable=SC2086
	closure=$(apt_closure "$gcc" $libraries | grep -E '^(z?lib|gcc|cpp|binutils)' |
		grep -v 'san[0-9]*$')
	mkdir -p host/usr/lib
	ln -s usr/lib host/lib
	# shellcheck disable=SC2086
	apt_unpack host $closure
	rm -rf host/usr/share
	mkdir -p host/usr/libexec
	wrap_programs host/usr/{bin,lib/gcc*,libexec} usr/lib/linux-kbuild-*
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

# fetch_stock METAPACKAGE SUITE...
fetch_stock()
{
	local headers common kbuild release image

	apt_use "${@:2}"
	headers=$(apt_depends "$1" '^linux-headers-')
	common=$(apt_depends "$headers" '-common$')
	kbuild=$(apt_depends "$headers" '^linux-kbuild-')
	release=${headers#linux-headers-}
	image=("linux-image-$release")
	[ -z "$(apt_version "linux-binary-$release")" ] || image=(linux-{base,binary,modules}-"$release")

	say "fetching Linux $release"
	echo "$2" >suite
	mkdir -p usr/lib
	ln -s usr/lib lib
	apt_unpack . "$headers" "$common" "${image[@]}"
	ln -s "usr/src/$headers" build
	ln -s "$(find boot "usr/lib/modules/$release" -maxdepth 1 -type f -name 'vmlinuz*' -print -quit \
		2>/dev/null)" vmlinuz
	fetch_host_tools "$kbuild" "${@:2}"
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

# Backports can be ahead of unstable. Experimental has release candidates, and is left out.
fetch_newest()
{
	local suites version best newest=0

	for suites in 'stable-backports stable' unstable; do
		# shellcheck disable=SC2086
		apt_use $suites
		version=$(apt_version "linux-headers-$arch")
		if [ -n "$version" ] && dpkg --compare-versions "$version" gt "$newest"; then
			newest=$version best=$suites
		fi
	done
	[ "$newest" != 0 ] || die "the mirror has a kernel in neither stable-backports nor unstable"
	# shellcheck disable=SC2086
	fetch_stock "linux-headers-$arch" $best
}

# fetch_exports KERNEL_DIR
fetch_exports()
{
	local apt_type=deb-src

	apt_use "$(<"$1/suite")"
	apt-get "${apt_options[@]}" -qq source --only-source --diff-only linux
	tar -xOf linux_*.debian.tar.xz debian/patches |
		sed -n 's/^+EXPORT_[A-Z_]*SYMBOL[A-Z_]*(\([a-z_0-9]*\).*/\1/p' | sort -u >symbols
	rm linux_*
	[ -s symbols ] || die "Debian's patches export nothing, which they always have"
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
5.10)
	once "$dir" fetch_stock "linux-headers-$arch" bullseye
	;;
6.1)
	once "$dir" fetch_stock "linux-headers-$arch" "${bookworm[@]}"
	;;
6.12)
	once "$dir" fetch_stock "linux-headers-6.12-$arch" "${bookworm[@]}"
	;;
newest)
	once "$dir" fetch_newest
	;;
exports-5.10 | exports-newest)
	kernel=$("$0" "${1#exports-}")
	dir=$kernel/exports
	once "$dir" fetch_exports "$kernel"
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
