#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The frames of Debian's CPython, or of $KPROF_PYTHON. The sampler takes the module's steps.

# shellcheck source=selftests/lib/ktap.sh
. "$(dirname "$0")/../lib/ktap.sh"
# shellcheck source=selftests/python/common.sh
. "$selftests/python/common.sh"

python=${KPROF_PYTHON:-/usr/bin/python3}
minor=$("$python" -c 'import sys; print(sys.version_info[1])')

# sample 'SAMPLER OPTIONS' MODE SECONDS [REPORT OPTION...]: into ./folded and ./answer
sample()
{
	local options

	read -ra options <<<"$1"
	mkfifo raw
	"$selftests/../build/sampler" "${options[@]}" raw "$python" -S "$shop" "$2" "$3" >answer &
	folded raw "${@:4}"
	wait $!
	rm raw
}

names_and_lines_are_the_interpreters_own()
{
	sample "-p $minor" parked 0.05 --lines
	check parked
}

# Single steps reach the few instructions in which a frame is half linked.
no_stack_is_impossible()
{
	sample "-p $minor -s 300" churn 0.6
	check churn
}

frame_pointers_alone_give_the_python_frames()
{
	sample "-p $minor -f" busy 0.2
	share 99 ';<module>;(.*;)?busy;(.*;)?(light|heavy);(.*;)?burn(;|$)' ';burn'
}

no_runtimes_leaves_them_out()
{
	sample "-p $minor" busy 0.1 --no-runtimes
	has folded ';_PyEval_EvalFrameDefault'
	lacks folded ';(<module>|busy|burn)[; ]'
}

their_absence_is_told()
{
	sample '' busy 0.05
	has report.err "is Python 3.$minor, and has only native frames"
}

another_versions_layout_names_nothing()
{
	sample "-p $((minor == 13 ? 14 : 13))" busy 0.05
	has folded ';_PyEval_EvalFrameDefault'
	lacks folded '_PyEval_EvalFrameDefault;(.*;)?(<module>|burn|\[unknown\])'
}

an_unknown_version_is_named()
{
	need cc
	cat >next.c <<-END
		const unsigned long Py_Version = 0x031400f0;
		void PyEval_EvalFrameEx(void) {}
		void _PyEval_EvalFrameDefault(void) { for (volatile int i = 0; i < 30000000; i++); }
		int main(void) { _PyEval_EvalFrameDefault(); }
	END
	cc -rdynamic next.c -o next
	python=./next sample '' - -
	has folded ';main;_PyEval_EvalFrameDefault '
	has report.err 'next is Python 3.20, and has only native frames: only 3.9 to 3.14'
}

run_cases names_and_lines_are_the_interpreters_own no_stack_is_impossible \
	frame_pointers_alone_give_the_python_frames no_runtimes_leaves_them_out \
	their_absence_is_told another_versions_layout_names_nothing an_unknown_version_is_named
