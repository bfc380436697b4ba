#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The last test in a guest: the module unloads and, where the kernel can tell, leaked nothing.

kmemleak=/sys/kernel/debug/kmemleak
status=0

# result NUMBER NAME COMPLAINT
result()
{
	if [ -z "$3" ]; then
		echo "ok $1 $2"
	else
		echo "# ${3//$'\n'/$'\n'# }"
		echo "not ok $1 $2"
		status=1
	fi
}

leaks()
{
	# kmemleak reports an object once it is 5 s old and two scans have found it unchanged.
	sleep 5
	echo scan >"$kmemleak" && echo scan >"$kmemleak" && cat "$kmemleak"
}

echo "TAP version 13"
if [ -e "$kmemleak" ]; then
	echo 1..3
	# While the module is loaded the report can name its functions.
	result 1 no_leak_while_loaded "$(leaks 2>&1)"
	result 2 unloads "$(rmmod kprof 2>&1)"
	result 3 no_leak_after_unloading "$(leaks 2>&1)"
else
	echo 1..1
	result 1 unloads "$(rmmod kprof 2>&1)"
fi
exit "$status"
