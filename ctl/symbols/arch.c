// SPDX-License-Identifier: GPL-2.0-only
#include <elf.h>

#include "symbols/arch.h"

static const struct arch arches[] = {
	{
		.machine = EM_X86_64,
		.word = 8,
		.nr_regs = 17,
		.sp = 7,
		.nr_saved = 7,
		.saved = { 16, 6, 3, 12, 13, 14, 15 },
	},
	{
		.machine = EM_386,
		.word = 4,
		.nr_regs = 9,
		.sp = 4,
		.nr_saved = 5,
		.saved = { 8, 5, 3, 6, 7 },
	},
	{
		.machine = EM_AARCH64,
		.word = 8,
		.nr_regs = 32,
		.sp = 31,
		.link_register = true,
		.nr_saved = 12,
		.saved = { 30, 29, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28 },
	},
};

const struct arch *arch_find(uint16_t machine)
{
	for (size_t i = 0; i < ARRAY_SIZE(arches); i++)
		if (arches[i].machine == machine)
			return &arches[i];
	return NULL;
}
