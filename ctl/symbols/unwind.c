// SPDX-License-Identifier: GPL-2.0-only
/*
 * Within the copy, each step goes by the frame's rule, or by the frame pointer where it
 * has none. When no step can be made the module's chain takes over, at the link whose
 * record the frame pointer points to.
 *
 * A function that keeps no frame pointer leaves its caller's in the register, so following
 * that skips the caller. Such a step is marked, unless the function is known to keep one, or its
 * frame holds no address of code.
 */
#include "symbols/go_unwind.h"
#include "symbols/unwind.h"

#define MAX_SEARCHED_FRAME 4096

struct unwind_walk {
	struct unwinder *u;
	const struct kprof_trace *trace;
	const __u64 *chain;
	const __u64 *regs;
	struct stack_copy stack;
	struct stack_part *parts;
	struct unwind_frame *frames;
	size_t n;
	struct go_walk *go;
	size_t first_guess; /* the first frame that holds only if a root is reached, or 0 */
	bool ends_in_null;
};

enum step {
	STEP_FAILED,
	STEP_MADE,
	STEP_TO_ROOT, /* the caller is the outermost frame */
	STEP_AT_ROOT, /* there is no caller */
};

static bool is_signal(const struct rule *rule)
{
	return rule->flags & (RULE_SIGNAL | RULE_SIGFRAME);
}

/* Fills the place after the last frame, which the caller may then count. */
static bool find_frame(struct unwind_walk *w, uint64_t pc, bool is_return)
{
	struct unwind_frame *frame = &w->frames[w->n];
	bool found;

	frame->pc = pc - is_return;
	frame->may_skip = false;
	found = w->u->find(w->u->ctx, frame);
	w->go->is_met |= frame->rule->go;
	/* No call precedes a signal trampoline, so the byte before it is a neighbour's. */
	if (is_return && !frame->rule->go && is_signal(frame->rule)) {
		frame->pc = pc;
		found = w->u->find(w->u->ctx, frame);
	}
	return found;
}

/* The same, for a frame whose registers are known. */
static bool enter_frame(struct unwind_walk *w, const struct registers *regs, bool is_return)
{
	bool found;

	w->u->regs = regs;
	w->u->stack = &w->stack;
	found = find_frame(w, regs->pc, is_return);
	w->u->regs = NULL;
	return found;
}

static unsigned int last_flags(const struct unwind_walk *w)
{
	return w->frames[w->n - 1].rule->flags;
}

/* Whether the stack is whole, if it goes no further. */
static bool at_root(const struct unwind_walk *w, bool null_fp)
{
	unsigned int flags = last_flags(w);

	return (flags & (RULE_OUTERMOST | RULE_RUNTIME)) || ((flags & RULE_GO) && null_fp);
}

static bool has_rule(const struct unwind_frame *frame)
{
	return frame->in_file && frame->rule->flags & RULE_KNOWN;
}

static bool has_table(const struct unwind_frame *frame)
{
	return has_rule(frame) && !(frame->rule->flags & RULE_DERIVED);
}

/* A rule that is wrong is most likely one that has missed the frame altogether. */
static bool has_frame(const struct unwind_walk *w, const struct rule *rule)
{
	return !w->stack.arch || rule->cfa_reg != w->stack.arch->sp ||
	       rule->cfa_offset != w->stack.arch->word;
}

/*
 * Checks the return address that has led to the place after the last frame. If no call precedes
 * it, it was planted: by the kernel for a signal, or by whatever made a fiber's stack.
 */
static enum step check_return(struct unwind_walk *w)
{
	const struct unwind_frame *callee = &w->frames[w->n - 1], *caller = callee + 1;
	const struct rule *rule = callee->rule;
	bool is_derived = rule->flags & RULE_DERIVED;
	enum call_fit fit;

