// SPDX-License-Identifier: GPL-2.0-only
/*
 * Programs that do, to excess, what real ones do.
 *
 *	unkind threads N		a thread for each of N requests
 *	unkind forks N			a process for each
 *	unkind execs N			a program for each
 *	unkind reexec N			its child runs exec N times, then has a busy child
 *	unkind vmas VMAS N		N times mmap and munmap, beside that many other mappings
 *	unkind compute LIBRARIES STEPS	user code, beside that many libraries
 *	unkind serve LIBRARIES ROUNDS [mmap|flip]
 *					20 threads that serve 400 requests a second; each request
 *					may map memory, or flip a page between W and X
 *	unkind lock FILE		locks FILE, maps it as code, and computes for a while
 *
 * Libraries are files in the current directory. Prints the nanoseconds that the work took, in
 * CPU time of the program and its children, and by the clock.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define noinline __attribute__((__noinline__, __noclone__))

#define SERVERS	      20
#define REQUEST_STEPS 100000
#define ANONYMOUS     (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

static long page, rounds;
static const char *habit;
static char *jit_pages;
static long long began_cpu, began;

static long long read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static long long cpu_time(void)
{
	struct rusage children;

	getrusage(RUSAGE_CHILDREN, &children);
	return read_clock(CLOCK_PROCESS_CPUTIME_ID) +
	       (children.ru_utime.tv_sec + children.ru_stime.tv_sec) * 1000000000LL +
	       (children.ru_utime.tv_usec + children.ru_stime.tv_usec) * 1000LL;
}

static void begin(void)
{
	began_cpu = cpu_time();
	began = read_clock(CLOCK_MONOTONIC);
}

static void *map(size_t size, int prot, int flags, int fd)
{
	void *addr = mmap(NULL, size, prot, flags, fd, 0);

	if (addr == MAP_FAILED)
		err(1, "mmap");
	return addr;
}

static void protect(void *addr, int prot)
{
	if (mprotect(addr, page, prot))
		err(1, "mprotect");
}

static noinline void compute(long steps)
{
	unsigned long state = 1;

	for (; steps; steps--) {
		state = state * 33 + steps;
		asm volatile("" : "+r"(state));
	}
}

static pthread_t start_thread(void *(*body)(void *), long arg)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, body, (void *)arg))
		errx(1, "cannot make a thread");
	return thread;
}

static void *do_nothing(void *arg)
{
	return arg;
}

/* Returns in the child; the parent gets 1 once that has ended well. */
static int fork_and_wait(void)
{
	pid_t pid = fork();
	int status;

	if (pid < 0 || (pid && (waitpid(pid, &status, 0) < 0 || status)))
		errx(1, "a child failed");
	return !!pid;
}

static void run_again(const char *mode, long count)
{
	char text[24];

	snprintf(text, sizeof(text), "%ld", count);
	execl("/proc/self/exe", "unkind", mode, text, NULL);
	err(1, "exec");
}

/* As the dynamic linker does: the whole file, and then its code. */
static void load_libraries(long count)
{
	char name[32];

	for (long i = 0; i < count; i++) {
		int fd;

		snprintf(name, sizeof(name), "lib%ld.so", i);
		fd = open(name, O_RDWR | O_CREAT, 0755);
		if (fd < 0 || ftruncate(fd, 3 * page))
			err(1, "%s", name);
		protect((char *)map(3 * page, PROT_READ, MAP_PRIVATE, fd) + page,
			PROT_READ | PROT_EXEC);
		close(fd);
	}
	/* Loading is not what is measured, nor what a profiler does at the first sample after it. */
	if (count) {
		compute(30 * REQUEST_STEPS);
		usleep(300000);
	}
}

static noinline void *serve(void *arg)
{
	long id = (long)arg;

	for (long i = 0; i < rounds; i++) {
		usleep(47000 + 300 * id);
		if (!strcmp(habit, "mmap"))
			munmap(map(1 << 20, PROT_READ | PROT_WRITE, ANONYMOUS, -1), 1 << 20);
		if (!strcmp(habit, "flip"))
			protect(jit_pages + 2 * id * page,
				PROT_READ | (i % 2 ? PROT_WRITE : PROT_EXEC));
		compute(REQUEST_STEPS);
	}
	return NULL;
}

static void run_servers(long libraries)
{
	pthread_t threads[SERVERS];

	load_libraries(libraries);
	jit_pages = map(2 * SERVERS * page, PROT_READ | PROT_WRITE, ANONYMOUS, -1);
	begin();
	for (long i = 0; i < SERVERS; i++)
		threads[i] = start_thread(serve, i);
	for (long i = 0; i < SERVERS; i++)
		pthread_join(threads[i], NULL);
}

static void map_among(long vmas, long count)
{
	char *area = map((vmas + 1) * page, PROT_NONE, ANONYMOUS, -1);

	for (long i = 0; i < vmas; i += 2)
		protect(area + i * page, PROT_READ);
	begin();
	while (count--)
		munmap(map(16 * page, PROT_READ | PROT_WRITE, ANONYMOUS, -1), 16 * page);
}

static void lock_and_map(const char *path)
{
	int fd = open(path, O_RDWR);

	if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB))
		err(1, "locking %s", path);
	map(page, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd);
	while (cpu_time() < began_cpu + 50000000)
		compute(REQUEST_STEPS);
}

static noinline void after_the_execs(void)
{
	while (cpu_time() < 300000000)
		compute(REQUEST_STEPS);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 2 ? argv[1] : "";
	long count = argc > 2 ? atol(argv[2]) : 0;

	page = sysconf(_SC_PAGESIZE);
	rounds = argc > 3 ? atol(argv[3]) : 0;
	habit = argc > 4 ? argv[4] : "";
	begin();

	if (!strcmp(mode, "threads")) {
		while (count--)
			pthread_join(start_thread(do_nothing, 0), NULL);
	} else if (!strcmp(mode, "forks")) {
		while (count--)
			if (!fork_and_wait())
				_exit(0);
	} else if (!strcmp(mode, "execs")) {
		while (count--)
			if (!fork_and_wait())
				run_again("again", -1);
	} else if (!strcmp(mode, "reexec")) {
		if (!fork_and_wait())
			run_again("again", count);
	} else if (!strcmp(mode, "again")) {
		if (count > 0)
			run_again("again", count - 1);
		if (!count && !fork_and_wait())
			after_the_execs();
		return 0;
	} else if (!strcmp(mode, "vmas")) {
		map_among(count, rounds);
	} else if (!strcmp(mode, "compute")) {
		load_libraries(count);
		begin();
		compute(rounds);
	} else if (!strcmp(mode, "serve")) {
		run_servers(count);
	} else if (!strcmp(mode, "lock")) {
		lock_and_map(argv[2]);
	} else {
		errx(2, "usage: see the top of unkind.c");
	}

	printf("%lld %lld\n", cpu_time() - began_cpu, read_clock(CLOCK_MONOTONIC) - began);
	return 0;
}
