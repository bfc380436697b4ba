# SPDX-License-Identifier: GPL-2.0-only
"""The programs that people open profctl's formats with."""

import collections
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

from harness import SELFTESTS, TIMEOUT, Skip, equal, run

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
PROFILER_CLI = SELFTESTS / "node_modules/.bin/profiler-cli"
SVG = "{http://www.w3.org/2000/svg}"


def flamegraph_total(path):
    if not os.path.exists(FLAMEGRAPH):
        raise Skip("needs flamegraph.pl, from libdevel-nytprof-perl")
    done = subprocess.run(["perl", FLAMEGRAPH, path], capture_output=True, check=True,
                          timeout=TIMEOUT)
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


def varint(data, at):
    """Its value, and where it ends."""
    value = shift = 0
    while True:
        value |= (data[at] & 0x7f) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def varints(data):
    values, at = [], 0
    while at < len(data):
        value, at = varint(data, at)
        values.append(value)
    return values


def message(data):
    """Protocol buffers without a schema: each field's number to its values."""
    fields, at = collections.defaultdict(list), 0
    while at < len(data):
        key, at = varint(data, at)
        value, at = varint(data, at)
        if key & 7:
            value, at = data[at:at + value], at + value
        fields[key >> 3].append(value)
    return fields


def wait_for(daemon, condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert daemon.poll() is None, f"the profiler ended with status {daemon.returncode}"
        assert time.monotonic() < deadline, "the profiler did not get ready"
        time.sleep(0.02)


@contextlib.contextmanager
def firefox(path):
    """Gives a function that asks the Firefox Profiler about the file.

    It speaks to profiler-cli's daemon itself: the client takes as long to start for each question
    as the daemon does once, and gives up on a daemon that takes over half a second.
    """
    if not shutil.which("node") or not PROFILER_CLI.exists():
        raise Skip("needs node and npm, for the Firefox Profiler")
    sessions = tempfile.mkdtemp(dir=os.getcwd())

    def send(**message):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(TIMEOUT)
            connection.connect(f"{sessions}/test.sock")
            connection.sendall(json.dumps(message).encode() + b"\n")
            answer = json.loads(connection.makefile("rb").readline())
        assert answer["type"] != "error", answer
        return answer

    def ask(command, subcommand, **options):
        return send(type="command",
                    command={"command": command, "subcommand": subcommand, **options})["result"]

    with socket.create_server(("127.0.0.1", 0)) as symbols, subprocess.Popen(
        [PROFILER_CLI, "--daemon", os.path.abspath(path), "--session", "test",
         "--symbol-server", "http://%s:%d" % symbols.getsockname()],
        env={**os.environ, "PROFILER_CLI_SESSION_DIR": sessions}, stdout=subprocess.DEVNULL,
    ) as daemon:
        try:
            # It writes this file once it listens.
            wait_for(daemon, lambda: os.path.exists(f"{sessions}/test.json"))
            wait_for(daemon, lambda: send(type="status")["type"] == "ready")
            yield ask
        finally:
            daemon.kill()


def firefox_threads(ask):
    return [thread["threadHandle"] for thread in ask("thread", "list")["threads"]]


def firefox_totals(ask, *threads):
    """The total, and each function's with its callees. Of several threads it only counts samples."""
    answer = ask("thread", "samples", includeIdle=True, thread=",".join(threads))
    functions = {f["name"]: f["totalSamples"] for f in answer["topFunctionsByTotal"]}
    return answer["categoryBreakdown"]["totalSamples"], functions
