# SPDX-License-Identifier: GPL-2.0-only
"""Comparing two recordings."""

import json
import pathlib

from harness import case, equal, profctl, refused, says
from readers import flamegraph_total, svg_boxes
from recording import Recording, ns


def service(path, seconds, nap, event="cpu-clock", **shares):
    """Each second, each function runs for its share in milliseconds, and the thread naps."""
    r = Recording(events=[event])
    task = r.task("app", seconds)
    for function, ms in shares.items():
        r.run(task, ["main", function], 0, ms * seconds)
    r.wait(task, "main nap k_schedule", 0, nap * seconds, nap * seconds)
    r.thread(task, running=sum(shares.values()) * seconds, sleep=nap * seconds)
    return r.checkpoint(1000 * seconds).save(path)


def pair():
    return (service("old", 4, 500, gone=100, same=200, shrunk=200),
            service("new", 1, 250, born=500, shrunk=50, same=200))


@case
def a_diff_is_scaled_for_duration():
    out = profctl("diff", *pair(), "--format", "folded")[0]
    equal(out.splitlines(), ["app;main;born 0 500000", "app;main;gone 100000 0",
                             "app;main;same 200000 200000", "app;main;shrunk 200000 50000"])
    profctl("diff", *pair(), "--mode", "wall", "-o", "a.folded")
    equal(flamegraph_total("a.folded"), 1000000)
    equal(profctl("diff", *pair(), "-f", "folded", "--include", "shrunk", "--by", "none")[0],
          "main;shrunk 200000 50000\n")


@case
def a_diff_ranks_by_change():
    says(profctl("diff", *pair())[0],
         r"500 ms 750 ms \+250 ms \+50.0% running 500 ms 250 ms -250 ms -50.0% sleep ",
         r"\(all\) - 500 ms \+500 ms new born 200 ms 50 ms -150 ms -75.0% shrunk 100 ms - -100 ms "
         r"-100.0% gone 200 ms 200 ms 0 \+0.0% same ",
         r"Functions off CPU.* -250 ms -50.0% nap ")
    got = json.loads(profctl("diff", *pair(), "--format", "json")[0])
    main = next(function for function in got["cpu"] if function["name"] == "main")
    equal((got["scale"], main["total_before"], main["total_after"]), (0.25, ns(500), ns(750)))


def stalled(path, seconds, quota, lock, address, port, named=True):
    """Each second, so many milliseconds of each kind of wait. Unless named, they have no objects."""
    r = Recording()
    task = r.task("app", 1, cgroup="/web")
    for at in range(0, 1000 * seconds, 1000):
        r.wait(task, "main spin", at, at, at + quota, state="runnable", shares=[("quota", 1, 1)])
        r.wait(task, "main pthread_mutex_lock", at + 500, at + 500 + lock, at + 500 + lock,
               facts=r.facts("futex", kind="mutex", symbol="config_lock") if named else 0)
        r.wait(task, "main pthread_mutex_lock", at + 800, at + 850, at + 850,
               facts=r.facts("futex", kind="mutex", lock=address) if named else 0)
        r.wait(task, "main read", at + 900, at + 970, at + 970,
               facts=r.facts("read", ("socket", f"tcp 10.0.0.9:{port}", True)))
    r.thread(task, runnable=quota * seconds, sleep=(lock + 120) * seconds)
    r.throttle("/web", (quota - 10) * seconds)
    return r.checkpoint(1000 * seconds).save(path)


