#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The man pages, --help and the bash completion agree with the tables of options, and the docs
# quote messages as they are.

# shellcheck source=selftests/lib/ktap.sh
. "$(dirname "$0")/../lib/ktap.sh"

ctl=$selftests/../ctl
bash_completion=/usr/share/bash-completion/bash_completion

commands()
{
	"$PROFCTL" --list-cmds
}

# A command's rows, without --help, which only profctl(1) describes.
rows()
{
	"$PROFCTL" "$1" --list-opts | sed '/^--help:/d'
}

# These three print "--name -l required" for each option: its name, any letter, and its value.
table_options()
{
	rows "$1" | awk -F : '{ print $1, $2, $3 }' | sort
}

help_options()
{
	"$PROFCTL" "$1" --help | sed -nE 's/^  (    |(-.), )(--[a-z-]+)(\[=| [A-Z])?.*/\3 \2 <\4>/p' |
		sed 's/<>/none/; s/<\[=>/optional/; s/< .>/required/' | sort
}

man_options()
{
	man_text "$1" | sed -n '/^\.TP/{n; s/^\.[BIR]* "\?-/-/p}' | awk '{
		letter = /^-.,/ ? substr($0, 1, 2) : ""
		kind = /--[a-z-]+ \[=/ ? "optional" : /--[a-z-]+ [^-]/ ? "required" : "none"
		for (rest = $0; match(rest, /--[a-z-]+/); rest = substr(rest, RSTART + RLENGTH))
			print substr(rest, RSTART, RLENGTH), letter, kind
	}' | grep -vwFf <(man_exceptions "$1") | sort
}

# A page may say "It takes the A OPTIONS and B OPTIONS of OTHER(1) except --x and --y, and:".
man_takes()
{
	sed -n 's/\\-/-/g; /^It takes/,/^and[: ]/p' "$ctl/man/profctl-$1.1"
}

man_exceptions()
{
	man_takes "$1" | grep -oE -- '--[a-z-]+' || true
}

# A command's page, and the sections of another page that it takes.
man_text()
{
	local other sections

	other=$(man_takes "$1" | sed -n 's/^.BR \(profctl-[a-z]*\).*/\1/p')
	sections=$(man_takes "$1" | grep -oE '[A-Z]+ OPTIONS' | paste -sd '|')
	{
		sed '/^\.SH EXAMPLES/q' "$ctl/man/profctl-$1.1"
		[ -z "$other" ] || awk -v wanted="^.SH ($sections)$" '/^\.SH/ { on = $0 ~ wanted } on' \
			"$ctl/man/$other.1"
	} | sed 's/\\-/-/g'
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

the_help_has_each_option()
{
	local command

	table_options record >listed
	has listed '^--freq -F required$'
	for command in $(commands); do
		diff <(table_options "$command") <(help_options "$command") ||
			fail "the table (<) and $command --help (>) differ"
	done
}

the_pages_have_each_option_and_no_other()
{
	local command

	for command in $(commands); do
		diff <(table_options "$command") <(man_options "$command") ||
			fail "the table (<) and profctl-$command(1) (>) differ"
	done
}

# Events are left to "profctl list".
the_pages_have_each_word_of_a_value()
{
	local command word

	for command in $(commands); do
		man_text "$command" >page
		for word in $(rows "$command" | sed '/^--event:/d' | cut -d : -f 6); do
			grep -qE "^\.B.*\b$word\b" page || fail "profctl-$command(1) lacks '$word'"
		done
	done
}

# Scripts depend on these, so none may go or change.
released_options_stay()
{
	local command

	for command in $(commands); do
		table_options "$command" | sed "s/^/$command /"
	done | sort >listed
	equal 'what has gone' '' "$(grep -v '^#' "$selftests/data/released-options.txt" | sort |
		comm -23 - listed)"
}

# In a table of messages, "..." stands for what varies, and the rest must be among profctl's strings.
troubleshooting_quotes_real_messages()
{
	local piece count=0

	while IFS= read -r piece; do
		grep -aqF -- "$piece" "$PROFCTL" || echo "$piece" >>unknown
		count=$((count + 1))
	done < <(awk -F '|' '!/^\|/ { on = 0 } on { print $2 } /^\| Message / { on = 1 }' \
		"$ctl/../docs/troubleshooting.md" | grep -oP '\x60[^\x60]+\x60' |
		sed 's/^.//; s/.$//; s/\.\.\./\n/g')
	((count >= 40)) || fail "only $count quotations were found"
	[ ! -e unknown ] || fail "profctl does not say: $(<unknown)"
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
		equal "the options of $command" \
			"$({ rows "$command" | cut -d : -f 1; echo --help; } | sort | paste -sd ' ')" \
			"$(offers "$command" --)"
	done
}

completion_knows_values()
{
	need_completion
	touch web.kprof
	equal files web.kprof "$(offers report w)"
	equal formats 'firefox folded' "$(offers report --format f)"
	equal 'formats of a diff' folded "$(offers diff --format = f)"
	equal 'a list' 'cgroup,pid cgroup,pod cgroup,process' "$(offers report --by cgroup,p)"
	equal 'a number' '' "$(offers record --freq '')"
	equal 'an optional value' 'core cpu' "$(offers drain --threads = c)"
	equal 'after --threads' --name "$(offers drain --threads --na)"
	equal 'a letter' 'runnable running' "$(offers top -s r)"
	equal 'a filter' 'io,sleep io,stopped' "$(offers diff --state io,s)"
	equal events 'cycles' "$(offers record -e cy)"
	equal 'a file as a value' web.kprof "$(offers stop -o w)"
	equal actions 'add remove' "$(offers target '')"
	[[ " $(offers top -p "1,$$") " == *" 1,$$ "* ]] || fail "process $$ is not offered"
	[[ " $(offers record -a -- slee) " == *" sleep "* ]] || fail "sleep is not offered after --"
}

run_cases each_command_has_a_page_and_examples the_help_has_each_option \
	the_pages_have_each_option_and_no_other the_pages_have_each_word_of_a_value released_options_stay \
	troubleshooting_quotes_real_messages the_pages_are_well_formed \
	completion_has_each_command_and_option completion_knows_values
