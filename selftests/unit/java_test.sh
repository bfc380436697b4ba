#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Java frames of a running JVM, with ptrace standing in for the module. $KPROF_JAVA names another java.

# shellcheck source=selftests/lib/ktap.sh
. "$(dirname "$0")/../lib/ktap.sh"
# shellcheck source=selftests/java/common.sh
. "$selftests/java/common.sh"

tools=$selftests/../build
wrapper=()
live=()

# start [SAMPLER OPTION...] -- COMMAND...: records into ./f, in the background.
start()
{
	local options=()

	while [ "$1" != -- ]; do
		options+=("$1")
		shift
	done
	mkfifo raw
	"$tools/live" "${live[@]}" <raw >f 2>live.err &
	resolver=$!
	# shellcheck disable=SC2016
	"${wrapper[@]}" "$tools/sampler" "${options[@]}" raw \
		sh -c 'read -r pid _ </proc/self/stat; echo $pid >pid; exec "$@"' - "${@:2}" >out &
	wait_until test -s pid
	defer end_command "$(<pid)"
}

end_command()
{
	kill -KILL "$1" 2>/dev/null || true
}

finish()
{
	wait "$resolver" || fail "$(<live.err)"
	folded f
}

bytes_read()
{
	sed -n 's/^rchar: //p' "/proc/$resolver/io"
}

has_read()
{
	(($(bytes_read) > $1))
}

# Returns once the resolver has had a batch of samples that were taken from now on.
catch_up()
{
	sleep 0.25
	wait_until has_read $(($(bytes_read) + 600000))
}

# sample COUNT STEPS JAVA_ARGUMENT...
sample()
{
	start -t work -n "$1" -s "$2" -- "${java[@]}" "${@:3}"
	finish
	(($(folded_sum folded) >= $1)) || fail "the JVM ended early: $(<out)"
}

shares_of_inlined_methods()
{
	local all part

	sample 4000 0 -Xbatch -XX:CompileThresholdScaling=0.05 -XX:+UseG1GC -Dwarm=8000 Shop shares
	is_whole
	is_possible
	all=$(folded_sum folded)
	for part in parse=50 price=30 render=20; do
		near "the share of ${part%=*}" "${part#*=}" \
			$(((100 * $(folded_sum folded ";Shop.shares;Shop.${part%=*};Shop.grind") + all / 2) / all)) 3
	done
}

# Steps through short calls, so as to be in each state of each kind of frame.
calls()
{
	sample 5000 500 "$@" Shop calls
	is_whole
	is_possible
	has folded ';Shop.calls;Shop.Crate.weigh;Shop.(copy|nest)'
}

each_instruction_interpreted() { calls -Xint; }
each_instruction_from_c1() { calls -Xbatch -XX:TieredStopAtLevel=3 -XX:-Inline -Dwarm=2000; }
each_instruction_from_c2() { calls -Xbatch -XX:-TieredCompilation -XX:-Inline -Dwarm=15000; }

each_instruction_between_the_two()
{
	calls -Xbatch -XX:CompileCommand=quiet '-XX:CompileCommand=exclude,*::weigh' -Dwarm=20000 "$@"
}

each_instruction_of_a_safepoint()
{
	each_instruction_between_the_two -XX:+UnlockDiagnosticVMOptions -XX:+SafepointALot \
		-XX:GuaranteedSafepointInterval=1
}

# In a PID namespace of its own, where that is allowed.
waiting_threads_and_pauses()
{
	! unshare -p true 2>/dev/null || wrapper=(unshare -p)
	start -t work -- "${java[@]}" "${waits[@]}"
	wait_until test -s ready
	# From JDK 20 on, code that is first read after a full collection names no earlier frame.
	catch_up
	: >go
	wait_until test -s collections
	catch_up
	end_command "$(<pid)"
	finish
	is_whole
	has folded ';Shop.audit;monitorenter;'
	has folded ';Shop.restock;monitorenter;'
	matches_dump f
	pauses_add_up f
}

# Every copy of the plugin is compiled, deoptimised and unloaded, and the next takes its addresses.
freed_code_lends_no_name()
{
	local named=0

	# How much is freed before it is read depends on the machine, so it goes on for enough names.
	for _ in {1..8}; do
		sample 1500 0 -Xbatch -XX:CompileThresholdScaling=0.05 -XX:ReservedCodeCacheSize=3m \
			-XX:+UseSerialGC -Xlog:class+unload:unloaded Shop churn
		plugins_are_not_mixed
		named=$((named + $(folded_sum folded ';Shop.(even|odd);Shop.use;Shop.Plugin1')))
		echo "$named stacks have a plugin under its caller"
		((named < 10)) || return 0
		end_command "$(<pid)"
		rm raw pid unloaded
	done
	fail "only $named stacks had a plugin's name"
}

# The sleeper is first sampled when the JVM is about to go, and resolved after that.
a_thread_that_waits_until_the_exit()
{
	local task

	live=(-l work-late)
	start -t work -- "${java[@]}" Shop late
	wait_until test -s ready
	catch_up
	task=$(grep -lx sleeper "/proc/$(<pid)/task/"*/comm)
	echo "$task" >rename
	wait_until grep -q behind live.err
	end_command "$(<pid)"
	finish
	has folded ';Shop.größe;Shop.nap;java.lang.Thread.sleep'
	folded f --comm work-late
	is_whole
}

deep_stacks()
{
	sample 200 0 -Xint -Ddepth=250 -Dwarm=0 Shop deep
	is_whole
	has folded '(;Shop.descend){251};Shop.grind'
	end_command "$(<pid)"
	rm raw pid
	sample 200 0 -Xint -Ddepth=2000 -Dwarm=0 Shop deep
	share 100 '^java;(.*;)?\[truncated\];(Interpreter;)?Shop.descend;' ';Shop.grind'
	has report.err 'in the Java frames of java, where the copy of the stack ends'
	lacks report.err omit-frame-pointer
}

a_helper_that_hangs()
{
	start -t work -- "${java[@]}" Shop shares
	wait_until test -s ready
	catch_up
	mapfile -t helpers < <(pgrep -P "$(pgrep -P "$resolver")")
	kill -STOP "${helpers[@]}"
	defer kill -CONT "${helpers[@]}"
	catch_up
	end_command "$(<pid)"
	finish
	has report.err 'the memory of the JVM in process [0-9]+ was not read in time'
	has folded ';Shop.parse;Shop.grind'
}

no_runtimes()
{
	live=(-n)
	sample 50 0 -Xint Shop shares
	has folded '\[unknown\]'
	lacks folded Shop
}

an_unknown_version()
{
	start -n 100 -- "$classes/stranger"
	finish
	has report.err 'runs HotSpot 99-made-up, whose tables lack JVMFlag::flags'
	has folded ';main;JNI_CreateJavaVM'
}

cases=(each_instruction_from_c2 each_instruction_between_the_two waiting_threads_and_pauses
	freed_code_lends_no_name no_runtimes an_unknown_version)
[ -n "${KPROF_SHRINK-}" ] || cases+=(shares_of_inlined_methods each_instruction_interpreted
	each_instruction_from_c1 each_instruction_of_a_safepoint a_thread_that_waits_until_the_exit
	deep_stacks a_helper_that_hangs)
run_cases "${cases[@]}"
