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
		FOR_MS(ms)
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
