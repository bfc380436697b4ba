# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
#
# Debian's PostgreSQL, nginx and redis, on the loopback interface, with their files in the current
# directory. scripts/servers.sh must have run on the host.
#
#	NAME_start CGROUP [OPTION...]	starts it in that cgroup, and returns once it answers
#	NAME_load CGROUP [RATE]		starts clients that make RATE requests a second in all
#
# A cgroup is a path from the root, and is made if need be. Killing it is how either one is stopped.

servers_cache=${KPROF_CACHE:-$HOME/.cache/kprof}/servers
postgres_bin='usr/lib/postgresql/*/bin'
postgres_client=(-h 127.0.0.1 -p 15432 -U postgres)
nginx_url=http://127.0.0.1:18080
redis_client=(-h 127.0.0.1 -p 16379)

# The archives hold programs for x86-64.
have_servers()
{
	[ -e "$servers_cache/.done" ] && [ "$(uname -m)" = x86_64 ]
}

# spawn CGROUP COMMAND...: in the background; $! is its PID.
spawn()
{
	mkdir -p "/sys/fs/cgroup$1"
	(echo 0 >"/sys/fs/cgroup$1/cgroup.procs" && exec "${@:2}") <&0 &
	disown
}

# await COMMAND...: for a minute at most.
await()
{
	local end=$((SECONDS + 60))

	until "$@" &>/dev/null; do
		if ((SECONDS > end)); then
			echo "gave up waiting for: $*" >&2
			return 1
		fi
		sleep 0.1
	done
}

# The table "accounts" has the columns "id", from 1 to 10000, and "balance".
postgres_start()
{
	tar -xf "$servers_cache/postgresql.tar"
	chown -R nobody data
	# shellcheck disable=SC2086
	spawn "$1" setpriv --reuid nobody --regid nogroup --clear-groups \
		"$PWD"/$postgres_bin/postgres -D "$PWD/data" -h 127.0.0.1 -p 15432 -k '' \
		-c shared_buffers=16MB -c jit=off -c max_wal_size=64MB "${@:2}" 2>postgres.log
	await grep -q 'ready to accept connections' postgres.log
}

# Runs the statements on standard input.
postgres_sql()
{
	# shellcheck disable=SC2086
	$postgres_bin/psql "${postgres_client[@]}" -XAtq -v ON_ERROR_STOP=1 postgres
}

postgres_has_committed()
{
	grep -q '^progress: .* s, [1-9]' pgbench.log
}

# Each transaction updates one of the first 20 accounts, and reads another. The clients pause
# between them: with a fixed rate they would swamp a slow guest to catch up.
postgres_load()
{
	cat >pgbench.sql <<-END
		\set payer random(1, 20)
		\set other random(1, 10000)
		UPDATE accounts SET balance = balance + 1 WHERE id = :payer;
		SELECT balance FROM accounts WHERE id = :other;
		\sleep $((3000 / ${2:-8})) ms
	END
	# shellcheck disable=SC2086
	spawn "$1" $postgres_bin/pgbench "${postgres_client[@]}" -n -f pgbench.sql -c 3 \
		-M prepared -T 3600 -P 1 postgres &>pgbench.log
	await postgres_has_committed
}

# It serves ./www with two workers. The options are lines for its server block.
nginx_start()
{
	tar -xf "$servers_cache/nginx.tar"
	mkdir -p www
	seq 1000 >www/index.html
	cat >nginx.conf <<-END
		daemon off;
		pid nginx.pid;
		worker_processes 2;
		events {}
		http {
			access_log access.log;
			$(printf '%s_temp_path temp; ' client_body proxy fastcgi uwsgi scgi)
			server { listen ${nginx_url#*//}; root www; ${*:2} }
		}
	END
	spawn "$1" usr/sbin/nginx -p "$PWD" -c nginx.conf -e nginx.log
	await test -s nginx.pid
}

nginx_load()
{
	spawn "$1" curl -s --noproxy '*' --rate "${2:-50}/s" "$nginx_url/?[1-100000000]" >/dev/null
	await test -s access.log
}

redis_start()
{
	spawn "$1" redis-server --bind 127.0.0.1 --port 16379 --save '' --dir "$PWD" "${@:2}" \
		>redis.log
	await grep -q 'Ready to accept connections' redis.log
}

redis_command()
{
	redis-cli "${redis_client[@]}" "$@"
}

redis_load()
{
	spawn "$1" redis-cli "${redis_client[@]}" -r -1 -i "$((1000000 / ${2:-100}))e-6" \
		incr visits >visits.log
	await test -s visits.log
}

# A file system at ./disk, on a loop device.
disk_mount()
{
	[ -e /dev/loop-control ] || modprobe loop
	mkdir disk
	truncate -s 8M image
	mkfs.ext4 -q -O ^has_journal image
	mount -o loop image disk
}

# disk_throttle CGROUP: to 20 writes a second. The cgroup needs the io controller.
disk_throttle()
{
	echo "$(mountpoint -d disk) wiops=20" >"/sys/fs/cgroup$1/io.max"
}
