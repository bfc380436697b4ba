#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Whatever a process does to its threads, mappings or files, a frame has the right name or none.
# What needs no module is in unit/names_test.sh.

# shellcheck source=lib/ktap.sh
. "$(dirname "$0")/lib/ktap.sh"
# shellcheck source=names/common.sh
. "$selftests/names/common.sh"
# shellcheck source=names/tricky.sh
. "$selftests/names/tricky.sh"

# Starts recording a cgroup, which "run" runs commands in.
start()
{
	cgroup=$(cgroup_new names)
	record_start --cgroup "$cgroup" -F 997 --buffer-size 8M -o f "$@"
}

run()
{
	in_cgroup "$cgroup" "$@"
}

# as NAME BUILD ARGUMENT...: runs a build under another process name.
as()
{
	PROCESS_NAME=$1 run "$programs/$2" "${@:3}"
}

# copy BUILD FILE...
copy()
{
	tee "${@:2}" <"$programs/$1" >/dev/null
	chmod +x "${@:2}"
}

stop()
{
	record_stop
	folded f "$@"
}

# Leaves ./folded with the samples of user code that spins.
spins()
{
	share 100 "^$1;_start;.*;$below;${3-}spin;${2-inner};count_to(;.*)?\$" "^$1;.*;count_to"
}

builds_and_kinds_of_code()
{
	local build builds=() goexit=runtime.goexit

	start
	for build in pie nopie static shared noid lld clang m32 pauth; do
		[ ! -e "$programs/$build" ] || builds+=("$build")
	done
	for build in "${builds[@]}"; do
		run "$programs/$build" spin 60
	done
	[ ! -e "$programs/rust" ] || run "$programs/rust" 150
	if [ "$HOSTTYPE" = aarch64 ]; then
		# A leaf that Go is preempting loses its caller.
		local -x GODEBUG=asyncpreemptoff=1
		# Go 1.19 moves the stack before main.main, and leaves the older frame pointers stale.
		goexit='(runtime.goexit|\[broken\])'
	fi
	[ ! -e "$programs/go" ] || run "$programs/go" 150
	as library pie library 60 "$programs/libstripped.so"
	as clocks pie clocks 100
	as signalled pie signalled 60
	as altstack fp signalled 60 alt
	as threaded pie threaded 60
	as blocked pie block 240
	[ ! -e "$programs/m32" ] || as blocked32 m32 block 600
	PROCESS_NAME=before run "$programs/fp" execs 60 /usr/bin/env -u PROCESS_NAME "$programs/other" spin 60
	stop --mode wall

	for build in "${builds[@]}"; do
		spins "$build"
	done
	[ ! -e "$programs/rust" ] ||
		share 100 '^rust;_start;.*;chain::outer;chain::middle;chain::inner' chain::inner
	drop_go_handler
	[ ! -e "$programs/go" ] ||
		share 100 "^go;$goexit;runtime.main;main.main;main.outer;main.middle;" 'main\.inner'
	has folded ";enter;\\[libstripped.so\\+$(<"$programs/first_hot")\\] "
	lacks folded unused_export
	has folded "^clocks;_start;.*;$below;clocks;.*clock_gettime;__(vdso|kernel)_clock_gettime"
	spins signalled inner 'signalled;.*;handler;'
	share 100 "^altstack;[^;]*;(.*;)?$below;.*handler;$spinning" '^altstack;.*;count_to'
	share 100 "^threaded;[^;]*;[^;]*;routine;$spinning" '^threaded;.*;count_to'
	share 100 "^blocked(32)?;_start;.*;$below;block;" \
		'^blocked.*(nanosleep|futex_wait|do_select|do_sys_poll)'
	spins before inner 'execs;'
	spins other other
}

stacks_that_no_table_describes()
{
	local build builds=(tricky bare)

	[ ! -e "$programs/musl" ] || builds+=(musl)
	start
	for build in "${builds[@]}"; do
		run "$programs/$build" 80 "${tricky_modes[@]}"
	done
	stop --mode wall
	for build in "${builds[@]}"; do
		tricky_is_whole "$build"
	done
}

