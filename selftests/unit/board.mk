# SPDX-License-Identifier: GPL-2.0-only

TEST_GEN_FILES += ../../build/board

../../build/board: board.c $(ARCHIVE)
	mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@
