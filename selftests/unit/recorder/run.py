# SPDX-License-Identifier: GPL-2.0-only
"""Runs each case in a process and a directory of its own, since most only wait. Prints TAP."""

import contextlib
import multiprocessing
import os
import sys
import tempfile
import traceback

import cases_facts  # noqa: F401
import cases_trigger  # noqa: F401
import cases_trouble  # noqa: F401
import cases_windows  # noqa: F401
import stage
from harness import CASES, Skip


def run_case(case):
    """Gives what follows "ok" on its line, and the failure if any."""
    try:
        with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stage.cleanup:
            os.chdir(scratch)
            case()
        return "", None
    except Skip as reason:
        return f" # SKIP {reason}", None
    except Exception:
        return "", traceback.format_exc()


def main():
    cases = [case for case in CASES if any(word in case.__name__ for word in sys.argv[1:] or [""])]
    failed = False
    print(f"TAP version 13\n1..{len(cases)}", flush=True)
    with multiprocessing.get_context("fork").Pool(10) as pool:
        for number, (directive, failure) in enumerate(pool.imap(run_case, cases), 1):
            failed |= bool(failure)
            for line in (failure or "").splitlines():
                print("#", line)
            print("not ok" if failure else "ok", number, cases[number - 1].__name__ + directive,
                  flush=True)
    return failed


sys.exit(main())
