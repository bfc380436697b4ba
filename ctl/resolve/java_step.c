// SPDX-License-Identifier: GPL-2.0-only
/*
 * One step from a frame in a JVM's code cache to its caller. Compiled code has frames of a fixed
 * size, and the interpreter keeps a frame pointer. Where a thread was interrupted, and in stubs,
 * the frame may be in any state: there a caller counts only if its own callers make sense too.
 */
#include <dwarf.h>
#include <elf.h>

#include "resolve/jvm.h"
#include "symbols/hotspot_arch.h"
#include "util/clock.h"

#define LOOK_AHEAD 4
/* A stub may save all the vector registers. */
#define MAX_SCAN  4096
#define MAX_FRAME (1 << 20)
#define RECORD	  16

struct position {
	uint64_t pc, sp, fp;
};

struct stepper {
	const struct jvm *jvm;
	struct walk *walk;
	const struct hotspot_arch *arch;
	struct stack_copy stack;
	const struct registers *regs;
	bool is_leaf;
	uint64_t time;
	struct position here, caller;
};

static uint64_t word_at(struct stepper *s, uint64_t addr)
{
	uint64_t value;

	return stack_read(&s->stack, addr, &value) ? value : 0;
}

static uint64_t reg(const struct stepper *s, unsigned int number)
{
	return register_known(s->regs, number) ? s->regs->value[number] : 0;
}

static struct java_code *blob_at(struct stepper *s, uint64_t pc)
{
	return hotspot_heap_of(&s->jvm->vm, pc) ? java_code_find(s->jvm, s->walk, pc) : NULL;
}

static struct java_code *method_at(struct stepper *s, uint64_t addr)
{
	return addr % 8 || hotspot_heap_of(&s->jvm->vm, addr) ?
		       NULL :
		       java_code_find(s->jvm, s->walk, addr);
}

static bool holds(const struct hotspot_code *code, uint64_t addr)
{
	return addr - code->start < code->length;
}

static struct position above_record(struct stepper *s, uint64_t record)
{
	return (struct position){ word_at(s, record + 8), record + RECORD, word_at(s, record) };
}

/* An interpreted callee extends its caller's frame, which matters only if that has a fixed size. */
static struct position with_sender_sp(const struct stepper *s, struct position caller, uint64_t sp)
{
	if (!hotspot_interprets(&s->jvm->vm, caller.pc))
		caller.sp = sp;
	return caller;
}

static struct position above_interpreted(struct stepper *s, uint64_t fp)
{
	return with_sender_sp(s, above_record(s, fp), word_at(s, fp + HOTSPOT_SLOT_SENDER_SP));
}

/* Where a compiled method's call returns to, or would if the method had not been deoptimised. */
static uint64_t original_pc(struct stepper *s, const struct hotspot_code *code, struct position at)
{
	uint64_t offset = at.pc - code->start;

	if (code->kind == HOTSPOT_COMPILED &&
	    (offset == code->deopt[0] || offset == code->deopt[1]))
		return word_at(s, at.sp + code->orig_pc);
	return at.pc;
}

/* The JVM itself walks frames from the calls that it has a site for, so their size is sure. */
static bool is_safepoint(const struct hotspot_code *code, uint64_t pc)
{
	const struct hotspot_site *site = hotspot_site_at(code, pc - 1);

	return site && site->end == pc - code->start;
}

/* The outer frames of a virtual thread may be in the heap. A stub is in their place. */
static bool is_barrier(const struct hotspot_code *code)
{
	return code->kind == HOTSPOT_STUB &&
	       strstr(hotspot_strings(code) + hotspot_scopes(code)->name, "ontinuation");
}

static bool nothing_was_freed_since(const struct stepper *s)
{
	return s->time >= s->jvm->blob_frees.quiet_since &&
	       s->time >= s->jvm->method_frees.quiet_since;
}

