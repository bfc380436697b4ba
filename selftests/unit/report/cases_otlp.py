# SPDX-License-Identifier: GPL-2.0-only
"""report --format otlp."""

import pathlib

import otlp
from cases_formats import HOSTILE, generated, hostile
from fleet import UIDS, fleet
from harness import case, equal, folded, report
from recording import BUILD_ID, START, Recording, ns, shop

CPU, OFF_CPU = "cpu/nanoseconds", "off_cpu/nanoseconds"


def samples(*args):
    report("-o", "a.otlp", *args)
    return otlp.read(pathlib.Path("a.otlp").read_bytes())


@case
def otlp_gives_the_true_totals():
    modes = generated()[1]
    cpu, off_cpu = {CPU: modes["cpu"]}, {OFF_CPU: modes["offcpu"]}
    equal(otlp.totals(samples()), cpu | off_cpu)
    for mode, want in ("cpu", cpu), ("offcpu", off_cpu), ("wall", cpu | off_cpu):
        equal(otlp.totals(samples("--mode", mode)), want)
    equal(samples("--comm", "nobody"), [])


@case
def otlp_has_the_stacks_of_folded():
    r = shop()
    r.wake(1, r.task("waker", 40), "main post")
    r.wait(1001, "main wait", 1000, 1100, 1100, waker=1)
    r.lost(1100, 5, cpu_ms=50)
    r.checkpoint(1100).save()
    for by in "process", "none", "cgroup,cause":
        got = otlp.totals(samples("--by", by), lambda s: ";".join(f.function for f in s.stack))
        equal({stack: value // 1000 for stack, value in got.items()},
              folded("--mode", "wall", "--by", by))
    assert any("[woken by]" in stack for stack in got), got


@case
def otlp_has_a_resource_for_each_container_or_unit():
    got = samples(fleet().save())
    host = {"host.name": "example", "os.type": "linux"}

    def pod(number, container):
        return {"k8s.namespace.name": "shop", "k8s.pod.name": f"api-{number}",
                "k8s.pod.uid": UIDS[number - 1], "container.id": container * 64}

    want = [
        ({"service.name": "shop/api", "k8s.container.name": "api", **pod(1, "1")}, 100),
        ({"service.name": "shop/api", "k8s.container.name": "api", **pod(2, "2")}, 100),
        ({"service.name": "shop", **pod(1, "9")}, 100),
        ({"service.name": "container-333333333333", "container.id": "3" * 64,
          "systemd.unit.name": f"docker-{'3' * 64}.scope"}, 100),
        ({"service.name": "nginx.service", "systemd.unit.name": "nginx.service"}, 200),
        ({"service.name": "user_1000.service", "systemd.unit.name": "user@1000.service"}, 100),
        ({"service.name": "kprof"}, 200),
    ]
    equal(otlp.totals(got, lambda s: frozenset(s.resource.items())),
          {frozenset((resource | host).items()): ns(ms) for resource, ms in want})
    equal(len(otlp.decode(pathlib.Path("a.otlp").read_bytes())["resourceProfiles"]), len(want))

    pathlib.Path("other").write_bytes(b"".join(shop().records).replace(b"example", b"another"))
    equal({s.resource.get("host.name") for s in samples("kprof.data", "other")}, {None})


@case
def otlp_has_the_standard_attributes_and_the_causes():
    r = fleet()
    r.note("A warning from the recorder.")
    running, waiting = samples(r.save(), "--cgroup", "/batch")
    thread = {"process.executable.name": "app", "process.pid": 6, "thread.name": "worker",
              "thread.id": 106, "process.linux.cgroup": "/batch", "cpu.logical_number": 0,
              "kprof.sched": "SCHED_OTHER"}
    equal((running.type, running.attributes), (CPU, thread))
    equal((waiting.type, waiting.attributes), (OFF_CPU, thread | {
        "kprof.state": "sleep", "kprof.cause": "socket", "kprof.object": "tcp 10.0.0.7:5432"}))
    equal((running.profile["period"], waiting.profile["period"]), ((ns(10), CPU), (0, "/")))
    equal([waiting.profile[key] for key in ("scope", "time", "duration")],
          ["kprof", 17 * 10**17 + START, ns(100)])
    assert "A warning from the recorder." in waiting.profile["pprof.profile.comment"]
    equal(samples("--by", "command")[0].attributes["process.command_line"], "app --password=s3cret")


@case
def otlp_frames_have_types_lines_and_build_ids():
    r = Recording()
    frames = {"Basket.price": ("python", 3, 1), "Shop.sell": ("java", 3, 2),
              "main.run": ("/absent/go", 0, 3)}
    for name, (path, kind, runtime) in frames.items():
        r.object(path, kind, runtime)
        r.name(r.frame((path, kind, 16)), [(name, "", 0)])
    r.name(r.frame("outer"), [("inner", "/src/list.h", 7), ("outer", "/src/app.c", 42)])
    r.run(r.task("app", 1), ["outer", *((path, kind, 16) for path, kind, _ in frames.values()),
                             "k_read"], 0, 10)
    (sample,) = samples(r.checkpoint(10).save(), "--by", "none")
    app, nowhere = ("native", "/absent/app", BUILD_ID.hex(), 16 * r.frame("outer")), ("", "", 0)
    equal(sample.stack, [
        ("outer", "/src/app.c", 42, *app), ("inner", "/src/list.h", 7, *app),
        ("Basket.price", "", 0, "cpython", *nowhere), ("Shop.sell", "", 0, "jvm", *nowhere),
        ("main.run", "", 0, "go", *nowhere), ("k_read", "", 0, "kernel", *nowhere)])


@case
def otlp_has_a_profile_for_each_event():
    r = Recording(events=["cpu-clock", "page-faults"])
    r.run(r.task("app", 1), "main", 0, 20)
    r.hit(1001, "main touch", 5, 3, event=1)
    r.checkpoint(20).save()
    equal(otlp.totals(samples()), {CPU: ns(20), "page_faults/count": 3})
    equal(otlp.totals(samples("--event", "page-faults")), {"page_faults/count": 3})


@case
def otlp_keeps_hostile_names_as_text():
    hostile()
    got = samples()
    equal(otlp.totals(got), {CPU: ns(10 * len(HOSTILE)), OFF_CPU: ns(20 * len(HOSTILE))})
    assert {"a;b", r"\x1b[2J\x07", r"abcdefghijklmn\xc3"} <= {s.stack[2].function for s in got}
