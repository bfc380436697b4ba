#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Go programs under the module. What needs no module is in unit/go_test.sh.

# shellcheck source=lib/ktap.sh
. "$(dirname "$0")/lib/ktap.sh"
# shellcheck source=go/common.sh
. "$selftests/go/common.sh"

busily=(6000)
[ -z "${KPROF_SHRINK-}" ] || busily=(2000 -F 997 --buffer-size 16M)

# record BUILD MODE MILLISECONDS [OPTION...]: into ./f and ./witnessed
record()
{
	built "$1"
	cp "$programs/$1" .
	"$PROFCTL" record "${@:4}" -o f -- "./$1" "$2" "$3" >witnessed
}

# on_cpu [OPTION...]: into ./folded, without the kernel's frames and the time before main().
on_cpu()
{
	folded f --mode cpu "$@"
	sed -Ei 's/;(asm_|entry_SYS|el0t_)[^ ]* / /; /^[^;]*;(_start;_dl|ret_from_fork)/d' folded
}

# At the default rate, enough samples take two programs and 20 seconds.
shares_and_stacks_are_gos_own()
{
	built stripped
	cp "$programs/stripped" .
	"$PROFCTL" record -o f -- \
		sh -c './stripped shares 20000 & ./stripped shares 20000; wait' >witnessed
	agrees_with_go f 99
	count_shares f 'main\.mix' half=50 price=30 ring=20
}

runtime_at_work_is_whole()
{
	record stripped runtime "${busily[@]}"
	on_cpu
	share 99 "$whole" 'runtime\.'
	folded f --mode wall
	share 100 ';runtime\.mstart;runtime\.mstart0;runtime\.mstart1;runtime\.sysmon' sysmon
}

# The module is told where the goroutine's stack is once the recorder has read the program.
c_has_its_go_callers()
{
	local read_by=3

	! has_kasan || read_by=10
	record cgo hostile-cgo $((read_by + 2))000 "${busily[@]:1}"
	on_cpu --time $read_by,
	share 99 "^cgo;$into_c;c_spoils;c_leaf\$" 'c_leaf [0-9]'
	share 99 "^cgo;$into_c;c_spoils;$into_go\$" 'mix [0-9]'
}

idle_threads_wait_for_work()
{
	record stripped idle 1500
	folded f --mode offcpu --state sleep --by cause
	share 99 '^\[event\]' 'runtime\.note(t)?sleep'
	share 99 '^\[poll\]' 'runtime\.netpoll;'
	share 99 "$whole" 'runtime\.'
	"$PROFCTL" report f -o text
	tr -s ' \n' ' ' <text >words
	has words 'Parked goroutines are not threads, and are not seen'
	sed -n '/^Top stacks off CPU, in the middle of work/,/^$/p' text >working
	lacks working '\[sleep\] +(event|poll|timer)'
	has words 'waiting for work: .*runtime\.futexsleep'
}

require_module
cases=(runtime_at_work_is_whole c_has_its_go_callers)
[ -n "${KPROF_SHRINK-}" ] || cases+=(shares_and_stacks_are_gos_own idle_threads_wait_for_work)
run_cases "${cases[@]}"
