#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: run-tests.sh LABEL PROGRAM...
#
# Runs programs that print TAP, each in its own directory, between the marks that tally.awk reads.
# The verdict is left to that.

label=$1
shift
limit=${KPROF_TEST_TIMEOUT:-$(sed -n 's/^timeout=//p' "${0%/*}/../selftests/settings")}
export CMOCKA_MESSAGE_OUTPUT=TAP

for program; do
	echo "#### begin $label ${program##*/}"
	SECONDS=0
	(cd "${program%/*}" && exec timeout -k 10 "$limit" "./${program##*/}") </dev/null 2>&1
	printf '\n#### end status %d after %d s\n' "$?" "$SECONDS"
done
