#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Stacks and names of real programs, with ptrace standing in for the module.

# shellcheck source=selftests/lib/ktap.sh
. "$(dirname "$0")/../lib/ktap.sh"
# shellcheck source=selftests/names/common.sh
. "$selftests/names/common.sh"

tools=$selftests/../build
whole='^[^;]*;(\[[^;]*\+0x[0-9a-f]+\]|[^[])'

# sample [SAMPLER OPTION...] -- COMMAND...: into ./raw, ./pid and ./folded
sample()
{
	local options=()

	while [ "$1" != -- ]; do
		options+=("$1")
		shift
	done
	"$tools/sampler" "${options[@]}" raw "${@:2}" | tail -1 >pid
	folded raw
}

same_chain()
{
	built "$1"
	sample -- "$programs/$1" spin 60
	share 100 "^$1;_start;__libc_start_main;[^;]*;$below;$spinning\$" ';count_to'
}

builds=(pie nopie static shared noid debugframe lld lldnopie clang)
case $(uname -m) in
x86_64) builds+=(m32 ibt) ;;
aarch64) builds+=(pauth) ;;
esac
for build in "${builds[@]}"; do
	eval "built_as_$build() { same_chain $build; }"
done

cxx_is_demangled()
{
	built cxx
	sample -- "$programs/cxx" 60
	has folded ';main;shop::outer;shop::Queue<int>::operator\(\);shop::Queue<int>::inner;count_to '
}

rust_is_demangled()
{
	built rust
	sample -- "$programs/rust" 100
	share 100 '^rust;_start;.*;chain::main;chain::outer;chain::middle;chain::inner$' chain::inner
}

go_keeps_the_caller_of_a_leaf()
{
	local mode

	built go
	for mode in -s0 -f -a; do
		sample $mode -- "$programs/go" 150
		share 100 '^go;runtime.goexit;runtime.main;main.main;main.outer;main.middle;main.inner$' \
			'main\.inner [0-9]'
	done
}

go_keeps_the_callers_when_it_preempts()
{
	[ "$HOSTTYPE" = x86_64 ] || skip "on arm64 the preempted leaf's caller is left out"
	built go
	# Go preempts every 10 ms or so, but a step may not be the one that gets the signal.
	wait_until go_was_preempted
	share 100 '^go;runtime.goexit;runtime.main;main.main;main.outer;main.middle;main.inner;' \
		'main\.inner;runtime\.asyncPreempt'
}

# Each instruction of a function, before it has a frame pointer and after it has given it up.
go_keeps_the_caller_in_a_prologue()
{
	[ "$HOSTTYPE" = x86_64 ] || skip "on arm64 it is left out"
	built go
	# On a busy machine, all the steps may be in the signal handler.
	wait_until go_leaf_was_stepped
	share 100 ';main\.main;main\.calls;main\.framed;main\.leaf$' 'main\.leaf [0-9]'
	share 100 ';main\.main;main\.calls;main\.framed$' 'main\.framed [0-9]'
}

go_leaf_was_stepped()
{
	sample -s 300 -- "$programs/go" calls 100
	drop_go_handler
	grep -q 'main\.leaf [0-9]' folded
}

go_was_preempted()
{
	sample -a -s 5000 -- "$programs/go" 100
	drop_go_handler
	grep -q 'main\.inner;runtime\.asyncPreempt' folded
}

# Prologues, epilogues, PLT stubs and the lazy binder, which each call here goes through.
every_instruction_unwinds()
{
	local build

	for build in pie lld; do
		built $build
		LD_BIND_NOT=1 sample -s 300 -- "$programs/$build" stubs 20
		share 100 "^$build;_start;.*;$below;stubs" ';stubs'
		# Not the compiler's own start and exit code, which has neither sizes nor unwind tables.
		share 99 "$whole" '([^]]|\.so[^;]*]) [0-9]+$'
		sample -s 30 -- "$programs/$build" stubs 60
		has folded "$below;stubs;rand_r@plt "
	done
}

both_sides_of_clone_are_whole()
{
	[ "$HOSTTYPE" = x86_64 ] || skip "arm64's table does not tell them apart"
	sample -- "$programs/static" spawns 400
	share 100 "^static;(_start;.*;$below;spawns;.*)?_*clone3?\$" 'clone3? [0-9]+$'
	has folded ';spawns;.*clone3? '
}

stubs_are_named()
{
	local build

	for build in nopie m32 ibt pauth; do
		[ -e "$programs/$build" ] || continue
		sample -s 30 -- "$programs/$build" stubs 60
		has folded "$below;stubs;rand_r@plt "
	done
}

vdso_is_named()
{
	sample -s 10 -- "$programs/pie" clocks 60
	share 30 "^pie;_start;.*;$below;clocks;.*clock_gettime;__(vdso|kernel)_clock_gettime"
}

signal_keeps_the_callers()
{
	sample -- "$programs/pie" signalled 60
	share 100 "^pie;_start;.*;$below;signalled;.*;handler;$spinning\$" ';count_to'
	# The copy then holds only the signal stack, and the chain gives the rest.
	sample -f -- "$programs/fp" signalled 60
	share 100 ";$below;.*handler;$spinning\$" ';count_to'
}

