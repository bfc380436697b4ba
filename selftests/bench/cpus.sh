#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# In a guest with 8 CPUs: whether a sample costs more when all of them are sampling.

# shellcheck source=selftests/bench/lib.sh
. "$(dirname "$0")/lib.sh"

# per_sample CPUS: the one clock counts the instructions of all CPUs.
per_sample()
{
	local work=(toil compute $((400000000 / $1)) "$DEPTH" "$1") plain profiled

	plain=$("${work[@]}")
	profctl start -a -C "0-$(($1 - 1))" -F 1999 --call-graph fp --no-off-cpu --buffer-size 16M \
		>/dev/null 2>&1
	profiled=$("${work[@]}")
	profctl stop -o kprof.data >/dev/null 2>&1
	calc "($profiled - $plain) / $(samples)"
}

one=$(per_sample 1)
eight=$(per_sample 8)
figure sample_on_1_cpu "$one" "$unit"
figure sample_on_8_cpus "$eight" "$unit"
figure sample_on_8_cpus_to_1 "$eight / $one" times '<=1.1'
