# SPDX-License-Identifier: GPL-2.0-only
"""debuginfod.py DIR: serves DIR on loopback, and prints the port. A FIFO there never answers."""
import functools
import http.server
import sys

handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=sys.argv[1])
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
print(server.server_port, flush=True)
server.serve_forever()
