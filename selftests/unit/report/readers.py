# SPDX-License-Identifier: GPL-2.0-only
"""The programs that people open profctl's formats with."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
import xml.etree.ElementTree

from harness import SELFTESTS, Skip, equal, run

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
PROFILER_CLI = SELFTESTS / "node_modules/.bin/profiler-cli"
SVG = "{http://www.w3.org/2000/svg}"


def flamegraph_total(path):
    if not os.path.exists(FLAMEGRAPH):
        raise Skip("needs flamegraph.pl, from libdevel-nytprof-perl")
    done = subprocess.run(["perl", FLAMEGRAPH, path], capture_output=True, check=True)
    equal(done.stderr, b"")
    title = re.search(rb"<title>all \(([\d,]+) samples, 100%\)", done.stdout)
    return int(title[1].replace(b",", b""))


def svg_boxes(path):
    """Title, weight and rectangle of each box. The file may hold no other kind of element."""
    root = xml.etree.ElementTree.parse(path).getroot()
    kinds = {element.tag.removeprefix(SVG) for element in root.iter()}
    assert kinds <= {"svg", "style", "rect", "text", "g", "title"}, kinds
    return [(g.find(SVG + "title").text, int(g.get("data-weight")), g.find(SVG + "rect").attrib)
            for g in root.iter(SVG + "g")]


def pprof(*args):
    if not shutil.which("go"):
        raise Skip("needs go, for its pprof")
    return run("go", "tool", "pprof", "-symbolize=none", *args)[0]


def pprof_totals(path, *args):
    """Sample type to total."""
    lines = pprof("-raw", *args, path).split("Samples:\n")[1].split("\nLocations")[0].split("\n")
    rows = [line.split(":")[0].split() for line in lines[1:] if re.match(r"[ \d]+:", line)]
    return {kind: sum(int(row[i]) for row in rows) for i, kind in enumerate(lines[0].split())}


@contextlib.contextmanager
def firefox(path):
    """Gives a function that asks the Firefox Profiler about the file."""
    if not shutil.which("node") or not PROFILER_CLI.exists():
        raise Skip("needs node and npm, for the Firefox Profiler")
    sessions = os.environ["PROFILER_CLI_SESSION_DIR"] = tempfile.mkdtemp(dir=os.getcwd())

    def call(*args):
        return subprocess.run([PROFILER_CLI, *args, "--session", "test"], capture_output=True,
                              text=True, timeout=120, check=False)

    def ask(*args):
        done = call(*args, "--json")
        assert not done.returncode, done.stdout + done.stderr
        return json.loads(done.stdout)

    with socket.create_server(("127.0.0.1", 0)) as symbols:
        try:
            done = call("load", path, "--symbol-server", "http://%s:%d" % symbols.getsockname())
            # It gives its daemon half a second to start, and leaves it running after that.
            # A question before the daemon has written this file would remove its socket.
            if "did not become ready" in done.stderr:
                deadline = time.monotonic() + 60
                while not os.path.exists(f"{sessions}/test.json") and time.monotonic() < deadline:
                    time.sleep(0.05)
                while (done := call("profile", "info")).returncode and time.monotonic() < deadline:
                    time.sleep(0.2)
            assert not done.returncode, done.stdout + done.stderr
            yield ask
        finally:
            call("stop")


def firefox_threads(ask):
    return [thread["threadHandle"] for thread in ask("thread", "list")["threads"]]


def firefox_totals(ask, *threads):
    """The total, and each function's with its callees. Of several threads it only counts samples."""
    answer = ask("thread", "samples", "--include-idle", "--thread", ",".join(threads))
    functions = {f["name"]: f["totalSamples"] for f in answer["topFunctionsByTotal"]}
    return answer["categoryBreakdown"]["totalSamples"], functions
