# SPDX-License-Identifier: GPL-2.0-only
"""Threads' totals, lost time, merging, and what the text report tells."""

import re

from harness import (SELFTESTS, case, equal, folded_ms, profctl, report, says, summary, threads_ms,
                     total_ms)
from recording import COPIED, NO_KERNEL, USER, WHOLE, Recording, ns, shop


@case
def totals_are_exact_and_not_sampled():
    r = Recording()
    before, after = r.task("sh", 5, born=1), r.task("gzip", 5, born=1)
    moved, reborn = r.task("gzip", 5, born=1, cgroup="/b"), r.task("next", 5, born=2)
    r.run(before, "main", 0, 10)
    r.run(after, "main", 10, 30)
    r.thread(after, start=12, running=14, io=4)
    r.thread(before, start=0, running=11, runnable=1)
    r.thread(moved, start=30, stopped=20)
    r.thread(reborn, start=60, uninterruptible=40)
    r.checkpoint(100).save()
    keys = "comm", "cgroup", "wall_ns", "running_ns", "runnable_ns", "blocked_ns", "estimated"
    equal([tuple(map(thread.get, keys)) for thread in summary()["threads"]], [
        ("gzip", "/", ns(30), ns(25), ns(1), ns(4), False),
        ("gzip", "/b", ns(20), 0, 0, ns(20), False),
        ("next", "/", ns(40), 0, 0, ns(40), False),
    ])
    equal(folded_ms(), {"sh;main": 10, "gzip;main": 20})


@case
def interrupts_on_an_idle_cpu_are_no_thread():
    r = Recording()
    r.run(r.task("swapper/1", 0), "k_softirq k_receive", 0, 30, flags=0)
    r.checkpoint(100).save()
    equal(folded_ms(), {"[interrupts];k_softirq;k_receive": 30})
    equal((summary()["interrupt_ns"], summary()["threads"]), (ns(30), []))
    says(report(), r"30 ms [- ]+\[interrupts\] on idle CPUs")


@case
def lost_time_is_shown_once():
    r = Recording()
    task = r.task("app", 1)
    r.run(task, "main", 0, 100)
    r.lost(400, 30, cpu_ms=250, wait_ms=100, cpu=0)
    r.lost(900, 12, wait_ms=700, cpu=1)
    r.thread(task, running=300, runnable=100, io=600, lost={"running": 200, "runnable": 100, "io": 600})
    r.checkpoint(1000).save()
    equal(folded_ms(), {"app;main": 100, "app;[lost]": 200, "[lost]": 50})
    equal(folded_ms("--mode", "offcpu"),
          {"app;[lost];[io]": 600, "app;[lost];[runnable]": 100, "[lost]": 100})
    equal(total_ms("--mode", "wall", "--pid", "1"), 1000)
    equal(total_ms("--mode", "wall", "--cpu", "1"), 700)
    equal(total_ms("--mode", "wall", "--time", ",0.5"), 450)
    got = summary()
    equal((got["lost_samples"], got["lost_ns"], got["threads"][0]["lost_ns"]), (42, ns(1050), ns(900)))
    says(report(), "42 records were lost.* 1.05 s.*--buffer-size")
    says(profctl("report", "--format", "folded")[1], "warning: 42 records were lost")


def rotated():
    first, second = Recording(), Recording(since=400)
    first.run(first.task("app", 1), "main early", 0, 400)
    # Born after the checkpoint's time, and sampled before its record.
    first.run(first.task("late", 2), "main", 400, 410)
    first.lost(390, 1, cpu_ms=10)
    first.thread(first.task("app", 1), running=400)
    second.run(second.task("app", 1), "main late", 400, 990)
    second.thread(second.task("app", 1), running=600, lost={"running": 10})
    second.thread(second.task("late", 2), running=10)
    return first.checkpoint(400), second.checkpoint(1000)


@case
def rotated_files_merge():
    first, second = rotated()
    files = first.save("a"), second.save("b")
    first.records += second.records
    for args in files, files[::-1], [first.save("joined")]:
        equal(threads_ms(*args), {"app": (1000, 0, 0), "late": (10, 0, 0)})
        equal(folded_ms(*args),
              {"app;main;early": 400, "app;main;late": 590, "app;[lost]": 10, "late;main": 10})
        got = summary(*args)
        equal((got["duration_ns"], got["lost_ns"], got["cut"]), (ns(1000), ns(10), False))
    equal(summary("b")["duration_ns"], ns(600))
    equal(folded_ms("b", "--time", "0.3,0.5")["app;main;late"], 100)


