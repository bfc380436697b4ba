#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Checks the types of the page's scripts, and the style of those and of their tests.

set -euo pipefail
cd "$(dirname "$0")/../../.."

selftests/npm.sh
PATH=$PWD/selftests/node_modules/.bin:$PATH
tsc --project ctl/output/html
eslint --config selftests/eslint.config.mjs ctl/output/html selftests/page
