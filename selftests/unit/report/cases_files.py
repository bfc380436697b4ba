# SPDX-License-Identifier: GPL-2.0-only
"""Files that are absent, empty, foreign, newer, cut or damaged."""

import json
import os
import pathlib
import random
import struct
import subprocess

from harness import (SELFTESTS, case, equal, folded_ms, profctl, refused, report, says, summary,
                     threads_ms)
from recording import FRAME, HIT, NAME, OBJECT, OPEN, STACK, Recording, ns, shop


@case
def a_file_that_cannot_be_read_is_named_with_the_cause():
    refused(1, "kprof.data: No such file.*profctl record", "report")
    refused(1, "Is a directory", "report", ".")
    for content, cause in (b"", "empty"), (b"PERFILE2" + bytes(200), "not a kprof recording"):
        pathlib.Path("bad").write_bytes(content)
        refused(1, f"bad: .*{cause}", "report", shop().save(), "bad", "-o", "out")
    for versions in (2, 1), (1, 2):
        refused(1, "newer kprof.*upgrade", "report", Recording(versions=versions).save())
    assert not os.path.exists("out")


@case
def standard_input():
    data = b"".join(shop().records)
    equal(json.loads(profctl("report", "-", "--format", "json", stdin=data)[0])["samples"], 104)
    refused(1, "standard input: .*empty", "report", "-")


@case
def a_report_that_cannot_be_written_is_an_error():
    shop().save()
    refused(1, "No space left", "report", "-o", "/dev/full")
    refused(1, "cannot create absent/a.svg", "report", "-o", "absent/a.svg")
    refused(1, "is a recording, and -o would replace it", "report", "-o", "kprof.data")
    equal(summary()["samples"], 104)
    for versions in (2, 1), (1, 2):
        refused(1, "is a recording", "report", "-o", Recording(versions=versions).save("newer"))


@case
def a_cut_file_gives_all_before_the_cut():
    r = shop()
    hits = [i for i, record in enumerate(r.records) if struct.unpack_from("H", record)[0] == HIT]
    for rest in 0, 3, 20:
        pathlib.Path("kprof.data").write_bytes(b"".join(r.records[:hits[35]]) + r.records[hits[35]][:rest])
        out, err = profctl("report", "--format", "json")
        equal(err.count("\n"), 1)
        says(err, "kprof.data.* cut short")
        got = json.loads(out)
        equal((got["cut"], got["duration_ns"], got["threads"][0]["estimated"]), (True, ns(845), True))
        equal(threads_ms(), {"nginx": (350, 100, 400)})
        equal(folded_ms(), {"nginx;main;serve;parse": 300, "nginx;main;serve;write;k_write": 50})
    says(report("--format", "threads"), "0~ nginx")
    pathlib.Path("kprof.data").write_bytes(r.records[0][:100])
    refused(1, "cut short", "report")


@case
def samples_after_the_last_checkpoint_add_to_its_totals():
    r = Recording()
    task, gone = r.task("app", 1), r.task("gone", 2)
    r.run(task, "main", 0, 100)
    r.thread(task, running=97, sleep=3)
    r.checkpoint(100)
    r.thread(gone, start=100, running=12)
    r.run(gone, "main", 100, 110)
    r.run(task, "main", 100, 150)
    equal(threads_ms(r.save()), {"app": (147, 0, 3), "gone": (12, 0, 0)})
    equal([thread["estimated"] for thread in summary()["threads"]], [True, False])


@case
def ids_are_not_trusted():
    for fields in [(STACK, "IIII", 2, 2, 1, 0), (STACK, "IIII", 2, 0, 99, 0),
                   (STACK, "IIII", 2**32 - 1, 0, 1, 0), (FRAME, "IIQII", 2, 99, 0, 0, 0),
                   (FRAME, "IIQII", 1, 0, 0, 0, 0), (NAME, "IIQII", 0, 0, 0, 0, 0),
                   (OBJECT, "IHH32sII", 7, 0, 0, b"", 0, 0)]:
        r = Recording()
        r.run(r.task("app", 1), "main", 0, 10)
        r.put(*fields)
        out, err = profctl("report", r.checkpoint(10).save(), "--format", "folded")
        equal(out, "app;main 10000\n")
        says(err, "damaged")

    r = Recording()
    r.run(r.task("app", 1), 99, 0, 10)
    r.run(77, "main", 0, 20)
    r.put(4000, "Q", 0)
    equal(folded_ms(r.checkpoint(20).save()), {"app;[unknown]": 10, "[unknown];main": 20})
    says(report(), "does not describe")


