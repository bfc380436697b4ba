# SPDX-License-Identifier: GPL-2.0-only
"""Cases, checks, and ways to run profctl."""

import collections
import json
import os
import pathlib
import re
import subprocess

SELFTESTS = pathlib.Path(__file__).resolve().parents[2]
TIMEOUT = 120
CASES = []


class Skip(Exception):
    pass


def case(function):
    CASES.append(function)
    return function


def equal(got, want):
    assert got == want, f"\n got {got!r}\nwant {want!r}"


def says(text, *patterns):
    """Each pattern is in the text, wherever its lines were wrapped."""
    for pattern in patterns:
        assert re.search(pattern, re.sub(r"\s+", " ", text)), f"no {pattern!r} in:\n{text}"


def run(*command, status=0, stdin=b""):
    """Returns standard output and standard error, which must be UTF-8."""
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=TIMEOUT, check=False)
    assert done.returncode == status, f"{command}: status {done.returncode}: {done.stderr}"
    return done.stdout.decode(), done.stderr.decode()


def profctl(*args, **options):
    return run(os.environ["PROFCTL"], *args, **options)


def report(*args):
    return profctl("report", *args)[0]


def refused(status, pattern, *args):
    """profctl fails with one line that matches, and no report."""
    out, err = profctl(*args, status=status)
    equal((out, err.count("\n")), ("", 1))
    says(err, pattern)


def folded(*args):
    """Stack to count."""
    stacks = collections.Counter()
    for line in report("--format", "folded", *args).split("\n")[:-1]:
        stack, count = line.rsplit(" ", 1)
        stacks[stack] += int(count)
    return dict(stacks)


def folded_ms(*args):
    return {stack: count / 1000 for stack, count in folded(*args).items()}


def total_ms(*args):
    return sum(folded(*args).values()) / 1000


def summary(*args):
    return json.loads(report("--format", "json", *args))


def threads_ms(*args):
    """Name to running, runnable and blocked time, which must add up to the wall time."""
    result = {}
    for thread in summary(*args)["threads"]:
        times = [thread[state + "_ns"] for state in ("running", "runnable", "blocked")]
        equal(sum(times), thread["wall_ns"])
        result[thread["comm"]] = tuple(ns / 1e6 for ns in times)
    return result
