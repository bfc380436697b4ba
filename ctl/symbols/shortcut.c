// SPDX-License-Identifier: GPL-2.0-only
#include <elf.h>

#include "symbols/shortcut.h"
#include "symbols/unwind.h"
#include "util/alloc.h"

#define TABLE_BITS 14
#define WORD	   8
/* A rule with any other flag needs a look from the unwinder. */
#define PLAIN_FLAGS (RULE_KEEPS_FP | RULE_SPOILS_FP | RULE_RUNTIME | RULE_OUTERMOST)

/* 64 bytes, so that finding one takes a shift. */
struct shortcut {
	struct unwind_frame frame;
	uint64_t maps, epoch;
	int64_t cfa_offset;
	int16_t fp_offset; /* 0 if it is unchanged */
	uint16_t reach; /* from the CFA down to the lowest slot */
	bool is_by_fp;
};

struct shortcuts {
	struct shortcut table[1 << TABLE_BITS];
	uint64_t maps, epoch;
};

struct shortcuts *shortcuts_new(void)
{
	return xcalloc(1, sizeof(struct shortcuts));
}

void shortcuts_select(struct shortcuts *all, uint64_t maps, uint64_t epoch)
{
	all->maps = maps;
	all->epoch = epoch;
}

/* Forked processes share addresses, but not the ID of their mappings. */
static struct shortcut *place_of(struct shortcuts *all, uint64_t maps, uint64_t pc)
{
	return &all->table[(pc + maps) * 0x9e3779b97f4a7c15ULL >> (64 - TABLE_BITS)];
}

static bool is_for(const struct shortcut *cut, uint64_t maps, uint64_t epoch, uint64_t pc)
{
	return cut->frame.pc == pc && cut->maps == maps && cut->epoch == epoch;
}

bool shortcuts_find(struct shortcuts *all, struct unwind_frame *frame)
{
	const struct shortcut *cut = place_of(all, all->maps, frame->pc);

	if (!is_for(cut, all->maps, all->epoch, frame->pc))
		return false;
	*frame = cut->frame;
	return true;
}

static bool is_plain(const struct unwind_frame *frame, const struct arch *arch)
{
	const struct rule *rule = frame->rule;

	if (!frame->in_file || !frame->code || frame->python || rule->go || rule->nr_ops ||
	    (rule->flags & ~PLAIN_FLAGS) != RULE_KNOWN)
		return false;
	if ((rule->saved[SAVED_RA] != -WORD && !(rule->flags & RULE_OUTERMOST)) ||
	    (rule->cfa_reg != arch->sp && rule->cfa_reg != arch->saved[SAVED_FP]))
		return false;
	for (int i = SAVED_FP; i < arch->nr_saved; i++)
		if (rule->saved[i] > -WORD && rule->saved[i])
			return false;
	return true;
}

static const struct shortcut *learn(struct shortcuts *all, const struct unwind_frame *frame,
				    const struct arch *arch)
{
	struct shortcut *cut = place_of(all, all->maps, frame->pc);
	const struct rule *rule = frame->rule;

	if (is_for(cut, all->maps, all->epoch, frame->pc))
		return cut;
	if (!is_plain(frame, arch))
		return NULL;
	*cut = (struct shortcut){
		.frame = *frame,
		.maps = all->maps,
		.epoch = all->epoch,
		/* No step is made from a root, since that is outside any copy. */
		.cfa_offset = rule->flags & RULE_OUTERMOST ? INT64_MAX : rule->cfa_offset,
		.fp_offset = rule->saved[SAVED_FP],
		.reach = WORD,
		.is_by_fp = rule->cfa_reg != arch->sp && !(rule->flags & RULE_OUTERMOST),
	};
	for (int i = SAVED_FP; i < arch->nr_saved; i++)
		cut->reach = MAX(cut->reach, -rule->saved[i]);
	return cut;
}

/* Makes the steps again, for the registers that only the unwinder will need. */
static void restore(const struct unwind_frame *frame, const struct unwind_frame *last,
		    const struct stack_copy *stack, struct registers *regs)
{
	const struct arch *arch = stack->arch;
	uint64_t kept = 1ULL << arch->sp;

	for (; frame < last; frame++) {
		const struct rule *rule = frame->rule;
		uint64_t cfa = regs->value[rule->cfa_reg] + rule->cfa_offset;

		for (int i = SAVED_FP; i < arch->nr_saved; i++)
			if (rule->saved[i])
				register_set(regs, arch->saved[i],
					     load_le(stack->data +
							     (cfa + rule->saved[i] - stack->start),
						     WORD));
		regs->value[arch->sp] = cfa;
	}
	for (int i = 0; i < arch->nr_saved; i++)
		kept |= 1ULL << arch->saved[i];
	regs->known &= kept;
	regs->pc = last->pc + 1;
	register_set(regs, arch->saved[SAVED_RA], regs->pc);
}

size_t shortcuts_follow(struct shortcuts *all, struct unwind_frame *frame, size_t room,
			const struct stack_copy *stack, struct registers *regs)
{
	const uint64_t maps = all->maps, epoch = all->epoch, size = stack->size;
	const struct arch *arch = stack->arch;
	const uint8_t *const data = stack->data;
	const struct unwind_frame *const limit = frame + room;
	/* These are offsets into the copy. A step that reads outside it is the unwinder's. */
	uint64_t sp = regs->value[arch->sp] - stack->start, fp = INT64_MAX;
	struct unwind_frame *last = frame;
	const struct shortcut *from, *to;

	if (arch->machine != EM_X86_64 || regs->sp_is_floor || sp > size)
		return 0;
	from = learn(all, frame, arch);
	if (!from)
		return 0;
	if (register_known(regs, arch->saved[SAVED_FP]))
		fp = regs->value[arch->saved[SAVED_FP]] - stack->start;
	for (; last < limit; from = to) {
		uint64_t cfa = (from->is_by_fp ? fp : sp) + from->cfa_offset, pc;

		if (cfa > size || cfa < sp + from->reach)
			break;
		pc = load_le(data + cfa - WORD, WORD) - 1;
		to = place_of(all, maps, pc);
		if (!is_for(to, maps, epoch, pc))
			break;
		if (from->fp_offset)
			fp = load_le(data + cfa + from->fp_offset, WORD) - stack->start;
		sp = cfa;
		*++last = to->frame;
	}
	if (last > frame && !(last->rule->flags & RULE_OUTERMOST))
		restore(frame, last, stack, regs);
	return last - frame;
}