@case
def a_diff_compares_causes_and_throttling():
    old, new = stalled("old", 2, 100, 200, 0x7000, 40000), stalled("new", 1, 400, 100, 0x9000, 40001)
    text = profctl("diff", old, new)[0]
    says(text, r"change 100 ms 400 ms \+300 ms \+300.0% \[quota\] 100 ms 400 ms \+300 ms \+300.0% /web "
               r"70 ms 70 ms 0 \+0.0% \[socket\] 70 ms 70 ms 0 \+0.0% tcp 10.0.0.9 "
               r"250 ms 150 ms -100 ms -40.0% \[lock\] 200 ms 100 ms -100 ms -50.0% config_lock "
               r"Throttled.* change 90 ms 390 ms \+300 ms \+333.3% /web ")
    assert "new" not in text.split("Time of all")[1], text
    got = json.loads(profctl("diff", old, new, "--format", "json")[0])
    equal([(c["cause"], c["object"], c["ns_before"] / 1e6, c["ns_after"] / 1e6) for c in got["causes"]],
          [("quota", "/web", 100, 400), ("lock", "", 50, 50), ("socket", "tcp 10.0.0.9", 70, 70),
           ("lock", "config_lock", 200, 100)])
    equal(got["throttled"], [{"cgroup": "/web", "ns_before": ns(90), "ns_after": ns(390)}])


@case
def objects_that_only_one_side_could_name_are_no_change():
    text = profctl("diff", stalled("old", 1, 100, 200, 0, 1, named=False),
                   stalled("new", 1, 100, 200, 0x9000, 1))[0]
    says(text, r"250 ms 250 ms 0 \+0.0% \[lock\]")
    assert "config_lock" not in text, text


@case
def wakers_are_compared_only_if_both_sides_have_them():
    for path, waker in ("with", 1), ("without", 0):
        r = Recording()
        task = r.task("app", 1)
        if waker:
            r.wake(waker, r.task("peer", 2), "main send")
        r.wait(task, "main read", 0, 100, 100, waker=waker)
        r.thread(task, sleep=100)
        r.checkpoint(100).save(path)
    view = "--format=folded", "--mode=offcpu"
    for files in ("with", "without"), ("without", "with"), ("-", "without"):
        out, err = profctl("diff", *files, *view, stdin=pathlib.Path("with").read_bytes())
        equal(out, "app;main;read;[sleep] 100000 100000\n")
        says(err, "wakers are left out, since only (with|standard input) has them")
    equal(profctl("diff", "with", "with", *view),
          ("app;main;read;[woken by];peer;main;send;[sleep] 100000 100000\n", ""))


@case
def a_differential_flame_graph_is_red_where_it_grew():
    profctl("diff", *pair(), "-o", "a.svg")
    fills = {title.split()[0]: bytes.fromhex(box["fill"][1:]) for title, _, box in svg_boxes("a.svg")}
    redness = {name: (rgb[0] > rgb[2]) - (rgb[0] < rgb[2]) for name, rgb in fills.items()}
    equal([redness[name] for name in ("born", "same", "shrunk", "gone")], [1, 0, -1, -1])


@case
def recursion_counts_once_in_a_total():
    r = Recording()
    r.run(r.task("app", 1), "main walk visit walk", 0, 10)
    path = r.checkpoint(10).save()
    got = json.loads(profctl("diff", path, path, "--format", "json")[0])["cpu"]
    equal({f["name"]: f["total_after"] for f in got}["walk"], ns(10))


@case
def the_kernel_and_a_program_may_share_a_name():
    r = Recording()
    task = r.task("app", 1)
    r.run(task, "main memcpy", 0, 10)
    r.run(task, "main k_memcpy", 10, 30)
    r.name(r.frame("k_memcpy"), [("memcpy", "", 0)])
    path = r.checkpoint(30).save()
    says(profctl("diff", path, path)[0], r"10 ms 0 \+0.0% memcpy 20 ms 20 ms 0 \+0.0% memcpy \[kernel\]")
    got = json.loads(profctl("diff", path, path, "--format", "json")[0])["cpu"]
    equal({f["kernel"]: f["self_after"] for f in got if f["name"] == "memcpy"},
          {False: ns(10), True: ns(20)})


@case
def what_cannot_be_compared_is_refused():
    old, new = pair()
    refused(2, "two recordings", "diff", old)
    refused(2, "not pprof", "diff", old, new, "-o", "a.pprof")
    refused(1, "new covers no time within --time", "diff", old, new, "--time", "2,3")
    faults = service("faults", 1, 100, event="page-faults", touch=10)
    refused(1, "old has cpu-clock and faults has page-faults", "diff", old, faults)
    says(profctl("diff", old, faults, "--mode", "offcpu")[0], "-80.0% nap")
