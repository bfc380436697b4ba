# SPDX-License-Identifier: GPL-2.0-only
"""Usage: cases.py BUILD_DIR PPROF. The cases mostly wait, so they all run at once."""

import base64
import collections
import concurrent.futures
import itertools
import json
import os
import pathlib
import re
import select
import socket
import struct
import subprocess
import sys
import time
import traceback

from pyroscope import SILENCE, Pyroscope

BUILD, PPROF = sys.argv[1:]
TIMEOUT = 120
CASES = []
numbers = itertools.count()


def case(function):
    CASES.append(function)


def equal(got, want):
    assert got == want, f"{got!r} is not {want!r}"


def wait_until(condition):
    end = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.05)


def run(*command, **options):
    return subprocess.run(command, capture_output=True, check=True, timeout=TIMEOUT, **options)


def save(data):
    path = pathlib.Path(f"file{next(numbers)}")
    path.write_bytes(data)
    return path


class Window:
    """A made-up recording that ended "age" seconds ago, and the sums that its maker gave."""

    def __init__(self, samples=400, stacks=50, threads=16, age=0):
        made = run(f"{BUILD}/mkrecording", "1", str(samples), str(stacks), str(threads))
        sums, data = json.loads(made.stderr), bytearray(made.stdout)
        self.cpu = sums["running_ns"]
        self.wall = self.cpu + sums["runnable_ns"] + sums["blocked_ns"]
        self.until = time.time_ns() - age * 10**9
        self.start = self.until - sums["duration_ns"]
        # kprof_header's window_start, and after it realtime_offset.
        struct.pack_into("q", data, 48, self.start - struct.unpack_from("Q", data, 40)[0])
        self.path = save(data)


class Pusher:
    def __init__(self, url, *options, program="pusher"):
        self.log = save(b"")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [f"{BUILD}/{program}", "--push", url, *options], text=True, env={},
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)

    def give(self, *windows):
        for window in windows:
            print(window.path, file=self.process.stdin, flush=True)
            assert select.select([self.process.stdout], [], [], TIMEOUT)[0], "it took no window"
            equal(self.process.stdout.readline(), f"{window.path}\n")
        return self

    def delivers(self, server, *windows):
        """The end gives the server only seconds, which a busy host may not keep to."""
        def missing():
            return sum(w.wall for w in windows) - sum(r.total for r in server.stored[before:]
                                                      if r.types == ["wall"])

        before = len(server.stored)
        self.give(*windows)
        wait_until(lambda: missing() <= 0 or self.said("."))
        return self

    def said(self, pattern):
        return re.search(pattern, self.log.read_text())

    def ends(self, status, *patterns):
        """It must not sit out a request, which times out after 30 s."""
        try:
            self.process.communicate(timeout=25)
        finally:
            self.process.kill()
        log = self.log.read_text()
        assert self.process.returncode == status, f"status {self.process.returncode}: {log}"
        assert all(map(self.said, patterns)) if patterns else not log, f"{patterns} in: {log}"
        return log


def pprof(requests, kind, *options):
    bodies = [save(r.body) for r in requests if r.types == [kind]]
    return run(PPROF, "-symbolize=none", "-unit=ns", *options, *bodies, text=True,
               env={**os.environ, "GOGC": "400"}).stdout


def total(requests, kind, *options):
    # Every stack has main. A graph of all the other functions would take seconds.
    top = pprof(requests, kind, "-top", "-nodefraction=0", "-show=^main$", *options)
    return int(re.search(r"accounting for (\d+)ns", top)[1])


def has_all_of(server, *windows):
    equal(total(server.stored, "cpu"), sum(w.cpu for w in windows))
    equal(total(server.stored, "wall"), sum(w.wall for w in windows))


