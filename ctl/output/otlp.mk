# SPDX-License-Identifier: GPL-2.0-only
#
# pprof.mk has the rule that makes these.

SOURCES += $(O)/output/otlp.pb-c.c
GENERATED += $(O)/output/otlp.pb-c.h
