# SPDX-License-Identifier: GPL-2.0-only
"""--dump-on-wait. The waits come with their names, so that they have stacks to be judged by."""

import re
import tempfile

from harness import case, equal, refused, report, says, summary, total_ms
from recording import FACTS, FRAME, NO_OFF_CPU, OBJECT, OPEN, STACK, ns
from stage import Capture, Player, play, stamped

WINDOW = 1000
HANDLER = "main serve handle query"


def lock(symbol):
    return HANDLER + " pthread_mutex_lock", dict(call="futex", kind="mutex", symbol=symbol)


CONFIG_LOCK = lock("config_lock")
DISK = HANDLER + " fsync", dict(call="sync", on=("file", "/db/wal"))
PEER = HANDLER + " read", dict(call="read", on=("socket", "tcp 10.0.0.7:5432"))
REPLY = HANDLER + " await_reply pthread_cond_wait", dict(call="futex")
NAP = HANDLER + " nanosleep", dict(call="sleep")
EVENT_LOOP = "main serve epoll_wait", dict(call="poll")
IDLE = [
    EVENT_LOOP,
    ("main accept", dict(call="accept", on=("socket", "tcp 0.0.0.0:80", True))),
    ("main session read", dict(call="read", on=("socket", "tcp 10.0.0.9:40000", True))),
    ("start pool take pthread_cond_wait", dict(call="futex")),
    ("start pool read", dict(call="read", on=("pipe", "pipe:[7]"))),
    ("start ticker nanosleep", dict(call="sleep")),
    ("main waitpid", dict(call="child")),
]


class Service:
    """Idle threads of every kind, and the waits that a case adds, cut into windows as by the module."""

    def __init__(self, seconds):
        self.capture, self.end = Capture(), seconds * 1000
        self.tasks, self.waits = {}, []
        for number, place in enumerate(IDLE):
            self.wait(f"idle{number}", place, 0, 2500)
            self.wait(f"idle{number}", place, 2501)

    def wait(self, thread, place, start, end=10**6, runnable=0, process="shop"):
        if thread not in self.tasks:
            self.tasks[thread] = self.capture.task(thread, 101 + len(self.tasks), 100, process)
        self.waits.append((self.tasks[thread], place, start, end - runnable, end))
        return self

    def put_window(self, since, until):
        capture = self.capture
        for kind in OBJECT, FRAME, STACK, FACTS:
            capture.ids[kind].clear()
        for task, (frames, facts), began, woken, ended in self.waits:
            start, end = max(began, since), min(ended, until)
            if start < end:
                capture.wait(task, frames, start, min(max(woken, start), end), end, began=began,
                             state="io" if facts["call"] == "sync" else "sleep",
                             facts=capture.facts(**facts), marks=OPEN * (ended > until))
        (capture.stop if until == self.end else capture.checkpoint)(until)

    def dumps(self, when, *options):
        """For each dump: the second at which it ends, and the reason that was given."""
        if self.waits:
            for since in range(0, self.end, WINDOW):
                self.put_window(since, since + WINDOW)
            self.waits = []
        name = self.path = tempfile.mkdtemp(dir=".") + "/f"
        said = play(self.capture, "--overwrite", "--dump-on-wait", when, "-o", name, *options)
        assert "cannot" not in said, said
        reasons = dict(re.findall(r"wrote (\S+): .*?, because (.*)", said))
        self.files = stamped(name)
        assert set(self.files) <= set(reasons), said
        return [(summary(file)["duration_ns"] / 1e9, reasons[file]) for file in self.files]


def are(dumps, *wanted):
    equal([second for second, _ in dumps], [second for second, _ in wanted])
    for (_, reason), (_, pattern) in zip(dumps, wanted):
        says(reason, pattern)


@case
def a_long_wait_is_dumped_and_the_dump_says_why():
    service = Service(5).wait("worker", CONFIG_LOCK, 1100, 1299).wait("worker", CONFIG_LOCK, 2100, 2400)
    why = r"worker \(108\) waited 300 ms for \[lock\] config_lock in query < handle, from \d\d:"
    are(service.dumps("200"), (3, why))
    equal(total_ms(service.files[0], "--mode=offcpu", "--include=mutex_lock"), 499)
    says(report(service.files[0]), "This was dumped because " + why)
    equal(summary(service.path)["duration_ns"], ns(5000))
    assert "dumped because" not in report(service.path)
    are(service.dumps("301ms"))


