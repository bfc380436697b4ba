#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: [KERNELS='6.1 6.12'] [BENCH='samples switches ...'] run.sh
#
# Measures kprof beside its peers, and prints each figure with its goal. BENCH picks from
# samples, switches, redis, tools, recorder, programs, harm, runtimes and cpus, which count
# instructions in a guest; wall, which times the first five on two CPUs; size, of a recording; and
# replay, report and page, which run on the host.

# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"
cd "$top"
[ $# -eq 0 ] || usage

picked()
{
	[ -z "${BENCH-}" ] || [[ " $BENCH " == *" $1 "* ]]
}

# table TITLE COMMAND...
table()
{
	printf '\n%s\n' "$1"
	shift
	"$@" | while IFS= read -r line; do
		row <<<"$line"
	done
}

row()
{
	awk 'NF != 4 { print; next }
	{
		limit = $4
		sub(/^[<>]=?/, "", limit)
		met = $4 ~ /^</ ? $2 + 0 <= limit + 0 : $2 + 0 >= limit + 0
		gsub(/_/, " ", $3)
		printf "  %-44s %10s %-22s %s\n", $1, $2, $3,
			$4 !~ /^[<>]/ ? "" : (met ? "met    " : "MISSED ") $4
	}'
}

# in_guest 'NAME...' GUEST_OPTION...
in_guest()
{
	local names=$1

	shift
	# shellcheck disable=SC2016,SC2086
	scripts/guest.sh --kernel "$kernel" --mem 4G --timeout 3000 "$@" -- \
		bash -ec 'for name; do "selftests/bench/$name.sh"; done' bench $names
}

build_first_release()
{
	mkdir -p build/released
	git archive 4ac8a48 ctl uapi | tar -x -C build/released
	make -s -j"$(nproc)" -C build/released/ctl
}

make -s ctl
! picked size || build_first_release
if picked size || picked programs; then
	scripts/servers.sh >/dev/null
fi
make -s -C selftests workloads/{toil,toil_no_fp,unkind}
! picked runtimes || make -s -C selftests/java

for kernel in ${KERNELS:-6.1 6.12}; do
	make -s guest-module KERNEL="$kernel"
	names=
	for name in samples switches redis tools recorder programs harm runtimes; do
		! picked $name || names+=" $name"
	done
	[ -z "$names" ] || table "Linux $kernel, instructions" in_guest "$names" --icount
	! picked cpus || table "Linux $kernel, instructions on 8 CPUs" in_guest cpus --icount --cpus 8
	! picked size || table "Linux $kernel, PostgreSQL, nginx and redis" in_guest size
	! picked wall || KPROF_BENCH_UNIT=ns table "Linux $kernel, wall clock on 2 CPUs" \
		in_guest 'samples switches redis tools recorder' --append slub_debug=-
done

for name in replay report page; do
	! picked $name || table "On the host: $name" "selftests/bench/$name.sh"
done
