# SPDX-License-Identifier: GPL-2.0-only

TEST_GEN_FILES += ../../build/pusher ../../build/pusher-no-curl

../../build/pusher: push/pusher.c $(ARCHIVE)
	mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

# server.c, compiled here without HAVE_CURL, takes the place of the archive's.
../../build/pusher-no-curl: push/pusher.c $(CTL)/sink/server.c $(ARCHIVE)
	mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@
