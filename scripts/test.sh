#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: [ARCH=arm64] [KERNELS='6.1 6.12'] [TESTS='NAME...'] [SHORT=1] test.sh [--list]
#
# Builds and runs the unit tests on the host, then the selftests in a guest of each kernel. A NAME
# is a test's file name with or without _test, or "unit" or "guest" for all of that kind.
# SHORT runs each selftest on one of the kernels, at a fifth of its scale, and leaves out Firefox.
# With --list, it only prints the programs that it would run.

# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

read -ra kernels <<<"${KERNELS-6.1 6.12}"
read -ra names <<<"${TESTS:-unit guest}"
make=(make -s -j"$(nproc)")
log=$top/build/${prefix}test.log
unset MAKEFLAGS MAKELEVEL

# programs KIND DIR NAME...: the test programs in DIR that the NAMEs choose.
programs()
{
	local kind=$1 dir=$2 file program name

	shift 2
	for file in "$dir"/*_test.{c,sh}; do
		[ -e "$file" ] || continue
		program=${file%.c}
		file=${file##*/}
		for name; do
			case $name in
			"$kind" | "$file" | "${file%.*}" | "${file%_test.*}")
				echo "$program"
				break
				;;
			esac
		done
	done
}

build()
{
	local kernel

	if [ "$arch" = arm64 ]; then
		scripts/cross.sh -C ctl
		scripts/cross.sh -C selftests
	else
		"${make[@]}" -C ctl
		[ ${#unit[@]} = 0 ] || "${make[@]}" -C selftests/unit TESTS="${unit[*]##*/}"
		[ ${#kernels[@]} = 0 ] || "${make[@]}" -C selftests TESTS="${guest[*]##*/}"
		[ ${#kernels[@]} = 0 ] || scripts/servers.sh >/dev/null
	fi
	for kernel in "${kernels[@]}"; do
		scripts/module.sh "$kernel"
	done
}

# in_guest KERNEL 'GUEST OPTIONS' PROGRAM...
in_guest()
{
	local name=$prefix$1 options

	[ $# -gt 2 ] || return 0
	# It takes several times as long over each thread, process or cgroup.
	[ "$1" != debug ] || local -x KPROF_SHRINK=${KPROF_SHRINK:-10}
	read -ra options <<<"$2"
	{
		scripts/guest.sh --kernel "$1" --mem 3G --timeout 7200 "${options[@]}" -- \
			scripts/run-tests.sh "$name" "${@:3}" ||
			printf '\n#### fail %s: the guest failed; see build/%s/console.log\n' "$name" "$name"
	} 2>&1 | tee -a "$log"
}

# on_kernel KERNEL PROGRAM...
on_kernel()
{
	local program first=() last=() apart=()

	for program in "${@:2}"; do
		case $program in
		# Lockdown cannot be undone, and it shuts off the scan for leaks.
		selftests/lockdown_test) last+=("$program") ;;
		selftests/topology_test) apart+=("$program") ;;
		*) first+=("$program") ;;
		esac
	done
	[ $((${#first[@]} + ${#last[@]})) = 0 ] || first+=(scripts/guest/unload.sh)
	in_guest "$1" '--numa --append nohz_full=1' "${apart[@]}"
	in_guest "$1" '' "${first[@]}" "${last[@]}"
}

run()
{
	local k i share

	export KPROF_LOCKDOWN=1
	[ -z "${SHORT-}" ] || export KPROF_SHRINK=${KPROF_SHRINK:-5}
	PROFCTL=$top/ctl/profctl scripts/run-tests.sh host "${unit[@]}" 2>&1 | tee "$log"
	for k in "${!kernels[@]}"; do
		share=()
		for i in "${!guest[@]}"; do
			if [ -z "${SHORT-}" ] || ((i % ${#kernels[@]} == k)); then
				share+=("${guest[i]}")
			fi
		done
		on_kernel "${kernels[k]}" "${share[@]}"
	done
}

cd "$top"
for name in ${TESTS-}; do
	[ -n "$(programs unit selftests/unit "$name")$(programs guest selftests "$name")" ] ||
		die "there is no test called $name"
done
mapfile -t unit < <(programs unit selftests/unit "${names[@]}")
if [ -n "${SHORT-}" ] && [ -z "${TESTS-}" ]; then
	mapfile -t unit < <(printf '%s\n' "${unit[@]}" | grep -v _firefox_)
fi
mapfile -t guest < <(programs guest selftests "${names[@]}")
[ "$arch" != arm64 ] || unit=()
[ ${#guest[@]} -gt 0 ] || kernels=()

case $* in
'') ;;
--list) exec printf '%s\n' "${unit[@]}" "${guest[@]}" ;;
*) usage ;;
esac

build
mkdir -p build
run
awk -f scripts/tally.awk "$log"
