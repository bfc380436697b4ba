// SPDX-License-Identifier: GPL-2.0-only
/* The module's walker, on any description. The input is its steps, and the target's memory too. */
#include <string.h>

#include "fuzz.h"
#include "kmod/steps.h"

static const uint8_t *memory;
static size_t memory_size;

bool kprof_walk_read(struct kprof_walk *walk, u64 *to, u64 addr, size_t nr_words)
{
	require(!(addr % 8) && addr % 4096 + nr_words * 8 <= 4096);
	if (addr >> 63)
		return false;
	memset(to, memory[addr / 8 % memory_size], nr_words * 8);
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct kprof_walker walker = { .file = "any" };
	struct kprof_walk walk = { 0 };
	size_t room;
	u64 *start;

	if (size < 2 || size - 2 > sizeof(walker.steps))
		return 0;
	room = (data[0] | data[1] << 8) % (KPROF_WALKER_MAX_BYTES / 8 + 1);
	walker.nr_steps = (size - 2) / sizeof(*walker.steps);
	memcpy(walker.steps, data + 2, size - 2);
	if (!kprof_steps_valid(&walker))
		return 0;

	memory = data;
	memory_size = size;
	start = malloc(room * 8);
	walk.out = start;
	walk.end = start + room;
	kprof_steps_run(&walker, &walk);

	require(walk.out <= walk.end && walk.steps <= KPROF_WALKER_MAX_RUN + 1);
	for (const u64 *at = start; at != walk.out;) {
		const struct kprof_extra *extra = (const void *)at;

		at += (sizeof(*extra) + extra->size + 7) / 8;
		require(at <= walk.out);
	}
	free(start);
	return 0;
}
