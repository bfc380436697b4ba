#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The systemd unit, and what profctl costs to load.

# shellcheck source=selftests/lib/ktap.sh
. "$(dirname "$0")/../lib/ktap.sh"

unit_is_valid()
{
	need systemd-analyze
	sed "s|=/usr/bin/profctl|=$(realpath "$PROFCTL")|" "$selftests/../scripts/kprof.service" \
		>kprof.service
	# It only warns of a setting that it does not know.
	exits 0 systemd-analyze verify --man=no ./kprof.service
	lacks err kprof
}

libcurl_is_not_linked()
{
	exits 0 ldd "$PROFCTL"
	has out libzstd
	lacks out libcurl
}

run_cases unit_is_valid libcurl_is_not_linked
