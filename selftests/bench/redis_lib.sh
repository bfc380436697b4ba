# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154
#
# Sourced after lib.sh: starts redis in the cgroup /redis, and makes the command "load".

REQUESTS=10000
[ "$unit" = instructions ] || REQUESTS=3000

# load [REQUESTS [CLIENTS]] leaves the recorder's cgroup, so that cpu_time counts the recorder alone.
# Both ends are SCHED_BATCH. Otherwise who preempts whom, and so how many requests share a switch,
# changes from run to run by more than a profiler costs.
cat >load <<END
#!/bin/bash
echo \$\$ >$cgroups/cgroup.procs
start=\${EPOCHREALTIME/[.,]/}
chrt --batch 0 redis-benchmark -q -n \${1:-$REQUESTS} -c \${2:-50} -t set,get >/dev/null
echo \$((\${EPOCHREALTIME/[.,]/} - start))000
END
chmod +x load

mkdir "$cgroups/redis"
(
	echo $BASHPID >"$cgroups/redis/cgroup.procs"
	exec chrt --batch 0 redis-server --bind 127.0.0.1 --save '' >/dev/null
) &
server=$!
until redis-cli ping >/dev/null 2>&1; do sleep 0.2; done

trap 'kill $server; wait $server; rmdir $cgroups/redis' EXIT
load 500 >/dev/null