# A copy of libc with another build ID has no debug file.
roots_need_no_debug_symbols()
{
	local libc mode

	libc=$(ldd "$programs/fp" | awk '/libc\.so/ { print $3 }')
	python3 - "$libc" "$(build_id "$libc")" <<-'END'
		import sys
		image = open(sys.argv[1], "rb").read()
		old = bytes.fromhex(sys.argv[2])
		open("libc.so.6", "wb").write(image.replace(old, old[::-1]))
	END
	for mode in spin threaded; do
		sample -f -- env LD_LIBRARY_PATH=. "$programs/fp" $mode 60
		share 100 "^[a-z]*;(_start;.*|\\[libc.*);($below|routine);$spinning\$" ';count_to'
	done
}

short_copy_keeps_the_direct_caller()
{
	sample -f -- "$programs/fp" block 240
	share 100 "$whole.*;$below;block;" ';(usleep|poll)[; ]'
	share 100 ';block[; ]|;block$' 'nanosleep|select|timedwait|poll'
}

# Without frame pointers the chain is short, and must not pass for whole.
short_copy_is_not_whole()
{
	sample -f -- "$programs/pie" deep 60 100
	share 100 "^pie;\\[broken\\];(recurse;)+$spinning\$" ';count_to'
}

depth_is_honoured()
{
	local mode fixed depth frames

	for mode in -s0 -f; do
		sample $mode -- "$programs/fp" deep 30 1
		# Less the process, and the function that is inlined.
		fixed=$(awk -F';' '/;inner;count_to/ { print NF - 3; exit }' folded)
		for depth in 39 40 41 2000; do
			sample $mode -d 40 -- "$programs/fp" deep 30 $((depth - fixed))
			frames=$(awk -F';' '/;inner;count_to/ { print NF - 2; exit }' folded)
			if ((depth <= 40)); then
				share 100 "$whole" ';count_to'
				equal "frames at depth $depth" "$depth" "$frames"
			else
				share 100 '^fp;\[truncated\];' ';count_to'
				equal "frames and the mark at depth $depth" 41 "$frames"
			fi
		done
	done
}

# The copy and the top of the stack hold some 3,000 of these frames.
chain_goes_on_past_the_copy()
{
	sample -d 4096 -- "$programs/fp" deep 30 4000
	share 100 "$whole.*;$below;deep;recurse;" ';count_to'
	equal 'recursions' 4000 "$(grep -m1 ';count_to' folded | grep -o recurse | wc -l)"
	sample -d 4096 -- "$programs/pie" deep 30 4000
	share 100 '^pie;\[truncated\];recurse;' ';count_to'
}

stripped_function_has_its_offset()
{
	sample -- "$programs/pie" library 60 "$programs/libstripped.so"
	share 50 ";enter;\\[libstripped.so\\+$(<"$programs/first_hot")\\]\$"
	lacks folded unused_export
}

lines_are_the_sources()
{
	local line

	line=$(grep -n $'^\t\tfolded_leaf();' "$selftests/names/chain.c")
	sample -- "$programs/pie" inlines 60
	share 50 "$below;inlines;folded_leaf;count_to\$"
	folded raw --lines
	share 50 ";inlines[^;]*chain.c:${line%%:*}[^;]*;folded_leaf[^;]*;count_to[^;]*burn.h:"
}

# split BUILD: into ./stripped and ./debug
split()
{
	built "$1"
	objcopy --only-keep-debug "$programs/$1" debug
	strip "$programs/$1" -o stripped
}

debug_link_is_followed()
{
	local build

	for build in pie noid; do
		split $build
		objcopy --add-gnu-debuglink=debug stripped
		sample -- ./stripped spin 60
		share 50 "$below;$spinning\$"
	done
	# With no build ID, only the checksum tells that this is another build's.
	objcopy --only-keep-debug --remove-section=.note.gnu.build-id "$programs/other" debug
	folded raw
	lacks folded ';(main|other|inner);'
}

mini_debuginfo_is_read()
{
	need xz
	split pie
	strip --strip-debug debug
	xz debug
	objcopy --add-section .gnu_debugdata=debug.xz stripped
	sample -- ./stripped spin 60
	share 50 "$below;spin;inner\$"
}

resolved_file_needs_no_binary()
{
	cp "$programs/pie" .
	sample -- ./pie spin 60
	"$tools/resolver" <raw >resolved
	mv folded before
	rm pie
	folded resolved
	cmp before folded
	share 50 "$below;$spinning\$"
}

# A debug file alone does not say where offsets load, and lld's differ from their addresses.
debug_dir_names_afterwards()
{
	local build

	for build in nopie clang; do
		split $build
		sample -- ./stripped spin 60
		"$tools/resolver" <raw >resolved
		rm stripped
		folded resolved
		lacks folded ';(main|inner);'
		mkdir -p dir/below
		cp "$programs/other" dir/stripped.debug
		mv debug "dir/below/any name"
		folded resolved --debug-dir dir
		share 50 "$below;$spinning\$"
	done
}

