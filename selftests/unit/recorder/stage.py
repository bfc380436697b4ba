# SPDX-License-Identifier: GPL-2.0-only
"""Raw captures, the program that plays them through the recorder, and disks that misbehave."""

import ctypes
import errno
import glob
import os
import pathlib
import re
import signal
import struct
import subprocess
import threading
import time

from harness import SELFTESTS, TIMEOUT, Skip, equal, says, summary
from recording import CHECKPOINT, HEADER, START, STATES, Recording, ns, string

SAMPLE, WAIT, MAPS, FILE, FORGET = 3, 4, 11, 12, 13
PRIVATE = 0x10
LIBC = ctypes.CDLL(None, use_errno=True)
# An ExitStack for the case that is running.
cleanup = None


class Capture(Recording):
    """What /dev/kprof would give. Times are milliseconds from the start."""

    def __init__(self, flags=0):
        super().__init__(flags=PRIVATE | flags)
        header = bytearray(self.records[0])
        assert header[0] == HEADER
        struct.pack_into("q", header, 48, time.time_ns() - START)
        self.records = [bytes(header)]
        self.app = self.task("app", 10, cgroup="/web")

    def trace(self, kind, task, time, numbers, state="running", maps=0, copy=b""):
        """Its stack is one frame, with the copy if there is one."""
        tid, regs = self.tids[task], [0x7000, 0, 0] if copy else []
        self.put(kind, f"4Q4I4H4BI{len(numbers) + 1 + len(regs)}Q", START + ns(time), 1, task, maps,
                 tid, tid, 0, len(copy), 72 + 8 * len(numbers), 4, 0, 1, len(regs), 0, 0,
                 STATES.index(state), 0, *numbers, 0x401000, *regs, tail=copy)

    def sample(self, task, time, ms, **trace):
        self.trace(SAMPLE, task, time, [ns(ms), 0, 0, 0], **trace)

    def mapped(self, number, path):
        """Gives the ID of a MAPS with this file, whose own ID is one less."""
        maps = 10**7 + 2 * number
        self.put(FILE, "3Q2q3I2H32s", maps - 1, number, 4096, 0, 0, 0, 1, 0, 96, 0, b"",
                 tail=string(path))
        self.put(MAPS, "QI2H4Q2I", maps, 1, 24, 40, 0x400000, 0x402000, 0, maps - 1, 0, 0)
        return maps

    def work(self, start, end, noise=0):
        """In every 10 ms the app runs for 4, sleeps for 5 and is runnable for 1."""
        for at in range(start, end, 10):
            self.sample(self.app, at + 10, 4, copy=os.urandom(noise))
            self.trace(WAIT, self.app, at + 10,
                       [START + ns(at + 4), START + ns(at + 9), ns(5), ns(1), 0], state="sleep")
            self.thread(self.app, at, running=4, sleep=5, runnable=1)
        return self

    def stop(self, time, **stats):
        """The final checkpoint."""
        self.checkpoint(time, **stats)
        self.records[-1] = struct.pack("HH", CHECKPOINT, 1) + self.records[-1][4:]
        return self


def endless(noise=0):
    """The app works for longer than a case takes, and the capture goes on after that."""
    return Capture().work(0, 60000, noise).stop(1000 * TIMEOUT)


def in_windows(count, ms):
    """A checkpoint after each, so that the windows do not depend on the machine's speed."""
    capture = Capture()
    for end in range(ms, count * ms, ms):
        capture.work(end - ms, end).checkpoint(end)
    return capture.work((count - 1) * ms, count * ms).stop(count * ms)


def wait_until(condition, what=lambda: ""):
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out: {what()}"
        time.sleep(0.02)
    return result


