#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# JVMs under the module, at default options. What needs no module is in unit/java_test.sh.

# shellcheck source=lib/ktap.sh
. "$(dirname "$0")/lib/ktap.sh"
require_module
! has_kasan || skip_all "this kernel is too slow for a JVM to be read in time"
# shellcheck source=java/common.sh
. "$selftests/java/common.sh"

# await COMMAND...: as wait_until, for as long as the last JVM lives. Emulated, it may take minutes.
await()
{
	until "$@"; do
		kill -0 $!
		sleep 0.2
	done
}

reads_memory()
{
	readlink "/proc/$recorder/fd/"* | grep '/mem$' >/dev/null
}

threads_that_never_wake()
{
	local cgroup thread

	cgroup=$(cgroup_new java)
	in_cgroup "$cgroup" unshare -pf "${java[@]}" -XX:TieredStopAtLevel=1 "${waits[@]}" &
	await test -s ready
	record_start --cgroup "$cgroup" -o f
	# Pauses count from the first reading of the JVM's counters, which follows at once.
	wait_until reads_memory
	sleep 1
	: >go
	wait_until test -s collections
	record_stop

	folded f --mode offcpu
	is_whole
	matches_dump f --mode offcpu
	folded f --mode offcpu --state sleep --by thread,cause
	for thread in in-a-block in-a-method on-a-lock; do
		share 100 "^work-blocked-$thread;\\[?lock\\]?;" "^work-blocked-$thread;"
	done
	lacks folded '^work-(waiting|asleep)[^;]*;\[?lock'
	pauses_add_up f
	folded f --mode cpu
	has folded ';Shop.main;Shop.collect;java\.'
}

# The JVM's files are at a path that only it sees. Two of them give enough samples in 20 seconds.
compiled_and_inlined_in_a_container()
{
	local cgroup program copy

	cgroup=$(cgroup_new java)
	program=$(realpath "$(command -v "${java[0]}")")
	[[ $program = */lib/jvm/* ]] || skip "$program is not under a lib/jvm"
	mkdir -p /mnt
	for copy in first second; do
		mkdir $copy
		# shellcheck disable=SC2016
		in_cgroup "$cgroup" unshare -mpf --mount-proc -w $copy \
			sh -c 'mount --bind "$0" /mnt && exec "$@"' "${program%/lib/jvm/*}" \
			"/mnt/lib/jvm/${program#*/lib/jvm/}" "${java[@]:1}" \
			-XX:CompileThresholdScaling=0.05 -Dwarm=2000 Shop shares &
		await test -s $copy/ready
	done
	"$PROFCTL" record --cgroup "$cgroup" -d 20 -o f
	cgroup_kill "$cgroup"

	cp first/stacks .
	folded f --mode cpu
	is_whole
	folded f --mode cpu --comm work
	is_possible
	count_shares f 'Shop\.grind' parse=50 price=30 render=20
	"$PROFCTL" report f --format firefox -o firefox
	has firefox '"name":"Java"'
}

# Every copy of the plugin is compiled, deoptimised and unloaded, and the next takes its addresses.
freed_code_lends_no_name()
{
	local cgroup named=0

	cgroup=$(cgroup_new java)
	in_cgroup "$cgroup" "${java[@]}" -Xbatch -XX:CompileThresholdScaling=0.05 -XX:+UseSerialGC \
		-XX:ReservedCodeCacheSize=3m -Xlog:class+unload:unloaded -Dbatch=20 Shop churn &
	await grep -qs Plugin100020 unloaded
	for _ in {1..6}; do
		"$PROFCTL" record --cgroup "$cgroup" -d 10 -o f
		folded f --mode wall --comm work
		plugins_are_not_mixed
		named=$((named + $(grep -cE ';Shop.(even|odd);Shop.use;Shop.Plugin1' folded || true)))
		echo "$named stacks have a plugin under its caller"
		((named < 20)) || return 0
	done
	fail "only $named stacks had a plugin's name"
}

# An emulated CPU takes many seconds to start a JVM.
cases=(threads_that_never_wake)
[ -n "${KPROF_SHRINK-}" ] || cases+=(compiled_and_inlined_in_a_container freed_code_lends_no_name)
run_cases "${cases[@]}"
