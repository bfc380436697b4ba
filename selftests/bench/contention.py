# SPDX-License-Identifier: GPL-2.0-only
"""Usage: contention.py RECORDS FILE

Writes a recording that keeps findings and chains busy: in each of eight processes, eight threads
queue for a lock whose holder waits for the next process.
"""

import pathlib
import random
import sys

sys.path.insert(0, str(pathlib.Path(__file__).parents[1] / "unit/report"))
from recording import Recording, ns  # noqa: E402

PROCESSES, THREADS, TURN = 8, 8, 30


def main(records, path):
    r = Recording()
    draw = random.Random(1).randrange
    pools = [[r.task("worker", 100 * p + t, 100 * p, f"tier{p}", f"/tier{p}") for t in range(THREADS)]
             for p in range(1, PROCESSES + 1)]
    running = [r.stack(f"main serve route{i % 50} step{i}") for i in range(5000)]
    locking = [r.stack(f"main serve route{i} get pthread_mutex_lock") for i in range(50)]
    calling = r.stack("main serve call k_tcp_recvmsg")
    turns = records // (3 * PROCESSES * THREADS) * THREADS
    for turn in range(turns):
        now = turn * TURN
        for pool, peers in zip(pools, pools[1:] + [None]):
            task = pool[turn % THREADS]
            r.wait(task, locking[draw(50)], max(now - (THREADS - 1) * TURN, 0), now, now,
                   facts=r.facts("futex", symbol="pool_lock", woken_by=pool[(turn - 1) % THREADS]))
            r.hit(task, running[draw(5000)], now + 5, ns(10))
            r.wait(task, calling, now + 10, now + TURN, now + TURN,
                   facts=r.facts("read", ("socket", "tcp 10.0.0.7:80"),
                                 woken_by=peers[turn % THREADS] if peers else 0))
    for task in sum(pools, []):
        r.thread(task, running=turns // THREADS * 10, sleep=turns * TURN - turns // THREADS * 10)
    r.checkpoint(turns * TURN).save(path)


main(int(sys.argv[1]), sys.argv[2])
