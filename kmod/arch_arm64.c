// SPDX-License-Identifier: GPL-2.0-only
/* arm64. The kernel always has frame records, which are cheap enough to need no cache. */
#include <linux/elf.h>
#include <linux/sched/task_stack.h>
#include <linux/uaccess.h>
#include <asm/pointer_auth.h>

#include "arch.h"
#include "kprof.h"

const u16 kprof_arch_machine = EM_AARCH64;
const size_t kprof_arch_stack_cache_size;
const bool kprof_arch_shared_page_tables;

u64 kprof_arch_pointer_auth_mask(void)
{
	return system_supports_address_auth() ? ptrauth_user_pac_mask() : 0;
}

/* A kernel address has ones wherever a signature may be. */
static unsigned long strip_kernel(unsigned long addr)
{
	return addr | GENMASK_ULL(63, vabits_actual);
}

static void walk(struct kprof_kernel_stack *stack, struct task_struct *task, unsigned long pc,
		 unsigned long fp)
{
	unsigned long regs = (unsigned long)task_pt_regs(task);
	unsigned long record[2];

	stack->frames[stack->nr++] = pc;

	/* The last record is the empty one within the user registers. */
	while (fp - regs >= sizeof(struct pt_regs)) {
		/* The bounds of the interrupt stacks are not exported, so read with care. */
		if (stack->nr == KPROF_MAX_KERNEL_DEPTH || fp % sizeof(long) ||
		    !is_ttbr1_addr(fp) ||
		    copy_from_kernel_nofault(record, (void *)fp, sizeof(record)) ||
		    !(record[1] & BIT(55))) {
			stack->cut = true;
			return;
		}
		stack->frames[stack->nr++] = strip_kernel(record[1]);
		fp = record[0];
	}
}

/* Its PMU has no precise events, and passes the interrupt's own registers. */
struct pt_regs *kprof_arch_interrupted_regs(struct pt_regs *regs)
{
	return regs;
}

/* The current task's stack from kernel-mode regs. */
void kprof_arch_walk_regs(struct kprof_kernel_stack *stack, struct pt_regs *regs,
			  struct kprof_stack_cache *cache)
{
	walk(stack, current, regs->pc, regs->regs[29]);
}

/* The caller keeps task off all CPUs. */
void kprof_arch_walk_sleeper(struct kprof_kernel_stack *stack, struct task_struct *task,
			     struct kprof_stack_cache *cache)
{
	walk(stack, task, strip_kernel(thread_saved_pc(task)), thread_saved_fp(task));
}

/* Likewise. Whether its saved registers or its frames hold either pointer. */
bool kprof_arch_sleeper_holds(struct task_struct *task, unsigned long a, unsigned long b)
{
	const struct cpu_context *saved = &task->thread.cpu_context;

	return kprof_words_hold((unsigned long *)saved, saved + 1, a, b) ||
	       kprof_words_hold((unsigned long *)saved->sp, task_pt_regs(task), a, b);
}

void kprof_arch_user_frame(struct kprof_user_frame *frame, struct task_struct *task,
			   struct pt_regs *regs)
{
	frame->compat = compat_user_mode(regs);
	/* 32-bit Arm has no one layout of frames. */
	frame->chained = !frame->compat;
	frame->address_mask = ~kprof_arch_pointer_auth_mask();
	frame->ip = regs->pc;
	frame->sp = user_stack_pointer(regs);
	frame->fp = frame->compat ? 0 : regs->regs[29];
	frame->lr = frame->compat ? 0 : regs->regs[30] & frame->address_mask;
	/* The register is the thread's to change, and is saved only at a switch. */
	frame->tls = task == current ? read_sysreg(tpidr_el0) : task->thread.uw.tp_value;
}

unsigned int kprof_arch_dwarf_regs(u64 *out, struct pt_regs *regs)
{
	memcpy(out, regs->regs, sizeof(regs->regs));
	out[31] = regs->sp;
	out[32] = regs->pc;
	return 33;
}
