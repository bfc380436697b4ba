#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Names of code that is in no binary: a JIT's, and text that was moved. ptrace stands in for the module.

# shellcheck source=selftests/lib/ktap.sh
. "$(dirname "$0")/../lib/ktap.sh"
# shellcheck source=selftests/names/common.sh
. "$selftests/names/common.sh"

tools=$selftests/../build
in_jit='run_(even|odd);[^;]* [0-9]+$'
# However it was unwound. On a busy machine ptrace mostly finds the program in a system call instead.
generated='((even|odd)_[0-9]+|\[unknown\]) [0-9]+$'
rightly='run_even;even_[0-9]+$|run_odd;odd_[0-9]+$'

# raw COMMAND...: into ./raw, ./pid and ./folded. Names are found after the command has gone.
raw()
{
	"$tools/sampler" raw "$@" >pid
	defer rm -f "/tmp/perf-$(<pid).map"
	folded raw
}

# live MS COMMAND...: the same, with ./resolved, but named every MS while it runs.
live()
{
	: >raw
	"$tools/sampler" raw "${@:2}" >pid &
	tail -c +1 -f -s 0.02 --pid $! raw | "$tools/resolver" "$1" >resolved
	wait $!
	defer rm -f "/tmp/perf-$(<pid).map"
	folded resolved
}

none_is_wrong()
{
	lacks folded 'run_even;odd_|run_odd;even_|never_called'
	echo "$(folded_sum folded "$rightly") of $(folded_sum folded 'run_(even|odd);[^;]*$') named"
}

# The map is read every third function, so the names are those that its watcher has timed.
reused_address_keeps_each_name()
{
	live 150 "$programs/jit" append anon 24 50
	none_is_wrong
	share 50 "$rightly" "$in_jit"
}

late_reader_gives_no_wrong_name()
{
	local how

	for how in append rewrite buffered; do
		live 250 "$programs/jit" $how anon 6 70
		none_is_wrong
		"$PROFCTL" report resolved >text 2>&1
		! grep -Eq 'run_(even|odd);\[unknown' folded ||
			has <(tr -s '\n ' ' ' <text) 'without names, in JIT code of jit: .*reused'
	done
	for how in append rewrite buffered; do
		raw "$programs/jit" $how anon 2 100
		none_is_wrong
		has report.err 'JIT code of jit: .*reused addresses'
		# Nothing was written after the last function was listed.
		[ $how = buffered ] || share 50 ';odd_1$' 'run_odd;[^;]* '
	done
}

rewritten_map_keeps_both_names()
{
	live 10 "$programs/jit" rewrite anon 2 200
	none_is_wrong
	share 50 'even_0$' 'run_even;[^;]* '
	share 50 'odd_1$' 'run_odd;[^;]* '
}

map_may_come_at_exit()
{
	live 10 "$programs/jit" exit anon 1 100
	share 90 "$rightly" "$in_jit"
}

map_may_come_after_the_recording()
{
	local memory

	for memory in anon "$PWD/heap"; do
		KEEP_MEMORY=1 live 10 "$programs/jit" never "$memory" 1 100
		has report.err '[0-9]{2}% of the time on CPU has frames without names, in .*jit.* wrote no perf map'
		lacks report.err debug-dir
		echo "$(<address) 20 even_0" >"/tmp/perf-$(<pid).map"
		folded resolved
		share 90 "$rightly" "$in_jit"
		lacks report.err 'without names'
	done
}

# The header says that the clock was an hour ahead, or behind, when the capture began.
wall_clock_may_be_set()
{
	local step

	raw "$programs/jit" append anon 1 100
	for step in 3600 -7200; do
		python3 - "$step" <<-'END'
			import struct, sys, time
			data = bytearray(open("raw", "rb").read())
			offset = time.time_ns() - time.monotonic_ns()
			for at in range(0, struct.unpack_from("<I", data, 4)[0], 8):
			    value, = struct.unpack_from("<q", data, at)
			    if abs(value - offset) < 10**13:
			        struct.pack_into("<q", data, at, value + int(sys.argv[1]) * 10**9)
			        sys.exit(not open("raw", "wb").write(data))
			sys.exit("the header has no realtime_offset")
		END
		folded raw
		share 90 "$rightly" "$in_jit"
	done
	touch -d '3 hours ago' "/tmp/perf-$(<pid).map"
	folded raw
	has report.err 'older than the process'
}

code_may_be_in_a_file()
{
	local memory

	for memory in memfd "$PWD/heap"; do
		live 10 "$programs/jit" append "$memory" 1 100
		share 90 "^jit;_start;.*;main;run_even;even_0\$" "$in_jit"
		lacks report.err 'gone'
	done
}

jitdump_has_times_lines_and_tables()
{
	raw "$programs/jit" jitdump anon 10 20
	none_is_wrong
	share 100 "^jit;_start;.*;main;($rightly)" '(even|odd)_[0-9]+ '
	share 90 '(even|odd)_[0-9]+$' "$generated"
	folded raw --lines
	has folded ';even_4[^;]*loop.src:104'
	has folded ';odd_7[^;]*loop.src:107'
	live 100 "$programs/jit" jitdump anon 10 20
	none_is_wrong
	share 90 "^jit;_start;.*;main;($rightly)" "$generated"
}

jitdump_may_come_at_exit()
{
	live 10 "$programs/jit" jitdump-exit anon 1 100
	share 90 ';even_0$' "$generated"
	live 10 "$programs/jit" jitdump-exit anon 2 100
	none_is_wrong
	has report.err 'only later that it had reused'
}

node_is_told_its_flag()
{
	need node
	raw node --no-turbo-inlining "$selftests/names/chain.js" 200
	has report.err 'JIT code of .*start it with --perf-basic-prof'
}

node_writes_a_jitdump()
{
	need node
	raw node --perf-prof --no-turbo-inlining "$selftests/names/chain.js" 300
	share 95 '^[^;]*;_start;.*;node::Start;.*;[^;]*jsInner ' jsInner
	lacks report.err 'perf-basic-prof'
	folded raw --lines
	share 100 'jsInner [^ ]*( \(chain.js:[2-7]\))?$' 'jsInner[^;]*$'
}

moved_text_is_named_and_unwound()
{
	local stack='^moved;_start;.*;main;move_and_work;moved_loop;moved_leaf$'

	raw "$programs/moved" part 100
	share 90 "$stack" 'moved_leaf|\[unknown\]'
	live 10 "$programs/moved" all 400
	share 90 "$stack" 'moved_leaf|\[unknown\]'
	live 10 "$programs/moved" part 400 "$programs/libmoved.so"
	share 90 "$stack" 'moved_leaf|\[unknown\]'
}

"$tools/sampler" /dev/null sleep 0.01 >/dev/null || skip_all "cannot trace a child"
run_cases reused_address_keeps_each_name late_reader_gives_no_wrong_name \
	rewritten_map_keeps_both_names map_may_come_at_exit map_may_come_after_the_recording \
	wall_clock_may_be_set code_may_be_in_a_file jitdump_has_times_lines_and_tables \
	jitdump_may_come_at_exit node_is_told_its_flag node_writes_a_jitdump \
	moved_text_is_named_and_unwound
