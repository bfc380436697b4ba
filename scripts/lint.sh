#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: [FILES='PATH...'] lint.sh [--fix | CHECK...]
#
# Runs every CHECK, by default all: format checkpatch spdx shell layers module exports ctl page
# FILES narrows the first four, and ctl. --fix has clang-format rewrite the files.

# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

read -ra paths <<<"${FILES-}"
unset MAKEFLAGS MAKELEVEL
cd "$top"

# each REGEX COUNT COMMAND...: runs COMMAND on the files that match, COUNT at a time, on all CPUs.
each()
{
	sources "${paths[@]}" | { grep -P "$1" || true; } | xargs -r -P "$(nproc)" -n "${@:2}"
}

check_format()
{
	each '\.[ch]$' 32 clang-format --dry-run -Werror
}

# unless_passed COMMAND... FILE: checkpatch is slow, so remember what it has accepted.
unless_passed()
{
	local stamp

	stamp=$({ echo "$*"; cat scripts/typedefs.checkpatch "${!#}"; } | sha1sum)
	stamp=build/lint/passed/${stamp%% *}
	[ -e "$stamp" ] || { "$@" && touch "$stamp"; }
}

check_checkpatch()
{
	local kernel='(kmod|uapi|selftests/kmod)/' status=0 checkpatch user

	mkdir -p build/lint/passed
	export -f unless_passed
	checkpatch=(bash -c 'unless_passed "$@"' -
		"$(scripts/kernel.sh tools)/scripts/checkpatch.pl" --no-tree --file --quiet
		--terse --no-summary --show-types --max-line-length=100
		--typedefsfile=scripts/typedefs.checkpatch)
	# These ask for helpers that only the kernel has, or for rules that only hold there.
	user=ARRAY_SIZE,CONST_STRUCT,ENOSYS,NAKED_SSCANF,PREFER_DEFINED_ATTRIBUTE_MACRO
	user+=,PREFER_FALLTHROUGH,SSCANF_TO_KSTRTO,STRCPY,STRNCPY,USE_NEGATIVE_ERRNO,VOLATILE
	# Nobody greps for a help text or a template, which is what user space splits.
	user+=,SPLIT_STRING

	# The rule against asking for the version is for code in the kernel's tree.
	each "^$kernel.*\.[ch]$" 1 "${checkpatch[@]}" --ignore LINUX_VERSION_CODE || status=1
	each "^(?!$kernel).*\.[ch]$" 1 "${checkpatch[@]}" --ignore "$user" || status=1
	return "$status"
}

check_spdx()
{
	local missing

	missing=$(each '(\.([chS]|awk|cc|css|go|js|mjs|mk|py|rs|sh)|Makefile|Kbuild)$' 256 \
		grep -L SPDX-License-Identifier:) || true
	[ -z "$missing" ] || { echo "no SPDX line in: ${missing//$'\n'/ }"; return 1; }
}

check_shell()
{
	# SC2317 takes a function that is called by its name, as a test's cases are, for dead code.
	each '(\.(sh|bash)|^\.ci/run)$' 8 shellcheck --external-sources --source-path=SCRIPTDIR \
		--exclude=SC2317 --format=gcc
}

check_layers()
{
	local allowed=lib folder findings

	findings=$(
		for folder in lib $(sed -n 's/^FOLDERS := //p' ctl/Makefile); do
			allowed+="|$folder"
			grep -rsnP --include='*.[ch]' "^\s*#\s*include \"(?!($allowed)/).*/" "ctl/$folder" |
				sed "s|$|: not a folder that $folder/ may include|"
		done
		grep -rhoP --include='*.[ch]' --exclude-dir=build '\b(struct|union|enum) \K\w+(?= \{)' ctl |
			sort | uniq -d | sed 's/^/two structures in ctl are called /'
	) || true
	[ -z "$findings" ] || { echo "$findings"; return 1; }
}

# With WERROR=1 the tests' own builds are as strict as these checks want, and are used for them.
check_module()
{
	local kernel dir=$top/build/lint status=0

	[ "${WERROR-}" != 1 ] || dir=$top/build
	for kernel in 6.1 6.12; do
		KPROF_MODULE_DIR=$dir/$kernel WERROR=1 scripts/module.sh "$kernel" C=2 || status=1
		# All modules share 8 KiB for these, and one that finds no room does not load.
		size -A "$dir/$kernel/kprof.ko" | awk '$1 == ".data..percpu" && $2 > 256 {
			print "kprof.ko has " $2 " bytes of per-CPU variables: see kmod/scratch.h"
			exit 1
		}' || status=1
	done
	return "$status"
}

# A symbol that only Debian exports would link here, and on no other distribution.
check_exports()
{
	local kernel added imports status=0

	for kernel in 5.10 newest; do
		if ! added=$(scripts/kernel.sh "exports-$kernel")/symbols; then
			[ $kernel = newest ] || return
			echo "SKIP newest: Debian's archive does not have it whole today"
			continue
		fi
		scripts/module.sh "$kernel" || return
		imports=$(nm -uj "build/$kernel/kprof.ko") || return
		if grep -xFf "$added" <<<"$imports"; then
			echo "Debian's $kernel exports the above, and upstream's does not"
			status=1
		fi
	done
	return "$status"
}

check_ctl()
{
	local make=(make -s -k -j"$(nproc)" -C ctl WERROR=1)

	[ "${WERROR-}" = 1 ] || make+=(O="$top/build/lint/ctl")
	if [ ${#paths[@]} = 0 ]; then
		"${make[@]}" all tidy
	else
		"${make[@]}" tidy TIDY="$(sources "${paths[@]}" | sed -n 's,^ctl/\(.*\.c\)$,\1,p' | xargs)"
	fi
}

check_page()
{
	ctl/output/html/lint.sh
}

if [ "${1-}" = --fix ]; then
	each '\.[ch]$' 32 clang-format -i
	exit
fi

[ $# -gt 0 ] || set -- format checkpatch spdx shell layers module exports ctl page
failed=
for check; do
	declare -F "check_$check" >/dev/null || usage
	echo "  LINT    $check"
	"check_$check" || failed+=" $check"
done
[ -z "$failed" ] || die "failed:$failed"
