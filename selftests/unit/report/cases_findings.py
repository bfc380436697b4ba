# SPDX-License-Identifier: GPL-2.0-only
"""Findings, single waits and "profctl why", on timelines that are drawn here."""

import os
import random
import re
import shlex

from harness import case, equal, profctl, report, says, summary
from recording import BY_IRQ, MEMSTALL, OPEN, SAMPLED, Recording, ns

os.environ["TZ"] = "UTC"
LOCK = "pthread_mutex_lock k_futex_wait"
COND = "pthread_cond_wait k_futex_wait"
SLEEP = "k_do_nanosleep"


class Scene(Recording):
    """Keeps the threads' totals as they wait and run. It starts at 22:30:00."""

    def __init__(self, length=5000):
        super().__init__()
        self.length, self.times, self.lives = length, {}, {}

    def actor(self, comm, tid, pid=10, process="app", cgroup="/app", life=None, **more):
        task = self.task(comm, tid, pid, process, cgroup, started=life and life[0], **more)
        self.times[task] = dict.fromkeys(("running", "runnable", "sleep", "io", "stopped"), 0)
        self.lives[task] = life
        return task

    def outsider(self, name, pid):
        return self.task(name, pid, cgroup="/" + name)

    def work(self, task, frames, start, end, **site):
        self.run(task, frames, start, end, **site)
        self.times[task]["running"] += end - start

    def block(self, task, frames, start, end, call, state="sleep", marks=0, weight=None, **facts):
        marks |= (OPEN if end == self.length else 0) | (SAMPLED if weight else 0)
        self.wait(task, frames, start, end, end, state=state, facts=self.facts(call, **facts),
                  marks=marks, weights=weight and (weight, 0))
        self.times[task][state] += weight or end - start

    def queue(self, task, frames, start, end, *share):
        self.wait(task, frames, start, start, end, state="runnable",
                  shares=[(share[0], 1, share[1])])
        self.times[task]["runnable"] += end - start

    def serve(self, task, start, end, step=lambda time: None, period=50):
        """Every period it takes a job, runs for 10 ms and spends 30 ms on the step, if any."""
        for time in range(start, end, period):
            self.work(task, "main loop respond render", time, time + 10)
            busy = 40 if step(time + 10) else 10
            self.block(task, "main loop k_ep_poll", time + busy, time + period, "poll")

    def idlers(self):
        for tid in range(100, 128):
            self.block(self.actor("pool", tid), f"pool{tid % 7} {COND}", 0, self.length, "futex")
        ticker = self.actor("metrics", 99)
        for time in range(0, self.length, 500):
            self.block(ticker, f"tick {SLEEP}", time, time + 500, "sleep")
        return self

    def done(self, path="kprof.data"):
        for task, times in self.times.items():
            life = self.lives[task]
            self.thread(task, start=life and life[0], exited=bool(life), **times)
        return self.checkpoint(self.length).save(path)


def first(*args):
    """The first finding, with its code and its command, which must work. json must agree."""
    text = report(*args).split("\n\n")[1]
    found = summary(*args)["findings"]
    if found:
        says(text, re.escape(found[0]["text"]))
        profctl(*shlex.split(found[0]["command"])[1:])
    return text


def why(*args, **options):
    return profctl("why", *args, **options)[0]


def steady(step, **more):
    """One server thread among idle ones. The step takes the scene, the thread and a time."""
    s = Scene().idlers()
    server = s.actor("server", 10, **more)
    s.serve(server, 0, 5000, lambda time: step(s, server, time) or True)
    return s


def spike():
    """Three workers queue for a lock that is held for 300 ms, once in 20 s."""
    s = Scene(20000).idlers()
    waker = reloader = s.actor("reloader", 20)
    s.block(reloader, f"reloader {SLEEP}", 0, 12300, "sleep")
    s.block(reloader, f"reloader reload_config resolve_dns {SLEEP}", 12300, 12600, "sleep")
    s.block(reloader, "reloader k_pause", 12600, 20000, "signal")
    for tid, start in (11, 12350), (12, 12320), (13, 12300):
        worker = s.actor("worker", tid)
        s.serve(worker, 0, 12300, period=100)
        s.block(worker, f"main loop respond lookup_config {LOCK}", start, 12590 + tid, "futex",
                symbol="config_lock", woken_by=waker)
        s.serve(worker, 12700, 20000, period=100)
        waker = worker
    return s


