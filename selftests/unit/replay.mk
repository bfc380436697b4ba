# SPDX-License-Identifier: GPL-2.0-only

# For bench/replay.sh.
EXTRA_CLEAN += ../../build/replay

../../build/replay: ../bench/replay.c $(ARCHIVE)
	mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) -Wl,--wrap=resolver_look_ahead $^ \
		$(LDLIBS) -o $@
