# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034,SC2154
#
# What the tests of names on the host and in the guest share. Source it after ktap.sh.

programs=$selftests/names/build
unset DEBUGINFOD_URLS
export LC_ALL=C

# What chain.c calls its modes from, and the end of its spin mode.
below='main;outer;middle'
spinning='spin;inner;count_to'

built()
{
	[ -e "$programs/$1" ] || skip "there is no compiler for the build '$1'"
}

# folded FILE [OPTION...]: into ./folded
folded()
{
	"$PROFCTL" report "$@" --format folded -o folded 2>report.err || fail "$(<report.err)"
}

# share PERCENT REGEX [AMONG]: at least that much of the weight in ./folded, or of what is AMONG.
share()
{
	regex=$2 among=${3-.} awk -v least="$1" '$0 ~ ENVIRON["among"] {
			weight = $NF
			all += weight
			sub(/ [0-9]+$/, "")
			if ($0 ~ ENVIRON["regex"])
				part += weight
			else if (shown++ < 8)
				others = others $0 " " weight "\n"
		}
		END {
			if (all && part * 100 >= all * least)
				exit
			printf "%d of %d in /%s/, under %d%%, is /%s/\n%s", part, all,
				ENVIRON["among"], least, ENVIRON["regex"], others
			exit 1
		}' folded || exit 1
}

# count_shares FILE AMONG NAME=PERCENT...: of the samples in the function AMONG, within 3 points.
# By count, since a sample that a busy host has delayed weighs as much as hundreds of others.
count_shares()
{
	local all part

	"$PROFCTL" report "$1" --mode cpu --include "^$2\$" --format perf-script -o script
	all=$(grep -c " $2 " script)
	echo "$all samples"
	for part in "${@:3}"; do
		near "the share of ${part%=*}, in thousandths" "${part#*=}0" \
			$((1000 * $(grep -c "\\.${part%=*} " script) / all)) 30
	done
}

# Go's signal handler has a stack of its own, so the interrupted leaf's caller is not in the copy.
drop_go_handler()
{
	sed -Ei '/^go;.*;(\[go\+0x|runtime\.sig(tramp|return))/d' folded
}

build_id()
{
	readelf -n "$1" | sed -n 's/.*Build ID: //p'
}

# A map for the four copies that the jit mode runs, of which the last has no whole line.
awkward_perf_map()
{
	printf '%s\r\n' '10000000 100 overwritten' '0x10001000 0x100 with spaces in it' \
		'not a line' '10002000 100 third' '10000000 100 first'
	printf '10003000 100 hal'
}

# jit_is_named AMONG
jit_is_named()
{
	local name

	for name in first 'with spaces in it' third '\[[^;]*\]'; do
		share 10 "$below;(jit;)?$name\$" "$1"
	done
	lacks folded ';(overwritten|hal)'
}

# serve_debuginfo: exports ./served through DEBUGINFOD_URLS
serve_debuginfo()
{
	mkdir -p served
	python3 -B "$selftests/names/debuginfod.py" served >port 2>served.log &
	wait_until test -s port
	DEBUGINFOD_URLS=http://127.0.0.1:$(<port)
	export DEBUGINFOD_URLS DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
}
