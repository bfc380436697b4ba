#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: rounds.sh SEED MINUTES
#
# The part of run.sh that runs in the guest, from the top of the tree.

export KPROF_SEED=$1 KPROF_SECONDS=45
end=$(($2 * 60))

# Thirty minutes give 20 reloads and 200 toggles of a CPU.
KPROF_ROUNDS=$(($2 < 3 ? 2 : $2 * 2 / 3)) scripts/run-tests.sh stress selftests/nomem_test \
	selftests/reload_test.sh
while :; do
	scripts/run-tests.sh "seed-$KPROF_SEED" selftests/race_test
	KPROF_SEED=$((KPROF_SEED + 1))
	((SECONDS < end)) || break
done
scripts/run-tests.sh stress scripts/guest/unload.sh
