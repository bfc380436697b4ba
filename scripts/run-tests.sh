#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: run-tests.sh [-jN] LABEL PROGRAM...
#
# Runs programs that print TAP, each in its own directory, between the marks that tally.awk reads.
# The verdict is left to that. With -j, N run at a time, and each one's output is held until it has
# ended and those before it have been printed.

jobs=1
if [[ $1 = -j* ]]; then
	jobs=${1#-j}
	shift
fi
label=$1
shift
limit=${KPROF_TEST_TIMEOUT:-$(sed -n 's/^timeout=//p' "${0%/*}/../selftests/settings")}
export CMOCKA_MESSAGE_OUTPUT=TAP

if ((jobs > 1 && $# > 1)); then
	held=$(mktemp -d)
	trap 'rm -rf "$held"' EXIT
	ended=() next=1
	# Not by "&", which would have the programs ignore SIGINT.
	# shellcheck disable=SC2016
	for ((i = 1; i <= $#; i++)); do
		printf '%s\0' "$i" "${!i}"
	done | xargs -0 -n2 -P "$jobs" sh -c '"$0" "$1" "$4" >"$2/$3"; echo "$3"' "$0" "$label" "$held" |
		while read -r i; do
			ended[i]=1
			for (( ; ended[next]; next++)); do
				cat "$held/$next"
				rm "$held/$next"
			done
		done
	[ "${PIPESTATUS[*]}" = '0 0 0' ] || echo "#### fail $label: not every program was run"
	exit
fi

for program; do
	echo "#### begin $label ${program##*/}"
	SECONDS=0
	(cd "${program%/*}" && exec timeout -k 10 "$limit" "./${program##*/}") </dev/null 2>&1
	printf '\n#### end status %d after %d s\n' "$?" "$SECONDS"
done
