# SPDX-License-Identifier: GPL-2.0-only
#
# The selftests, in kselftest form. With the module loaded: make -C selftests run_tests
#
#   *_test.c        a program on kselftest_harness.h, linked with lib/*.c
#   *_test.sh       a script that prints KTAP
#   workloads/*.c   a program with known answers, for the tests to profile
#   workloads/*.mk  rules for special builds; add their products to TEST_GEN_FILES
#
# TESTS="a_test b_test.sh" narrows the tests; KSELFTEST names a kernel's tools/testing/selftests.

ifndef KSELFTEST
KSELFTEST := $(shell ARCH= ../scripts/kernel.sh tools)/tools/testing/selftests
endif
PKG_CONFIG ?= pkg-config
OUTPUT := $(CURDIR)

TESTS := $(basename $(wildcard *_test.c)) $(wildcard *_test.sh)
TEST_GEN_PROGS := $(filter-out %.sh,$(TESTS))
TEST_PROGS := $(filter %.sh,$(TESTS))
TEST_GEN_FILES := $(basename $(wildcard workloads/*.c))

CFLAGS += -O2 -g -Wall -pthread -I../uapi -I.. -I. -isystem $(KSELFTEST)
# Tests profile their own functions too.
CFLAGS += -fno-omit-frame-pointer -fno-optimize-sibling-calls
CFLAGS += $(shell $(PKG_CONFIG) --cflags libmnl jansson)
LDLIBS += $(shell $(PKG_CONFIG) --libs libmnl jansson) -lm
WORKLOAD_CFLAGS := -O2 -g -Wall -fno-omit-frame-pointer -fno-optimize-sibling-calls -pthread \
		   -D_GNU_SOURCE=
# The 32-bit <asm/*.h> are the 64-bit ones, but only gcc-multilib says so.
M32_CFLAGS := -m32 -idirafter /usr/include/x86_64-linux-gnu

LIB_OBJS := $(patsubst %.c,%.o,$(wildcard lib/*.c))
HEADERS := $(wildcard *.h lib/*.h workloads/*.h ../uapi/*.h ../uapi/*/*.h)
EXTRA_CLEAN := $(LIB_OBJS)

.DEFAULT_GOAL := all
include $(wildcard workloads/*.mk)

# lib.mk would make these absolute, and a rule in workloads/*.mk would then not match.
WORKLOADS := $(TEST_GEN_FILES)
TEST_GEN_FILES :=
EXTRA_CLEAN += $(WORKLOADS)

OVERRIDE_TARGETS := 1
include $(KSELFTEST)/lib.mk

all: $(WORKLOADS)

# The runner looks for "settings" under the kernel's tree, so hand it the timeout.
run_tests: export kselftest_override_timeout := $(shell sed -n 's/^timeout=//p' settings)
run_tests: export PATH := $(abspath ../ctl):$(PATH)

$(LIB_OBJS): %.o: %.c $(HEADERS)
	$(call msg,CC,,$@)
	$(Q)$(CC) $(CFLAGS) -c $< -o $@

$(OUTPUT)/%_test: %_test.c $(LIB_OBJS) $(HEADERS)
	$(call msg,CC,,$@)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $< $(LIB_OBJS) $(LDLIBS) -o $@

workloads/%: workloads/%.c $(wildcard workloads/*.h)
	$(call msg,CC,,$@)
	$(Q)$(CC) $(WORKLOAD_CFLAGS) $(USERCFLAGS) $< $(WORKLOAD_LDLIBS) -o $@
