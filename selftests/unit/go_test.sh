#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Go's stacks and names, with ptrace standing in for the module.

# shellcheck source=selftests/lib/ktap.sh
. "$(dirname "$0")/../lib/ktap.sh"
# shellcheck source=selftests/go/common.sh
. "$selftests/go/common.sh"

tools=$selftests/../build

# sample [SAMPLER OPTION...] raw COMMAND...: into ./raw, ./witnessed and ./folded
sample()
{
	"$tools/sampler" "$@" >witnessed
	folded raw
}

# patch FILE OFFSET BYTES
patch()
{
	printf '%b' "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

has_gos_own_stacks()
{
	sample "${@:2}" raw "$1" shares 150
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
	sample raw ./program shares 50
	# The runtime itself would refuse such a table, so the report gets a copy by its build ID.
	mkdir copies
	mv program copies
	offset=$(objdump -h copies/program | awk '$2 == ".gopclntab" { print $6 }')
	patch copies/program $((16#$offset)) '\xe7'
	"$PROFCTL" report raw --debug-dir copies | tr -s ' \n' ' ' >text
	has text 'program is from go1\.[0-9.]+, and its function table could not be read'
	has text 'main\.mix'
}

"$tools/sampler" /dev/null sleep 0.01 >/dev/null || skip_all "cannot trace a child"
run_cases stripped_has_names_lines_and_inlining symbols_change_nothing \
	chain_goes_on_past_a_short_copy externally_linked_is_named position_independent_is_named \
	sections_are_not_needed unknown_table_gets_a_note
