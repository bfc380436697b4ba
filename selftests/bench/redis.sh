#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# In a guest: what profiling adds to redis under redis-benchmark, the recorder included.

# shellcheck source=selftests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=selftests/bench/redis_lib.sh
. "$bench/redis_lib.sh"

# overhead LOAD_ARGUMENT...
overhead()
{
	local work=(load "$@") plain

	[ "$unit" != instructions ] || work=(busy "${work[@]}")
	plain=$(mean "${work[@]}")
	calc "100 * ($(recorded '-G /redis' "${work[@]}") / $plain - 1)"
}

figure redis.overhead "$(overhead "$REQUESTS")" % '<=0.5'
# The worst case: two switches for each request.
figure redis.overhead_with_one_client "$(overhead $((REQUESTS / 3)) 1)" %
