// SPDX-License-Identifier: GPL-2.0-only
/* twins MS: of each set of functions with the same code, only the one named "used" runs. */
#include "burn.h"

#define TWIN(linkage, name, limit)                        \
	static inline INLINED void in_##name(void)        \
	{                                                 \
		count_to(limit);                          \
	}                                                 \
	linkage __attribute__((noinline)) void name(void) \
	{                                                 \
		in_##name();                              \
	}

TWIN(static, static_idle, ROUND + 1)
TWIN(static, static_used, ROUND + 1)
TWIN(extern, global, ROUND + 2)
TWIN(extern, global_used, ROUND + 2)
TWIN(extern, many_a, ROUND + 3)
TWIN(extern, many_b, ROUND + 3)
TWIN(extern, many_c, ROUND + 3)
TWIN(extern, many_used, ROUND + 3)
TWIN(extern, alone, ROUND + 4)

/* These are one function, by declaration. */
__typeof__(alone) also_alone __attribute__((weak, alias("alone")));
__typeof__(alone) __alone __attribute__((alias("alone")));

int main(int argc, char **argv)
{
	if (argc != 2) {
		static_idle();
		global();
		many_a();
		many_b();
		many_c();
		return 2;
	}
	for (struct budget time = budget_of(atol(argv[1])); has_time(&time);) {
		static_used();
		global_used();
		many_used();
		alone();
	}
	return 0;
}
