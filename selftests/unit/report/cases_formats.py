# SPDX-License-Identifier: GPL-2.0-only
"""Each format, opened by its real reader."""

import gzip
import json
import os
import pathlib
import re
import subprocess

from harness import (SELFTESTS, TIMEOUT, case, equal, folded, profctl, refused, report, says,
                     summary)
from readers import (firefox, firefox_threads, firefox_totals, flamegraph_total, pprof, pprof_totals,
                     svg_boxes)
from recording import BUILD_ID, Recording, ns, shop

HOSTILE = ["a;b", " a b ", "a 12", "a 1.5", "[sleep", "<script>&\"'", "]]>-->", "\x1b[2J\x07",
           "a\nb 7", "#a", "a 1/1 2.0: b", b"abcdefghijklmn\xc3", b"\xc2\x9b\xff", "\u202e\uffff",
           "\\", "%s%n", "", "naïve"]


def hostile():
    """Each name is a thread, a cgroup, a function and a waker: 10 ms on CPU and 20 ms off."""
    r = Recording()
    for tid, name in enumerate(map(os.fsdecode, HOSTILE), 1):
        task = r.task(name, tid, cgroup="/" + name)
        r.note(name)
        r.run(task, ["main", name], 0, 10)
        r.wake(tid, task, [name])
        r.wait(task, ["main", name], 10, 30, 30, waker=tid)
        r.thread(task, running=10, sleep=20)
    return r.checkpoint(30).save()


def generated():
    """Returns the true time of each mode in nanoseconds."""
    with open("kprof.data", "wb") as file:
        done = subprocess.run([SELFTESTS / "../build/mkrecording", "7", "4000", "300", "3"],
                              stdout=file, stderr=subprocess.PIPE, check=True, timeout=TIMEOUT)
    truth = json.loads(done.stderr)
    cpu, offcpu = truth["running_ns"], truth["runnable_ns"] + truth["blocked_ns"]
    return truth, {"cpu": cpu, "offcpu": offcpu, "wall": cpu + offcpu}


def pprof_types(cpu, offcpu):
    return {"cpu/nanoseconds[dflt]": cpu, "off_cpu/nanoseconds": offcpu,
            "wall/nanoseconds": cpu + offcpu}


@case
def json_threads_and_text_give_the_true_totals():
    truth, modes = generated()
    got = summary()
    equal({key: got[key] for key in truth}, truth)
    equal(got["samples"], 4000)
    equal(sum(thread["wall_ns"] for thread in got["threads"]), modes["wall"])
    equal((got["events"][0]["total"], got["offcpu_stacks_ns"]), (modes["cpu"], modes["offcpu"]))
    says(report("--format", "threads"), rf"total {modes['wall'] / 1e9:.3f} {modes['cpu'] / 1e9:.3f} ")
    says(report(), rf"on CPU, by cpu-clock: {modes['cpu'] / 1e9:.2f} s")
    lists = re.findall(r"^Top stacks off CPU.*: (\S+) s$", report(), re.M)
    assert abs(sum(map(float, lists)) - modes["offcpu"] / 1e9) <= 0.01, lists


