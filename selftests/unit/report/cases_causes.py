# SPDX-License-Identifier: GPL-2.0-only
"""Causes, objects and culprits, from facts and from stacks."""

from harness import case, equal, folded_ms, refused, summary, total_ms
from recording import BY_IRQ, MEMSTALL, OPEN, RECLAIM, SAMPLED, START, Recording, ns

LIBC = "/lib/libc.so.6"


def reasons(*args, by="cause,object,culprit"):
    """The --by frames, as a tuple, to milliseconds off CPU."""
    result = {}
    for stack, ms in folded_ms("--mode", "offcpu", "--by", by, *args).items():
        key = tuple(stack.split(";")[:by.count(",") + 1])
        result[key] = round(result.get(key, 0) + ms, 3)
    return result


def frames(r, text):
    """Words as for Recording.stack(), with NAME@FILE for other objects. k:NAME is the kernel's."""
    result = []
    for word in text.split():
        name, _, path = word.removeprefix("k:").partition("@")
        if word.startswith("k:"):
            key = ("kernel", 2, hash(word) % 2**32)
        elif path:
            key = (LIBC if path == "libc" else path, 0, hash(word) % 2**32)
        else:
            result.append(word)
            continue
        number = r.frame(key)
        if name:
            r.name(number, [(name, "", 0)])
        result.append(key)
    return result


def one_wait(stack, call=None, state="sleep", marks=0, owned=False, woken=False, **facts):
    """What a report makes of a single wait of 100 ms."""
    r = Recording()
    me = r.task("me", 10)
    holder, waker = r.task("holder", 11, pid=10), r.task("waker", 20)
    number = call and r.facts(call, owner=owned and holder, woken_by=woken and waker, **facts)
    r.wait(me, frames(r, stack), 0, 100, 100, state=state, facts=number or 0, marks=marks)
    r.thread(me, **{state: 100})
    r.checkpoint(100).save()
    (key, ms), = reasons().items()
    equal(ms, 100)
    return " ".join(key)


@case
def a_call_and_its_descriptor_give_the_cause():
    peer, log = ("socket", "tcp 10.0.0.7:5432"), ("file", "/var/log/a")
    for want, call, more in [
        ("[socket] tcp 10.0.0.7:5432 waker", "read", dict(on=peer, woken=True)),
        ("[socket] [none] [interrupt]", "write", dict(on=("socket", ""), marks=BY_IRQ)),
        ("[poll] tcp 10.0.0.7:5432 [none]", "poll", dict(on=peer)),
        ("[pipe] pipe:[4711] waker", "write", dict(on=("pipe", "pipe:[4711]"), woken=True)),
        ("[pipe] /dev/pts/3 [none]", "read", dict(on=("terminal", "/dev/pts/3"))),
        ("[storage] /var/log/a [none]", "sync", dict(on=log, state="uninterruptible")),
        ("[storage] /dev/vda [none]", "none", dict(on=("disk", "/dev/vda"), state="io")),
        ("[storage] [none] [none]", "read", dict(on=peer, state="io")),
        ("[memory] [none] [none]", "read", dict(on=log, state="io", marks=MEMSTALL)),
        ("[lock] /var/log/a waker", "file_lock", dict(on=log, woken=True)),
        ("[lock] 0xff00 holder", "write", dict(on=log, kind="kernel", lock=0xff00, owned=True)),
        ("[other] /proc/kmsg [none]", "read", dict(on=("file", "/proc/kmsg"))),
        ("[event] 0x7000 waker", "futex", dict(lock=0x7000, woken=True)),
        ("[event] [none] [none]", "signal", {}),
        ("[child] [none] waker", "child", dict(woken=True)),
        ("[timer] [none] [interrupt]", "sleep", dict(marks=BY_IRQ)),
        ("[stopped] [none] [none]", "none", dict(state="stopped")),
        ("[other] [none] [none]", "other", {}),
    ]:
        equal(one_wait("main [kernel]", call, **more), want)


