#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: mirror.sh DIR [PATH...]
#
# Keeps in DIR a symbolic link to each source file under the PATHs. Kbuild before 6.13 writes its
# objects beside the sources, so each kernel gets a mirror to build in; so does each architecture.

# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

[ $# -ge 1 ] || usage
dir=$1
shift

mkdir -p "$dir"
find "$dir" -xtype l -delete
sources "$@" | while read -r file; do
	[ "$dir/$file" -ef "$top/$file" ] && continue
	mkdir -p "$(dirname "$dir/$file")"
	ln -sf "$top/$file" "$dir/$file"
done
