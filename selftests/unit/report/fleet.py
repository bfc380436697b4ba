# SPDX-License-Identifier: GPL-2.0-only
"""A recording of a host with pods, a container, units and plain cgroups."""

from recording import Recording

UIDS = "11111111-d0e2-4706-8787-57d52c03ddf2", "22222222-d0e2-4706-8787-57d52c03ddf2"
# The cgroup, its Kubernetes names, and the milliseconds on a CPU out of 100.
PLACES = [
    (f"/kubepods/pod{UIDS[0]}/{'1' * 64}", ("shop", "api-1", "api"), 10),
    (f"/kubepods/pod{UIDS[1]}/{'2' * 64}", ("shop", "api-2", "api"), 20),
    (f"/system.slice/docker-{'3' * 64}.scope", None, 30),
    ("/system.slice/nginx.service", None, 40),
    ("/system.slice/nginx.service/workers", None, 50),
    ("/batch", None, 60),
    ("/", None, 70),
    ("/user.slice/user@1000.service", None, 80),
    (f"/kubepods/pod{UIDS[0]}/{'9' * 64}", ("shop", "api-1", ""), 0),
]


def fleet():
    r = Recording()
    database = r.facts("read", on=("socket", "tcp 10.0.0.7:5432"))
    for tid, (cgroup, names, busy) in enumerate(PLACES, 101):
        if names:
            r.pod(cgroup, *names)
        task = r.task("worker", tid, pid=tid - 100, process="app", cgroup=cgroup,
                      command=["app", "--password=s3cret"])
        r.run(task, "main compute", 0, busy)
        r.wait(task, "main query k_schedule", busy, 100, 100, facts=database)
        r.thread(task, running=busy, sleep=100 - busy)
    return r.checkpoint(100)
