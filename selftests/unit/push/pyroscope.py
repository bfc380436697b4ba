# SPDX-License-Identifier: GPL-2.0-only
"""A loopback stand-in for Pyroscope's POST /ingest, with the real server's default limits."""

import gzip
import http.server
import re
import ssl
import threading
import time
import types
import urllib.parse

SILENCE = None


def varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            return value, at


def fields(message):
    """Maps each field number of a protobuf message to the list of its values."""
    found, at = {}, 0
    while at < len(message):
        key, at = varint(message, at)
        value, at = varint(message, at)
        if key & 7 == 2:
            value, at = message[at:at + value], at + value
        found.setdefault(key >> 3, []).append(value)
    return found


def examine(request):
    """Adds what the profile says to the request, and returns the server's answer to it."""
    name = re.fullmatch(r"([\w./-]+)\{(.*)\}", request.query["name"], re.ASCII)
    if not name or request.query["format"] != "pprof":
        return 400, "invalid service name"
    request.service = name[1]
    request.labels = dict(pair.split("=", 1) for pair in name[2].split(","))

    plain = gzip.decompress(request.body)
    profile = fields(plain)
    strings = [text.decode() for text in profile[6]]
    request.types = [strings[fields(kind)[1][0]] for kind in profile[1]]
    request.time_ms = profile[9][0] // 10**6
    samples = [fields(sample) for sample in profile.get(2, [])]
    most_labels = max(len(sample.get(3, [])) for sample in samples)
    request.total = sum(varint(sample[2][0], 0)[0] for sample in samples)
    request.wall = request.total if request.types == ["wall"] else 0

    if len(plain) > 2 << 20:
        return 429, "resource_exhausted: more than the rate limiter's burst"
    if len(samples) > 16000:
        return 422, "pushing failed: invalid_argument: too many samples"
    if 4 + len(request.labels) + most_labels > 30:
        return 422, "pushing failed: invalid_argument: too many labels"
    if not -600 < time.time() - request.time_ms / 1000 < 3600:
        return 422, "pushing failed: invalid_argument: outside of ingestion window"
    if any("-" in kind for kind in request.types):
        return 422, "pushing failed: invalid_argument: sample type contains -"
    return 200, ""


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        server, url = self.server, urllib.parse.urlsplit(self.path)
        request = types.SimpleNamespace(
            time=time.monotonic(), path=url.path, headers=self.headers,
            query=dict(urllib.parse.parse_qsl(url.query)),
            body=self.rfile.read(int(self.headers["Content-Length"])))
        answer = server.script.pop(0) if server.script else server.then
        server.requests.append(request)
        if answer is SILENCE:
            threading.Event().wait()
        status, text, *headers = answer if answer != (200,) else server.examine(request)
        body = text if isinstance(text, bytes) else text.encode()
        if answer == (200,) and status == 200:
            server.stored.append(request)
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


class Pyroscope(http.server.ThreadingHTTPServer):
    """Gives the answers of the script, then always "then". Each is (status, body, header...).

    (200,) alone lets examine() answer.
    """

    examine = staticmethod(examine)

    def __init__(self, *script, then=(200,), certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.then = list(script), then
        self.requests, self.stored = [], []
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, daemon=True).start()
