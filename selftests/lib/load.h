/* SPDX-License-Identifier: GPL-2.0-only */
/* Things for a target to do, and the kernel's own account of them. */
#ifndef SELFTESTS_LOAD_H
#define SELFTESTS_LOAD_H

#include <pthread.h>

#include "base.h"

/* Bodies for spawn() that never return. The argument is ON_CPU(n), or NULL for any CPU. */
#define ON_CPU(cpu) ((void *)(uintptr_t)((cpu) + 1))
void load_spin(void *cpu);
void load_sleep(void *cpu);
/* 3 ms on the CPU, then 12 ms asleep. */
void load_mixed(void *cpu);
/* Two threads that hand a byte back and forth as fast as they can. */
void load_storm(void *cpu);

/* Returns the thread's ID once it runs. Its stack is small. */
pid_t thread_start(void (*fn)(void *), void *arg);
void wait_asleep(pid_t tid);
void set_name(const char *name);

/* A counting semaphore that works between processes and keeps the frame pointer. */
struct gate {
	int count;
};

void gate_wait(struct gate *gate);
void gate_post(struct gate *gate);

/* From /proc/TID/schedstat. Exact for a thread that is asleep and has kept to one CPU. */
struct sched_times {
	int64_t running, runnable;
};

struct sched_times sched_times(pid_t tid);

/* Returns false where the machine does not allow it. */
bool cpu_set_online(int cpu, bool online);

#endif
