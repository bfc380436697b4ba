#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: [KERNEL=6.1] [TESTS='deb source service'] run.sh
#
# Installs kprof in guests as a user would, from the packages and from a clone of HEAD, and runs
# the service. All that can be is built on the host beforehand; for "deb", DKMS compiles in the
# guest, which takes minutes.

# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"
# shellcheck source=scripts/apt.sh
. "$top/scripts/apt.sh"

kernel=${KERNEL:-6.1}
dir=$top/build/install
export KPROF_TEST_TIMEOUT=3000
unset MAKEFLAGS MAKELEVEL

prepare_deb()
{
	make -s deb
	# Not installed on the host, where it would hook itself into kernel upgrades.
	apt_update
	(cd "$dir" && apt-get "${apt_options[@]}" -qq download dkms)
}

prepare_source()
{
	git clone -q "$top" "$dir/clone"
	make -s -j"$(nproc)" -C "$dir/clone" KDIR="$(scripts/kernel.sh "$kernel")/build"
	make -s -j"$(nproc)" -C "$dir/clone/ctl" O="$dir/minimal" WITH_CURL=0 WITH_CURSES=0
}

prepare_service()
{
	local built=selftests/names/build to=$dir/service

	make -s deb
	scripts/module.sh "$kernel"
	make -s -C selftests/names build/fp build/stripped
	mkdir -p "$to/app/.debug" "$to/served"
	objcopy --only-keep-debug $built/fp "$to/app/.debug/chain.debug"
	objcopy --strip-all --add-gnu-debuglink="$to/app/.debug/chain.debug" $built/fp "$to/app/chain"
	cp $built/stripped "$to"
	cp -r $built/buildid "$to/served"
	/usr/bin/python3 -B selftests/install/bundles.py scripts/kprof-daemonset.yaml "$to"
	options+=(--systemd)
}

cd "$top"
rm -rf "$dir"
mkdir -p "$dir"
for test in ${TESTS:-deb source service}; do
	declare -F "prepare_$test" >/dev/null || usage
	options=(--kernel "$kernel" --no-load --timeout 3600 --append 'slub_debug=-')
	"prepare_$test"
	scripts/guest.sh "${options[@]}" -- \
		scripts/run-tests.sh "$kernel" "selftests/install/${test}_test.sh" 2>&1 |
		tee -a "$dir/log" || printf '\n#### fail %s: the guest failed\n' "$test" >>"$dir/log"
done
awk -f scripts/tally.awk "$dir/log"
