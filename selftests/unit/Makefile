# SPDX-License-Identifier: GPL-2.0-only
#
# Tests that need no module. Each runs in this directory: make -C selftests/unit run_tests
#
#   *_test.c   a cmocka program, linked with all of ctl/ but main()
#   *_test.sh  a script that prints TAP, with $PROFCTL set
#   *.mk       rules for fixtures and special builds; add their products to TEST_GEN_FILES
#
# TESTS="a_test b_test.sh" narrows the tests.

PKG_CONFIG ?= pkg-config
CTL := ../../ctl
ARCHIVE := $(CTL)/build/libprofctl.a

TESTS := $(basename $(wildcard *_test.c)) $(wildcard *_test.sh)
TEST_GEN_PROGS := $(filter-out %.sh,$(TESTS))
TEST_GEN_FILES :=

CFLAGS ?= -O2 -g
CPPFLAGS += -D_GNU_SOURCE -I$(CTL) -I$(CTL)/lib -I$(CTL)/build -I../../uapi -I../..
CPPFLAGS += $(shell $(PKG_CONFIG) --cflags cmocka libnl-genl-3.0)
WARNINGS := -Wall -Wextra -Wno-unused-parameter
LDLIBS += $(shell $(MAKE) -s --no-print-directory -C $(CTL) print-libs)
LDLIBS += $(shell $(PKG_CONFIG) --libs cmocka) -pthread -lm

ifeq ($(SANITIZE),1)
override CFLAGS += -fsanitize=address,undefined -fno-sanitize-recover=all
endif

.DEFAULT_GOAL := all
include $(wildcard *.mk)

all: $(TEST_GEN_PROGS) $(TEST_GEN_FILES) $(if $(filter %.sh,$(TESTS)),ctl)

# Sources and objects that a *.mk adds to a test's prerequisites are linked in.
%_test: %_test.c $(ARCHIVE) $(wildcard *.h ../../uapi/*.h ../../uapi/*/*.h)
	$(CC) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) $(filter %.c %.o,$^) $(ARCHIVE) \
		$(LDLIBS) -o $@

$(ARCHIVE): FORCE
	$(MAKE) -C $(CTL) build/libprofctl.a

ctl: $(ARCHIVE)
	$(MAKE) -C $(CTL)

run_tests: all
	@PROFCTL=$(abspath $(CTL)/profctl) ../../scripts/run-tests.sh host $(addprefix ./,$(TESTS)) | \
		awk -v echo=1 -f ../../scripts/tally.awk

clean:
	$(RM) -r $(TEST_GEN_PROGS) $(TEST_GEN_FILES) $(EXTRA_CLEAN)

.PHONY: all ctl run_tests clean FORCE
