# SPDX-License-Identifier: GPL-2.0-only

# For bench/replay.sh.
EXTRA_CLEAN += ../../build/replay

../../build/replay: ../bench/replay.c $(ARCHIVE)
	mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@
