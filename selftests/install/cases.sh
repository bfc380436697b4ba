# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
#
# Sourced in the guest: what must hold however kprof was installed.

if [ -z "${KPROF_KERNEL-}" ]; then
	echo "1..0 # SKIP this changes the system, so it runs only in a guest: make test-install"
	exit 4
fi

top=$(realpath ../..)
modules=/lib/modules/$(uname -r)
number=0
status=0
export PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

cp "$top/ctl/examples/libkprof_consumer.c" /tmp
cd /tmp || exit
# depmod would read every one of the kernel's own modules, over 9p.
mount -t tmpfs empty "$modules/kernel"

# check FUNCTION...: each is a case, and fails at its first command that does.
check()
{
	local name began

	for name; do
		number=$((number + 1))
		began=$SECONDS
		(set -ex; "$name") >log 2>&1
		# As a condition the subshell would ignore "set -e".
		# shellcheck disable=SC2181
		if [ $? = 0 ]; then
			echo "ok $number $name"
		else
			sed '/files list file for package/d; s/^/# /' log
			echo "not ok $number $name"
			status=1
		fi
		((SECONDS - began < 2)) || echo "# took $((SECONDS - began)) s"
	done
}

finish()
{
	echo "1..$number"
	exit "$status"
}

hide_checkout()
{
	mount -t tmpfs empty "$top"
}

isolate_dpkg()
{
	# DKMS would also build for the newest of the host's kernels.
	mount -t tmpfs empty /boot
	# Reading the file lists of the host's packages, and running their triggers, takes many minutes.
	mkdir -p dpkg/{info,updates}
	(cd /var/lib/dpkg && cp --parents status info/format /tmp/dpkg)
	mount --bind dpkg /var/lib/dpkg
	# Images for containers tell dpkg to leave them out.
	mount -t tmpfs empty /etc/dpkg/dpkg.cfg.d
	# And not to start or stop services.
	rm -f /usr/sbin/policy-rc.d
}

module_loads_on_demand()
{
	[ ! -e "$top/Makefile" ]
	[ ! -e /sys/module/kprof ]
	profctl status
	[ -c /dev/kprof ]
}

records_and_reports()
{
	# Unloaded first: "record" may well be the first command that anyone types.
	rmmod kprof
	profctl record -o sleep.kprof -- sleep 0.5
	profctl report sleep.kprof --mode offcpu --format folded | tee folded
	grep -E '^sleep;.*nanosleep.*;\[sleep\] [0-9]{6}$' folded
}

manual_is_installed()
{
	find /usr/share/man/man1 /usr/local/share/man/man1 -name 'profctl.1*' | grep .
}

consumer_builds_with_pkg_config()
{
	# shellcheck disable=SC2046
	gcc -Wall -Werror libkprof_consumer.c $(pkg-config --cflags --libs kprof) -o consumer
	ldd consumer | grep 'libkprof\.so\.1 => /'
	./consumer $$ 1 | grep -E 'blocked'
}

check_installed()
{
	check module_loads_on_demand records_and_reports manual_is_installed \
		consumer_builds_with_pkg_config
}

echo "TAP version 13"
