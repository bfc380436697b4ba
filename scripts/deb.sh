#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: deb.sh VERSION
#
# Builds the Debian packages into build/deb, from a copy of the sources.

# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

[ $# = 1 ] || usage
dir=$top/build/deb/kprof-$1
unset MAKEFLAGS MAKELEVEL

rm -rf "$top/build/deb"
mkdir -p "$dir"
sources . | tar -C "$top" -cT - | tar -C "$dir" -x
cd "$dir"
cp -r scripts/debian .

# The last commit's date, so that building twice gives the same packages.
date=$(git -C "$top" log -1 --format=%cD 2>/dev/null || date -R)
cat >debian/changelog <<END
kprof ($1) unstable; urgency=medium

  * Version $1.

 -- $(sed -n 's/^Maintainer: //p' debian/control)  $date
END

DEB_BUILD_OPTIONS=${DEB_BUILD_OPTIONS-noautodbgsym} dpkg-buildpackage \
	--build=binary --no-sign >../build.log 2>&1 || {
	tail -n 40 ../build.log >&2
	die "the build failed; see build/deb/build.log"
}
ls "$top"/build/deb/*.deb
