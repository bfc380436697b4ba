#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The verdict of "make test", on programs whose results are known.

# shellcheck source=selftests/lib/ktap.sh
. "$(dirname "$0")/../lib/ktap.sh"

scripts=$selftests/../scripts

# program NAME STATUS LINE...
program()
{
	printf '#!/bin/sh\ncat <<END\n%s\nEND\nexit %d\n' "$(printf '%s\n' "${@:3}")" "$2" >"$1"
	chmod +x "$1"
}

# run LABEL NAME...
run()
{
	local names=("${@:2}")

	program passes 0 1..1 'ok 1 a'
	program unload.sh 0 1..1 'ok 1 unloads'
	program fails 1 1..1 'not ok 1 a'
	program skips_a_case 0 1..1 'ok 1 a # SKIP no PMU'
	program skips_all 4 '1..0 # SKIP no module'
	"$scripts/run-tests.sh" "$1" "${names[@]/#/./}" >>log
}

# verdict STATUS COUNTS
verdict()
{
	exits "$1" awk -f "$scripts/tally.awk" log
	equal 'the count' "$2" "$(tail -1 out)"
	rm log
}

a_skip_beside_a_pass_is_no_failure()
{
	run host passes skips_a_case skips_all
	run 6.1 skips_all passes unload.sh
	verdict 0 '3 passed, 0 failed, 3 skipped'
}

only_skips_are_a_failure()
{
	run host skips_a_case skips_all
	verdict 1 '0 passed, 1 failed, 2 skipped'
	has out '^FAIL host: every test was skipped$'
}

only_skips_on_one_kernel_are_a_failure()
{
	run host passes
	run 6.1 skips_all unload.sh
	run 6.12 passes unload.sh
	verdict 1 '4 passed, 1 failed, 1 skipped'
	has out '^FAIL 6.1: every test was skipped$'
}

a_failure_counts_once()
{
	run host fails skips_all
	verdict 1 '0 passed, 1 failed, 1 skipped'
}

a_failure_is_listed_with_its_own_reason()
{
	program explains 1 1..2 '# fine' 'ok 1 a' '# WRONG: x is 9, for 5 within 1' \
		'# y is 5, for 5 within 1' 'not ok 2 b'
	run host explains
	verdict 1 '1 passed, 1 failed, 0 skipped'
	equal 'the list' $'FAIL host explains: b\n\t# WRONG: x is 9, for 5 within 1' "$(head -n -1 out)"
}

an_empty_run_is_a_failure()
{
	run host
	verdict 1 '0 passed, 0 failed, 0 skipped'
}

a_kernel_that_is_left_out_is_a_skip()
{
	run host passes
	echo '#### skip newest: it does not boot' >>log
	verdict 0 '1 passed, 0 failed, 1 skipped'
	has out '^SKIP newest: it does not boot$'
}

# The first cannot end until the last has.
programs_run_together_and_print_in_order()
{
	mkfifo gate
	printf '#!/bin/sh\necho 1..2; echo ok 1 a; cat gate; echo ok 2 a\n' >first
	program second 1 1..1 'not ok 1 b'
	printf '#!/bin/sh\necho 1..1; echo ok 1 c; : >gate\n' >third
	chmod +x first third
	KPROF_TEST_TIMEOUT=30 "$scripts/run-tests.sh" -j2 host ./first ./second ./third >log
	equal 'the order' 'first a a second b third c' \
		"$(awk '/^#### begin|ok [0-9]/ { print $NF }' log | xargs)"
	verdict 1 '3 passed, 1 failed, 0 skipped'
}

the_docs_name_tests_that_exist()
{
	local name names

	names=$(grep -rhE 'make test .*TESTS=' "$selftests"/../{docs/*.md,README.md} |
		grep -oE "TESTS=('[^']*'|\w+)" | sed "s/TESTS=//; s/'//g")
	[ -n "$names" ] || fail "the docs have no example"
	for name in $names; do
		[ -n "$(TESTS=$name "$scripts/test.sh" --list)" ] || fail "no test is called $name"
	done
}

run_cases a_skip_beside_a_pass_is_no_failure only_skips_are_a_failure \
	only_skips_on_one_kernel_are_a_failure a_failure_counts_once \
	a_failure_is_listed_with_its_own_reason an_empty_run_is_a_failure \
	a_kernel_that_is_left_out_is_a_skip programs_run_together_and_print_in_order \
	the_docs_name_tests_that_exist