@case
def threads_that_wait_for_work_set_off_no_dump():
    service = Service(6)
    for when in "10ms", "10ms,poll,socket,event,pipe":
        are(service.dumps(when))


@case
def causes_narrow_what_sets_off_a_dump():
    service = Service(5).wait("writer", DISK, 1100, 1400).wait("client", PEER, 3100, 3400)
    are(service.dumps("200ms,storage"), (2, r"\[storage\] /db/wal"))
    are(service.dumps("0.2s, Lock, [socket]"), (4, r"\[socket\] tcp 10.0.0.7:5432"))
    are(service.dumps("200ms,lock,cpu"))
    says(service.dumps("2s,timer")[0][1], r"idle5 .* 2.00 s for \[timer\]")


@case
def a_stall_is_dumped_while_it_lasts_and_at_its_end():
    service = Service(28).wait("first", CONFIG_LOCK, 900, 25500)
    for number in range(2, 24, 3):
        service.wait(f"later{number}", CONFIG_LOCK, number * 1000, 25500)
    are(service.dumps("1.5s"), (3, r"first .* has so far waited 2.10 s for \[lock\] config_lock"),
        (26, r"first \(108\) waited 24.6\d* s .*the longest of 9"))


@case
def a_stall_on_another_lock_is_another_stall():
    service = Service(16).wait("a", CONFIG_LOCK, 100).wait("b", lock("log_lock"), 13100)
    are(service.dumps("200ms"), (1, "config_lock"), (14, "log_lock"))


@case
def a_sleep_or_a_condition_counts_only_in_the_middle_of_work():
    for place, cause in (NAP, "timer"), (REPLY, "event"):
        service = Service(4)
        for at in range(0, 900, 100):
            service.wait("worker", EVENT_LOOP, at, at + 90)
        # In its later windows there is only this wait to be seen.
        service.wait("worker", place, 950)
        are(service.dumps("2s"),
            (3, rf"worker .* has so far waited 2.05 s for \[{cause}\]"))


@case
def an_idle_thread_that_then_waits_for_a_cpu_sets_off_a_dump():
    service = Service(6).wait("quick", EVENT_LOOP, 0, 2010, runnable=20)
    service.wait("starved", EVENT_LOOP, 0, 4150, runnable=300)
    are(service.dumps("200ms"), (5, r"starved .* waited 300 ms for \[cpu\]"))


@case
def dumps_come_at_a_bounded_rate_and_no_stall_is_forgotten():
    service = Service(25)
    for second in range(24):
        service.wait("worker", DISK, second * 1000, second * 1000 + (900 if second == 5 else 300))
    are(service.dumps("200ms"), (1, "300 ms"), (11, r"900 ms.*\(the longest of 10\)"),
        (21, "longest of 10"), (25, "longest of 3"))
    equal(len(service.dumps("200ms", "--switch-max-files=2")), 2)


@case
def the_recorders_own_waits_set_off_no_dump():
    are(Service(3).wait("kprof-output", DISK, 100, 900, process="kprof-output").dumps("200ms"))


@case
def a_trigger_that_cannot_work_is_refused():
    refused(2, "needs --overwrite", "record", "-a", "--dump-on-wait", "1s")
    start = "record", "-a", "--overwrite", "--dump-on-wait"
    refused(2, "lock, event.*'locks'", *start, "1s,locks")
    refused(2, "'running'", *start, "1s,running")
    refused(2, "--dump-on-wait.*lock", *start, "lock")
    refused(2, "--dump-on-wait", *start, "0")
    refused(2, "leave out --post-unwind", *start, "1s", "--post-unwind")
    Player(Capture(flags=NO_OFF_CPU).stop(1), "--overwrite", "--dump-on-wait=1s").ends(1, "--no-off-cpu")
