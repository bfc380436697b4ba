#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Each kind of waiting is reported as itself. Every actor has a cgroup, and one capture sees all.

# shellcheck source=lib/ktap.sh
. "$(dirname "$0")/lib/ktap.sh"

spin=(sh -c 'while :; do :; done')

# is_in STATE PID: by the letter in /proc/PID/stat.
is_in()
{
	[[ $(</proc/"$2"/stat) == *") $1 "* ]]
}

thaw()
{
	fsfreeze --unfreeze mnt 2>/dev/null
}

# A frozen file system stops a writer, and the I/O of a loop device whose file is on it.
start_frozen_actors()
{
	local loop

	[ -e /dev/loop-control ] || modprobe loop || skip "needs loop devices"
	mkdir mnt
	truncate -s 8M image
	mkfs.ext4 -q -O ^has_journal image
	mount -o loop image mnt
	defer umount -l mnt
	truncate -s 1M mnt/disk
	loop=$(losetup --find --show mnt/disk)
	defer losetup -d "$loop"
	fsfreeze --freeze mnt
	defer thaw

	in_cgroup "$(cgroup_new writer)" touch mnt/file &
	wait_until is_in D $!
	in_cgroup "$(cgroup_new fsync)" dd if=/dev/zero of="$loop" bs=4k count=1 conv=fsync status=none &
	wait_until is_in D $!
}

start_actors()
{
	local pair limited

	pair=$(cgroup_new pair)
	echo +cpu >"$cgroup_mount$cgroup_top/cgroup.subtree_control" || skip "needs the cpu controller"
	start_frozen_actors
	in_cgroup "$(cgroup_new sleeper)" sleep 1000 &
	in_cgroup "$(cgroup_new stopped)" sh -c 'kill -STOP $$' &
	wait_until is_in T $!

	limited=$(cgroup_new limited)
	in_cgroup "$pair" taskset -c 1 "${spin[@]}" &
	in_cgroup "$pair" taskset -c 1 "${spin[@]}" &
	in_cgroup "$limited" taskset -c 0 "${spin[@]}" &
	wait_until grep -qx sh /proc/$!/comm
	echo 10000 50000 >"$cgroup_mount$limited/cpu.max"
}

# spent CGROUP STATE: in microseconds.
spent()
{
	folded_sum folded "^$cgroup_top/$1;.*;\\[$2\\]\$"
}

throttled_us()
{
	sed -n 's/^throttled_usec //p' "$cgroup_mount$cgroup_top/limited/cpu.stat"
}

each_in_its_own_state()
{
	local all before throttled told

	need mkfs.ext4 fsfreeze losetup jq
	start_actors
	before=$(throttled_us)
	# Beside the limited one, a busy recorder would keep it from using up its quota.
	taskset -c 1 "$PROFCTL" record --all --call-graph fp -d 2 -o f
	throttled=$(($(throttled_us) - before))
	thaw
	cgroup_kill "$cgroup_top/pair"
	"$PROFCTL" report f --format folded --mode offcpu --by cgroup,thread -o folded
	"$PROFCTL" report f --format json -o json
	all=$(($(jq .duration_ns json) / 1000))

	near 'the writer, uninterruptible' "$all" "$(spent writer uninterruptible)" 10
	near 'fsync, in I/O' "$all" "$(spent fsync io)" 10
	near 'the sleeper, asleep' "$all" "$(spent sleeper sleep)" 10
	near 'the stopped process' "$all" "$(spent stopped stopped)" 10
	# Whatever else ran on their CPU, one of the two was always waiting for it.
	(($(spent pair runnable) > all * 98 / 100)) || fail "the pair waited $(spent pair runnable) us"
	(($(spent limited runnable) > all / 2)) || fail "the limited one waited too little"
	equal 'time that spinners were blocked' 0 "$(spent '(pair|limited)' '(sleep|io|unint.*|stopped)')"
	has folded ';kworker/.*;worker_thread;(_*schedule;|__switch_to;)*\[sleep\]'
	lacks folded ';worker_thread;(_*schedule;|__switch_to;)*\[uninterruptible\]'

	# It is throttled for four fifths of the time, and our readings enclose the recorder's.
	told=$(jq --arg path "$cgroup_top/limited" \
		'.cgroups[] | select(.cgroup == $path) | .throttled_ns / 1000 | floor' json)
	((told > all / 2 && told <= throttled)) || fail "throttled for $told us, of $throttled at most"
	"$PROFCTL" report f -o text
	has text 'runnable +throttled'
}

require_module
run_cases each_in_its_own_state
