#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Runs on the host: the CPU time that the recorder takes for each second of a stream from 256 CPUs,
# at 600 records a second each, with stacks of 69 frames and no frame pointers.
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

# cpu_time SECONDS: of all threads and helpers, for so much of the stream; the least of three runs.
cpu_time()
{
	for _ in 1 2 3; do
		/usr/bin/time -f '%U %S' -o "$scratch/time" \
			build/replay -o "$scratch/kprof.data" "$scratch/raw" $(($1 * RATE)) 2>/dev/null || return
		awk '{ print $1 + $2 }' "$scratch/time"
	done | sort -n | sed -n 1p
}

wander | "${CC:-cc}" -O2 -fomit-frame-pointer -fno-inline -x c -o "$scratch/wander" -
# The sampler copies to the end of the stack's mapping, so keep that near to where the module stops.
setarch -R env -i build/sampler "$scratch/raw" "$scratch/wander" >/dev/null
first=$(cpu_time 1)
all=$(cpu_time $((1 + SECONDS_TIMED)))

ctl/profctl report "$scratch/kprof.data" --format json |
	jq -e ".samples == $(((1 + SECONDS_TIMED) * RATE)) and .whole_stacks >= 0.99 * .samples" >/dev/null || {
	echo "replay.sh: samples are missing, or their stacks are not whole" >&2
	exit 1
}
ctl/profctl report "$scratch/kprof.data" --format folded |
	awk -F';' 'NF == 70 { n++ } END { printf "replay.stacks_of_69_frames %d distinct -\n", n }'
awk "BEGIN { printf \"replay.256_cpus %.2f CPUs <=1\n\", ($all - $first) / $SECONDS_TIMED }"
