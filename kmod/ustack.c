// SPDX-License-Identifier: GPL-2.0-only
/*
 * User stacks: the frame-pointer chain, and a copy for unwinding elsewhere.
 *
 * They are read with interrupts off, while the thread's address space is loaded: so never
 * in NMI or after switch_mm() has begun. No page is faulted in.
 */
#include <linux/nospec.h>
#include <linux/sizes.h>
#include <linux/uaccess.h>
#include <asm/sigcontext.h>
#include <asm/ucontext.h>

#include "capture.h"
#include "page.h"
#include "ustack.h"

#define FP_HINT_SIZE   512U
#define AUTO_HINT_SIZE 1024U
/* The vDSO keeps frame records and libc's wrappers of it do not, so the copy goes further. */
#define VDSO_SLACK 48
#define VDSO_REACH SZ_16K
/* How far above the stack pointer an address still counts as part of the stack. */
#define STACK_REACH SZ_8M
#define MAX_REGS    (KPROF_REG_DWARF + KPROF_ARCH_MAX_REGS)

/* What a leaf may use below the stack pointer. */
#define RED_ZONE (IS_ENABLED(CONFIG_X86_64) ? 128 : 0)
/* A frame of this size is worth a part of its own for what lies above it. */
#define LARGE_FRAME	 SZ_4K
#define MAX_LARGE_FRAMES 2
/* With the top of the stack, and the red zone or a lower stack. */
#define MAX_PARTS (MAX_LARGE_FRAMES + 2)
/* How often a chain may go down to another stack. */
#define MAX_DESCENTS 4
/* In place of an address that may be code. 0 would pass for the end of a fiber's stack. */
#define UNPROVED 1

/* A walk goes one frame past the limit, to tell a stack that ends there from one that is cut. */
static size_t room_for(u32 max_depth, u32 copy_size)
{
	return (max_depth + 1 + MAX_REGS) * sizeof(u64) + copy_size;
}

/* The most bytes that are taken from beyond a copy that was cut. */
static size_t far_size(const struct kprof_settings *set)
{
	return round_down(min_t(u32, set->stack_copy / 2, SZ_16K), 4 * sizeof(u64));
}

/* Before 1.21, Go on arm64 leaves its frame pointers stale when it moves a goroutine's stack. */
static size_t lower_size(const struct kprof_settings *set)
{
	return IS_ENABLED(CONFIG_ARM64) ? far_size(set) / 2 : 0;
}

static size_t room_for_parts(const struct kprof_settings *set, size_t bytes)
{
	return MAX_PARTS * sizeof(struct kprof_extra) + RED_ZONE + lower_size(set) + bytes;
}

size_t kprof_ustack_max_size(const struct kprof_settings *set)
{
	return room_for(set->max_depth, max(set->stack_copy, AUTO_HINT_SIZE)) +
	       room_for_parts(set, far_size(set));
}

static bool on_signal_stack(const struct kprof_ustack *stack, unsigned long sp)
{
	return sp - stack->task->sas_ss_sp < stack->task->sas_ss_size;
}

/* A stack ends at the arguments, or a thread's at its TLS: whichever comes first. */
static unsigned long live_size(const struct kprof_ustack *stack, unsigned long sp)
{
	return min(stack->view.mm->start_stack - sp, stack->frame.tls - sp);
}

/* By words: these are short, and hardened usercopy may take locks. len is a multiple of 4. */
static __always_inline bool read_local(void *to, unsigned long addr, size_t len)
{
	const void __user *from = (const void __user *)addr;
	size_t done;

	if (!user_access_begin(from, len))
		return false;
#pragma GCC unroll 8
	for (done = 0; done + sizeof(u64) <= len; done += sizeof(u64))
		unsafe_get_user(*(u64 *)(to + done), (const u64 __user *)(from + done), fault);
	if (done < len)
		unsafe_get_user(*(u32 *)(to + done), (const u32 __user *)(from + done), fault);
	user_access_end();
	return true;
fault:
	user_access_end();
	return false;
}

/* These two read within one page. The first is for where a fault is likely. */
static noinline bool read_by_page(struct kprof_ustack *stack, void *to, unsigned long addr,
				  size_t len)
{
	int err = kprof_page_read(stack->view.mm, to, addr, len);

	stack->swapped |= err == -EBUSY;
	return !err;
}

static __always_inline bool read_piece(struct kprof_ustack *stack, void *to, unsigned long addr,
				       size_t len)
{
	return likely(read_local(to, addr, len)) || read_by_page(stack, to, addr, len);
}

