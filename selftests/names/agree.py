# SPDX-License-Identifier: GPL-2.0-only
"""agree.py PERF_SCRIPT FOLDED COMM=BINARY...: do kprof and perf see the same hot functions?

Compares the share of user stacks that each of a binary's hottest functions is on. perf has no name
for a stripped function, so its start is taken from readelf.
"""
import bisect
import collections
import math
import os
import re
import subprocess
import sys

HOTTEST = 8
PERIOD_US = 1e6 / 199


def shares(stacks):
    total = sum(weight for weight, _ in stacks)
    sums = collections.Counter()
    for weight, names in stacks:
        for name in set(names):
            sums[name] += weight / total
    return sums, total


def function_starts(binary):
    frames = subprocess.check_output(["readelf", "-wN", "-wf", binary], text=True)
    return sorted(int(start, 16) for start in re.findall(r" pc=([0-9a-f]+)\.\.", frames))


def perf_stacks(text, comm, binary):
    base = os.path.basename(binary)
    starts = function_starts(binary) if base == "gzip" else None
    for head, *lines in (block.splitlines() for block in text.strip().split("\n\n")):
        if head.strip() != comm:
            continue
        names = []
        for line in lines:
            offset, name, path = re.fullmatch(r"\s*(\w+) (.*) \((.*)\)", line).groups()
            if os.path.basename(path) != base or name.endswith("@plt"):
                continue
            if name != "[unknown]":
                names.append(name)
            elif starts:
                start = starts[bisect.bisect_right(starts, int(offset, 16)) - 1]
                names.append(f"[{base}+{start:#x}]")
        yield 1, names


def kprof_stacks(text, comm):
    for line in text.splitlines():
        stack, weight = line.rsplit(" ", 1)
        if stack.startswith(comm + ";"):
            yield int(weight) / PERIOD_US, stack.split(";")


def main(script, folded, *programs):
    agreed = True
    for comm, binary in (program.split("=") for program in programs):
        theirs, n = shares(list(perf_stacks(open(script).read(), comm, os.path.realpath(binary))))
        ours, m = shares(list(kprof_stacks(open(folded).read(), comm)))
        # Four standard errors of the difference between two samplings, at its widest.
        bound = 4 * math.sqrt(0.25 / n + 0.25 / m)
        everywhere = [name for name in theirs if theirs[name] > 0.9]
        hot = [name for name, _ in theirs.most_common() if name not in everywhere][:HOTTEST]
        agreed &= len(everywhere + hot) >= 3 and bound < 0.35
        for name in everywhere + hot:
            if abs(ours[name] - theirs[name]) > bound:
                print(f"{comm}: {name} is on {ours[name]:.0%} of stacks, for perf {theirs[name]:.0%}")
                agreed = False
        print(f"{comm}: {len(everywhere + hot)} functions, {n} samples, within {bound:.0%}")
    return not agreed


sys.exit(main(*sys.argv[1:]))