@case
def folded_and_svg_give_the_true_totals():
    for mode, total in generated()[1].items():
        report("--mode", mode, "-o", "a.folded")
        equal(flamegraph_total("a.folded"), (total + 500) // 1000)
        report("--mode", mode, "-o", "a.svg")
        equal(svg_boxes("a.svg")[0][1], total)


@case
def svg_boxes_lie_on_their_callers_in_proportion():
    report(shop().save(), "-o", "a.svg")
    boxes = {title.split()[0]: box for title, _, box in svg_boxes("a.svg")}
    equal([float(boxes[name]["width"]) for name in ("all", "serve", "parse", "write")],
          [1180, 590, 354, 236])
    equal(float(boxes["write"]["x"]), float(boxes["serve"]["x"]) + 354)
    assert int(boxes["k_write"]["y"]) < int(boxes["write"]["y"]) < int(boxes["serve"]["y"])


@case
def pprof_gives_the_true_totals():
    modes = generated()[1]
    report("-o", "a.pb.gz")
    equal(pprof_totals("a.pb.gz"), pprof_types(modes["cpu"], modes["offcpu"]))
    report("--mode", "wall", "-o", "a.pb.gz")
    equal(pprof_totals("a.pb.gz"), {"wall/nanoseconds[dflt]": modes["wall"]})


@case
def pprof_has_labels_mappings_and_the_leaf_first():
    report(shop().save(), "-o", "a.pprof")
    for label, cpu, offcpu in [("cpu=0", 300, 1500), ("cgroup=api", 400, 600), ("tid=20", 100, 900),
                               ("thread=idler", 0, 1000), ("state=io", 0, 600),
                               ("sched=BATCH", 100, 900)]:
        equal(pprof_totals("a.pprof", "-tagfocus", label), pprof_types(ns(cpu), ns(offcpu)))
    says(pprof("-traces", "a.pprof"), "200ms k_write write serve main nginx -")
    says(pprof("-raw", "a.pprof"), f"/0x0 /absent/app {BUILD_ID.hex()}")


@case
def pprof_names_the_main_binary():
    libc, kernel = ("/absent/libc.so.6", 0, 1), "k_read"
    light, heavy = ("/absent/light", 0, 1), ("/absent/my.sorter", 0, 1)
    r = Recording()
    r.run(r.task("kworker", 1), [kernel], 0, 90)
    r.run(r.task("stripped", 2), [libc, kernel], 0, 80)
    r.run(r.task("light", 3), [light, libc, kernel], 0, 30)
    r.wait(1003, [light, libc, kernel], 30, 100, 100)
    r.run(r.task("heavy", 4), [libc, heavy, libc, kernel], 0, 20)
    r.run(1004, [heavy, ("/absent/plugin", 0, 1)], 20, 40)
    r.checkpoint(100).save()
    for want, *view in [("my.sorter",), ("light", "--mode", "wall"), ("light", "--tid", "1-3"),
                        ("libc.so.6", "--tid", "1,2"), ("kernel", "--tid", "1")]:
        report("-o", "a.pprof", *view)
        equal(pprof("-top", "a.pprof").split("\n")[0], f"File: {want}")


@case
def inlined_frames_and_lines():
    r = Recording()
    r.run(r.task("app", 1), "main outer", 0, 10)
    r.name(r.frame("outer"), [("inner", "/src/list.h", 7), ("outer", "/src/app.c", 42)])
    r.checkpoint(10).save()
    equal(folded(), {"app;main;outer;inner": 10000})
    equal(folded("--lines"), {"app;main;outer (app.c:42);inner (list.h:7)": 10000})
    says(report("--format", "perf-script"), r"inner \(inlined\) \w+ outer \(/absent/app\)")
    report("-o", "a.pprof")
    says(pprof("-raw", "a.pprof"), r"inner /src/list.h:7\b.*outer /src/app.c:42\b")
    says(pprof("-traces", "a.pprof"), r"inner \(inline\) outer main")


@case
def firefox_gives_the_true_totals():
    modes = generated()[1]
    report("--mode", "wall", "-o", "a.firefox.json")
    with firefox("a.firefox.json") as ask:
        totals = [firefox_totals(ask, thread)[1]["main"] for thread in firefox_threads(ask)]
    equal(ns(sum(totals)), modes["wall"])


@case
def firefox_has_a_timeline_for_each_thread():
    report(shop().save(), "--mode", "wall", "--tid", "10", "-o", "a.firefox.json")
    with firefox("a.firefox.json") as ask:
        ask("zoom", "push", range="0.499,0.899")
        functions = firefox_totals(ask, "t-0")[1]
    equal([functions.get(name) for name in ("parse", "[sleep]", "[runnable]", "write")],
          [None, 200, 100, 100])


@case
def perf_script_gives_the_true_totals_with_lost_time():
    r = shop()
    r.lost(500, 5, cpu_ms=50)
    report(r.save(), "-o", "a.perf")
    with firefox("a.perf") as ask:
        total, functions = firefox_totals(ask, *firefox_threads(ask))
    equal(total, 105)
    equal([functions["/absent/app!parse"], functions["[unknown]![lost]"]], [30, 5])
    text = pathlib.Path("a.perf").read_text()
    equal(sum(map(int, re.findall(r"(\d+) cpu-clock:", text))), ns(1050))
    says(text, r"worker 10/11 \[001\] 0.605000: ")
    refused(2, "cannot hold waits", "report", "--format", "perf-script", "--mode", "wall")


@case
def perf_script_gives_each_frame_the_file_that_readers_go_by():
    """The patterns are those by which stackcollapse-perf.pl --all takes a frame and marks it."""
    def mark(file):
        if re.search(r"^\[|vmlinux$", file) and "unknown" not in file:
            return "kernel"
        return "jit" if re.search(r"/tmp/perf-\d+\.map", file) else ""

    r = Recording()
    stack = ["main", ("/absent/my app", 0, 1), ("jit", 3, 0x7000), "k_read"]
    r.run(r.task("node", 8, pid=7, cgroup="/web"), stack, 0, 10)
    r.name(r.frame(stack[1]), [("plugin", "", 0)])
    r.name(r.frame(stack[2]), [("JS:handle", "", 0)])
    r.checkpoint(10).save()
    lines = report("--format", "perf-script", "--by", "cgroup,pid").strip().split("\n")[1:]
    frames = [re.match(r"\s*\w+\s*(.+) \((\S*)\)", line).groups() for line in lines]
    equal([(name, mark(file)) for name, file in frames],
          [("k_read", "kernel"), ("JS:handle", "jit"), ("plugin", ""), ("main", ""),
           ("[PID-7]", ""), ("/web", "")])
    equal(frames[1][1], "/tmp/perf-7.map")


@case
def hostile_names_reach_no_terminal_and_break_no_line():
    hostile()
    for name in ("text", "threads", "json", "folded", "svg", "firefox", "perf-script"):
        mode = "cpu" if name == "perf-script" else "wall"
        out, err = profctl("report", "--format", name, "--mode", mode, "--by", "cgroup,thread")
        assert not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f\u202e\uffff]", out + err), name
    names = [thread["comm"] for thread in summary()["threads"]]
    equal([names[i] for i in (0, 5, 7, 11, 16, 17)],
          ["a;b", "<script>&\"'", r"\x1b[2J\x07", r"abcdefghijklmn\xc3", "", "naïve"])
    equal(len(re.findall(r"^ +\d+ +\d+ +0.030 ", report("--format", "threads"), re.M)), len(HOSTILE))
    equal({stack.count(";") for stack in folded()}, {2})
    equal(len(folded("--comm", b"abcdefghijklmn\xc3\xa9")), 1)
    equal([stack.split(";")[0] for stack in folded("--comm", "[unnamed]")], ["[unnamed]"])


