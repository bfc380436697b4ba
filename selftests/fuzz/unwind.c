// SPDX-License-Identifier: GPL-2.0-only
/* Any registers, chain and stack copy, against the rules of a real program. */
#include <fcntl.h>
#include <unistd.h>

#include "fuzz.h"
#include "symbols/binary.h"
#include "symbols/unwind.h"

#define CODE_SIZE 0x4000
#define DEPTH	  64

/* By word size. The static program has signal frames and hand-written tables. */
static const char *const paths[] = { PROGRAMS "/static", PROGRAMS "/m32" };
static struct binary binaries[2];
static struct rule rules[2][CODE_SIZE];
static struct unwinder unwinder;

/* Each number below CODE_SIZE stands for an instruction, so that guesses often hit code. */
static void load(int kind)
{
	struct binary *binary = &binaries[kind];
	int fd = open(paths[kind], O_RDONLY);
	struct elf_file elf;

	if (!elf_file_open(&elf, fd))
		return;
	binary_load(binary, &elf, false);
	for (size_t i = 0; i < CODE_SIZE; i++) {
		const struct cfi *cfi = &binary->eh_frame;
		uint64_t addr = cfi->base + cfi->index.v[i % cfi->index.n].start + i / cfi->index.n;
		const Elf64_Phdr *p = elf_file_segment(&elf, addr);

		if (p)
			free(binary_describe(binary, addr - p->p_vaddr + p->p_offset,
					     &rules[kind][i]));
		if (!(i % 7))
			rules[kind][i].flags |= RULE_DERIVED;
	}
	elf_file_close(&elf);
	close(fd);
}

static bool find(void *ctx, struct unwind_frame *frame)
{
	static const struct rule none;

	frame->rule = frame->pc < CODE_SIZE ? (struct rule *)ctx + frame->pc : &none;
	frame->in_file = frame->pc < CODE_SIZE + CODE_SIZE / 2;
	return frame->pc < 2 * CODE_SIZE;
}

static enum call_fit check_call(void *ctx, const struct unwind_frame *caller, uint64_t callee_start,
				uint64_t callee_pc)
{
	return (caller->pc ^ callee_pc) % (CALL_NEEDS_TEXT + 1);
}

static void derive(void *ctx, struct unwind_frame *frame)
{
	frame->rule = (struct rule *)ctx + frame->pc % CODE_SIZE / 7 * 7;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct kprof_trace head = { .data_offset = sizeof(head) }, *trace;
	struct kprof_extra *part;
	size_t words;

	if (!unwinder.find) {
		elf_version(EV_CURRENT);
		load(0);
		load(1);
		require(binaries[0].arch != NULL);
		unwinder.machine = binaries[0].arch->machine;
		unwinder.max_depth = DEPTH;
		unwinder.find = find;
		unwinder.check_call = check_call;
		unwinder.derive = derive;
	}
	if (size < 8)
		return 0;
	words = size / 8 - 1;
	head.stack_flags = load_le(data, 2);
	head.nr_user = data[2] % (DEPTH + 8) + 1;
	head.nr_regs = data[3] % 40;
	if (words < head.nr_user + head.nr_regs)
		return 0;
	head.copy_size = 8 * (words - head.nr_user - head.nr_regs);

	/* The end of the copy becomes a part of the stack that is outside it. */
	if (data[4] && head.copy_size >= sizeof(*part) + 8 * data[4])
		head.extras_size = sizeof(*part) + 8 * data[4];
	head.copy_size -= head.extras_size;

	trace = xmalloc(sizeof(head) + 8 * words);
	memcpy(mempcpy(trace, &head, sizeof(head)), data + 8, 8 * words);
	part = (struct kprof_extra *)trace_extra(trace, NULL);
	if (part)
		*part = (struct kprof_extra){ part->addr, 8 * data[4], KPROF_EXTRA_STACK, 0 };
	unwinder.ctx = rules[!!(head.stack_flags & KPROF_STACK_USER_32)];
	unwind(&unwinder, trace);
	require(unwinder.nr_frames >= 1 && unwinder.nr_frames <= DEPTH);
	require(unwinder.frames[0].pc == trace_kernel(trace)[0]);
	free(trace);
	return 0;
}
