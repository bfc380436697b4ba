#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# report and diff, on recordings that the cases write themselves. Arguments narrow the cases.

# shellcheck source=selftests/lib/ktap.sh
. "$(dirname "$0")/../lib/ktap.sh"

type python3 &>/dev/null || skip_all "needs python3"
if type npm &>/dev/null; then
	"$selftests/npm.sh" || exit
fi
unset DEBUGINFOD_URLS
PROFCTL=$(realpath "$PROFCTL") PATH=$PATH:/usr/lib/go-1.24/bin:/usr/lib/go-1.19/bin \
	exec python3 -B "$selftests/unit/report/main.py" "$@"
