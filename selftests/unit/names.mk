# SPDX-License-Identifier: GPL-2.0-only

ifneq ($(filter names% symbols% cook%,$(TESTS)),)
TEST_GEN_FILES += ../../build/sampler ../../build/cooker
all: names-programs
endif

../../build/sampler ../../build/cooker: ../../build/%: ../names/%.c $(ARCHIVE)
	mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) $< $(ARCHIVE) $(LDLIBS) -o $@

names-programs:
	$(MAKE) -C ../names CC='$(CC)'

.PHONY: names-programs
