# SPDX-License-Identifier: GPL-2.0-only
"""Usage: recordings.py NAME FILE. Writes the recording that the function NAME describes."""

import os
import sys

sys.dont_write_bytecode = True
sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../unit/report"))
from recording import Recording, ns


def woken():
    """flush runs for 200 ms, and is in the stack that ends a wait of 600 ms."""
    r = Recording()
    reader, writer = r.task("reader", 10), r.task("writer", 20)
    r.wake(1, writer, "main produce flush")
    r.wait(reader, "main consume k_schedule", 0, 600, 600, waker=1)
    r.run(reader, "main consume", 600, 1000)
    r.run(writer, "main produce", 0, 800, cpu=1)
    r.run(writer, "main produce flush", 800, 1000, cpu=1)
    r.thread(reader, running=400, sleep=600)
    r.thread(writer, running=1000)
    return r.checkpoint(1000)


def crowded():
    """Four threads fill two CPUs, whose samples are early and late by turns."""
    r = Recording()
    tasks = [r.task("spin", 10 + i) for i in range(4)]
    for i in range(200):
        for cpu in range(2):
            time = 10 * i + (1 if i % 4 == 2 else 9) + 5
            r.hit(tasks[2 * cpu + i % 2], "main spin", min(time, 1999), ns(10), cpu=cpu)
    for task in tasks:
        r.thread(task, running=1000, runnable=1000)
    return r.checkpoint(2000)


def pool(ran=0):
    """A busy thread, one that sleeps throughout, and one that runs for this long."""
    r = Recording()
    busy, sleeper, helper = r.task("busy", 10), r.task("sleeper", 20), r.task("helper", 30)
    r.run(busy, "main crunch k_copy", 0, 1000 - 10 * ran)
    r.wait(busy, "main load read k_io_schedule", 1000 - 10 * ran, 1000, 1000, state="io")
    r.wait(sleeper, "main pause k_schedule", 0, 1000, 1000)
    r.run(helper, "main help", 0, ran, cpu=1)
    r.wait(helper, "main pause k_schedule", ran, 1000, 1000)
    r.thread(busy, running=1000 - 10 * ran, io=10 * ran)
    r.thread(sleeper, sleep=1000)
    r.thread(helper, running=ran, sleep=1000 - ran)
    return r.checkpoint(1000)


def stirred_pool():
    return pool(ran=20)


globals()[sys.argv[1]]().save(sys.argv[2])