@case
def a_deadlock_is_the_first_finding():
    s = spike()
    ab, ba = s.actor("ab", 31), s.actor("ba", 32)
    for task, name, lock, owner in (ab, "ab", "b", ba), (ba, "ba", "a", ab):
        s.block(task, f"transfer_{name} {LOCK}", 19900, 20000, "futex", kind="mutex", symbol=lock,
                lock=ord(lock) * 64, owner=owner)
    says(first(s.done()), r"^1\. Deadlock: ", r"for the lock b in transfer_ab, held by ba \(32\)",
         r"for the lock a in transfer_ba, held by ab \(31\)", r"since 22:30:19\.900, for 100 ms")
    says(why(), "these threads wait for each other")


@case
def one_stall_is_named_with_its_time_and_traced_past_the_queue():
    text = report(spike().done())
    says(first(), r"^1\. Stall: At 22:30:12\.300, worker \(13\) waited 303 ms for the lock "
         r"config_lock in lookup_config, held by reloader \(20\), which slept in resolve_dns < "
         r"reload_config\. "
         r"3 such waits took 836 ms in all\. in lookup_config < respond < loop < main ")
    assert "\n2. " not in text and text.index("Time by cause") < text.index("Time by process"), text
    says(text, r"Longest waits in the middle of work 22:30:12\.300 303 ms worker \(13\) ")
    says(why(), r"2\. reloader \(20\).* 300 ms slept in resolve_dns resolve_dns < reload_config ",
         "That is the root")


@case
def filters_choose_the_stall_and_do_not_hide_its_culprits():
    data = open(spike().done(), "rb").read()
    says(why("--tid", "11"), r"worker \(11\) waited 251 ms .* slept in resolve_dns")
    says(why("-", "--time", "22:30:12.4,22:30:12.5", "--cause", "lock", stdin=data),
         r"worker \(13\) waited 303 ms .* slept in resolve_dns")
    says(why("--comm", "metrics"), r"metrics \(99\) slept 500 ms in tick")
    says(why("--tid", "5"), "^No wait passes the filters")
    says(first("--cause", "timer"), "^No findings are made under filters")


@case
def why_says_where_the_evidence_ends():
    for end, facts, want in (
        (1400, lambda s: {"woken_by": s.outsider("db", 7)}, r"leaves the capture at db \(7\)"),
        (1400, lambda s: {"marks": BY_IRQ}, "an interrupt ended the wait"),
        (1400, lambda s: {}, "does not say who ended the wait"),
        (5000, lambda s: {}, "had not ended when the recording did"),
    ):
        s = Scene()
        s.block(s.actor("app", 10), "main query k_tcp_recvmsg", 1000, end, "read",
                on=("socket", "tcp 10.0.0.7:5432"), **facts(s))
        says(why(s.done()), want)


@case
def a_chain_crosses_processes():
    s = Scene()
    web, db, wal = s.actor("web", 10), s.actor("db", 20, 20, "db"), s.actor("wal", 21, 20, "db")
    s.block(web, "main query k_tcp_recvmsg", 1000, 1500, "read",
            on=("socket", "tcp 10.0.0.7:5432"), woken_by=db)
    s.work(db, "main plan", 1000, 1100)
    s.block(db, f"main commit {LOCK}", 1100, 1500, "futex", symbol="wal_lock", woken_by=wal)
    s.block(wal, "writer flush k_fsync", 900, 1500, "sync", state="io", on=("file", "/db/wal"))
    says(why(s.done(), "--comm", "web"),
         r"web \(10\) waited 500 ms for tcp 10\.0\.0\.7:5432 in query, answered by db \(20\), which "
         r"waited for the lock wal_lock in commit, held by wal \(21\), which waited for fsync of "
         r"/db/wal in flush < writer\.", r"400 ms waited for the lock .* 100 ms ran in plan .* 400 ms waited")