	if (!is_derived && has_table(caller) && !(caller->rule->flags & RULE_LAST_BYTE))
		return STEP_MADE;
	if (!callee->in_file || !caller->in_file || (rule->flags & RULE_GO) ||
	    (caller->rule->flags & (RULE_SIGNAL | RULE_SIGFRAME | RULE_GO)))
		return STEP_MADE;

	fit = w->u->check_call(w->u->ctx, caller, callee->pc - rule->into_function, callee->pc);
	if (fit == CALL_ABSENT) {
		find_frame(w, caller->pc + 1, false);
		if (is_signal(caller->rule))
			return STEP_MADE;
		return !is_derived || has_frame(w, rule) ? STEP_TO_ROOT : STEP_FAILED;
	}
	if (!is_derived || fit == CALL_FITS ||
	    (fit != CALL_ELSEWHERE && rule->flags & RULE_KEEPS_FP))
		return STEP_MADE;
	return STEP_FAILED;
}

/* Generated code is trusted to keep a frame pointer, unless that leads to a call of other code. */
static bool jit_skips_caller(struct unwind_walk *w)
{
	const struct unwind_frame *caller = &w->frames[w->n];

	return has_rule(caller) && !(caller->rule->flags & RULE_GO) &&
	       w->u->check_call(w->u->ctx, caller, 0, 0) == CALL_ELSEWHERE;
}

/* Once the frame pointer has led from the last frame to the place after it. */
static enum step check_record(struct unwind_walk *w)
{
	struct unwind_frame *frame = &w->frames[w->n - 1];
	unsigned int flags = frame->rule->flags;
	enum step step = STEP_FAILED;

	/* If only its prologue is known, a leaf may be past its epilogue. */
	if (flags & RULE_KEEPS_FP && flags & (RULE_KNOWN | RULE_GO))
		step = check_return(w);
	else if (flags & RULE_KEEPS_FP && w->n > 1)
		step = STEP_MADE;
	frame->may_skip = frame->in_file ? step == STEP_FAILED : jit_skips_caller(w);
	return step == STEP_TO_ROOT ? step : STEP_MADE;
}

/* Adds the chain's frames from this link on. */
static enum unwind_end follow_chain(struct unwind_walk *w, size_t link)
{
	uint16_t flags = w->trace->stack_flags;
	size_t trusted = SIZE_MAX;

	for (size_t first = link; link < w->trace->nr_user; link++) {
		bool is_root;

		if (w->n && (last_flags(w) & RULE_NO_CHAIN))
			return UNWIND_BROKEN;
		if (link > first && (last_flags(w) & RULE_SPOILS_FP))
			trusted = MIN(trusted, w->n);
		if (w->n >= w->u->max_depth)
			return UNWIND_TRUNCATED;
		find_frame(w, w->chain[link], link);
		is_root = w->n && check_record(w) == STEP_TO_ROOT;
		w->n++;
		if (is_root)
			return UNWIND_WHOLE;
		/* The caller of start-up code leaves garbage in the frame pointer. */
		if (at_root(w, false) && (link || (last_flags(w) & RULE_OUTERMOST)) &&
		    !(last_flags(w) & RULE_KEEPS_FP))
			return UNWIND_WHOLE;
	}
	if (flags & KPROF_STACK_USER_CUT)
		return UNWIND_TRUNCATED;
	if (at_root(w, flags & KPROF_STACK_USER_ROOT))
		return UNWIND_WHOLE;
	w->ends_in_null = w->n > 1 && w->n <= trusted && (flags & KPROF_STACK_USER_ROOT);
	/* Past a function that reused the frame pointer, only a chain that reaches a root is kept. */
	w->n = MIN(w->n, trusted);
	return UNWIND_BROKEN;
}

/* The link that was read from the record at this address, or 0. */
static size_t find_link(struct unwind_walk *w, uint64_t record)
{
	uint64_t at = w->regs[KPROF_REG_FP];

	for (size_t link = 1; link <= w->trace->nr_user; link++) {
		if (at == record)
			return link;
		if (!stack_read(&w->stack, at, &at))
			break;
	}
	return 0;
}

