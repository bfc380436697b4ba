// SPDX-License-Identifier: GPL-2.0-only
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "load.h"

static void settle(void *cpu)
{
	if (cpu)
		pin(0, (uintptr_t)cpu - 1);
}

void load_spin(void *cpu)
{
	for (settle(cpu);;)
		spin(1000000);
}

void load_sleep(void *cpu)
{
	for (settle(cpu);;)
		sleep_ns(3600 * SEC);
}

void load_mixed(void *cpu)
{
	for (settle(cpu);;) {
		burn_ns(3 * MS);
		sleep_ns(12 * MS);
	}
}

static void bounce(void *arg)
{
	struct gate **gates = arg;

	for (;;) {
		gate_post(gates[0]);
		gate_wait(gates[1]);
	}
}

void load_storm(void *cpu)
{
	struct gate ping = {}, pong = {};

	settle(cpu);
	thread_start(bounce, (struct gate *[]){ &ping, &pong });
	for (;;) {
		gate_wait(&ping);
		gate_post(&pong);
	}
}

struct launch {
	void (*fn)(void *arg);
	void *arg;
	pid_t tid;
	struct gate started;
};

static void *thread_main(void *arg)
{
	struct launch *launch = arg;

	launch->tid = gettid();
	gate_post(&launch->started);
	launch->fn(launch->arg);
	return NULL;
}

pid_t thread_start(void (*fn)(void *), void *arg)
{
	struct launch *launch = zalloc(sizeof(*launch));
	pthread_attr_t attr;
	pthread_t thread;
	int err;

	launch->fn = fn;
	launch->arg = arg;
	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, 512 << 10);
	pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);
	err = pthread_create(&thread, &attr, thread_main, launch);
	if (err)
		die("starting a thread: %s", strerror(err));
	pthread_attr_destroy(&attr);
	gate_wait(&launch->started);
	return launch->tid;
}

static bool is_asleep(pid_t tid)
{
	char *path = format("/proc/%d/task/%d/syscall", tid, tid), *text = read_file(path);
	/* Unlike the state in stat, this waits until the thread is off its CPU. */
	bool asleep = strncmp(text, "running", 7);

	free(text);
	free(path);
	return asleep && task_state(tid) == 'S';
}

void wait_asleep(pid_t tid)
{
	WAIT_UNTIL(is_asleep(tid));
}

void set_name(const char *name)
{
	MUST(prctl(PR_SET_NAME, name));
}

void gate_wait(struct gate *gate)
{
	for (;;) {
		int count = __atomic_load_n(&gate->count, __ATOMIC_RELAXED);

		if (!count)
			syscall(SYS_futex, &gate->count, FUTEX_WAIT, 0, NULL);
		else if (__sync_bool_compare_and_swap(&gate->count, count, count - 1))
			return;
	}
}

void gate_post(struct gate *gate)
{
	__sync_fetch_and_add(&gate->count, 1);
	syscall(SYS_futex, &gate->count, FUTEX_WAKE, 1);
}

struct sched_times sched_times(pid_t tid)
{
	const char *text = read_file(format("/proc/%d/task/%d/schedstat", tid, tid));
	struct sched_times times;

	if (sscanf(text, "%ld %ld", &times.running, &times.runnable) != 2)
		die("the schedstat of %d is \"%s\"", tid, text);
	return times;
}

bool cpu_set_online(int cpu, bool online)
{
	return !try_write_file(format("/sys/devices/system/cpu/cpu%d/online", cpu),
			       online ? "1" : "0");
}
