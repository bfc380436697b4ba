// SPDX-License-Identifier: GPL-2.0-only
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "util/clock.h"
#include "util/file.h"

static pthread_once_t offsets_read = PTHREAD_ONCE_INIT;
static int64_t monotonic_offset, boottime_offset;

/* From a line "CLOCK SECONDS NANOSECONDS", in which only the seconds can be negative. */
static int64_t offset_of(const char *text, const char *clock)
{
	const char *line = strstr(text, clock);
	int64_t seconds;
	char *rest;

	if (!line)
		return 0;
	seconds = strtoll(line + strlen(clock), &rest, 10);
	return seconds * (int64_t)NSEC_PER_SEC + strtoll(rest, NULL, 10);
}

static void read_offsets(void)
{
	struct stat own, children;
	char text[256];

	/* The file describes our children's namespace. Older kernels do not enter it on exec. */
	if (stat("/proc/self/ns/time", &own) ||
	    stat("/proc/self/ns/time_for_children", &children) || own.st_ino != children.st_ino ||
	    file_read(text, sizeof(text), "/proc/self/timens_offsets"))
		return;
	monotonic_offset = offset_of(text, "monotonic");
	boottime_offset = offset_of(text, "boottime");
}

uint64_t host_now_ns(void)
{
	pthread_once(&offsets_read, read_offsets);
	return now_ns() - monotonic_offset;
}

uint64_t local_time_of(uint64_t host_time)
{
	pthread_once(&offsets_read, read_offsets);
	return host_time + monotonic_offset;
}

uint64_t host_boottime_ns(void)
{
	struct timespec now;

	pthread_once(&offsets_read, read_offsets);
	clock_gettime(CLOCK_BOOTTIME, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec - boottime_offset;
}
