#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# A compiler that first runs clang-tidy on what it compiles. As CC, it gives clang-tidy each file's
# real flags and lets make skip the files that passed before.

# By default the analyser explores nine times as far in each function, and takes minutes more.
flags=(-Xclang -analyzer-config -Xclang max-nodes=25000)
files=() skip=
for argument; do
	if [ -n "$skip" ]; then
		skip=
		continue
	fi
	case $argument in
	*/build/*.c) ;; # generated
	*.c) files+=("$argument") ;;
	-o | -MF | -MT) skip=1 ;;
	-I* | -D* | -U* | -std=* | -pthread) flags+=("$argument") ;;
	-isystem | -iquote | -include) flags+=("$argument") ;;
	-* | *.[oa] | *.so*) ;;
	*) flags+=("$argument") ;;
	esac
done

if [ ${#files[@]} -gt 0 ] && ! output=$(clang-tidy --quiet "${files[@]}" -- "${flags[@]}" 2>&1); then
	echo "$output" >&2
	exit 1
fi
exec gcc "$@"
