// SPDX-License-Identifier: GPL-2.0-only
/*
 * Watches a process for some seconds in a capture of its own, and prints how long its
 * threads ran, waited for a CPU and were blocked.
 *
 *	cc libkprof_consumer.c $(pkg-config --cflags --libs kprof) -o libkprof_consumer
 *	libkprof_consumer PID SECONDS
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include <libkprof.h>

static int on_record(void *ctx, const struct kprof_record *rec)
{
	const struct kprof_thread *thread = (const void *)rec;
	double *seconds = ctx;

	if (rec->type == KPROF_RECORD_THREAD)
		for (int state = 0; state < KPROF_NR_STATES; state++)
			seconds[state < KPROF_STATE_SLEEP ? state : KPROF_STATE_SLEEP] +=
				thread->ns[state] / 1e9;
	return 0;
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	double seconds[3] = { 0 }, end;
	char name[KPROF_NAME_SIZE];
	struct kprof_target target = { .kind = KPROF_TARGET_PID };
	struct kprof_reader_options reading = {
		.size = sizeof(reading),
		.on_record = on_record,
		.ctx = seconds,
	};
	struct kprof_start_options start = {
		.size = sizeof(start),
		.name = name,
		.targets = &target,
		.nr_targets = 1,
		.flags = KPROF_CAPTURE_PRIVATE, /* it ends with this program */
	};
	struct kprof_control *control;
	struct kprof_error error;
	int more = 1;

	if (argc != 3)
		errx(2, "usage: libkprof_consumer PID SECONDS");
	target.id = strtoul(argv[1], NULL, 10);
	snprintf(name, sizeof(name), "example-%d", getpid());

	control = kprof_control_open(&error);
	start.reader = control ? kprof_reader_open(&reading, &error) : NULL;
	if (!start.reader || kprof_start(control, &start, &error))
		errx(1, "%s", error.text);

	for (end = now() + strtod(argv[2], NULL); more > 0 && now() < end;)
		more = kprof_reader_poll(start.reader, 50, &error);
	if (more > 0 && kprof_stop(control, name, false, &error))
		more = -1;
	/* The threads' totals follow the stop. */
	while (more > 0)
		more = kprof_reader_poll(start.reader, -1, &error);
	if (more < 0)
		errx(1, "%s", error.text);

	printf("running %.3f runnable %.3f blocked %.3f\n", seconds[KPROF_STATE_RUNNING],
	       seconds[KPROF_STATE_RUNNABLE], seconds[KPROF_STATE_SLEEP]);
	kprof_reader_close(start.reader);
	kprof_control_close(control);
	return 0;
}
