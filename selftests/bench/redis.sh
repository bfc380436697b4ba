#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# In a guest: what profiling adds to redis under redis-benchmark, the recorder included.

# shellcheck source=selftests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=selftests/bench/redis_lib.sh
. "$bench/redis_lib.sh"

plain=$(timed load)
figure redis.overhead "100 * ($(recorded '-G /redis' load) / $plain - 1)" % '<=2'
# The worst case: two switches for each request.
plain=$(timed load $((REQUESTS / 2)) 1)
figure redis.overhead_with_one_client \
	"100 * ($(recorded '-G /redis' load $((REQUESTS / 2)) 1) / $plain - 1)" %
