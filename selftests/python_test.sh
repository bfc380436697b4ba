#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# CPython under the module and the recorder: Debian's, or each of $KPROF_PYTHONS.

# shellcheck source=lib/ktap.sh
. "$(dirname "$0")/lib/ktap.sh"
# shellcheck source=python/common.sh
. "$selftests/python/common.sh"

read -ra pythons <<<"${KPROF_PYTHONS:-/usr/bin/python3}"

# record MODE SECONDS [RECORD OPTION...]: into ./f and ./answer
record()
{
	"$PROFCTL" record -o f "${@:3}" -- "$python" -S "$shop" "$1" "$2" >answer 2>record.err ||
		fail "$(<record.err)"
}

# They are asleep before the capture starts, in namespaces of their own.
threads_that_never_wake()
{
	local cgroup

	cgroup=$(cgroup_new shop)
	in_cgroup "$cgroup" unshare --pid --mount-proc --kill-child "$python" -S "$shop" parked 600 \
		>answer &
	wait_until grep -q ^ready answer
	"$PROFCTL" record --cgroup "$cgroup" -d 0.3 -o f 2>record.err
	folded f --mode off-cpu --lines
	check parked
	lacks report.err native
}

shares_in_a_forked_child()
{
	record shares 2 -F 997 --buffer-size 32M
	folded f
	check shares
	lacks report.err native
}

functions_that_are_freed()
{
	record churn 1.5 -F 997 --buffer-size 32M
	folded f
	check churn
}

the_gil_is_a_lock_with_a_holder()
{
	record gil 1.2
	folded f --mode off-cpu --by cause,object,culprit --cause lock,event
	share 95 '^\[lock\];GIL;hog;.*;gil;(.*;)?wants_gil;' ';wants_gil;'
}

a_renamed_interpreter_is_learnt()
{
	local home

	home=$("$python" -S -c 'import sys; print(sys.base_prefix)')
	cp "$python" service
	PYTHONHOME=$home python=$PWD/service record busy 1.5
	folded f
	has folded '^service;.*;busy;(.*;)?heavy;(.*;)?burn'
}

without_the_right_to_trace()
{
	setpriv --bounding-set -sys_ptrace "$PROFCTL" record -o f -- "$python" -S "$shop" busy 0.2 \
		2>record.err
	folded f
	has report.err 'only native frames: reading them takes CAP_SYS_PTRACE'
	lacks folded ';burn'
}

require_module
cases=()
for python in "${pythons[@]}"; do
	version=$(realpath "$python" | sed 's/.*python//; s/\W/_/g')
	for name in threads_that_never_wake shares_in_a_forked_child functions_that_are_freed \
		the_gil_is_a_lock_with_a_holder; do
		eval "${name}_on_$version() { python=${python@Q}; $name; }"
		cases+=("${name}_on_$version")
	done
done
run_cases "${cases[@]}" a_renamed_interpreter_is_learnt without_the_right_to_trace