/* Whether a return address and those above it are what a thread's stack could hold. */
static bool is_plausible(struct stepper *s, struct position at)
{
	const struct jvm *jvm = s->jvm;
	/* If it is not known what was at an address, that says nothing against it. */
	bool knows_all = jvm_may_ask(jvm, s->time) && nothing_was_freed_since(s);

	for (int depth = 0; depth < LOOK_AHEAD; depth++) {
		const struct java_code *found;
		uint64_t target, pc, floor = at.sp;
		uint32_t pushed = 0;

		s->stack.overrun = false;
		if (at.pc == jvm->vm.call_stub_return)
			return at.fp > at.sp &&
			       (mapset_find(s->walk->mapset, word_at(s, at.fp + 8)) ||
				s->stack.overrun);
		if (!hotspot_heap_of(&jvm->vm, at.pc))
			return false;
		if (hotspot_interprets(&jvm->vm, at.pc)) {
			if (at.fp <= floor)
				return false;
			found = method_at(s, word_at(s, at.fp + HOTSPOT_SLOT_METHOD));
			if (!found && knows_all && !s->stack.overrun)
				return false;
			at = above_interpreted(s, at.fp);
		} else {
			found = blob_at(s, at.pc - 1);
			if (!found)
				return !knows_all;
			pc = original_pc(s, found->is, at);
			if (is_barrier(found->is))
				return true;
			if (!s->arch->call_before(found->is, pc - found->is->start, &target,
						  &pushed))
				return false;
			if (depth && !is_safepoint(found->is, pc))
				return true;
			at = above_record(s,
					  found->is->frame_size ?
						  at.sp + pushed + found->is->frame_size - RECORD :
						  at.fp);
		}
		if (s->stack.overrun)
			return depth || s->walk->trace->stack_flags & KPROF_STACK_COPY_CUT;
	}
	return true;
}

static bool try_caller(struct stepper *s, struct position caller)
{
	if (caller.sp - s->here.sp > MAX_FRAME || !is_plausible(s, caller))
		return false;
	s->caller = caller;
	return true;
}

/* The JVM calls some stubs from its own C++. */
static bool try_native_caller(struct stepper *s, struct position caller)
{
	const struct kprof_mapping *mapping = mapset_find(s->walk->mapset, caller.pc);

	if (!mapping || mapping->kind != KPROF_MAPPING_FILE || caller.sp < s->here.sp)
		return false;
	s->caller = caller;
	return true;
}

/* The caller, if this frame has so many bytes and the frame pointer has not been changed. */
static struct position above_bare(struct stepper *s, uint32_t bytes)
{
	const struct arch *arch = s->stack.arch;
	uint64_t sp = s->here.sp + bytes;

	return (struct position){ arch->link_register ? reg(s, arch->saved[SAVED_RA]) :
							word_at(s, sp - 8),
				  sp, s->here.fp };
}

static struct position above_call(struct stepper *s)
{
	return above_bare(s, s->stack.arch->link_register ? 0 : 8);
}

/* The first return address from a record's place on. */
static bool scan(struct stepper *s, uint64_t from, bool keeps_fp)
{
	uint64_t end = MIN(from + MAX_SCAN, s->stack.start + s->stack.size);

	for (uint64_t record = from; record < end && !s->walk->is_incomplete; record += 8) {
		struct position caller = above_record(s, record);

		if (!hotspot_heap_of(&s->jvm->vm, caller.pc)) {
			if (keeps_fp && record == s->here.fp && try_native_caller(s, caller))
				return true;
			continue;
		}
		if (keeps_fp && record != s->here.fp &&
		    try_caller(s, (struct position){ caller.pc, caller.sp, s->here.fp }))
			return true;
		if (try_caller(s, caller))
			return true;
		/* This may be the caller, in code that has gone. One further out would hide it. */
		if (!nothing_was_freed_since(s))
			return false;
	}
	return false;
}

