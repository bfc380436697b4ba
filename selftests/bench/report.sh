#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Runs on the host: time and memory from a recording to folded stacks, beside "perf script";
# the CPU time of the other formats beside folded's; and the time for findings and "why".
# Prints "name value unit goal" lines.

set -euo pipefail
cd "$(dirname "$0")/../.."

make -s -C selftests/unit ../../build/mkrecording >&2
profctl=${PROFCTL:-$PWD/ctl/profctl}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# measure COMMAND...: prints the seconds and megabytes of the fastest of three runs.
measure()
{
	local start

	for _ in 1 2 3; do
		start=${EPOCHREALTIME/[.,]/}
		/usr/bin/time -f %M -o "$scratch/memory" "$@" >/dev/null || return
		echo "$((${EPOCHREALTIME/[.,]/} - start)) $(<"$scratch/memory")"
	done | sort -n | awk 'NR == 1 { printf "%.3f %.0f\n", $1 / 1e6, $2 * 1024 / 1e6 }'
}

# fold SAMPLES [STACKS]: by default one distinct stack for ten samples.
fold()
{
	build/mkrecording 1 "$1" "${2:-$(($1 / 10))}" 64 2>/dev/null |
		zstd -qf -o "$scratch/kprof.data" &&
		measure "$profctl" report "$scratch/kprof.data" --format folded
}

ratio()
{
	awk "BEGIN { printf \"%.1f\", $1 / $2 }"
}

# formats NAME: for the recording that fold left. They take turns, so that noise hits all alike.
formats()
{
	local format

	for _ in 1 2 3; do
		for format in folded pprof html firefox; do
			/usr/bin/time -f "$format %U %S %M" \
				"$profctl" report "$scratch/kprof.data" --format $format 2>&1 >/dev/null
		done
	done | awk -v name="$1" '
		!($1 in time) || $2 + $3 < time[$1] { time[$1] = $2 + $3; memory[$1] = $4 }
		function row(format, goal) {
			printf "%s_%s_cpu %.1f s -\n", name, format, time[format]
			printf "%s_%s_memory %.0f MB -\n", name, format, memory[format] * 1024 / 1e6
			if (goal)
				printf "%s_%s_vs_folded %.2f times %s\n", name, format,
					time[format] / time["folded"], goal
		}
		END { row("folded"); row("pprof", "<=2"); row("html", "<=2"); row("firefox", "-") }'
}

# explain NAME OPTION...: a command's time on the two recordings. n log n grows 4.4 times.
explain()
{
	local small large

	small=$(measure "$profctl" "${@:2}" "$scratch/contention1")
	large=$(measure "$profctl" "${@:2}" "$scratch/contention4")
	echo "$1_1M_time ${small% *} s <2"
	echo "$1_1M_memory ${small#* } MB -"
	echo "$1_4M_time_growth $(ratio "${large% *}" "${small% *}") times <=4.4"
}

for millions in 1 4; do
	python3 -B selftests/bench/contention.py ${millions}000000 "$scratch/contention$millions"
done
explain findings report
explain why why
explain why_filtered why --tid 103
explain critical_path why --critical-path
rm "$scratch"/contention*

million=$(fold 1000000)
echo "report_1M_time ${million% *} s <1"
echo "report_1M_memory ${million#* } MB <200"
text=$(measure "$profctl" report "$scratch/kprof.data")
echo "findings_1M_100k_stacks_time ${text% *} s <2"
for stacks in 100000 1000000; do
	larger=$(fold 10000000 $stacks)
	name=report_10M_$((stacks / 1000))k_stacks
	echo "${name}_time_growth $(ratio "${larger% *}" "${million% *}") times <=$((stacks > 100000 ? 11 : 10))"
	echo "${name}_memory_growth $(ratio "${larger#* }" "${million#* }") times <=10"
	formats "$name"
done

# perf gets stacks as deep as the generated ones, but only one of them.
"${CC:-cc}" -O0 -x c -o "$scratch/spin" - <<'END'
#include <signal.h>
#include <unistd.h>
static void descend(int depth) { if (depth) descend(depth - 1); for (;;) continue; }
int main(void) { signal(SIGALRM, _exit); alarm(15); descend(20); }
END
perf record -q -g -e cpu-clock -F 25000 -m 16M -o "$scratch/perf.data" -- "$scratch/spin" >&2 || true
samples=$(perf script -G -F tid -i "$scratch/perf.data" | wc -l) || samples=0
if [ "$samples" = 0 ]; then
	echo "report.sh: perf cannot record here, so there is no ratio to it" >&2
	exit
fi
theirs=$(measure perf script -i "$scratch/perf.data")
ours=$(fold "$samples")
echo "report_vs_perf_script $(ratio "${theirs% *}" "${ours% *}") times >=10"
