#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Names from whatever linkers and packagers make of a program. ptrace stands in for the module.

# shellcheck source=selftests/lib/ktap.sh
. "$(dirname "$0")/../lib/ktap.sh"
# shellcheck source=selftests/names/common.sh
. "$selftests/names/common.sh"

tools=$selftests/../build
sources=$selftests/names

# build COMPILER OPTION...: into ./program
build()
{
	need "$1"
	"$@" -O2 -g -D_GNU_SOURCE -pthread -fno-optimize-sibling-calls -Wl,--build-id -o program
}

# Two units, so that the second's tables do not start at 0.
build_chain()
{
	build "$@" "$sources/library.c" "$sources/chain.c"
}

# sample COMMAND...: into ./raw and ./folded
sample()
{
	"$tools/sampler" raw "$@" >/dev/null
	folded raw
}

# What LLVM finds inlined at each instruction of ./program, into ./addresses and ./expected.
ask_addr2line()
{
	need llvm-addr2line
	objdump -d -j .text program | sed -n 's/^ *\([0-9a-f]*\):\t.*/\1/p' >addresses
	llvm-addr2line -afi -e program <addresses | awk '
		/^0x/ { sub(/^0x0*/, ""); printf "%s%s", (NR > 1 ? "\n" : ""), $0; inner = ""; next }
		{ name = $0; getline; sub(/ \(discriminator.*/, ""); sub(/.*:/, "")
		  if (inner != "") printf " %s:%s", inner, $0
		  inner = name }
		END { print "" }' >expected
	has expected ' count_to:[0-9]+ folded_leaf:'
}

# agrees [FILE]
agrees()
{
	"$tools/inlined" "$PWD/${1-program}" <addresses >found
	diff expected found >differences || fail "$(head differences)"
	echo "$(grep -c : found) of $(wc -l <found) instructions are in inlined code"
}

# A busy host gives only a dozen samples, and draws two of them to the loop's reading of the clock.
has_inlined_frames()
{
	share 90 "$below;inlines;(folded_leaf;count_to\$|(has_time|budget_of)(;|\$))" ';inlines'
	share 100 "$below;inlines;folded_leaf;count_to\$" ';count_to'
}

# Through the namer, which has no right to open a file: in a report, and while recording.
shows_inlines()
{
	sample "${1-./program}" inlines 40
	has_inlined_frames
	lacks report.err 'debug information'
	"$tools/resolver" 0 <raw >resolved
	folded resolved
	has_inlined_frames
}

# The warning names the file, and its advice works on the same recording.
asks_for()
{
	sample ./program inlines 40
	"$tools/resolver" <raw >resolved 2>/dev/null
	folded resolved
	has folded ';inlines '
	lacks folded folded_leaf
	has report.err "program lacks inlined functions.*$1.*give its directory to report --debug-dir"
	mkdir empty
	folded resolved --debug-dir empty
	has report.err 'no --debug-dir has it'
	lacks report.err 'give its directory'
	folded resolved --debug-dir "$2"
	has_inlined_frames
	lacks report.err 'debug information'
}

sections_may_be_compressed()
{
	local method at

	build_chain gcc -fno-asynchronous-unwind-tables
	ask_addr2line
	for method in zlib zlib-gnu zstd; do
		objcopy --compress-debug-sections=$method program packed
		agrees packed
	done
	# Its .debug_frame is compressed too.
	shows_inlines ./packed

	at=$(objdump -h packed | awk '$2 == ".debug_info" { print $6 }')
	printf '\x09' | dd of=packed bs=1 seek=$((16#$at)) conv=notrunc status=none
	sample ./packed inlines 40
	has folded ';inlines '
	has report.err 'packed is damaged, or compressed with neither'
}

# share_with_dwz OPTION...
share_with_dwz()
{
	need dwz
	build_chain gcc -Dinner=other
	mv program other
	build_chain gcc
	ask_addr2line
	mkdir shared
	dwz "$@" -m shared/common -r program other
	agrees
	objcopy --compress-debug-sections=zstd shared/common
	shows_inlines
	mv shared elsewhere
	asks_for shared/common elsewhere
}

dwz_link_may_be_relative()
{
	share_with_dwz
}

dwz_may_write_debug_sup()
{
	share_with_dwz --dwarf-5
}

# split_agrees PACKAGER COMPILER OPTION...
split_agrees()
{
	need "$1"
	build_chain "${@:2}"
	ask_addr2line
	build_chain "${@:2}" -gsplit-dwarf
	agrees
	"$1" -o program.dwp ./*.dwo
	rm ./*.dwo
	agrees
	shows_inlines
	rm program.dwp
}

# With its code in one piece, a unit's ranges are relative to its start.
gcc_splits_dwarf_4()
{
	split_agrees dwp gcc -gdwarf-4 -fno-reorder-functions -fno-reorder-blocks-and-partition
}

clang_splits_dwarf_5()
{
	split_agrees llvm-dwp clang -gdwarf-5
}

split_dwarf_may_be_missing()
{
	mkdir moved
	build_chain gcc
	ask_addr2line
	build_chain gcc -gsplit-dwarf
	agrees
	shows_inlines
	mv ./*.dwo moved
	mv program kept
	# Those of another build take their place.
	build_chain gcc -gsplit-dwarf -Dfolded_leaf=wrong_leaf
	mv kept program
	asks_for 'chain\.dwo' moved
}

folds()
{
	local stacks='^program;_start;.*;main;'

	need "ld.$1"
	build gcc -fno-ipa-icf -ffunction-sections "-fuse-ld=$1" -Wl,--icf=all "$sources/twins.c"
	if [[ $1 == mold && $(nm program) != *static_used* ]]; then
		skip "this mold keeps no trace of what it folds"
	fi
	sample ./program 80
	has folded "${stacks}static_idle or static_used "
	has folded "${stacks}global or global_used "
	has folded "${stacks}many_a or many_b or many_c or others "
	if [ "$1" = mold ]; then
		# It makes the weak symbol local, so nothing shows that it is an alias.
		has folded "${stacks}alone or also_alone "
	else
		has folded "${stacks}alone;in_alone;count_to "
	fi
	lacks folded ';(in_)?(static_idle|global|many_[abc])(;| [0-9])'
	strip --strip-debug program
	sample ./program 80
	has folded "${stacks}global or global_used "
}

for linker in lld gold mold; do
	eval "folded_by_$linker() { folds $linker; }"
done

folded_by_gcc()
{
	cat >twins.c <<-'END'
		static volatile long sum;
		static __attribute__((noinline)) void idle(void) { for (int i = 0; i < 3e7; i++) sum += i; }
		static __attribute__((noinline)) void used(void) { for (int i = 0; i < 3e7; i++) sum += i; }
		int main(int argc, char **argv) { if (argc > 1) idle(); used(); return 0; }
	END
	build gcc twins.c
	equal 'addresses of the two' 1 "$(nm program | awk '/ (idle|used)$/ { print $1 }' | uniq | wc -l)"
	sample ./program
	share 100 ';main;idle or used$' ';main;(idle|used)'
}

inlined_methods_have_their_class()
{
	local name

	build g++ "$sources/scopes.cc"
	sample ./program 120
	for name in '\(anonymous namespace\)::'{Reader,'Writer<int>::Part'}::step shop::step; do
		has folded ";main;shop::pump;$name;count_to "
	done
	for name in first second; do
		name=$(grep -n "auto $name" "$sources/scopes.cc")
		has folded ";shop::pump;shop::pump\\(\\)::\\{lambda at ${name%%:*}:[0-9]+\\}::operator\\(\\);"
	done
}

stubs_of_mold_are_named()
{
	local build

	need mold
	build_chain gcc -fuse-ld=mold
	strip program -o stripped
	for build in program stripped; do
		"$tools/sampler" -s 30 raw ./$build stubs 60 >/dev/null
		folded raw
		has folded ';rand_r@plt '
		lacks folded '[$]plt'
	done
}

"$tools/sampler" /dev/null sleep 0.01 >/dev/null || skip_all "cannot trace a child"
run_cases sections_may_be_compressed dwz_link_may_be_relative dwz_may_write_debug_sup \
	gcc_splits_dwarf_4 clang_splits_dwarf_5 split_dwarf_may_be_missing \
	folded_by_{lld,gold,mold,gcc} inlined_methods_have_their_class stubs_of_mold_are_named
