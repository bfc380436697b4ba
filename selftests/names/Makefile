# SPDX-License-Identifier: GPL-2.0-only
#
# One program built in the many ways that people build theirs, for the tests of names on the host
# and in the guest. A build whose compiler is missing is left out, and its case skips.

TARGET := $(shell $(CC) -dumpmachine)
NATIVE := $(filter $(shell uname -m)-%,$(TARGET))
TOOL := $(if $(NATIVE),,$(TARGET)-)
GO ?= $(shell PATH=$$PATH:/usr/lib/go-1.24/bin:/usr/lib/go-1.19/bin; command -v go)
found = $(shell command -v $1)

FLAGS := -O2 -g -Wall -D_GNU_SOURCE -pthread -fno-optimize-sibling-calls
FP := -fno-omit-frame-pointer

# Builds of chain.c, and what sets each apart.
CHAINS := fp other pie nopie static noid debugframe
fp := $(FP)
other := $(FP) -Dinner=other
nopie := -no-pie -fno-pie
static := -static -DSTATIC
noid := -Wl,--build-id=none
debugframe := -fno-asynchronous-unwind-tables -fno-unwind-tables -gz

ifneq ($(filter x86_64-%,$(TARGET)),)
CHAINS += m32 m32fp ibt
m32 := -m32 -idirafter /usr/include/x86_64-linux-gnu
m32fp := $(m32) $(FP)
ibt := -fcf-protection -Wl,-z,ibtplt,-z,now
endif
ifneq ($(filter aarch64-%,$(TARGET)),)
CHAINS += pauth
pauth := -mbranch-protection=pac-ret+leaf
endif
ifneq ($(and $(NATIVE),$(call found,clang),$(call found,ld.lld)),)
CHAINS += lld lldnopie clang
lld := -fuse-ld=lld
lldnopie := -fuse-ld=lld $(nopie)
clang := -fuse-ld=lld -Wl,--build-id
build/clang: override CC := clang
endif

# Builds of tricky.c. The bare one has neither unwind tables nor frame pointers.
TRICKY := tricky trickyfp bare
trickyfp := $(FP)
bare := -g0 -fno-asynchronous-unwind-tables -fno-unwind-tables -fomit-frame-pointer
ifneq ($(and $(NATIVE),$(call found,musl-gcc)),)
CHAINS += muslchain
TRICKY += musl muslstatic
muslstatic := -static
build/muslchain build/musl build/muslstatic: override CC := musl-gcc
endif

PROGRAMS := $(CHAINS) $(TRICKY) shared bpf libfirst.so libsecond.so libstripped.so
PROGRAMS += jit moved libmoved.so
PROGRAMS += first_hot lean stripped huge garbage
PROGRAMS += $(if $(call found,$(TOOL)g++),cxx) $(if $(GO),go)
PROGRAMS += $(if $(and $(NATIVE),$(call found,rustc)),rust)

all: $(addprefix build/,$(PROGRAMS))

$(addprefix build/,$(PROGRAMS)): Makefile burn.h | build

build:
	mkdir -p $@

$(addprefix build/,$(CHAINS)): build/%: chain.c
	$(CC) $(FLAGS) $($*) $< -o $@

$(addprefix build/,$(TRICKY)): build/%: tricky.c tricky_x86.S tricky_x86.h
	$(CC) $(FLAGS) $($*) tricky.c tricky_x86.S -o $@

# All of the program, main() too, is in a library.
build/shared: chain.c
	$(CC) $(FLAGS) -shared -fPIC $< -o build/libchain.so
	$(CC) -Lbuild -lchain -Wl,-rpath,'$$ORIGIN' -o $@

build/libfirst.so build/libsecond.so: build/lib%.so: library.c
	$(CC) $(FLAGS) $(FP) -fno-toplevel-reorder -shared -fPIC -Dhot=$*_hot $< -o $@

build/libstripped.so: build/libfirst.so
	$(TOOL)strip build/libfirst.so -o $@

# The guest may have no binutils, so these are made here.
build/first_hot: build/libfirst.so
	$(TOOL)nm build/libfirst.so | sed -n 's/^0*\(.*\) t first_hot$$/0x\1/p' >$@

build/lean: build/static
	$(TOOL)strip --strip-debug build/static -o $@

build/stripped: build/pie
	dir=build/buildid/$$($(TOOL)readelf -n build/pie | sed -n 's/.*Build ID: //p'); \
		mkdir -p $$dir && $(TOOL)objcopy --only-keep-debug build/pie $$dir/debuginfo
	$(TOOL)strip build/pie -o $@

build/huge build/garbage: build/%: build/fp damage.py
	cp build/fp $@
	python3 -B damage.py $* $@

build/libmoved.so: moved.c
	$(CC) $(FLAGS) -shared -fPIC $< -o $@

build/moved: moved.c

build/jit: jit.c

build/bpf: bpf.c

build/moved build/jit build/bpf:
	$(CC) $(FLAGS) $(filter %.c,$^) -o $@

build/cxx: chain.cc
	$(TOOL)g++ $(FLAGS) $< -o $@

build/rust: chain.rs
	MAKEFLAGS= rustc --edition 2021 -C opt-level=2 $< -o $@

build/go: chain.go
	GOCACHE=$(CURDIR)/build/go-cache CGO_ENABLED=0 \
		GOARCH=$(if $(filter aarch64-%,$(TARGET)),arm64,amd64) $(GO) build -o $@ $<

clean:
	$(RM) -r build

.PHONY: all clean
.DELETE_ON_ERROR:
