// SPDX-License-Identifier: GPL-2.0-only
/*
 * x86-64. The ORC unwinder costs some 300 instructions a frame, so stacks are cached.
 *
 * A return address fixes the size of its caller's frame, and so where the next one
 * lies. A cached stack is therefore the live one if each of its addresses is still in
 * its slot, up to the top of the stack. The exception is the system call entry, which pads
 * the stack at random: the slot above the padding is found from the top instead. No other
 * entry may be, since a fault can nest in another and then has the same frames at both ends.
 * Stacks that cross an interrupt frame or leave the task's stack are not cached.
 */
#include <linux/elf.h>
#include <linux/hash.h>
#include <linux/module.h>
#include <linux/sched/task_stack.h>
#include <asm/unwind.h>
#ifdef CONFIG_RETHOOK
#include <linux/rethook.h>
#endif

#include "arch.h"
#include "kprof.h"

#define CACHE_SET_BITS 7
#define CACHE_WAYS     4
#define CACHE_DEPTH    23

struct cached_stack {
	unsigned long key;
	unsigned long root; /* in the slot just below the user registers */
	u16 nr; /* without the root */
	u16 extent; /* the highest offset */
	u16 root_offset; /* 0 in a system call */
	u16 offset[CACHE_DEPTH]; /* from the stack pointer */
	unsigned long addr[CACHE_DEPTH];
};

/* One CPU's, used with interrupts off and never in NMI. */
struct kprof_stack_cache {
	struct cached_stack sets[1 << CACHE_SET_BITS][CACHE_WAYS];
	unsigned int victim;
};

/* A stack to unwind. */
struct origin {
	struct task_struct *task;
	struct pt_regs *regs;
	unsigned long *first_frame;
	unsigned long sp;
	unsigned long key;
};

const u16 kprof_arch_machine = EM_X86_64;
const size_t kprof_arch_stack_cache_size = sizeof(struct kprof_stack_cache);
const bool kprof_arch_shared_page_tables = true;

u64 kprof_arch_pointer_auth_mask(void)
{
	return 0;
}

static unsigned long root_slot(struct task_struct *task)
{
	return (unsigned long)task_pt_regs(task) - sizeof(long);
}

static unsigned long slot_value(unsigned long slot)
{
	return READ_ONCE_NOCHECK(*(unsigned long *)slot);
}

/* Where the unwinder found its current address, or 0 if not in a plain frame. */
static unsigned long return_slot(const struct unwind_state *state)
{
#ifdef CONFIG_UNWINDER_ORC
	if (!state->regs)
		return state->sp - sizeof(long);
#endif
	return 0;
}

#ifdef CONFIG_RETHOOK
static struct llist_node *first_hook(struct task_struct *task)
{
	return task == current ? NULL : task->rethooks.first;
}

/*
 * A kretprobe hides a return address. The kernel will not look that up for another task that is
 * runnable, as each is at its switch-in, and before 6.10 it warns. So until the task's last hook
 * the unwinder is left to ask about the current task, which gives 0, and the hook is read here.
 */
static noinline struct llist_node *next_under_hook(struct unwind_state *state,
						   struct llist_node *first)
{
	struct rethook_node *hook = llist_entry(first, struct rethook_node, llist);
	struct task_struct *task = state->task;
	unsigned long frame = hook->frame;

	state->task = current;
	unwind_next_frame(state);
	state->task = task;
	if (state->ip)
		return first;
	/* Of several on one function, the oldest has the real address. */
	llist_for_each_entry(hook, first, llist) {
		if (hook->frame != frame)
			return &hook->llist;
		state->ip = hook->ret_addr;
	}
	return NULL;
}
#else
static struct llist_node *first_hook(struct task_struct *task)
{
	return NULL;
}

static struct llist_node *next_under_hook(struct unwind_state *state, struct llist_node *first)
{
	return NULL;
}
#endif

static void next_frame(struct unwind_state *state, struct llist_node **hooks)
{
	if (unlikely(*hooks))
		*hooks = next_under_hook(state, *hooks);
	else
		unwind_next_frame(state);
}

