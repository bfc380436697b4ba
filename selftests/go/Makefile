# SPDX-License-Identifier: GPL-2.0-only
#
# The Go programs that are profiled, in build/RELEASE. KPROF_GO names another go than Debian's.

TARGET := $(shell $(CC) -dumpmachine)
GO := $(or $(KPROF_GO),$(shell PATH=$$PATH:/usr/lib/go-1.24/bin:/usr/lib/go-1.19/bin; command -v go))
OUT := build/$(if $(KPROF_GO),$(shell $(GO) env GOVERSION),default)

export GOARCH := $(if $(filter aarch64-%,$(TARGET)),arm64,amd64)
export GOFLAGS := -buildvcs=false
export GOCACHE := $(or $(KPROF_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/kprof)/go-build
export CC CGO_CFLAGS := -O2 -g

PROGRAMS := plain stripped cgo
# For these Go compiles its runtime again.
PROGRAMS += $(if $(KPROF_LONG),pie $(if $(shell command -v ld.lld),lld))

cgo_flags := -ldflags=-w
stripped_flags := -ldflags='-s -w'
pie_flags := -buildmode=pie -ldflags='-s -w -linkmode=internal'
lld_flags := -buildmode=pie -ldflags='-s -w -extldflags=-fuse-ld=lld'

all: $(if $(GO),$(addprefix $(OUT)/,$(PROGRAMS)))

$(OUT)/plain $(OUT)/stripped $(OUT)/pie: $(OUT)/%: main.go Makefile
	CGO_ENABLED=0 $(GO) build $($*_flags) -o $@ main.go

$(OUT)/cgo $(OUT)/lld: $(OUT)/%: main.go cgo.go calls.c go.mod Makefile
	CGO_ENABLED=1 $(GO) build $($*_flags) -o $@ .

clean:
	$(RM) -r build

.PHONY: all clean
.NOTPARALLEL:
