# SPDX-License-Identifier: GPL-2.0-only

# A guest opens the host's libraries so slowly that it would be a finding.
workloads/step: WORKLOAD_CFLAGS += -static
