// SPDX-License-Identifier: GPL-2.0-only
/*
 * On x86-64 a Go frame is as C's: the return address, and below it the saved frame pointer. On
 * arm64 the return address is at the stack pointer, and the frame pointer in the word below.
 *
 * Frame pointers are only used where the stack pointer has left its stack. Each step keeps count
 * of the links of the module's chain that it passes, so that the chain can take over.
 */
#include "symbols/go_unwind.h"
#include "symbols/unwind.h"

#define WORD 8
/* What the signal handler pushes on arm64 when it fakes a call: the link register, padded. */
#define FAKE_FRAME 16
/* A call of duffzero or duffcopy makes a frame record this far below the stack pointer, at most. */
#define DUFF_REACH 32
/* Where asmcgocall keeps the goroutine, or else 0 and its own stack pointer. */
#define X86_SAVED_G  48
#define X86_SAVED_SP 40
#define ARM_SAVED_G  0
#define ARM_SAVED_SP 8

static uint64_t frame_size(const struct arch *arch, const struct rule *rule)
{
	return rule->cfa_offset - (arch->link_register ? 0 : WORD);
}

/* From the stack pointer to the frame record. */
static int64_t record_offset(const struct arch *arch, const struct rule *rule)
{
	return arch->link_register ? -WORD : rule->cfa_offset - 2 * WORD;
}

/* Finds the stack pointer that a function had before it changed stacks. */
static bool find_own_sp(struct go_walk *walk, struct stack_copy *stack, const struct rule *rule,
			bool is_leaf, const struct registers *regs, uint64_t *sp)
{
	const struct arch *arch = stack->arch;
	unsigned int fp = arch->saved[SAVED_FP];
	bool arm = arch->link_register, has_frame = frame_size(arch, rule);
	bool by_fp = has_frame && !(arm && rule->go & GO_TO_C);
	bool left_goroutine = !is_leaf && rule->go & GO_TO_SYSTEM;
	uint64_t goroutine;

	if (!is_leaf && rule->go & GO_TO_C && !by_fp) {
		if (!stack_read(stack, *sp + (arm ? ARM_SAVED_G : X86_SAVED_G), &goroutine))
			return false;
		if (!goroutine)
			return stack_read(stack, *sp + (arm ? ARM_SAVED_SP : X86_SAVED_SP), sp);
		left_goroutine = true;
	}
	if (left_goroutine && walk->goroutine_sp) {
		*sp = walk->goroutine_sp;
		walk->goroutine_sp = 0;
		return true;
	}
	/* Its frame on the goroutine's stack is just below that of the call to C. */
	if (!is_leaf && rule->go & GO_FROM_C)
		walk->goroutine_sp = *sp + rule->cfa_offset;
	*sp = regs->value[fp] - record_offset(arch, rule);
	return by_fp && register_known(regs, fp) && regs->value[fp];
}

static void pass_link(struct go_walk *walk, uint64_t pc)
{
	const __u64 *chain = trace_kernel(walk->trace) + walk->trace->nr_kernel;
	bool agrees = walk->link && walk->link < walk->trace->nr_user && chain[walk->link] == pc;

	walk->link = agrees ? walk->link + 1 : 0;
}

bool go_step(struct go_walk *walk, struct stack_copy *stack, const struct rule *rule, bool is_leaf,
	     const struct registers *regs, struct registers *caller)
{
	const struct arch *arch = stack->arch;
	unsigned int fp = arch->saved[SAVED_FP], ra = arch->saved[SAVED_RA];
	uint64_t sp = regs->value[arch->sp], record, value;
	bool has_frame = frame_size(arch, rule), has_record;

	if ((rule->go & GO_HANDLER && walk->trace->stack_flags & KPROF_STACK_SCRUBBED) ||
	    (regs->sp_is_floor && !(rule->go & GO_SWITCHED)) ||
	    (rule->go & GO_SWITCHED && !find_own_sp(walk, stack, rule, is_leaf, regs, &sp)))
		return false;
	record = sp + record_offset(arch, rule);
	/* In a prologue or an epilogue, the frame pointer is still the caller's, or is again. */
	has_record = has_frame &&
		     (!is_leaf || (register_known(regs, fp) && regs->value[fp] == record));

	if (arch->link_register && !has_frame && is_leaf && register_known(regs, ra)) {
		caller->pc = regs->value[ra];
	} else if ((arch->link_register && !has_frame) ||
		   !stack_read(stack, record + WORD, &caller->pc)) {
		if (!has_record && !rule->go_caller)
			walk->link = 0;
		return false;
	}
	if (!caller->pc)
		return false;

	caller->known = 0;
	caller->sp_is_floor = false;
	if (has_record) {
		pass_link(walk, caller->pc);
		if (stack_read(stack, record, &value))
			register_set(caller, fp, value);
	} else if (register_known(regs, fp)) {
		register_set(caller, fp, regs->value[fp]);
		if (is_leaf && walk->link && sp - regs->value[fp] - 1 < DUFF_REACH)
			walk->link = has_frame ? 0 : walk->link + 1;
	}

	sp += rule->cfa_offset;
	if (arch->link_register && rule->flags & RULE_SIGNAL) {
		if (stack_read(stack, sp, &value))
			register_set(caller, ra, value);
		sp += FAKE_FRAME;
	}
	register_set(caller, arch->sp, sp);
	return true;
}

/* Of the functions that call asmcgocall, only cgocall is called by cgo's stubs. */
static bool restore_cgocall(struct unwinder *u, size_t at)
{
	struct unwind_frame *frames = u->frames;

	if (!(frames[at + 1].rule->go & GO_C_STUB) || u->nr_frames > KPROF_MAX_DEPTH)
		return false;
	memmove(&frames[at + 2], &frames[at + 1], (u->nr_frames++ - at - 1) * sizeof(*frames));
	frames[at + 1].pc = frames[at].pc + frames[at].rule->go_caller;
	u->find(u->ctx, &frames[at + 1]);
	return true;
}

bool go_tidy(const struct go_walk *walk, struct unwinder *u)
{
	size_t kept = 0;
	bool whole = true;

	for (size_t i = 0; i < u->nr_frames && whole; i++) {
		const struct rule *rule = u->frames[i].rule;

		if (rule->go_caller && i + 1 >= walk->nr_stepped && i + 1 < u->nr_frames)
			whole = restore_cgocall(u, i);
		/* A leaf stays, so that its time is not taken for its caller's. */
		if (!i || !(rule->go & GO_WRAPPER))
			u->frames[kept++] = u->frames[i];
	}
	u->nr_frames = kept;
	return whole;
}
