#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Runs the commands in the README, docs/, the man pages and --help, as examples/extract.awk finds
# them. examples/programs.sh says what is run for real, and why the rest is not.

# shellcheck source=selftests/lib/ktap.sh
. "$(dirname "$0")/../lib/ktap.sh"

top=$(realpath "$selftests/..")
here=$selftests/unit/examples
PROFCTL=$(realpath "$PROFCTL")
unset DEBUGINFOD_URLS

# A recording of over two minutes, and libkprof as "make install" lays it out.
make_fixtures()
{
	fixtures=$PWD/fixtures
	mkdir -p "$fixtures"/{include/kprof,lib}
	"$top/build/mkrecording" 1 40000 100 4 >"$fixtures/recording" 2>/dev/null
	cp "$top"/uapi/*.h "$top"/ctl/lib/*kprof*.h "$fixtures/include/kprof"
	cp "$top"/ctl/build/libkprof.so* "$fixtures/lib"
	sed "s|@PREFIX@|$fixtures|; s|@LIBDIR@|$fixtures/lib|" "$top/ctl/lib/kprof.pc.in" \
		>"$fixtures/lib/kprof.pc"
	: >"$fixtures/left-out"
}

# run_example COMMAND: in a directory of its own, which holds the example programs' sources.
run_example()
{
	local dir status=0

	dir=$(mktemp -d -p "$PWD")
	cp "$top"/ctl/examples/*.c "$dir"
	cp "$dir/libkprof_consumer.c" "$dir/consumer.c"
	# shellcheck disable=SC2016
	env -C "$dir" top="$top" fixtures="$fixtures" real_path="$PATH" PROFCTL="$PROFCTL" HOME="$dir" \
		PKG_CONFIG_PATH="$fixtures/lib" PATH=/nonexistent "$BASH" -e -o pipefail -O extglob \
		-c '. "$1"; trap wait EXIT; eval "$2"' - "$here/programs.sh" "$1" >/dev/null </dev/null ||
		status=$?
	! cat "$dir/refused" 2>/dev/null && return "$status"
}

# run_examples LEAST FILE...: fails if any does, or if there are fewer than LEAST.
run_examples()
{
	local place command count=0 failed=0
	local placeholder='^(sudo )?(profctl|make)( .*)? (\[|[A-Z]{2,}( |$|\.\.\.))' outside='(^|[;&|] *|> *)/'

	need cc jq openssl pkg-config
	make_fixtures
	while IFS=$'\t' read -r place command; do
		if [[ ${command%% #*} =~ $placeholder ]]; then
			echo "$command: is a synopsis" >>"$fixtures/left-out"
			continue
		fi
		# In running text, "profctl record" is only the command's name.
		[[ ! $command =~ ^profctl\ (record|start|target|diff)$ ]] || command+=' --help'
		count=$((count + 1))
		if [[ $command =~ $outside ]] || ! run_example "$command"; then
			echo "${place#"$top"/}: failed, or uses a path outside its directory: $command"
			failed=$((failed + 1))
		fi
	done < <(awk -f "$here/extract.awk" "${@:2}" | sort -t $'\t' -k 2 -u)
	echo "$count commands"
	sort -u "$fixtures/left-out" | sed 's/^/left out: /'
	((count >= $1)) || fail "only $count commands were found"
	equal 'the number of failed commands' 0 "$failed"
}

the_readme_and_docs()
{
	run_examples 60 "$top/README.md" "$top"/docs/*.md
}

the_man_pages()
{
	run_examples 20 "$top"/ctl/man/*.1
}

the_help()
{
	local command

	"$PROFCTL" --help >profctl.help
	for command in $("$PROFCTL" --list-cmds); do
		"$PROFCTL" "$command" --help >"$command.help"
	done
	run_examples 25 ./*.help
}

a_wrong_example_is_caught()
{
	local command

	make_fixtures
	run_example 'profctl record -a -d 1 -o - | profctl report - --format folded'
	for command in 'profctl report --formt folded' 'profctl report --cgroup /nowhere' \
		'profctl record -a -F 9 -c 9' 'profctl record -d 1; sleep 1' 'profctl recrod -a' \
		'profctl status --json | jq .[' 'make test TESTS=offcpu' 'make tset' 'sudo frobnicate' \
		'scripts/absent.sh x' 'cc absent.c'; do
		! run_example "$command" &>/dev/null || fail "this passed: $command"
	done
}

run_cases the_readme_and_docs the_man_pages the_help a_wrong_example_is_caught
