# SPDX-License-Identifier: GPL-2.0-only

# The build ID spells "id-blip00000000.".
workloads/blip workloads/fat_blip: \
	WORKLOAD_CFLAGS += -Wl,--build-id=0x69642d626c697030303030303030302e
