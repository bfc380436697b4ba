# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034,SC2154
#
# What the tests of Go on the host and in the guest share. Source it after ktap.sh.

# shellcheck source=selftests/names/common.sh
. "$selftests/names/common.sh"

programs=$selftests/go/build/default
[ -z "${KPROF_GO-}" ] || programs=$selftests/go/build/$("$KPROF_GO" env GOVERSION)

whole='^[^;]*;[^[]'
from_main='runtime\.goexit;runtime\.main;main\.main'
into_c="$from_main;[^;]*;main\\.throughC;main\\._Cfunc_c_outer;runtime\\.cgocall;runtime\\.asmcgocall"
into_c+=';(_cgo_[^;]*;)?c_outer'
into_go='c_calls_go;backInGo;crosscall2;runtime\.cgocallback;.*;main\.backInGo;main\.mix'

# agrees_with_go RECORDING PERCENT: that much of the time in mix() has a stack that the program
# printed to ./witnessed, and the rest is marked as not whole. Go prints no C and no assembly.
agrees_with_go()
{
	folded "$1" --lines --by none
	awk -v least="$2" 'function only_go(stack,  frames, n, i, text) {
			n = split(stack, frames, ";")
			for (i = 1; i <= n; i++)
				if (frames[i] ~ /\.go:[0-9]+\)$/)
					text = text ";" frames[i]
			return text
		}
		FILENAME == "witnessed" { known[only_go($0)]; next }
		sub(/;main\.mix \(main\.go:[0-9]+\) /, "\t") {
			split($0, parts, "\t")
			all += parts[2]
			if (only_go(parts[1]) in known)
				same += parts[2]
			else if (parts[1] !~ /(^|;)\[(broken|truncated)\]/)
				wrong = wrong $0 "\n"
		}
		END {
			printf "%d of %d in mix() agree with Go\n%s", same, all, wrong
			exit wrong != "" || !all || same * 100 < all * least
		}' witnessed folded || fail "Go has:"$'\n'"$(<witnessed)"
}