@case
def a_row_lock_is_told_from_an_idle_connection():
    s = Scene()
    poll = "WaitEventSetWait k_ep_poll"
    idle = f"main PostgresMain pq_getbyte secure_read {poll}"
    holder, waiter = (s.actor("postgres", pid, pid, "postgres", ppid=9) for pid in (10, 11))
    for start in 0, 2500:
        s.block(holder, idle, start, start + 2500, "poll")
    locked = "main PostgresMain ExecUpdate heap_update LockAcquire ProcSleep " + poll
    s.block(waiter, locked, 0, 2000, "poll", marks=BY_IRQ)
    s.block(waiter, locked, 2001, 2500, "poll", woken_by=holder)
    says(first(s.done()), r"^1\. Stall: .* \(11\) waited 2\.00 s for a lock .*held by postgres \(10\)")
    says(why(), r"held by postgres \(10\), which waited in a poll .* with nothing to do")


@case
def timers_do_not_make_a_habit_of_one_stall():
    for pause, want in (1, "stall"), (200, "lock"):
        s = Scene()
        holder, waiter = s.actor("holder", 10), s.actor("waiter", 11)
        s.block(holder, f"main {SLEEP}", 0, 4000, "sleep")
        for start in range(0, 4000, 1000):
            ended = {"woken_by": holder} if start == 3000 else {"marks": BY_IRQ}
            s.block(waiter, f"main update {LOCK}", start + pause, start + 1000, "futex",
                    symbol="row", **ended)
        equal([f["kind"] for f in summary(s.done())["findings"] if "row" in f["text"]], [want])


@case
def a_moment_is_too_short_to_show_too_few_cpus():
    for length, want in (200, []), (2000, ["saturation"]):
        s = Scene(length)
        pair = s.actor("a", 10), s.actor("b", 11)
        for turn, time in enumerate(range(0, length, 10)):
            runs, waits = pair[turn % 2], pair[1 - turn % 2]
            s.work(runs, f"main part{turn % 7}", time, time + 10)
            s.queue(waits, "main", time, time + 10, "cpu", runs)
        equal([f["kind"] for f in summary(s.done())["findings"] if f["kind"] != "hot"], want)


@case
def threads_that_take_turns_are_at_work():
    for hold, want in (50, r"^1\. Waiting for another thread: .* slots in take"), (0, "^Nothing"):
        s = Scene()
        pool = [s.actor("worker", tid) for tid in range(11, 15)]
        for turn in range(3, 99):
            time, task = turn * 50, pool[turn % 4]
            s.block(task, f"main take {COND}", time - 150, time, "futex", symbol="slots",
                    woken_by=pool[(turn - 1) % 4])
            if hold:
                s.block(task, f"main use {SLEEP}", time, time + hold, "sleep")
        says(first(s.done()), want)


@case
def a_slow_back_end_is_told_from_idle_clients():
    s = Scene()
    recv = "main eval sock_recv k_tcp_recvmsg"
    for tid in range(11, 19):
        s.block(s.actor("http", tid), recv, 0, 5000, "read",
                on=("socket", f"tcp 127.0.0.1:{40000 + tid}", True))
    busy = s.actor("http", 20)
    for time in range(0, 5000, 1000):
        s.block(busy, recv, time, time + 790, "read", on=("socket", "tcp 127.0.0.1:40020", True))
        s.work(busy, "main eval", time + 790, time + 800)
        s.block(busy, recv, time + 800, time + 1000, "read", on=("socket", "tcp 127.0.0.1:9101"))
    says(first(s.done()), r"^1\. Slow peer: http \(20\) waited 1\.00 s for tcp 127\.0\.0\.1:9101 ")
    says(report(), r"in the middle of work: 1\.00 s 100\.0% 1\.00 s app \[sleep\] socket tcp 127\S*9101",
         r"waiting for work: 43\.95 s 100\.0%")


@case
def each_steady_cause_is_named():
    def blocked(frames, call, **facts):
        return lambda s, task, time: s.block(task, "main loop respond " + frames, time, time + 30,
                                             call, **facts)

    for step, want in (
        (blocked(f"back_off {SLEEP}", "sleep"), "Sleep in the middle of work: .* in back_off"),
        (blocked("save k_fsync", "sync", state="io", on=("file", "/db/wal")),
         "Slow storage: .* fsync of /db/wal in save"),
        (blocked("log k_pipe_write", "write", on=("pipe", "pipe:[7]")),
         r"Slow reader: .* room in pipe:\[7\] in log"),
        (blocked("grow k_reclaim", "none", marks=MEMSTALL), "Memory pressure: "),
        (blocked("convert k_do_wait", "child"), "Slow child process: .* in convert"),
        (lambda s, task, time: s.queue(task, "main loop", time, time + 30, "quota", 1),
         r"CPU quota: .* of /app \(cpu\.max\)"),
        (lambda s, task, time: s.queue(task, "main loop", time, time + 30, "cpu",
                                       s.outsider("batch", 7)),
         r"Busy neighbour: .* by batch in /batch\."),
    ):
        says(first(steady(step, cgroup="/app/web").done()), r"^1\. " + want,
             "3.00 s .* 75% of its working time, in 100 waits: median 30 ms")


