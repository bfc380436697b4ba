#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: [ARCH=arm64] [KERNELS='6.1 6.12'] [TESTS='NAME...'] [SHORT=1] test.sh [--list]
#
# Builds and runs the unit tests on the host, then the selftests in a guest of each kernel. A NAME
# is a test's file name with or without _test, or "unit" or "guest" for all of that kind.
# SHORT runs each selftest on one of the kernels, at a fifth of its scale, and leaves out Firefox.
# On x86-64 it adds 5.10 and newest to the default kernels.
# With --list, it only prints the programs that it would run.

# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

read -ra kernels <<<"${KERNELS-6.1 6.12}"
# In a short round, the oldest and the newest kernel get the tests of what differs in them.
declare -A own_tests=([5.10]='cgroups facts mappings mmap' [newest]='runnable sampling waits')
optional=
if [ -n "${SHORT-}" ] && [ -z "${KERNELS+set}" ] && [ "$arch" = amd64 ]; then
	kernels+=(5.10 newest)
	optional=newest
fi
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

build_for_host()
{
	[ "$arch" != arm64 ] || return 0
	"${make[@]}" -C ctl
	[ ${#unit[@]} = 0 ] || "${make[@]}" -C selftests/unit TESTS="${unit[*]##*/}"
}

# Runs beside the host's tests, in the time that they leave idle.
build_for_guests()
{
	[ ${#kernels[@]} -gt 0 ] || return 0
	renice -n 19 "$BASHPID" >/dev/null
	if [ "$arch" = arm64 ]; then
		scripts/cross.sh -C ctl
		scripts/cross.sh -C selftests
	else
		"${make[@]}" -C selftests TESTS="${guest[*]##*/}"
		scripts/servers.sh >/dev/null
	fi
	scripts/module.sh "${kernels[0]}"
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

	[ $# -gt 1 ] || return 0
	if ! scripts/module.sh "$1"; then
		echo "#### fail $prefix$1: the module did not build" | tee -a "$log"
		return
	fi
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

# Fills kernel_of with the one kernel that runs each selftest in a short round.
deal()
{
	local kernel program others=() next=0

	for kernel in "${kernels[@]}"; do
		[ -n "${own_tests[$kernel]-}" ] || others+=("$kernel")
		# shellcheck disable=SC2086
		for program in $(programs - selftests ${own_tests[$kernel]-}); do
			kernel_of[$program]=$kernel
		done
	done
	[ ${#others[@]} -gt 0 ] || others=("${kernels[@]}")
	for program in "${guest[@]}"; do
		[ -n "${kernel_of[$program]-}" ] || kernel_of[$program]=${others[next++ % ${#others[@]}]}
	done
}

run()
{
	local kernel program share building status=0
	local -A kernel_of

	build_for_host
	build_for_guests &>"$log.build" &
	building=$!
	export KPROF_LOCKDOWN=1
	[ -z "${SHORT-}" ] || export KPROF_SHRINK=${KPROF_SHRINK:-5}
	PROFCTL=$top/ctl/profctl scripts/run-tests.sh -j"$(nproc)" host "${unit[@]}" 2>&1 | tee "$log"
	wait "$building" || status=$?
	cat "$log.build"
	[ "$status" = 0 ] || die "the build for the guests failed"

	[ -z "${SHORT-}" ] || [ ${#kernels[@]} = 0 ] || deal
	for kernel in "${kernels[@]}"; do
		share=()
		for program in "${guest[@]}"; do
			[ "${kernel_of[$program]-$kernel}" != "$kernel" ] || share+=("$program")
		done
		# On some days Debian's newest kernel is broken, by no fault of the change under test.
		if [ "$kernel" = "$optional" ] && [ ${#share[@]} -gt 0 ] &&
			! scripts/guest.sh --kernel "$kernel" --no-load --timeout 120 -- true; then
			echo "#### skip $kernel: it cannot be fetched, or does not boot without kprof" |
				tee -a "$log"
			kernel=${kernels[0]}
		fi
		on_kernel "$kernel" "${share[@]}"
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

mkdir -p build
run
awk -f scripts/tally.awk "$log"
