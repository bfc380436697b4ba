# SPDX-License-Identifier: GPL-2.0-only

obj-m := kprof.o

kprof-y := access.o blocked.o buffer.o build_id.o capture.o cgroup.o checkpoint.o clock.o clues.o \
	   command.o cost.o device.o event.o facts.o file.o history.o identity.o label.o locks.o main.o \
	   mapset.o netlink.o packet.o page.o party.o probes.o registry.o resource.o ring.o runnable.o \
	   sample.o scanner.o sched.o settings.o slot.o space.o stats.o steps.o stream.o symbol.o table.o \
	   target.o trace.o ustack.o view.o vma.o waker.o walker.o watch.o worker.o
kprof-$(CONFIG_CFS_BANDWIDTH) += quota.o
kprof-$(CONFIG_X86_64) += arch_x86.o stamp.o
kprof-$(CONFIG_ARM64) += arch_arm64.o
kprof-y := $(addprefix kmod/,$(kprof-y))

ccflags-y := -I$(src)/uapi -I$(obj)
# The kernel's own language since 5.18.
ccflags-$(if $(filter -std=gnu89,$(KBUILD_CFLAGS)),y) += -std=gnu11
# Self-checks that are too slow for production.
ccflags-$(if $(KPROF_DEBUG),y) += -DKPROF_DEBUG

# Without the dependency file and the names that are made for each object.
probe-flags = $(NOSTDINC_FLAGS) $(LINUXINCLUDE) -include $(srctree)/include/linux/compiler_types.h \
	      $(KBUILD_CPPFLAGS) $(KBUILD_CFLAGS) -DMODULE -DKBUILD_MODNAME='"kprof"'

quiet_cmd_probe = PROBE   $@
      cmd_probe = $(CONFIG_SHELL) $< $(objtree)/Module.symvers $(CC) $(probe-flags) > $@

$(obj)/kprof_probes.h: $(src)/scripts/probe-kernel.sh $(objtree)/include/config/auto.conf FORCE
	$(call if_changed,probe)

$(addprefix $(obj)/,$(kprof-y)): $(obj)/kprof_probes.h

targets += kprof_probes.h
clean-files := kprof_probes.h
