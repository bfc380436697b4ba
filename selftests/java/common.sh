# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034,SC2154
#
# What the tests of Java frames on the host and in the guest share. Source it after ktap.sh.

# shellcheck source=selftests/names/common.sh
. "$selftests/names/common.sh"

classes=$selftests/java/build
java=("${KPROF_JAVA:-java}" -cp "$classes" -Xmx64m)
# From JDK 21 on, a dump leaves out some of the library's methods unless it is told to show them.
waits=(-XX:+UnlockDiagnosticVMOptions -XX:+ShowHiddenFrames -XX:+UseSerialGC Shop waits)
command -v "${java[0]}" >/dev/null || skip_all "needs java"
[ -e "$classes/Shop.class" ] || skip_all "needs javac"

# 99% of the stacks in ./folded reach their root, and have a name for each frame.
is_whole()
{
	local all bad

	all=$(folded_sum folded)
	bad=$(folded_sum folded '\[(broken|truncated|unknown)\]')
	echo "$bad of $all is not whole, or lacks a name"
	((all > 0 && 100 * bad <= all)) ||
		fail "$(<report.err)"$'\n'"$(grep -aEm5 '\[(broken|truncated|unknown)\]' folded)"
}

# Each call between the workload's methods in ./folded is one that the JVM showed in ./stacks.
is_possible()
{
	awk -F';' '{
		sub(/ [0-9]+$/, "")
		caller = /\[(broken|truncated)\]/ ? "?" : ""
		for (i = 1; i <= NF; i++) {
			if ($i == "[unknown]")
				caller = "?"
			if ($i !~ /^Shop[.$]/ || $i ~ /\$\$Lambda/)
				continue
			if (NR == FNR)
				calls[caller, $i]
			else if (caller != "?" && !((caller, $i) in calls) && ++bad < 5)
				print "impossible: " $0
			caller = $i
		}
	}
	END { exit bad > 0 }' stacks folded || exit 1
}

# "Shop churn" calls each copy of its plugin from even() or odd(), and no copy calls another.
plugins_are_not_mixed()
{
	has unloaded 'Plugin100020'
	awk -F';' '{
		lane = ""
		number = ""
		for (i = 1; i <= NF; i++) {
			if ($i ~ /^Shop\.(even|odd)( |$)/)
				lane = $i ~ /odd/
			if (!match($i, /^Shop\$Plugin1[0-9]+/))
				continue
			own = substr($i, 12, 6)
			if ((number != "" && own != number) || (lane != "" && own % 2 != lane) ||
			    $(i - 1) !~ /^(Shop\.use|Shop\$Plugin.*|\[(unknown|broken)\]|(java|jdk)\..*|Stub.*)$/)
				if (++bad < 5)
					print "impossible: " $0
			number = own
		}
	}
	END { exit bad > 0 }' folded || exit 1
}

# The threads of "Shop waits" have the names, methods and lines of the JVM's own dump, in ./stacks.
matches_dump()
{
	local line

	folded "$@" --by thread --lines
	# What is left of a stack: the thread, and the Java methods that a dump shows.
	# shellcheck disable=SC2016
	sed -E -e 's/ \([^;]*\.java:([0-9]+)\)/:\1/g; s/ [0-9]+$//' \
		-e 's/;[^;]*\$\$Lambda[^;]*//g; s/;(Shop\.|java\.|jdk\.)/\n\1/g; s/;[^\n]*//g; s/\n/;/g' \
		folded >shown
	equal 'threads in the dump' 5 "$(wc -l <stacks)"
	while read -r line; do
		grep -qFx -- "$line" shown || fail "no $line in:"$'\n'"$(grep -a ^work shown | sort -u)"
	done <stacks
}

# The JVM's own count of its collections is in ./collections.
pauses_add_up()
{
	local count ms

	read -r count ms <collections
	"$PROFCTL" report "$1" --format json | jq '.processes[].jvm // empty' >pauses
	equal 'GC pauses' "$count" "$(jq .gc_pauses pauses)"
	near 'their milliseconds' "$ms" "$(jq '.gc_pause_ns / 1e6 | floor' pauses)" $((5 + ms / 5))
	jq -e '.safepoints >= .gc_pauses and .safepoint_ns >= .gc_pause_ns' pauses
	"$PROFCTL" report "$1" | grep -A2 '^JVM pauses' >text
	has text " $count .* java "
}
