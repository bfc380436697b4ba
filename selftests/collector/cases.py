# SPDX-License-Identifier: GPL-2.0-only
"""The Collector passes what it has decoded on to a backend, as JSON, where the cases read it."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import threading
import urllib.request

import otlp
from otlp_server import OTLP, OtlpServer
from rig import TIMEOUT, Fleet, Pusher, Window, case, equal, main, run, save, wait_until

# A port is free only until the Collector has it, so one Collector starts at a time.
starting = threading.Lock()


class Backend(OtlpServer):
    @staticmethod
    def examine(request):
        request.samples = otlp.samples_of(json.loads(request.body))
        request.wall = sum(sample.value for sample in request.samples)
        return 200, "{}", ("Content-Type", "application/json")


def is_listening(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


@contextlib.contextmanager
def collector(backend, signal="profiles"):
    """Gives its URLs for HTTP and for gRPC. Without a queue, the backend's answers reach kprof."""
    with contextlib.ExitStack() as stack:
        with starting:
            with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
                http, grpc = a.getsockname()[1], b.getsockname()[1]
            config = save(json.dumps({
                "receivers": {"otlp": {"protocols": {"http": {"endpoint": f"127.0.0.1:{http}"},
                                                     "grpc": {"endpoint": f"127.0.0.1:{grpc}"}}}},
                "exporters": {
                    "otlp_http": {"endpoint": backend.url, "encoding": "json", "compression": "none",
                                  "timeout": f"{TIMEOUT}s", "sending_queue": {"enabled": False},
                                  "retry_on_failure": {"enabled": False}},
                    "debug": {"verbosity": "detailed", "use_internal_logger": False}},
                "service": {"pipelines": {signal: {"receivers": ["otlp"],
                                                   "exporters": ["debug", "otlp_http"]}}},
            }).encode())
            process = stack.enter_context(subprocess.Popen(
                [os.environ["OTELCOL"], "--config", config, "--feature-gates=service.profilesSupport"],
                env={}, stdout=subprocess.DEVNULL))
            stack.callback(process.kill)
            wait_until(lambda: process.poll() is not None or is_listening(http) and is_listening(grpc))
        equal(process.poll(), None)
        yield f"http://127.0.0.1:{http}", f"http://127.0.0.1:{grpc}"


@case
def the_collector_reads_what_the_stand_in_reads():
    for window in Fleet(), Window(threads=16):
        backend, stand_in = Backend(), OtlpServer()
        options = *OTLP, "--label", "deployment.environment.name=prod", "--push-by", "object,cpu"
        Pusher(stand_in.url, *options).delivers(stand_in, window).ends(0)
        with collector(backend) as (url, _):
            Pusher(url, *options).delivers(backend, window).ends(0)
        equal(backend.samples(), stand_in.samples())
        equal(sum(sample.value for sample in backend.samples()), window.wall)


@case
def a_large_window_arrives_whole():
    backend, window = Backend(), Window(samples=20000, stacks=20000)
    with collector(backend) as (url, _):
        Pusher(url, *OTLP).delivers(backend, window).ends(0)
    assert len(backend.stored) > 1
    backend.has_all_of(window)


@case
def a_report_of_a_real_recording_can_be_posted():
    recording = os.path.join(os.path.dirname(__file__), "../data/v1-wakers.kprof")
    data = run(os.environ["PROFCTL"], "report", recording, "--format", "otlp", env={}).stdout
    backend = Backend()
    with collector(backend) as (url, _):
        request = urllib.request.Request(url + "/v1development/profiles", data,
                                         {"Content-Type": "application/x-protobuf"})
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=TIMEOUT)
    assert backend.samples()
    equal(backend.samples(), otlp.read(data))


@case
def a_busy_backend_is_waited_for():
    backend, window = Backend((503, "")), Window()
    with collector(backend) as (url, _):
        pusher = Pusher(url, *OTLP).give(window)
        wait_until(lambda: backend.stored)
        pusher.ends(0, "will try again: HTTP 503: .*responded with HTTP Status Code 503")
    equal(len(backend.requests), 2)
    backend.has_all_of(window)


@case
def a_refusal_is_told_in_the_words_of_the_collector():
    backend = Backend(then=(400, ""))
    with collector(backend) as (url, _):
        Pusher(url, *OTLP).give(Window()).ends(1, "1 of 1 windows.*HTTP 400: .*Status Code 400")
    equal(len(backend.requests), 1)


@case
def each_mistake_is_told_with_its_cure():
    with collector(Backend(), "traces") as (url, grpc):
        Pusher(url, *OTLP).give(Window()).ends(1, "HTTP 404.*has a pipeline for profiles")
        Pusher(url).give(Window()).ends(1, "HTTP 404.*add --push-protocol otlp")
        Pusher(grpc, *OTLP).give(Window()).ends(1, "if that port is for gRPC")


sys.exit(main())