@case
def a_window_arrives_whole_and_labelled():
    server, window = Pyroscope(), Window()
    Pusher(server.url, "--label", "env = prod", "--label", "note=a&b=ü c+d",
           "--label", "service_name=shop/web", "--push-tenant", "team-1").delivers(server, window).ends(0)
    has_all_of(server, window)
    equal([r.types for r in server.stored], [["cpu"], ["wall"]])
    for request in server.stored:
        equal(request.path, "/ingest")
        equal(request.service, "shop/web")
        equal(request.labels,
              {"env": "prod", "note": "a&b=ü c+d", "hostname": socket.gethostname()})
        equal(request.headers["X-Scope-OrgID"], "team-1")
        equal(request.headers["Authorization"], None)
        equal(int(request.query["from"]), window.start // 10**9)
        equal(int(request.query["until"]), window.until // 10**9 + 1)
        equal(request.time_ms, window.start // 10**6)

    tags = pprof(server.stored, "wall", "-tags")
    equal(set(re.findall(r"^ *(\w+): Total", tags, re.M)),
          {"cgroup", "container_id", "unit", "state", "cause"})
    assert "postgresql.service" in tags and ": 3f9c1be2a7d0" in tags, tags
    equal(total(server.stored, "wall", "-tagfocus=state=running"), window.cpu)


@case
def a_large_window_is_split_within_the_limits():
    server, window = Pyroscope(), Window(samples=45000, stacks=45000, threads=64)
    Pusher(server.url).delivers(server, window).ends(0)
    equal(len(server.stored), len(server.requests))
    assert len(server.stored) > 4
    has_all_of(server, window)
    # The real server takes two of one series and millisecond for replicas, and shows one.
    equal(len({(r.types[0], r.time_ms) for r in server.stored}), len(server.stored))


@case
def a_window_of_hours_is_not_too_old():
    server, window = Pyroscope(), Window(samples=300000, threads=1)
    assert window.until - window.start > 3600 * 10**9
    Pusher(server.url).delivers(server, window).ends(0)
    has_all_of(server, window)


@case
def an_old_window_is_told_and_not_sent():
    server, fresh = Pyroscope(), Window()
    Pusher(server.url).give(Window(age=3700), fresh).ends(1, "1 of 2 windows.*over an hour old")
    equal(len(server.requests), 2)
    has_all_of(server, fresh)


@case
def the_url_is_taken_as_people_write_it():
    server, window = Pyroscope(), Window()
    for typed, path in [("/", "/ingest"), ("/ingest", "/ingest"), ("/ingest/", "/ingest"),
                        ("/behind/proxy/", "/behind/proxy/ingest")]:
        Pusher(server.url + typed).delivers(server, window).ends(0)
        equal((server.stored[-1].path, server.stored[-1].service), (path, "kprof"))


@case
def a_token_is_taken_as_people_save_it():
    server, window = Pyroscope(), Window()
    for text in [b"glc_a+b=", b"glc_a+b=\n", b"\xef\xbb\xbfglc_a+b=\r\n", b"\n glc_a+b= \n\n"]:
        Pusher(server.url, "--push-token-file", save(text)).delivers(server, window).ends(0)
        equal(server.stored[-1].headers["Authorization"], "Bearer glc_a+b=")
    pusher = Pusher(server.url, "--push-token-file", save(b"a:b\n"), "--push-user", "42")
    pusher.delivers(server, window).ends(0)
    equal(server.stored[-1].headers["Authorization"], "Basic " + base64.b64encode(b"42:a:b").decode())


@case
def a_mended_token_is_used():
    server, window, token = Pyroscope(then=(401, "no")), Window(), save(b"old")
    pusher = Pusher(server.url, "--push-token-file", token).give(window)
    wait_until(lambda: pusher.said("HTTP 401: no; check --push-token-file"))
    save(b"new").rename(token)
    wait_until(lambda: server.requests[-1].headers["Authorization"] == "Bearer new")
    server.then = (200,)
    pusher.ends(0, "works again")
    has_all_of(server, window)


@case
def bad_options_are_refused_with_the_cause():
    url = Pyroscope().url
    Pusher(url.removeprefix("http://")).ends(2, "starts with http://")
    Pusher("file:///dev/null").ends(2, "starts with http://")
    Pusher(url, program="pusher-no-curl").ends(1, "WITH_CURL=0")
    for status, cause, *options in [
        (2, "NAME=VALUE", "--label", "prod"),
        (2, "letters, digits", "--label", "my-env=prod"),
        (2, "empty", "--label", "env="),
        (2, "its own --label", "--label", "a=1,b=2"),
        (2, "for itself", "--label", "__name__=x"),
        (2, "choose another", "--label", "pod_uid=x"),
        (2, "service's name", "--label", "service_name=a b"),
        (2, "control", "--label", "a=b\nc"),
        (2, "2048", "--label", "a=" + "x" * 2049),
        (2, "give it once", "--label", "a=1", "--label", "a=2"),
        (2, "room for 20", *(f"--label=l{i}=x" for i in range(21))),
        (2, "a tenant is", "--push-tenant", "a\r\nX: y"),
        (2, "needs a password", "--push-user", "42"),
        (1, "No such file", "--push-ca-file", "absent"),
        (1, "No such file", "--push-token-file", "absent"),
        (1, "empty", "--push-token-file", save(b"\r\n")),
        (1, "UTF-16", "--push-token-file", save("secret".encode("utf-16"))),
        (1, "only the token", "--push-token-file", save(b"secret\nsecret\n")),
        (1, "16 KiB", "--push-token-file", "/dev/zero"),
    ]:
        log = Pusher(url, *options).ends(status, cause)
        assert log.count("\n") == 1 and "secret" not in log, log


@case
def tls_is_verified():
    run("sh", "-c", "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out ca && cat key ca >both")
    server, window = Pyroscope(certificate="both"), Window()
    pusher = Pusher(server.url).give(window)
    wait_until(lambda: pusher.said("will try again"))
    pusher.ends(1, "1 of 1 windows.*--push-ca-file")
    equal(server.requests, [])
    Pusher(server.url, "--push-ca-file", "ca").delivers(server, window).ends(0)
    has_all_of(server, window)


@case
def a_429_is_retried_when_the_server_says():
    server, window = Pyroscope((429, "slow down", ("Retry-After", 2))), Window()
    pusher = Pusher(server.url).give(window)
    wait_until(lambda: server.stored)
    pusher.ends(0, "try again: HTTP 429: slow down", "works again")
    assert server.requests[1].time - server.requests[0].time >= 2
    has_all_of(server, window)


@case
def a_long_retry_after_holds_at_the_exit():
    server = Pyroscope(then=(429, "", ("Retry-After", 300)))
    Pusher(server.url).give(Window()).ends(1, "1 of 1 windows.*HTTP 429")
    equal(len(server.requests), 1)


@case
def a_500_and_an_overloaded_422_are_retried():
    overloaded = (422, "pushing IngestInput-pprof failed resource_exhausted: push rate limit")
    server, windows = Pyroscope((500, "oops\033[2J"), overloaded), [Window(age=9), Window()]
    pusher = Pusher(server.url).give(*windows)
    wait_until(lambda: len(server.stored) == 4)
    assert "\033" not in pusher.ends(0, "HTTP 500: oops")
    has_all_of(server, *windows)


@case
def a_refusal_is_told_and_not_retried():
    for refusal in (400, "bad"), (422, "pushing failed invalid_argument: bad"):
        server = Pyroscope(refusal)
        pusher = Pusher(server.url).give(Window(age=9), Window())
        wait_until(lambda: pusher.said("warning: 1 of . windows"))
        pusher.ends(1, f"profctl: 1 of 2 windows.*HTTP {refusal[0]}: .*bad")
        equal((len(server.requests), len(server.stored)), (4, 3))


@case
def a_silent_server_holds_up_nothing():
    server, window = Pyroscope(then=SILENCE), Window()
    pusher = Pusher(server.url).give(window)
    wait_until(lambda: server.requests)
    pusher.give(*[window] * 99).ends(1, "profctl: 100 of 100 windows")
    equal(len(server.requests), 1)


@case
def a_server_that_is_down_is_told_without_its_password():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        pusher = Pusher(f"http://me:secret@127.0.0.1:{closed.getsockname()[1]}").give(Window())
        assert "secret" not in pusher.ends(1, "will try again", "1 of 1 windows.*onnect")


@case
def a_full_spool_drops_the_oldest_and_counts_them():
    server = Pyroscope(then=(503, ""))
    windows = [Window(age=100 - 5 * i) for i in range(12)]
    pusher = Pusher(server.url, "--push-spool", "16K").give(*windows)
    wait_until(lambda: pusher.said("spool overflowed") and len(server.requests) > 1)
    server.then = (200,)
    lost = int(re.search(r"profctl: (\d+) of 12", pusher.ends(1, "raise --push-spool"))[1])

    parts = collections.Counter(int(r.query["from"]) for r in server.stored)
    whole = [parts[w.start // 10**9] == 2 for w in windows]
    equal(whole.count(False), lost)
    assert whole[-1], whole


def main():
    failed = False
    print(f"TAP version 13\n1..{len(CASES)}")
    with concurrent.futures.ThreadPoolExecutor(len(CASES)) as pool:
        for number, (function, job) in enumerate([(f, pool.submit(f)) for f in CASES], 1):
            if job.exception():
                failed = True
                for line in "".join(traceback.format_exception(job.exception())).splitlines():
                    print("#", line)
            print("not ok" if job.exception() else "ok", number, function.__name__, flush=True)
    return failed


sys.exit(main())