struct chain {
	u64 *next, *end;
	unsigned long fp;
	unsigned long floor; /* records only ever lie higher */
	unsigned long limit;
	bool faulted;
};

/* The common case, in a single window of user access. Out of line, to have all registers. */
static noinline void follow_local(struct chain *chain)
{
	unsigned long fp = chain->fp, floor = chain->floor, limit = chain->limit;
	u64 *next = chain->next, *end = chain->end;

	if (fp % sizeof(u64) || next == end ||
	    !user_access_begin((void __user *)floor, limit + 2 * sizeof(u64) - floor))
		return;
#pragma GCC unroll 2
	do {
		/* 0 from the limit on, also in speculation. */
		unsigned long record = array_index_nospec(fp, limit);
		u64 addr, caller;

		if (unlikely(record <= floor))
			break;
		unsafe_get_user(addr, (const u64 __user *)record + 1, fault);
		unsafe_get_user(caller, (const u64 __user *)record, fault);
		*next = addr;
		floor = record;
		fp = caller;
	} while (++next != end);
	goto out;
fault:
	chain->faulted = true;
out:
	user_access_end();
	chain->next = next;
	chain->floor = floor;
	chain->fp = fp;
}

/* After a fault the next page is likely to fault too, and a look at its page table is cheaper. */
static bool read_record(struct kprof_ustack *stack, struct chain *chain, void *to, size_t size)
{
	size_t first = min_t(size_t, size, PAGE_SIZE - offset_in_page(chain->fp));

	if (!chain->faulted && read_local(to, chain->fp, size))
		return true;
	chain->faulted = true;
	return read_by_page(stack, to, chain->fp, first) &&
	       (first == size || read_by_page(stack, to + first, chain->fp + first, size - first));
}

static noinline void follow_slowly(struct kprof_ustack *stack, struct chain *chain)
{
	bool compat = stack->frame.compat;
	size_t word = compat ? sizeof(u32) : sizeof(u64);
	union {
		u64 wide[2];
		u32 narrow[2];
	} record;

	while (chain->next < chain->end && chain->fp > chain->floor && !(chain->fp % word) &&
	       read_record(stack, chain, &record, 2 * word)) {
		*chain->next++ = compat ? record.narrow[1] : record.wide[1];
		chain->floor = chain->fp;
		chain->fp = compat ? record.narrow[0] : record.wide[0];
	}
}

static __always_inline void follow(struct kprof_ustack *stack, struct chain *chain)
{
	if (likely(!stack->frame.compat && chain->floor < chain->limit)) {
		follow_local(chain);
		if (likely(!chain->faulted))
			return;
	}
	if (stack->frame.chained)
		follow_slowly(stack, chain);
}

/* Nothing is mapped in the first 64 KiB, and a small number is not worth a fault. */
static __always_inline bool leads_down(const struct chain *chain)
{
	return chain->fp >= SZ_64K && chain->fp <= chain->floor;
}

/*
 * A chain may go on in a stack that lies lower, as Go's do from a thread's to a goroutine's.
 * Data can lead there too, so that part is kept only if it is all code, up to a root.
 */
static noinline void follow_down(struct kprof_ustack *stack, struct chain *chain)
{
	bool swapped = stack->swapped, unsure;
	struct chain lower = *chain;
	unsigned int i, nr;

	for (i = 0; i < MAX_DESCENTS && leads_down(&lower); i++) {
		lower.floor = 0;
		follow(stack, &lower);
	}
	stack->swapped = swapped;
	nr = lower.next - chain->next;
	for (i = 0; i < nr; i++)
		chain->next[i] &= stack->frame.address_mask;
	if (lower_size(&stack->view.cap->set) && nr &&
	    kprof_view_judge(&stack->view, *chain->next) == KPROF_IS_CODE)
		stack->lower = chain->fp;
	if (nr > 1 && (!lower.fp || lower.next == lower.end) &&
	    kprof_view_count_code(&stack->view, chain->next, nr, &unsure) == nr)
		*chain = lower;
	else
		memset(chain->next, 0, nr * sizeof(u64));
}

