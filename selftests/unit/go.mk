# SPDX-License-Identifier: GPL-2.0-only

ifneq ($(filter go_%,$(TESTS)),)
TEST_GEN_FILES += ../../build/sampler
all: go-programs
endif

go-programs:
	$(MAKE) -C ../go CC='$(CC)'

.PHONY: go-programs
