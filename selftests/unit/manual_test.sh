#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# --help, the man pages and the bash completion tell of the same commands and options.

# shellcheck source=selftests/lib/ktap.sh
. "$(dirname "$0")/../lib/ktap.sh"

ctl=$selftests/../ctl
bash_completion=/usr/share/bash-completion/bash_completion

commands()
{
	"$PROFCTL" --help | sed -n '/^Examples/q; s/^  \([a-z]\+\)  .*/\1/p'
}

# The options in standard input, but for --help, which profctl(1) tells of once.
options()
{
	grep -oP '(?<![\w-])--?[a-zA-Z][\w-]*' | grep -vxE -- '-h|--help' | sort -u
}

# Without the prose to the right of each option.
help_options()
{
	"$PROFCTL" "$1" --help | grep -E '^ {2,6}-' |
		grep -oP '^ +(, |--?[\w-]+(\[\S+| [A-Z][A-Z=]*(?=,))?)+' | options
}

# The options that a page lists, and those in the sections of another that it says it takes.
man_options()
{
	local page=$ctl/man/profctl-$1.1 takes other sections

	takes=$(sed -n '/^It takes/,+1p' "$page")
	other=$(sed -n 's/^.BR \(profctl-[a-z]*\).*/\1/p' <<<"$takes")
	sections=$(grep -oE '[A-Z]+ OPTIONS' <<<"$takes" | paste -sd '|')
	{
		cat "$page"
		[ -z "$other" ] || awk -v wanted="^.SH ($sections)$" '/^\.SH/ { on = $0 ~ wanted } on' \
			"$ctl/man/$other.1"
	} | sed -n '/^\.TP/{n; s/\\-/-/g; p}' | options
}

# offers WORD...: what Tab gives after "profctl WORD...", sorted on one line.
offers()
{
	bash -c '. "$1"; . "$2"; shift 2
		COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE=$*
		COMP_LINE=${COMP_LINE// = /=} COMP_POINT=${#COMP_LINE}
		_profctl "$1" 2>/dev/null
		printf "%s\n" "${COMPREPLY[@]}"' - "$bash_completion" "$ctl/completion/profctl.bash" \
		"$PROFCTL" "$@" | sort | paste -sd ' '
}

need_completion()
{
	[ -e "$bash_completion" ] || skip "needs bash-completion"
}

each_command_has_a_page_and_examples()
{
	local command

	equal 'the number of commands' "$(find "$ctl/man" -name 'profctl-*.1' | wc -l)" "$(commands | wc -l)"
	for command in $(commands); do
		has "$ctl/man/profctl.1" "^\.BR profctl-$command \(1\)$"
		has "$ctl/man/profctl-$command.1" '^\.SH EXAMPLES'
		exits 0 "$PROFCTL" "$command" --help
		has out "^  (sudo )?profctl $command"
	done
}

the_pages_have_each_option()
{
	local command

	help_options record >listed
	has listed '^--push-ca-file$'
	for command in $(commands); do
		equal "what profctl-$command(1) lacks" '' \
			"$(comm -23 <(help_options "$command") <(man_options "$command"))"
	done
	for command in record report top; do
		equal "what $command --help lacks" '' \
			"$(comm -13 <(help_options "$command") <(man_options "$command"))"
	done
}

the_pages_are_well_formed()
{
	need mandoc
	mandoc -T lint -W warning "$ctl"/man/*.1
}

completion_has_each_command_and_option()
{
	local command

	need_completion
	equal commands "$(commands | sort | paste -sd ' ')" "$(offers '')"
	for command in $(commands); do
		equal "the options of $command" "$(help_options "$command" | sed -n '/--/p')" \
			"$(offers "$command" -- | options)"
	done
}

completion_knows_values()
{
	need_completion
	touch web.kprof
	equal files web.kprof "$(offers report w)"
	equal formats 'firefox folded' "$(offers report --format f)"
	equal 'formats of a diff' folded "$(offers diff --format = f)"
	equal 'a list' 'cgroup,pid cgroup,process' "$(offers report --by cgroup,p)"
	equal 'a number' '' "$(offers record --freq '')"
	equal 'an optional value' 'core cpu' "$(offers drain --threads = c)"
	equal 'after --threads' --name "$(offers drain --threads --n)"
	equal actions 'add remove' "$(offers target '')"
	[[ " $(offers top -p "1,$$") " == *" 1,$$ "* ]] || fail "process $$ is not offered"
	[[ " $(offers record -a -- slee) " == *" sleep "* ]] || fail "sleep is not offered after --"
}

run_cases each_command_has_a_page_and_examples the_pages_have_each_option \
	the_pages_are_well_formed completion_has_each_command_and_option completion_knows_values
