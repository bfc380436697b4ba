#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Drives the html format in headless Chromium. The cases are in ../page.

# shellcheck source=selftests/lib/ktap.sh
. "$(dirname "$0")/../lib/ktap.sh"

command -v npm >/dev/null || skip_all "needs node and npm"
CHROMIUM=$(command -v "${CHROMIUM:-chromium}") || skip_all "needs chromium, or CHROMIUM set"
unset FIREFOX
export CHROMIUM PROFCTL MKRECORDING=${MKRECORDING:-$selftests/../build/mkrecording}

"$selftests/npm.sh" && exec node --test-reporter=tap "$selftests/page/test.mjs"
