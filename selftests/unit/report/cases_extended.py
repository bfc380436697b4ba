# SPDX-License-Identifier: GPL-2.0-only
"""The profctl of extended.mk: a dimension that is only a row, and pprof's way with huge profiles."""

import collections
import os
import pathlib
import re
import subprocess
from unittest import mock

from harness import SELFTESTS, TIMEOUT, case, equal, folded_ms, refused, report, says, threads_ms
from readers import pprof, pprof_totals
from recording import Recording, ns

BUILD = SELFTESTS.parent / "build"


def extended():
    return mock.patch.dict(os.environ, PROFCTL=str(BUILD / "profctl-extended"))


@case
def a_new_dimension_is_one_row():
    r = Recording()
    task = r.task("app", 1)
    r.run(task, "main lock_table", 0, 100)
    r.wait(task, "main lock_table k_schedule", 100, 400, 400)
    r.wait(task, "main poll k_schedule", 400, 1000, 1000)
    r.thread(task, running=100, sleep=900)
    r.checkpoint(1000).save()
    with extended():
        equal(folded_ms("--mode", "wall", "--by", "reason,process"),
              {"[running];app;main;lock_table": 100,
               "[lock];app;main;lock_table;k_schedule;[sleep]": 300,
               "[other];app;main;poll;k_schedule;[sleep]": 600})
        equal(folded_ms("--mode", "wall", "--reason", "[Lock], running"),
              {"app;main;lock_table": 100, "app;main;lock_table;k_schedule;[sleep]": 300})
        equal(threads_ms("--reason", "lock"), {"app": (100, 0, 900)})
        refused(2, "--reason takes lock, other or running, not 'lok'", "report", "--reason", "lok")
        says(report("--help"), "culprit, reason or none", "--reason LIST why")
        report("--mode", "wall", "-o", "a.pprof")
    equal(pprof_totals("a.pprof", "-tagfocus=reason=lock"), {"wall/nanoseconds[dflt]": ns(300)})


def traces(path):
    """Each sample's labels, wall time and functions, as Go's pprof reads them."""
    return collections.Counter(re.split(r"-+\+-+\n", pprof("-traces", "-unit=ns", "-sample_index=wall",
                                                           "-taghide=reason", path))[1:])


@case
def sorting_by_stack_keeps_every_sample():
    made = subprocess.run([BUILD / "mkrecording", "1", "4000", "700", "8"], capture_output=True,
                          timeout=TIMEOUT, check=True).stdout
    pathlib.Path("kprof.data").write_bytes(made)
    files = "kprof.data", SELFTESTS / "data/v1-wakers.kprof"
    report(*files, "-o", "plain.pprof")
    with extended():
        report(*files, "-o", "sorted.pprof")
    plain, by_stack = traces("plain.pprof"), traces("sorted.pprof")
    assert len(plain) > 2048 and list(plain) != list(by_stack)
    equal((plain - by_stack, by_stack - plain), ({}, {}))
