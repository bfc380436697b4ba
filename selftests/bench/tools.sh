#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# In a guest: profctl beside perf on redis, from start-up to folded stacks.

# shellcheck source=selftests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=selftests/bench/redis_lib.sh
. "$bench/redis_lib.sh"

ours=(profctl record -G /redis -o kprof.data)
theirs=(record -q -N -e cpu-clock --call-graph dwarf -o perf.data)

now()
{
	echo "${EPOCHREALTIME/[.,]/}000"
}

# elapsed COMMAND...
elapsed()
{
	local start

	start=$(now)
	"$@" >/dev/null 2>&1
	echo $(($(now) - start))
}

# cpu_time COMMAND...: of it and its children.
cpu_time()
{
	mkdir $cgroups/tool
	(
		echo $BASHPID >$cgroups/tool/cgroup.procs
		exec "$@" >/dev/null 2>&1
	)
	awk '$1 == "usage_usec" { print $2 "000" }' $cgroups/tool/cpu.stat
	# perf leaves its addr2line behind.
	echo 1 >$cgroups/tool/cgroup.kill
	until rmdir $cgroups/tool 2>/dev/null; do sleep 0.1; done
}

# first_sample RECORDER...: both start their command as soon as sampling is live.
first_sample()
{
	local start

	start=$(now)
	echo $(($("$@" -- date +%s%N 2>/dev/null) - start))
}

# Once for the page cache.
"${ours[@]}" -F 999 -- load 500 >/dev/null 2>&1
quick_perf "${theirs[@]}" -F 999 -p $server -- load 500 >/dev/null
quick_perf script -i perf.data >/dev/null

mine=$(($(cpu_time "${ours[@]}" -- load) + $(cpu_time profctl report kprof.data --format folded)))
peer=$(cpu_time perf "${theirs[@]}" -F 99 -p $server -- load)
peer=$((peer + $(cpu_time perf script -i perf.data)))
figure record_and_report.kprof "$mine / 1e6" "million_$unit"
figure record_and_report.perf "$peer / 1e6" "million_$unit"
figure record_and_report.ratio "$mine / $peer" times '<=0.1'

# After the above, since a wait for the host's files would count as many instructions.
mine=$(first_sample "${ours[@]}")
peer=$(first_sample perf record -q -N -p $server -g -e cpu-clock -o perf.data)
figure first_sample.kprof "$mine / 1e6" "million_$unit"
figure first_sample.perf "$peer / 1e6" "million_$unit"
figure first_sample.ratio "$mine / $peer" times '<=0.333'

# By the clock alone: counting would make an instruction of each byte that is copied.
[ "$unit" != instructions ] || exit 0

load 100000000 >/dev/null 2>&1 &
"${ours[@]}" -F 999 -d 20 2>/dev/null
figure recording.samples "$(samples)" samples '>=10000'
figure recording.size "$(stat -c %s kprof.data) / $(samples)" bytes_a_sample '<=100'

# unwind SECONDS: each tool's time and number of stacks, for a recording of that length.
unwind()
{
	"${ours[@]}" -F 499 --no-off-cpu --post-unwind -d "$1" 2>/dev/null
	quick_perf "${theirs[@]}" -F 499 -m 64M -p $server -- sleep "$1"
	pkill -STOP -x redis-benchmark
	echo "$(timed elapsed profctl report kprof.data --format folded) $(samples)" \
		"$(timed elapsed quick_perf script -i perf.data --no-inline)" \
		"$(quick_perf script -i perf.data -G -F tid | wc -l)"
	pkill -CONT -x redis-benchmark
}

# The short recording takes out each tool's start-up and its loading of symbols.
read -ra short <<<"$(unwind 1)"
read -ra long <<<"$(unwind 20)"
pkill -x redis-benchmark
mine=$(calc "(${long[0]} - ${short[0]}) / (${long[1]} - ${short[1]})")
peer=$(calc "(${long[2]} - ${short[2]}) / (${long[3]} - ${short[3]})")
figure unwinding.kprof "$mine" "${unit}_a_stack"
figure unwinding.perf "$peer" "${unit}_a_stack"
figure unwinding.speed "$peer / $mine" times '>=10'
figure unwinding.speed_with_start_up "${long[2]} / ${long[3]} * ${long[1]} / ${long[0]}" times
