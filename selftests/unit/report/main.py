# SPDX-License-Identifier: GPL-2.0-only
"""Runs each case in an empty directory, and prints TAP."""

import os
import sys
import tempfile
import traceback

import cases_causes  # noqa: F401
import cases_clock  # noqa: F401
import cases_compat  # noqa: F401
import cases_diff  # noqa: F401
import cases_extended  # noqa: F401
import cases_files  # noqa: F401
import cases_findings  # noqa: F401
import cases_formats  # noqa: F401
import cases_runtimes  # noqa: F401
import cases_otlp  # noqa: F401
import cases_pods  # noqa: F401
import cases_top  # noqa: F401
import cases_totals  # noqa: F401
import cases_views  # noqa: F401
from harness import CASES, Skip


def main():
    cases = [case for case in CASES if any(word in case.__name__ for word in sys.argv[1:] or [""])]
    failed = False
    print(f"TAP version 13\n1..{len(cases)}")
    for number, case in enumerate(cases, 1):
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            try:
                case()
                print("ok", number, case.__name__, flush=True)
            except Skip as reason:
                print("ok", number, case.__name__, "# SKIP", reason, flush=True)
            except Exception:
                failed = True
                for line in traceback.format_exc().splitlines():
                    print("#", line)
                print("not ok", number, case.__name__, flush=True)
    return failed


sys.exit(main())