@case
def format_1_has_the_causes_of_its_stacks():
    for want, state, stack in [
        ("lock", "sleep", "pthread_mutex_lock@libc @libc k:futex_wait"),
        ("event", "sleep", "pthread_cond_wait@libc @libc k:futex_wait"),
        ("lock", "sleep", "@/bin/python3.11 pthread_cond_timedwait@libc @libc k:futex_wait"),
        ("lock", "sleep", "ObjectMonitor::EnterI pthread_cond_wait@libc k:futex_wait"),
        ("lock", "sleep", "ProcSleep WaitLatch epoll_wait@libc k:ep_poll"),
        ("lock", "uninterruptible", "k:ext4_file_write_iter k:rwsem_down_write_slowpath"),
        ("poll", "sleep", "k:do_sys_poll.constprop.0 k:schedule_hrtimeout_range"),
        ("poll", "io", "k:__do_sys_io_uring_enter k:io_schedule"),
        ("socket", "sleep", "k:tcp_recvmsg k:sk_wait_data"),
        ("pipe", "sleep", "k:pipe_read"),
        ("storage", "uninterruptible", "k:do_fsync k:jbd2_log_wait_commit"),
        ("storage", "io", "k:futex_wait k:filemap_fault k:io_schedule"),
        ("memory", "io", "k:do_swap_page k:io_schedule"),
        ("memory", "uninterruptible", "k:mem_cgroup_handle_over_high k:schedule_timeout"),
        ("child", "sleep", "k:kernel_wait4 k:do_wait"),
        ("timer", "sleep", "k:do_nanosleep"),
        ("stopped", "sleep", "k:get_signal k:do_freezer_trap"),
        ("other", "sleep", "do_wait pipe_read k:some_driver_ioctl"),
    ]:
        equal((stack, one_wait(f"main {stack} k:schedule", state=state)),
              (stack, f"[{want}] [none] [none]"))


@case
def an_owner_is_believed_only_if_the_stack_agrees():
    def wait(stack, kind, **more):
        more = {"symbol": "config_lock", **more}
        return one_wait(f"main {stack} k:futex_wait", "futex", kind=kind, owned=True, **more)

    equal(wait("pthread_mutex_lock@libc @libc", "mutex"), "[lock] config_lock holder")
    equal(wait("@libc", "mutex"), "[lock] config_lock holder")
    equal(wait("syscall@libc", "pi"), "[lock] config_lock holder")
    equal(wait("syscall@libc", "mutex"), "[event] config_lock [none]")
    equal(wait("pthread_cond_wait@libc @libc", "mutex"), "[event] config_lock [none]")
    equal(wait("pthread_mutex_lock@libc @libc", "rwlock"), "[lock] config_lock [none]")
    equal(wait("__lll_lock_wait_private@libc", "mutex"), "[lock] config_lock [none]")
    # Both futexes of an rwlock are named by its start.
    for offset in 8, 12:
        equal(wait("pthread_rwlock_rdlock@libc", "rwlock", lock=0x1040 + offset,
                   symbol=f"server+{0x40 + offset:#x}"), "[lock] server+0x40 holder")
        equal(wait("pthread_rwlock_wrlock@libc", "rwlock", lock=0x1040 + offset, symbol=""),
              "[lock] 0x1040 holder")
    # And the GIL has one name, whichever of its condition's futexes is waited on.
    for offset in 0x1a8, 0x1ac:
        equal(wait("take_gil pthread_cond_timedwait@libc", "futex", lock=0x1000 + offset,
                   symbol=f"_PyRuntime+{offset:#x}"), "[lock] _PyRuntime+0x1a8 [none]")


def crowded():
    r = Recording()
    victim = r.task("victim", 10, cgroup="/pods/web/app", ppid=1, started=0)
    big, small = r.task("big", 20, cgroup="/batch"), r.task("small", 30, cgroup="/cron")
    r.run(victim, "main", 0, 100)
    r.wait(victim, "main", 100, 100, 900, state="runnable",
           shares=[("cpu", 3 / 8, big), ("cpu", 1 / 8, small), ("quota", 1 / 4, 2),
                   ("cpu", 1 / 16, 999)])
    r.wait(victim, "main nap", 900, 990, 1000, facts=r.facts("sleep"), marks=BY_IRQ,
           shares=[("wakeup", 1)])
    r.thread(victim, running=100, runnable=810, sleep=90)
    return r


@case
def runnable_time_is_divided_by_its_shares():
    crowded().checkpoint(1000).save()
    equal(reasons(), {
        ("[cpu]", "/batch", "big"): 300, ("[cpu]", "/cron", "small"): 100,
        ("[quota]", "/pods/web", "[none]"): 200, ("[cpu]", "[none]", "[none]"): 200,
        ("[wakeup]", "[none]", "[none]"): 10, ("[timer]", "[none]", "[interrupt]"): 90})
    equal(reasons("--comm", "victim", "--time", "0.5,0.9", by="culprit"),
          {("big",): 150, ("small",): 50, ("[none]",): 200})
    equal(folded_ms("--by", "cause"), {"[running];main": 100})
    equal(folded_ms("--mode", "offcpu"),
          {"victim;main;[runnable]": 800, "victim;main;nap;[sleep]": 90,
           "victim;main;nap;[runnable]": 10})


