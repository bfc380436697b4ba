#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# profctl top, printed and on a terminal.

# shellcheck source=selftests/lib/ktap.sh
. "$(dirname "$0")/lib/ktap.sh"

has_two_processes()
{
	[ "$(wc -l <"$cgroup_mount$1/cgroup.procs")" = 2 ]
}

# A process that always wants a CPU and its waiting parent; and a sleeper with an escape in its name.
start_work()
{
	busy=$(cgroup_new busy)
	idle=$(cgroup_new idle)
	cp "$(type -P sleep)" $'nap\e[2J'
	in_cgroup "$busy" "$workloads/toil" compute 1000000000000 3 &
	wait_until grep -q 'toil) S' "/proc/$!/stat"
	wait_until has_two_processes "$busy"
	in_cgroup "$idle" $'./nap\e[2J' 1000 &
	wait_until grep -q 'nap.*) S' "/proc/$!/stat"
}

# tenths FILE CGROUP COLUMN...: the sum of those columns in the cgroup's first row, in 0.1%.
tenths()
{
	awk -v cgroup="$2" -v columns="${*:3}" '$5 ~ /%$/ && $NF == cgroup {
		for (i = split(columns, list); i; i--)
			sum += $list[i]
		exit
	} END { printf "%.0f\n", 10 * sum }' "$1"
}

no_capture_is_left()
{
	exits 0 "$PROFCTL" status --json
	lacks out '"name"'
}

batch_shows_each_state_and_its_stacks()
{
	start_work
	exits 0 "$PROFCTL" top --batch -d 0.7 -n 2 --cgroup "$cgroup_top"
	cat out
	equal intervals 2 "$(grep -c 'THROTTLED' out)"
	# A busy thread's interval goes on until its totals are read, which is later on a loaded host.
	near 'running and runnable' 1245 "$(tenths out "$busy" 1 2)" 255
	equal "its parent's blocked time" 1000 "$(tenths out "$busy" 3)"
	equal "the sleeper's blocked time" 1000 "$(tenths out "$idle" 3)"
	equal "the sleeper's other time" 0 "$(tenths out "$idle" 1 2 4)"
	has out '% running +toil +compute < .*main'
	has out '% idle +nap\\x1b\[2J +\[timer\] do_nanosleep < .*clock_nanosleep'
	has out " 1 idle +$idle$"
	lacks out $'\e|profctl'
	no_capture_is_left
}

a_pipe_gets_the_whole_machine()
{
	"$PROFCTL" top -d 0.2 --by threads --sort blocked --limit 0 >out &
	wait_until grep -q 'LEAF FIRST' out
	kill -TERM $!
	wait $!
	has out ' kthreadd +kthreadd +/$'
	lacks out THROTTLED
	no_capture_is_left
}

bad_usage_is_named()
{
	exits 2 "$PROFCTL" top -d 1ms
	has err 'interval'
	exits 2 "$PROFCTL" top --sort cpu
	has err 'running, runnable'
	exits 1 "$PROFCTL" top --cgroup /no/such
	has err /no/such
}

terminal()
{
	tmux -S "$ktap_dir/tmux" -f /dev/null "$@"
}

screen_has()
{
	terminal capture-pane -p >screen
	grep -Eq -- "$1" screen
}

keys_work_the_screen()
{
	need tmux
	start_work
	defer terminal kill-server
	terminal new-session -d -x 120 -y 24 \
		"$PROFCTL top -d 0.5 --cgroup $cgroup_top; echo status \$?; read -r _"
	wait_until screen_has 'running +toil +compute|without ncurses'
	! grep -q 'without ncurses' screen || skip "profctl was built without ncurses"
	has screen "Stacks of $busy"

	terminal send-keys Down
	wait_until screen_has "Stacks of $idle"
	has screen 'idle +nap.*do_nanosleep'
	lacks screen compute
	terminal send-keys Enter k
	wait_until screen_has 'schedule < do_nanosleep'
	has screen 'Stacks of nap\\x1b\[2J [0-9]+'
	lacks screen toil

	# The q is part of the search, and does not quit.
	terminal send-keys Escape
	wait_until screen_has THROTTLED
	terminal send-keys / N A P q
	wait_until screen_has 'Nothing matches'
	terminal send-keys BSpace Enter
	wait_until screen_has "Only what has 'NAP'"
	has screen "Stacks of $idle"
	lacks screen "$busy"
	terminal send-keys Escape
	wait_until screen_has " $busy"
	terminal send-keys Tab

	terminal resize-window -x 4 -y 2 \; send-keys Tab \; resize-window -x 80 -y 24
	wait_until screen_has '^  RUNNING .* THROTTLED'
	terminal send-keys q
	wait_until screen_has 'status 0'
	no_capture_is_left
}

require_module
run_cases batch_shows_each_state_and_its_stacks a_pipe_gets_the_whole_machine bad_usage_is_named \
	keys_work_the_screen
