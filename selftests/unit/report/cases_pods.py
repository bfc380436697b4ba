# SPDX-License-Identifier: GPL-2.0-only
"""Kubernetes names in each view."""

from cases_findings import steady
from cases_top import board
from fleet import PLACES, fleet
from harness import case, equal, folded, report, says, summary
from readers import pprof
from recording import Recording


@case
def pods_group_and_filter():
    fleet().save()
    equal(folded("--mode", "cpu", "--by", "namespace,pod,container", "--namespace", "shop"),
          {"shop;api-1;api;main;compute": 10000, "shop;api-2;api;main;compute": 20000})
    for name in "api-2", "shop/api-2", "pod/api-2":
        equal([thread["tid"] for thread in summary("--pod", name)["threads"]], [102])
    equal(summary("--pod", "test/api-2")["threads"], [])


@case
def pods_are_named_in_each_view():
    r = fleet()
    r.save()
    says(report(), r"container api \(222222222222\) pod shop/api-2")
    says(report("--format", "threads"), r"\(shop/api-2/api\)", r"\(shop/api-1/999999999999\)")
    thread, = summary("--tid", "102")["threads"]
    equal([thread[key] for key in ("namespace", "pod", "container")], ["shop", "api-2", "api"])
    report("-o", "a.pprof")
    says(pprof("-tags", "a.pprof"), "container: .* api .* namespace: .* shop .* pod: .* api-2")
    equal([line.split()[-1] for line in board(r, 80, "running", "api-2")[1]], ["shop/api-2/api"])


@case
def a_finding_names_the_pod_whose_quota_it_was():
    cgroup, names, _ = PLACES[0]
    s = steady(lambda s, task, time: s.queue(task, "main loop", time, time + 30, "quota", 2),
               cgroup=cgroup)
    s.pod(cgroup, *names)
    s.pod(cgroup.rpartition("/")[0], *names[:2], "")
    says(report(s.done()), r"CPU quota: .* quota of shop/api-1 \(cpu\.max\)")


@case
def a_filter_tells_of_a_pod_that_was_named_late():
    cgroup, names, _ = PLACES[0]
    r = Recording()
    task = r.task("worker", 101, cgroup=cgroup)
    r.run(task, "main early", 0, 10)
    r.pod(cgroup, *names)
    r.run(task, "main late", 10, 30)
    r.thread(task, running=30)
    r.checkpoint(30).save()
    says(report("--pod", "api-1"), "late", "api-1 was recorded for a while before its name was known")
