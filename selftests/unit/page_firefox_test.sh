#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Runs the cases of page_test.sh in headless Firefox.

# shellcheck source=selftests/lib/ktap.sh
. "$(dirname "$0")/../lib/ktap.sh"

command -v npm >/dev/null || skip_all "needs node and npm"
FIREFOX=$(command -v "${FIREFOX:-firefox-esr}") || skip_all "needs firefox-esr, or FIREFOX set"
export FIREFOX PROFCTL MKRECORDING=${MKRECORDING:-$selftests/../build/mkrecording}

"$selftests/npm.sh" && exec node --test-reporter=tap "$selftests/page/test.mjs"
