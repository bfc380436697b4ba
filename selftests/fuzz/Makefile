# SPDX-License-Identifier: GPL-2.0-only
#
# The parsers under libFuzzer, ASan and UBSan: make -C selftests/fuzz [SECONDS=600] [TARGETS=binary]
#
# The corpus grows in build/fuzz/corpus from run to run. An input that fails is left in build/fuzz,
# and build/fuzz/TARGET FILE runs it again.

TARGETS ?= recording perf_map jitdump debug_parts note binary code unwind walker python go hotspot
SECONDS ?= 10

TOP := $(abspath ../..)
OUT := $(TOP)/build/fuzz
PROGRAMS := $(TOP)/selftests/names/build
ARCHIVE := $(OUT)/ctl/libprofctl.a

# To clang, the end of an empty array, NULL + 0, is a pointer overflow. ASan sees real ones in use.
CHECKS := -O1 -g -fsanitize=address,undefined -fno-sanitize=pointer-overflow -fno-sanitize-recover=all
CPPFLAGS := -D_GNU_SOURCE -I$(TOP) -I$(TOP)/ctl -I$(TOP)/ctl/lib -I$(TOP)/uapi \
	    -DPROGRAMS='"$(PROGRAMS)"'
LIBS = $(shell $(MAKE) -s --no-print-directory -C $(TOP)/ctl print-libs)

run: $(addprefix run-,$(TARGETS))

run-%: $(OUT)/% $(OUT)/corpus/%
	@$< -max_total_time=$(SECONDS) -max_len=65536 -timeout=20 -malloc_limit_mb=256 \
		-artifact_prefix=$<- $(OUT)/corpus/$* >$<.log 2>&1 || { tail -60 $<.log; exit 1; }
	@echo "$*: $$(tail -1 $<.log)"

$(ARCHIVE): FORCE
	@$(MAKE) -s -C $(TOP)/ctl O=$(OUT)/ctl CC=clang CFLAGS='$(CHECKS) -fsanitize=fuzzer-no-link' $@

$(OUT)/%: %.c fuzz.h $(ARCHIVE)
	clang $(CPPFLAGS) $(CHECKS) -fsanitize=fuzzer $(filter %.c,$^) $(ARCHIVE) $(LIBS) -o $@

$(OUT)/note: $(TOP)/kmod/build_id.c
$(OUT)/walker: $(TOP)/kmod/steps.c
$(OUT)/note $(OUT)/walker: private CPPFLAGS += -isystem shim -isystem ../unit/shim

# Debug information would start the namer, and ASan's allocator can deadlock across its fork().
$(OUT)/corpus/recording: | seeds
	mkdir -p $@
	$(TOP)/build/mkrecording 1 40 8 3 >$@/made 2>/dev/null
	$(TOP)/build/sampler -f $@/raw $(PROGRAMS)/lean signalled 10 >/dev/null
	$(TOP)/build/resolver <$@/raw >$@/resolved

$(OUT)/corpus/perf_map:
	mkdir -p $@
	printf '0x1000 80 a b\r\n1040 100 c\n1050 8 d\nffffffffffffff00 100 e\n2000 1' >$@/map

$(OUT)/corpus/jitdump: | seeds
	mkdir -p $@
	cd $@ && $(PROGRAMS)/jit jitdump anon 3 1

$(OUT)/corpus/debug_parts:
	mkdir -p $@ $@.tmp
	cd $@.tmp && gcc -O2 -g -gdwarf-4 -gsplit-dwarf -D_GNU_SOURCE -Dhot=hot -c \
		$(TOP)/selftests/names/library.c && dwp -o package library.dwo
	objcopy --dump-section .debug_cu_index=$@/index $@.tmp/package
	objcopy --compress-debug-sections=zstd $@.tmp/package $@/zstd
	objcopy --compress-debug-sections=zlib-gnu $@.tmp/package $@/zlib
	printf '\5\0\0common\0\2id' >$@/sup

$(OUT)/corpus/note $(OUT)/corpus/binary: | seeds
	mkdir -p $@
	for name in libfirst.so debugframe m32 ibt lld cxx; do \
		[ ! -e $(PROGRAMS)/$$name ] || \
		objcopy --strip-debug --keep-section=.debug_frame $(PROGRAMS)/$$name $@/$$name; \
	done

$(OUT)/go: private CPPFLAGS += -DGO_PROGRAM='"$(TOP)/selftests/go/build/default/cgo"'

$(OUT)/corpus/go:
	$(MAKE) -s -C ../go KPROF_GO=
	mkdir -p $@
	seq 300 | gzip >$@/changes

$(OUT)/hotspot: private LIBS += -Wl,--wrap=pread,--wrap=walk_registers,--wrap=walk_new_rule

$(OUT)/corpus/hotspot:
	mkdir -p $@
	python3 hotspot_seeds.py $@

$(OUT)/corpus/code: | seeds
	mkdir -p $@
	objcopy -O binary --only-section=.text $(PROGRAMS)/bare $@/text
	split -b 512 $@/text $@/part

$(OUT)/corpus/python:
	mkdir -p $@
	python3 python_seeds.py $@
	cp ../python/shop.py $@

$(OUT)/corpus/walker $(OUT)/corpus/unwind:
	mkdir -p $@
	head -c 1024 /dev/zero >$@/zeros

seeds:
	@$(MAKE) -s -C ../unit names-programs $(addprefix ../../build/,mkrecording sampler resolver)

clean:
	$(RM) -r $(OUT)

.PHONY: run seeds clean FORCE
.SECONDARY:
