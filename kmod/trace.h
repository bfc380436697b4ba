/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_TRACE_H
#define _KPROF_TRACE_H

#include <linux/atomic.h>
#include <linux/irq_work.h>

#include "arch.h"
#include "facts.h"
#include "identity.h"
#include "ring.h"
#include "ustack.h"

/* A wait, a waker, and samples from nested contexts. */
#define KPROF_NR_DRAFTS 6

/* The most that precedes a trace's data. */
#define KPROF_MAX_HEAD (sizeof(struct kprof_wait) + KPROF_MAX_SHARES * sizeof(struct kprof_share))

struct kprof_cpu;
struct kprof_settings;
struct kprof_slot;

/* Whose a trace is. Changed only by that thread's CPU, with interrupts off. */
struct kprof_subject {
	struct kprof_identity *identity;
};

struct kprof_loss {
	atomic64_t records, cpu_ns, wait_ns;
};

/* A trace that has all but its user stack. */
struct kprof_draft {
	union {
		struct kprof_trace trace;
		struct kprof_sample sample;
		struct kprof_waker waker;
		struct {
			struct kprof_wait wait;
			struct kprof_share shares[KPROF_MAX_SHARES];
		};
		u64 words[KPROF_MAX_HEAD / sizeof(u64)];
	};
	int stage;
	bool has_user; /* while deferred */
	struct kprof_slot *slot; /* NULL for idle and wakers */
	struct kprof_subject *subject; /* NULL for an interrupt */
	struct kprof_kernel_stack kernel;

	/* While deferred: what must not have changed for the user stack to be this trace's. */
	const struct task_struct *task;
	unsigned long switches, ip, sp;

	/* For its commit. On the stack, a hardened kernel would clear them each time. */
	struct kprof_ustack user;
	struct kprof_ring_claim claim;

	u64 frames[KPROF_MAX_KERNEL_DEPTH];
	struct kprof_facts facts; /* of a wait */
};

struct kprof_draft *kprof_draft_claim(struct kprof_cpu *cpu);
void kprof_draft_begin(struct kprof_draft *draft, u16 type, u16 size, struct task_struct *task,
		       u64 time);
void kprof_draft_defer(struct kprof_cpu *cpu, struct kprof_draft *draft, struct task_struct *task);
u64 kprof_draft_pending_waker(struct kprof_cpu *cpu);
void kprof_drafts_leave(struct kprof_cpu *cpu);
void kprof_draft_commit(struct kprof_cpu *cpu, struct kprof_draft *draft, struct pt_regs *regs,
			gfp_t gfp);
u64 *kprof_draft_write(const struct kprof_draft *draft, struct kprof_trace *trace);

void kprof_trace_init_cpu(struct kprof_cpu *cpu);
size_t kprof_trace_max_size(const struct kprof_settings *set);
void kprof_trace_lose_sample(struct kprof_cpu *cpu, struct kprof_slot *slot, unsigned int event,
			     u64 period);
void kprof_trace_lose_wait(struct kprof_cpu *cpu, struct kprof_slot *slot,
			   const struct kprof_wait *wait);
void kprof_trace_take_loss(struct kprof_cpu *cpu, struct kprof_lost *rec);
void kprof_subject_release(struct kprof_capture *cap, struct kprof_subject *subject);

/* A thread has none late in exit, or in exec, where the old registers meet the new address space. */
static inline bool kprof_user_stack_readable(const struct task_struct *task)
{
	return !kprof_task_is_kernel(task) && task->mm && !task->in_execve;
}

static inline unsigned long kprof_switches(const struct task_struct *task)
{
	return READ_ONCE(task->nvcsw) + READ_ONCE(task->nivcsw);
}

#endif /* _KPROF_TRACE_H */
