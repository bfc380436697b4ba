# SPDX-License-Identifier: GPL-2.0-only
"""Writes resolved recordings with no code of kprof's. Times are milliseconds from the start."""

import os
import struct

HEADER, LOST, THREAD, CHECKPOINT, TASK, CGROUP = 1, 6, 7, 8, 9, 10
RESOURCE, COMMAND = 14, 15
INFO, OBJECT, FRAME, NAME, STACK, HIT, STALL, WAKE, THROTTLE, NOTE, FACTS = range(256, 267)
POD = 267
CALLS = """unknown none other read write sync accept connect file_lock poll futex sleep child signal
    ipc""".split()
LOCK_KINDS = ["none", "futex", "mutex", "rwlock", "pi", "kernel"]
RESOURCES = ["file", "disk", "socket", "pipe", "terminal", "device", "anon"]
SHARES = [None, "cpu", "quota", "wakeup"]
COUNTERS = """memory_high memory_max oom oom_kill refaults cpu_some_ns cpu_full_ns memory_some_ns
    memory_full_ns io_some_ns io_full_ns""".split()
# The rec.flags of a wait, and of a sample.
SAMPLED, OPEN, MEMSTALL, BY_IRQ = 1, 2, 4, 8
RECLAIM = 1
STATES = ["running", "runnable", "sleep", "io", "uninterruptible", "stopped"]
STATS = """samples waits lost_records lost_cpu_ns lost_wait_ns threads threads_missed totals_missed
    names_missed stacks_missed stacks_contended copies_skipped thresh_max_ns cpus_failed unread_bytes
    table_bytes wakers_skipped lacks module_ns reader_ns slowed_ns max_overhead online_cpus slowdown
    slowdown_max overrun_ns reserved""".split()
EVENT_STATS = ["count", "enabled_ns", "running_ns", "overflows", "samples", "throttles"]
# Type, flags and config.
EVENTS = {
    "cpu-clock": (1, 8, 0),
    "task-clock": (1, 8, 1),
    "page-faults": (1, 0, 2),
    "cycles:u": (0, 4, 0),
}
MARKERS = {"[truncated]": 1, "[broken]": 2, "[kernel]": 3, "[swapped]": 4}
GAPS = ["unknown", "depth", "short copy", "large stack", "no copy", "no rule", "bad rule",
        "no file", "generated", "missed"]
USER, WHOLE, IN_IRQ, COPIED = 1, 2, 4, 8
NO_OFF_CPU, NO_KERNEL = 0x1, 0x400
START = 10**12
BUILD_ID = bytes(range(20))


def ns(ms):
    return round(ms * 10**6)


def string(text):
    return os.fsencode(text) + b"\0"


