// SPDX-License-Identifier: GPL-2.0-only
/* Work that belongs to no process: interrupts on an idle CPU, and kernel threads. */
#include <net/if.h>
#include <netinet/in.h>
#include <sys/mount.h>
#include <sys/resource.h>

#include "lib/harness.h"

#define RPS "/sys/class/net/lo/queues/rx-0/rps_cpus"

/* Sends from CPU 0, over a loopback device of its own whose packets CPU 1 receives. */
static void flood(void *unused)
{
	struct sockaddr_in addr = { AF_INET, htons(9), { htonl(INADDR_LOOPBACK) } };
	struct ifreq up = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	static const char packet[1000];
	int fd;

	pin(0, 0);
	MUST(unshare(CLONE_NEWNET | CLONE_NEWNS));
	MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	MUST(mount("sysfs", "/sys", "sysfs", 0, NULL));
	write_file(RPS, "2");
	fd = MUST(socket(AF_INET, SOCK_DGRAM, 0));
	MUST(ioctl(fd, SIOCSIFFLAGS, &up));
	MUST(bind(fd, (struct sockaddr *)&addr, sizeof(addr)));
	for (;;)
		sendto(fd, packet, sizeof(packet), 0, (struct sockaddr *)&addr, sizeof(addr));
}

static int receive_samples(struct stream *s)
{
	int count = 0;

	stream_read_for(s, 100 * MS);
	for_each_record(s, SAMPLE, sample, sample)
		count += !sample->trace.pid && sample->trace.cpu == 1 &&
			 trace_in_kernel(s, &sample->trace, "net_rx_action");
	return count;
}

CASE(receive_work_on_an_idle_cpu_is_visible)
{
	struct stream *s;

	if (access(RPS, F_OK))
		SKIP(return, "the kernel has no receive packet steering");
	pin(0, 0);
	spawn(flood, NULL);
	s = stream_start(A_FLAG(ALL), A_CLOCK(1000), A_STR(CPUS, "1"));
	WAIT_UNTIL(receive_samples(s) >= 20);
	stream_finish(s);

	for_each_record(s, SAMPLE, sample, sample)
		ASSERT_TRUE(sample->trace.pid || sample->trace.stack_flags & KPROF_STACK_IN_IRQ);
	stream_save(s, "f");
	EXPECT_LT(0, folded_ns(report_folded("f"), ";net_rx_action;"));
}

/* Each write has a kernel worker run on each CPU. */
static void employ_workers(void *unused)
{
	for (;;)
		write_file("/proc/sys/vm/stat_refresh", "1");
}

struct ticks {
	double user, busy;
};

static struct ticks read_ticks(void)
{
	struct ticks sum = {};

	for (int cpu = 0; cpu < 2; cpu++) {
		const char *line = strstr(read_file("/proc/stat"), format("\ncpu%d ", cpu));
		double user, nice, system, irq, softirq;

		if (sscanf(line, "%*s %lf %lf %lf %*f %*f %lf %lf", &user, &nice, &system, &irq,
			   &softirq) != 5)
			die("/proc/stat has %.80s", line);
		sum.user += user + nice;
		sum.busy += user + nice + system + irq + softirq;
	}
	return sum;
}

/* /proc/stat is itself sampled, at each tick: 10 points are 5 deviations of 1,000 ticks and ours. */
CASE(user_only_samples_and_kernel_threads_agree_with_proc_stat)
{
	double running = 0, in_kthreads = 0, in_user = 0, window;
	struct ticks before, after;
	struct stream *s;

	for (int cpu = 0; cpu < 2; cpu++) {
		pin(0, cpu);
		setpriority(PRIO_PROCESS, spawn(load_spin, NULL), 5);
		spawn(employ_workers, NULL);
	}
	s = stream_start(A_FLAG(ALL), A_STR(CPUS, "0-1"), A_U32(FLAGS, KPROF_CAPTURE_NO_OFF_CPU),
			 A_EVENT(PERF_TYPE_SOFTWARE, KPROF_EVENT_FREQ | KPROF_EVENT_NO_KERNEL,
				 PERF_COUNT_SW_CPU_CLOCK, 1000));
	before = read_ticks();
	do
		stream_read_for(s, 500 * MS);
	while ((after = read_ticks()).busy - before.busy < 400);
	stream_finish(s);

	for_each_record(s, THREAD, thread, thread) {
		running += thread->ns[KPROF_STATE_RUNNING];
		if (stream_task(s, thread->task)->rec.flags & KPROF_TASK_KERNEL)
			in_kthreads += thread->ns[KPROF_STATE_RUNNING];
	}
	for_each_record(s, SAMPLE, sample, sample) {
		ASSERT_FALSE(sample->trace.stack_flags & KPROF_STACK_IN_KERNEL);
		in_user += sample->period;
	}
	window = s->checkpoint->time - s->header->start;
	EXPECT_NEAR(2 * window, running, window / 50);
	EXPECT_LT(0, in_kthreads);
	EXPECT_NEAR(100 * (after.user - before.user) / (after.busy - before.busy),
		    100 * in_user / running, 10);
}

CASES_MAIN
