# SPDX-License-Identifier: GPL-2.0-only

ifneq ($(filter java%,$(TESTS)),)
all: java-classes
endif

java-classes:
	$(Q)$(MAKE) -s -C java CC='$(CC)'

.PHONY: java-classes
