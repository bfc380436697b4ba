# SPDX-License-Identifier: GPL-2.0-only

# For MiniDebugInfo. libdw depends on it anyway.
PACKAGES += liblzma

# Decodes x86-64 code that has no unwind table. Debian ships no pkg-config file for it.
LIBS += -lZydis
