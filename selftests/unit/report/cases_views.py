# SPDX-License-Identifier: GPL-2.0-only
"""Modes, grouping, filters, events and wakers."""

from harness import (case, equal, folded, folded_ms, profctl, refused, report, says, summary,
                     threads_ms, total_ms)
from readers import pprof, pprof_totals
from recording import IN_IRQ, NO_OFF_CPU, Recording, ns, shop

ON_CPU = {
    "a-very-long-nam;main;crunch": 100,
    "nginx;main;serve;parse": 300,
    "nginx;main;serve;write;k_write": 200,
    "nginx;start;hash": 400,
}
OFF_CPU = {
    "a-very-long-nam;main;crunch;[runnable]": 900,
    "idler;main;pause;k_schedule;[sleep]": 1000,
    "nginx;main;serve;poll;k_schedule;[runnable]": 100,
    "nginx;main;serve;poll;k_schedule;[sleep]": 400,
    "nginx;start;sync;k_schedule;[io]": 600,
}


@case
def modes():
    shop().save()
    equal(folded_ms(), ON_CPU)
    equal(folded_ms("--mode", "cpu"), ON_CPU)
    equal(folded_ms("--mode", "offcpu"), OFF_CPU)
    equal(folded_ms("--mode=wall"), ON_CPU | OFF_CPU)
    assert "stacks off CPU" not in report("--mode", "cpu")
    assert "stacks on CPU" not in report("--mode", "offcpu")


@case
def root_frames():
    shop().save()
    equal(folded_ms("--by", "cgroup,process,thread,pid,tid,cpu,sched", "--mode", "wall", "-t", "11"), {
        "/web/api;nginx;worker;[PID-10];[TID-11];[CPU-1];[SCHED_OTHER];start;hash": 400,
        "/web/api;nginx;worker;[PID-10];[TID-11];[CPU-1];[SCHED_OTHER];start;sync;k_schedule;[io]": 600,
    })
    equal(folded_ms("--by", "sched, cpu,", "-p", "20"), {"[SCHED_BATCH];[CPU-2];main;crunch": 100})
    equal(folded_ms("--by", "none", "-p", "20"), {"main;crunch": 100})


@case
def threads_with_one_stack_are_told_apart_by_each_root():
    r = Recording()
    for comm, tid, pid, process, cgroup, ms in [
        ("a", 1, 1, "p", "/x", 10), ("a", 2, 1, "p", "/x", 20), ("b", 3, 1, "p", "/x", 40),
        ("a", 4, 4, "p", "/x", 80), ("a", 5, 1, "p", "/y", 160), ("a", 6, 1, "q", "/x", 320),
    ]:
        r.run(r.task(comm, tid, pid, process, cgroup), "main", 0, ms)
    r.checkpoint(320).save()
    for by, want in [
        ("thread", {"a": 590, "b": 40}), ("pid", {"[PID-1]": 550, "[PID-4]": 80}),
        ("cgroup", {"/x": 470, "/y": 160}), ("process", {"p": 310, "q": 320}),
        ("tid", {f"[TID-{i + 1}]": 10 << i for i in range(6)}),
    ]:
        equal(folded_ms("--by", by), {f"{root};main": ms for root, ms in want.items()})


@case
def filters():
    shop().save()
    for args, want in [
        ("--pid 10", 2000), ("--pid 10,20", 3000), ("--pid 10 --pid 30", 3000), ("--tid 10", 1000),
        ("--comm worker", 1000), ("--comm nginx", 2000), ("--comm a-very-long-name-indeed", 1000),
        ("--comm idler,worker", 2000), ("--cpu 1", 1200), ("--cpu 0,2-3", 2800),
        ("--state io", 600), ("--state [sleep],runnable", 2400), ("--state blocked", 2000),
        ("--state running", 1000), ("--include ^serve$", 1000), ("--include parse|hash", 700),
        ("--include parse --include hash", 700), ("--exclude k_", 1700), ("--exclude nginx", 2000),
        ("--include serve --exclude poll", 500), ("--pid 10 --cpu 1 --state running", 600),
        ("--cgroup /", 4000), ("--cgroup /web/api,/webby", 2000), ("--cgroup /we", 0),
    ]:
        equal((args, total_ms("--mode", "wall", *args.split())), (args, want))
    for path in "/web", "web", "web/", "//web/.", "/sys/fs/cgroup/web/", "/sys/fs/cgroup/unified/web":
        equal(list(threads_ms("--cgroup", path)), ["nginx", "worker", "idler"])
    says(profctl("report", "--pid", "99")[1], "no samples that match the filters")


