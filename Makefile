# SPDX-License-Identifier: GPL-2.0-only
#
# Building needs the packages of "scripts/deps.sh build" and the kernel's headers. The targets
# that test install what they lack, and load the module only in a guest. See "make help".

KDIR ?= /lib/modules/$(shell uname -r)/build
KERNEL ?= 6.1

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
UNITDIR ?= $(PREFIX)/lib/systemd/system

VERSION = $(shell sed -n 's/^VERSION := //p' ctl/Makefile)
# That of the module as built, which need not be the running kernel's.
RELEASE = $(firstword $(shell PATH=$$PATH:/sbin modinfo -F vermagic kprof.ko))
DKMS_DIR = $(DESTDIR)/usr/src/kprof-$(VERSION)
DKMS_FILES = Kbuild scripts/probe-kernel.sh $(wildcard uapi/*.h kmod/*.[ch])

MAKEFLAGS += --no-print-directory
DEPS := scripts/deps.sh build $(if $(filter arm64 aarch64,$(ARCH)),arm64 arm64-guest)
JOBS := -j$(shell nproc)

all: module ctl

module:
	@test -d $(KDIR)/ || { echo "$(KDIR) is missing: install the kernel's headers or set KDIR" >&2; exit 1; }
	$(MAKE) -C $(KDIR) M=$(CURDIR) modules

ctl:
	$(MAKE) -C ctl

install: install-module install-ctl install-service

install-module: module
	install -D -m 644 kprof.ko $(DESTDIR)/lib/modules/$(RELEASE)/updates/kprof.ko
	$(if $(DESTDIR),,depmod $(RELEASE))

install-ctl:
	$(MAKE) -C ctl install PREFIX=$(PREFIX) LIBDIR=$(LIBDIR) DESTDIR=$(DESTDIR)
	$(if $(DESTDIR),,test "$$(id -u)" != 0 || ldconfig)

install-service:
	install -d $(DESTDIR)$(UNITDIR)
	sed 's,=/usr/bin/,=$(PREFIX)/bin/,' scripts/kprof.service >$(DESTDIR)$(UNITDIR)/kprof.service
	test -e $(DESTDIR)/etc/default/kprof || \
		install -D -m 644 scripts/kprof.default $(DESTDIR)/etc/default/kprof

install-dkms:
	install -d $(DKMS_DIR)
	cp --parents $(DKMS_FILES) $(DKMS_DIR)
	sed 's/#MODULE_VERSION#/$(VERSION)/' scripts/dkms.conf >$(DKMS_DIR)/dkms.conf
	$(if $(DESTDIR),,dkms install kprof/$(VERSION))

deb:
	@scripts/deps.sh build deb
	@scripts/deb.sh $(VERSION)

guest-module:
	@scripts/module.sh $(KERNEL)

test:
	@$(DEPS) guest test
	@scripts/test.sh

test-kernels:
	@$(DEPS) guest test
	@KERNELS='5.10 6.1 6.12 newest' scripts/test.sh

test-debug:
	@$(DEPS) guest test debug
	@KERNELS=debug scripts/test.sh

test-install:
	@$(DEPS) guest deb install
	@selftests/install/run.sh

test-collector:
	@$(DEPS) test
	@selftests/collector/run.sh

test-runtimes:
	@$(DEPS) guest test
	@scripts/test-runtimes.sh

cross:
	@scripts/deps.sh build arm64
	@ARCH=arm64 scripts/module.sh 6.1
	@ARCH=arm64 scripts/module.sh 6.12
	@scripts/cross.sh -C ctl

lint:
	@$(DEPS) lint
	@scripts/lint.sh $(CHECKS)

format:
	@scripts/lint.sh --fix

demo:
	@$(DEPS) guest
	@$(MAKE) -s $(JOBS) ctl guest-module
	@scripts/guest.sh --kernel $(KERNEL) --out build/demo -- scripts/demo.sh

bench:
	@$(DEPS) guest test bench
	@selftests/bench/run.sh

stress:
	@$(DEPS) guest test debug
	@selftests/stress/run.sh

fuzz:
	@$(DEPS) fuzz
	@$(MAKE) -C selftests/fuzz

# The cache of kernels stays: it is outside the checkout.
clean:
	$(MAKE) -C ctl clean
	$(MAKE) -C selftests/unit clean
	$(MAKE) -C selftests/names clean
	$(MAKE) -C selftests/go clean
	$(MAKE) -C selftests/java clean
	$(RM) $(basename $(wildcard selftests/*_test.c selftests/workloads/*.c)) selftests/lib/*.o
	$(RM) -r build Module.symvers modules.order kprof.ko kprof.mod* kprof_probes.h *.o .*.o .*.cmd
	$(RM) kmod/*.o kmod/.*.cmd

help:
	@echo 'all           kprof.ko for KDIR, and ctl/profctl; also "module" and "ctl"'
	@echo 'install       both, libkprof and the systemd unit [PREFIX= DESTDIR=]'
	@echo 'install-dkms  the module, rebuilt for each new kernel; "install-ctl" is the tool alone'
	@echo 'deb           Debian packages, in build/deb'
	@echo 'demo          find a planted cause under redis, in a guest'
	@echo 'test          unit tests, then selftests in guests [KERNELS= TESTS= SHORT=1 ARCH=arm64]'
	@echo 'test-kernels  the same on all four kernels: 5.10, 6.1, 6.12 and the newest'
	@echo 'test-debug    the same on a kernel with KASAN, lockdep and kmemleak'
	@echo 'test-install  install the packages, and a clone, in guests; run the service under systemd'
	@echo 'test-collector  push to the real OpenTelemetry Collector, which it builds'
	@echo 'test-runtimes  other versions of Python, Java and Go, from conda-forge [RUNTIMES= KERNELS=]'
	@echo 'guest-module  build/KERNEL/kprof.ko, for scripts/guest.sh [KERNEL=5.10|6.1|6.12|newest|debug]'
	@echo 'cross         compile the module and profctl for arm64'
	@echo 'lint          static checks [CHECKS= FILES=]; "format" mends the layout'
	@echo 'bench         costs, beside perf and eBPF'
	@echo 'stress        races and failed allocations, on the debug kernel'
	@echo 'fuzz          the parsers, under libFuzzer'

.PHONY: all module ctl install install-module install-ctl install-service install-dkms deb
.PHONY: guest-module test test-debug test-install cross lint format demo bench stress fuzz
.PHONY: test-kernels test-collector test-runtimes clean help
