#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# In a guest: what profiling adds to a busy Java service and a busy Python one, the recorder included.

# shellcheck source=selftests/bench/lib.sh
. "$(dirname "$0")/lib.sh"

# ask REQUESTS
ask()
{
	echo "$1" >&3
	read -r _ <&4
}

# measure NAME REQUESTS WARM_UP COMMAND...: a service that answers as many requests as each line says.
measure()
{
	local work=(busy ask "$2") before with after

	mkdir "$cgroups/$1"
	mkfifo "$1.in" "$1.out"
	in_cgroup "/$1" "${@:4}" <"$1.in" >"$1.out" &
	exec 3>"$1.in" 4<"$1.out"
	# Until a JIT has settled.
	for _ in $(seq "$3"); do
		"${work[@]}" >/dev/null
	done
	before=$(mean "${work[@]}")
	with=$(recorded "-G /$1" "${work[@]}")
	after=$(mean "${work[@]}")
	exec 3>&- 4<&-
	wait
	rmdir "$cgroups/$1"

	profctl report kprof.data --mode cpu --format folded -o folded
	figure "$1.overhead" "100 * (2 * $with / ($before + $after) - 1)" % '<=1'
	# The same work without a profiler, after against before: how far the figure can be trusted.
	figure "$1.drift" "100 * ($after / $before - 1)" %
	figure "$1.records" "$(awk '/^wrote/ { print ($5 + $7) / $3 }' log)" a_second
	figure "$1.time_with_its_frames" "$(awk '{ all += $NF } /[;.]request[; ]/ { named += $NF }
		END { print 100 * named / all }' folded)" % '>=90'
}

cp -r "$bench/../java/build" classes
cp "$bench/service.py" .
measure java 1200 12 java -cp classes -Xmx64m Shop serve
measure python 200 1 /usr/bin/python3 service.py
