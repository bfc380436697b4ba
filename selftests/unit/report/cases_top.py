# SPDX-License-Identifier: GPL-2.0-only
"""What top shows of an interval."""

import hashlib
import uuid

from harness import SELFTESTS, case, equal, run, says
from recording import Recording


def board(r, width=1000, sort="running", *search):
    """The summary, and the lines of cgroups, threads and stacks."""
    out = run(SELFTESTS / "../build/board", str(width), sort, *search, stdin=b"".join(r.records))[0]
    head, *lists = out.split("\n\n")
    return head, *(lines.splitlines()[1:] for lines in lists)


def container(pod, number):
    uid = str(uuid.UUID(hashlib.sha256(pod.encode()).hexdigest()[:32]))
    name = hashlib.sha256(f"{pod}{number}".encode()).hexdigest()
    return uid, name, ("/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-"
                       f"pod{uid.replace('-', '_')}.slice/cri-containerd-{name}.scope")


def in_cgroups(paths):
    r = Recording()
    for tid, path in enumerate(paths, 1):
        r.thread(r.task("app", tid, cgroup=path), running=1000 - tid, sleep=tid)
    return r.checkpoint(1000)


def machine():
    """Forty idle kernel threads, an idle server, and three threads that are held up."""
    r = Recording()
    for tid in range(2, 42):
        task = r.task(f"kworker/{tid}", tid, kernel=True)
        r.wait(task, "k_worker_thread k_schedule", 0, 1000, 1000, flags=0)
        r.thread(task, sleep=1000)
    server = r.task("nginx", 100, cgroup="/web")
    r.wait(server, "main epoll_wait k_schedule", 0, 1000, 1000, facts=r.facts("poll"))
    r.thread(server, sleep=1000)
    worker = r.task("worker", 201, 200, "postgres", cgroup="/db")
    r.wait(worker, "main commit pthread_mutex_lock", 0, 300, 300,
           facts=r.facts("futex", kind="mutex", symbol="wal_lock"))
    r.thread(worker, running=700, sleep=300)
    writer = r.task("writer", 202, 200, "postgres", cgroup="/db")
    r.wait(writer, "main flush fsync", 0, 400, 400, state="io", facts=r.facts("sync", ("file", "/db/wal")))
    r.wait(writer, "main epoll_wait", 400, 1000, 1000, facts=r.facts("poll"))
    r.thread(writer, io=400, sleep=600)
    batch = r.task("crunch", 300, cgroup=container("batch", 0)[2])
    r.wait(batch, "main crunch", 0, 0, 900, state="runnable", shares=[("quota", 1, 1)])
    r.thread(batch, running=100, runnable=900)
    return r.checkpoint(1000)


@case
def top_names_causes_and_puts_work_first():
    head, cgroups, threads, stacks = board(machine(), sort="blocked")
    says(head, "In the middle of work: quota 90.0%, storage 40.0%, lock 30.0% ")
    says(cgroups[0], "130.0% 40.0% 0.0% 2 storage 40% /db$")
    says("|".join(threads[:5]), r"100.0% 40.0% storage 40% 200 202 writer postgres /db\| .* lock 30% 200 201 worker .*\|"
         r".* idle 100 100 nginx .*\|.* quota 90% 300 300 crunch .*\|.* idle 2 2 kworker/2 ")
    says("|".join(stacks[:4]), r"^ 40.0% storage postgres \[/db/wal\] fsync < flush < main\|"
         r" 30.0% lock postgres \[wal_lock\] pthread_mutex_lock < commit < main\|"
         r" 90.0% quota crunch \[/kubepods.slice\] crunch < main\| 100.0% idle ")


@case
def top_keeps_long_paths_apart_at_any_width():
    pods = [container(pod, number) for pod in ("web", "db") for number in (0, 1)]
    paths = [path for *_, path in pods]
    paths += [paths[0] + "/init.scope", paths[0] + "/system.slice/cron.service"]
    paths += [f"/system.slice/docker-{number:064x}.scope" for number in (1, 2)]
    paths += [f"/tenants/{tenant}/{job}/user.slice/user-1000.slice/session-with-a-very-long-name.scope"
              for tenant in ("red", "blue") for job in ("build", "test")]
    paths += [f"/{'é' * 60}{end}" for end in "àá"] + ["/", "/web"]
    r = in_cgroups(paths)
    for width in 80, 87, 107, 160:
        for lines in board(r, width)[1:3]:
            assert max(map(len, lines)) <= width, lines
            equal(len({line.split()[-1] for line in lines}), len(paths))
            equal([line.split()[-1] for line in lines[-2:]], ["/", "/web"])
    uid, name, _ = pods[1]
    equal(board(r, 80)[1][1].split()[-1], f"pod{uid[:8]}/{name[:12]}")
    equal([line.split()[-1] for line in board(r)[1]], paths)


@case
def top_searches_names_cgroups_pods_and_ids():
    for text, wanted in (("WRIT", [202]), ("gres", [201, 202]), ("200", [201, 202]), ("/web", [100]),
                         (container("batch", 0)[0], [300]), ("absent", [])):
        _, cgroups, threads, stacks = board(machine(), 1000, "running", text)
        equal([int(line.split()[-4]) for line in threads], wanted)
        equal((len(cgroups), bool(stacks)), (len(wanted[:1]), bool(wanted)))
        assert "kworker" not in str(stacks)
