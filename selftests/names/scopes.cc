// SPDX-License-Identifier: GPL-2.0-only
// scopes MS: inlined functions that only their scopes tell apart.
#include "burn.h"

namespace
{
struct Reader {
	INLINED void step()
	{
		count_to(ROUND);
	}
};

template <typename T> struct Writer {
	struct Part;
};

template <typename T> struct Writer<T>::Part {
	INLINED void step()
	{
		count_to(ROUND + 1);
	}
};
}

namespace shop
{
static inline INLINED void step()
{
	count_to(ROUND + 2);
}

KEPT void pump()
{
	auto first = []() INLINED { count_to(ROUND + 3); };
	auto second = []() INLINED { count_to(ROUND + 4); };

	Reader().step();
	Writer<int>::Part().step();
	step();
	first();
	second();
}
}

int main(int argc, char **argv)
{
	for (struct budget time = budget_of(atol(argv[argc - 1])); has_time(&time);)
		shop::pump();
}
