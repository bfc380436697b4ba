#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# In a guest: a recording with causes, beside one that the first release makes at the same time.

released=$PWD/build/released/ctl/profctl
# shellcheck source=selftests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=selftests/lib/servers.sh
. "$bench/../lib/servers.sh"

for server in postgres nginx redis; do
	"${server}_start" /size/servers
	"${server}_load" /size/clients
done
"$released" record -G /size/servers -d 30 -o released.kprof 2>/dev/null &
profctl record -G /size/servers -d 30 -o kprof.data 2>/dev/null
wait $!
echo 1 >$cgroups/size/cgroup.kill

figure recording.with_causes "$(stat -c %s kprof.data)" bytes
figure recording.to_first_release "$(stat -c %s kprof.data) / $(stat -c %s released.kprof)" times '<=2'
