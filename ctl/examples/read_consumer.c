// SPDX-License-Identifier: GPL-2.0-only
/*
 * Prints each sample of the default capture, with nothing but read().
 *
 *	profctl start --all; read_consumer & sleep 1; profctl stop
 */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include <kprof.h>

static void print_sample(const struct kprof_sample *sample)
{
	const struct kprof_trace *trace = &sample->trace;
	/* The kernel's frames, then the user's, each leaf first. */
	const __u64 *frames = (const __u64 *)((const char *)trace + trace->data_offset);

	printf("cpu %u pid %u period %llu ip %llx\n", trace->cpu, trace->pid, sample->period,
	       trace->nr_kernel + trace->nr_user ? frames[0] : 0);
}

int main(void)
{
	static _Alignas(8) char buffer[KPROF_MAX_RECORD];
	int fd = open(KPROF_DEVICE, O_RDONLY);
	ssize_t size = -1;

	/* Each read gives whole records, and the end of the file is the end of the capture. */
	while (fd >= 0 && (size = read(fd, buffer, sizeof(buffer))) > 0) {
		for (ssize_t at = 0; at < size;) {
			const struct kprof_record *rec = (const void *)(buffer + at);

			if (rec->type == KPROF_RECORD_SAMPLE)
				print_sample((const void *)rec);
			else if (rec->type == KPROF_RECORD_LOST)
				printf("lost %llu\n", ((const struct kprof_lost *)rec)->records);
			at += rec->size;
		}
	}
	if (size < 0)
		perror(KPROF_DEVICE);
	return size < 0;
}
