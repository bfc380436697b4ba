#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Pushes to the real OpenTelemetry Collector, on loopback. It needs no module.

# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"

collector=$("$top/scripts/collector.sh")
unit=$top/selftests/unit
make -s -j"$(nproc)" -C "$unit" ctl ../../build/pusher ../../build/mkrecording

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
echo "# the Collector is Debian's $(<"$collector/version")"
OTELCOL=$collector/otelcol PROFCTL=$top/ctl/profctl PYTHONPATH=$unit/push:$unit/report \
	python3 -B "$top/selftests/collector/cases.py"
