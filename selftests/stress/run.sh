#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: [SEED=N] [MINUTES=30] [KERNEL=debug] [CPUS=4] run.sh
#
# Runs the tests of failed allocations and of reloading, then races until the time is up, then
# looks for leaks. The seed fixes each actor's choices, though not how they interleave.

# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"

seed=${SEED:-$RANDOM} minutes=${MINUTES:-30} kernel=${KERNEL:-debug}
log=$top/build/stress.log

[[ $# = 0 && $seed =~ ^[0-9]+$ && $minutes =~ ^[1-9][0-9]*$ ]] || usage
cd "$top"
unset MAKEFLAGS MAKELEVEL
make -s -j"$(nproc)" -C ctl
make -s -j"$(nproc)" -C selftests TESTS='nomem_test race_test'
scripts/module.sh "$kernel"

say "seed $seed, $minutes minutes on the $kernel kernel"
{
	scripts/guest.sh --kernel "$kernel" --cpus "${CPUS:-4}" --mem 4G \
		--timeout $((minutes * 60 + 1800)) -- selftests/stress/rounds.sh "$seed" "$minutes" ||
		printf '\n#### fail the guest failed with seed %s\n' "$seed"
} 2>&1 | tee "$log"
awk -f scripts/tally.awk "$log"
