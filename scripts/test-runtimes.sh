#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: [RUNTIMES='python=3.13 openjdk=21 go-nocgo=1.26'] [KERNELS=6.12] test-runtimes.sh
#
# Runs the host's tests of Python, Java and Go on versions other than Debian's, which runtimes.sh
# fetches. With KERNELS, it runs their selftests in those guests too.

# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

[ $# = 0 ] || usage
all=(python=3.{9..14} openjdk={21,25} go-nocgo=1.{20,26})
read -ra runtimes <<<"${RUNTIMES:-${all[*]}}"
export KERNELS=${KERNELS-}
results=() status=0

# run RUNTIME TEST VARIABLE PROGRAM. The selftest of Python takes a list, in the plural.
run()
{
	local dir result=FAILED

	if ! dir=$("$top/scripts/runtimes.sh" "$1"); then
		result='could not be fetched'
		status=1
	elif env TESTS="$2" "$3=$dir/bin/$4" "$3S=$dir/bin/$4" "$top/scripts/test.sh"; then
		result=$(awk -f "$top/scripts/tally.awk" "$top/build/${prefix}test.log" | tail -1)
	else
		status=1
	fi
	results+=("$1: $result")
}

for runtime in "${runtimes[@]}"; do
	[[ $runtime =~ ^(python|openjdk|go-nocgo)=[0-9] ]] ||
		die "RUNTIMES takes python=, openjdk= or go-nocgo= and a version, not $runtime"
done

for runtime in "${runtimes[@]}"; do
	case $runtime in
	python=*) run "$runtime" python KPROF_PYTHON python3 ;;
	openjdk=*) run "$runtime" java KPROF_JAVA java ;;
	go-nocgo=*) run "$runtime" go KPROF_GO go ;;
	esac
done

printf '%s\n' '' "${results[@]}"
exit $status
