#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# In a guest: what a context switch adds, beside offcputime.

# shellcheck source=selftests/bench/lib.sh
. "$(dirname "$0")/lib.sh"

SWITCHES=20000
work=(toil relay "$SWITCHES" "$DEPTH")
off_cpu='-e none --call-graph fp --off-cpu-thresh'

per_switch()
{
	calc "($1 - $plain) / $SWITCHES"
}

with_offcputime()
{
	local pid

	offcputime >/dev/null 2>&1 &
	pid=$!
	until grep -qs '^link_type' /proc/$pid/fdinfo/*; do
		kill -0 $pid
		sleep 0.2
	done
	timed "${work[@]}"
	kill -KILL $pid
	wait $pid 2>/dev/null || true
}

mkdir -p $cgroups/bench/0
plain=$(timed "${work[@]}")
sampled=$(per_switch "$(captured "-a $off_cpu 10" "${work[@]}")")
figure switch_at_10_ms.kprof "$sampled" "$unit"
every=$(per_switch "$(captured "-a $off_cpu 0" "${work[@]}")")
figure switch_every_wait.kprof "$every" "$unit"
outside=$(per_switch "$(captured "-G /bench/0 $off_cpu 10" "${work[@]}")")
figure switch_outside_target.kprof "$outside" "$unit" '<=150'
storm=$(per_switch "$(recorded -a "${work[@]}")")
figure switch_at_defaults.kprof_with_recorder "$storm" "$unit"

theirs=$(per_switch "$(with_offcputime)")
figure switch.offcputime "$theirs" "$unit"
figure switch.no_profiler "$(per_switch "$(timed "${work[@]}")")" "${unit}_of_noise"
figure switch_at_10_ms.ratio "$sampled / $theirs" times '<=0.04'
figure switch_every_wait.ratio "$every / $theirs" times '<=0.2'

if [ "$unit" = instructions ]; then
	mkdir $cgroups/bench/{1..999}
	plain=$(timed in_cgroup /bench/0 "${work[@]}")
	one=$(per_switch "$(captured "-G /bench/0 $off_cpu 10" in_cgroup /bench/0 "${work[@]}")")
	many=$(per_switch "$(captured "-G $(seq -s, -f /bench/%g 0 999) $off_cpu 10" in_cgroup /bench/0 "${work[@]}")")
	figure switch_with_1000_cgroups_to_1 "$many / $one" times '<=1.2'
fi
rmdir $cgroups/bench/*/ $cgroups/bench
