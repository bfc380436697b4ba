#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: [KERNEL=6.1] [TESTS='deb source'] run.sh
#
# Installs kprof in guests as a user would, from the packages and from a clone of HEAD. All that
# can be is built on the host beforehand; DKMS compiles in the guest, which takes minutes.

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

cd "$top"
rm -rf "$dir"
mkdir -p "$dir"
for test in ${TESTS:-deb source}; do
	declare -F "prepare_$test" >/dev/null || usage
	"prepare_$test"
	scripts/guest.sh --kernel "$kernel" --no-load --timeout 3600 --append 'slub_debug=-' -- \
		scripts/run-tests.sh "$kernel" "selftests/install/${test}_test.sh" 2>&1 |
		tee -a "$dir/log" || printf '\n#### fail %s: the guest failed\n' "$test" >>"$dir/log"
done
awk -f scripts/tally.awk "$dir/log"
