#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: servers.sh
#
# Unpacks Debian's PostgreSQL and nginx into the cache, unless they are there, and prints the
# directory. Installing them would start them on the host. selftests/lib/servers.sh runs them.

# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=scripts/apt.sh
. "$top/scripts/apt.sh"

[ $# = 0 ] || usage

# initdb would take a minute under emulation. It refuses to run as root, and opens no socket.
make_database()
{
	local user=()

	if [ "$(id -u)" = 0 ]; then
		chown nobody .
		user=(setpriv --reuid nobody --regid nogroup --clear-groups)
	fi
	"${user[@]}" "$bin"/initdb -D data -U postgres -A trust --no-locale --no-sync --wal-segsize 1
	"${user[@]}" "$bin"/postgres --single -D data -F -c exit_on_error=on \
		-c log_checkpoints=off postgres <<-END
		CREATE TABLE accounts (id int PRIMARY KEY, balance int)
		INSERT INTO accounts SELECT id, 0 FROM generate_series(1, 10000) id
		UPDATE pg_database SET datistemplate = false
		DROP DATABASE template0
		DROP DATABASE template1
		VACUUM ANALYZE
	END
}

# One archive for each, because a guest opens the host's files slowly.
fetch()
{
	local archives=$PWD scratch version bin

	say "fetching PostgreSQL and nginx"
	scratch=$(mktemp -d)
	apt_update
	version=$(apt_depends postgresql '^postgresql-[0-9]')
	version=${version#postgresql-}
	bin=usr/lib/postgresql/$version/bin
	apt_unpack "$scratch" postgresql{,-client}-"$version" nginx
	cd "$scratch"
	make_database >/dev/null
	tar -cf "$archives/postgresql.tar" data "$bin"/{postgres,psql,pgbench} \
		"usr/share/postgresql/$version/timezonesets" "${bin%/*}"/lib/plpgsql.so
	tar -cf "$archives/nginx.tar" usr/sbin/nginx
	cd "$archives"
	rm -r "$scratch"
}

once "$cache/servers" fetch
echo "$cache/servers"
