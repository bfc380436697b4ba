// SPDX-License-Identifier: GPL-2.0-only
/*
 * Checks and runs the steps of a walker, as kprof_walker.h defines them. Any context in
 * which kprof_walk_read() works. The host's tests and the fuzzer compile this file too.
 */
#include <linux/string.h>

#include "steps.h"

/* No page is smaller. */
#define READ_SIZE   4096
#define EXTRA_WORDS (sizeof(struct kprof_extra) / sizeof(u64))

static bool step_valid(const struct kprof_step *step, u32 nr_steps)
{
	if (step->b >= KPROF_WALKER_REGS || step->c >= KPROF_WALKER_REGS)
		return false;
	switch (step->op) {
	case KPROF_OP_ADD:
	case KPROF_OP_SUB:
	case KPROF_OP_AND:
	case KPROF_OP_LOAD:
	case KPROF_OP_ROOM:
		return step->a < KPROF_WALKER_REGS;
	case KPROF_OP_IF_BELOW:
	case KPROF_OP_IF_SEEN:
		return step->a <= nr_steps;
	case KPROF_OP_KEEP:
		return step->b <= step->c;
	case KPROF_OP_COPY:
	case KPROF_OP_OWNER:
		return true;
	}
	return false;
}

bool kprof_steps_valid(const struct kprof_walker *walker)
{
	u32 i;

	if (walker->reserved || walker->nr_steps > KPROF_WALKER_MAX_STEPS || !walker->file[0] ||
	    !memchr(walker->file, '\0', sizeof(walker->file)))
		return false;
	for (i = 0; i < walker->nr_steps; i++) {
		if (!step_valid(&walker->steps[i], walker->nr_steps))
			return false;
	}
	return true;
}

static u64 load(struct kprof_walk *walk, u64 addr)
{
	u64 word;

	if (!kprof_walk_read(walk, &word, addr - addr % sizeof(u64), 1))
		return 0;
	return word >> addr % sizeof(u64) * 8;
}

static bool was_seen(struct kprof_walk *walk, u64 value)
{
	u64 *slot = &walk->seen[value * 0x9e3779b97f4a7c15ULL >> (64 - KPROF_SEEN_BITS)];
	bool seen = *slot == value;

	*slot = value;
	return seen;
}

static u64 room(const struct kprof_walk *walk)
{
	u64 words = walk->end - walk->out;

	return words > EXTRA_WORDS ? (words - EXTRA_WORDS) * sizeof(u64) : 0;
}

/* Its bytes are in place. */
static void add_extra(struct kprof_walk *walk, u16 kind, u16 tag, u64 addr, u32 size)
{
	struct kprof_extra extra = { .addr = addr, .size = size, .kind = kind, .tag = tag };

	memcpy(walk->out, &extra, sizeof(extra));
	walk->out += EXTRA_WORDS + (size + sizeof(u64) - 1) / sizeof(u64);
}

/* These two return false if there is no room. */
static bool keep(struct kprof_walk *walk, const struct kprof_step *step)
{
	unsigned int i, nr = step->c - step->b + 1;

	if (nr * sizeof(u64) > room(walk))
		return false;
	for (i = 0; i < nr; i++)
		walk->out[EXTRA_WORDS + i] = walk->regs[(step->b + i) % KPROF_WALKER_REGS];
	add_extra(walk, KPROF_EXTRA_WORDS, step->a, 0, nr * sizeof(u64));
	return true;
}

static bool copy(struct kprof_walk *walk, u16 tag, u64 addr, u64 size)
{
	u64 *to = walk->out + EXTRA_WORDS, done = 0;

	if (!room(walk) || size > room(walk))
		return false;
	while (done < size && !(addr % sizeof(u64))) {
		u64 piece = READ_SIZE - (addr + done) % READ_SIZE;

		if (piece > size - done)
			piece = size - done;
		if (!kprof_walk_read(walk, to + done / sizeof(u64), addr + done,
				     (piece + sizeof(u64) - 1) / sizeof(u64)))
			break;
		done += piece;
	}
	if (done % sizeof(u64))
		to[done / sizeof(u64)] &= (1ULL << done % sizeof(u64) * 8) - 1;
	add_extra(walk, KPROF_EXTRA_BYTES, tag, addr, done);
	return true;
}

void kprof_steps_run(const struct kprof_walker *walker, struct kprof_walk *walk)
{
	unsigned int at = 0;

	while (at < walker->nr_steps && walk->steps++ < KPROF_WALKER_MAX_RUN) {
		const struct kprof_step *step = &walker->steps[at++];
		/* The remainders hold in speculation too. */
		u64 *a = &walk->regs[step->a % KPROF_WALKER_REGS];
		u64 b = walk->regs[step->b % KPROF_WALKER_REGS];
		u64 c = walk->regs[step->c % KPROF_WALKER_REGS] + step->imm;

		switch (step->op) {
		case KPROF_OP_ADD:
			*a = b + c;
			break;
		case KPROF_OP_SUB:
			*a = b - c;
			break;
		case KPROF_OP_AND:
			*a = b & c;
			break;
		case KPROF_OP_LOAD:
			*a = load(walk, b + c);
			break;
		case KPROF_OP_ROOM:
			*a = room(walk);
			break;
		case KPROF_OP_IF_BELOW:
			at = b < c ? step->a : at;
			break;
		case KPROF_OP_IF_SEEN:
			at = was_seen(walk, b) ? step->a : at;
			break;
		case KPROF_OP_KEEP:
			if (!keep(walk, step))
				return;
			break;
		case KPROF_OP_COPY:
			if (!copy(walk, step->a, b, c))
				return;
			break;
		case KPROF_OP_OWNER:
			walk->is_lock = true;
			walk->owner = b;
			break;
		}
	}
}
