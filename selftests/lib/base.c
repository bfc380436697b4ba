// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base.h"

static void comment(const char *fmt, va_list args)
{
	char *text, *line;

	if (vasprintf(&text, fmt, args) < 0)
		abort();
	for (char *rest = text; (line = strsep(&rest, "\n"));)
		if (*line)
			dprintf(STDERR_FILENO, "# %s\n", line);
	free(text);
}

void die(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	comment(fmt, args);
	va_end(args);
	_exit(1);
}

void note(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	comment(fmt, args);
	va_end(args);
}

long must(long result, const char *call, const char *file, int line)
{
	if (result < 0)
		die("%s:%d: %s: %m", file, line, call);
	return result;
}

char *format(const char *fmt, ...)
{
	va_list args;
	char *text;

	va_start(args, fmt);
	MUST(vasprintf(&text, fmt, args));
	va_end(args);
	return text;
}

void *zalloc(size_t size)
{
	void *p = calloc(1, size);

	if (!p)
		die("no memory for %zu bytes", size);
	return p;
}

void *shared_zalloc(size_t size)
{
	void *p = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (p == MAP_FAILED)
		die("no shared memory for %zu bytes", size);
	return p;
}

char *read_file(const char *path)
{
	FILE *file = fopen(path, "re");
	char *text = NULL;
	size_t size = 0;

	if (!file)
		die("%s: %m", path);
	if (getdelim(&text, &size, '\0', file) < 0) {
		free(text);
		text = zalloc(1);
	}
	fclose(file);
	return text;
}

int try_write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC), err;

	if (fd < 0)
		return -errno;
	err = write(fd, text, strlen(text)) < 0 ? -errno : 0;
	close(fd);
	return err;
}

void write_file(const char *path, const char *text)
{
	int err = try_write_file(path, text);

	if (err)
		die("writing \"%s\" to %s: %s", text, path, strerror(-err));
}

long long file_value(const char *path, const char *key)
{
	char *text = read_file(path), *rest = text, *line;
	long long value;

	while ((line = strsep(&rest, "\n"))) {
		if (strncmp(line, key, strlen(key)))
			continue;
		value = atoll(line + strlen(key));
		free(text);
		return value;
	}
	die("%s has no \"%s\"", path, key);
}

int shrunk(int count)
{
	static int divisor;

	if (!divisor)
		divisor = atoi(getenv("KPROF_SHRINK") ?: "") ?: 1;
	return count / divisor;
}

int64_t clock_ns(clockid_t clock)
{
	struct timespec ts;

	MUST(clock_gettime(clock, &ts));
	return ts.tv_sec * SEC + ts.tv_nsec;
}

int64_t now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

int64_t off_cpu_ns(void)
{
	/* First, because reading it invites preemption. */
	int64_t cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	return now_ns() - cpu;
}

void sleep_ns(int64_t ns)
{
	struct timespec ts = { ns / SEC, ns % SEC };

	/* Unlike the C library's nanosleep(), its syscall() leaves the frame pointer alone. */
	while (syscall(SYS_nanosleep, &ts, &ts) && errno == EINTR)
		;
}

__attribute__((noipa)) void spin(unsigned long loops)
{
	/* In memory, so that even this leaf has a frame. */
	volatile unsigned long *left = __builtin_alloca(sizeof(*left));

	for (*left = loops; *left; --*left)
		;
}

void burn_ns(int64_t ns)
{
	int64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + ns;

	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end)
		spin(50000);
}

void pin(pid_t tid, int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	MUST(sched_setaffinity(tid, sizeof(set), &set));
}

void set_policy(pid_t tid, int policy)
{
	struct sched_param param = { .sched_priority = policy == SCHED_FIFO };

	MUST(sched_setscheduler(tid, policy, &param));
}

char task_state(pid_t tid)
{
	char *path = format("/proc/%d/task/%d/stat", tid, tid), *text = read_file(path);
	char state = *text ? strrchr(text, ')')[2] : 'X';

	free(text);
	free(path);
	return state;
}

pid_t spawn(void (*fn)(void *), void *arg)
{
	pid_t pid = MUST(fork());

	if (pid)
		return pid;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	fn(arg);
	_exit(0);
}

int reap(pid_t pid)
{
	int status;

	MUST(TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)));
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void kill_and_reap(pid_t pid)
{
	MUST(kill(pid, SIGKILL));
	reap(pid);
}
