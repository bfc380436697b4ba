# SPDX-License-Identifier: GPL-2.0-only

ifneq ($(filter names%,$(TESTS)),)
all: names-programs
endif

names-programs:
	$(Q)$(MAKE) -s -C names CC='$(CC)'

.PHONY: names-programs