@case
def a_thread_that_never_goes_home_is_judged_by_other_signs():
    for name, want in ("handle_order", r"^1\. Sleep in the middle"), ("wait_for_request", "^Nothing"):
        s = Scene()
        worker = s.actor("worker", 11)
        for time in range(0, 5000, 50):
            s.block(worker, f"main {name} {SLEEP}", time, time + 50, "sleep")
        says(first(s.done()), want)

    s = Scene()
    s.block(s.actor("app", 10), "main k_accept", 0, 5000, "accept", on=("socket", "tcp [::]:80", True))
    for time in range(0, 4900, 100):
        s.block(s.actor("app", 100 + time, life=(time,)), f"run eval {SLEEP}", time, time + 80, "sleep")
    says(first(s.done()), r"^1\. Sleep in the middle of work: 49 threads of app slept 3\.92 s")


@case
def a_quota_ranks_before_the_lock_that_it_makes_contended():
    s = Scene()
    holder = s.actor("holder", 11)
    waiters = [s.actor("waiter", tid) for tid in range(12, 16)]
    for time in range(0, 5000, 100):
        s.work(holder, "main update", time, time + 60)
        s.queue(holder, "main update", time + 60, time + 100, "quota", 1)
        for task in waiters:
            s.block(task, f"main get {LOCK}", time, time + 99, "futex", symbol="m", woken_by=holder)
    equal([f["kind"] for f in summary(s.done())["findings"]], ["quota", "lock"])


@case
def a_function_is_hot_only_in_a_busy_program():
    for end, want in (4000, r"^1\. Hot function: app ran for 4\.00 s in a\.b<c>"), (1000, "^Nothing"):
        s = Scene().idlers()
        s.work(s.actor("app", 10), "main a.b<c>", 0, end)
        says(first(s.done("it's here")), want)


@case
def a_hot_function_does_not_hide_a_stall_in_threads_with_time_to_spare():
    for threads, want in (3, ["stall"]), (6, ["stall", "hot"]):
        s = spike()
        for tid in range(40, 40 + threads):
            s.serve(s.actor("worker", tid), 0, 20000, period=70)
        equal([f["kind"] for f in summary(s.done())["findings"]], want)


@case
def one_long_request_in_an_event_loop_is_a_stall():
    s = Scene()
    server = s.actor("server", 10)
    s.serve(server, 0, 2000, period=100)
    s.work(server, "main loop respond list_keys", 2000, 2500)
    s.serve(server, 2500, 5000, period=100)
    says(first(s.done()), r"^1\. Stall: At 22:30:02\.000, server \(10\) .* 500 ms in list_keys")


@case
def idle_threads_and_small_waits_are_no_finding():
    s = Scene().idlers()
    server = s.actor("server", 10)
    s.serve(server, 0, 5000, lambda time: time % 1000 == 10 and not s.block(
        server, f"main loop respond {LOCK}", time, time + 30, "futex", symbol="m"))
    says(first(s.done()), r"^Nothing stands out\. Threads ran for 1\.00 s, waited 150 ms in the mid")
    equal(summary()["findings"], [])


@case
def the_recorder_is_no_neighbour():
    says(first(steady(lambda s, task, time: s.queue(task, "main loop", time, time + 30, "cpu",
                                                    s.outsider("profctl-files", 7))).done()), "^Nothing")


@case
def the_first_screen_holds_the_findings():
    s = spike()
    for tid in range(40, 46):
        s.block(s.actor("w", tid), f"main save{tid} k_fsync", 0, 200, "sync", state="io")
    screen = report(s.done()).split("\nTime by cause")[0]
    assert screen.count("\n") <= 25 and "\n3. " in screen and "Also" in screen, screen
    says(report("--limit", "0"), r" 5\. Stall")