static void load_registers(const struct unwind_walk *w, struct registers *regs)
{
	const struct arch *arch = w->stack.arch;
	size_t count = MIN(arch->nr_regs, w->trace->nr_regs - KPROF_REG_DWARF);

	*regs = (struct registers){ .known = (1ULL << count) - 1, .pc = w->chain[0] };
	memcpy(regs->value, w->regs + KPROF_REG_DWARF, count * sizeof(*regs->value));
	register_set(regs, arch->sp, w->regs[KPROF_REG_SP]);
	if (!(w->trace->stack_flags & KPROF_STACK_FP_GUESSED))
		register_set(regs, arch->saved[SAVED_FP], w->regs[KPROF_REG_FP]);
	register_set(regs, arch->saved[SAVED_RA],
		     arch->link_register ? w->regs[KPROF_REG_LR] : regs->pc);
}

/* Go keeps frame pointers. Its table only helps in a leaf that has not set one up. */
static bool go_needs_rule(struct unwind_walk *w, const struct rule *rule,
			  const struct registers *regs)
{
	const struct arch *arch = w->stack.arch;
	bool is_leaf = w->n == 1 || (w->frames[w->n - 2].rule->flags & RULE_SIGNAL);
	uint64_t cfa = regs->value[arch->sp] + rule->cfa_offset, pc;
	uint64_t fp = regs->value[arch->saved[SAVED_FP]];

	if (!is_leaf || regs->sp_is_floor || fp + arch->word < cfa)
		return false;
	if (arch->link_register)
		return rule->cfa_offset <= 0;
	if (rule->cfa_offset <= arch->word)
		return true;
	/* In a prologue or an epilogue, fp is the caller's. Otherwise it has changed stacks. */
	return stack_read(&w->stack, cfa - arch->word, &pc) && find_frame(w, pc, true) &&
	       fp == cfa + w->frames[w->n].rule->cfa_offset - 2 * arch->word;
}

static bool step_in_go(struct unwind_walk *w, const struct registers *regs,
		       struct registers *caller)
{
	const struct rule *callee = w->n > 1 ? w->frames[w->n - 2].rule : NULL;
	unsigned int fp = w->stack.arch->saved[SAVED_FP];

	if (!callee || !callee->go)
		w->go->link = register_known(regs, fp) ? find_link(w, regs->value[fp]) : 0;
	w->go->nr_stepped = w->n;
	return go_step(w->go, &w->stack, w->frames[w->n - 1].rule, !callee || is_signal(callee),
		       regs, caller);
}

static bool enter_caller(struct unwind_walk *w, struct registers *caller, bool is_return)
{
	caller->pc &= ~w->u->pointer_auth_mask;
	return enter_frame(w, caller, is_return);
}

static enum step follow_rule(struct unwind_walk *w, const struct rule *rule,
			     const struct registers *regs, struct registers *caller)
{
	if (!step_by_rule(&w->stack, rule, regs, caller))
		return STEP_FAILED;
	if (rule->flags & RULE_SIGNAL)
		return enter_caller(w, caller, false) ? STEP_MADE : STEP_FAILED;
	if (enter_caller(w, caller, true))
		return check_return(w);
	/* Coroutines are often started with a return address of 0. */
	if (!caller->pc && !(w->trace->stack_flags & KPROF_STACK_SCRUBBED) &&
	    w->frames[w->n - 1].in_file && !(rule->flags & RULE_GO) && has_frame(w, rule))
		return STEP_AT_ROOT;
	return STEP_FAILED;
}

/*
 * Assembly may move the stack pointer without telling the table, and what is then read may pass
 * for a fiber's root. So if a table leads to no caller, the instructions are asked too.
 */
static enum step follow_table(struct unwind_walk *w, const struct registers *regs,
			      struct registers *caller)
{
	struct unwind_frame *frame = &w->frames[w->n - 1];
	const struct rule *table = frame->rule;
	enum step step = follow_rule(w, table, regs, caller);

