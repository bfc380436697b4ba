# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
#
# Sourced by the benchmarks that run in a guest. Each prints "name value unit goal" lines.

set -euo pipefail

bench=$PWD/selftests/bench
# The shared file system is slow, and its cost is not the profilers'.
mkdir -p /tmp/bench
cp selftests/workloads/{toil,toil_no_fp,unkind} ctl/profctl /tmp/bench
cd /tmp/bench
PATH=/tmp/bench:$PATH
cgroups=/sys/fs/cgroup

DEPTH=16
# Under instruction counting, a nanosecond is an instruction.
unit=${KPROF_BENCH_UNIT:-instructions}
runs=1
[ "$unit" = instructions ] || runs=3
HZ=4999
# By the wall clock an emulated sample takes so long that this rate would crowd out the work.
[ "$unit" = instructions ] || HZ=1999

calc()
{
	awk "BEGIN { printf \"%.10g\n\", $1 }"
}

# figure NAME EXPRESSION UNIT [GOAL]. Goals of cost are for counted instructions alone.
figure()
{
	local goal=${4:--}

	[[ $unit = instructions || $1 =~ ^(recording|unwinding|recorder.memory) ]] || goal=-
	awk -v name="$1" -v unit="$3" -v goal="$goal" \
		"BEGIN { v = $2; printf \"%s \" (v < 100 ? \"%.3g\" : \"%.0f\") \" %s %s\n\", name, v, unit, goal }"
}

# timed COMMAND...: the least that it prints.
timed()
{
	for _ in $(seq "$runs"); do
		"$@"
	done | sort -n | sed -n 1p
}

# mean COMMAND...: of what it prints in three runs.
mean()
{
	echo $((($("$@") + $("$@") + $("$@")) / 3))
}

# busy COMMAND...: how long any task ran meanwhile. This leaves out waits for the host's files.
busy()
{
	local before after

	before=$(awk '$1 == "cpu0" { print $8 }' /proc/schedstat)
	"$@" >/dev/null
	after=$(awk '$1 == "cpu0" { print $8 }' /proc/schedstat)
	echo $((after - before))
}

# perf, where its start-up is not what is measured: it would spend that on the kernel's symbols.
quick_perf()
{
	unshare -m sh -c 'mount --bind /dev/null /proc/kallsyms; mount --bind /dev/null /proc/modules
		mount -t tmpfs none /lib/modules; exec perf "$@"' sh "$@" 2>/dev/null
}

# under_perf COMMAND...: with rings so large that perf need not drain them, which is its cheapest.
under_perf()
{
	quick_perf record -q -N -B --no-bpf-event --synth=no -m 2048 -a -g -e cpu-clock -F $HZ \
		-o perf.data -- "$@"
}

# sample_cost PLAIN_NS PROFILED_NS
sample_cost()
{
	calc "($2 - $1) / ($2 * $HZ / 1e9)"
}

# keep_recording NAME: one of the whole machine also shows where the recorder's own time went.
keep_recording()
{
	cp kprof.data "$KPROF_OUT/$1.kprof"
}

# The number in kprof.data.
samples()
{
	profctl report kprof.data --format json | jq .samples
}

# Fails, for a figure counts only if nothing was lost.
check_no_loss()
{
	jq -e '(.captures[0] // .).lost_samples == 0' >/dev/null || {
		echo "records were lost" >&2
		return 1
	}
}

# captured 'START OPTIONS' COMMAND...: COMMAND's time with a capture that nobody reads.
captured()
{
	local options

	read -ra options <<<"$1"
	shift
	profctl start "${options[@]}" --buffer-size 32M >/dev/null 2>&1
	timed "$@"
	profctl status --json | check_no_loss
	profctl stop --discard >/dev/null 2>&1
}

# in_cgroup CGROUP COMMAND...
in_cgroup()
{
	(
		echo $BASHPID >"$cgroups$1/cgroup.procs"
		exec "${@:2}"
	)
}

# start_recorder 'RECORD OPTIONS': returns once it is sampling.
start_recorder()
{
	local options

	read -ra options <<<"$1"
	: >log
	profctl record "${options[@]}" -o kprof.data 2>log &
	recorder=$!
	until grep -q '^recording' log; do
		kill -0 $recorder
		sleep 0.1
	done
}

stop_recorder()
{
	kill "$recorder"
	wait "$recorder"
	profctl report kprof.data --format json | check_no_loss
}

# recorded 'RECORD OPTIONS' COMMAND...: its time while profctl drains, unwinds and writes. The
# recorder lags and works in bursts, so this is the mean of three runs that follow another.
recorded()
{
	start_recorder "$1"
	shift
	"$@" >/dev/null
	sleep 1.5
	"$@" >/dev/null
	mean "$@"
	stop_recorder
}