/* Code without frame pointers saves its caller's before it takes the register for itself. */
static noinline unsigned long guess_record(struct kprof_ustack *stack)
{
	unsigned long addr = stack->frame.sp, end = addr + min(stack->copy_size, AUTO_HINT_SIZE);
	u64 words[16], ret;
	unsigned int i, nr;

	for (; addr < end && !(addr % sizeof(u64)); addr += nr * sizeof(u64)) {
		nr = min3(sizeof(words), end - addr, PAGE_SIZE - offset_in_page(addr)) /
		     sizeof(u64);
		if (!read_piece(stack, words, addr, nr * sizeof(u64)))
			break;
		for (i = 0; i < nr; i++) {
			u64 word = words[i], slot = addr + i * sizeof(u64);

			if (word > slot && word - slot < STACK_REACH &&
			    !(word % (2 * sizeof(u64))) &&
			    read_piece(stack, &ret, word + sizeof(u64), sizeof(ret)) &&
			    kprof_view_judge(&stack->view, ret & stack->frame.address_mask) ==
				    KPROF_IS_CODE)
				return word;
		}
	}
	return 0;
}

static __always_inline unsigned int walk(struct kprof_ustack *stack, struct kprof_trace *trace,
					 u64 *frames)
{
	unsigned int nr, good, max_depth = stack->view.cap->set.max_depth;
	const struct task_struct *task = stack->task;
	struct chain chain = {
		.next = frames + 1,
		.end = frames + max_depth + 1,
		.fp = stack->frame.fp,
		.floor = stack->frame.sp - KPROF_ARCH_RECORD_SLACK - 1,
		.limit = TASK_SIZE_MAX - 2 * sizeof(u64),
	};
	bool unsure;
	u64 *frame;

	frames[0] = stack->frame.ip;
	follow(stack, &chain);
	/* From a signal stack the chain leads back to the thread's own, which may lie lower. */
	if (unlikely(on_signal_stack(stack, stack->frame.sp)) && chain.fp < task->sas_ss_sp) {
		chain.floor = 0;
		follow(stack, &chain);
	}
	if (unlikely(leads_down(&chain)))
		follow_down(stack, &chain);
	nr = chain.next - frames;
	if (stack->frame.address_mask != ULONG_MAX) {
		for (frame = frames + 1; frame < chain.next; frame++)
			*frame &= stack->frame.address_mask;
	}

	good = kprof_view_count_code(&stack->view, frames, nr, &unsure);
	if (unlikely(unsure))
		trace->stack_flags |= KPROF_STACK_CONTENDED;
	if (unlikely(good < nr))
		/* Past a break in the chain the words are the program's data. */
		memset(frames + max(good, 1U), 0, (nr - max(good, 1U)) * sizeof(*frames));
	else if (!chain.fp && good <= max_depth && stack->frame.chained)
		trace->stack_flags |= KPROF_STACK_USER_ROOT;

	if (unlikely(good > max_depth)) {
		trace->stack_flags |= KPROF_STACK_USER_CUT;
		return max_depth;
	}
	return good;
}

static noinline unsigned int walk_from_guess(struct kprof_ustack *stack, struct kprof_trace *trace,
					     u64 *frames)
{
	unsigned long fp = guess_record(stack);

	if (!fp)
		return 1;
	stack->frame.fp = fp;
	trace->stack_flags &= ~KPROF_STACK_USER_ROOT;
	trace->stack_flags |= KPROF_STACK_FP_GUESSED;
	return walk(stack, trace, frames);
}

/* Returns the bytes copied. A page that was never touched is zeros, if the stack goes on. */
static size_t copy(struct kprof_ustack *stack, void *to, unsigned long from, size_t size,
		   bool bounded)
{
	bool swapped = stack->swapped;
	size_t done = 0;

	stack->swapped = false;
	while (done < size) {
		unsigned long addr = from + done;
		size_t len = min_t(size_t, size - done, PAGE_SIZE - offset_in_page(addr));

		if (!read_piece(stack, to + done, addr, len)) {
			if (!bounded || stack->swapped)
				break;
			memset(to + done, 0, len);
		}
		done += len;
	}
	stack->swapped |= swapped;
	return round_down(done, sizeof(u64));
}

/* Whether a word may stay: in a full copy all but unproved code, else only what unwinds. */
static __always_inline bool may_keep(struct kprof_ustack *stack, unsigned long word)
{
	enum kprof_verdict verdict;

	if (word - stack->frame.sp < STACK_REACH && !stack->full)
		return true;
	verdict = kprof_view_judge(&stack->view, word & stack->frame.address_mask);
	return verdict == KPROF_IS_CODE || (stack->full && verdict == KPROF_NOT_LISTED);
}