@case
def hostile_names_keep_the_totals():
    hostile()
    cpu = 10 * len(HOSTILE)
    for mode, total in ("cpu", cpu), ("wall", 3 * cpu):
        report("--mode", mode, "-o", "a.folded")
        equal(flamegraph_total("a.folded"), total * 1000)
        report("--mode", mode, "-o", "a.svg")
        equal(svg_boxes("a.svg")[0][1], ns(total))
    report("-o", "a.pprof")
    equal(pprof_totals("a.pprof"), pprof_types(ns(cpu), ns(2 * cpu)))
    for path in "a.firefox.json", "a.perf":
        report("-o", path)
        with firefox(path) as ask:
            threads = firefox_threads(ask)
            equal((len(threads), firefox_totals(ask, *threads)[0]), (len(HOSTILE), len(HOSTILE)))


@case
def data_addresses_and_page_sizes_are_shown():
    r = Recording(events=["page-faults"])
    r.hit(r.task("app", 1), "main touch", 5, 3, access=(0x7F0012345000, 0x42, 2 << 20))
    r.checkpoint(10).save()
    equal(summary()["accesses"], [{
        "pid": 1, "tid": 1, "event": "page-faults", "function": "touch", "addr": "0x7f0012345000",
        "data_src": "0x42", "code_page_size": 2 << 20, "samples": 1, "total": 3}])
    says(report("--format", "perf-script"), "3 page-faults: 7f0012345000 42 2M ")
    report("-o", "a.pprof")
    says(pprof("-raw", "a.pprof"), rf"addr:\[{0x7F0012345000} ", r"code_page_size:\[2097152 bytes",
         "page-faults/count")


@case
def cgroup_paths_become_labels():
    cid, uid = "0123456789abcdef" * 4, "8dbc5577-d0e2-4706-8787-57d52c03ddf2"
    pod = "kubepods-burstable-pod" + uid.replace("-", "_") + ".slice"
    want = {
        "/system.slice/nginx.service/workers": (None, None, "nginx.service"),
        "/user.slice/user@1000.service/app.slice/a.scope": (None, None, "a.scope"),
        "/machine.slice": (None, None, "machine.slice"),
        f"/docker/{cid}": (cid, None, None),
        f"/system.slice/docker-{cid}.scope": (cid, None, f"docker-{cid}.scope"),
        f"/machine.slice/libpod-{cid}.scope/container": (cid, None, f"libpod-{cid}.scope"),
        f"/libpod_parent/libpod-conmon-{cid}": (None, None, None),
        f"/kubepods/burstable/pod{uid}/{cid}": (cid, uid, None),
        f"/kubepods/pod{cid[:32]}/crio-{cid}": (cid, cid[:32], None),
        f"/{pod}/cri-containerd-{cid}.scope": (cid, uid, f"cri-containerd-{cid}.scope"),
        f"/containerd.service/{pod}:cri-containerd:{cid}": (cid, uid, "containerd.service"),
        f"/tripod{uid}/0{cid}/{cid[1:]}": (None, None, None),
    }
    r = Recording()
    for tid, path in enumerate(want, 1):
        r.run(r.task("app", tid, cgroup=path), "main", 0, 10)
    r.checkpoint(10).save()
    got = summary()
    for entries in got["threads"], got["cgroups"]:
        equal({e["cgroup"]: tuple(map(e.get, ("container_id", "pod_uid", "unit"))) for e in entries},
              want)
    says(report(), f"container {cid[:12]} pod {uid}", "unit nginx.service")
    report("-o", "a.pprof")
    says(pprof("-tags", "a.pprof"), f"container_id: .*{cid}.* pod_uid: .*{uid}.* unit: .*nginx")


@case
def the_extension_implies_the_format():
    shop().save()
    for path, start in [("a.JSON", b'{"dur'), ("a.svg", b"<?xml"), ("a.html", b"<!"), ("a", b"1.00 s of"),
                        ("a.collapsed", b"a-very"), ("a.firefox.json", b'{"meta')]:
        equal(report("-o", path), "")
        equal(pathlib.Path(path).read_bytes()[:len(start)], start)
    report("-o", "a.svg", "--format", "pprof")
    assert b"nanoseconds" in gzip.open("a.svg").read()
    equal(report("-o", "-"), report())