@case
def sampled_waits_are_weighted_in_the_spread():
    """2000 waits of 1 ms and 100 of 5 ms are sampled, and one of 80 ms is exact."""
    s = Scene(6000)
    task = s.actor("app", 10)
    lengths = [1] * 200 + [5] * 50
    random.Random(1).shuffle(lengths)
    for time, length in zip(range(0, 5000, 20), lengths):
        s.block(task, f"main get {LOCK}", time, time + length, "futex", weight=10, symbol="m")
    s.block(task, f"main get {LOCK}", 5500, 5580, "futex", symbol="m")
    says(report(s.done()), r"2\.58 s app \[sleep\] lock m about 2101 waits: median 1 ms, p99 5 ms, max 80 ms")
    equal([line.split() for line in report("--format", "waits").splitlines()[1:]],
          [["2023-11-14T22:30:05.500", "80.000", "0.000", "10", "10", "app", "lock", "-", "m", "get",
            "<", "main"]])


@case
def the_waits_format_has_the_longest_first():
    lines = report(spike().done(), "--format", "waits", "--cause", "lock").splitlines()[1:]
    equal([(line.split()[1], line.split()[4], line.split()[7]) for line in lines],
          [("303.000", "13", "12"), ("282.000", "12", "11"), ("251.000", "11", "20")])


@case
def plumbing_is_folded_unless_asked_for():
    s = Scene()
    stack = ["_start", "__libc_start_main", "main"]
    for name in "do_syscall_64", "pipe_read", "schedule", "__schedule":
        stack.append(("kernel", 2, len(stack)))
        s.name(s.frame(stack[-1]), [(name, "", 0)])
    s.block(s.actor("app", 10), stack, 0, 5000, "read")
    says(report(s.done()), r"once pipe_read < main $")
    says(report("--all-frames"), r"__schedule < schedule < pipe_read < do_syscall_64 < main < "
         r"__libc_start_main < _start $")


def build(slow, exits_late=False):
    """make -j2: a.o and b.o at once, then the link. Only b.o is waited for."""
    s = Scene(slow + 600)
    make = s.actor("make", 10, 10, "make", life=(0,), command=["make", "-j2"], ppid=1)
    jobs = []
    for pid, args, start, end in ((11, "/bin/cc -c a.c", 50, 300), (12, "/bin/cc -c b.c", 100, slow),
                                  (13, "ld a.o b.o", slow + 50, slow + 550)):
        name = args.split()[0][-2:]
        jobs.append(s.actor(name, pid, pid, name, life=(start,), command=args.split(), ppid=10))
        # As a culprit, from before its exec.
        s.task("make", pid, command=["make", "-j2"], ppid=10, started=start)
        for time in range(start, end, 10):
            s.work(jobs[-1], f"main pass{time % 70} part step", time, time + 10)
    for start, woken, end, job in (0, 100, 300, 0), (300, 310, slow, 1), (slow, slow + 50, slow + 550, 2):
        s.work(make, "main update", start, woken)
        s.block(make, "main reap k_do_wait", woken, end, "child", woken_by=jobs[job])
    s.work(make, "main update", slow + 550, slow + 600)
    if exits_late:
        s.work(jobs[1], "k_do_exit", slow, slow + 60)
    return s.done()


@case
def a_step_may_still_be_exiting_when_the_next_begins():
    says(report(build(3000, exits_late=True)), r" 1\. Slow step: .* for cc -c b\.c \(12\)")


@case
def a_build_has_a_table_by_process_and_a_critical_path():
    says(why(build(3000), "--critical-path"), r"^make -j2 \(10\) took 3\.60 s\. .* 3 processes",
         r"By program 80\.6% 2\.90 s cc 13\.9% 500 ms ld 5\.6% 200 ms make ",
         r"80\.6% 2\.90 s 0\.10 s cc -c b\.c \(12\) ran for 2\.90 s .* ld a\.o b\.o \(13\)")
    assert "a.c" not in why("--critical-path")
    says(report(), r"Time by process .* 1 2\.90 s - - - 10 cc -c b\.c \(12\) ")
    says(report("--limit", "1"), r"500 ms - - - 1 more of ld 2 .* 2 more \(--limit\)")
    says(first(), r"^1\. Slow step: The command waited 2\.90 s of its 3\.60 s for cc -c b\.c \(12\)")
    equal(summary()["findings"][0]["ns"], ns(2900))
