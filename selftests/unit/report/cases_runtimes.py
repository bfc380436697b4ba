# SPDX-License-Identifier: GPL-2.0-only
"""How the frames of language runtimes are shown."""

import json

from harness import case, equal, folded_ms, profctl, report, says
from readers import pprof, svg_boxes
from recording import FRAME, Recording

# A frame's prefix, and its object's path, kind and runtime.
OBJECTS = {
    "py": ("python", 3, 1),
    "java": ("java", 3, 2),
    "go": ("/absent/server", 0, 3),
    "vm": ("/absent/python3.11", 0, 0),
    "jvm": ("/absent/libjvm.so", 0, 0),
    "ext": ("/absent/_hashlib.so", 0, 0),
}


class Mixed(Recording):
    def frame(self, key):
        """Also takes py:NAME and the like."""
        prefix, _, name = key.partition(":")
        if not name:
            return super().frame(key)
        number, new = self.intern(FRAME, key)
        if new:
            self.put(FRAME, "IIQII", number, self.object(*OBJECTS[prefix]), 16 * number, 0, 0)
            self.name(number, [(name, "", 0)])
        return number


def mixed():
    r = Mixed()
    python, java, collector, go = (r.task(name, 10 + i)
                                   for i, name in enumerate(("py", "java", "gc", "go")))
    outer = "vm:main vm:eval py:main vm:PyObject_Call vm:eval py:Basket.price"
    r.run(python, outer + " vm:long_add", 0, 500)
    r.run(python, outer, 500, 800)
    r.run(python, outer + " vm:cfunction_call ext:digest", 800, 1000)
    r.run(java, "jvm:JavaCalls::call java:shop.Till.ring java:java.util.HashMap.get", 0, 100)
    r.run(collector, "jvm:G1ParTask::work", 0, 100)
    r.run(go, "go:runtime.main go:main.serve", 0, 100)
    r.thread(python, running=1000)
    for task in java, collector, go:
        r.thread(task, running=100)
    return r.checkpoint(1000).save()


@case
def runtimes_text_folds_the_interpreter_away():
    mixed()
    text = report()
    says(text, r"800 ms py Basket.price < main ", r"digest < Basket.price < main ",
         r"61.5% 800 ms 76.9% 1.00 s Basket.price", r"gc G1ParTask::work")
    for name in "eval", "long_add", "PyObject_Call", "JavaCalls":
        assert name not in text, text
    says(report("--all-frames"), r"long_add < Basket.price < eval < PyObject_Call < main < eval")
    equal(folded_ms()["py;main;eval;main;PyObject_Call;eval;Basket.price;long_add"], 500)


@case
def runtimes_findings_name_the_runtime_frame():
    mixed()
    found = json.dumps(json.loads(report("--format", "json"))["findings"])
    says(found, "Basket.price")
    for text in found, profctl("why")[0]:
        assert "long_add" not in text and "eval" not in text, text


@case
def runtimes_findings_look_past_the_stubs_of_a_jvm():
    r = Mixed()
    java = r.task("java", 10)
    r.run(java, "java:shop.Till.ring java:_new_instance_Java", 0, 1000)
    r.thread(java, running=1000)
    r.checkpoint(1000).save()
    found = json.dumps(json.loads(report("--format", "json"))["findings"])
    says(found, "ran for 1.00 s in shop.Till.ring")


@case
def runtimes_can_be_left_out():
    mixed()
    equal(folded_ms("--no-runtimes"), {
        "py;main;eval;PyObject_Call;eval": 300,
        "py;main;eval;PyObject_Call;eval;long_add": 500,
        "py;main;eval;PyObject_Call;eval;cfunction_call;digest": 200,
        "java;JavaCalls::call": 100, "gc;G1ParTask::work": 100, "go;runtime.main;main.serve": 100})
    says(report("--no-runtimes"), "long_add < eval < PyObject_Call")


@case
def runtimes_have_their_own_type_and_colour():
    mixed()
    profile = json.loads(report("--format", "firefox"))
    names = [category["name"] for category in profile["meta"]["categories"]]
    types = {(name, names[category]) for thread in profile["threads"]
             for name, category in zip(thread["stringArray"], thread["frameTable"]["category"])}
    assert types >= {("main", "User"), ("main", "Python"), ("shop.Till.ring", "Java"),
                     ("main.serve", "Go"), ("digest", "User")}, types

    report("-o", "a.svg")
    reds = {title.split()[0]: box["fill"][:3] for title, _, box in svg_boxes("a.svg")}
    assert reds["Basket.price"] == reds["main.serve"] != reds["eval"], reds

    report("--format", "pprof", "-o", "a.pb.gz")
    says(pprof("-raw", "a.pb.gz"), r"\[python\]", r"\[java\]", "/absent/server")
