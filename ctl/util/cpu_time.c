// SPDX-License-Identifier: GPL-2.0-only
#include <pthread.h>
#include <sys/mman.h>

#include "util/cpu_time.h"
#include "util/log.h"

static _Atomic uint64_t *sum;
static uint64_t added;

/* A child's clock starts at 0. */
static void forget_added(void)
{
	added = 0;
}

void cpu_time_init(void)
{
	if (sum)
		return;
	sum = mmap(NULL, sizeof(*sum), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (sum == MAP_FAILED)
		die("out of memory");
	pthread_atfork(NULL, NULL, forget_added);
}

void cpu_time_add(void)
{
	struct timespec used;
	uint64_t ns;

	if (!sum || clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used))
		return;
	ns = used.tv_sec * NSEC_PER_SEC + used.tv_nsec;
	*sum += ns - added;
	added = ns;
}

uint64_t cpu_time_sum(void)
{
	cpu_time_add();
	return sum ? *sum : 0;
}
