# SPDX-License-Identifier: GPL-2.0-only
"""Usage: recordings.py NAME FILE. Writes the recording that the function NAME describes."""

import os
import sys

sys.dont_write_bytecode = True
sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../unit/report"))
from recording import OPEN, Recording, ns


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


def pool(requests=0):
    """A busy thread, a sleeper, and a helper whose one sleep is work only if it has requests too."""
    r = Recording()
    busy, sleeper, helper = r.task("busy", 10), r.task("sleeper", 20), r.task("helper", 30)
    io = 100 * requests
    r.run(busy, "main crunch k_copy", 0, 1000 - io)
    r.wait(busy, "main load read k_io_schedule", 1000 - io, 1000, 1000, state="io")
    r.wait(sleeper, "main pause k_schedule", 0, 1000, 1000)
    r.wait(helper, "start serve handle back_off nap k_schedule", 0, 800, 800, facts=r.facts("sleep"))
    serve(r, helper, 800, 800 + 100 * requests, 1)
    r.thread(busy, running=1000 - io, io=io)
    r.thread(sleeper, sleep=1000)
    r.thread(helper, running=10 * requests, sleep=800 + 90 * requests)
    return r.checkpoint(1000)


def stirred_pool():
    return pool(requests=2)


def add_idlers(r, count, end):
    for i in range(count):
        idler = r.task("idler", 100 + i, pid=10, process="shop")
        r.wait(idler, "start next_job pthread_cond_wait k_futex_wait k_schedule", 0, end, end,
               facts=r.facts("futex", symbol="job_ready"), marks=OPEN)
        r.thread(idler, sleep=end)


def serve(r, task, start, end, cpu):
    """A request every 100 ms, which takes 10."""
    for time in range(start, end, 100):
        r.wait(task, "start serve epoll_wait k_ep_poll k_schedule", time, time + 90, time + 90,
               facts=r.facts("poll"), cpu=cpu)
        r.run(task, "start serve handle", time + 90, time + 100, cpu=cpu)


def stall(lock="config_lock", holder="reloader", function="resolve_dns"):
    """Among idle threads, at 2 s two workers wait 300 ms for a lock, whose holder waits for a peer."""
    r = Recording()
    reloader = r.task(holder, 13, pid=10, process="shop")
    held = r.facts("futex", kind="mutex", symbol=lock, owner=reloader, woken_by=reloader)
    for cpu in range(2):
        worker = r.task("worker", 11 + cpu, pid=10, process="shop")
        serve(r, worker, 0, 2000, cpu)
        r.wait(worker, "start serve handle lookup pthread_mutex_lock k_futex_wait k_schedule",
               2000, 2300, 2300, facts=held, cpu=cpu)
        serve(r, worker, 2300, 5000, cpu)
        r.thread(worker, running=470, sleep=4530)
    r.wait(reloader, "start nanosleep k_schedule", 0, 1990, 1990, facts=r.facts("sleep"))
    r.wait(reloader, ["start", "reload", function, "k_tcp_recvmsg", "k_schedule"], 1990, 2300, 2300,
           facts=r.facts("read", on=("socket", "tcp 192.0.2.53:53")))
    r.wait(reloader, "start nanosleep k_schedule", 2300, 5000, 5000, facts=r.facts("sleep"))
    r.thread(reloader, sleep=5000)
    add_idlers(r, 28, 5000)
    return r.checkpoint(5000)


def marked_up_stall():
    return stall("</script><img src=x>", "<b>x</b>", "<i>" + "long" * 30)


def healthy():
    r = Recording()
    worker = r.task("worker", 11, pid=10, process="shop")
    serve(r, worker, 0, 2000, 0)
    r.thread(worker, running=200, sleep=1800)
    return r.checkpoint(2000)


def deadlock():
    """Two threads hold each other's lock from 1 s on, and six more queue behind the first."""
    r = Recording()
    tasks = [r.task("teller", 11 + i, pid=10, process="bank") for i in range(8)]
    for i, task in enumerate(tasks):
        facts = r.facts("futex", kind="mutex", symbol="audit" if i == 0 else "ledger",
                        lock=0x5000 + 64 * (i == 0), owner=tasks[i == 0])
        serve(r, task, 0, 1000, i % 4)
        r.wait(task, "start serve handle transfer pthread_mutex_lock k_futex_wait k_schedule",
               1000, 4000, 4000, facts=facts, marks=OPEN)
        r.thread(task, running=100, sleep=3900)
    return r.checkpoint(4000)


def throttled():
    """From 1 to 3 s of 4, a thread is held back for 80 ms in every 100."""
    r = Recording()
    task = r.task("encode", 10, cgroup="/video")
    r.run(task, "main encode", 0, 1000)
    for time in range(1000, 3000, 100):
        r.run(task, "main encode", time, time + 20)
        r.wait(task, "main encode", time + 20, time + 20, time + 100, state="runnable",
               shares=[("quota", 1, 1)])
    r.run(task, "main encode", 3000, 4000)
    r.thread(task, running=2400, runnable=1600)
    r.throttle("/video", 1600)
    return r.checkpoint(4000)


globals()[sys.argv[1]]().save(sys.argv[2])
