#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Installs the packages of package-lock.json in selftests/node_modules, unless they are there.

set -euo pipefail
cd "$(dirname "$0")"

exec 9<package.json
flock 9
cmp -s package-lock.json node_modules/.installed && exit
npm ci --silent >&2
cp package-lock.json node_modules/.installed