	if (step == STEP_MADE || w->stack.overrun || !frame->in_file ||
	    table->flags & (RULE_DERIVED | RULE_SIGNAL | RULE_RUNTIME | RULE_GO))
		return step;
	w->u->derive(w->u->ctx, frame);
	if (has_rule(frame) && follow_rule(w, frame->rule, regs, caller) == STEP_MADE)
		return STEP_MADE;
	frame->rule = table;
	w->stack.overrun = 0;
	return follow_rule(w, table, regs, caller);
}

/* If the record is outside the copy, the chain has it or it is none: that is no overrun. */
static bool follow_record(struct unwind_walk *w, const struct registers *regs,
			  struct registers *caller)
{
	bool ok = step_by_frame_pointer(&w->stack, regs, caller);

	w->stack.overrun = 0;
	return ok && enter_caller(w, caller, true);
}

/* Not a JIT's own builtins: their stale return addresses litter its frames, and lead to a root. */
static bool may_call_stub(const struct unwind_frame *frame)
{
	return has_table(frame) || (has_rule(frame) && !(frame->rule->flags & RULE_KEEPS_FP));
}

/*
 * Compiled code enters generated code through a pointer, and often through a stub that has no
 * frame, or one word of it for alignment, as CPython's trampolines for perf have.
 */
static bool leave_stub(struct unwind_walk *w, const struct registers *regs,
		       struct registers *caller)
{
	const struct arch *arch = w->stack.arch;
	bool is_leaf = w->n == 1 || is_signal(w->frames[w->n - 2].rule);
	struct rule rule;

	if (arch->machine != EM_X86_64 ||
	    (register_known(regs, arch->saved[SAVED_FP]) &&
	     regs->value[arch->saved[SAVED_FP]] == regs->value[arch->sp]))
		return false;
	rule_at_entry(&rule, arch);
	for (rule.cfa_offset = is_leaf ? 8 : 16; rule.cfa_offset <= 16; rule.cfa_offset += 8) {
		if (step_by_rule(&w->stack, &rule, regs, caller) && enter_caller(w, caller, true) &&
		    may_call_stub(&w->frames[w->n]) &&
		    w->u->check_call(w->u->ctx, &w->frames[w->n], 0, 0) == CALL_FITS) {
			w->first_guess = w->first_guess ?: w->n;
			return true;
		}
	}
	return false;
}

/* A skipped caller's return address would lie between the stack pointer and the frame record. */
static bool may_hide_caller(struct unwind_walk *w, const struct registers *regs)
{
	const struct arch *arch = w->stack.arch;
	uint64_t at = regs->value[arch->sp], record = regs->value[arch->saved[SAVED_FP]], word;
	struct unwind_frame other = { 0 };

	if (arch->link_register || record - at > MAX_SEARCHED_FRAME)
		return true;
	for (; at < record && stack_read(&w->stack, at, &word); at += arch->word) {
		other.pc = word;
		if (w->u->find(w->u->ctx, &other))
			return true;
	}
	w->stack.overrun = 0;
	return at < record;
}

static enum step step(struct unwind_walk *w, const struct registers *regs, struct registers *caller)
{
	struct unwind_frame *frame = &w->frames[w->n - 1];
	const struct rule *rule = frame->rule;
	bool by_rule = rule->flags & RULE_KNOWN;
	enum step made;

	if (rule->flags & RULE_GO)
		by_rule = by_rule && go_needs_rule(w, rule, regs);
	w->stack.overrun = 0;
	if (rule->go || (rule->flags & RULE_SIGFRAME)) {
		if (rule->go ? !step_in_go(w, regs, caller) :
			       !step_by_sigframe(&w->stack, regs, caller))
			return STEP_FAILED;
		return enter_caller(w, caller, !is_signal(rule)) ? STEP_MADE : STEP_FAILED;
	}
	if (by_rule) {
		made = follow_table(w, regs, caller);
		if (made != STEP_FAILED || !(rule->flags & RULE_DERIVED) || w->stack.overrun)
			return made;
	}
	if (rule->flags & (RULE_RUNTIME | RULE_NO_CHAIN))
		return STEP_FAILED;
	if (!frame->in_file && !rule->flags) {
		if (follow_record(w, regs, caller) && !has_table(frame + 1) && !jit_skips_caller(w))
			return STEP_MADE;
		if (leave_stub(w, regs, caller))
			return STEP_MADE;
	}
	if (!follow_record(w, regs, caller))
		return STEP_FAILED;
	made = check_record(w);
	frame->may_skip = frame->may_skip && may_hide_caller(w, regs);
	return made;
}