/* Appends to stack. Returns whether fill now describes all that was appended. */
static bool unwind(struct kprof_kernel_stack *stack, const struct origin *from,
		   struct cached_stack *fill)
{
	struct llist_node *hooks = first_hook(from->task);
	unsigned long root = root_slot(from->task);
	struct unwind_state state;
	bool rooted = false;

	for (unwind_start(&state, from->task, from->regs, from->first_frame); !unwind_done(&state);
	     next_frame(&state, &hooks)) {
		unsigned long addr = unwind_get_return_address(&state);
		unsigned long slot = return_slot(&state);

		if (!addr)
			break;
		if (stack->nr == KPROF_MAX_KERNEL_DEPTH) {
			stack->cut = true;
			return false;
		}
		stack->frames[stack->nr++] = addr;

		if (!fill)
			continue;
		if (rooted || slot < from->sp || slot > root || slot_value(slot) != addr ||
		    (slot != root && fill->nr == CACHE_DEPTH)) {
			fill = NULL;
		} else if (slot == root) {
			fill->root = addr;
			if ((long)task_pt_regs(from->task)->orig_ax < 0)
				fill->root_offset = root - from->sp;
			rooted = true;
		} else {
			fill->extent = slot - from->sp;
			fill->offset[fill->nr] = fill->extent;
			fill->addr[fill->nr++] = addr;
		}
	}
	stack->cut = unwind_error(&state);
	return fill && rooted && !stack->cut;
}

#ifdef KPROF_DEBUG
static unsigned long stack_cache_checks;
module_param(stack_cache_checks, ulong, 0444);
MODULE_PARM_DESC(stack_cache_checks, "Roughly how many cache hits were compared with the unwinder");

static DEFINE_PER_CPU(u64[KPROF_MAX_KERNEL_DEPTH], check_frames);

static void check_hit(const u64 *frames, unsigned int nr, const struct origin *from)
{
	struct kprof_kernel_stack real = { .frames = *this_cpu_ptr(&check_frames) };

	unwind(&real, from, NULL);
	WARN_ON_ONCE(real.nr != nr || memcmp(real.frames, frames, nr * sizeof(*frames)));
	WRITE_ONCE(stack_cache_checks, READ_ONCE(stack_cache_checks) + 1);
}
#else
static void check_hit(const u64 *frames, unsigned int nr, const struct origin *from)
{
}
#endif

static bool replay(struct kprof_kernel_stack *stack, const struct cached_stack *entry,
		   const struct origin *from, unsigned long root)
{
	u64 *frames = stack->frames + stack->nr;
	unsigned long sp = from->sp;
	unsigned long i, nr = entry->nr;

	if (entry->key != from->key || sp + entry->extent > root ||
	    slot_value(root) != entry->root ||
	    (entry->root_offset && sp + entry->root_offset != root))
		return false;

	for (i = 0; i < nr; i++) {
		unsigned long addr = slot_value(sp + entry->offset[i]);

		if (addr != entry->addr[i])
			return false;
		frames[i] = addr;
	}
	frames[nr] = entry->root;
	stack->nr += nr + 1;
	check_hit(frames, nr + 1, from);
	return true;
}

static noinline void unwind_and_cache(struct kprof_kernel_stack *stack, const struct origin *from,
				      struct cached_stack *victim)
{
	struct cached_stack fill = { .key = from->key };

	if (unwind(stack, from, &fill))
		*victim = fill;
}

static void walk(struct kprof_kernel_stack *stack, const struct origin *from,
		 struct kprof_stack_cache *cache)
{
	unsigned long root = root_slot(from->task);
	struct cached_stack *set;
	unsigned int way;

	if (!cache || from->sp > root || from->sp < (unsigned long)task_stack_page(from->task)) {
		unwind(stack, from, NULL);
		return;
	}

