# SPDX-License-Identifier: GPL-2.0-only
"""Usage: cases.py PPROF. Pushes to Pyroscope; it runs those of cases_otlp.py too."""

import base64
import collections
import os
import re
import socket
import sys

import cases_otlp  # noqa: F401
from pyroscope import SILENCE, Pyroscope
from rig import Fleet, Pusher, Window, case, equal, main, run, save, wait_until

PPROF = sys.argv[1]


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
    server, window = Pyroscope(), Window(threads=16)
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
def each_unit_and_container_is_a_service():
    server = Pyroscope()
    Pusher(server.url, "--label", "env=prod").delivers(server, Fleet()).ends(0)
    equal(sorted((r.service, r.types[0], r.total // 10**6) for r in server.stored), [
        ("container-333333333333", "cpu", 30), ("container-333333333333", "wall", 100),
        ("kprof", "cpu", 130), ("kprof", "wall", 200),
        ("nginx.service", "cpu", 90), ("nginx.service", "wall", 200),
        ("shop", "wall", 100),
        ("shop/api", "cpu", 30), ("shop/api", "wall", 200),
        ("user_1000.service", "cpu", 80), ("user_1000.service", "wall", 100)])
    equal({r.labels["env"] for r in server.stored}, {"prod"})
    replicas = [r for r in server.stored if r.service == "shop/api"]
    equal(total(replicas, "cpu", "-tagfocus=pod=api-2"), 20 * 10**6)


@case
def a_large_window_is_split_within_the_limits():
    server, window = Pyroscope(), Window(samples=45000, stacks=45000, threads=64)
    Pusher(server.url).delivers(server, window).ends(0)
    equal(len(server.stored), len(server.requests))
    assert len(server.stored) > len({(r.service, r.types[0]) for r in server.stored})
    has_all_of(server, window)
    # The real server takes two of one series and millisecond for replicas, and shows one.
    equal(len({(r.service, r.types[0], r.time_ms) for r in server.stored}), len(server.stored))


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


sys.exit(main())