/* In a scrubbed copy, a 0 may have been anything, unless the module saw the chain end in it. */
static bool is_null(struct unwind_walk *w, uint64_t fp)
{
	uint16_t flags = w->trace->stack_flags;

	return !fp && (!(flags & KPROF_STACK_SCRUBBED) ||
		       ((flags & KPROF_STACK_USER_ROOT) && find_link(w, 0)));
}

/* Where the stack copy leads no further, continues along the frame-pointer chain. */
static enum unwind_end leave_copy(struct unwind_walk *w, const struct registers *regs)
{
	const struct arch *arch = w->stack.arch;
	uint16_t flags = w->trace->stack_flags;
	/* On arm64, Go's record starts a word below the stack pointer. */
	unsigned int fp = arch->saved[SAVED_FP], slack = arch->link_register ? arch->word : 0;
	bool known = register_known(regs, fp);
	bool cut = w->stack.overrun && (flags & KPROF_STACK_COPY_CUT) &&
		   !(flags & KPROF_STACK_SCRUBBED);
	enum unwind_end end = UNWIND_BROKEN;
	size_t link = 0;

	w->u->overrun = cut ? w->stack.overrun : 0;
	w->ends_in_null = w->n > 1 && !w->frames[w->n - 2].in_file && known &&
			  is_null(w, regs->value[fp]);
	if (w->frames[w->n - 1].rule->go)
		link = w->go->link;
	else if (known && (regs->value[fp] + slack >= regs->value[arch->sp] || w->n == 1))
		link = find_link(w, regs->value[fp]);
	if (at_root(w, known && is_null(w, regs->value[fp])) &&
	    !(link && (last_flags(w) & RULE_KEEPS_FP)))
		return UNWIND_WHOLE;
	if (link) {
		bool spoilt = last_flags(w) & RULE_SPOILS_FP;
		size_t before = w->n;

		end = follow_chain(w, link);
		if (spoilt && end == UNWIND_BROKEN)
			w->n = before;
	}
	return end == UNWIND_BROKEN && cut ? UNWIND_TRUNCATED : end;
}

/* In the new thread clone() returns 0, and the stack holds at most the function to run. */
static bool is_new_thread(struct unwind_walk *w, const struct registers *regs)
{
	uint64_t top;

	if (register_known(regs, 0))
		return !regs->value[0];
	return !stack_read(&w->stack, w->stack.start, &top) || !find_frame(w, top, false) ||
	       (w->frames[w->n].rule->flags & RULE_RUNTIME);
}

static enum unwind_end walk_copy(struct unwind_walk *w)
{
	struct shortcuts *shortcuts = w->u->pointer_auth_mask ? NULL : w->u->shortcuts;
	struct registers both[2], *regs = &both[0], *caller = &both[1];

