#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# "make install" in a clone gives a kprof that works without the clone.

# shellcheck source=selftests/install/cases.sh
. ./cases.sh

clone=$top/build/install/clone

destdir_takes_everything()
{
	make -C "$clone" install DESTDIR=/tmp/stage PREFIX=/opt/kprof
	[ -x stage/opt/kprof/bin/profctl ]
	[ -e "stage$modules/updates/kprof.ko" ]
	grep ^ExecStart=/opt/kprof/bin/profctl stage/opt/kprof/lib/systemd/system/kprof.service
	grep '=/opt/kprof' stage/opt/kprof/lib/pkgconfig/kprof.pc
	[ ! -e /opt/kprof ]
	[ ! -e "$modules/updates" ]
}

installs_and_keeps_settings()
{
	echo KPROF_TARGETS=mine >/etc/default/kprof
	make -C "$clone" install
	[ -x /usr/local/bin/profctl ]
	grep -x KPROF_TARGETS=mine /etc/default/kprof
}

works_without_curl_and_curses()
{
	[ "$(ldd minimal | grep -cE 'curl|curses')" = 0 ]
	./minimal top --batch -n 1 -d 0.2 | grep -i running
	script -qc './minimal top' /dev/null | grep 'without ncurses'
	./minimal record -o minimal.kprof -- sleep 0.1
}

cp "$top/build/install/minimal/profctl" minimal
check destdir_takes_everything installs_and_keeps_settings
hide_checkout
check_installed
check works_without_curl_and_curses
finish