@case
def the_deepest_stack_is_whole_and_a_deeper_one_refused():
    for depth, lines in (4096 + 128, 1), (20000, 0):
        r = Recording()
        r.run(r.task("app", 1), ["again"] * depth, 0, 10)
        out, err = profctl("report", r.checkpoint(10).save(), "--format", "folded")
        equal(out, ("app" + ";again" * depth + " 10000\n") * lines)
        equal("deeper than" in err, not lines)


@case
def scrambled_files_crash_no_format():
    dice = random.Random(1)
    r = shop()
    r.wake(1, 1001, "main")
    r.wait(1002, "main", 0, 1, 2, waker=1)
    late = r.task("late", 40, cgroup="/web/api", command=["late", "-x"], ppid=10, started=1)
    for start, marks in (0, OPEN), (300, 0), (600, OPEN):
        facts = r.facts("futex", ("pipe", "pipe:[1]"), kind="pi", symbol=f"lock+{start:#x}",
                        owner=late, woken_by=1001)
        r.wait(late, "main", start, start + 200, start + 300, facts=facts, marks=marks, began=0,
               shares=[("cpu", 0.5, 1002), ("quota", 0.25, 1)])
    r.lost(1, 1, 1, 1)
    r.thread(1001, running=5, lost={"running": 1, "io": 1})
    records = [record for record in r.records if record[:2] != struct.pack("H", HIT) or dice.random() < 0.1]
    formats = "text", "json", "folded", "svg", "pprof", "firefox", "perf-script", "threads", "html"
    reports = 0
    for number in range(180):
        scrambled = list(map(bytearray, records))
        for record in dice.sample(scrambled, 4):
            at = dice.randrange(8, min(len(record), 136), 8)
            record[at:at + 8] = struct.pack("Q", dice.choice([0, 1, 2**63, 2**64 - 1, dice.getrandbits(64)]))
        pathlib.Path("kprof.data").write_bytes(b"".join(scrambled))
        view = dice.choice([[], ["--time", "0.2,0.7"], ["--cpu", "1"], ["--by", "cpu,sched,cgroup"],
                            ["--by", "command,cause,object,culprit", "--min-wait", "1"]])
        done = subprocess.run([os.environ["PROFCTL"], "report", "-f", formats[number % 9], *view],
                              capture_output=True, timeout=60, check=False)
        assert done.returncode in (0, 1) and b"Sanitizer" not in done.stderr, (number, done.stderr)
        assert b"runtime error" not in done.stderr, (number, done.stderr)
        reports += bool(done.stdout)
    assert reports > 90, f"only {reports} got as far as a format"


@case
def recordings_of_format_1_still_open():
    """A spinning shell and a sleeper, by profctl and by cat. The sums were made without kprof."""
    for name, duration, samples, on_cpu, off_cpu, running, runnable in [
        ("v1.kprof", 503921981, 28, 489795912, 534661422, 474957796, 28964185),
        ("v1-raw.kprof", 1366726175, 69, 1306122432, 1406726175, 1324016895, 42709280),
    ]:
        got = summary(SELFTESTS / "data" / name)
        equal((got["duration_ns"], got["samples"], got["events"][0]["total"], got["offcpu_stacks_ns"]),
              (duration, samples, on_cpu, off_cpu))
        keys = "comm", "cgroup", "running_ns", "runnable_ns", "blocked_ns"
        equal([tuple(map(thread.get, keys)) for thread in got["threads"]],
              [("dash", "/demo", running, runnable, 0), ("sleep", "/demo", 0, 0, duration)])
    says(report(SELFTESTS / "data/v1.kprof", "--format", "folded", "--state", "sleep"),
         r"^sleep;.*;__libc_start_main;.*;clock_nanosleep;.*;do_nanosleep;.*;\[sleep\] 503922 $")