@case
def captures_side_by_side_share_their_duration():
    other = Recording(capture=2, since=500, events=["task-clock"])
    other.run(other.task("other", 99), "main", 500, 600)
    files = shop().save("a"), other.checkpoint(1200).save("b")
    equal(summary(*files)["duration_ns"], ns(1200))
    equal(summary(*files, Recording(capture=3, since=5000).checkpoint(5100).save("c"))["duration_ns"],
          ns(1300))
    says(report(*files), "Only some of the recordings have cpu-clock")
    equal(total_ms("a", "a"), 2000)
    says(report("a", "a"), "The recordings overlap")


@case
def the_text_report_has_each_cgroup():
    text = report(shop().save())
    says(text, r"Time by cgroup and state, in 1.00 s threads running runnable throttled sleep io ",
         r" 1 100 ms 900 ms 850 ms - - - - /webby ", r" 2 500 ms 100 ms - 1.40 s - - - /web ",
         r"stacks on CPU, by cpu-clock: 1.00 s 40.0% 400 ms nginx hash < start 30.0% ",
         r"100.0% of user stacks are whole")
    assert "Warning" not in text and "Note" not in text, text


@case
def a_limit_on_a_parent_is_shown():
    r = shop()
    r.throttle("/web", 70)
    got = summary(r.save(), "--tid", "11")["cgroups"]
    equal({c["cgroup"]: c["throttled_ns"] for c in got}, {"/web": ns(70), "/web/api": 0})


@case
def sleepers_do_not_drown_busy_threads():
    r = shop()
    for tid in range(100, 160):
        task = r.task("idle", tid)
        r.wait(task, f"main rest{tid}", 0, 999.9 + tid % 2 / 10, 1000)
        r.thread(task, sleep=999.9 + tid % 2 / 10, runnable=0.1 - tid % 2 / 10)
    sections = re.split(r"\nTop stacks off CPU, ", report(r.save()))[1:]
    equal([section.split(":")[0] for section in sections],
          ["in the middle of work", "waiting for work"])
    says(sections[0], r"600 ms nginx \[io\] storage, once k_schedule < sync < start")
    equal([len(re.findall(r"\[sleep\].*\s+rest", section)) for section in sections], [0, 4])
    equal(report("--limit", "0", "--state", "sleep").split("Top stacks")[1].count("rest"), 60)


@case
def what_went_wrong_is_told():
    r = Recording(flags=NO_KERNEL)
    r.run(r.task("app", 1), "main", 0, 10)
    r.note("the disk was slow")
    r.checkpoint(10, threads_missed=7, totals_missed=3, names_missed=2, thresh_max_ns=ns(80),
                 event={"overflows": 0, "enabled_ns": 100, "running_ns": 25, "throttles": 4}).save()
    for text in report(), " ".join(summary()["notes"]):
        says(text, "missed 7 threads, past its limit of 1000", "exact totals of 3 threads",
             "2 descriptions", "threshold rose from 10 ms to 80 ms", "cpu-clock never fired",
             "multiplexed, and counted only 25%", "throttled 4 times", "the disk was slow",
             "Kernel frames were withheld")


@case
def what_the_kernel_lacks_is_told():
    told = {1: "kernel locks", 2: "unthrottle_cfs_rq", 4: "workingset_refault", 8: "CONFIG_KPROBES"}
    for lacks in 0, *told:
        r = Recording()
        r.run(r.task("app", 1), "main", 0, 10)
        r.checkpoint(10, lacks=lacks).save()
        for text in " ".join(report().split()), " ".join(summary()["notes"]):
            equal([bit for bit, words in told.items() if words in text], [lacks] if lacks else [])


@case
def the_cost_and_its_limit_are_told():
    r = Recording()
    r.run(r.task("app", 1), "main", 0, 1000)
    r.checkpoint(1000, module_ns=ns(12), reader_ns=ns(88), online_cpus=4, max_overhead=5000,
                 slowdown_max=3, slowed_ns=ns(700), overrun_ns=ns(200), thresh_max_ns=ns(80)).save()
    says(report(), "2.50% of all CPUs: 12 ms in the module, 88 ms in the recorder",
         "--max-overhead 0.5, the capture lowered its rates, down to 1/8, for 700 ms",
         "For 200 ms the capture cost more than --max-overhead 0.5")
    assert "threshold rose" not in report()
    assert summary()["overhead_percent"] == 2.5


