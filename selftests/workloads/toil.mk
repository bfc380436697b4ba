# SPDX-License-Identifier: GPL-2.0-only

# As distributions build their programs. Only the benchmarks ask for it.
EXTRA_CLEAN += workloads/toil_no_fp

workloads/toil_no_fp: workloads/toil.c
	$(Q)$(CC) $(WORKLOAD_CFLAGS) -fomit-frame-pointer $(USERCFLAGS) $< -o $@
