#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# In a guest: the recorder's memory and CPU at default settings on a busy machine, over a
# first stretch and over one that is ten times as long.

# shellcheck source=selftests/bench/lib.sh
. "$(dirname "$0")/lib.sh"

# Memory settles once names are loaded, in about ten seconds. Counting is too slow for such runs.
STRETCH=15
[ "$unit" != instructions ] || STRETCH=3

# family PID: it and its descendants.
family()
{
	local child

	echo "$1"
	for child in $(pgrep -P "$1"); do
		family "$child"
	done
}

# Prints the nanoseconds on a CPU of the recorder and its helpers, and the sum of their peak KiB.
usage()
{
	local pid

	for pid in $(family "$recorder"); do
		cat /proc/"$pid"/task/*/schedstat /proc/"$pid"/status 2>/dev/null || true
	done | awk '$1 ~ /^[0-9]/ { ns += $1 } $1 == "VmHWM:" { kib += $2 }
		END { printf "%.0f %d\n", ns, kib }'
}

# Computing, system calls, switches and short-lived processes.
while :; do
	toil compute 50000000 "$DEPTH"
	toil read 20000 "$DEPTH"
	toil relay 5000 "$DEPTH"
done >/dev/null &
load=$!

profctl record -a -o kprof.data 2>log &
recorder=$!
until grep -qs '^recording' log; do sleep 0.1; done

sleep $STRETCH
read -r early_ns early_kib < <(usage)
sleep $((9 * STRETCH))
read -r late_ns late_kib < <(usage)
kill $load $recorder
wait $recorder

figure recorder.cpu_with_start_up "100 * $early_ns / ${STRETCH}e9" %
figure recorder.cpu "100 * ($late_ns - $early_ns) / (9 * ${STRETCH}e9)" % '<=1'
[ "$unit" != instructions ] || exit 0
figure recorder.memory "$late_kib * 1024 / 1e6" MB '<=50'
figure recorder.memory_to_a_tenth_of_the_run "$late_kib / $early_kib" times '<=1.1'