	load_registers(w, regs);
	w->frames[0].pc = regs->pc;
	if (!shortcuts || !shortcuts_find(shortcuts, &w->frames[0]))
		enter_frame(w, regs, false);
	w->n = 1;
	if ((last_flags(w) & RULE_CLONE) && is_new_thread(w, regs))
		return UNWIND_WHOLE;
	for (;; w->n++) {
		struct registers *spare = regs;
		enum step made;

		if (shortcuts)
			w->n += shortcuts_follow(shortcuts, &w->frames[w->n - 1],
						 w->u->max_depth - w->n, &w->stack, regs);
		if (last_flags(w) & RULE_OUTERMOST)
			break;
		made = step(w, regs, caller);
		if (made == STEP_FAILED)
			return leave_copy(w, regs);
		if (made != STEP_AT_ROOT && w->n >= w->u->max_depth)
			return UNWIND_TRUNCATED;
		if (made != STEP_MADE) {
			w->n += made == STEP_TO_ROOT;
			break;
		}
		regs = caller;
		caller = spare;
		/* On x86 the return address column is also the instruction pointer. */
		if (!w->stack.arch->link_register)
			register_set(regs, w->stack.arch->saved[SAVED_RA], regs->pc);
	}
	return UNWIND_WHOLE;
}

static void find_parts(struct unwind_walk *w)
{
	const struct kprof_extra *extra = NULL;

	w->stack.parts = w->parts;
	while ((extra = trace_extra(w->trace, extra)) && w->stack.nr_parts < MAX_STACK_PARTS) {
		bool is_gos = extra->kind == KPROF_EXTRA_BYTES &&
			      (extra->tag == GO_GOROUTINE_TAG || extra->tag == GO_SYSTEM_TAG) &&
			      !(w->trace->stack_flags & KPROF_STACK_SCRUBBED);

		if (is_gos && extra->tag == GO_GOROUTINE_TAG)
			w->go->goroutine_sp = extra->addr;
		if (is_gos || extra->kind == KPROF_EXTRA_STACK)
			w->parts[w->stack.nr_parts++] = (struct stack_part){
				(const uint8_t *)(extra + 1), extra->addr, extra->size
			};
	}
}

static enum unwind_end find_frames(struct unwinder *u, const struct kprof_trace *trace,
				   struct go_walk *go)
{
	bool narrow = trace->stack_flags & KPROF_STACK_USER_32;
	struct stack_part parts[MAX_STACK_PARTS];
	struct unwind_walk w = {
		.u = u,
		.parts = parts,
		.trace = trace,
		.go = go,
		.chain = trace_kernel(trace) + trace->nr_kernel,
		.stack.arch = arch_find(!narrow			? u->machine :
					u->machine == EM_X86_64 ? EM_386 :
								  0),
		.frames = u->room[0],
	};
	enum unwind_end end = UNWIND_BROKEN, plain_end;

	u->frames = w.frames;
	u->nr_frames = 0;
	u->overrun = 0;
	u->regs = NULL;
	if (w.stack.arch && trace->nr_regs > KPROF_REG_LR) {
		w.regs = w.chain + trace->nr_user;
		w.stack.data = (const uint8_t *)(w.regs + trace->nr_regs);
		w.stack.start = w.regs[KPROF_REG_SP];
		w.stack.size = trace->copy_size;
		find_parts(&w);
		end = walk_copy(&w);
		if (end == UNWIND_BROKEN && w.first_guess)
			w.n = w.first_guess;
		u->nr_frames = w.n;
		u->ends_in_null = w.ends_in_null && !w.first_guess;
		if (end == UNWIND_WHOLE || w.n >= u->max_depth || go->nr_stepped ||
		    (trace->stack_flags & KPROF_STACK_FP_GUESSED))
			return end;
	}

	/* An unwind table may be wrong, so also try the frame-pointer chain alone, and keep the better. */
	w.frames = u->room[1];
	w.n = 0;
	w.ends_in_null = false;
	plain_end = follow_chain(&w, 0);
	if (plain_end != UNWIND_WHOLE && w.n <= u->nr_frames)
		return end;
	u->frames = w.frames;
	u->nr_frames = w.n;
	u->ends_in_null = w.ends_in_null;
	return plain_end;
}

enum unwind_end unwind(struct unwinder *u, const struct kprof_trace *trace)
{
	struct go_walk go = { .trace = trace };
	enum unwind_end end = find_frames(u, trace, &go);

	return go.is_met && !go_tidy(&go, u) ? UNWIND_BROKEN : end;
}