@case
def cause_picks_rows_and_the_mode():
    crowded().checkpoint(1000).save()
    equal(total_ms("--cause", "quota"), 200)
    equal(total_ms("--cause", "[Quota], timer", "--cause", "wakeup"), 300)
    equal(total_ms("--cause", "running,timer"), 190)
    equal(total_ms("--cause", "running"), 100)
    refused(2, "--cause takes running, cpu, .* or other, not 'disk'", "report", "--cause", "disk")


def in_three_files(format_1=False):
    """A wait from 900 to 2100 ms, which two checkpoints split, and one of 30 ms that one does."""
    names = []
    for second in range(3):
        r = Recording(since=1000 * second)
        me, other, waker = r.task("me", 10), r.task("other", 11), r.task("waker", 20)
        start, end = max(900, 1000 * second), min(2100, 1000 * second + 1000)
        more = {} if format_1 else dict(
            began=900, facts=r.facts("read", ("pipe", "pipe:[7]"), woken_by=waker * (second == 2)))
        r.wait(me, "main long", start, end, end, marks=OPEN * (second < 2), **more)
        r.thread(me, sleep=end - start, running=1000 - end + start)
        if second < 2:
            start, end = (990, 1000) if second == 0 else (1000, 1020)
            r.wait(other, "main short", start, end, end, marks=OPEN * (second == 0),
                   began=None if format_1 else 990)
            r.thread(other, sleep=end - start, running=1000 - end + start)
        names.append(r.checkpoint(1000 * second + 1000).save(f"{second}.kprof"))
    return names


@case
def the_parts_of_a_wait_share_its_length_and_its_waker():
    for format_1 in True, False:
        files = in_three_files(format_1)
        equal(folded_ms(*files, "--min-wait", "1.2s"), {"me;main;long;[sleep]": 1200})
        equal(total_ms(*files, "--min-wait", "30"), 1230)
        equal(total_ms(*files, "--min-wait", "31ms", "--time", ",1"), 100)
        equal(total_ms(*files, "--min-wait", "1201ms"), 0)
    equal(reasons(*files[::-1], "--comm", "me"), {("[pipe]", "pipe:[7]", "waker"): 1200})


@case
def stacks_are_grouped_by_command_line():
    r = Recording()
    for tid, command in (10, ["cc", "-c", "my file.c"]), (11, ["cc", "-c", "b.c"]), (12, None):
        r.run(r.task("cc", tid, command=command), "main", 0, 10 * tid)
    r.checkpoint(1000).save()
    equal(folded_ms("--by", "command"),
          {"cc -c 'my file.c';main": 100, "cc -c b.c;main": 110, "[none];main": 120})


@case
def a_wait_in_parts_is_listed_once():
    for format_1 in True, False:
        files = in_three_files(format_1)
        for view in [], ["--time", "1.005,1.01"]:
            waits = summary(*files, *view)["longest_waits"]
            equal([(w["comm"], w["start_unix_ns"] - 17 * 10**17 - START, w["duration_ns"], w["open"])
                   for w in waits],
                  [("me", ns(900), ns(1200), False), ("other", ns(990), ns(30), False)])
    equal([waits[0][key] for key in ("cause", "object", "culprit_tid")], ["pipe", "pipe:[7]", 20])
    equal(summary(*files[:2])["longest_waits"][0]["open"], True)


def causes_ms(*args):
    """Thread to cause to time. All sums must be exact."""
    report = summary(*args)
    for of in report, *report["threads"], *report["cgroups"]:
        equal(sum(of["cause_ns"].values()), of["wall_ns"] - of["running_ns"])
    equal(sum(c["ns"] for c in report["causes"]), report["wall_ns"] - report["running_ns"])
    return {t["tid"]: {cause: round(n / 1e6, 3) for cause, n in t["cause_ns"].items()}
            for t in report["threads"]}


@case
def causes_add_up_to_the_exact_time_off_cpu():
    r = Recording()
    busy, brief, alone = r.task("pool", 10), r.task("pool", 11, pid=10), r.task("alone", 20)
    r.wait(busy, "main", 0, 500, 500, facts=r.facts("sleep"))
    for time, call in (600, "poll"), (700, "poll"), (800, "child"):
        r.wait(busy, "main", time, time + 1, time + 1, weights=(10, 0), marks=SAMPLED,
               facts=r.facts(call))
    r.thread(busy, running=467, sleep=533)
    r.thread(brief, running=990, sleep=3, runnable=7)
    r.thread(alone, running=990, sleep=4, io=6)
    r.checkpoint(1000).save()
    equal(causes_ms(), {10: {"timer": 500, "poll": 22, "child": 11},
                        11: {"poll": 2, "child": 1, "cpu": 7}, 20: {"other": 4, "storage": 6}})
    equal(causes_ms("--min-wait", "100ms"), {10: {"timer": 500}})
    causes_ms("--time", "0.333,0.777")
    equal([w["duration_ns"] for w in summary()["longest_waits"]], [ns(500)])


