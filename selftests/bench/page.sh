#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Runs on the host: how soon a large page opens in Chromium. Prints "name value unit goal" lines.

set -euo pipefail
cd "$(dirname "$0")/../.."

make -s -C selftests/unit ../../build/mkrecording >&2
selftests/npm.sh
CHROMIUM=$(command -v "${CHROMIUM:-chromium}") || { echo "page.sh: needs chromium" >&2; exit 1; }
export CHROMIUM PROFCTL=${PROFCTL:-$PWD/ctl/profctl} MKRECORDING=$PWD/build/mkrecording
exec node selftests/page/bench.mjs
