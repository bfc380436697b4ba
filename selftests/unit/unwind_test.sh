#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Stacks that tables and frame pointers do not describe, with ptrace standing in for the module.

# shellcheck source=selftests/lib/ktap.sh
. "$(dirname "$0")/../lib/ktap.sh"
# shellcheck source=selftests/names/common.sh
. "$selftests/names/common.sh"
# shellcheck source=selftests/names/tricky.sh
. "$selftests/names/tricky.sh"

tools=$selftests/../build

# sample ARGUMENT...: into ./raw, ./folded and ./report.err
sample()
{
	"$tools/sampler" "$@" >/dev/null
	folded raw
}

on_x86()
{
	[ "$HOSTTYPE" = x86_64 ] || skip "its assembly is for x86-64"
}

all_modes()
{
	built "$1"
	sample raw "$programs/$1" 60 "${tricky_modes[@]}"
	tricky_is_whole "$1"
	lacks report.err 'are whole'
}

builds=(tricky trickyfp bare musl muslstatic)
for build in "${builds[@]}"; do
	eval "whole_as_$build() { all_modes $build; }"
done

every_instruction_of_musl_unwinds()
{
	built muslchain
	sample -s 300 raw "$programs/muslchain" stubs 20
	share 100 "^muslchain;[^;]*;(.*;)?$below;stubs" ';stubs'
	share 99 '^muslchain;[^[]|^muslchain;\[[^;]*\+0x'
}

a_caller_that_may_be_skipped_is_marked()
{
	on_x86
	sample raw "$programs/trickyfp" 100 opaque
	share 99 ';main;run;\[broken\];asm_opaque$' asm_opaque
	has report.err 'are \[broken\] in .*/trickyfp, which has no unwind table there'
	lacks report.err 'omit-frame-pointer'
	sample raw "$programs/trickyfp" 100 frameless
	share 99 ';main;run;frameless;(\[broken\]|in_frameless);\[unknown\]$' '\[unknown\] '
	has report.err 'are \[broken\] in code that trickyfp generated'
}

a_frame_pointer_that_skips_nothing_is_not_marked()
{
	on_x86
	sample raw "$programs/trickyfp" 100 littered
	share 100 '^trickyfp;_start;.*;main;run;littered;asm_builtin;work' ';work'
	# Without its symbol, only what its frame holds can tell.
	strip -g -N asm_builtin "$programs/trickyfp" -o nameless
	sample raw ./nameless 100 builtin
	share 100 '^nameless;_start;.*;main;run;builtin;\[nameless\+[^;]*;work' ';work'
}

frame_pointers_alone_keep_the_caller_of_assembly()
{
	on_x86
	sample -f raw "$programs/trickyfp" 60 assembly
	share 100 ';main;run;in_assembly;asm_plain$' asm_plain
	# The short copy ends at the first frame record, which is below this one's frame.
	share 100 ';main;run;(in_assembly|\[broken\]);asm_calls;work' ';work'
}

a_stack_past_any_copy_has_its_cure()
{
	sample raw "$programs/tricky" 100 twice
	share 100 '^tricky;\[truncated\];in_huge;work' ';work'
	has report.err 'are \[truncated\] in .*/tricky, .*larger than any copy.*-fno-omit-frame-pointer'
	lacks report.err 'dwarf|max-depth'
	sample raw "$programs/trickyfp" 100 twice
	share 100 ';main;run;twice;in_huge;huge;in_huge;work' ';work'
	lacks report.err 'are whole'
}

only_erlang_ends_in_generated_code()
{
	on_x86
	cp "$programs/tricky" beam.smp
	sample raw ./beam.smp 100 process
	share 99 '^beam.smp;\[unknown\];\[unknown\]$' '\[unknown\] '
	lacks report.err 'are whole'
	sample raw "$programs/tricky" 100 process
	share 99 '^tricky;\[broken\];' '\[unknown\] '
	has report.err 'are \[broken\] in code that tricky generated'
}

# The file's own tables are the answer.
rules_agree_with()
{
	local total abstained wrong other

	[ -e "$1" ] || skip "there is no $1"
	"$tools/derived" "$1" >counts
	read -r total abstained wrong other <counts
	echo "$total instructions: $abstained abstained, $wrong wrong, $other in other terms"
	((total > 10000 && wrong * 1000 < total))
	# It may abstain, as in the cold parts that are a fifth of python3, but not as a rule.
	(((abstained + other) * 3 < total))
}

rules_agree_with_libc() { rules_agree_with "/usr/lib/$HOSTTYPE-linux-gnu/libc.so.6"; }
rules_agree_with_libcrypto() { rules_agree_with "/usr/lib/$HOSTTYPE-linux-gnu/libcrypto.so.3"; }
rules_agree_with_python() { rules_agree_with /usr/bin/python3; }

"$tools/sampler" /dev/null sleep 0.01 >/dev/null || skip_all "cannot trace a child"
run_cases "${builds[@]/#/whole_as_}" every_instruction_of_musl_unwinds \
	a_caller_that_may_be_skipped_is_marked frame_pointers_alone_keep_the_caller_of_assembly \
	a_frame_pointer_that_skips_nothing_is_not_marked \
	a_stack_past_any_copy_has_its_cure only_erlang_ends_in_generated_code \
	rules_agree_with_libc rules_agree_with_libcrypto rules_agree_with_python
