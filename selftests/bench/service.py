# SPDX-License-Identifier: GPL-2.0-only
"""For each line of input, four threads answer that many requests. Then it prints a line."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

ORDER = json.dumps([{"item": f"item {n}", "count": n % 7, "cents": 37 * n} for n in range(300)])


def price(line):
    return sum(line["cents"] * (100 - 5 * n) // 100 for n in range(line["count"]))


def render(lines):
    return "".join(f"<li>{line['item']}: {price(line)}" for line in lines)


def handle(layers):
    """As deep as under a web framework."""
    return handle(layers - 1) if layers else render(sorted(json.loads(ORDER), key=price))


def request(_):
    return len(handle(20))


with ThreadPoolExecutor(4) as pool:
    for count in sys.stdin:
        print(sum(pool.map(request, range(int(count)))), flush=True)
