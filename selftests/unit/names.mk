# SPDX-License-Identifier: GPL-2.0-only

ifneq ($(filter names% symbols% resolve%,$(TESTS)),)
TEST_GEN_FILES += ../../build/sampler ../../build/resolver
all: names-programs
endif

../../build/sampler ../../build/resolver: ../../build/%: ../names/%.c $(ARCHIVE)
	mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) $< $(ARCHIVE) $(LDLIBS) -o $@

names-programs:
	$(MAKE) -C ../names CC='$(CC)'

.PHONY: names-programs
