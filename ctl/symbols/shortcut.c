// SPDX-License-Identifier: GPL-2.0-only
#include <elf.h>

#include "symbols/shortcut.h"
#include "symbols/unwind.h"
#include "util/alloc.h"

#define TABLE_BITS 14
#define WORD	   8
/* What x86-64 preserves, but for the return address. */
#define MAX_RESTORED 6
/* A rule with any other flag needs a look from the unwinder. */
#define PLAIN_FLAGS (RULE_KEEPS_FP | RULE_SPOILS_FP | RULE_RUNTIME | RULE_OUTERMOST)

struct shortcut {
	struct unwind_frame frame;
	uint64_t maps, epoch;
	int32_t cfa_offset;
	uint32_t restored; /* a bit for each register */
	uint16_t reach; /* from the CFA down to the lowest slot */
	uint8_t cfa_reg, nr_slots;
	struct {
		int16_t offset;
		uint16_t reg;
	} slots[MAX_RESTORED];
};

struct shortcuts {
	uint64_t maps, epoch;
	struct shortcut table[1 << TABLE_BITS];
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
		.cfa_offset = rule->cfa_offset,
		/* No step is made from a root, since that register is never known. */
		.cfa_reg = rule->flags & RULE_OUTERMOST ? ARCH_MAX_REGS : rule->cfa_reg,
		.reach = WORD,
	};
	for (int i = SAVED_FP; i < arch->nr_saved; i++) {
		if (!rule->saved[i])
			continue;
		cut->slots[cut->nr_slots].offset = rule->saved[i];
		cut->slots[cut->nr_slots++].reg = arch->saved[i];
		cut->restored |= 1U << arch->saved[i];
		cut->reach = MAX(cut->reach, -rule->saved[i]);
	}
	return cut;
}

size_t shortcuts_follow(struct shortcuts *all, struct unwind_frame *frame, size_t room,
			const struct stack_copy *stack, struct registers *regs)
{
	const uint64_t maps = all->maps, epoch = all->epoch, start = stack->start,
		       size = stack->size;
	const struct arch *arch = stack->arch;
	uint64_t known = regs->known, sp = regs->value[arch->sp] - start, kept = 1ULL << arch->sp;
	uint64_t *const sp_value = &regs->value[arch->sp];
	const uint8_t *const data = stack->data;
	struct unwind_frame *last = frame;
	const struct shortcut *from, *to;

	if (arch->machine != EM_X86_64 || regs->sp_is_floor || sp > size)
		return 0;
	from = learn(all, frame, arch);
	/* sp and cfa are offsets into the copy. A step that reads outside it is the unwinder's. */
	for (; from && last < frame + room && known >> from->cfa_reg & 1; from = to) {
		uint64_t cfa = regs->value[from->cfa_reg] + from->cfa_offset - start, pc;

		if (cfa > size || cfa < sp + from->reach)
			break;
		pc = load_le(data + cfa - WORD, WORD) - 1;
		to = place_of(all, maps, pc);
		if (!is_for(to, maps, epoch, pc))
			break;
		for (size_t i = from->nr_slots; i--;)
			regs->value[from->slots[i].reg] =
				load_le(data + cfa + from->slots[i].offset, WORD);
		known |= from->restored;
		*sp_value = start + cfa;
		sp = cfa;
		*++last = to->frame;
	}
	if (last == frame)
		return 0;

	for (int i = 0; i < arch->nr_saved; i++)
		kept |= 1ULL << arch->saved[i];
	regs->known = known & kept;
	regs->pc = last->pc + 1;
	register_set(regs, arch->saved[SAVED_RA], regs->pc);
	return last - frame;
}
