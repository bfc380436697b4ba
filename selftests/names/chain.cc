// SPDX-License-Identifier: GPL-2.0-only
#include <cstdlib>

#include "burn.h"

namespace shop
{
template <typename T> struct Queue {
	KEPT void inner(T limit)
	{
		count_to(limit);
	}

	KEPT void operator()(long ms)
	{
		for (struct budget time = budget_of(ms); has_time(&time);)
			inner(ROUND);
	}
};

KEPT void outer(long ms)
{
	Queue<int>()(ms);
}
}

int main(int argc, char **argv)
{
	shop::outer(atol(argv[argc - 1]));
}
