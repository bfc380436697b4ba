# SPDX-License-Identifier: GPL-2.0-only
"""The module's facts about waits, on their way through the recorder."""

import gzip
import os
import pathlib
import re
import struct
import subprocess

from harness import case, equal, folded_ms, run, says, summary
from otlp_server import OtlpServer
from pyroscope import Pyroscope
from recording import (CALLS, COMMAND, FACTS, LOCK_KINDS, RESOURCE, RESOURCES, SHARES, START, ns,
                       string)
from stage import FILE, MAPS, WAIT, Capture, play, stamped

LOCKS = """
#include <pthread.h>
pthread_mutex_t config_lock;
static pthread_cond_t ready;
struct { char pad[0x1c0]; pthread_mutex_t lock; } server = { { 1 } };
int main(void) { return pthread_cond_signal(&ready); }
"""


class Facts(Capture):
    def blocked(self, start, end, call, runnable=0, on=0, lock=0, woken_by=0, shares=(), maps=0,
                ip=0x401000):
        """The app waits. shares: (kind, milliseconds, task, level)."""
        packed = b"".join(struct.pack("QQII", ns(ms), task, SHARES.index(kind), level)
                          for kind, ms, task, level in shares)
        self.put(WAIT, "4Q4I4H4BI10QI2B3HI", START + ns(end), 1, self.app, maps, 10, 10, 0, 0,
                 168 + len(packed), 4, 0, 1, 0, 0, 0, 2, 0, START + ns(start),
                 START + ns(end - runnable), ns(end - start - runnable), ns(runnable), 0,
                 START + ns(start), woken_by, 0, on, lock, 0, CALLS.index(call),
                 LOCK_KINDS.index("futex" if lock else "none"), len(shares), 168, 24, 0,
                 tail=packed + struct.pack("Q", ip))
        self.thread(self.app, start, sleep=end - start - runnable, runnable=runnable)

    def connection(self, number, peer):
        self.put(RESOURCE, "QII", 5000 + number, RESOURCES.index("socket"), 24, tail=string(peer))
        return 5000 + number

    def program(self, maps, path, base):
        """Maps its code as the kernel would. Gives the address of each symbol, as nm has it."""
        elf = run("readelf", "-Wnl", path)[0]
        build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", elf)[1])
        code = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", elf)
        offset, addr, size = (int(number, 16) for number in code.groups())
        self.put(FILE, "3Q2q3I2H32s", maps + 1, maps, 0, 0, 0, 0, 1, 0, 96, len(build_id), build_id,
                 tail=string(os.path.abspath(path)))
        self.put(MAPS, "QI2H4Q2I", maps, 1, 24, 40, base + (addr & ~4095), base + addr + size,
                 offset & ~4095, maps + 1, 0, 0)
        return {name: base + int(value, 16)
                for value, name in re.findall(r"^(\w+) \w (\w+)$", run("nm", path)[0], re.M)}


def reasons(*files):
    stacks = folded_ms("--mode=offcpu", "--by=cause,object,culprit", *files)
    return {" ".join(stack.split(";")[:3]): round(ms, 1) for stack, ms in stacks.items()}


def count_records(path, kind):
    data = subprocess.run(["zstd", "-dc", path], capture_output=True, check=True).stdout
    at = count = 0
    while at < len(data):
        found, _, size = struct.unpack_from("HHI", data, at)
        at, count = at + size, count + (found == kind)
    return count


def client_of_a_database():
    """Two windows. In each, 50 connections to one peer, and a neighbour that is no target."""
    capture = Facts()
    capture.app = capture.task("app", 10, cgroup="/web/app", command=["app", "--key=s3cret"],
                               ppid=1, started=0)
    database, hog = capture.task("postgres", 20), capture.task("hog", 30, cgroup="/batch")
    for i in range(100):
        if i == 50:
            capture.checkpoint(1000)
        capture.blocked(20 * i, 20 * i + 20, "read", runnable=9, woken_by=database,
                        on=capture.connection(i, "tcp 10.0.0.7:5432"),
                        shares=[("cpu", 6, hog, 0), ("quota", 3, 0, 1)])
    return capture.stop(2000)


@case
def each_file_has_the_facts_of_its_waits_once():
    for name, options in ("f", []), ("raw", ["--post-unwind"]):
        play(client_of_a_database(), "--switch-output", "-o", name, *options)
        equal(len(stamped(name)), 2)
        for file in stamped(name):
            equal(reasons(file), {"[socket] tcp 10.0.0.7:5432 postgres": 550,
                                  "[cpu] /batch hog": 300, "[quota] /web [none]": 150})
            equal([p["command"] for p in summary(file)["processes"]], ["app --key=s3cret"])
    equal([count_records(stamped("f")[1], kind) for kind in (RESOURCE, FACTS, COMMAND)], [1, 1, 1])


@case
def a_command_may_come_after_its_task():
    capture = Facts()
    capture.app = capture.task("cc", 10, command=["cc", "a.c"])
    command = capture.records.pop(-2)
    equal(command[0], COMMAND)
    capture.blocked(0, 100, "sleep")
    capture.records.append(command)
    play(capture.stop(100), "-o", "f")
    equal(folded_ms("f", "--mode=offcpu", "--by=command"),
          {"cc a.c;[broken];[unknown];[sleep]": 100})


@case
def a_lock_has_the_name_of_its_variable():
    pathlib.Path("locks.c").write_text(LOCKS)
    for name, flag, base in ("pie", "-pie", 0x555555554000), ("fixed", "-no-pie", 0):
        run("cc", "-fPIE", flag, "-Wl,--build-id", "locks.c", "-o", name)
        capture = Facts()
        at = capture.program(9000, name, base)
        heap = at["_end"] + 0x10000
        locks = at["config_lock"], at["ready"] + 44, at["server"] + 0x1c0, heap
        for i, lock in enumerate(locks):
            capture.blocked(10 * i, 10 * i + 10, "futex", lock=lock, maps=9000, ip=at["main"])
        # No frame shows that the file is still mapped.
        capture.blocked(40, 50, "futex", lock=locks[0], maps=9000, ip=0x1000)
        play(capture.stop(50), "-o", "f")
        equal(reasons("f"), {f"[event] {lock} [none]": 10 for lock in
                             ("config_lock", "ready", "server+0x1c0", hex(heap), hex(locks[0]))})


@case
def mappings_that_were_left_out_are_warned_of():
    capture = Facts()
    capture.put(MAPS, "QI2H", 9000, 0, 24, 40, flags=1)
    says(play(capture.work(0, 100).stop(100), "-o", "f"), "over 2000 executable mappings")
    says(str(summary("f")["notes"]), "over 2000 executable mappings")


@case
def a_push_has_no_command_or_peer_unless_asked():
    def pushed(*options):
        server = stand_in()
        play(client_of_a_database(), "--push", server.url, "--push-protocol", protocol, *options)
        text = b"".join(gzip.decompress(request.body) for request in server.stored)
        return [word for word in (b"socket", b"s3cret", b"10.0.0.7", b"postgres") if word in text]

    for protocol, stand_in in ("pyroscope", Pyroscope), ("otlp", OtlpServer):
        equal(pushed(), [b"socket"])
        equal(pushed("--push-by", "object,culprit"), [b"socket", b"10.0.0.7", b"postgres"])
        equal(pushed("--push-by", "command"), [b"socket", b"s3cret"])
