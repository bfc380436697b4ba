// SPDX-License-Identifier: GPL-2.0-only
/* With shortcuts or without, random rules and random stacks must give the same frames. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>

#include "symbols/unwind.h"

#define CODE	 0x400000
#define STACK	 0x7ff000
#define NR_SITES 48
#define NR_MAPS	 3
#define NR_REGS	 (KPROF_REG_DWARF + 17)
#define WORDS	 200

static struct rule rules[NR_MAPS][NR_SITES];

static struct {
	struct kprof_trace trace;
	uint64_t pc, regs[NR_REGS], stack[WORDS];
} sample;

/* An unwinder, and what its finder has seen. */
struct side {
	struct unwinder u;
	size_t finds;
	uint64_t registers; /* a hash of those that interpreters' frames were shown */
};

static bool one_in(int n)
{
	return !(random() % n);
}

/* Most oddities end a walk, so in some rounds they are rarer. */
static int calm;

static bool odd(int n)
{
	return one_in(n * calm);
}

static void make_rule(struct rule *rule)
{
	static const uint16_t odd_flags[] = { RULE_OUTERMOST, RULE_SIGNAL,    RULE_RUNTIME,
					      RULE_DERIVED,   RULE_LAST_BYTE, RULE_SPOILS_FP };
	const struct arch *arch = arch_find(EM_X86_64);

	*rule = (struct rule){
		.flags = RULE_KNOWN | (odd(10) ? odd_flags[random() % ARRAY_SIZE(odd_flags)] : 0),
		.cfa_reg = odd(8) ? arch->saved[1 + random() % 2] : arch->sp,
		.cfa_offset = 8 * (random() % 8 + !odd(10)),
		.saved[SAVED_RA] = odd(40) ? -16 : -8,
	};
	for (int i = SAVED_FP; i < arch->nr_saved; i++)
		if (one_in(3))
			rule->saved[i] = odd(20) ?
						 8 * (random() % 20 - 10) :
						 -8 - 8 * (random() % (rule->cfa_offset / 8 ?: 1));
}

static uint64_t any_word(int above)
{
	if (odd(12))
		return STACK + 8 * (above + random() % 16);
	return odd(100) ? 0 : CODE + 1 + random() % NR_SITES;
}

static void make_sample(void)
{
	sample.trace = (struct kprof_trace){
		.maps = random() % NR_MAPS,
		.data_offset = sizeof(sample.trace),
		.nr_user = 1,
		.nr_regs = one_in(4) ? KPROF_REG_DWARF : NR_REGS,
		.copy_size = 8 * (random() % WORDS),
		.stack_flags = one_in(2) ? KPROF_STACK_COPY_CUT : 0,
	};
	sample.pc = CODE + random() % NR_SITES;
	for (int i = 0; i < NR_REGS; i++)
		sample.regs[i] = STACK + 8 * (random() % 32);
	sample.regs[KPROF_REG_SP] = STACK;
	for (int i = 0; i < WORDS; i++)
		sample.stack[i] = any_word(i);
}

static bool find(void *ctx, struct unwind_frame *frame)
{
	static const struct rule none;
	struct side *side = ctx;
	const struct registers *regs = side->u.regs;
	uint64_t site = frame->pc - CODE;

	side->finds++;
	frame->in_file = site < NR_SITES;
	frame->code = frame->in_file ? &rules[sample.trace.maps][site] : NULL;
	frame->rule = frame->code ?: (void *)&none;
	frame->python = site % 16 == 0;
	for (int i = 0; frame->python && regs && i < ARCH_MAX_REGS; i++)
		side->registers = 31 * side->registers +
				  (register_known(regs, i) ? regs->value[i] : 1);
	return frame->in_file;
}

static enum call_fit check_call(void *ctx, const struct unwind_frame *caller, uint64_t callee_start,
				uint64_t callee_pc)
{
	return caller->pc % 2 ? CALL_FITS : CALL_ABSENT;
}

static void derive(void *ctx, struct unwind_frame *frame)
{
}

static enum unwind_end run(struct side *side, uint32_t max_depth)
{
	side->u.machine = EM_X86_64;
	side->u.max_depth = max_depth;
	side->u.find = find;
	side->u.check_call = check_call;
	side->u.derive = derive;
	side->u.ctx = side;
	return unwind(&side->u, &sample.trace);
}

static void shortcuts_change_nothing(void **state)
{
	static struct side slow, fast;

	fast.u.shortcuts = shortcuts_new();
	for (uint64_t epoch = 1; epoch <= 100; epoch++) {
		calm = 1 + epoch % 5;
		for (int i = 0; i < NR_MAPS * NR_SITES; i++)
			make_rule(&rules[i % NR_MAPS][i / NR_MAPS]);
		for (int i = 0; i < 500; i++) {
			uint32_t max_depth = one_in(4) ? 1 + random() % 10 : KPROF_DEFAULT_DEPTH;

			make_sample();
			shortcuts_select(fast.u.shortcuts, sample.trace.maps, epoch);
			assert_int_equal(run(&slow, max_depth), run(&fast, max_depth));
			assert_int_equal(slow.u.nr_frames, fast.u.nr_frames);
			assert_int_equal(slow.u.overrun, fast.u.overrun);
			assert_int_equal(slow.registers, fast.registers);
			for (size_t n = 0; n < slow.u.nr_frames; n++) {
				assert_int_equal(slow.u.frames[n].pc, fast.u.frames[n].pc);
				assert_ptr_equal(slow.u.frames[n].code, fast.u.frames[n].code);
				assert_int_equal(slow.u.frames[n].may_skip,
						 fast.u.frames[n].may_skip);
			}
		}
	}
	print_message("# %zu frames were looked up in place of %zu\n", fast.finds, slow.finds);
	/* They were taken: once in each walk, on average. */
	assert_true(slow.finds - fast.finds > 100 * 500);
	free(fast.u.shortcuts);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(shortcuts_change_nothing) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
