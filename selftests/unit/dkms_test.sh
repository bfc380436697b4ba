#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The kernels that dkms.conf has DKMS skip.

# shellcheck source=selftests/lib/ktap.sh
. "$(dirname "$0")/../lib/ktap.sh"

usual='X86_64 PERF_EVENTS TRACEPOINTS CGROUPS SMP STACKTRACE'

# decide RELEASE OPTIONS: reads dkms.conf as DKMS does, and leaves the verdict in ./out.
decide()
{
	mkdir -p include/config
	# shellcheck disable=SC2086
	printf 'CONFIG_%s=y\n' $2 >include/config/auto.conf
	# shellcheck disable=SC2016
	exits 0 env action=build kernelver="$1" kernel_source_dir="$PWD" bash -c '. "$0"
		[[ $BUILD_EXCLUSIVE_KERNEL && ! $kernelver =~ $BUILD_EXCLUSIVE_KERNEL ]] &&
			echo skipped || echo built' "$selftests/../scripts/dkms.conf"
}

# skips RELEASE OPTIONS REASON
skips()
{
	decide "$1" "$2"
	equal "$1" skipped "$(<out)"
	has err "^kprof: skipping Linux .*$3"
}

kernels_from_5_10_on_are_built()
{
	local release

	for release in 5.10.0-32-amd64 5.14.0-570.el9.x86_64 6.1.0-9-amd64 7.3.8+deb13-amd64 10.1.0; do
		decide $release "$usual"
		equal $release built "$(cat out err)"
	done
	decide 6.12.0-arm64 "${usual/X86_64/ARM64} PREEMPT_RCU"
	equal arm64 built "$(cat out err)"
}

the_others_are_skipped_with_the_reason()
{
	skips 4.18.0-553.el8.x86_64 "$usual" 'older than Linux 5.10'
	skips 5.4.0-200-generic "$usual" 'older than Linux 5.10'
	skips 6.1.0-9-rt-amd64 "$usual PREEMPT_RT" PREEMPT_RT
	skips 6.1.0-9-686 "${usual/X86_64/X86_32}" 'neither x86-64 nor arm64'
	skips 6.6.0-tiny "${usual/TRACEPOINTS/}" 'lacks CONFIG_TRACEPOINTS'
}

# A kernel's package runs this, and fails if it does.
debians_autoinstall_passes_over_such_a_kernel()
{
	local dkms

	[ "$EUID" = 0 ] || skip "DKMS needs root"
	need apt-get
	# Unpacked, since installing it would have it act on this machine's kernels.
	dkms=$(bash -c '. "$1/common.sh"; . "$1/apt.sh"; fetch() { apt_update; apt_unpack . dkms; }
		once "$cache/dkms" fetch; echo "$cache/dkms/usr/sbin/dkms"' - "$selftests/../scripts")
	dkms=("$dkms" --dkmstree "$PWD/tree" --sourcetree "$PWD/src" --installtree "$PWD/modules")
	mkdir -p tree src/kprof-1 modules/6.1.0-9-rt/build/include/config
	sed 's/#MODULE_VERSION#/1/' "$selftests/../scripts/dkms.conf" >src/kprof-1/dkms.conf
	touch src/kprof-1/Kbuild
	# shellcheck disable=SC2086
	printf 'CONFIG_%s=y\n' $usual PREEMPT_RT >modules/6.1.0-9-rt/build/include/config/auto.conf

	exits 0 "${dkms[@]}" add kprof/1
	exits 0 "${dkms[@]}" autoinstall -k 6.1.0-9-rt
	has err '^kprof: skipping Linux 6.1.0-9-rt: .*PREEMPT_RT'
}

run_cases kernels_from_5_10_on_are_built the_others_are_skipped_with_the_reason \
	debians_autoinstall_passes_over_such_a_kernel
