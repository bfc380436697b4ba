// SPDX-License-Identifier: GPL-2.0-only
/*
 * chain MODE MS [ARGUMENT...]: spends MS milliseconds below main, outer and middle.
 * -Dinner=NAME makes a build that differs in that one name.
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <unistd.h>

#include "burn.h"

#define JIT_BASE   0x10000000UL
#define JIT_STRIDE 0x1000
#define JIT_COPIES 4

static long ms;
static char **arguments;

/* A leaf, which compilers give no frame. */
static KEPT void inner(void)
{
	count_to(ROUND);
}

static KEPT void spin(void)
{
	for (struct budget time = budget_of(ms); has_time(&time);)
		inner();
}

/* Each of these waits in a different way inside libc, for a share of the time. */
static KEPT void block(void)
{
	struct timespec share = { 0, ms * 1000000 / 6 }, until;
	pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	pthread_cond_t never = PTHREAD_COND_INITIALIZER;
	sem_t empty;

	nanosleep(&share, NULL);
	usleep(share.tv_nsec / 1000);
	poll(NULL, 0, ms / 6);
	select(0, NULL, NULL, NULL, &(struct timeval){ 0, share.tv_nsec / 1000 });
	sem_init(&empty, 0, 0);
	pthread_mutex_lock(&mutex);
	for (int i = 0; i < 2; i++) {
		clock_gettime(CLOCK_REALTIME, &until);
		until.tv_sec += (until.tv_nsec + share.tv_nsec) / 1000000000;
		until.tv_nsec = (until.tv_nsec + share.tv_nsec) % 1000000000;
		if (i)
			pthread_cond_timedwait(&never, &mutex, &until);
		else
			sem_timedwait(&empty, &until);
	}
}

static KEPT void recurse(long depth)
{
	if (depth > 1)
		recurse(depth - 1);
	else
		spin();
	__asm__ __volatile__("");
}

static KEPT void deep(void)
{
	recurse(atol(arguments[0]));
}

static KEPT void clocks(void)
{
	struct timespec now;

	for (struct budget time = budget_of(ms); has_time(&time);)
		for (int i = 0; i < 1000; i++)
			clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

static KEPT void stubs(void)
{
	for (struct budget time = budget_of(ms); has_time(&time);)
		for (int i = 0; i < 10000; i++)
			rand_r(&(unsigned int){ 1 });
}

static KEPT void handler(int signal)
{
	spin();
}

/* With an argument, on a signal stack. */
static KEPT void signalled(void)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_ONSTACK };
	static char stack[1 << 16];

	if (arguments[0])
		sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
}

static KEPT void *routine(void *unused)
{
	spin();
	return NULL;
}

static KEPT void threaded(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, routine, NULL);
	pthread_join(thread, NULL);
}

static KEPT void spawns(void)
{
	pthread_t thread;

	for (struct budget time = budget_of(ms); has_time(&time);) {
		pthread_create(&thread, NULL, (void *(*)(void *))(void *)getpid, NULL);
		pthread_join(thread, NULL);
	}
}

static inline INLINED void folded_leaf(void)
{
	count_to(ROUND);
}

static KEPT void inlines(void)
{
	for (struct budget time = budget_of(ms); has_time(&time);)
		folded_leaf();
}

static KEPT void execs(void)
{
	spin();
	execv(arguments[0], arguments);
	err(1, "%s", arguments[0]);
}

static KEPT void chroots(void)
{
	if (chroot(arguments[0]))
		err(1, "%s", arguments[0]);
	spin();
}

/* Says that it runs, and waits for a byte before it spins. */
static KEPT void waits(void)
{
	puts("running");
	fflush(stdout);
	if (read(STDIN_FILENO, &(char){ 0 }, 1) == 1)
		spin();
}

static KEPT __attribute__((section("template"))) void *jit_template(void)
{
	count_to(ROUND);
	return __builtin_frame_address(0);
}

static void copy_map(const char *from)
{
	FILE *in = fopen(from, "r"), *out;
	char path[32];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	out = fopen(path, "a");
	if (!in || !out)
		err(1, "%s to %s", from, path);
	for (int c; (c = getc(in)) != EOF;)
		putc(c, out);
	fclose(in);
	fclose(out);
}

/* Runs copies of a function in anonymous memory, after adding each argument to its perf map. */
static KEPT void jit(void)
{
	char *code = mmap((void *)JIT_BASE, JIT_COPIES * JIT_STRIDE,
			  PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

	if (code == MAP_FAILED)
		err(1, "mmap");
	for (int i = 0; i < JIT_COPIES; i++)
		memcpy(code + i * JIT_STRIDE, jit_template, 128);
	__builtin___clear_cache(code, code + JIT_COPIES * JIT_STRIDE);
	do {
		if (*arguments)
			copy_map(*arguments++);
		for (struct budget time = budget_of(ms); has_time(&time);)
			for (int i = 0; i < JIT_COPIES; i++)
				((void (*)(void))(code + i * JIT_STRIDE))();
	} while (*arguments);
}

#ifndef STATIC
static inline INLINED void *use_library(const char *path, long duration)
{
	void *library = dlopen(path, RTLD_NOW);
	void (*enter)(long ms) = library ? dlsym(library, "enter") : NULL;

	if (!enter)
		errx(1, "%s", dlerror());
	enter(duration);
	dlclose(library);
	return enter;
}

static KEPT void *use_first(long duration)
{
	return use_library(arguments[0], duration);
}

static KEPT void *use_second(long duration)
{
	return use_library(arguments[1], duration);
}

static KEPT void library(void)
{
	use_first(ms);
}

static void *churn(void *unused)
{
	for (;;)
		munmap(mmap((void *)JIT_BASE, 1 << 16, PROT_READ | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
		       1 << 16);
	return NULL;
}

/* Two libraries take turns, while another thread keeps mmap_lock busy. */
static KEPT void swaps(void)
{
	long shared = 0;
	pthread_t thread;

	pthread_create(&thread, NULL, churn, NULL);
	for (struct budget time = budget_of(ms); has_time(&time);)
		shared += use_first(3) == use_second(3);
	printf("%ld turns at one address\n", shared);
}
#endif

#define MODE(function)              \
	{                           \
#function, function \
	}

static const struct {
	const char *name;
	void (*run)(void);
} modes[] = {
	MODE(spin),	 MODE(block),	 MODE(deep),   MODE(clocks),  MODE(stubs),
	MODE(signalled), MODE(inlines),	 MODE(execs),  MODE(chroots), MODE(waits),
	MODE(jit),	 MODE(threaded), MODE(spawns),
#ifndef STATIC
	MODE(library),	 MODE(swaps),
#endif
};

static KEPT void middle(void (*run)(void))
{
	run();
}

static KEPT void outer(void (*run)(void))
{
	middle(run);
}

int main(int argc, char **argv)
{
	take_name();
	for (size_t i = 0; argc > 2 && i < sizeof(modes) / sizeof(*modes); i++) {
		if (strcmp(argv[1], modes[i].name))
			continue;
		ms = atol(argv[2]);
		arguments = argv + 3;
		outer(modes[i].run);
		return 0;
	}
	errx(2, "usage: chain MODE MS [ARGUMENT...]");
}
