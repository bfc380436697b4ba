#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The recorder and its sinks, with a file in the module's place. Arguments narrow the cases.

# shellcheck source=selftests/lib/ktap.sh
. "$(dirname "$0")/../lib/ktap.sh"

type python3 &>/dev/null || skip_all "needs python3"
unset DEBUGINFOD_URLS

# Some cases mount file systems, and skip if they may not.
for private in 'unshare --mount' 'unshare --map-root-user --mount' env; do
	$private true 2>/dev/null && break
done
PROFCTL=$(realpath "$PROFCTL") PYTHONPATH=$selftests/unit/report:$selftests/unit/push no_proxy='*' \
	exec $private python3 -B "$selftests/unit/recorder/run.py" "$@"
