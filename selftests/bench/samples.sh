#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# In a guest: what an on-CPU sample adds, beside perf on a program with frame pointers. "default" is on
# the same program without them. It and "fp" include the recorder, and follow waits and their causes.

# shellcheck source=selftests/bench/lib.sh
. "$(dirname "$0")/lib.sh"

on_cpu="-a -F $HZ --call-graph fp --no-off-cpu"

# compare NAME GOAL ARGUMENT...: of toil. The goal is the module's alone.
compare()
{
	local name=$1 goal=$2 plain module fp default theirs

	shift 2
	plain=$(timed toil "$@")
	module=$(sample_cost "$plain" "$(captured "$on_cpu" toil "$@")")
	fp=$(sample_cost "$plain" "$(recorded "-a -F $HZ --call-graph fp" toil "$@")")
	keep_recording "$name.fp"
	default=$(sample_cost "$(timed toil_no_fp "$@")" "$(recorded "-a -F $HZ" toil_no_fp "$@")")
	keep_recording "$name.default"
	theirs=$(sample_cost "$plain" "$(timed under_perf toil "$@")")

	figure "$name.default" "$default" "$unit"
	figure "$name.fp" "$fp" "$unit"
	figure "$name.module_alone" "$module" "$unit"
	figure "$name.perf" "$theirs" "$unit"
	figure "$name.no_profiler" "$(sample_cost "$plain" "$(timed toil "$@")")" "${unit}_of_noise"
	figure "$name.default.ratio" "$default / $theirs" times '<=1'
	figure "$name.fp.ratio" "$fp / $theirs" times '<=0.75'
	figure "$name.module_alone.ratio" "$module / $theirs" times "<=$goal"
}

# among THREADS
among()
{
	local work=(toil compute 100000000 "$DEPTH")

	read -r _ < <(exec toil rest "$1")
	sample_cost "$(timed "${work[@]}")" "$(captured "$on_cpu" "${work[@]}")"
	pkill -x toil
	while pgrep -x toil >/dev/null; do sleep 0.1; done
}

compare sample_in_user_code 0.5 compute 300000000 $DEPTH
compare sample_in_system_call 0.6 read 700000 $DEPTH

if [ "$unit" = instructions ]; then
	figure sample_among_10000_threads_to_100 "$(among 10000) / $(among 100)" times '<=1.1'
fi
