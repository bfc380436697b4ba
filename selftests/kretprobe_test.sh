#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# A kretprobe, ours or another tool's, replaces a return address in the stack of a sleeper.

# shellcheck source=lib/ktap.sh
. "$(dirname "$0")/lib/ktap.sh"

tracing=/sys/kernel/tracing

remove_probes()
{
	local name

	echo 0 >$tracing/events/kprof_test/enable
	for name in inner again outer; do
		echo "-:kprof_test/$name" >>$tracing/kprobe_events
	done
}

a_wait_under_kretprobes_has_its_callers()
{
	local right

	[ -e $tracing/kprobe_events ] || skip "needs kprobe events"
	grep -qw rethook_find_ret_addr /proc/kallsyms || skip "its kretprobes are not rethooks"
	sleep 600 &
	wait_until grep -q hrtimer_nanosleep /proc/$!/stack
	right=$(sed 's/.* //; s/+.*//' /proc/$!/stack | tac | paste -sd';')\;do_nanosleep

	printf 'r:kprof_test/%s\n' 'inner do_nanosleep' 'again do_nanosleep' \
		'outer hrtimer_nanosleep' >>$tracing/kprobe_events
	defer remove_probes
	echo 1 >$tracing/events/kprof_test/enable
	"$PROFCTL" record -o f -- sleep 0.3 2>record.err || fail "$(<record.err)"
	"$PROFCTL" report f --mode off-cpu --format folded -o folded
	(($(folded_sum folded ";$right;") >= 290000)) || fail "not in $right: $(<folded)"
}

require_module
run_cases a_wait_under_kretprobes_has_its_callers
