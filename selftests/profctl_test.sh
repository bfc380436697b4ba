#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The commands that capture, as a user runs them, and the example consumers.

# shellcheck source=lib/ktap.sh
. "$(dirname "$0")/lib/ktap.sh"

examples=$selftests/../ctl/build/examples
spin=(sh -c 'while :; do :; done')

start()
{
	defer quietly "$PROFCTL" stop --discard
	"$PROFCTL" start "$@" 2>start.err || fail "$(<start.err)"
}

quietly()
{
	"$@" &>/dev/null
}

throttled_ms()
{
	awk '$1 == "throttled_usec" { printf "%.0f\n", $2 / 1000 }' "$cgroup_mount$1/cpu.stat"
}

reported_throttled_ms()
{
	jq --arg path "$1" '.cgroups[] | select(.cgroup == $path) | .throttled_ns / 1e6 | floor' \
		report.json
}

limit_cpu()
{
	echo +cpu >$cgroup_mount/cgroup.subtree_control
	echo +cpu >"$cgroup_mount$cgroup_top/cgroup.subtree_control"
	echo 20000 100000 >"$cgroup_mount$1/cpu.max"
}

# burst CGROUP: spins there for a moment.
burst()
{
	in_cgroup "$1" timeout 0.7 "${spin[@]}" || true
}

a_command_keeps_its_status_and_its_output()
{
	echo before >kprof.data
	exits 3 "$PROFCTL" record --call-graph fp -- sh -c 'echo said; exit 3'
	has err '^recording '
	equal 'its output' said "$(<out)"
	equal 'the mode' 600 "$(stat -c %a kprof.data)"
	equal 'the old file' before "$(<kprof.data.old)"

	# The duration cuts the command off, and its output stays out of the recording.
	exits 0 "$PROFCTL" record -o - -d 1 -e none -- sh -c 'echo said; exec sleep 600'
	has err '^said$'
	mv out piped
	exits 0 "$PROFCTL" report piped --mode offcpu --format folded
	lacks err cut
	has out '\[(sleep|runnable|uninterruptible)\] [0-9]+$'
}

record_ends_with_its_processes()
{
	sleep 600 &
	local sleeper=$!

	wait_until grep -q '(sleep) S' /proc/$sleeper/stat
	record_start -p $sleeper -e cpu-clock:u --buffer-size 100K --post-unwind
	kill $sleeper
	wait "$recorder"
	has record.err 'rounded up to 128 KiB'
	has record.err 'holds process memory'
	has record.err 'the targets have exited'
}

stop_waits_for_the_background_reader()
{
	local said

	sleep 600 &
	local sleeper=$!

	defer quietly "$PROFCTL" stop --discard
	# This would never return if the reader kept the pipe.
	said=$("$PROFCTL" start -p $sleeper -o whole 2>&1 3>&1)
	[[ $said == *"process "*" writes it to whole"* ]] || fail "$said"
	exits 0 "$PROFCTL" status
	has out "reader +$(grep -Eo 'process [0-9]+ writes' <<<"$said" | cut -d' ' -f1,2)\$"
	exits 1 "$PROFCTL" drain -o second
	has err 'has a reader already'

	exits 0 "$PROFCTL" stop -o third
	has err '^wrote whole: '
	has err 'third was not written.*/whole$'
	equal 'the files' 'err out whole' "$(echo *)"
	exits 0 "$PROFCTL" report whole --mode offcpu --format folded
	lacks err cut
	has out 'nanosleep.*\[sleep\] [0-9]+$'
}

a_killed_reader_is_told_and_another_takes_over()
{
	local reader

	start -p $$ -e none -o first
	reader=$(sed -nE 's/^process ([0-9]+) writes.*/\1/p' start.err)
	kill -KILL "$reader"
	wait_until flock -n /run/kprof/default.reader true
	exits 1 "$PROFCTL" stop -o rest
	has err "process $reader, was killed"
	has err '^wrote rest: '
}

