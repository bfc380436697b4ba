// SPDX-License-Identifier: GPL-2.0-only
/*
 * A fixed amount of work below DEPTH frames, timed from within, for the benchmarks.
 *
 *	toil compute STEPS DEPTH [CPUS]	user code, in a process on each of the first CPUS
 *	toil read CALLS DEPTH		short system calls
 *	toil relay SWITCHES DEPTH	two processes that pass a byte to and fro
 *	toil rest THREADS		that many sleeping threads, until it is killed
 *
 * Prints the nanoseconds taken; "rest" prints 0 once all its threads exist.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define noinline __attribute__((__noinline__, __noclone__))

struct job {
	void (*run)(const struct job *job);
	long amount;
	int from, to;
};

static noinline void compute(const struct job *job)
{
	unsigned long state = 1;

	for (long left = job->amount; left; left--) {
		state = state * 33 + left;
		asm volatile("" : "+r"(state));
	}
}

static noinline void read_blocks(const struct job *job)
{
	static char block[512];

	for (long left = job->amount; left; left--) {
		if (read(job->from, block, sizeof(block)) != sizeof(block))
			err(1, "read");
	}
}

static noinline void pass_on(const struct job *job)
{
	char token;

	for (long left = job->amount; left; left--) {
		if (read(job->from, &token, 1) != 1 || write(job->to, &token, 1) != 1)
			err(1, "relay");
	}
}

static noinline void nest(const struct job *job, int depth)
{
	if (depth)
		nest(job, depth - 1);
	else
		job->run(job);
}

static void run_in_child(const struct job *job, int depth, int cpu)
{
	pid_t pid = fork();
	cpu_set_t set;

	if (pid < 0)
		err(1, "fork");
	if (pid)
		return;
	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		err(1, "CPU %d", cpu);
	nest(job, depth);
	_exit(0);
}

/* Both on one CPU, so that each pass is a switch. */
static void relay(long switches, int depth)
{
	int a[2], b[2];

	if (pipe(a) || pipe(b) || write(a[1], "", 1) != 1)
		err(1, "pipe");
	run_in_child(&(struct job){ pass_on, switches / 2, a[0], b[1] }, depth, 0);
	run_in_child(&(struct job){ pass_on, switches / 2, b[0], a[1] }, depth, 0);
}

static void *doze(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static void rest(long threads)
{
	pthread_attr_t attr;
	pthread_t thread;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, PTHREAD_STACK_MIN);
	while (--threads > 0) {
		if (pthread_create(&thread, &attr, doze, NULL))
			errx(1, "cannot make a thread");
	}
	puts("0");
	fflush(stdout);
	doze(NULL);
}

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 2 ? argv[1] : "";
	long amount = argc > 2 ? atol(argv[2]) : 0;
	int depth = argc > 3 ? atoi(argv[3]) : 0;
	int cpus = argc > 4 ? atoi(argv[4]) : 1;
	double start = seconds();
	int status;

	if (!strcmp(mode, "compute")) {
		for (int cpu = 0; cpu < cpus; cpu++)
			run_in_child(&(struct job){ compute, amount, -1, -1 }, depth, cpu);
	} else if (!strcmp(mode, "read")) {
		run_in_child(&(struct job){ read_blocks, amount, open("/dev/zero", O_RDONLY), -1 },
			     depth, 0);
	} else if (!strcmp(mode, "relay")) {
		relay(amount, depth);
	} else if (!strcmp(mode, "rest")) {
		rest(amount);
	} else {
		errx(2, "usage: toil compute|read|relay|rest AMOUNT [DEPTH [CPUS]]");
	}

	while (wait(&status) > 0) {
		if (status)
			return 1;
	}
	printf("%.0f\n", (seconds() - start) * 1e9);
	return 0;
}
