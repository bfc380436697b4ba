# SPDX-License-Identifier: GPL-2.0-only

TEST_GEN_FILES += ../../build/player

../../build/player: recorder/player.c recorder/file_source.c recorder/file_source.h $(ARCHIVE)
	mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) $(filter-out %.h,$^) $(LDLIBS) -o $@
