# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
#
# The programs that an example may call, as functions. An example runs with an empty PATH, so a
# program that is not here fails the test: add it below, to be run or to be left out with a reason.
# From examples_test.sh come $top, $fixtures and $real_path.
# shellcheck disable=SC2154

real()
{
	PATH=$real_path command "$@"
}

# Through a file, since the shell drops the status of a substitution or a background job.
refuse()
{
	echo "$*" >>"$HOME/refused"
	return 1
}

left_out()
{
	echo "$*" >>"$fixtures/left-out"
}

command_not_found_handle()
{
	refuse "add $1 to selftests/unit/examples/programs.sh"
}

for program in cc jq pkg-config uname; do
	eval "$program() { real $program \"\$@\"; }"
done

while IFS=: read -r programs reason; do
	for program in $programs; do
		eval "$program() { left_out $program:${reason@Q}; }"
	done
done <<'END'
apt dkms insmod modprobe mokutil reboot rmmod sysctl: changes the machine
journalctl systemctl: needs systemd, and the unit installed
modinfo: needs an installed module
sleep ./load-test: stands for the user's own work
./libkprof_consumer: needs the module
END

sudo()
{
	case $1 in
	*/sign-file) left_out "sign-file: needs an installed module and the kernel's headers" ;;
	*/*) if declare -F "$1" >/dev/null; then "$@"; else command_not_found_handle "$1"; fi ;;
	*) "$@" ;;
	esac
}

# It draws its progress on standard error.
openssl()
{
	real openssl "$@" 2>openssl.err || refuse "$(<openssl.err)"
}

pidof()
{
	echo $$
}

cat()
{
	if [ "$1" = /dev/kprof ]; then
		left_out "cat /dev/kprof: needs the module"
		set -- "$fixtures/recording"
	fi
	real cat "$@"
}

# Gives a report the recordings and directories that it names.
make_inputs()
{
	local previous='' word

	for word in kprof.data "$@"; do
		case $previous:$word in
		-o:*) ;;
		--debug-dir:*) real mkdir -p "$word" ;;
		*.kprof | *:kprof.data*) real install -D "$fixtures/recording" "$word" ;;
		esac
		previous=$word
	done
}

# The file that -o names, if any.
output_of()
{
	while (($# > 1)) && [[ $1 != @(-o|--output) ]]; do
		shift
	done
	echo "${2-}"
}

run_report()
{
	local output

	make_inputs "$@"
	output=$(output_of "$@")
	real "$top/build/nosocket" "$PROFCTL" "$@" >report.out 2>report.err ||
		refuse "status $?: $(<report.err)" || return
	[[ $(<report.err) != *"no samples"* ]] || refuse "$(<report.err)" || return
	[ -s "${output:-report.out}" ] || refuse "it wrote nothing" || return
	real cat report.out
}

# Such a command checks all its options before it asks for the module, and there it must fail.
run_up_to_the_module()
{
	local said status=0 word

	for word; do
		[[ $word != ./* ]] || real install /bin/true "$word"
	done
	said=$(real "$top/build/nosocket" "$PROFCTL" "$@" 2>&1) || status=$?
	[[ $status == 1 && $said == *@(netlink socket|" namespace")* ]] ||
		refuse "status $status: $said" || return
	left_out "profctl $1: needs the module, so it is run only until it asks for that"
	[ "$(output_of "$@")" != - ] || real cat "$fixtures/recording"
}

profctl()
{
	if [[ " $* " == *" "@(--help|--version|--list-*)" "* || ${1-help} == @(help|version) ]]; then
		real "$PROFCTL" "${@:---help}"
	elif [[ $1 == @(report|why|diff) ]]; then
		run_report "$@"
	else
		run_up_to_the_module "$@"
	fi
}

ctl/profctl()
{
	profctl "$@"
}

is_test()
{
	[[ $1 == @(unit|guest) ]] ||
		compgen -G "$top/selftests/${1%_test}_test.*" >/dev/null ||
		compgen -G "$top/selftests/unit/${1%_test}_test.*" >/dev/null
}

# What a word after "make" names must exist.
check_make_word()
{
	local dir=$1 word=$2 name

	for name in ${word#*=}; do
		case $word in
		TESTS=*) is_test "$name" ;;
		CHECKS=*) real grep -q "^check_$name()" "$top/scripts/lint.sh" ;;
		FILES=*) [ -e "$top/$name" ] ;;
		*=* | -*) ;;
		*) real grep -qE "^([a-z_-]+ )*$name( [a-z_-]+)*:" "$top/$dir/Makefile" ;;
		esac || refuse "there is no $name for 'make $word'" || return
	done
}

make()
{
	local dir=. word

	if [ "${1-}" = -C ]; then
		dir=$2
		shift 2
	fi
	for word; do
		check_make_word "$dir" "$word" || return
	done
	left_out "make: builds, installs or runs the tests, so only the names that it is given are checked"
}

run_script()
{
	if [ "${2-}" = --help ]; then
		[[ $(real "$top/$1" --help 2>&1) == Usage:* ]] || refuse "$1 has no help"
	else
		left_out "$1: installs or downloads packages, boots a guest, or is a benchmark"
	fi
}

for program in "$top"/{scripts,selftests/bench}/*.sh; do
	[ ! -x "$program" ] || eval "${program#"$top"/}() { run_script ${program#"$top"/} \"\$@\"; }"
done