@case
def a_state_implies_the_mode_and_picks_threads():
    shop().save()
    equal(total_ms("--state", "io"), 600)
    equal(total_ms("--state", "running,io"), 1600)
    equal(threads_ms("--state", "io"), {"worker": (400, 0, 600)})


@case
def time_clips_each_part_of_a_wait():
    shop().save()
    for times in "0.25,0.75", "250ms, 750ms":
        equal(folded_ms("--mode", "wall", "--tid", "10", "--time", times), {
            "nginx;main;serve;parse": 50,
            "nginx;main;serve;poll;k_schedule;[sleep]": 400,
            "nginx;main;serve;poll;k_schedule;[runnable]": 50,
        })
    equal(threads_ms("--time", "0.25,0.75"), {
        "nginx": (50, 50, 400), "worker": (150, 0, 350), "a-very-long-nam": (0, 500, 0),
        "idler": (0, 0, 500)})
    for times, duration, estimated in (",0.4", 400, True), ("0.4,", 600, True), ("0,1m", 1000, False):
        got = summary("--time", times)
        equal((got["duration_ns"], got["wall_ns"]), (ns(duration), ns(4 * duration)))
        equal({thread["estimated"] for thread in got["threads"]}, {estimated})
    says(report("--time", "5,6"), "--time is outside the recording")


@case
def a_sampled_wait_counts_for_its_weight():
    r = Recording()
    r.wait(r.task("app", 1), "main", 100, 102, 103, weights=(20, 10))
    r.checkpoint(1000).save()
    equal(folded_ms("--mode", "offcpu"), {"app;main;[sleep]": 20, "app;main;[runnable]": 10})
    equal(folded_ms("--mode", "offcpu", "--time", ",101ms"), {"app;main;[sleep]": 10})


@case
def a_wait_counts_once_whichever_part_is_shown():
    shop().save()
    for states in "runnable", "sleep", "runnable,sleep":
        got = summary("--tid", "10", "--state", states)
        equal((got["offcpu_samples"], got["notes"]), (1, []))
    equal(profctl("report", "-f", "folded", "-t", "10", "--mode", "offcpu", "--include", "runnable"),
          ("nginx;main;serve;poll;k_schedule;[runnable] 100000\n", ""))


@case
def wrong_usage_names_the_option():
    shop().save()
    for args in ["--mode idle", "--by colour", "--state asleep", "--pid x", "--pid -1", "--cpu 3-1",
                 "--tid 4294967296", "--time 1", "--time 2,1", "--time 1,2,3", "--time a,b", "--time ,",
                 "--include (", "--format pdf", "--cgroup ,", "--limit x", "--colour", "--mode"]:
        refused(2, args.split()[0], "report", *args.split())
    for option in "--pid", "--include", "--exclude", "--event":
        refused(2, f"{option} needs a value", "report", option, "")
    refused(1, "--debug-dir absent: No such file", "report", "--debug-dir", "absent")
    for command in "report", "diff":
        says(profctl(command, "--help")[0], f"Examples: profctl {command} ")


@case
def events_total_by_period():
    r = Recording(events=["page-faults", "cpu-clock", "cycles:u"])
    task = r.task("app", 1)
    r.hit(task, "main rare", 1, 1000, event=0)
    for time in range(5):
        r.hit(task, "main often", time, 7, event=0)
    r.hit(task, "main spin", 2, ns(10), event=1)
    r.hit(task, "main spin", 3, 123456789, event=2)
    r.checkpoint(10).save()
    equal(folded(), {"app;main;spin": 10000})
    equal(folded("--event", "page-faults"), {"app;main;often": 35, "app;main;rare": 1000})
    equal(folded("--event", "cycles"), {"app;main;spin": 123456789})
    says(report(), "6 more, of 1035 in all, with --event page-faults")
    refused(1, "wall needs an event that is time", "report", "--mode", "wall", "--event", "cycles:u")
    refused(1, "not recorded.* has page-faults, cpu-clock, cycles:u", "report", "--event", "branches")
    report("--mode", "cpu", "-o", "a.pprof")
    equal(pprof_totals("a.pprof"),
          {"cpu/nanoseconds[dflt]": ns(10), "page-faults/count": 1035, "cycles:u/count": 123456789})