@case
def few_whole_stacks_come_with_the_cure():
    for root, whole, flags, cure in [("[broken]", 0, USER, "--call-graph dwarf, "),
                                     ("[broken]", COPIED, USER, "--buffer-size"),
                                     ("[truncated]", COPIED, USER | COPIED, "--max-depth"),
                                     ("[broken]", COPIED, USER | COPIED, "in /absent/app")]:
        r = Recording()
        task = r.task("app", 1)
        r.run(task, "main", 0, 10, flags=USER | WHOLE | whole)
        r.run(task, [root, "leaf"], 10, 40, flags=flags)
        r.run(r.task("kworker", 2), "k_work", 0, 40, flags=0)
        says(report(r.checkpoint(40).save()), "25.0% of user stacks are whole", cure)


@case
def the_causes_of_broken_stacks_are_of_the_same_view():
    notes = summary(SELFTESTS / "data/v1-lost.kprof", "--mode", "offcpu")["notes"]
    whole, *causes = map(int, re.findall(r"(\d+)%", next(n for n in notes if "are whole" in n)))
    assert causes and whole + sum(causes) <= 100 + len(causes), notes


@case
def the_cure_names_the_binary_and_is_not_in_use():
    for mark, gap, settings, cure, useless in [
            ("[truncated]", "depth", {}, "in app, at 512 frames: raise --max-depth", "dwarf"),
            ("[truncated]", "depth", {"depth": 4096}, "at 4096 frames", "--max-depth"),
            ("[truncated]", "short copy", {"copy": 32768}, "libx.so.*dwarf,65536", "--max-depth"),
            ("[truncated]", "short copy", {"copy": 65536}, "libx.so.*frame-pointer", "dwarf"),
            ("[broken]", "no copy", {"call_graph": 1}, "libx.so.*dwarf", "--buffer-size"),
            ("[broken]", "no copy", {"call_graph": 2}, "libx.so.*--buffer-size", "dwarf"),
            ("[broken]", "no rule", {}, "libx.so, which has no unwind table", "frame-pointer"),
            ("[broken]", "bad rule", {}, "libx.so, whose unwind table", "frame-pointer"),
            ("[broken]", "no file", {}, "libx.so, which was gone", "frame-pointer"),
            ("[broken]", "generated", {}, "code that app generated", "libx.so")]:
        r = Recording(**settings)
        task = r.task("app", 1)
        r.run(task, [(mark, gap), ("/absent/libx.so", 0, 64), "leaf"], 0, 70, flags=USER)
        r.run(task, ["main", ("[broken]", "no rule"), "other"], 70, 100, flags=USER | COPIED)
        r.checkpoint(100).save()
        note, = [text for text in summary()["notes"] if "are whole" in text]
        says(note, "70% .*" + cure + r".* 30% are \[broken] in /absent/app, which has no unwind")
        equal(useless in note, False)


@case
def only_stacks_that_lost_frames_are_counted_under_their_reason():
    no_maps = 0x10
    r = Recording()
    task = r.task("app", 1, started=0)
    r.run(task, "main", 0, 1000, flags=USER | WHOLE | COPIED)
    r.run(task, ["[swapped]", "leaf"], 1000, 1030, flags=USER | COPIED)
    r.run(task, ["[broken]", "leaf"], 1030, 1050, flags=USER | COPIED | no_maps)
    r.run(task, ["[broken]", "other"], 1050, 1060, flags=USER | COPIED)
    text = report(r.checkpoint(1060, stacks_contended=1217).save())
    says(text, r"\b3 stacks are \[swapped]", r"\b2 stacks end early because")
    equal("1217" in text or "1,217" in text, False)


@case
def no_samples_come_with_the_reason():
    says(report(Recording().checkpoint(10).save()), "no samples: the targets had no threads")
    for name in "text", "threads", "json", "folded", "svg", "html", "pprof", "firefox", "perf-script":
        says(profctl("report", "--format", name, "-o", "out")[1], "no samples")
    r = Recording()
    r.wait(r.task("app", 1), "main", 0, 10, 10)
    says(report(r.checkpoint(10).save()), "no samples on CPU.*--mode offcpu")
