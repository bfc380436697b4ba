#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# In a guest: what a recording at default options adds to large and restless programs.

# shellcheck source=selftests/bench/lib.sh
. "$(dirname "$0")/lib.sh"

ROUNDS=20
# Every way into the module with interrupts off, and what a checkpoint does with them off.
entries=(kprof_sample_overflow run_deferred kprof_sched_switch kprof_sched_wakeup on_attach
	kprof_arch_walk_sleeper kprof_ustack_write)
names=() works=() limits=()

# work NAME GOAL ARGUMENT...: of unkind.
work()
{
	names+=("$1") limits+=("$2") works+=("${*:3}")
}

# Prints the CPU time of each work, and its time by the clock.
run_all()
{
	local work

	for work in "${works[@]}"; do
		# shellcheck disable=SC2086
		in_cgroup /harm unkind $work
	done
}

with_recorder()
{
	start_recorder "$1"
	"${@:2}"
	stop_recorder
}

# per_sample LIBRARIES
per_sample()
{
	local work=(in_cgroup /harm unkind compute "$1" 40000000) plain profiled

	read -r plain _ < <("${work[@]}")
	read -r profiled _ < <(with_recorder "-G /harm -F $HZ" "${work[@]}")
	sample_cost "$plain" "$profiled"
}

# The stop then has open waits to report.
run_all_and_leave_sleepers()
{
	run_all
	in_cgroup /harm unkind serve 1500 $ROUNDS &
	sleep 0.8
}

# Prints the longest call of each of the entries.
time_entries()
{
	local list=${entries[*]}

	insmod "${KPROF_KO%/*}/kprof_irqoff.ko" functions="kprof:${list// /,kprof:}"
	with_recorder '-G /harm' run_all_and_leave_sleepers >/dev/null
	wait
	tr , ' ' </sys/module/kprof_irqoff/parameters/longest_ns
	rmmod kprof_irqoff
}

for libraries in 0 400 1500; do
	work "server_$libraries" 1.5 serve $libraries $ROUNDS
	work "server_${libraries}_mmap" 1.5 serve $libraries $ROUNDS mmap
	work "server_${libraries}_flips" 1.5 serve $libraries $ROUNDS flip
done
work mmap_among_60000 5 vmas 60000 5000
work threads 5 threads 6000
work forks 5 forks 500
work execs 5 execs 200

mkdir $cgroups/harm
# The first runs make the libraries, and fill the kernel's caches.
unkind compute 1900 1 >/dev/null
unkind threads 2000 >/dev/null
unkind execs 20 >/dev/null
mapfile -t plain < <(run_all)
mapfile -t profiled < <(with_recorder '-G /harm' run_all)
for i in "${!names[@]}"; do
	read -r cpu wall <<<"${plain[i]}"
	read -r more_cpu more_wall <<<"${profiled[i]}"
	figure "${names[i]}.added" "100 * ($more_cpu / $cpu - 1)" %_of_its_CPU_time "<=${limits[i]}"
	[[ ${names[i]} = server* ]] ||
		figure "${names[i]}.with_recorder_on_its_CPU" "100 * ($more_wall / $wall - 1)" %
done

few=$(per_sample 10) many=$(per_sample 1900)
figure sample_with_10_mappings "$few" "$unit"
figure sample_with_1900_mappings_to_10 "$many / $few" times '<=1.2'

read -ra longest < <(time_entries)
for i in "${!entries[@]}"; do
	figure "interrupts_off.${entries[i]#kprof_}" "${longest[i]}" "$unit" '<=50000'
done
rmdir $cgroups/harm
