# SPDX-License-Identifier: GPL-2.0-only

TEST_GEN_FILES += ../../build/mkrecording

../../build/mkrecording: mkrecording.c $(CTL)/lib/kprof_recording.h ../../uapi/kprof.h
	mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) $< -o $@
