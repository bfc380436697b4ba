# SPDX-License-Identifier: GPL-2.0-only
"""Windows to push, and a program that pushes them. The cases mostly wait, so they all run at once."""

import concurrent.futures
import itertools
import json
import pathlib
import re
import select
import struct
import subprocess
import time
import traceback

from fleet import fleet

BUILD = pathlib.Path(__file__).resolve().parents[3] / "build"
TIMEOUT = 120
CASES = []
numbers = itertools.count()


def case(function):
    CASES.append(function)


def equal(got, want):
    assert got == want, f"{got!r} is not {want!r}"


def wait_until(condition):
    end = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.05)


def run(*command, **options):
    return subprocess.run(command, capture_output=True, check=True, timeout=TIMEOUT, **options)


def save(data):
    path = pathlib.Path(f"file{next(numbers)}")
    path.write_bytes(data)
    return path


def starting_at(unix_ns, recording):
    data = bytearray(recording)
    # kprof_header's window_start, and after it realtime_offset.
    struct.pack_into("q", data, 48, unix_ns - struct.unpack_from("Q", data, 40)[0])
    return data


class Window:
    """A made-up recording that ended "age" seconds ago, and the sums that its maker gave.

    Each 4 threads are a process, and 4 processes are in a unit, a container and 2 other cgroups.
    """

    def __init__(self, samples=400, stacks=50, threads=4, age=0):
        made = run(f"{BUILD}/mkrecording", "1", str(samples), str(stacks), str(threads))
        sums = json.loads(made.stderr)
        self.cpu = sums["running_ns"]
        self.wall = self.cpu + sums["runnable_ns"] + sums["blocked_ns"]
        self.until = time.time_ns() - age * 10**9
        self.start = self.until - sums["duration_ns"]
        self.path = save(starting_at(self.start, made.stdout))


class Fleet:
    """A window that has just ended, with fleet.py's containers and units."""

    def __init__(self):
        self.wall = 900 * 10**6
        self.path = save(starting_at(time.time_ns() - 10**8, b"".join(fleet().records)))


class Pusher:
    def __init__(self, url, *options, program="pusher"):
        self.log = save(b"")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [f"{BUILD}/{program}", "--push", url, *options], text=True, env={},
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)

    def give(self, *windows):
        for window in windows:
            print(window.path, file=self.process.stdin, flush=True)
            assert select.select([self.process.stdout], [], [], TIMEOUT)[0], "it took no window"
            equal(self.process.stdout.readline(), f"{window.path}\n")
        return self

    def delivers(self, server, *windows):
        """The end gives the server only seconds, which a busy host may not keep to."""
        def missing():
            return sum(w.wall for w in windows) - sum(r.wall for r in server.stored[before:])

        before = len(server.stored)
        self.give(*windows)
        wait_until(lambda: missing() <= 0 or self.said("."))
        return self

    def said(self, pattern):
        return re.search(pattern, self.log.read_text())

    def ends(self, status, *patterns):
        """It must not sit out a request, which times out after 30 s."""
        try:
            self.process.communicate(timeout=25)
        finally:
            self.process.kill()
        log = self.log.read_text()
        assert self.process.returncode == status, f"status {self.process.returncode}: {log}"
        assert all(map(self.said, patterns)) if patterns else not log, f"{patterns} in: {log}"
        return log


def main():
    failed = False
    print(f"TAP version 13\n1..{len(CASES)}")
    with concurrent.futures.ThreadPoolExecutor(len(CASES)) as pool:
        for number, (function, job) in enumerate([(f, pool.submit(f)) for f in CASES], 1):
            if job.exception():
                failed = True
                for line in "".join(traceback.format_exception(job.exception())).splitlines():
                    print("#", line)
            print("not ok" if job.exception() else "ok", number, function.__name__, flush=True)
    return failed
