// SPDX-License-Identifier: GPL-2.0-only
/*
 * tricky MS MODE...
 *
 * Spends that much CPU time on each kind of stack that tables and frame pointers do not describe.
 * The function in_MODE is on each such stack.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "burn.h"
#include "tricky_x86.h"

#define STACK_SIZE (256 << 10)
#define HUGE_FRAME 120000

static long ms;

static KEPT void work(void)
{
	for (struct budget budget = budget_of(ms); has_time(&budget);)
		count_to(ROUND);
}

static KEPT int order(const void *a, const void *b)
{
	count_to(100);
	return *(const int *)a - *(const int *)b;
}

static KEPT void *in_library(void *unused)
{
	int numbers[500];
	char text[64];

	for (struct budget budget = budget_of(ms); has_time(&budget);) {
		for (int i = 0; i < 500; i++) {
			snprintf(text, sizeof(text), "%d %s %g", i * 7919 % 503, "and", i / 7.0);
			numbers[i] = strtol(text, NULL, 10);
			free(strdup(text));
		}
		qsort(numbers, 500, sizeof(*numbers), order);
	}
	return NULL;
}

static KEPT void library(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, in_library, NULL);
	usleep(2000 * ms);
	pthread_join(thread, NULL);
}

static KEPT void in_handler(int signal)
{
	work();
}

static KEPT void altstack(void)
{
	stack_t stack = { .ss_sp = malloc(STACK_SIZE), .ss_size = STACK_SIZE };
	struct sigaction action = { .sa_handler = in_handler, .sa_flags = SA_ONSTACK };

	sigaltstack(&stack, NULL);
	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
}

static KEPT void in_huge(void (*next)(void))
{
	char state[HUGE_FRAME];

	memset(state, 1, sizeof(state));
	__asm__ __volatile__("" : : "r"(state) : "memory");
	next();
}

static KEPT void huge(void)
{
	in_huge(work);
}

/* What lies between two such frames is in no part of the copy. */
static KEPT void twice(void)
{
	in_huge(huge);
}

#ifdef __GLIBC__
static KEPT void in_context(void)
{
	work();
}

static KEPT void context(void)
{
	ucontext_t home, fiber;

	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = malloc(STACK_SIZE), .ss_size = STACK_SIZE };
	fiber.uc_link = &home;
	makecontext(&fiber, in_context, 0);
	swapcontext(&home, &fiber);
}
#endif

#ifdef __x86_64__
static KEPT void in_assembly(void)
{
	static void (*const routines[])(long rounds) = { asm_plain, asm_pushes, asm_aligns,
							 asm_red_zone, asm_misleads };

	for (size_t i = 0; i < sizeof(routines) / sizeof(*routines); i++)
		for (struct budget budget = budget_of(ms); has_time(&budget);)
			routines[i](ROUND);
	asm_calls(work);
}

static KEPT void in_opaque(void)
{
	for (struct budget budget = budget_of(ms); has_time(&budget);)
		asm_opaque(ROUND, 64);
}

static KEPT void builtin(void)
{
	asm_builtin(work, NULL);
}

static KEPT void littered(void)
{
	asm_builtin(work, work);
}

static KEPT void in_fiber(void)
{
	work();
	fiber_leave();
}

static KEPT void fibers(void)
{
	char *top = (char *)calloc(1, STACK_SIZE) + STACK_SIZE - 64;

	fiber_enter(in_fiber, top, fiber_finish);
	fiber_enter(in_fiber, top, NULL);
}

static void *generate(const char *start, const char *end)
{
	void *code = mmap(NULL, end - start, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return memcpy(code, start, end - start);
}

static KEPT void in_stub(void)
{
	((void (*)(void (*)(void)))generate(stub_code, stub_end))(work);
}

static KEPT void in_frameless(void)
{
	void (*spin)(long rounds);

	spin = generate(frameless_code, frameless_end);
	for (struct budget budget = budget_of(ms); has_time(&budget);)
		spin(ROUND);
}

/* A call through a pointer might have led to the generated code, and this one cannot. */
static KEPT void frameless(void)
{
	in_frameless();
}

static KEPT void process(void)
{
	char *top = (char *)calloc(1, STACK_SIZE) + STACK_SIZE - 64;
	void (*run)(long rounds, void *top);

	run = generate(process_code, process_end);
	for (struct budget budget = budget_of(ms); has_time(&budget);)
		run(ROUND, top);
}
#endif

static const struct {
	const char *name;
	void (*run)(void);
} modes[] = {
	{ "library", library },	     { "altstack", altstack },	 { "huge", huge },
	{ "twice", twice },
#ifdef __GLIBC__
	{ "context", context },
#endif
#ifdef __x86_64__
	{ "assembly", in_assembly }, { "opaque", in_opaque },	 { "fibers", fibers },
	{ "stub", in_stub },	     { "process", process },	 { "builtin", builtin },
	{ "littered", littered },    { "frameless", frameless },
#endif
};

static KEPT void run(const char *name)
{
	for (size_t i = 0; i < sizeof(modes) / sizeof(*modes); i++)
		if (!strcmp(name, modes[i].name))
			modes[i].run();
}

int main(int argc, char **argv)
{
	ms = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	for (int i = 2; i < argc; i++)
		run(argv[i]);
	return 0;
}
