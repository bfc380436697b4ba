// SPDX-License-Identifier: GPL-2.0-only
/* A hot static function that follows an unused export. -Dhot=NAME renames it. */
#include "burn.h"

int unused_export(void)
{
	return 1;
}

static KEPT void hot(void)
{
	count_to(ROUND);
}

void enter(long ms)
{
	for (struct budget time = budget_of(ms); has_time(&time);)
		hot();
}
