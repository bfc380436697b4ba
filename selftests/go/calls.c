// SPDX-License-Identifier: GPL-2.0-only
/* The C half of cgo.go. */
#include <pthread.h>

#include "_cgo_export.h"

#define CALLED __attribute__((noipa))

static __thread volatile unsigned long count;

static CALLED void c_leaf(void)
{
	for (int i = 0; i < 20000; i++)
		count++;
}

static CALLED int c_calls_go(void)
{
	return backInGo() + !++count;
}

/* As optimised C does, it uses the frame pointer's register for data. */
static CALLED void c_spoils(void)
{
#ifdef __x86_64__
	asm volatile("mov $1, %%ebp" : : : "rbp");
#endif
	c_leaf();
	c_calls_go();
	count++;
}

void c_outer(int spoils)
{
	if (spoils) {
		c_spoils();
	} else {
		c_leaf();
		c_calls_go();
	}
	count++;
}

static void *c_routine(void *arg)
{
	while (c_calls_go())
		;
	return arg;
}

void c_start_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, c_routine, NULL);
	pthread_join(thread, NULL);
}