/* As the interpreter and its adapters have it, from a call until the frame pointer is set. */
static bool try_entry(struct stepper *s)
{
	uint64_t sp = reg(s, s->arch->sender_sp[s->jvm->vm.major >= 20]);
	struct position held = { reg(s, s->arch->entry_return), s->here.sp, s->here.fp };

	return try_caller(s, with_sender_sp(s, above_call(s), sp)) ||
	       try_caller(s, with_sender_sp(s, held, sp));
}

static bool try_exit(struct stepper *s)
{
	struct position held = { reg(s, s->arch->exit_return), s->here.sp, s->here.fp };

	for (size_t i = 0; i < ARRAY_SIZE(s->arch->exit_sp); i++) {
		uint64_t sp = reg(s, s->arch->exit_sp[i]);

		if (try_caller(s, with_sender_sp(s, held, sp)) ||
		    try_caller(s, with_sender_sp(s, above_call(s), sp)))
			return true;
	}
	return try_caller(s, held);
}

/* The frame is gone. The stack may have the exception, the return address, and a word to align. */
static bool try_rethrow(struct stepper *s)
{
	uint64_t held = s->is_leaf ? reg(s, s->arch->throw_return) : 0;

	for (uint64_t sp = s->here.sp; sp < s->here.sp + 16; sp += 8)
		if (try_caller(s, (struct position){ word_at(s, sp), sp + 16, s->here.fp }) ||
		    try_caller(s, (struct position){ held, sp, s->here.fp }))
			return true;
	return false;
}

static bool step_between_frames(struct stepper *s, enum hotspot_phase phase,
				struct unwind_frame *frame)
{
	uint64_t sp = reg(s, s->arch->sender_sp[s->jvm->vm.major >= 20]);

	if (phase == HOTSPOT_LEAVING)
		return try_exit(s);
	/* x86 pushes the register, and then reuses it. */
	if (phase == HOTSPOT_FILLING && !s->stack.arch->link_register && s->here.sp < s->here.fp)
		sp = word_at(s, s->here.fp + HOTSPOT_SLOT_SENDER_SP);
	if (phase == HOTSPOT_ENTERING ?
		    !try_entry(s) :
		    !try_caller(s, with_sender_sp(s, above_record(s, s->here.fp), sp)))
		return false;
	frame->code = method_at(s, reg(s, s->arch->method)) ?: frame->code;
	return true;
}

/* A synchronized method's entry also calls the JVM to be compiled, before it has a monitor. */
static bool is_locking(struct stepper *s, const char *codelet)
{
	uint64_t slot = s->here.fp + s->arch->slot_monitors, top = word_at(s, slot);

	if (strstr(codelet, "zerolocals_synchronized"))
		return top != slot && (int64_t)top != s->arch->slot_monitors / 8;
	return !strcmp(codelet, "monitorenter");
}

static bool step_interpreted(struct stepper *s, const struct hotspot_code *interpreter,
			     struct unwind_frame *frame)
{
	const struct hotspot_site *site = hotspot_site_at(interpreter, frame->pc);
	const char *codelet = hotspot_strings(interpreter) +
			      hotspot_scopes(interpreter)[site ? site->scope : 0].name;
	uint32_t end = site ? site->end : 0, start = end;
	enum hotspot_phase phase = HOTSPOT_IN_FRAME;
	uint64_t fp = s->here.fp, bytecode;
	struct java_code *method;

	if (site && strstr(codelet, "method entry"))
		start = site > interpreter->sites ? site[-1].end : 0;
	if (s->is_leaf)
		phase = s->arch->phase_at(interpreter, s->here.pc - interpreter->start, start, end);
	frame->pc = 0;
	if (s->arch->has_unwound && !strcmp(codelet, "exception handling") &&
	    s->arch->has_unwound(interpreter, s->here.pc - interpreter->start))
		return try_rethrow(s);
	if (phase != HOTSPOT_IN_FRAME && step_between_frames(s, phase, frame))
		return true;
	/* The frame pointer would lead to some caller's frame, which this is not. */
	if (phase == HOTSPOT_ENTERING || phase == HOTSPOT_LEAVING)
		return scan(s, s->here.sp - 8, true);

