/* SPDX-License-Identifier: GPL-2.0-only */
/* What each arch_*.c provides. Any context, unless said there. */
#ifndef _KPROF_ARCH_H
#define _KPROF_ARCH_H

#include <linux/ptrace.h>
#include <linux/types.h>

#define KPROF_ARCH_MAX_REGS 33

/* How far below the stack pointer a frame record may start. Go on arm64 puts it there. */
#define KPROF_ARCH_RECORD_SLACK (IS_ENABLED(CONFIG_ARM64) ? 8 : 0)

struct kprof_stack_cache;

/* A kernel stack, leaf first. */
struct kprof_kernel_stack {
	unsigned int nr;
	bool cut;
	u64 *frames; /* room for KPROF_MAX_KERNEL_DEPTH */
};

/* Where a user stack starts. */
struct kprof_user_frame {
	unsigned long ip, sp, fp, lr;
	unsigned long tls; /* threads keep it just above their stack */
	unsigned long address_mask; /* strips pointer authentication from a return address */
	bool compat;
	bool chained; /* frame records are { caller's record, return address } */
};

/* Whether either pointer is among these words. The low bits of one may hold flags. */
static inline bool kprof_words_hold(const unsigned long *word, const void *end, unsigned long a,
				    unsigned long b)
{
	for (; (void *)word < end; word++) {
		unsigned long pointer = READ_ONCE_NOCHECK(*word) & ~3UL;

		if (pointer == a || pointer == b)
			return true;
	}
	return false;
}

extern const u16 kprof_arch_machine;
extern const size_t kprof_arch_stack_cache_size;
/* Whether a process's page tables also map the kernel. */
extern const bool kprof_arch_shared_page_tables;

u64 kprof_arch_pointer_auth_mask(void);
struct pt_regs *kprof_arch_interrupted_regs(struct pt_regs *regs);
void kprof_arch_walk_regs(struct kprof_kernel_stack *stack, struct pt_regs *regs,
			  struct kprof_stack_cache *cache);
void kprof_arch_walk_sleeper(struct kprof_kernel_stack *stack, struct task_struct *task,
			     struct kprof_stack_cache *cache);
bool kprof_arch_sleeper_holds(struct task_struct *task, unsigned long a, unsigned long b);
void kprof_arch_user_frame(struct kprof_user_frame *frame, struct task_struct *task,
			   struct pt_regs *regs);
unsigned int kprof_arch_dwarf_regs(u64 *out, struct pt_regs *regs);

#endif /* _KPROF_ARCH_H */
