#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Runs on the host: the CPU time that the recorder takes for each second of a stream from 256 CPUs,
# at 600 records a second each, with stacks of 69 frames and no frame pointers; and how much
# faster it goes on two threads.
# Prints "name value unit goal" lines.

set -euo pipefail
cd "$(dirname "$0")/../.."

make -s -C selftests/unit ../../build/{replay,sampler} ctl >&2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

RATE=$((256 * 600))
SECONDS_TIMED=5

# A program that works for 5 s at the end of one path after another, picked at random from 4,096.
# Each is 64 calls deep, through 64 functions with frames of several sizes, and forks at every fifth.
wander()
{
	cat <<-END
		#include <signal.h>
		#include <stdlib.h>
		#include <unistd.h>
		typedef unsigned long word;
		word (*steps[64])(word turns, word state, int depth);
		word work(word state) { for (volatile int i = 0; i < 20000; i++) state++; return state; }
	END
	for n in {0..63}; do
		cat <<-END
			word step$n(word turns, word state, int depth)
			{
				volatile word locals[$((1 + n % 7))] = { state };
				if (depth == 64) return work(state) + locals[0];
				if (depth % 5 == 0) state += (turns & 1) << 40, turns >>= 1;
				state = state * 6364136223846793005 + $n;
				return steps[state >> 58](turns, state, depth + 1) * turns + depth + state;
			}
		END
	done
	cat <<-END
		word (*steps[64])(word, word, int) = { $(printf 'step%d, ' {0..63}) };
		void end(int signal) { _exit(0); }
		int main(void) { signal(SIGALRM, end); alarm(5); for (;;) steps[0](random() % 4096, 1, 1); }
	END
}

# least FORMAT SECONDS THREADS: of the sum that time(1) prints for so much of the stream, in three runs.
least()
{
	for _ in 1 2 3; do
		/usr/bin/time -f "$1" -o "$scratch/time" \
			build/replay -o "$scratch/kprof.data" "$scratch/raw" $(($2 * RATE)) "$3" \
			2>/dev/null || return
		awk '{ print $1 + $2 }' "$scratch/time"
	done | sort -n | sed -n 1p
}

# per_second FORMAT THREADS: without what the first second takes.
per_second()
{
	local first all

	first=$(least "$1" 1 "$2")
	all=$(least "$1" $((1 + SECONDS_TIMED)) "$2")
	ctl/profctl report "$scratch/kprof.data" --format json |
		jq -e ".samples == $(((1 + SECONDS_TIMED) * RATE)) and .whole_stacks >= 0.99 * .samples" \
			>/dev/null || {
		echo "replay.sh: samples are missing, or their stacks are not whole" >&2
		return 1
	}
	awk "BEGIN { print ($all - $first) / $SECONDS_TIMED }"
}

wander | "${CC:-cc}" -O2 -fomit-frame-pointer -fno-inline -x c -o "$scratch/wander" -
# The sampler copies to the end of the stack's mapping, so keep that near to where the module stops.
setarch -R env -i build/sampler "$scratch/raw" "$scratch/wander" >/dev/null
cpus=$(per_second '%U %S' 1)
one=$(per_second %e 1)
two=$(per_second %e 2)

ctl/profctl report "$scratch/kprof.data" --format folded |
	awk -F';' 'NF == 70 { n++ } END { printf "replay.stacks_of_69_frames %d distinct -\n", n }'
printf 'replay.256_cpus %.2f CPUs <=1\n' "$cpus"
awk "BEGIN { printf \"replay.two_threads_to_one %.2f times >=1.7\n\", $one / $two }"
