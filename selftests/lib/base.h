/* SPDX-License-Identifier: GPL-2.0-only */
/* Clocks, files and child processes. Throughout lib/, a helper that cannot do its job dies. */
#ifndef SELFTESTS_BASE_H
#define SELFTESTS_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#define US  1000LL
#define MS  1000000LL
#define SEC 1000000000LL

/* Prints a TAP comment and exits with the status of a failed test. */
void die(const char *fmt, ...) __attribute__((noreturn, format(printf, 1, 2)));
void note(const char *fmt, ...) __attribute__((format(printf, 1, 2)));

/* For calls that return a negative number and set errno. */
#define MUST(call) must((call), #call, __FILE__, __LINE__)
long must(long result, const char *call, const char *file, int line);

/* Dies if @cond stays false for 30 s. */
#define WAIT_UNTIL(cond)                                                                  \
	do {                                                                              \
		for (int64_t end__ = now_ns() + 30 * SEC; !(cond); sleep_ns(5 * MS))      \
			if (now_ns() > end__)                                             \
				die("%s:%d: still false: %s", __FILE__, __LINE__, #cond); \
	} while (0)

/* Tests are short-lived, so they need not free what these return. */
char *format(const char *fmt, ...) __attribute__((format(printf, 1, 2)));
void *zalloc(size_t size);
void *shared_zalloc(size_t size);
char *read_file(const char *path);

/* Returns 0 or -errno. */
int try_write_file(const char *path, const char *text);
void write_file(const char *path, const char *text);
/* The number that follows @key at the start of a line; "" gives the file's first number. */
long long file_value(const char *path, const char *key);

/* The size of a test of scale: @count, divided by $KPROF_SHRINK where the kernel is very slow. */
int shrunk(int count);

int64_t clock_ns(clockid_t clock);
int64_t now_ns(void);
/* A clock that runs only while the calling thread is off all CPUs. */
int64_t off_cpu_ns(void);
/* Keeps the frame pointer, so that a walk from inside it finds its caller. */
void sleep_ns(int64_t ns);
/* Spins until the calling thread has had @ns more of CPU time. */
void burn_ns(int64_t ns);
void spin(unsigned long loops);

void pin(pid_t tid, int cpu);
void set_policy(pid_t tid, int policy);
/* The letter in /proc/TID/stat. */
char task_state(pid_t tid);

/* Runs @fn in a child that exits when it returns, and dies with the calling thread. */
pid_t spawn(void (*fn)(void *), void *arg);
/* Returns the exit status, or 128 + the signal. */
int reap(pid_t pid);
void kill_and_reap(pid_t pid);

#endif
