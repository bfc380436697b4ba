# SPDX-License-Identifier: GPL-2.0-only

# For MiniDebugInfo. libdw depends on it anyway.
PACKAGES += liblzma