frame_pointers_through_libc()
{
	local call

	start --call-graph fp
	as blocked fp block 240
	as clocks fp clocks 100
	as leaf fp spin 60
	stop --mode wall
	for call in nanosleep usleep poll select futex_wait cond_; do
		share 100 "^blocked;[^;]*;(.*;)?$below;block;" "^blocked;.*$call.*\\[sleep\\]"
	done
	lacks folded '^blocked;\[broken\].*;block;'
	share 100 "$below;clocks;" '^clocks;.*_clock_gettime'
	share 100 "$below;$spinning" '^leaf;.*;count_to'
}

depth_is_honoured()
{
	local mode fixed depth

	for mode in fp dwarf; do
		# main, outer, middle, deep, spin and inner, below what starts a program.
		fixed=9
		[ "$mode-$HOSTTYPE" != fp-x86_64 ] || fixed=7
		start --call-graph $mode --max-depth 64
		for depth in 63 64 65 2000; do
			as "deep$depth" fp deep 40 $((depth - fixed))
		done
		stop
		has folded '^deep63;([^;]*;){63}count_to'
		has folded '^deep64;([^;]*;){64}count_to'
		lacks folded '^deep6[34];\[(broken|truncated)\].*;count_to'
		has folded '^deep65;\[truncated\];([^;]*;){64}count_to'
		has folded '^deep2000;\[truncated\];([^;]*;){64}count_to'
	done
}