class Recording:
    def __init__(self, events=("cpu-clock",), since=0, capture=1, flags=0, versions=(1, 1),
                 depth=512, copy=0, call_graph=0):
        self.records = []
        self.since = since
        self.ids = {kind: {} for kind in (CGROUP, OBJECT, FRAME, STACK, RESOURCE, COMMAND, FACTS)}
        self.tids = {0: 0}
        packed = b"".join(struct.pack("IIQQ", *EVENTS[name], 100) for name in events)
        self.put(HEADER, "8sIIQQQqQQIIIIIIHHI32s40s72s72s192s", b"KPROFILE", versions[0], 131072,
                 capture, START, START + ns(since), 17 * 10**17, ns(10), 0, flags, 65536, 4, depth,
                 copy, 1000, 62, call_graph, len(events), b"default", b"a-boot", b"6.1.0",
                 b"example", packed)
        self.put(INFO, "II", versions[1], 0)

    def put(self, kind, layout, *fields, tail=b"", flags=0):
        body = struct.pack("=" + layout, *fields) + tail
        body += bytes(-len(body) % 8)
        self.records.append(struct.pack("HHI", kind, flags, 8 + len(body)) + body)

    def save(self, path="kprof.data"):
        with open(path, "wb") as file:
            file.write(b"".join(self.records))
        return path

    def intern(self, kind, key):
        """The key's ID, and whether it is new."""
        ids = self.ids[kind]
        return (ids[key], False) if key in ids else (ids.setdefault(key, len(ids) + 1), True)

    def task(self, comm, tid, pid=None, process=None, cgroup="/", born=0, kernel=False,
             command=None, ppid=0, started=None):
        """command is a list of arguments. Without the last three, the record is of format 1."""
        group, new = self.intern(CGROUP, cgroup)
        if new:
            self.put(CGROUP, "QQII", group, group, 32, 0, tail=string(cgroup))
        task = 1000 + len(self.tids)
        self.tids[task] = tid
        tail = b""
        if command or ppid or started is not None:
            tail = struct.pack("QQII", self.command(command) if command else 0,
                               0 if started is None else START + ns(started), ppid, 0)
        self.put(TASK, "QQQQQIIII16s16s", task, group, group, born, 0, pid or tid, tid, 0, 0,
                 string(comm), string(comm if process is None else process), flags=kernel,
                 tail=tail)
        return task

    def pod(self, cgroup, namespace, name, container):
        """Before the cgroup's first task."""
        texts = [string(text) for text in (cgroup, namespace, name, container)]
        self.put(POD, "IIII", *(24 + len(b"".join(texts[:i])) for i in range(4)),
                 tail=b"".join(texts))

    def command(self, args):
        number, new = self.intern(COMMAND, tuple(args))
        if new:
            text = b"".join(map(string, args))
            self.put(COMMAND, "QII", 10**6 + number, 24, len(text), tail=text)
        return 10**6 + number

    def resource(self, kind, name, inbound=False):
        number, new = self.intern(RESOURCE, (kind, name, inbound))
        if new:
            self.put(RESOURCE, "QII", 2 * 10**6 + number, RESOURCES.index(kind), 24 if name else 0,
                     tail=string(name) if name else b"", flags=inbound)
        return 2 * 10**6 + number

    def facts(self, call, on=None, lock=0, kind=None, symbol="", owner=0, woken_by=0):
        """For wait(). on is resource()'s arguments; owner and woken_by are tasks."""
        lock = lock or (0x404000 if symbol else 0)
        kind = kind or ("futex" if call == "futex" else "none")
        key = (woken_by, owner, self.resource(*on) if on else 0, lock, CALLS.index(call),
               LOCK_KINDS.index(kind))
        number, new = self.intern(FACTS, (key, symbol))
        if new:
            self.put(FACTS, "IIQQQQBBHI", number, 0, *key, 0, 56 if symbol else 0,
                     tail=string(symbol) if symbol else b"")
        return number

    def object(self, path, kind=0, runtime=0):
        number, new = self.intern(OBJECT, path)
        if new and runtime:
            self.put(OBJECT, "IHH32sIIII", number, kind, 0, b"", 64, 0, runtime, 0,
                     tail=string(path))
        elif new:
            self.put(OBJECT, "IHH32sII", number, kind, len(BUILD_ID), BUILD_ID, 56, 0,
                     tail=string(path))
        return number

    def name(self, frame, functions, start=0):
        """functions: (name, file, line), the innermost first."""
        table, strings = b"", b""
        for name, file, line in functions:
            at = 32 + 16 * len(functions) + len(strings)
            table += struct.pack("IIII", at, at + len(string(name)), line, 0)
            strings += string(name) + string(file)
        self.put(NAME, "IIQII", frame, len(functions), start, 32, 16, tail=table + strings)

    def frame(self, key):
        """A marker, (marker, gap), a function (k_* is the kernel's), or (path, kind, offset)."""
        number, new = self.intern(FRAME, key)
        if new and key in MARKERS:
            self.put(FRAME, "IIQII", number, 0, 0, MARKERS[key], 0)
        elif new and isinstance(key, tuple) and key[0] in MARKERS:
            self.put(FRAME, "IIQII", number, 0, GAPS.index(key[1]), MARKERS[key[0]], 0)
        elif new and isinstance(key, tuple):
            self.put(FRAME, "IIQII", number, self.object(*key[:2]), key[2], 0, 0)
        elif new:
            where = self.object("kernel", 2) if key[:2] == "k_" else self.object("/absent/app")
            self.put(FRAME, "IIQII", number, where, 16 * number, 0, 0)
            self.name(number, [(key, "", 0)])
        return number

    def stack(self, frames):
        """Root first, as a list or as words."""
        caller = 0
        for key in frames.split() if isinstance(frames, str) else frames:
            frame = self.frame(key)
            number, new = self.intern(STACK, (caller, frame))
            if new:
                self.put(STACK, "IIII", number, caller, frame, 0)
            caller = number
        return caller

    def site(self, kind, task, frames, time, numbers, cpu=0, policy=0, event=0, state="running",
             flags=USER | WHOLE, marks=0, tail=b""):
        """marks are the record's own flags, such as OPEN."""
        stack = frames if isinstance(frames, int) else self.stack(frames)
        self.put(kind, f"QQIIBBBBI{len(numbers)}Q", START + ns(time), task, stack, cpu, policy,
                 event, STATES.index(state), flags, self.tids.get(task, 1), *numbers,
                 flags=marks, tail=tail)

    def hit(self, task, frames, time, period, access=(), **site):
        self.site(HIT, task, frames, time, [period, *access], **site)

    def run(self, task, frames, start, end, **site):
        for time in range(start, end, 10):
            self.hit(task, frames, time + 5, ns(10), **site)

    def wait(self, task, frames, start, woken, end, state="sleep", waker=0, weights=None, facts=0,
             shares=(), began=None, **site):
        """shares: ("cpu", fraction, task), ("quota", fraction, level) or ("wakeup", fraction)."""
        weights = weights or (woken - start, end - woken)
        numbers = [*map(ns, (end - start, end - woken, *weights)), waker]
        tail = b""
        if facts or shares or began is not None:
            tail = struct.pack("QIIII", 0 if began is None else ns(start - began), facts,
                               len(shares), 104 if shares else 0, 16)
        for kind, part, of, *_ in ((*share, 0) for share in shares):
            tail += struct.pack("QIHH", of if kind == "cpu" else 0, round(part * 65536),
                                SHARES.index(kind), of if kind == "quota" else 0)
        self.site(STALL, task, frames, end, numbers, state=state, tail=tail, **site)

    def wake(self, number, task, frames, **site):
        self.site(WAKE, task, frames, 0, [number], **site)

    def lost(self, time, records, cpu_ms=0, wait_ms=0, cpu=0):
        self.put(LOST, "QQQQII", START + ns(time), records, ns(cpu_ms), ns(wait_ms), cpu, 0)

    def thread(self, task, start=None, lost=(), exited=False, **times):
        start = self.since if start is None else start
        self.put(THREAD, "16Q", task, START + ns(start), START + ns(start + sum(times.values())), 0,
                 *(ns(part.get(state, 0)) for part in (times, dict(lost)) for state in STATES),
                 flags=exited)

    def throttle(self, cgroup, ms, **counters):
        more = struct.pack("11Q", *(counters.get(key, 0) for key in COUNTERS)) if counters else b""
        self.put(THROTTLE, "QQII", ns(ms), ms > 0, 32 + len(more), 0, tail=more + string(cgroup))

    def note(self, text):
        self.put(NOTE, "II", 16, 0, tail=string(text))

    def checkpoint(self, time, event=(), **stats):
        event = {"overflows": 1, **dict(event)}
        self.put(CHECKPOINT, "22QIHBB50Q", START + ns(time), *(stats.get(key, 0) for key in STATS),
                 *[event.get(key, 0) for key in EVENT_STATS] * 8)
        return self


def shop():
    """One second of four threads, which most cases look at."""
    r = Recording()
    main = r.task("nginx", 10, cgroup="/web")
    worker = r.task("worker", 11, pid=10, process="nginx", cgroup="/web/api")
    batch = r.task("a-very-long-nam", 20, cgroup="/webby")
    idler = r.task("idler", 30, cgroup="/web")
    r.run(main, "main serve parse", 0, 300)
    r.wait(main, "main serve poll k_schedule", 300, 700, 800)
    r.run(main, "main serve write k_write", 800, 1000, cpu=1)
    r.wait(worker, "start sync k_schedule", 0, 600, 600, state="io", cpu=1)
    r.run(worker, "start hash", 600, 1000, cpu=1)
    r.run(batch, "main crunch", 0, 100, cpu=2, policy=3)
    r.wait(batch, "main crunch", 100, 100, 1000, state="runnable", cpu=2, policy=3)
    r.wait(idler, "main pause k_schedule", 0, 1000, 1000)
    r.thread(main, running=500, runnable=100, sleep=400)
    r.thread(worker, running=400, io=600)
    r.thread(batch, running=100, runnable=900)
    r.thread(idler, sleep=1000)
    r.throttle("/webby", 850)
    return r.checkpoint(1000)
