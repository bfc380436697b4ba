#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Nearly all the waiting of real servers under load has a cause.

# shellcheck source=lib/ktap.sh
. "$(dirname "$0")/lib/ktap.sh"
# shellcheck source=lib/servers.sh
. "$selftests/lib/servers.sh"

few_waits_are_other()
{
	local server total other

	have_servers || skip "needs the x86-64 servers of scripts/servers.sh"
	for server in postgres nginx redis; do
		"${server}_start" "$cgroup_top/servers/$server"
		"${server}_load" "$cgroup_top/clients"
	done
	"$PROFCTL" record -G "$cgroup_top/servers" -d 3 -o f

	for server in postgres nginx redis; do
		"$PROFCTL" report f -G "$cgroup_top/servers/$server" --mode offcpu --by cause \
			--format folded >$server
		total=$(folded_sum $server)
		other=$(folded_sum $server '^\[other]')
		((total > 3000000)) || fail "$server waited for only $total us"
		near "[other] of $server, in us," 0 "$other" $((total / 20))
	done
}

require_module
run_cases few_waits_are_other
