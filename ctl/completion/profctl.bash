# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
#
# Completes profctl's commands, options and values. Needs bash-completion. The commands and options
# come from profctl itself: see options_parse() in util/options.h.

# _profctl_offer WORD...: not compgen -W, which would expand names that other people's programs chose.
_profctl_offer()
{
	local word

	for word; do
		[[ $word != "$cur"* ]] || COMPREPLY+=("$word")
	done
}

# _profctl_offer_lines < LINES: quotes what the shell would otherwise split or expand.
_profctl_offer_lines()
{
	local line

	while IFS= read -r line; do
		printf -v line %q "$line"
		[[ $line != "$cur"* ]] || COMPREPLY+=("$line")
	done
}

# Each _profctl_value_NAME completes the options whose row has .complete = "NAME".

_profctl_value_file()
{
	_filedir
}

_profctl_value_dir()
{
	_filedir -d
}

_profctl_value_cgroup()
{
	local mount path

	mount=$(awk '$3 == "cgroup2" { print $2; exit }' /proc/self/mounts)
	[[ $cur != "$mount"* ]] || mount=
	[[ $cur == /* ]] || mount+=/
	[[ $cur ]] || local cur=/
	compopt -o nospace 2>/dev/null
	_profctl_offer_lines < <(compgen -d -- "$mount${cur//\\\\/\\}" | while IFS= read -r path; do
		echo "${path#"$mount"}/"
	done)
}

_profctl_value_pid()
{
	local paths=(/proc/[0-9]*)

	_profctl_offer "${paths[@]##*/}"
}

_profctl_value_tid()
{
	local paths=(/proc/[0-9]*/task/*)

	_profctl_offer "${paths[@]##*/}"
}

_profctl_value_unit()
{
	_profctl_offer_lines < <(systemctl list-units --type=service,scope,slice --state=active \
		--plain --no-legend 2>/dev/null | cut -d ' ' -f 1)
}

_profctl_value_capture()
{
	_profctl_offer_lines < <("$profctl" status 2>/dev/null | sed -n 's/^\([^ :]*\): .*/\1/p')
}

# Completes the value of the option $prev. Fails if the word at the cursor is not a value.
_profctl_value()
{
	local name letter kind count source choices before=

	while IFS=: read -r name letter kind count source choices; do
		[[ $prev != "$name" && $prev != "${letter:-$name}" ]] || break
	done <<<"$options"
	# An optional value is completed only after "=".
	$split || [[ $kind == required ]] || return

	if [[ $count == list ]]; then
		before=${cur%"${cur##*,}"}
		local cur=${cur##*,}
	fi
	read -ra choices <<<"$choices"
	_profctl_offer "${choices[@]}"
	! declare -F "_profctl_value_$source" >/dev/null || "_profctl_value_$source"
	COMPREPLY=("${COMPREPLY[@]/#/"$before"}")
}

_profctl()
{
	local cur prev words cword split profctl=$1 command options i

	_init_completion -s || return
	__expand_tilde_by_ref profctl
	command=${words[1]}
	for ((i = 2; i < COMP_CWORD; i++)); do
		if [[ $command == record && ${COMP_WORDS[i]} == -- ]]; then
			_command_offset $((i + 1))
			return
		fi
	done

	if ((cword == 1)) && [[ $cur == -* ]]; then
		_profctl_offer --help --version
		return
	elif ((cword == 1)) || [[ $command == help ]]; then
		_profctl_offer_lines < <("$profctl" --list-cmds 2>/dev/null)
		return
	fi

	options=$("$profctl" "$command" --list-opts 2>/dev/null) || return
	if _profctl_value; then
		return
	elif [[ $command == target && $cur != -* ]] && ((cword == 2)); then
		_profctl_offer add remove
	elif [[ $command == @(report|why|diff) && $cur != -* ]]; then
		_filedir
	else
		_profctl_offer_lines < <(cut -d : -f 1 <<<"$options")
	fi
}

complete -F _profctl profctl
