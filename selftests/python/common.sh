# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034,SC2154
#
# What the tests of Python on the host and in the guest share. Source it after ktap.sh.

# shellcheck source=selftests/names/common.sh
. "$selftests/names/common.sh"

export PYTHONUTF8=1 PYTHONDONTWRITEBYTECODE=1
shop=$selftests/python/shop.py

# check MODE: holds ./folded against ./answer
check()
{
	/usr/bin/python3 -S "$selftests/python/check.py" "$1" folded answer
}
