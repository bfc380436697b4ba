#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# In a guest: default options, with the recorder, on Debian's builds of real programs. What a sample
# adds beside perf, and what profiling adds to a server and its client. The arguments pick programs.

# shellcheck source=selftests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=selftests/lib/servers.sh
. "$bench/../lib/servers.sh"

# serve NAME. Servers and clients are SCHED_BATCH, for the reason that redis_lib.sh gives.
serve()
{
	(
		chrt --batch -p 0 $BASHPID
		"$1_start" /programs
	)
}

# prepare COMMAND...: makes it the work, and times it unprofiled.
prepare()
{
	work=(busy chrt --batch 0 "$@")
	"${work[@]}" >/dev/null
	plain=$(mean "${work[@]}")
	figure "$program.work" "$plain" "$unit"
}

samples_beside_perf()
{
	local ours theirs

	ours=$(sample_cost "$plain" "$(recorded "-a -F $HZ" "${work[@]}")")
	keep_recording "$program.sample"
	figure "$program.sample.default" "$ours" "$unit"
	theirs=$(under_perf bash -c "$(declare -f busy mean); mean ${work[*]@Q}")
	theirs=$(sample_cost "$plain" "$theirs")
	figure "$program.sample.perf" "$theirs" "$unit"
	figure "$program.sample.ratio" "$ours / $theirs" times '<=1.5'
}

overhead()
{
	figure "$program.whole_machine" "100 * ($(recorded -a "${work[@]}") / $plain - 1)" % '<=0.5'
	keep_recording "$program.whole_machine"
	figure "$program.no_profiler" "100 * ($(mean "${work[@]}") / $plain - 1)" %_of_noise
}

measure_redis()
{
	serve redis
	prepare redis-benchmark "${redis_client[@]}" -q -n 9000 -c 50 -t set,get
	samples_beside_perf
	overhead
}

measure_postgres()
{
	serve postgres
	cat >select.sql <<-END
		\set first random(1, 9900)
		SELECT sum(balance) FROM accounts WHERE id BETWEEN :first AND :first + 100;
	END
	# shellcheck disable=SC2086
	prepare "$PWD"/$postgres_bin/pgbench "${postgres_client[@]}" -n -f select.sql -t 1500 postgres
	samples_beside_perf
	overhead
}

measure_nginx()
{
	serve nginx
	prepare curl -sf --noproxy '*' "$nginx_url/?[1-3000]"
	overhead
}

measure_compiler()
{
	cat >unit.cc <<-END
		#include <vector>
		void grow(std::vector<long> &v, long n) { while (n--) v.push_back(n); }
	END
	prepare g++ -O2 -S unit.cc
	samples_beside_perf
}

[ $# -gt 0 ] || set -- redis postgres nginx compiler
mkdir $cgroups/programs
for program; do
	"measure_$program"
	echo 1 >$cgroups/programs/cgroup.kill
	await grep -q 'populated 0' $cgroups/programs/cgroup.events
done
rmdir $cgroups/programs