readers_in_turn_share_out_the_time()
{
	local cgroup want

	need jq
	cgroup=$(cgroup_new limited/child)
	limit_cpu "${cgroup%/*}"
	burst "$cgroup"
	want=$((-$(throttled_ms "${cgroup%/*}")))

	start --cgroup "$cgroup" --call-graph fp
	has start.err 'profctl drain'
	burst "$cgroup"
	exits 0 "$PROFCTL" drain -d 100ms -o first --threads 2
	burst "$cgroup"
	exits 0 "$PROFCTL" stop
	((want += $(throttled_ms "${cgroup%/*}")))
	burst "$cgroup"

	exits 1 "$PROFCTL" start --all
	has err 'drain.*stop --discard'
	"$PROFCTL" status --json >status.json
	has status.json '"state": "stopped"'
	has status.json "\"path\": \"$cgroup\""
	# An output that is full already must cost nothing.
	exits 1 "$PROFCTL" drain -o /dev/full
	has err 'No space left'
	exits 0 "$PROFCTL" drain -o second

	cat first second | "$PROFCTL" report - --format json >report.json
	equal 'the duration' "$(jq '.captures[0].duration_ns' status.json)" \
		"$(jq .duration_ns report.json)"
	near "the parent's throttled time" "$want" "$(reported_throttled_ms "${cgroup%/*}")" 100
}

a_removed_cgroup_keeps_its_throttled_time()
{
	local cgroup want

	need jq
	cgroup=$(cgroup_new gone)
	limit_cpu "$cgroup"
	record_start --cgroup "$cgroup_top" -e none --call-graph fp
	burst "$cgroup"
	sleep 1
	want=$(throttled_ms "$cgroup")
	rmdir "$cgroup_mount$cgroup"
	record_stop
	"$PROFCTL" report --format json >report.json
	near 'its throttled time' "$want" "$(reported_throttled_ms "$cgroup")" 100
}

has_device()
{
	local fd

	for fd in /proc/"$1"/fd/*; do
		[[ ! $fd -ef /dev/kprof ]] || return 0
	done
	return 1
}

# consume EXAMPLE: runs it on a spinner's capture. Sets $samples to the module's count.
consume()
{
	[ -x "$examples/$1" ] || skip "needs $examples/$1"
	need jq
	taskset -c 0 "${spin[@]}" &
	local spinner=$!

	# Until taskset has done its work, it may be on any CPU.
	wait_until grep -qx sh /proc/$spinner/comm
	start -p $spinner -F 499 --no-off-cpu --call-graph fp --buffer-size 64K
	"$examples/$1" >consumed &
	local consumer=$!

	wait_until has_device $consumer
	sleep 1
	"$PROFCTL" target remove -p $spinner
	kill $spinner
	samples=$("$PROFCTL" status --json | jq '.captures[0].samples')
	((samples > 0)) || fail "no samples"
	exits 0 "$PROFCTL" stop
	has err "process $consumer \($1\), has the data"
	wait $consumer
}

the_read_consumer_gets_every_sample()
{
	consume read_consumer
	equal 'samples on CPU 0' "$samples" "$(grep -c '^cpu 0 pid' consumed)"
}

the_mmap_consumer_gets_every_sample()
{
	consume mmap_consumer
	has consumed "^cpu 0 samples $samples lost"
}

the_libkprof_consumer_times_a_sleeper()
{
	[ -x "$examples/libkprof_consumer" ] || skip "needs $examples/libkprof_consumer"
	sleep 600 &
	wait_until grep -q '(sleep) S' /proc/$!/stat
	exits 0 "$examples/libkprof_consumer" $! 0.5
	has out '^running 0.000 runnable 0.000 blocked (0\.[5-9]|[1-9])'
}

list_and_doctor_try_the_machine()
{
	exits 0 "$PROFCTL" list
	has out '^cpu-clock '
	has out '^page-faults '
	exits 0 "$PROFCTL" doctor
	has out '^ok +sampling'
	exits 1 setpriv --bounding-set=-all --inh-caps=-all "$PROFCTL" doctor
	has out '^FAIL +privilege .*CAP_PERFMON'
	# As in a container, which has a mount of its own part of the tree.
	# shellcheck disable=SC2016
	exits 1 in_cgroup "$(cgroup_new box)" unshare --cgroup --mount sh -c \
		'umount $1 && mount -t cgroup2 none $1 && "$0" doctor' "$PROFCTL" "$cgroup_mount"
	has out '^FAIL +privilege .*cgroup namespace'
	lacks out 'not mounted'
	equal 'the failures' 1 "$(grep -c ^FAIL out)"
}

require_module
run_cases a_command_keeps_its_status_and_its_output record_ends_with_its_processes \
	stop_waits_for_the_background_reader a_killed_reader_is_told_and_another_takes_over \
	readers_in_turn_share_out_the_time a_removed_cgroup_keeps_its_throttled_time \
	the_read_consumer_gets_every_sample the_mmap_consumer_gets_every_sample \
	the_libkprof_consumer_times_a_sleeper list_and_doctor_try_the_machine