descriptors()
{
	local open=("/proc/$recorder/fd"/*)

	echo ${#open[@]}
}

# The programs are gone soon after, and so is their file system.
short_programs()
{
	local before runs=$((500 / ${KPROF_SHRINK:-1}))

	mkdir mnt
	mount -t tmpfs none mnt
	defer umount -q mnt
	copy lean mnt/p{0..49}
	start -F 199
	before=$(descriptors)
	# shellcheck disable=SC2016
	run bash -c 'half() { for n; do PROCESS_NAME=run$n mnt/p$((n / 10)) spin 20; done; }
		half $(seq 0 2 $1) & half $(seq 1 2 $1); wait; rm mnt/*' bash $((runs - 1))
	wait_until umount -q mnt 2>/dev/null
	(($(descriptors) <= before + 16)) || fail "$before descriptors became $(descriptors)"
	stop
	share 100 "^run[0-9]+;_start;.*;$below;spin;inner" ';inner'
	lacks folded ';middle;\[|;spin;\['
	near 'runs seen' $runs "$(grep -a ';inner' folded | cut -d';' -f1 | sort -u | wc -l)" $((runs / 100))
}

# The build that runs calls its leaf other. The one at the same path outside calls it inner.
the_file_that_was_mapped()
{
	local name

	mkdir lower upper merged jail
	mount -t tmpfs none lower
	defer umount -l lower
	copy fp bound merged/layered jail/jailed rewritten contained
	copy other lower/layered jailed deleted replaced
	mkfifo gate
	awkward_perf_map >map
	printf '10000000 4000 host_decoy\n' >/tmp/perf-1.map
	defer rm /tmp/perf-1.map

	for name in deleted replaced; do
		in_cgroup "$(cgroup_new names)" ./$name waits 60 0<>gate >$name.out &
		wait_until test -s $name.out
	done
	rm deleted replaced
	cp "$programs/fp" replaced
	start
	printf '\n\n' >gate
	run unshare -m sh -c "mount --bind '$programs/other' bound && exec ./bound spin 40"
	run unshare -m sh -c 'mount -t overlay -o lowerdir=lower:upper none merged &&
		exec merged/layered spin 40'
	run ./jailed chroots 40 jail
	run ./rewritten spin 40
	run unshare -mpf sh -c 'mount -t tmpfs none /tmp && exec ./contained jit 1500 map'
	cat "$programs/other" >rewritten
	run ./rewritten chroots 40 /
	record_stop
	# The recording needs none of them.
	rm bound jailed replaced rewritten contained lower/layered
	folded f

	spins bound other
	spins layered other
	spins jailed other 'chroots;'
	spins deleted other 'waits;'
	spins replaced other 'waits;'
	share 100 "$below;(spin;inner|chroots;spin;other);" '^rewritten;.*;count_to'
	jit_is_named '^contained;.*;middle;'
	lacks folded host_decoy
}

# A reader that comes after the module has let go, and one that unwinds afterwards.
late_readers()
{
	local cgroup

	cgroup=$(cgroup_new names)
	cp "$programs/other" deleted
	in_cgroup "$cgroup" ./deleted spin 100000 &
	wait_until grep -qx deleted /proc/$!/comm
	rm deleted
	"$PROFCTL" start --cgroup "$cgroup" --name names-late --call-graph dwarf -F 19
	defer "$PROFCTL" stop --discard --name names-late
	"$PROFCTL" record --cgroup "$cgroup" --post-unwind -d 0.5 -o post
	sleep 3
	"$PROFCTL" stop --name names-late -o late
	folded late
	spins deleted other
	folded post
	spins deleted other
	equal 'the modes of recordings' '600 600' "$(stat -c %a late post | xargs)"
}

libraries_take_turns_at_one_address()
{
	start
	as swaps pie swaps 800 "$programs/libfirst.so" "$programs/libsecond.so" >out
	stop --mode wall
	has out '^[1-9][0-9]* turns'
	has folded ';use_first;.*enter;first_hot'
	has folded ';use_second;.*enter;second_hot'
	lacks folded 'use_first;.*second_hot|use_second;.*first_hot'
}

jit_code_is_replaced()
{
	local ms=1200

	# The first map must be read before it is replaced.
	! has_kasan || ms=8000
	printf '10000000 4000 early\n' >early
	printf '10000000 4000 late\n' >late
	start
	in_cgroup "$cgroup" "$programs/fp" jit $ms early late &
	defer rm -f /tmp/perf-$!.map
	wait $!
	stop
	share 25 "$below;(jit;)?early" ';middle;'
	share 45 "$below;(jit;)?late" ';middle;'
}

# Each program puts function after function at one address, and the recorder sleeps through it.
# stall_after SECONDS: at 0, the recorder has had no look at the maps until the JITs have gone.
stall_after()
{
	local how pids=()

	start -F 199
	[ "$1" != 0 ] || kill -STOP "$recorder"
	for how in append rewrite jitdump; do
		in_cgroup "$cgroup" ./$how $how anon 8 100 &
		defer rm -f /tmp/perf-$!.map
		pids+=($!)
	done
	wait_until test -s "jit-$!.dump"
	sleep "$1"
	kill -STOP "$recorder"
	wait "${pids[@]}"
	kill -CONT "$recorder"
	stop
	lacks folded 'run_even;odd_|run_odd;even_|never_called'
	share 99 '^jitdump;_start;.*;main;run_(even;even|odd;odd)_' '^jitdump;.*;((even|odd)_|\[unknown)'
	has folded '^append;.*;run_odd;odd_7[; ]'
	has folded '^rewrite;.*;run_odd;odd_7[; ]'
}

late_recorder_gives_no_wrong_name()
{
	copy jit append rewrite jitdump
	stall_after 0.5
	stall_after 0
}

code_may_be_in_other_memory()
{
	local name

	copy moved part all
	copy jit filed late
	start -F 199
	run ./part part 300
	run ./all all 1500
	in_cgroup "$cgroup" ./filed append "$PWD/heap" 1 300 &
	defer rm -f /tmp/perf-$!.map
	wait $!
	in_cgroup "$cgroup" ./late never anon 1 600 &
	defer rm -f /tmp/perf-$!.map
	wait $!
	stop
	has report.err 'without names, in JIT code of late: it wrote no perf map'
	echo "$(<address) 20 even_0" >/tmp/perf-$!.map
	folded f
	for name in part all; do
		# After mremap() the module knows no mapping there until it has scanned the process.
		near "$name before the scan" 0 "$(folded_sum folded "^$name;.*\\[unknown\\]")" 100000
		share 99 "^$name;_start;.*;move_and_work;moved_loop;moved_leaf" "^$name;.*moved_leaf"
	done
	for name in filed late; do
		share 99 "^$name;_start;.*;main;run_even;even_0" \
			"^$name;(.*;run_even|\\[broken\\]);(even_0|\\[unknown|\\[heap)"
	done
}

kernel_code_comes_and_goes()
{
	local prog='.*;bpf_prog_[0-9a-f]*_'

	need modprobe
	modprobe -an brd null_blk || skip "needs the modules brd and null_blk"
	[[ ! -e /sys/module/brd && ! -e /sys/module/null_blk ]] || skip "brd or null_blk is in use"
	cp "$(type -P dd)" ram
	cp ram null
	start --wakers --off-cpu-thresh 0
	modprobe brd rd_nr=1 rd_size=16384
	run ./ram if=/dev/zero of=/dev/ram0 bs=64k count=256 oflag=direct status=none
	sleep 0.7
	run ./ram if=/dev/zero of=/dev/ram0 bs=64k count=64 oflag=direct status=none
	rmmod brd
	modprobe null_blk
	defer rmmod null_blk
	# A scheduler may leave the driver's work to kblockd.
	echo none >/sys/block/nullb0/queue/scheduler
	run ./null if=/dev/nullb0 of=/dev/null bs=4k count=40000 iflag=direct status=none
	as one bpf one 100 700
	as two bpf two 50 0
	as three bpf three 100 700
	run sh -c 'sleep 0.1 | cat'
	stop --mode wall

	has folded '^ram;.*;brd_submit_bio'
	has folded '^null;.*;null_(queue_rq|handle_cmd)'
	# That one serves /dev/zero, and is in no module.
	sed -i /null_lseek/d folded
	lacks folded '^ram;.*;null_|^null;.*;brd_'
	has folded "^one;${prog}one"
	has folded "^three;${prog}three"
	lacks folded "^(one|two);${prog}three|^(two|three);${prog}one|^(one|three);${prog}two"
	has folded '^cat;.*\[woken by\];sleep;.*;(try_to_wake_up|ttwu_[a-z_]*)'
	lacks folded '\[woken by\].*;(try_to_wake_up|ttwu_[a-z_]*);(__traceiter|kprof_|on_|arch_stack)'
}

kernel_addresses_are_withheld()
{
	local setting=/proc/sys/kernel/kptr_restrict

	defer sysctl -q kernel.kptr_restrict="$(<$setting)"
	echo 2 >$setting
	start
	as blocked pie block 120
	stop --mode offcpu
	share 100 "^blocked;_start;.*;$below;block;.*;\\[kernel\\];\\[sleep\\]" ';block;.*\[sleep\]'
	lacks folded 'schedule|0xffff'
	equal 'warnings while recording' 1 "$(grep -c warning record.err)"
}

hostile_files_cost_only_their_names()
{
	cp "$programs/huge" "$programs/garbage" .
	truncate -s 1T huge
	copy fp fifo linked
	printf '10000000 4000 secret\n' >secret
	start
	run ./huge stubs 200
	run ./garbage stubs 200
	# shellcheck disable=SC2016
	run unshare -m sh -c 'mount -t tmpfs none /tmp; mkfifo /tmp/perf-$$.map; exec ./fifo jit 400'
	# shellcheck disable=SC2016
	run unshare -m sh -c 'cp secret /dev/shm/names-$$; mount -t tmpfs none /tmp
		ln -s /dev/shm/names-$$ /tmp/perf-$$.map; exec ./linked jit 400'
	rm /dev/shm/names-*
	run "$programs/pie" spin 40
	stop
	has folded '^huge;.*;rand_r '
	has folded '^garbage;.*;rand_r '
	has folded "^fifo;.*$below;"
	has folded "^linked;.*$below;"
	lacks folded ';secret[; ]'
	spins pie
}

debuginfod_names_a_stripped_program()
{
	need python3
	serve_debuginfo
	cp -r "$programs/buildid" served
	start
	run "$programs/stripped" spin 100
	record_stop
	unset DEBUGINFOD_URLS
	folded f
	spins stripped
}

# Hides the kernel's symbols and modules, which perf would spend most of its time on.
quick_perf()
{
	unshare -m sh -c 'mount --bind /dev/null /proc/kallsyms; mount --bind /dev/null /proc/modules
		mount -t tmpfs none /lib/modules; exec perf "$@"' sh "$@" 2>perf.err || fail "$(<perf.err)"
}

debian_programs_are_whole()
{
	local root='(_start|\[[^;]*\+0x[^;]*|_*clone3?|thread_start)'
	local second='(__libc_start_main|start_thread|_dl_[a-z_]*|\[(libc|ld-)[^;]*)'
	local newborn='_*clone3?(;|$)'
	local python=/usr/bin/python3 program freeze thaw pids=() ran=()

	need redis-server redis-benchmark redis-cli gzip $python
	cgroup=$(cgroup_new names)
	in_cgroup "$cgroup" redis-server --port 0 --unixsocket sock --save '' >/dev/null &
	pids+=($!)
	in_cgroup "$cgroup" $python -Sc 'import time
print(flush=True)
while True:
    sorted(str(n * 7919 % 1009) for n in range(5000))
    time.sleep(0.005)' >python.out &
	pids+=($!)
	# On arm64 it forks a short-lived child between making the socket and serving it.
	wait_until bash -c 'redis-cli -s sock ping &>/dev/null'
	wait_until test -s python.out
	in_cgroup "$cgroup" redis-benchmark -s sock -l -P 64 -c 2 -t set,lpush,lpop -q >/dev/null &
	in_cgroup "$cgroup" gzip -9fc $python{,,,,,,,,,}{,,,,,,,,,} >/dev/null &
	pids+=($!)
	wait_until grep -qx gzip /proc/$!/comm

	# They run only while both profilers do.
	freeze=$cgroup_mount$cgroup/cgroup.freeze
	# Until each has had a second of CPU time, however the scheduler shares it out.
	thaw="echo 0 >$freeze; for pid in ${pids[*]}; do
		until [ \$(cut -d' ' -f1 /proc/\$pid/schedstat) -gt \$((\$1 + 1000000000)) ]; do
			sleep 0.5
		done; shift; done; echo 1 >$freeze"
	echo 1 >"$freeze"
	for program in "${pids[@]}"; do
		read -r "ran[${#ran[@]}]" _ <"/proc/$program/schedstat"
	done
	record_start --cgroup "$cgroup" -F 199 -o f
	if type perf &>/dev/null; then
		quick_perf record -q -a -B --no-bpf-event --no-buildid-cache --synth=mmap -e cpu-clock \
			-F 199 --call-graph dwarf,16384 -m 8M -o perf.data -- sh -c "$thaw" sh "${ran[@]}"
	else
		sh -c "$thaw" sh "${ran[@]}"
	fi
	record_stop
	folded f --mode offcpu
	for program in redis-server python3 gzip; do
		share 99 "^[^;]*;($root;$second;|$newborn)" "^$program;.*;\\[(sleep|runnable)\\] "
	done
	folded f --mode cpu
	for program in redis-server python3 gzip; do
		share 99 "^[^;]*;($root;$second;|$newborn)" "^$program;"
	done

	[ -e perf.data ] || skip "the stacks are whole, but comparing them needs perf"
	quick_perf script --no-inline --comms redis-server,python3,gzip -F comm,ip,sym,dso >stacks
	$python -BS "$selftests/names/agree.py" stacks folded python3=$python \
		redis-server="$(type -P redis-server)" gzip="$(type -P gzip)"
}

node_shows_its_functions()
{
	need node
	start -F 199
	in_cgroup "$cgroup" node --perf-basic-prof --no-turbo-inlining "$selftests/names/chain.js" 1000 &
	defer rm -f /tmp/perf-$!.map
	wait $!
	stop
	share 95 '^node;_start;.*;node::Start;.*;[^;]*jsInner ' jsInner
}

require_module
run_cases builds_and_kinds_of_code frame_pointers_through_libc depth_is_honoured short_programs \
	the_file_that_was_mapped late_readers libraries_take_turns_at_one_address \
	jit_code_is_replaced late_recorder_gives_no_wrong_name code_may_be_in_other_memory \
	kernel_code_comes_and_goes kernel_addresses_are_withheld \
	hostile_files_cost_only_their_names debuginfod_names_a_stripped_program \
	stacks_that_no_table_describes debian_programs_are_whole node_shows_its_functions