static void scrub(struct kprof_ustack *stack, void *data, size_t size)
{
	u64 *word = data;
	u32 *half = data;

	if (unlikely(stack->frame.compat)) {
		for (; (void *)half < data + size; half++) {
			if (*half && !may_keep(stack, *half))
				*half = stack->full ? UNPROVED : 0;
		}
		return;
	}
	for (; (void *)word < data + size; word++) {
		if (*word < PAGE_SIZE ? !stack->full : !may_keep(stack, *word))
			*word = stack->full ? UNPROVED : 0;
	}
}

static u64 *write_copy(struct kprof_ustack *stack, struct kprof_trace *trace, u64 *out)
{
	const struct kprof_user_frame *frame = &stack->frame;
	bool fp_in_stack = frame->fp + KPROF_ARCH_RECORD_SLACK - frame->sp < STACK_REACH;
	bool as_it_is = stack->full && stack->view.trusted;

	out[KPROF_REG_SP] = frame->sp;
	out[KPROF_REG_FP] = stack->full || fp_in_stack ? frame->fp : 0;
	out[KPROF_REG_LR] = frame->lr && (as_it_is || may_keep(stack, frame->lr)) ? frame->lr : 0;
	trace->nr_regs = KPROF_REG_DWARF;
	if (stack->full)
		trace->nr_regs += kprof_arch_dwarf_regs(out + KPROF_REG_DWARF, stack->regs);
	else
		trace->stack_flags |= KPROF_STACK_SCRUBBED;
	out += trace->nr_regs;

	trace->copy_size = copy(stack, out, frame->sp, stack->copy_size, stack->bounded);
	if (stack->copy_cut && trace->copy_size == stack->copy_size)
		trace->stack_flags |= KPROF_STACK_COPY_CUT;
	if (!as_it_is)
		scrub(stack, out, trace->copy_size);
	return out + trace->copy_size / sizeof(*out);
}

/* Adds an extra, if any of these bytes can be read, and returns its end. */
static u64 *write_part(struct kprof_ustack *stack, u64 *out, unsigned long addr, size_t size,
		       bool bounded)
{
	struct kprof_extra *part = (struct kprof_extra *)out;
	bool swapped = stack->swapped;

	size = addr % sizeof(u32) ? 0 : round_down(size, sizeof(u64));
	size = copy(stack, part + 1, addr, size, bounded);
	stack->swapped = swapped;
	if (!size)
		return out;
	if (!stack->view.trusted)
		scrub(stack, part + 1, size);
	*part = (struct kprof_extra){ .addr = addr, .size = size, .kind = KPROF_EXTRA_STACK };
	return (void *)(part + 1) + size;
}

/* The signal that changed stacks left its context nearest to the top. 0 if it is not there. */
static unsigned long interrupted_sp(const struct kprof_ustack *stack, const void *data, size_t size)
{
	size_t need = offsetofend(struct ucontext, uc_mcontext.sp);
	const struct task_struct *task = stack->task;

	for (; size >= need; size -= sizeof(u64)) {
		const struct ucontext *context = data + size - need;

		if ((unsigned long)context->uc_stack.ss_sp == task->sas_ss_sp &&
		    context->uc_stack.ss_size == task->sas_ss_size &&
		    !on_signal_stack(stack, context->uc_mcontext.sp))
			return context->uc_mcontext.sp;
	}
	return 0;
}

/*
 * What may let an unwinder go on past a frame that the copy ends in: the stack above each
 * frame record that follows a large frame, and the top of the stack.
 */
static u64 *write_far_parts(struct kprof_ustack *stack, const struct kprof_trace *trace, u64 *out)
{
	unsigned long sp = stack->frame.sp, end = sp + trace->copy_size;
	unsigned long fp = stack->frame.fp, below = sp;
	size_t left = stack->parts_size, each = left / 4;
	unsigned int link, nr = 0;

	for (link = 1; link < trace->nr_user && nr < MAX_LARGE_FRAMES; link++) {
		/* The top has this record, and any frames below it that keep none. */
		if (stack->bounded && stack->top - fp <= left)
			break;
		if (fp >= end && fp - below >= LARGE_FRAME) {
			out = write_part(stack, out, fp, each, false);
			end = fp + each;
			left -= each;
			nr++;
		}
		below = fp;
		if (stack->frame.compat || !read_local(&fp, below, sizeof(fp)))
			break;
	}
	if (!stack->bounded || end >= stack->top)
		return out;
	left = min_t(size_t, left, round_up(stack->top - end, sizeof(u64)));
	return write_part(stack, out, max(end, stack->top - left), left, true);
}

