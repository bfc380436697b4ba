#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# --push, against stand-ins for Pyroscope, whose stored profiles Go's pprof reads, and for OTLP.

# shellcheck source=selftests/lib/ktap.sh
. "$(dirname "$0")/../lib/ktap.sh"

go=$(PATH=$PATH:/usr/lib/go-1.24/bin:/usr/lib/go-1.19/bin type -P go) ||
	skip_all "needs go, for its pprof"
type openssl python3 &>/dev/null || skip_all "needs openssl and python3"
pprof=$("$go" tool -n pprof)

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" && PYTHONPATH=$selftests/unit/report python3 -B "$selftests/unit/push/cases.py" "$pprof"
