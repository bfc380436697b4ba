# SPDX-License-Identifier: GPL-2.0-only

TEST_GEN_FILES += ../../build/nosocket

../../build/nosocket: examples/nosocket.c
	mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) $< -o $@
