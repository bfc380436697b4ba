#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Runs in the guest of "make demo": gives redis a slow disk, and has kprof find that out.

set -euo pipefail
# shellcheck source=selftests/lib/servers.sh
. "$(dirname "$0")/../selftests/lib/servers.sh"

show()
{
	printf '\n$ %s\n' "$*"
	"$@"
}

echo "Starting redis-server in the cgroup /shop/redis, and a client in /shop/web."
mkdir /tmp/shop
cd /tmp/shop
echo +io >/sys/fs/cgroup/cgroup.subtree_control
disk_mount
redis_start /shop/redis --dir "$PWD/disk" --appendonly yes --appendfsync always
redis_load /shop/web
echo "Planting the cause: the disk under redis now takes 20 writes a second."
disk_throttle /shop

cd "$KPROF_OUT"
rm -f shop.kprof shop.html shop.txt
show profctl record --cgroup /shop -d 5 -o shop.kprof
show profctl report shop.kprof -o shop.txt
sed '/^Time by process/Q' shop.txt
show profctl why shop.kprof
show profctl report shop.kprof -o shop.html

printf '\nThe recording, the whole report and the page are in %s\n' "$PWD"
