#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# In a guest: what an on-CPU sample adds, beside perf.

# shellcheck source=selftests/bench/lib.sh
. "$(dirname "$0")/lib.sh"

HZ=4999
# By the wall clock an emulated sample takes so long that this rate would crowd out the work.
[ "$unit" = instructions ] || HZ=1999
on_cpu="-a -F $HZ --call-graph fp --no-off-cpu"

# per_sample PLAIN_NS PROFILED_NS
per_sample()
{
	calc "($2 - $1) / ($2 * $HZ / 1e9)"
}

# compare NAME GOAL COMMAND...
compare()
{
	local name=$1 goal=$2 plain ours recorder theirs

	shift 2
	plain=$(timed "$@")
	ours=$(per_sample "$plain" "$(captured "$on_cpu" "$@")")
	recorder=$(per_sample "$plain" "$(recorded "$on_cpu" "$@")")
	theirs=$(per_sample "$plain" "$(timed quick_perf record -q -N -B --no-bpf-event --synth=no \
		-a -g -e cpu-clock -F $HZ -o perf.data -- "$@")")

	figure "$name.kprof" "$ours" "$unit"
	figure "$name.kprof_with_recorder" "$recorder" "$unit"
	figure "$name.perf" "$theirs" "$unit"
	figure "$name.no_profiler" "$(per_sample "$plain" "$(timed "$@")")" "${unit}_of_noise"
	figure "$name.ratio" "$ours / $theirs" times "<=$goal"
}

# among THREADS
among()
{
	local work=(toil compute 100000000 "$DEPTH")

	read -r _ < <(exec toil rest "$1")
	per_sample "$(timed "${work[@]}")" "$(captured "$on_cpu" "${work[@]}")"
	pkill -x toil
	while pgrep -x toil >/dev/null; do sleep 0.1; done
}

compare sample_in_user_code 0.5 toil compute 300000000 $DEPTH
compare sample_in_system_call 0.6 toil read 700000 $DEPTH

if [ "$unit" = instructions ]; then
	figure sample_among_10000_threads_to_100 "$(among 10000) / $(among 100)" times '<=1.1'
fi