/* The copy ends at out. */
static noinline u64 *write_parts(struct kprof_ustack *stack, struct kprof_trace *trace, u64 *out)
{
	unsigned long sp = stack->frame.sp, live;
	u64 *first = out;

	if (RED_ZONE && !stack->frame.compat)
		out = write_part(stack, out, sp - RED_ZONE, RED_ZONE, true);
	if (stack->lower)
		out = write_part(stack, out, stack->lower, lower_size(&stack->view.cap->set),
				 false);
	if (trace->stack_flags & KPROF_STACK_COPY_CUT) {
		out = write_far_parts(stack, trace, out);
	} else if (stack->parts_size && !stack->copy_cut && !stack->frame.compat) {
		sp = interrupted_sp(stack, (void *)first - trace->copy_size, trace->copy_size);
		live = live_size(stack, sp - RED_ZONE);
		if (sp)
			out = write_part(stack, out, sp - RED_ZONE,
					 min_t(unsigned long, live, stack->parts_size),
					 live < STACK_REACH);
		if (sp && live > stack->parts_size)
			trace->stack_flags |= KPROF_STACK_COPY_CUT;
	}
	trace->extras_size = (void *)out - (void *)first;
	return out;
}

/* Fills in the rest of stack, and returns the most bytes that writing it takes. */
size_t kprof_ustack_plan(struct kprof_ustack *stack)
{
	const struct kprof_settings *set = &stack->view.cap->set;
	struct kprof_user_frame *frame = &stack->frame;
	unsigned long live, most;
	size_t parts = 0;

	kprof_arch_user_frame(frame, stack->task, stack->regs);
	stack->with_parts = stack->full && READ_ONCE(stack->view.cap->stack_parts);

	if (likely(!stack->full && set->call_graph == KPROF_CALL_GRAPH_FP)) {
		/* The chain takes over at the first frame record. */
		live = frame->fp - frame->sp;
		if (unlikely(frame->ip - (unsigned long)stack->view.mm->context.vdso < VDSO_REACH))
			live += VDSO_SLACK;
		stack->copy_size = min_t(unsigned long, live, FP_HINT_SIZE);
		stack->bounded = false;
		stack->copy_cut = true;
	} else {
		bool in_handler = stack->with_parts && on_signal_stack(stack, frame->sp);

		most = stack->full ? set->stack_copy : AUTO_HINT_SIZE;
		live = live_size(stack, frame->sp);
		if (unlikely(in_handler))
			live = round_down(stack->task->sas_ss_sp + stack->task->sas_ss_size -
						  frame->sp,
					  sizeof(u64));
		stack->bounded = live < STACK_REACH;
		stack->copy_cut = live > most;
		stack->copy_size = min(live, most);
		stack->top = frame->sp + live;

		/* The interrupted stack also gets what a handler leaves of the copy. */
		stack->parts_size = 0;
		if (stack->copy_cut || in_handler)
			stack->parts_size = far_size(set) + most - stack->copy_size;
		if (stack->with_parts)
			parts = room_for_parts(set, stack->parts_size);
	}

	stack->copy_size = frame->sp % sizeof(u32) ? 0 : round_up(stack->copy_size, sizeof(u64));
	return room_for(set->max_depth, stack->copy_size) + parts;
}

/* Writes the user frames, registers, copy and extras, and returns their end. */
u64 *kprof_ustack_write(struct kprof_ustack *stack, struct kprof_trace *trace, u64 *out)
{
	struct kprof_view *view = &stack->view;
	unsigned int good;

	pagefault_disable();
	kprof_view_open(view);
	stack->swapped = false;
	stack->lower = 0;

	good = walk(stack, trace, out);
	if (unlikely(good == 1 && stack->copy_cut && !stack->frame.compat &&
		     !(trace->stack_flags & KPROF_STACK_USER_CUT)))
		good = walk_from_guess(stack, trace, out);

	/* The instruction pointer is no secret, even if it has no name. */
	trace->nr_user = max(good, 1U);
	out += trace->nr_user;
	if (likely(view->set && (good || view->trusted))) {
		trace->maps = view->set->id;
		out = write_copy(stack, trace, out);
		if (stack->with_parts)
			out = write_parts(stack, trace, out);
	}

	if (unlikely(!view->complete) && view->trusted)
		trace->stack_flags |= KPROF_STACK_CONTENDED;
	if (unlikely(stack->swapped))
		trace->stack_flags |= KPROF_STACK_SWAPPED;
	if (unlikely(stack->frame.compat))
		trace->stack_flags |= KPROF_STACK_USER_32;
	pagefault_enable();
	return out;
}
