# SPDX-License-Identifier: GPL-2.0-only

ifneq ($(filter java%,$(TESTS)),)
TEST_GEN_FILES += ../../build/sampler ../../build/live
all: java-classes
endif

../../build/live: ../java/live.c $(ARCHIVE)
	mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) $< $(ARCHIVE) $(LDLIBS) -o $@

java-classes:
	$(MAKE) -C ../java

.PHONY: java-classes
