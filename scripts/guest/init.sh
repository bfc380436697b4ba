#!/bin/busybox sh
# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash disable=SC2154
#
# The guest's process 1, in two stages: build a root from the host's files, then run the job in it.
# If it fails it exits, and so the kernel panics.

set -e

# Starting a program is slow under emulation, so mounts are queued and made by one "mount -a".
# queue TYPE SOURCE DIR [OPTIONS]
queue()
{
	echo "$2 $3 $1 ${4:-rw} 0 0" >>/fstab
	dirs="$dirs $3"
}

flush()
{
	# shellcheck disable=SC2086
	[ -z "$dirs" ] || mkdir -p $dirs
	mount -a -T /fstab
	: >/fstab
	dirs=
}

# queue_9p TAG DIR OPTIONS
queue_9p()
{
	queue 9p "$1" "$2" "trans=virtio,version=9p2000.L,msize=512000,$3"
}

# queue_overlay NAME HOST_DIR DIR
queue_overlay()
{
	queue overlay "$1" "$3" "lowerdir=/host$2,upperdir=/rw/$1/upper,workdir=/rw/$1/work"
	dirs="$dirs /rw/$1/upper /rw/$1/work"
}

build_root()
{
	/bin/busybox mount -t proc proc /proc
	for module in /modules/*.ko; do
		[ ! -e "$module" ] || insmod "$module"
	done

	queue_9p host /host ro,cache=loose
	queue tmpfs rw /rw
	flush

	queue_overlay root "$root" /new
	flush

	queue proc proc /new/proc
	queue sysfs sysfs /new/sys
	queue devtmpfs devtmpfs /new/dev
	queue tmpfs tmp /new/tmp
	queue tmpfs run /new/run mode=755
	flush

	queue debugfs debugfs /new/sys/kernel/debug
	queue tracefs tracefs /new/sys/kernel/tracing
	queue securityfs securityfs /new/sys/kernel/security
	queue cgroup2 cgroup2 /new/sys/fs/cgroup
	queue devpts devpts /new/dev/pts
	queue tmpfs shm /new/dev/shm
	queue_9p run /new/run/guest/host cache=none
	queue_overlay modules "$kdir/lib/modules/$release" "/new/lib/modules/$release"
	# Mounted by themselves because they may be under /tmp, or outside a foreign root.
	queue_overlay checkout "$top" "/new$top"
	queue none "/host$cache" "/new$cache" bind
	queue_9p out "/new$out" cache=mmap
	flush

	cp -a /links/* /new/dev/
	cp /bin/busybox /init /settings /new/run/guest/
	exec switch_root /new /run/guest/busybox sh /run/guest/init job
}

# Shortly before the host gives up, log what every CPU and blocked task is doing.
explain_hang()
{
	read -r uptime _ </proc/uptime
	left=$((timeout - ${uptime%.*}))
	sleep $((left > 60 ? left - 20 : left))
	echo w >/proc/sysrq-trigger
	echo l >/proc/sysrq-trigger
}

enable_controllers()
{
	read -r controllers </sys/fs/cgroup/cgroup.controllers
	for controller in $controllers; do
		# With cpuset, moving to a cgroup would undo a test's choice of CPUs.
		[ "$controller" != cpuset ] || continue
		echo "+$controller" >/sys/fs/cgroup/cgroup.subtree_control
	done
}

# Only the journal starts. The host's units would clean /tmp, wait for devices and run its servers.
become_systemd()
{
	rm -rf /.dockerenv /etc/systemd/system/* /lib/systemd/system/*.wants \
		/lib/systemd/system-generators /var/log/journal
	mkdir /etc/systemd/system/basic.target.wants
	ln -s /lib/systemd/system/systemd-journald.service /etc/systemd/system/basic.target.wants/
	/run/guest/busybox sh /run/guest/init job &
	exec /lib/systemd/systemd --unit=basic.target
}

run_job()
{
	cd /run/guest
	ip link set lo up
	hostname guest
	[ -n "$systemd" ] || enable_controllers
	# Debian's server is this link, in a package that would start a service on the host.
	[ -e /usr/bin/redis-server ] || ln -s redis-check-rdb /usr/bin/redis-server
	echo 7 >/proc/sys/kernel/printk
	[ -n "$icount" ] || explain_hang &

	# Through a pipe, so that the job's writes never wait for the host.
	mkfifo -m 666 output
	# Both ends at once: an open that waited for the other would fail at any SIGCHLD.
	# shellcheck disable=SC2094
	exec 3<>output 4<output 5>output 3<&-
	cat <&4 >>host/output 5>&- &
	relay=$!
	exec 4<&-

	: >host/booted
	status=0
	{
		{ [ -z "$load" ] || insmod "$ko"; } && setsid /bin/bash host/job
	} </dev/null >&5 2>&1 5>&- || status=$?
	exec 5>&-

	# Whatever the job left running holds the pipe open.
	for process in /proc/[0-9]*; do
		process=${process#/proc/}
		case $process in
		1 | "$$" | "$relay") ;;
		*) kill -9 "$process" || true ;;
		esac
	done 2>/dev/null
	wait "$relay"
	sync
	echo "$status" >host/status
	reboot -f
}

# shellcheck source=/dev/null
. "${0%/*}/settings"
if [ "${1-}" != job ]; then
	build_root
elif [ -n "$systemd" ] && [ $$ = 1 ]; then
	become_systemd
else
	run_job
fi
