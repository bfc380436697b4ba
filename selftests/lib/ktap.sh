# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
#
# For test scripts. Source this, define a function for each case, and end with run_cases:
#
#	. "$(dirname "$0")/lib/ktap.sh"
#	sleeper() { ...; near 'time asleep' 1000000 "$(folded_sum f ';nap;')" 20000; }
#	require_module
#	run_cases sleeper
#
# A case runs under "set -e", in a subshell and an empty directory. Its output becomes comments.
# Its background jobs and its cgroups are removed after it.

selftests=$(realpath "${BASH_SOURCE[0]%/*}/..")
# shellcheck disable=SC2034
workloads=$selftests/workloads
cgroup_mount=/sys/fs/cgroup
cgroup_top=/kprof-selftest-$$
PROFCTL=${PROFCTL:-$(type -P profctl || echo "$selftests/../ctl/profctl")}

skip_all()
{
	echo "KTAP version 1"
	echo "1..0 # SKIP $*"
	exit 4
}

require_module()
{
	[ -e /dev/kprof ] || skip_all "kprof is not loaded"
	[ "$EUID" = 0 ] || skip_all "needs root"
	[ -e $cgroup_mount/cgroup.controllers ] || skip_all "needs cgroup2 at $cgroup_mount"
}

# These three end the case.
fail()
{
	echo "$*" >&2
	exit 1
}

skip()
{
	echo "$*" >"$ktap_dir/skip"
	exit 4
}

# Such a kernel is several times as slow.
has_kasan()
{
	grep -qw kasan_report /proc/kallsyms
}

need()
{
	local program

	for program; do
		command -v "$program" >/dev/null || skip "needs $program"
	done
}

# defer COMMAND...: runs when the case ends, the last one first.
defer()
{
	ktap_deferred="${*@Q}; $ktap_deferred"
}

# equal WHAT WANT GOT
equal()
{
	[ "$2" = "$3" ] || fail "$1 is '$3', not '$2'"
}

# near WHAT WANT GOT WITHIN, all integers
near()
{
	echo "$1 is $3, for $2 within $4"
	(($3 >= $2 - $4 && $3 <= $2 + $4)) || fail "WRONG: $1 is $3, for $2 within $4"
}

# has FILE REGEX, and lacks FILE REGEX
has()
{
	grep -aEq -- "$2" "$1" || fail "no '$2' in $1:"$'\n'"$(head -c 4000 "$1")"
}

lacks()
{
	[ -e "$1" ] || fail "there is no $1"
	! grep -aEm5 -- "$2" "$1" || fail "'$2' is in $1"
}

# exits STATUS COMMAND...: leaves its output in ./out and ./err.
exits()
{
	local status=0

	"${@:2}" >out 2>err || status=$?
	[ "$status" = "$1" ] || fail "${*:2}: status $status, not $1: $(<err)"
}

# wait_until COMMAND...: for 30 s at most.
wait_until()
{
	local end=$((SECONDS + 30))

	until "$@"; do
		((SECONDS < end)) || fail "still false: $*"
		sleep 0.05
	done
}

# cgroup_new NAME: prints the new cgroup's path from the root. NAME may be parent/child.
cgroup_new()
{
	mkdir -p "$cgroup_mount$cgroup_top/$1"
	echo "$cgroup_top/$1"
}

# cgroup_kill CGROUP: all in it and below. Before Linux 5.14 that may miss a new child.
cgroup_kill()
{
	if [ -e "$cgroup_mount$1/cgroup.kill" ]; then
		echo 1 >"$cgroup_mount$1/cgroup.kill"
	elif [ -e "$cgroup_mount$1" ]; then
		# shellcheck disable=SC2046
		kill -KILL $(find "$cgroup_mount$1" -name cgroup.threads -exec grep -hvx 0 {} +) \
			2>/dev/null || true
	fi
}

# in_cgroup CGROUP COMMAND...: a program, not a function. With "&", $! is its PID.
in_cgroup()
{
	if [ "$BASHPID" = "$ktap_pid" ]; then
		(in_cgroup "$@")
	else
		echo 0 >"$cgroup_mount$1/cgroup.procs" && exec "${@:2}"
	fi
}

# record_start ARGUMENT...: returns once sampling is live. Sets $recorder; see ./record.err.
record_start()
{
	: >record.err
	"$PROFCTL" record "$@" 2>record.err &
	recorder=$!
	wait_until ktap_recording
}

record_stop()
{
	kill -TERM "$recorder"
	wait "$recorder" || fail "record ended with status $?: $(<record.err)"
}

# folded_sum FILE [REGEX]: the total weight of the stacks that match.
folded_sum()
{
	regex=${2-} awk '{ weight = $NF; sub(/ [0-9]+$/, "") }
		$0 ~ ENVIRON["regex"] { sum += weight } END { printf "%.0f\n", sum }' "$1"
}

ktap_recording()
{
	local alive=1

	[ -e "/proc/$recorder" ] || alive=
	[[ $'\n'$(<record.err) != *$'\n'recording* ]] || return 0
	[ -n "$alive" ] || fail "record ended early: $(<record.err)"
	return 1
}

ktap_end_case()
{
	local top=$cgroup_mount$cgroup_top end=$((SECONDS + 20))

	set +e
	trap - ERR
	{
		# shellcheck disable=SC2046
		kill -KILL $(jobs -p)
		cgroup_kill "$cgroup_top"
		# Not for ever: a job may be stuck until a deferred command frees it.
		for _ in {1..40}; do
			[ -n "$(jobs -rp)" ] || break
			sleep 0.05
		done
		jobs >/dev/null
	} 2>/dev/null
	eval "$ktap_deferred"
	wait 2>/dev/null
	while [ -e "$top" ] && ((SECONDS < end)); do
		find "$top" -depth -type d -delete 2>/dev/null ||
			{ cgroup_kill "$cgroup_top" 2>/dev/null; sleep 0.05; }
	done
}

# run_cases FUNCTION...: those named in $CASES, if that is set.
run_cases()
{
	local name line number=0 failed=0 status began

	# shellcheck disable=SC2086
	[ -z "${CASES-}" ] || set -- $CASES
	echo "KTAP version 1"
	echo "1..$#"
	for name; do
		ktap_dir=$(mktemp -d)
		mkdir -m 755 "$ktap_dir/work"
		began=$SECONDS
		chmod 755 "$ktap_dir"
		(
			set -eE
			ktap_pid=$BASHPID ktap_deferred=
			trap ktap_end_case EXIT
			trap 'echo "line $LINENO: status $? from: $BASH_COMMAND" >&2' ERR
			cd "$ktap_dir/work"
			"$name"
		) >"$ktap_dir/log" 2>&1
		status=$?
		while IFS= read -r line || [ -n "$line" ]; do
			echo "# $line"
		done <"$ktap_dir/log"
		((SECONDS - began < 2)) || echo "# took $((SECONDS - began)) s"

		number=$((number + 1))
		if [ -e "$ktap_dir/skip" ]; then
			echo "ok $number $name # SKIP $(<"$ktap_dir/skip")"
		elif [ "$status" = 0 ]; then
			echo "ok $number $name"
		else
			echo "not ok $number $name"
			failed=1
		fi
		rm -rf --one-file-system "$ktap_dir"
	done
	return "$failed"
}
