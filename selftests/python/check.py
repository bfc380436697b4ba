# SPDX-License-Identifier: GPL-2.0-only
"""check.py MODE FOLDED [ANSWER]: holds a report against what shop.py did, or says that it did."""

import os
import re
import sys

MARKS = ("[broken]", "[truncated]")


def read_folded(path):
    with open(path, encoding="utf-8") as file:
        for line in file:
            stack, weight = line.rsplit(" ", 1)
            yield stack.split(";")[1:], int(weight)


def require(condition, message):
    print(message)
    if not condition:
        sys.exit("which is wrong")


def require_whole(stacks):
    total = sum(weight for _, weight in stacks)
    whole = sum(weight for frames, weight in stacks if frames[0] not in MARKS)
    require(total and whole >= 0.99 * total, f"{whole} of {total} is whole")


def parked(stacks, answer):
    """The report has --lines. In the deep stack, the outer frames leave their room to others."""
    with open(answer, encoding="utf-8") as file:
        threads = [line.rstrip("\n").split("\t") for line in file if "\t" in line]
    require(len(threads) == 5, f"{len(threads)} threads are parked")
    for name, stack in threads:
        wanted = [frame.split(" ") for frame in stack.split(";")]
        wanted = [f"{function} ({os.path.basename(place)})" for function, place in wanted]
        functions = {frame.split(" ")[0] for frame in wanted}
        for frames, _ in stacks:
            found = [f for f in frames if ".py:" in f or f in functions]
            if name == "deep" and len(found) == len(wanted):
                found = [w if w.startswith(f + " ") else f for f, w in zip(found[:4], wanted)] + found[4:]
            if found == wanted and frames[0] not in MARKS:
                break
        else:
            sys.exit(f"no whole stack of {name} is {wanted[:20]}")
        print(f"{name} has its {len(wanted)} frames")
    # sorted() is written in C, and is what calls its key.
    for frames, _ in stacks:
        for caller, callee in zip(frames, frames[1:]):
            if caller.startswith("Basket.price ") and callee.startswith("Basket.price.<"):
                sys.exit(f"the native frames are missing in {frames}")


def shares(stacks, answer):
    with open(answer, encoding="utf-8") as file:
        light, heavy = map(int, file.readline().split())
    got = [sum(w for frames, w in stacks if name in frames) for name in ("light", "heavy")]
    share, right = 100 * got[1] / sum(got), 100 * heavy / (light + heavy)
    require(abs(share - right) <= 3, f"heavy() has {share:.1f}%, for {right:.1f}%")
    require_whole([s for s in stacks if any("_PyEval_EvalFrameDefault" in f for f in s[0])])


def churn(stacks, _):
    made = re.compile(r"(outer|middle|source|inner)_\d{8}$")
    possible = re.compile(
        r"<module> churn (until |<module> |outer_(\d+) "
        r"(inner_\2 |middle_\2 (inner_\2 |source_\2 (inner_\2 )?)?)?)?$"
    )
    numbers, seen = set(), []
    for frames, weight in stacks:
        ours = [f for f in frames if made.match(f) or f in ("<module>", "churn", "until")]
        if any(made.match(f) for f in ours):
            numbers.add(ours[-1][-8:])
            if "[unknown]" in frames or not possible.match(" ".join(ours) + " "):
                sys.exit(f"impossible: {';'.join(frames)}")
        if "churn" in ours or frames[0] in MARKS:
            seen.append((frames, weight))
    require(len(numbers) >= 10, f"the functions of {len(numbers)} rounds were seen")
    require_whole(seen)


globals()[sys.argv[1]](list(read_folded(sys.argv[2])), sys.argv[-1])
