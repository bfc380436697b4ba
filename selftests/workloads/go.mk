# SPDX-License-Identifier: GPL-2.0-only

ifneq ($(filter go_%,$(TESTS)),)
all: go-programs
endif

go-programs:
	$(Q)$(MAKE) -s -C go CC='$(CC)'

.PHONY: go-programs