class Player:
    """The recorder, running."""

    def __init__(self, capture, *args, skip_ms=0, prefix=(), stdout=None, **variables):
        env = {**os.environ, "PLAYER_SKIP_NS": str(ns(skip_ms)),
               **{name: str(value) for name, value in variables.items()}}
        with open("player.err", "wb") as err:
            self.process = subprocess.Popen(
                [*prefix, SELFTESTS / "../build/player", *args, "--", capture.save("capture")],
                stderr=err, stdout=stdout, env=env, start_new_session=True)
        cleanup.callback(self.process.kill)

    def said(self):
        return pathlib.Path("player.err").read_text()

    def awaits(self, pattern, times=1):
        """Waits until it has said this so many times, and gives the last match."""
        def matches():
            ended = self.process.poll() is not None
            found = re.findall(pattern, self.said())
            assert len(found) >= times or not ended, f"it ended without {pattern!r}:\n{self.said()}"
            return found[times - 1:]

        return wait_until(matches, self.said)[0]

    def signal(self, number):
        """To all of its processes, as a terminal or systemd does."""
        self.awaits("playing")
        os.killpg(self.process.pid, number)
        return self

    def ends(self, status=0, *patterns):
        equal((self.process.wait(TIMEOUT), self.said()), (status, self.said()))
        says(self.said(), *patterns)
        return self.said()

    def stops(self, status=0, *patterns):
        return self.signal(signal.SIGTERM).ends(status, *patterns)


def play(capture, *args, **options):
    """Plays all of it at once, and gives what the recorder said."""
    return Player(capture, *args, PLAYER_AT_ONCE=1, **options).ends()


def stamped(path="f"):
    return sorted(glob.glob(path + "." + "[0-9]" * 16))


def holds_all_the_work(*files):
    """The files are whole, and have each 10 ms from the start on once. Gives their length."""
    report = summary(*files)
    slices = report["duration_ns"] // ns(10)
    equal((report["cut"], report["cpu_samples"], report["offcpu_samples"]), (False, slices, slices))
    equal(sum(thread["wall_ns"] for thread in report["threads"]), slices * ns(10))
    return report["duration_ns"] / 1e6


def mount(kind, options):
    """On the directory "disk"."""
    os.mkdir("disk")
    if LIBC.mount(b"test", b"disk", kind.encode(), 0, options.encode()):
        raise Skip(f"may not mount {kind}: {os.strerror(ctypes.get_errno())}")
    cleanup.callback(LIBC.umount2, os.path.abspath("disk").encode(), 2)


def fill_disk():
    with open("disk/filler", "ab", buffering=0) as filler:
        try:
            while filler.write(bytes(4096)):
                pass
        except OSError as error:
            equal(error.errno, errno.ENOSPC)


class HangingDisk:
    """A FUSE file system that discards what is written, until hang() is called.

    From then on it reads requests and never answers, so their senders cannot even be killed.
    """

    LOOKUP, GETATTR, RENAME, WRITE, FLUSH, INIT, CREATE = 1, 3, 12, 16, 25, 26, 35

    def __init__(self):
        try:
            self.device = os.open("/dev/fuse", os.O_RDWR)
        except OSError as error:
            raise Skip(f"needs /dev/fuse: {error.strerror}") from error
        mount("fuse", f"fd={self.device},rootmode=40000,user_id=0,group_id=0")
        # A forced unmount fails the requests that still wait.
        cleanup.callback(LIBC.umount2, os.path.abspath("disk").encode(), 1)
        self.hung = self.deaf = False
        threading.Thread(target=self.serve, daemon=True).start()

    def hang(self):
        self.hung = True

    def stop_reading(self):
        """As if its server were stopped: who waits for it can be killed."""
        self.deaf = True
        os.stat("disk")

    def answer(self, opcode, node, body):
        def attributes(number):
            mode = 0o40700 if number == 1 else 0o100600
            return struct.pack("6Q10I", number, *[0] * 8, mode, 1, *[0] * 5)

        if opcode == self.INIT:
            return 0, struct.pack("4I2HI", 7, 22, 0, 0, 0, 0, 65536)
        if opcode == self.GETATTR:
            return 0, bytes(16) + attributes(node)
        if opcode == self.CREATE:
            return 0, struct.pack("Q", 2) + bytes(32) + attributes(2) + bytes(16)
        if opcode == self.WRITE:
            return 0, body[16:20] + bytes(4)
        if opcode == self.FLUSH:
            return 0, b""
        return errno.ENOENT if opcode in (self.LOOKUP, self.RENAME) else errno.ENOSYS, b""

    def serve(self):
        try:
            while request := os.read(self.device, 1 << 18):
                _, opcode, unique, node = struct.unpack_from("IIQQ", request)
                error, body = self.answer(opcode, node, request[40:])
                if not self.hung:
                    os.write(self.device, struct.pack("IiQ", 16 + len(body), -error, unique) + body)
                if self.deaf and opcode == self.GETATTR:
                    return
        except OSError:
            os.close(self.device)