	s->stack.overrun = false;
	if (fp < s->here.sp)
		return false;
	method = method_at(s, word_at(s, fp + HOTSPOT_SLOT_METHOD));
	if (!s->stack.overrun)
		frame->code = method;
	bytecode = s->is_leaf ? reg(s, s->arch->bytecode) : 0;
	if (method && !holds(method->is, bytecode))
		bytecode = word_at(s, fp + s->arch->slot_bytecode);
	if (method && holds(method->is, bytecode))
		frame->pc = bytecode;
	if (!s->is_leaf && is_locking(s, codelet))
		frame->pc |= JAVA_LOCKING;
	s->caller = above_interpreted(s, fp);
	return !s->stack.overrun;
}

/* A method calls the interpreter through a stub at its own end, which is no second call of it. */
static void leave_own_stub(struct stepper *s, const struct hotspot_code *code)
{
	struct position call = above_call(s);

	if (s->here.pc - code->start >= code->stubs && holds(code, call.pc - 1) &&
	    is_plausible(s, call)) {
		s->here = call;
		s->is_leaf = false;
	}
}

static bool step_compiled(struct stepper *s, const struct hotspot_code *code,
			  struct unwind_frame *frame)
{
	struct hotspot_depth depth = { code->frame_size, true, false };
	uint64_t pc, target, record;
	uint32_t pushed = 0;

	if (s->is_leaf)
		leave_own_stub(s, code);
	pc = s->here.pc;
	if (s->is_leaf) {
		depth = s->arch->depth_at(code, pc - code->start);
	} else {
		pc = original_pc(s, code, s->here);
		frame->pc = holds(code, pc - 1) ? pc - 1 : 0;
		s->arch->call_before(code, pc - code->start, &target, &pushed);
	}
	if (depth.is_partial)
		frame->pc = pc - code->start < code->entry ? JAVA_DISPATCHING : 0;
	record = s->here.sp + pushed + depth.bytes - RECORD;
	s->stack.overrun = false;
	s->caller = depth.has_record ? above_record(s, record) : above_bare(s, depth.bytes);
	if (s->stack.overrun)
		return false;
	if (!s->is_leaf && !pushed && is_safepoint(code, pc))
		return true;
	if (try_caller(s, s->caller))
		return true;
	/* Handlers of exceptions are among the stubs, and some calls save registers first. */
	if (nothing_was_freed_since(s) &&
	    (try_caller(s, above_record(s, s->here.sp + code->frame_size - RECORD)) ||
	     (!depth.is_partial && scan(s, record + 8, false))))
		return true;
	s->stack.overrun = false;
	return false;
}

static bool is_called_from(struct stepper *s, const struct hotspot_code *stub,
			   struct position caller)
{
	const struct java_code *found = blob_at(s, caller.pc - 1);
	uint64_t target;
	uint32_t pushed;

	return found &&
	       s->arch->call_before(found->is, caller.pc - found->is->start, &target, &pushed) &&
	       holds(stub, target);
}

/* Below its frame pointer a stub makes room for registers, which holds old return addresses. */
static uint64_t above_save_area(struct stepper *s, const struct hotspot_code *stub)
{
	uint64_t sp = s->here.sp, fp = s->here.fp;

	return fp - sp < stub->frame_size && word_at(s, sp) != fp ? fp : sp;
}