debug_dir_has_the_binary()
{
	mkdir dir
	cp "$programs/pie" .
	sample -- ./pie spin 60
	mv pie dir/moved
	folded raw --debug-dir dir
	share 50 "^pie;_start;.*;$below;$spinning\$"
}

debuginfod_is_asked()
{
	local at

	split pie
	sample -- ./stripped spin 60
	"$tools/resolver" <raw >resolved
	serve_debuginfo
	at=served/buildid/$(build_id stripped)
	mkdir -p "$at"
	cp debug "$at/debuginfo"
	folded raw
	share 50 "$below;$spinning\$"
	folded resolved
	share 50 "$below;$spinning\$"

	rm -r cache
	cp "$programs/other" "$at/debuginfo"
	folded raw
	lacks folded ';(main|other|inner);'
}

another_file_at_the_path_gives_no_names()
{
	local build

	for build in fp noid; do
		cp "$programs/$build" program
		sample -- ./program spin 40
		has folded ';inner'
		cp "$programs/other" program
		folded raw
		lacks folded ';(main|other|inner)'
		rm program
		mkfifo program
		folded raw
		has folded '\[program\+0x'
		if [ $build = fp ]; then
			has report.err '/program, which was gone.* --debug-dir'
		else
			has report.err '/program, which was gone.* no build ID'
			lacks report.err debug-dir
		fi
		rm program
	done
}

# None of this stops the program from running.
damaged_binary_costs_only_its_names()
{
	local how

	for how in huge garbage cut; do
		cp "$programs/fp" program
		python3 -B "$selftests/names/damage.py" $how program
		[ $how != huge ] || truncate -s 1T program
		sample -- ./program stubs 60
		has folded ';rand_r '
	done
}

perf_map_is_read()
{
	awkward_perf_map >map
	sample -- "$programs/fp" jit 200 map
	defer rm -f "/tmp/perf-$(<pid).map"
	jit_is_named ';middle;'
	has report.err '2 lines skipped'
	share 100 "$whole" ';jit;'
}

hostile_perf_map_is_ignored()
{
	local map

	awkward_perf_map >map
	sample -- "$programs/fp" jit 40 map
	map=/tmp/perf-$(<pid).map
	defer rm -f "$map"
	has folded ';third '

	touch -d '1 hour ago' "$map"
	folded raw
	lacks folded ';third '
	truncate -s 1T "$map"
	folded raw
	lacks folded ';third '
	has report.err 'too large'
	ln -sf "$PWD/map" "$map"
	touch map
	folded raw
	lacks folded ';third '
	rm "$map"
	mkfifo "$map"
	folded raw
	rm "$map"
	((EUID == 0)) || return 0
	install -o 12345 map "$map"
	folded raw
	lacks folded ';third '
}

# Stacks of files, the vDSO and a JIT. ThreadSanitizer fails a run in which a walk writes.
threads_find_the_same_stacks()
{
	local mode complete total

	awkward_perf_map >map
	for mode in 'stubs 60' 'clocks 60' 'jit 200 map'; do
		# shellcheck disable=SC2086
		sample -s 30 -- "$programs/fp" $mode
		defer rm -f "/tmp/perf-$(<pid).map"
		mv folded serial
		# It cannot map its shadow memory under some layouts of the address space.
		setarch -R "$tools/walkers" <raw >resolved 2>counts || fail "$(<counts)"
		folded resolved
		cmp serial folded
		read -r complete total <counts
		((complete > 0)) || fail "none of $total walks was finished on a thread"
	done
}

node_shows_its_functions()
{
	need node
	sample -- node --perf-basic-prof --no-turbo-inlining "$selftests/names/chain.js" 500
	defer rm -f "/tmp/perf-$(<pid).map"
	share 95 '^node;_start;.*;node::Start;.*;[^;]*jsInner ' jsInner
}

"$tools/sampler" /dev/null sleep 0.01 >/dev/null || skip_all "cannot trace a child"
run_cases "${builds[@]/#/built_as_}" cxx_is_demangled rust_is_demangled \
	go_keeps_the_caller_of_a_leaf go_keeps_the_caller_in_a_prologue \
	go_keeps_the_callers_when_it_preempts \
	every_instruction_unwinds both_sides_of_clone_are_whole stubs_are_named vdso_is_named \
	signal_keeps_the_callers roots_need_no_debug_symbols short_copy_keeps_the_direct_caller \
	short_copy_is_not_whole depth_is_honoured chain_goes_on_past_the_copy \
	stripped_function_has_its_offset lines_are_the_sources debug_link_is_followed \
	mini_debuginfo_is_read resolved_file_needs_no_binary debug_dir_names_afterwards \
	debug_dir_has_the_binary debuginfod_is_asked another_file_at_the_path_gives_no_names \
	damaged_binary_costs_only_its_names perf_map_is_read hostile_perf_map_is_ignored \
	threads_find_the_same_stacks node_shows_its_functions
