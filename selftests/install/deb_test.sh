#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The Debian packages install, work without the checkout, and can be purged.

# shellcheck source=selftests/install/cases.sh
. ./cases.sh

packages_install()
{
	dpkg -i dkms_*.deb
	dpkg -i kprof-dkms_*.deb profctl_*.deb libkprof*.deb
	dkms status kprof | grep "$(uname -r).*installed"
}

# Secure Boot needs this, and the key enrolled.
dkms_signs_the_module()
{
	modinfo -k "$(uname -r)" -F signer kprof | grep DKMS
}

service_is_not_enabled()
{
	[ -e /lib/systemd/system/kprof.service ]
	[ -e /etc/default/kprof ]
	[ ! -L /etc/systemd/system/multi-user.target.wants/kprof.service ]
}

purge_leaves_nothing()
{
	dpkg -s kprof-dkms
	rmmod kprof
	dpkg --purge kprof-dkms profctl libkprof-dev libkprof1
	[ -z "$(find "$modules/" -name 'kprof.ko*')" ]
	[ ! -e /var/lib/dkms/kprof ]
	[ ! -e /etc/default/kprof ]
}

cp "$top"/build/deb/*.deb "$top"/build/install/dkms_*.deb .
hide_checkout
isolate_dpkg

check packages_install dkms_signs_the_module service_is_not_enabled
check_installed
check purge_leaves_nothing
finish
