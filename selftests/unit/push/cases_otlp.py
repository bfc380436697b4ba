# SPDX-License-Identifier: GPL-2.0-only
"""--push-protocol otlp."""

import email.utils
import time

from otlp_server import OTLP, PROTOBUF, OtlpServer
from pyroscope import Pyroscope
from rig import Fleet, Pusher, Window, case, equal, save, wait_until


def field(number, data):
    size = len(data)
    return bytes([number << 3 | 2, size & 127 | 128, size >> 7]) + data


def partial_success(rejected, message):
    return 200, field(1, bytes([1 << 3, rejected]) + field(2, message)), PROTOBUF


def failure(code, message, *headers):
    return code, bytes([1 << 3, 3]) + field(2, message), PROTOBUF, *headers


@case
def otlp_a_window_arrives_in_one_request():
    server = OtlpServer()
    Pusher(server.url, *OTLP, "--label", "deployment.environment.name=prod", "--push-tenant", "t",
           "--label", "hostname=node-1", "--push-token-file", save(b"token\n")
           ).delivers(server, Fleet()).ends(0)
    (request,) = server.requests
    equal((request.path, request.query), ("/v1development/profiles", {}))
    equal([request.headers[name] for name in ("Authorization", "X-Scope-OrgID")], ["Bearer token", "t"])
    equal(len({frozenset(s.resource.items()) for s in request.samples}), 7)
    equal({(s.resource["deployment.environment.name"], s.resource["host.name"])
           for s in request.samples}, {("prod", "node-1")})
    thread = {"process.executable.name", "process.pid", "thread.name", "thread.id",
              "process.linux.cgroup"}
    equal({(s.type, frozenset(s.attributes)) for s in request.samples},
          {("cpu/nanoseconds", frozenset(thread)),
           ("off_cpu/nanoseconds", frozenset(thread | {"kprof.state", "kprof.cause"}))})


@case
def otlp_takes_either_spelling_of_a_service():
    for name in "service.name", "service_name":
        server = OtlpServer()
        Pusher(server.url, *OTLP, "--label", f"{name}=shop").delivers(server, Fleet()).ends(0)
        equal({(s.resource["service.name"], "service_name" in s.resource) for s in server.samples()},
              {("shop", False)})


@case
def otlp_a_large_old_window_is_split():
    server, window = OtlpServer(), Window(samples=20000, stacks=20000, age=7200)
    Pusher(server.url, *OTLP).delivers(server, window).ends(0)
    server.has_all_of(window)
    assert len(server.stored) > 1
    assert all(len(r.plain) < 2**20 and len(r.samples) <= 16000 for r in server.stored)
    parts = [part for r in server.stored for part in {(s.type, s.profile["time"]) for s in r.samples}]
    equal(len(set(parts)), len(parts))


@case
def otlp_takes_the_url_as_people_write_it():
    server, window, path = OtlpServer(), Window(), "/v1development/profiles"
    for typed, want in ("/", path), (path, path), (path + "/", path), ("/otlp/", "/otlp" + path):
        Pusher(server.url + typed, "--push-protocol=OTLP").delivers(server, window).ends(0)
        equal(server.stored[-1].path, want)


@case
def otlp_wrong_urls_and_protocols_are_refused_with_the_cure():
    url = OtlpServer().url
    for cure, typed, *options in [
        ("takes pyroscope or otlp, not 'grpc'", url, "--push-protocol", "grpc"),
        ("such as http://localhost:4318", url.replace("http", "grpc"), *OTLP),
        ("needs --push-protocol otlp", url + "/v1development/profiles"),
        ("needs --push-protocol pyroscope", url + "/ingest", *OTLP),
        ("/v1/traces; leave that out$", url + "/v1/traces", *OTLP),
        ("leave that out, and add --push-protocol otlp", url + "/v1/profiles/"),
        ("sets that attribute itself", url, *OTLP, "--label", "k8s.pod.name=x"),
        ("its own --label", url, *OTLP, "--label", "a=1,b=2"),
        ("letters, digits", url, *OTLP, "--label", "a b=1"),
        ("give it once", url, *OTLP, "--label", "service.name=a", "--label", "service_name=b"),
    ]:
        equal(Pusher(typed, *options).ends(2, cure).count("\n"), 1)


@case
def otlp_a_server_of_another_kind_is_told_with_the_cure():
    for server, options, cure in [
        (OtlpServer(), (), "HTTP 404: 404 page not found; check the URL, or add --push-protocol otlp"),
        (Pyroscope(then=(404, "")), OTLP, "HTTP 404; .*has a pipeline for profiles"),
        (Pyroscope(then=(200, "<html>Sign in</html>")), OTLP, "not OTLP; check the URL"),
    ]:
        Pusher(server.url, *options).give(Window()).ends(1, "1 of 1 windows.*" + cure)


@case
def otlp_retries_only_the_statuses_of_the_specification():
    for code in 429, 502, 503, 504:
        server, window = OtlpServer(failure(code, b"busy")), Window()
        Pusher(server.url, *OTLP).give(window).ends(0, f"try again: HTTP {code}: busy$|works again")
        equal(server.requests[0].body, server.requests[1].body)
        server.has_all_of(window)
    for code in 400, 401, 403, 408, 413, 422, 500, 501:
        server = OtlpServer(failure(code, b"no\x1b[2J"))
        log = Pusher(server.url, *OTLP).give(Window()).ends(1, f"1 of 1 windows.*HTTP {code}: no")
        equal((len(server.requests), "\x1b" in log), (1, False))


@case
def otlp_keeps_to_retry_after_in_seconds_and_as_a_date():
    server = OtlpServer(failure(503, b"busy", ("Retry-After", 2)))
    pusher = Pusher(server.url, *OTLP).give(Window())
    wait_until(lambda: server.stored)
    pusher.ends(0, "HTTP 503: busy\n")
    assert server.requests[1].time - server.requests[0].time >= 2

    later = email.utils.formatdate(time.time() + 300, usegmt=True)
    server = OtlpServer(failure(429, b"", ("Retry-After", later)))
    Pusher(server.url, *OTLP).give(Window()).ends(1, "1 of 1 windows.*HTTP 429")
    equal(len(server.requests), 1)


@case
def otlp_a_partial_success_is_told_and_not_retried():
    server = OtlpServer(partial_success(2, b"too deep" + b"." * 5000))
    Pusher(server.url, *OTLP).give(Window(), Window()).ends(
        1, "1 of 2 windows.*rejected 2 of the profiles: too deep")
    equal(len(server.requests), 2)

    server = OtlpServer(partial_success(0, b"upgrade soon"), partial_success(0, b""))
    log = Pusher(server.url, *OTLP).give(Window(), Window()).ends(0, "warning: .*says: upgrade soon")
    equal((len(server.requests), log.count("\n")), (2, 1))
