# SPDX-License-Identifier: GPL-2.0-only

ifneq ($(filter names% python% symbols% resolve% unwind%,$(TESTS)),)
TEST_GEN_FILES += ../../build/sampler ../../build/resolver
all: names-programs
endif

$(addprefix ../../build/,sampler resolver derived inlined): ../../build/%: ../names/%.c $(ARCHIVE)
	mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) $(filter %.c,$^) $(ARCHIVE) $(LDLIBS) -o $@

../../build/sampler: ../names/walker.c ../../kmod/steps.c
../../build/sampler: private CPPFLAGS += -isystem ../fuzz/shim -isystem shim

ifneq ($(filter unwind%,$(TESTS)),)
TEST_GEN_FILES += ../../build/derived
endif

ifneq ($(filter names%,$(TESTS)),)
TEST_GEN_FILES += ../../build/walkers ../../build/inlined
endif

# What a walk runs is compiled again with ThreadSanitizer, which cannot be combined with ASan.
# So is the namer, which then sets no limit on memory.
WALK_SOURCES := $(addprefix $(CTL)/,resolve/resolver.c resolve/survey.c resolve/walk.c resolve/emit.c \
	resolve/object.c util/team.c resolve/elf.c resolve/jit.c \
	resolve/jit_read.c symbols/jit_code.c symbols/jitdump.c \
	resolve/kernel.c resolve/descriptions.c symbols/unwind.c symbols/shortcut.c symbols/step.c symbols/rule.c \
	symbols/text.c symbols/cfi.c symbols/cfi_row.c symbols/binary.c symbols/kernel.c symbols/namer_child.c util/map.c)

../../build/walkers: ../names/walkers.c $(WALK_SOURCES) $(ARCHIVE)
	mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(WARNINGS) -g $(if $(SANITIZE),,-fsanitize=thread) $(LDFLAGS) \
		-Wl,--wrap=walk_find_stack $^ $(LDLIBS) -o $@

resolve_files_test: $(wildcard resolve/*.[ch])

names-programs:
	$(MAKE) -C ../names CC='$(CC)'

.PHONY: names-programs
