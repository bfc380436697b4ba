#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Runs in the guest of "make demo": profiles redis under load, by its cgroup.

set -euo pipefail

show()
{
	printf '\n$ %s\n' "$*"
	"$@"
}

# in_cgroup NAME COMMAND...
in_cgroup()
{
	mkdir -p "/sys/fs/cgroup/$1"
	echo "$BASHPID" >"/sys/fs/cgroup/$1/cgroup.procs"
	exec "${@:2}"
}

# await COMMAND...
await()
{
	local tries

	for ((tries = 0; tries < 100; tries++)); do
		! "$@" &>/dev/null || return 0
		sleep 0.2
	done
	echo "demo: gave up waiting for: $*" >&2
	return 1
}

has_keys()
{
	[ "$(redis-cli dbsize)" -gt 0 ]
}

cd "$KPROF_OUT"
rm -f redis.kprof redis.html

echo "Starting redis-server in the cgroup /redis, and redis-benchmark outside it."
in_cgroup redis redis-server --bind 127.0.0.1 --save '' --dir /tmp >/dev/null &
await redis-cli ping
in_cgroup load redis-benchmark -l -q -n 2000 -c 8 -r 10000 -t set,get,lpush,zadd,lrange_100 \
	>/dev/null &
await has_keys

show profctl record --cgroup /redis -d 10 -o redis.kprof
disown -a
show profctl report redis.kprof
show profctl report redis.kprof -o redis.html

printf '\nThe recording is %s\nThe page is %s\n' "$PWD/redis.kprof" "$PWD/redis.html"
