#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Each incident has a planted cause, which the first finding must name at default options. Healthy
# runs must have no finding. With KPROF_KEEP=1 in a guest, the recordings are left in $KPROF_OUT.

# shellcheck source=lib/ktap.sh
. "$(dirname "$0")/lib/ktap.sh"
# shellcheck source=lib/servers.sh
. "$selftests/lib/servers.sh"

app=$cgroup_top/team/app
others=$cgroup_top/others
limits=$cgroup_mount$app

# enable_controller NAME: down to the application's cgroup.
enable_controller()
{
	local parent

	mkdir -p "$limits"
	for parent in "" "$cgroup_top" "$cgroup_top/team"; do
		echo "+$1" >"$cgroup_mount$parent/cgroup.subtree_control" || skip "needs the $1 controller"
	done
}

# capture [COMMAND...]: records the application for two seconds, or around the command.
capture()
{
	record_start --cgroup "$app" -o kprof.data
	if (($#)); then
		sleep 0.5
		"$@"
		sleep 0.5
	else
		sleep 2
	fi
	record_stop
	read_report
}

# Leaves the first finding, on one line, in ./first.
read_report()
{
	[ -z "${KPROF_KEEP-}" ] || cp kprof.data "$KPROF_OUT/$name-$((++kept)).kprof"
	"$PROFCTL" report >text
	sed -n '3,/^$/p' text | tr -s ' \n' ' ' >first
	echo "$(<first)"
}

is_healthy()
{
	has first '^Nothing stands out'
}

# Under KASAN the clients take the CPUs from their server, and the report rightly says so.
server_is_healthy()
{
	has_kasan || is_healthy
}

skip_if_health_was_not_checked()
{
	! has_kasan || skip "the incident was found, but this kernel is too slow for a healthy run"
}

# start_service FAULT: sets $service.
start_service()
{
	rm -f ready
	spawn "$app" "$workloads/service" "$1"
	service=$!
	wait_until test -e ready
}

need_servers()
{
	have_servers || skip "needs scripts/servers.sh to have run, on x86-64"
}

reload()
{
	kill -HUP "$service"
	sleep 0.7
}

healthy_then_one_stall()
{
	start_service none
	capture
	is_healthy

	capture reload
	has first '^1\. Stall: At [0-9:.]{12}, worker .* config_lock in lookup_config, held by reloader .* slept in (nap < )?resolve_dns'
	"$PROFCTL" why >chain
	has chain '^2\. reloader'
	has chain '^That is the root'
}

deadlock()
{
	start_service deadlock
	capture
	has first '^1\. Deadlock: paye[er] .*(debit|credit)_lock in transfer, held by paye[er] '
}

contended_lock()
{
	start_service lock
	capture
	has first '^1\. Contended lock: .*config_lock .*held by worker .* slept in (nap < )?write_audit_trail'
}

file_lock()
{
	spawn "$others" "$workloads/service" backup
	start_service ledger
	capture
	has first '^1\. Contended lock: .*file lock on /.*/ledger in read_ledger, held by backup '
}

too_few_connections()
{
	start_service pool
	capture
	has first '^1\. .* connections in borrow_connection, woken by worker .* slept in (nap < )?run_query'
}

slow_peer()
{
	spawn "$others" "$workloads/service" backend
	wait_until test -e ready
	start_service peer
	capture
	has first '^1\. Slow peer: .* tcp 127\.0\.0\.1:19101 in fetch_price'
}

full_pipe()
{
	start_service pipe
	capture
	has first '^1\. .* in write_log, .*shipper .* slept in (nap < )?ship_logs'
}

memory_pressure()
{
	enable_controller memory
	start_service leak
	echo "$(<"$limits/memory.current")" >"$limits/memory.high"
	capture
	has first "^1\\. Memory pressure: .*$app"
}

sleep_in_requests()
{
	start_service sleep
	capture
	has first '^1\. Sleep in the middle of work: .* in pause_between_tries'
}

hot_function()
{
	start_service hot
	capture
	has first '^1\. Hot function: service .* in (compute < )?match_rules'
}

# shellcheck disable=SC2094
hold_row()
{
	{
		echo 'BEGIN; UPDATE accounts SET balance = 0 WHERE id <= 20; SELECT pg_backend_pid();'
		wait_until test -s holder
		# Longer than deadlock_timeout, at which the waiters wake and wait again.
		sleep 1.5
		echo 'COMMIT;'
	} | postgres_sql >holder
}

postgres_healthy_then_row_lock()
{
	need_servers
	postgres_start "$app"
	postgres_load "$others"
	capture
	server_is_healthy

	capture hold_row
	has first "^1\\. Stall: .* in ProcSleep, held by postgres \\($(<holder)\\)"
	skip_if_health_was_not_checked
}

nginx_healthy_then_quota_above()
{
	need_servers
	enable_controller cpu
	nginx_start "$app"
	nginx_load "$others"
	capture
	server_is_healthy

	echo 1000 200000 >"${limits%/*}/cpu.max"
	capture
	echo max >"${limits%/*}/cpu.max"
	has first "^1\\. CPU quota: .*nginx.* of ${app%/*} "
	skip_if_health_was_not_checked
}

freeze_redis()
{
	kill -STOP "$server"
	sleep 0.6
	kill -CONT "$server"
}

redis_healthy_then_stalls()
{
	need redis-server
	redis_start "$app" --enable-debug-command yes
	server=$!
	redis_load "$others" 50
	capture
	server_is_healthy

	capture redis_command debug sleep 0.6
	has first '^1\. Stall: .*redis-server .* slept .* in debugCommand'
	capture freeze_redis
	has first '^1\. Stopped process: .*redis-server'
	skip_if_health_was_not_checked
}

redis_neighbour()
{
	need redis-server
	enable_controller cpu
	redis_start "$app"
	taskset -apc 0 $! >/dev/null
	redis_load "$others"
	echo 1 >"${limits%/*}/cpu.weight"
	spawn "$cgroup_top/batch" taskset -c 0 sha256sum /dev/zero
	capture
	has first "^1\\. Busy neighbour: .* by sha256sum in $cgroup_top/batch\\."
}

redis_slow_fsync()
{
	need redis-server mkfs.ext4 mountpoint
	enable_controller io
	[ -e /dev/loop-control ] || modprobe loop || skip "needs loop devices"
	disk_mount
	defer umount -l disk
	redis_start "$app" --dir "$PWD/disk" --appendonly yes --appendfsync always
	redis_load "$others"
	disk_throttle "$app"
	capture
	has first '^1\. Slow storage: redis-server .* fsync of /.*\.aof in flushAppendOnlyFile'
}

# build JOBS RECIPE: records small steps, and one that the last of them needs.
build()
{
	cat >Makefile <<-END
		all: $(echo {1..40}.o) ;
		40.o: schema
		schema: ; $2
		%.o: ; ./step \$@
	END
	rm -f ./*.o
	# A guest opens the host's locale files so slowly that it would be a finding.
	LC_ALL=C "$PROFCTL" record -o kprof.data -- ./make -sj"$1"
	read_report
}

make_healthy_then_slow_step()
{
	local slow=5

	need make
	! has_kasan || slow=20
	cp "$workloads/step" "$(type -P make)" .
	./make --version >/dev/null
	# make is as busy as a step, so two of those would leave two CPUs short.
	build 1 './step schema.o'
	is_healthy

	build 2 "sleep $slow"
	has first "^1\\. Slow step: .* for sleep $slow "
	has text ' [0-9]+ more of step$'
	has text ' [0-9]+  step [0-9]+\.o \([0-9]+\)$'
	"$PROFCTL" why --critical-path >path
	has path '^make -sj2 .* took '
	has path " $slow\\.[0-9]+ s +[0-9.]+ s  sleep $slow "
}

require_module
run_cases healthy_then_one_stall deadlock contended_lock file_lock too_few_connections slow_peer \
	full_pipe memory_pressure sleep_in_requests hot_function postgres_healthy_then_row_lock \
	nginx_healthy_then_quota_above redis_healthy_then_stalls redis_neighbour redis_slow_fsync \
	make_healthy_then_slow_step