@case
def json_has_each_cause_with_its_object():
    r = crowded()
    r.throttle("/pods/web", 200, memory_high=3, refaults=40, io_full_ns=7)
    r.throttle("/pods", 0, io_full_ns=7)
    r.throttle("/batch", 500)
    r.checkpoint(1000).save()
    causes_ms()
    report = summary()
    equal([(c["cgroup"], c["cause"], c["object"], c["ns"] / 1e6) for c in report["causes"]],
          [("/pods/web/app", *rest) for rest in [
              ("cpu", "/batch", 300), ("cpu", "", 200), ("quota", "/pods/web", 200),
              ("cpu", "/cron", 100), ("timer", "", 90), ("wakeup", "", 10)]])
    equal([(w["cause"], w["object"], w["culprit_tid"]) for w in report["longest_waits"]],
          [("cpu", "/batch", 20), ("timer", "", 0)])
    equal([t["comm"] for t in report["threads"]], ["victim"])
    equal({c["cgroup"]: (c["memory_high"], c["refaults"], c["io_full_ns"], c["oom"])
           for c in report["cgroups"]}, {"/pods/web/app": (0,) * 4, "/pods/web": (3, 40, 7, 0)})
    equal([c["cause"] for c in summary("--cause", "quota")["causes"]], ["quota"])


@case
def reclaim_on_a_cpu_is_totalled():
    r = Recording()
    task = r.task("app", 10)
    r.run(task, "main", 0, 600)
    r.run(task, "main", 600, 900, marks=RECLAIM)
    r.run(task, frames(r, "main k:try_to_free_pages k:shrink_node"), 900, 1000)
    r.thread(task, running=1010)
    r.checkpoint(1010).save()
    report = summary()
    equal([of["reclaim_ns"] for of in (report, *report["threads"], *report["cgroups"])],
          [ns(404)] * 3)


@case
def processes_have_parents_lives_and_commands():
    r = Recording()
    r.thread(r.task("make", 10, command=["make", "-j2"], ppid=1, started=-50), sleep=1000)
    r.thread(r.task("cc", 11, command=["cc", "a.c"], ppid=10, started=100), 100, running=200,
             exited=True)
    r.thread(r.task("ld", 11, born=1, ppid=10, started=400), 400, running=600)
    r.checkpoint(1000).save()
    zero = 17 * 10**17 + START
    equal([(p["pid"], p["ppid"], p.get("command"), p["start_unix_ns"] - zero,
            p.get("end_unix_ns", zero) - zero) for p in summary()["processes"]],
          [(10, 1, "make -j2", ns(-50), 0), (11, 10, "cc a.c", ns(100), ns(300)),
           (11, 10, None, ns(400), 0)])


@case
def a_cycle_of_owners_is_a_deadlock():
    def deadlocks(owners, stack="pthread_mutex_lock@libc @libc", marks=OPEN, ends=(1000,)):
        """owners: each TID to that of the thread that it waits for. The others apply to TID 3."""
        r = Recording()
        tasks = {tid: r.task("t", tid, pid=1) for tid in range(1, 10)}
        for tid, owner in owners.items():
            where = stack if tid == 3 else "pthread_mutex_lock@libc @libc"
            start = 100 - tid if tid == 3 else 200
            for end in ends if tid == 3 else [1000]:
                r.wait(tasks[tid], frames(r, f"main {where} k:futex_wait"), start, end, end,
                       marks=marks if tid == 3 else OPEN,
                       facts=r.facts("futex", lock=64 * owner, kind="mutex", owner=tasks[owner]))
                start = end + 1
        return summary(r.checkpoint(1000).save())["deadlocks"]

    equal(sorted(deadlocks({2: 4, 4: 3, 3: 2, 9: 4, 5: 6, 6: 5, 7: 8})), [[2, 4, 3], [5, 6]])
    equal(deadlocks({3: 3}), [[3]])
    equal(deadlocks({2: 3, 3: 4}), [])
    # Signals end the waits of TID 3: while the other waits too, and before it has begun to.
    equal(deadlocks({2: 3, 3: 2}, marks=0, ends=(400, 600, 900)), [[2, 3]])
    equal(deadlocks({2: 3, 3: 2}, marks=0, ends=(150,)), [])
    equal(deadlocks({2: 3, 3: 2}, "pthread_mutex_timedlock@libc"), [])
    equal(deadlocks({2: 3, 3: 2}, "pthread_cond_wait@libc"), [])