	set = cache->sets[hash_long(from->key, CACHE_SET_BITS)];
	for (way = 0; way < CACHE_WAYS; way++) {
		if (replay(stack, &set[way], from, root))
			return;
	}
	unwind_and_cache(stack, from, &set[cache->victim++ % CACHE_WAYS]);
}

/*
 * In the handler of a precise event. Its regs have the address that PEBS noted, which is
 * some way before the stack as it is now. Returns the registers that the interrupt saved.
 */
struct pt_regs *kprof_arch_interrupted_regs(struct pt_regs *regs)
{
	struct unwind_state state;
	struct pt_regs *saved;
	bool partial;

	for (unwind_start(&state, current, NULL, NULL); !unwind_done(&state);
	     unwind_next_frame(&state)) {
		saved = unwind_get_entry_regs(&state, &partial);
		if (saved && !partial)
			return saved;
	}
	/* The unwinder stops at user registers. */
	return unwind_error(&state) || !current->mm ? regs : task_pt_regs(current);
}

/* The current task's stack from kernel-mode regs. */
void kprof_arch_walk_regs(struct kprof_kernel_stack *stack, struct pt_regs *regs,
			  struct kprof_stack_cache *cache)
{
	struct origin from = { .task = current, .regs = regs, .sp = regs->sp, .key = regs->ip };

	/* The unwinder starts at the caller. */
	stack->frames[stack->nr++] = regs->ip;

	/* Software events make up regs, with too little in them to start from. */
	if (unlikely(!(regs->flags & X86_EFLAGS_FIXED))) {
		from.regs = NULL;
		from.first_frame = (unsigned long *)regs->sp;
		cache = NULL;
	}
	walk(stack, &from, cache);
}

/* The caller keeps task off all CPUs. */
void kprof_arch_walk_sleeper(struct kprof_kernel_stack *stack, struct task_struct *task,
			     struct kprof_stack_cache *cache)
{
	/* All sleepers have one leaf, so the system call spreads them over the sets. Never 0. */
	struct origin from = {
		.task = task,
		.sp = task->thread.sp,
		.key = (u32)task_pt_regs(task)->orig_ax + 1UL,
	};

	walk(stack, &from, cache);
}

/* Likewise. Whether its frames hold either pointer; a switch pushes the saved registers. */
bool kprof_arch_sleeper_holds(struct task_struct *task, unsigned long a, unsigned long b)
{
	return kprof_words_hold((unsigned long *)task->thread.sp, task_pt_regs(task), a, b);
}

void kprof_arch_user_frame(struct kprof_user_frame *frame, struct task_struct *task,
			   struct pt_regs *regs)
{
	frame->ip = regs->ip;
	frame->sp = regs->sp;
	frame->fp = regs->bp;
	frame->lr = 0;
	frame->tls = task->thread.fsbase;
	frame->address_mask = ULONG_MAX;
	frame->chained = true;
	frame->compat = !user_64bit_mode(regs);
	if (unlikely(frame->compat)) {
		frame->sp = (u32)frame->sp;
		frame->fp = (u32)frame->fp;
	}
}

unsigned int kprof_arch_dwarf_regs(u64 *out, struct pt_regs *regs)
{
#define REG(name) offsetof(struct pt_regs, name)
	static const u8 native[] = { REG(ax),  REG(dx),	 REG(cx),  REG(bx),  REG(si),  REG(di),
				     REG(bp),  REG(sp),	 REG(r8),  REG(r9),  REG(r10), REG(r11),
				     REG(r12), REG(r13), REG(r14), REG(r15), REG(ip) };
	static const u8 compat[] = { REG(ax), REG(cx), REG(dx), REG(bx), REG(sp),
				     REG(bp), REG(si), REG(di), REG(ip) };
#undef REG
	unsigned int i;

	if (user_64bit_mode(regs)) {
		for (i = 0; i < ARRAY_SIZE(native); i++)
			out[i] = *(u64 *)((void *)regs + native[i]);
	} else {
		for (i = 0; i < ARRAY_SIZE(compat); i++)
			out[i] = *(u32 *)((void *)regs + compat[i]);
	}
	return i;
}
