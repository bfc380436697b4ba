# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
#
# Completes profctl's commands, options and values. Needs bash-completion.

# _profctl_offer WORD...: names come from other people's programs, so compgen -W, which would
# expand them, never sees one.
_profctl_offer()
{
	local word

	for word; do
		[[ $word != "$cur"* ]] || COMPREPLY+=("$word")
	done
}

# _profctl_offer_lines < LINES: quoted where the shell would take them apart.
_profctl_offer_lines()
{
	local line

	while IFS= read -r line; do
		printf -v line %q "$line"
		[[ $line != "$cur"* ]] || COMPREPLY+=("$line")
	done
}

# _profctl_in_list COMMAND...: has COMMAND complete what follows the last comma.
_profctl_in_list()
{
	local before=${cur%"${cur##*,}"} cur=${cur##*,}

	"$@"
	COMPREPLY=("${COMPREPLY[@]/#/"$before"}")
}

_profctl_cgroups()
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

_profctl_ids()
{
	_profctl_offer_lines < <(printf '%s\n' "${@##*/}")
}

# The common ones. "profctl list" starts captures to try each event, which is too much for a Tab.
_profctl_events()
{
	_profctl_offer cpu-clock task-clock page-faults minor-faults major-faults context-switches \
		cpu-migrations cycles instructions cache-references cache-misses branch-misses
	[[ $command == @(report|diff) ]] || _profctl_offer auto none
}

# _profctl_value PROFCTL: fails if $prev takes no value.
_profctl_value()
{
	case $command:$prev in
	*:-G | *:--cgroup) _profctl_in_list _profctl_cgroups ;;
	*:-p | *:--pid) _profctl_in_list _profctl_ids /proc/[0-9]* ;;
	*:-t | *:--tid) _profctl_in_list _profctl_ids /proc/[0-9]*/task/* ;;
	*:--unit)
		_profctl_offer_lines < <(systemctl list-units --type=service,scope,slice --state=active \
			--plain --no-legend 2>/dev/null | cut -d ' ' -f 1)
		;;
	*:--name) _profctl_offer_lines < <("$1" status 2>/dev/null | sed -n 's/^\([^ :]*\): .*/\1/p') ;;
	*:-e | *:--event) _profctl_events ;;
	*:--call-graph) _profctl_offer auto fp dwarf ;;
	*:--mode) _profctl_offer cpu offcpu wall ;;
	top:--by) _profctl_offer cgroup thread ;;
	*:--by) _profctl_in_list _profctl_offer cgroup process thread pid tid cpu sched none ;;
	*:--state)
		_profctl_in_list _profctl_offer running runnable sleep io uninterruptible stopped blocked
		;;
	*:-s | *:--sort) _profctl_offer running runnable blocked io ;;
	diff:-f | diff:--format) _profctl_offer text json folded html svg ;;
	*:-f | *:--format) _profctl_offer text threads json folded html svg pprof firefox perf-script ;;
	*:-o | *:--output | *:--push-token-file | *:--push-ca-file) _filedir ;;
	*:--debug-dir) _filedir -d ;;
	# These two take a value only after "=".
	*:--threads) $split && _profctl_offer cpu core package numa ;;
	*:--switch-output) $split && _profctl_offer signal ;;
	*:-[CDFcdn] | *:--@(container|top-cgroups|cpu|freq|count|off-cpu-thresh|max-depth|max-threads)) ;;
	*:--@(buffer-size|delay|duration|switch-max-files|push|label|push-interval|push-user)) ;;
	*:--@(push-tenant|push-spool|limit|comm|time|include|exclude|interval|iterations)) ;;
	*) $split ;;
	esac
}

_profctl_options()
{
	local target=(--all --cgroup --pid --tid --unit --container)
	local capture=("${target[@]}" --top-cgroups --cpu --freq --count --event --off-cpu --no-off-cpu
		--off-cpu-thresh --wakers --call-graph --max-depth --max-threads --buffer-size --delay
		--sample-mem-info --code-page-size)
	local reader=(--output --post-unwind --threads --switch-output --switch-max-files --overwrite
		--push --label --push-interval --push-token-file --push-user --push-tenant
		--push-ca-file --push-spool)
	local view=(--format --output --limit --mode --by --lines --no-wakers --debug-dir --cgroup --pid
		--tid --comm --cpu --state --event --time --include --exclude)

	case $command in
	record) _profctl_offer "${capture[@]}" "${reader[@]}" --duration ;;
	start) _profctl_offer "${capture[@]}" "${reader[@]}" --name ;;
	target) _profctl_offer "${target[@]}" --name ;;
	drain) _profctl_offer "${reader[@]}" --duration --name ;;
	stop) _profctl_offer --output --discard --name ;;
	status) _profctl_offer --json --name ;;
	report | diff) _profctl_offer "${view[@]}" ;;
	top) _profctl_offer "${capture[@]}" --batch --interval --iterations --by --sort --kernel --limit ;;
	esac
	_profctl_offer --help
}

_profctl()
{
	local commands=(record start target drain stop status report diff top list doctor)
	local cur prev words cword split command i

	_init_completion -s || return
	command=${words[1]}
	for ((i = 2; i < COMP_CWORD; i++)); do
		if [[ $command == record && ${COMP_WORDS[i]} == -- ]]; then
			_command_offset $((i + 1))
			return
		fi
	done

	if ((cword == 1)) && [[ $cur == -* ]]; then
		_profctl_offer --help --version
	elif ((cword == 1)) || [[ $command == help ]]; then
		_profctl_offer "${commands[@]}"
	elif _profctl_value "$1"; then
		return
	elif [[ $command == target && $cur != -* ]] && ((cword == 2)); then
		_profctl_offer add remove
	elif [[ $command == @(report|diff) && $cur != -* ]]; then
		_filedir
	else
		_profctl_options
	fi
}

complete -F _profctl profctl
