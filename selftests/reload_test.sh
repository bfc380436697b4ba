#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The module, CPUs and running itself are taken away and given back. KPROF_ROUNDS says how often.

# shellcheck source=lib/ktap.sh
. "$(dirname "$0")/lib/ktap.sh"

rounds=${KPROF_ROUNDS:-1}

start_storm()
{
	storm=$(cgroup_new storm)
	in_cgroup "$storm" dd if=/dev/zero bs=1M status=none |
		in_cgroup "$storm" dd of=/dev/null bs=64k status=none &
}

load()
{
	[ -e /dev/kprof ] || insmod "$KPROF_KO"
}

unload()
{
	rmmod kprof 2>/dev/null
}

killed_reader_unload_and_reload_in_a_storm()
{
	local i

	[ -n "${KPROF_KO-}" ] || skip "needs the module's path in KPROF_KO"
	start_storm
	defer load
	for ((i = 0; i < rounds; i++)); do
		record_start -G "$storm" --off-cpu-thresh 0 --wakers --call-graph fp -o f
		exits 1 rmmod kprof
		has err 'in use'
		sleep "0.$((RANDOM % 3))"
		kill -KILL "$recorder"
		wait "$recorder" 2>/dev/null || true
		wait_until unload
		load
	done
}

without_the_module()
{
	[ -n "${KPROF_KO-}" ] || skip "needs the module's path in KPROF_KO"
	! modinfo kprof &>/dev/null || skip "an installed module would load on demand"
	defer load
	wait_until unload
	exits 1 "$PROFCTL" record -a -d 1 -o f
	has err 'not (loaded|installed)'
	has err 'modprobe|insmod|install'
	equal 'lines of error' 1 "$(wc -l <err)"
}

with_an_older_module()
{
	local old=${KPROF_KO%/*}/kprof_old.ko

	[ -e "$old" ] || skip "needs kprof_old.ko beside \$KPROF_KO"
	defer load
	wait_until unload
	insmod "$old"
	defer rmmod kprof_old
	exits 1 "$PROFCTL" record -a -d 1 -o f
	has err 'older than this program.*upgrade'
	equal 'lines of error' 1 "$(wc -l <err)"
}

set_cpu1()
{
	echo "$1" >/sys/devices/system/cpu/cpu1/online
}

sampling_resumes_after_many_toggles()
{
	local cgroup i

	set_cpu1 0 || skip "CPU 1 cannot go offline"
	defer set_cpu1 1
	cgroup=$(cgroup_new a)
	start_storm
	record_start -G "$cgroup" -G "$storm" -o f
	for ((i = 0; i < 10 * rounds; i++)); do
		set_cpu1 1
		set_cpu1 0
	done
	set_cpu1 1
	wait_until taskset -c 1 true
	in_cgroup "$cgroup" timeout 2 taskset -c 1 md5sum /dev/zero || true
	record_stop
	"$PROFCTL" report f --format folded --by process,cpu -o folded
	has folded '^md5sum;\[CPU-1\];'
}

# The guest's root is on a 9p device that would not survive a real suspension, so this goes only as
# far as freezing all tasks.
frozen_time_is_not_cpu_time()
{
	local cgroup delay=/sys/module/suspend/parameters/pm_test_delay used

	[ -e /sys/power/pm_test ] || skip "the kernel has no test of suspension"
	need jq
	cgroup=$(cgroup_new a)
	defer sh -c "echo none >/sys/power/pm_test; echo $(<"$delay") >$delay"
	echo freezer >/sys/power/pm_test
	echo 3 >"$delay"
	record_start -G "$cgroup" -o f
	in_cgroup "$cgroup" md5sum /dev/zero &
	sleep 2
	echo freeze >/sys/power/state
	sleep 1
	kill $!
	wait $! || true
	record_stop
	used=$(sed -n 's/^usage_usec //p' "$cgroup_mount$cgroup/cpu.stat")
	"$PROFCTL" report f --format json -o json
	near 'running time' "$used" "$(jq '[.threads[].running_ns] | add / 1000 | floor' json)" 300000
	(($(jq '[.threads[].blocked_ns] | add' json) > 2900000000)) || fail "it was not seen frozen"
}

require_module
RANDOM=${KPROF_SEED:-1}
cases=(killed_reader_unload_and_reload_in_a_storm without_the_module with_an_older_module)
((rounds == 1)) || cases+=(sampling_resumes_after_many_toggles frozen_time_is_not_cpu_time)
run_cases "${cases[@]}"