/* A stub may have a frame of its blob's size, a frame pointer, both or neither. */
static bool step_stub(struct stepper *s, const struct hotspot_code *code)
{
	struct position by_size = above_record(s, s->here.sp + code->frame_size - RECORD);
	struct position by_fp = above_record(s, s->here.fp);
	bool has_size = code->frame_size >= RECORD;

	if (!s->is_leaf && s->here.pc == s->jvm->vm.call_stub_return) {
		s->stack.overrun = false;
		s->caller = above_record(s, s->here.fp);
		return !s->stack.overrun;
	}
	if (has_size &&
	    (!s->is_leaf || by_size.sp == by_fp.sp || is_called_from(s, code, by_size)) &&
	    try_caller(s, by_size))
		return true;
	if (is_called_from(s, code, by_fp) && try_caller(s, by_fp))
		return true;
	if (s->is_leaf &&
	    (try_caller(s, above_call(s)) ||
	     (strstr(hotspot_strings(code) + hotspot_scopes(code)->name, "C2I") && try_entry(s))))
		return true;
	if ((s->is_leaf && s->here.fp != s->here.sp && !s->stack.arch->link_register &&
	     try_native_caller(s, above_call(s))) ||
	    scan(s, above_save_area(s, code), true) ||
	    (s->is_leaf && try_native_caller(s, above_call(s))))
		return true;
	s->stack.overrun = false;
	return false;
}

static struct rule *rule_for(struct stepper *s, bool has_caller)
{
	const struct arch *arch = s->stack.arch;
	struct rule *rule = walk_new_rule(s->walk);
	const struct rule_op ops[] = {
		{ DW_OP_constu, 0, s->caller.sp }, { RULE_OP_SET_CFA, 0, 0 },
		{ DW_OP_constu, 0, s->caller.pc }, { RULE_OP_SET_REG, 0, arch->saved[SAVED_RA] },
		{ DW_OP_constu, 0, s->caller.fp }, { RULE_OP_SET_REG, 0, arch->saved[SAVED_FP] },
	};

	rule->flags = RULE_NO_CHAIN;
	if (has_caller) {
		rule->flags |= RULE_KNOWN;
		rule->cfa_reg = arch->nr_regs;
		rule->nr_ops = ARRAY_SIZE(ops);
		rule->program = xmemdup(ops, sizeof(ops));
	} else if (s->stack.overrun && s->jvm->vm.flags[HS_FRAME_POINTERS]) {
		rule->flags = RULE_KEEPS_FP;
	} else if (s->stack.overrun) {
		/* So that the unwinder too finds the copy too short. */
		rule->flags |= RULE_KNOWN;
		rule->cfa_reg = arch->sp;
		rule->cfa_offset = INT32_MAX;
		rule->saved[SAVED_RA] = -8;
	}
	return rule;
}

void java_step(const struct jvm *jvm, struct walk *walk, struct unwind_frame *frame)
{
	static const struct rule by_chain = { .flags = RULE_KEEPS_FP },
				 no_further = { .flags = RULE_NO_CHAIN };
	struct stepper s = { .jvm = jvm, .walk = walk, .time = local_time_of(walk->trace->time) };
	struct java_code *blob = java_code_find(jvm, walk, frame->pc);
	const struct stack_copy *stack;
	bool has_caller;

	s.regs = walk_registers(walk, &stack);
	frame->code = blob;
	frame->rule = jvm->vm.flags[HS_FRAME_POINTERS] ? &by_chain : &no_further;
	if (blob && s.regs && stack->arch->word == 8) {
		s.stack = *stack;
		s.stack.overrun = false;
		s.arch = stack->arch->machine == EM_X86_64 ? &hotspot_x86_64 : &hotspot_arm64;
		s.is_leaf = frame->pc == s.regs->pc;
		s.here = (struct position){ s.regs->pc, reg(&s, stack->arch->sp),
					    reg(&s, stack->arch->saved[SAVED_FP]) };
		if (blob->is->kind == HOTSPOT_INTERPRETER)
			has_caller = step_interpreted(&s, blob->is, frame);
		else if (blob->is->kind == HOTSPOT_COMPILED)
			has_caller = step_compiled(&s, blob->is, frame);
		else
			has_caller = step_stub(&s, blob->is);
		frame->rule = rule_for(&s, has_caller);
	}
	if (frame->code && !java_code_is_proven(jvm, frame->code, s.time))
		frame->code = NULL;
}
