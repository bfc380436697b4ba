# SPDX-License-Identifier: GPL-2.0-only
"""A loopback stand-in for a server of OTLP over HTTP."""

import gzip

import otlp
from pyroscope import Pyroscope

OTLP = "--push-protocol", "otlp"
PROTOBUF = "Content-Type", "application/x-protobuf"


class OtlpServer(Pyroscope):
    @staticmethod
    def examine(request):
        if not request.path.endswith("/v1development/profiles"):
            return 404, "404 page not found\n"
        if request.headers["Content-Type"] != PROTOBUF[1]:
            return 415, "unsupported media type"
        assert request.headers["Content-Encoding"] == "gzip"
        request.plain = gzip.decompress(request.body)
        request.samples = otlp.read(request.plain)
        request.wall = sum(sample.value for sample in request.samples)
        return 200, "", PROTOBUF

    def samples(self):
        return [sample for request in self.stored for sample in request.samples]

    def has_all_of(self, window):
        got = otlp.totals(self.samples())
        assert got == {"cpu/nanoseconds": window.cpu,
                       "off_cpu/nanoseconds": window.wall - window.cpu}, got
