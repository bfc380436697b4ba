# SPDX-License-Identifier: GPL-2.0-only
#
# Building needs the packages of "scripts/deps.sh build" and the kernel's headers. The targets
# that test install what they lack, and load the module only in a guest. See "make help".

KDIR ?= /lib/modules/$(shell uname -r)/build
KERNEL ?= 6.1

MAKEFLAGS += --no-print-directory
DEPS := scripts/deps.sh build $(if $(filter arm64 aarch64,$(ARCH)),arm64 arm64-guest)
JOBS := -j$(shell nproc)

all: module ctl

module:
	@test -d $(KDIR)/ || { echo "$(KDIR) is missing: install the kernel's headers or set KDIR" >&2; exit 1; }
	$(MAKE) -C $(KDIR) M=$(CURDIR) modules

ctl:
	$(MAKE) -C ctl

guest-module:
	@scripts/module.sh $(KERNEL)

test:
	@$(DEPS) guest test
	@scripts/test.sh

test-debug:
	@$(DEPS) guest test debug
	@KERNELS=debug scripts/test.sh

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
	$(RM) -r build Module.symvers modules.order kprof.ko kprof.mod* *.o .*.o .*.cmd
	$(RM) kmod/*.o kmod/.*.cmd

help:
	@echo 'all           kprof.ko for KDIR, and ctl/profctl; also "module" and "ctl"'
	@echo 'demo          profile redis in a guest'
	@echo 'test          unit tests, then selftests in guests [KERNELS= TESTS= ARCH=arm64]'
	@echo 'test-debug    the same on a kernel with KASAN, lockdep and kmemleak'
	@echo 'guest-module  build/KERNEL/kprof.ko, for scripts/guest.sh [KERNEL=6.1|6.12|debug]'
	@echo 'cross         compile the module and profctl for arm64'
	@echo 'lint          static checks [CHECKS= FILES=]; "format" mends the layout'
	@echo 'bench         costs, beside perf and eBPF'
	@echo 'stress        races and failed allocations, on the debug kernel'
	@echo 'fuzz          the parsers, under libFuzzer'

.PHONY: all module ctl guest-module test test-debug cross lint format demo bench stress fuzz clean help
