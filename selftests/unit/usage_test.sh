#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Wrong usage of the commands that capture is one line that names the cause, before anything starts.

# shellcheck source=selftests/lib/ktap.sh
. "$(dirname "$0")/../lib/ktap.sh"

PROFCTL=$(realpath "$PROFCTL")

# refused STATUS REGEX ARGUMENT...
refused()
{
	exits "$1" "$PROFCTL" "${@:3}"
	equal "the lines from ${*:3}" 1 "$(wc -l <err)"
	has err "^profctl: .*$2"
	[ ! -s out ] || fail "${*:3} printed $(<out)"
}

each_command_has_help_with_examples()
{
	local command

	for command in record start target drain stop status list doctor; do
		exits 0 "$PROFCTL" "$command" --help
		has out "^Usage: profctl $command"
		has out "^  .*profctl $command"
	done
}

a_missing_target_is_never_the_whole_machine()
{
	refused 2 'no target' record -d 1
	refused 2 'no target' start
	refused 2 'no target' target add
	refused 2 'empty' record --cgroup '' -- true
	refused 2 'empty' start --unit ,
	refused 2 'no ID' record --pid ''
	refused 2 "not '0'" record --pid 0
	refused 2 'after --' record sleep 1
	refused 2 'no command' record -a --
}

values_past_their_limits()
{
	refused 2 '--freq.* 1 to 10000' record -a -F 10001
	refused 2 '--max-depth.* 1 to 4096' record -a --max-depth 4097
	for percent in '' % two 2x -1 101 0.001 nan 1,5; do
		refused 2 '--max-overhead takes a percentage' record -a --max-overhead="$percent"
	done
	refused 2 '--buffer-size.*512 MiB' record -a --buffer-size 1G
	refused 2 'dwarf,BYTES.*64 KiB' record -a --call-graph dwarf,65537
	refused 2 '--duration.*at least' record -a -d 0
	refused 2 "--duration.*not '5 apples'" drain -d '5 apples'
	refused 2 '--name' start -a --name ../x
	refused 2 '--cpu' record -C 1-0
	refused 2 'at most 8 events' record -a -e r1,r2,r3,r4,r5,r6,r7,r8,r9
	refused 2 "unknown event 'cylces'" record -a -e cylces
	refused 2 '--threads' drain --threads cores
	refused 2 'needs a value' record -a -F
	refused 2 'unknown option -Z' record -aZ
	refused 2 'unknown.* --frequency' record -a --frequency 9
	refused 2 '--wakers takes no value' record -a --wakers=yes
}

options_may_be_shortened_and_joined()
{
	local recording=$selftests/data/v1.kprof

	"$PROFCTL" report --format folded --mode wall --by pid "$recording" >long
	has long '^\[PID-'
	"$PROFCTL" report "$recording" --fo=folded --m wall --b=pid | cmp long
	"$PROFCTL" report -ffolded --m=wall -i "$recording" --b pid | cmp long
	refused 2 'ambiguous option --max' record -a --max 5
	refused 2 "--du takes .* not 'x'" record -a --du x
	refused 2 "--limit takes .* not 'x'" top --li x
	refused 2 "--overwrite takes .* not 'x'" record -a --overwrite x
	refused 2 '--freq and --count' record -gaF9 --overwrite -c9
}

options_that_contradict()
{
	refused 2 '--freq and --count' record -a -F 9 -c 9
	refused 2 'record nothing' record -a -e none --no-off-cpu
	refused 2 'need --push' record -a --label a=b
	refused 2 'needs --switch-output' record -a --switch-max-files 2
	refused 2 'makes files' record -a --switch-output -o -
	refused 2 'add -o FILE' start -a --overwrite
	refused 2 'give one of them' stop -o f --discard
	refused 2 'only when a capture starts' target add -C 0
}

a_false_start_leaves_the_last_recording()
{
	echo last >kprof.data
	refused 127 'no-such-program: command not found' record -- no-such-program
	refused 126 'Permission denied' record -- ./kprof.data
	refused 1 'nowhere/f: No such file' record -a -o nowhere/f
	refused 1 'is a directory' record -a -o .
	equal 'the files' 'err kprof.data out' "$(echo *)"
}

without_the_module_the_cure_is_told()
{
	[ ! -e /sys/module/kprof ] || skip "the module is loaded"
	! modinfo kprof &>/dev/null || skip "the module is installed, and would be loaded"
	exits 1 "$PROFCTL" doctor
	has out '^FAIL +module .*not loaded'
	refused 1 '(not loaded|namespace)' record -- touch ran
	equal 'the files' 'err out' "$(echo *)"
}

run_cases each_command_has_help_with_examples a_missing_target_is_never_the_whole_machine \
	values_past_their_limits options_may_be_shortened_and_joined options_that_contradict \
	a_false_start_leaves_the_last_recording without_the_module_the_cure_is_told