@case
def a_recording_without_an_event_shows_its_waits():
    r = Recording(events=[])
    task = r.task("app", 1)
    r.wait(task, "main nap", 0, 70, 70)
    r.thread(task, running=30, sleep=70)
    r.checkpoint(100).save()
    equal(folded_ms(), {"app;main;nap;[sleep]": 70})
    equal(threads_ms("--time", "50ms,"), {"app": (30, 0, 20)})
    for name in "text", "threads", "json", "svg", "html", "pprof", "firefox":
        equal(profctl("report", "--format", name, "-o", "out"), ("", ""))
    for args in "--mode cpu", "--mode wall":
        refused(1, "-e none: use --mode offcpu", "report", *args.split())
    refused(1, "cannot hold waits", "report", "--format", "perf-script")


@case
def a_recording_without_waits_says_so():
    r = Recording(flags=NO_OFF_CPU)
    task = r.task("app", 1)
    r.run(task, "main", 0, 40)
    r.thread(task, running=40, sleep=60)
    r.checkpoint(100).save()
    equal(threads_ms("--time", ",50ms"), {"app": (40, 0, 10)})
    equal(profctl("report")[1], "")
    says(profctl("report", "--mode", "wall", "--format", "folded")[1], "made with --no-off-cpu")


@case
def wakers_come_early_late_or_never():
    r = Recording()
    waiter, other = r.task("waiter", 1), r.task("other", 2)
    r.wake(1, other, "main post k_wake")
    r.wait(waiter, "main get", 0, 10, 11, waker=1)
    r.wait(waiter, "main get", 20, 40, 40, waker=2)
    r.wait(waiter, "main get", 50, 80, 80, waker=3)
    r.wake(2, 0, "k_irq k_wake", flags=IN_IRQ)
    r.thread(waiter, running=39, runnable=1, sleep=60)
    r.checkpoint(100).save()
    equal(folded_ms("--mode", "offcpu", "--pid", "1"), {
        "waiter;main;get;[woken by];other;main;post;k_wake;[sleep]": 10,
        "waiter;main;get;[woken by];[interrupt];k_irq;k_wake;[sleep]": 20,
        "waiter;main;get;[sleep]": 30,
        "waiter;main;get;[runnable]": 1,
    })
    equal(folded_ms("--state", "sleep", "--no-wakers"), {"waiter;main;get;[sleep]": 60})
    equal(list(threads_ms()), ["waiter"])
    says(report(), r"10 ms waiter \[sleep\] other, once get < main woken by other: k_wake < post < main ",
         r"woken by \[interrupt\]: k_wake < k_irq ")
    report("-o", "a.pprof")
    says(pprof("-traces", "-sample_index=off_cpu", "a.pprof"),
         r"waker: other .*10ms \[sleep\] k_wake post main other \[woken by\] get main waiter")


@case
def frames_without_a_name():
    r = Recording()
    task = r.task("app", 1)
    library, vdso, jit = ("/absent/libfoo.so", 0, 0x1A47), ("[vdso]", 1, 0x9C0), ("", 3, 0x7F00)
    r.run(task, ["[broken]", library, vdso, jit, "[kernel]"], 0, 10)
    r.run(task, ["[truncated]", "deep"], 10, 20)
    r.run(task, [], 20, 30)
    r.name(r.frame(library), [], start=0x1A40)
    r.checkpoint(30).save()
    equal(list(folded()), ["app;[broken];[libfoo.so+0x1a40];[vdso+0x9c0];[unknown];[kernel]",
                           "app;[truncated];deep", "app;[unknown]"])
