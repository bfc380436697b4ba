#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Go's stacks and names, with ptrace standing in for the module.

# shellcheck source=selftests/lib/ktap.sh
. "$(dirname "$0")/../lib/ktap.sh"
# shellcheck source=selftests/go/common.sh
. "$selftests/go/common.sh"

tools=$selftests/../build

# sample COUNT PROGRAM MODE [SAMPLER OPTION...]: into ./raw, ./witnessed and ./folded
sample()
{
	"$tools/sampler" -n "$1" "${@:4}" raw "$2" "$3" 600000 >witnessed
	kill -KILL "$(grep -xE '[0-9]+' witnessed)"
	folded raw
}

# patch FILE OFFSET BYTES
patch()
{
	printf '%b' "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

has_gos_own_stacks()
{
	sample 400 "$1" shares "${@:2}"
	share 10 ";$from_main;main\\.shares;main\\.half;main\\.inlined;main\\.step;main\\.mix\$" mix
	has folded 'main\.shares;main\.\(\*basket\[\.\.\.\]\)\.price;main\.mix '
	agrees_with_go raw 100
}

stripped_has_names_lines_and_inlining()
{
	built stripped
	has_gos_own_stacks "$programs/stripped"
	"$PROFCTL" report raw --format firefox -o firefox
	has firefox '"name":"Go"'
	"$PROFCTL" report raw --format firefox --no-runtimes -o firefox
	lacks firefox '"name":"Go"'
	has firefox '"main.mix"'
}

symbols_change_nothing()
{
	built plain
	has_gos_own_stacks "$programs/plain"
}

chain_goes_on_past_a_short_copy()
{
	built stripped
	# Until Go 1.21, frame pointers on arm64 are stale once a stack has moved.
	[ "$HOSTTYPE" = x86_64 ] || skip "only for x86-64"
	has_gos_own_stacks "$programs/stripped" -f
	has_gos_own_stacks "$programs/stripped" -a
}

externally_linked_is_named()
{
	built cgo
	strip "$programs/cgo" -o program
	has_gos_own_stacks ./program
}

position_independent_is_named()
{
	[ -n "${KPROF_LONG-}" ] || skip "only with KPROF_LONG=1"
	built lld
	has_gos_own_stacks "$programs/pie"
	has_gos_own_stacks "$programs/lld"
}

sections_are_not_needed()
{
	built stripped
	cp "$programs/stripped" program
	# e_shnum and e_shstrndx
	patch program 60 '\0\0\0\0'
	has_gos_own_stacks ./program
}

unknown_table_gets_a_note()
{
	local offset

	built cgo
	cp "$programs/cgo" program
	sample 200 ./program shares
	# The runtime itself would refuse such a table, so the report gets a copy by its build ID.
	mkdir copies
	mv program copies
	offset=$(objdump -h copies/program | awk '$2 == ".gopclntab" { print $6 }')
	patch copies/program $((16#$offset)) '\xe7'
	"$PROFCTL" report raw --debug-dir copies | tr -s ' \n' ' ' >text
	has text 'program is from go1\.[0-9.]+, and its function table could not be read'
	has text 'main\.mix'
}

# The runtime at work, and single steps through its changes of stack.
no_stack_is_impossible()
{
	local options

	built plain
	need python3 objdump
	for options in '-s 100' '-a -s 100' '-f -s 100'; do
		# shellcheck disable=SC2086
		sample $((12000 / ${KPROF_SHRINK:-1})) "$programs/plain" runtime $options
		[ "$options" != '-s 100' ] || share 99 "$whole"
		share 100 '^plain;runtime\.mstart;runtime\.mstart0;runtime\.mstart1;runtime\.sysmon' sysmon
		"$PROFCTL" report raw --format perf-script >>script
	done
	python3 -B "$selftests/go/possible.py" "$programs/plain" <script
}

go_calls_c_and_c_calls_go()
{
	built cgo
	sample 600 "$programs/cgo" hostile-cgo -g "$programs/cgo"
	share 100 "^cgo;$into_c;c_spoils;c_leaf\$" 'c_leaf [0-9]'
	share 100 "^cgo;$into_c;c_spoils;$into_go\$" 'mix [0-9]'
	agrees_with_go raw 100
}

# C that leaves the frame pointer alone.
cgo_without_a_walker()
{
	built cgo
	sample 600 "$programs/cgo" cgo
	share 100 "^cgo;$into_c;c_leaf\$" 'c_leaf [0-9]'
	share 100 "^cgo;$into_c;$into_go\$" 'mix [0-9]'
}

thread_of_c_calls_go()
{
	built cgo
	sample 400 "$programs/cgo" c-thread -g "$programs/cgo"
	share 100 "^cgo;[^;]*;[^;]*;c_routine;$into_go\$" 'mix [0-9]'
}

"$tools/sampler" /dev/null sleep 0.01 >/dev/null || skip_all "cannot trace a child"
run_cases stripped_has_names_lines_and_inlining symbols_change_nothing \
	chain_goes_on_past_a_short_copy externally_linked_is_named position_independent_is_named \
	sections_are_not_needed unknown_table_gets_a_note no_stack_is_impossible \
	go_calls_c_and_c_calls_go cgo_without_a_walker thread_of_c_calls_go
