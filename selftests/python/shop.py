# SPDX-License-Identifier: GPL-2.0-only
"""shop.py MODE SECONDS: Python to be profiled. Some modes print what the right answer is."""

import os
import sys
import threading
import time

SECONDS = float(sys.argv[2])


def until(rounds=0):
    end = time.process_time() + SECONDS
    while rounds > 0 or time.process_time() < end:
        rounds -= 1
        yield


def burn(count):
    total = 0
    for i in range(count):
        total += i * i
    return total


def logged(function):
    return function


class Basket:
    """A docstring, which is no code:

def price(self):
"""

    def __init__(self, then):
        then()

    @logged
    def price(self, then):
        def discount(item):
            return then()

        return sorted([1], key=discount)

    class Größe:
        def 価格(self, then):
            Basket(then)


class Hamper(Basket):
    pass


def items(then):
    yield Hamper(int).price(then)


async def fetch(then):
    await sys.modules["asyncio"].sleep(0)
    then()


async def serve(then):
    await fetch(
        then
    )


def recurse(depth, then):
    return recurse(depth - 1, then) if depth else then()


def qualified_name(code):
    """What the function says it is called. Before 3.11 its code does not know."""
    import gc

    if hasattr(code, "co_qualname"):
        return code.co_qualname
    owners = [f for f in gc.get_referrers(code) if getattr(f, "__code__", None) is code]
    return owners[0].__qualname__ if owners and code.co_name.isidentifier() else code.co_name


def print_stack(name, frame):
    frames = []
    while frame:
        code = frame.f_code
        frames.append(f"{qualified_name(code)} {code.co_filename}:{frame.f_lineno}")
        frame = frame.f_back
    print(name, ";".join(reversed(frames)), sep="\t", flush=True)


def parked():
    """Threads that never wake, each at the end of another kind of call."""
    import asyncio

    reader, _ = os.pipe()
    arrived = threading.Semaphore(0)

    def park():
        arrived.release()
        os.read(reader, 1)

    ways = {
        "method": lambda: Hamper(int).price(park),
        "unicode": lambda: Basket.Größe().価格(park),
        "generator": lambda: list(items(park)),
        "coroutine": lambda: asyncio.run(serve(park)),
        "deep": lambda: recurse(40 if sys.version_info < (3, 11) else 900, park),
    }
    threads = [threading.Thread(target=way, name=name, daemon=True) for name, way in ways.items()]
    for thread in threads:
        thread.start()
        arrived.acquire()
    for thread in threads:
        while sys._current_frames()[thread.ident].f_lineno != park.__code__.co_firstlineno + 2:
            time.sleep(0.01)
        print_stack(thread.name, sys._current_frames()[thread.ident])
    print("ready", flush=True)
    time.sleep(SECONDS)
    os._exit(0)


def light():
    burn(20000)


def heavy():
    burn(60000)


def busy():
    for _ in until():
        light()
        heavy()


def shares():
    """Prints the CPU time of two functions, by the thread's own clock. A child does the work."""
    if os.fork():
        os.wait()
        return
    spent = {light: 0, heavy: 0}
    for _ in until():
        for function in spent:
            start = time.thread_time_ns()
            function()
            spent[function] += time.thread_time_ns() - start
    print(*spent.values(), flush=True)
    os._exit(0)


CHURN = """
def outer_{0}():
    return next(middle_{0}()) + max([1], key=inner_{0})
def middle_{0}():
    for value in source_{0}():
        yield inner_{0}(value)
def source_{0}():
    yield inner_{0}(1)
def inner_{0}(value):
    return value + 1
"""


def churn():
    """Makes and frees functions. Those that call each other have the same number."""
    import marshal

    module = marshal.dumps(compile(CHURN.format("NNNNNNNN"), "/made/NNNNNNNN.py", "exec"))
    # Single steps count as its CPU time, and some hosts take all of that for a few hundred.
    for number, _ in enumerate(until(4000)):
        names = {}
        exec(marshal.loads(module.replace(b"NNNNNNNN", b"%08d" % number)), names)
        for _ in range(2):
            names["outer_%08d" % number]()
        names.clear()


def hog(ctypes):
    """Keeps the GIL, as a careless extension would."""
    libc = ctypes.PyDLL(None)
    libc.prctl(15, b"hog")
    for _ in range(int(SECONDS * 5)):
        libc.usleep(200000)


def wants_gil(ctypes, other):
    ctypes.CDLL(None).prctl(15, b"victim")
    while other.is_alive():
        time.sleep(0.001)


def gil():
    import ctypes

    other = threading.Thread(target=hog, args=[ctypes])
    other.start()
    wants_gil(ctypes, other)


globals()[sys.argv[1]]()
