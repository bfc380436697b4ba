# SPDX-License-Identifier: GPL-2.0-only
#
# Counts the cases in the output of run-tests.sh, lists the failures and skips, and fails if a case
# did or none ran. A program that dies, or runs other than its plan, is a failure of its own. So is
# a label (the host, or a kernel) under which every test was skipped.

function fail(what,  i)
{
	failures[++failed] = what
	if (program == "")
		return
	tested[label] = 1
	# The end of a long log is often all that is kept.
	for (i = nr_said > 12 ? nr_said - 11 : 1; i <= nr_said; i++)
		failures[failed] = failures[failed] "\n\t" substr(said[i], 1, 240)
}

function skip(what)
{
	skips[++skipped] = what
	skipping[label] = 1
}

function pass()
{
	passed++
	# Every guest ends with this check, whichever tests were asked for.
	if (program != label " unload.sh")
		tested[label] = 1
}

function finish(status)
{
	if (status == 4 && !cases)
		skip(program ": " reason)
	else if (status == "")
		fail(program ": never ended")
	else if (status == 124)
		fail(program ": timed out")
	else if (status != 0 && status != 4 && failed == failed_before)
		fail(program ": exit status " status)
	else if (!cases && reason != "")
		skip(program ": " reason)
	else if (!cases)
		fail(program ": ran no case")
	else if (cases != planned)
		fail(program ": planned " planned " cases and ran " cases)
	program = ""
}

echo { print }

/^#### begin / {
	if (program != "")
		finish("")
	label = $3
	program = label " " $4
	cases = planned = nr_said = 0
	reason = ""
	failed_before = failed
	next
}

/^#### end / { finish($4); next }
/^#### fail / { fail(substr($0, 11)); next }
/^#### skip / { skips[++skipped] = substr($0, 11); next }
program == "" { next }

# cmocka prints a plan for each group.
/^1\.\.[0-9]+/ {
	planned += substr($1, 4)
	if (match(toupper($0), /# *SKIP/))
		reason = substr($0, RSTART)
}

/^(not )?ok( |$)/ {
	cases++
	name = $0
	sub(/^(not )?ok *[0-9]* *(- )?/, "", name)
	# cmocka says "not ok" of a skip.
	if (toupper($0) ~ /# *SKIP/)
		skip(program ": " name)
	else if ($1 == "ok")
		pass()
	else
		fail(program ": " name)
	nr_said = 0
	next
}

# Figures within their bounds are logged too, and would crowd out the one that is not.
NF && !/^(#  +(RUN|OK|FAIL) |# took |K?TAP version|1\.\.)/ && (/WRONG/ || !/, for .* within /) {
	said[++nr_said] = $0
}

END {
	if (program != "")
		finish("")
	for (label in skipping)
		if (!(label in tested))
			fail(label ": every test was skipped")
	for (i = 1; i <= skipped; i++)
		print "SKIP " skips[i]
	for (i = 1; i <= failed; i++)
		print "FAIL " failures[i]
	printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped
	exit failed || !passed
}
