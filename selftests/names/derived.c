// SPDX-License-Identifier: GPL-2.0-only
/*
 * derived [-v] FILE...
 *
 * Hides each file's unwind tables, derives a rule for every instruction that they cover, and
 * compares the two. Prints how many instructions there are, then at how many the analysis
 * abstained, was wrong, and gave a rule in other terms than the table's, which cannot be compared.
 * With -v it lists where it was not right.
 */
#include <dwarf.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "symbols/binary.h"
#include "symbols/insn.h"

enum verdict {
	RIGHT,
	ABSTAINED,
	WRONG,
	OTHER_TERMS,
	NR_VERDICTS
};

static bool is_verbose;

/* Whether the CFA is *(register + a) + b, and with which numbers. */
static bool is_spilled(const struct rule *rule, uint64_t terms[3])
{
	const struct rule_op *op = rule->program;

	if (rule->nr_ops < 4 || op[0].atom != DW_OP_bregx || op[1].atom != DW_OP_deref ||
	    op[2].atom != DW_OP_plus_uconst || op[3].atom != RULE_OP_SET_CFA)
		return false;
	terms[0] = op[0].reg;
	terms[1] = op[0].number;
	terms[2] = op[2].number;
	return true;
}

static enum verdict judge(const struct arch *arch, const struct rule *table,
			  const struct rule *ours)
{
	uint64_t a[3], b[3];

	if (!(ours->flags & RULE_KNOWN))
		return ours->flags & RULE_OUTERMOST ? WRONG : ABSTAINED;
	/* Both may be true, unless the table has a frame pointer that the analysis has missed. */
	if (table->cfa_reg != ours->cfa_reg)
		return table->cfa_reg == arch->saved[SAVED_FP] &&
				       table->saved[SAVED_FP] == -table->cfa_offset &&
				       !(ours->flags & RULE_KEEPS_FP) ?
			       WRONG :
			       OTHER_TERMS;
	if (table->cfa_reg == arch->nr_regs) {
		if (!is_spilled(table, a) || !is_spilled(ours, b) || a[0] != b[0] || a[1] != b[1])
			return OTHER_TERMS;
		return a[2] == b[2] ? RIGHT : WRONG;
	}
	/* A table may be late in telling that a register was saved, or that it was restored. */
	for (int i = 0; i < arch->nr_saved; i++)
		if (table->saved[i] && ours->saved[i] && table->saved[i] != ours->saved[i])
			return WRONG;
	return table->cfa_offset == ours->cfa_offset ? RIGHT : WRONG;
}

/* By how much an instruction makes or frees room on the stack, if that is more than a push. */
static int32_t room_made(const struct arch *arch, const struct insn *insn)
{
	for (const struct effect *e = insn->effects; e < insn->effects + insn->nr_effects; e++)
		if (e->kind == EFFECT_ADD && e->reg == arch->sp && e->base == arch->sp &&
		    abs(e->n) >= 32)
			return -e->n;
	return 0;
}

static void check_function(struct binary *binary, const struct elf_file *elf, const struct fde *fde,
			   size_t *counts)
{
	static const char *const words[] = { "right", "abstained", "wrong", "other-terms" };
	int32_t told = 0, untold = 0;
	struct rule table, ours;
	struct insn insn;
	struct blob code;

	elf_file_read_memory(elf, fde->start, fde->size, &code);
	for (uint64_t addr = fde->start; code_holds(&code, addr); addr += insn.size) {
		enum verdict verdict;

		insn_decode(&insn, binary->arch, &code, addr);
		rule_compile(&table, binary->arch, fde, addr);
		/* The tables of some of OpenSSL 3.5's assembly leave out the room that it makes. */
		if (table.cfa_reg != binary->arch->sp || table.cfa_offset != told)
			untold = 0;
		told = table.cfa_offset;
		table.cfa_offset += untold;
		untold += room_made(binary->arch, &insn);
		text_load(binary, elf, addr);
		text_rule(binary, addr, &ours);
		verdict = judge(binary->arch, &table, &ours);
		/* A root has no frame to compare, and padding is never run. */
		if (table.flags & RULE_KNOWN && !(table.flags & (RULE_OUTERMOST | RULE_SIGNAL)) &&
		    (verdict != ABSTAINED || insn.flow != FLOW_NOP)) {
			counts[verdict]++;
			if (is_verbose && verdict != RIGHT)
				printf("%s %" PRIx64 " in %" PRIx64 ": r%d%+d, not r%d%+d\n",
				       words[verdict], addr, fde->start, ours.cfa_reg,
				       ours.cfa_offset, table.cfa_reg, table.cfa_offset);
		}
		free(table.program);
		free(ours.program);
	}
	blob_free(&code);
}

static void check_file(const char *path)
{
	size_t counts[NR_VERDICTS] = { 0 };
	struct binary binary = { 0 };
	int fd = open(path, O_RDONLY);
	struct elf_file elf;
	struct cfi hidden;
	struct fde fde;

	if (fd < 0 || !elf_file_open(&elf, fd))
		err(1, "%s", path);
	binary_load(&binary, &elf, false);
	hidden = binary.eh_frame;
	binary.eh_frame = (struct cfi){ 0 };
	for (size_t i = 0; i < hidden.index.n; i++)
		if (cfi_find(&hidden, hidden.base + hidden.index.v[i].start, &fde))
			check_function(&binary, &elf, &fde, counts);
	printf("%zu %zu %zu %zu\n",
	       counts[RIGHT] + counts[ABSTAINED] + counts[WRONG] + counts[OTHER_TERMS],
	       counts[ABSTAINED], counts[WRONG], counts[OTHER_TERMS]);
	cfi_free(&hidden);
	binary_free(&binary);
	elf_file_close(&elf);
	close(fd);
}

int main(int argc, char **argv)
{
	elf_version(EV_CURRENT);
	is_verbose = argc > 1 && !strcmp(argv[1], "-v");
	for (int i = 1 + is_verbose; i < argc; i++)
		check_file(argv[i]);
	return 0;
}
