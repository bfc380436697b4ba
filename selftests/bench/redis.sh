#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# In a guest: the whole cost of profiling redis under redis-benchmark, beside perf.

# shellcheck source=selftests/bench/lib.sh
. "$(dirname "$0")/lib.sh"

REQUESTS=50000
[ "$unit" = instructions ] || REQUESTS=10000
ours=(profctl record -G /redis -o kprof.data)
theirs=(perf record -q -N -e cpu-clock --call-graph dwarf -o perf.data)

now()
{
	echo "${EPOCHREALTIME/[.,]/}000"
}

# elapsed COMMAND...
elapsed()
{
	local start

	start=$(now)
	"$@" >/dev/null 2>&1
	echo $(($(now) - start))
}

# cpu_time COMMAND...: of it and its children.
cpu_time()
{
	mkdir $cgroups/tool
	(
		echo $BASHPID >$cgroups/tool/cgroup.procs
		exec "$@" >/dev/null 2>&1
	)
	awk '$1 == "usage_usec" { print $2 "000" }' $cgroups/tool/cpu.stat
	rmdir $cgroups/tool
}

# first_sample RECORDER...: both start their command as soon as sampling is live.
first_sample()
{
	local start

	start=$(now)
	echo $(($("$@" -- date +%s%N 2>/dev/null) - start))
}

# The load leaves the recorder's cgroup, so that cpu_time counts the recorder alone.
cat >load <<END
#!/bin/bash
echo \$\$ >$cgroups/cgroup.procs
start=\${EPOCHREALTIME/[.,]/}
redis-benchmark -q -n \${1:-$REQUESTS} -t set,get >/dev/null
echo \$((\${EPOCHREALTIME/[.,]/} - start))000
END
chmod +x load

mkdir $cgroups/redis
(
	echo $BASHPID >$cgroups/redis/cgroup.procs
	exec redis-server --bind 127.0.0.1 --save '' >/dev/null
) &
server=$!
until redis-cli ping >/dev/null 2>&1; do sleep 0.2; done

# Once for the page cache.
"${ours[@]}" -- load 2000 >/dev/null 2>&1
"${theirs[@]}" -p $server -- load 2000 >/dev/null 2>&1
perf script -i perf.data >/dev/null 2>&1

plain=$(timed load)
figure redis.overhead "100 * ($(recorded '-G /redis' load) / $plain - 1)" % '<=2'

mine=$(timed first_sample "${ours[@]}")
peer=$(timed first_sample perf record -q -N -a -g -e cpu-clock -o perf.data)
figure first_sample.kprof "$mine / 1e6" "million_$unit"
figure first_sample.perf "$peer / 1e6" "million_$unit"
figure first_sample.ratio "$mine / $peer" times '<=0.333'

mine=$(($(cpu_time "${ours[@]}" -- load) + $(cpu_time profctl report kprof.data --format folded)))
peer=$(($(cpu_time "${theirs[@]}" -F 99 -p $server -- load) + $(cpu_time perf script -i perf.data)))
figure record_and_report.kprof "$mine / 1e6" "million_$unit"
figure record_and_report.perf "$peer / 1e6" "million_$unit"
figure record_and_report.ratio "$mine / $peer" times '<=0.1'

if [ "$unit" = instructions ]; then
	samples()
	{
		profctl report kprof.data --format json | grep -Eom1 '"samples": *[0-9]+' | cut -d: -f2
	}

	"${ours[@]}" -F 4999 -- load >/dev/null 2>&1
	figure recording.samples "$(samples)" samples '>=10000'
	figure recording.size "$(stat -c %s kprof.data) / $(samples)" bytes_a_sample '<=100'

	"${ours[@]}" -F 1999 --no-off-cpu --post-unwind -- load >/dev/null 2>&1
	"${theirs[@]}" -F 1999 -m 64M -p $server -- load >/dev/null 2>&1
	mine=$(calc "$(elapsed profctl report kprof.data --format folded) / $(samples)")
	peer=$(calc "$(elapsed perf script -i perf.data --no-inline) / \
		$(perf script -i perf.data -G -F tid 2>/dev/null | wc -l)")
	figure unwinding.kprof "$mine" "${unit}_a_stack"
	figure unwinding.perf "$peer" "${unit}_a_stack"
	figure unwinding.speed "$peer / $mine" times '>=10'
fi

kill $server
wait $server
rmdir $cgroups/redis
