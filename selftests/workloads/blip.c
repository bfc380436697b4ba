// SPDX-License-Identifier: GPL-2.0-only
/* Lives for a moment. churn_test makes distinct programs of it, by rewriting the zeroes. */
#include <unistd.h>

static __attribute__((noipa)) int in_blip00000000(void)
{
	return usleep(2000);
}

int main(void)
{
	return in_blip00000000();
}
