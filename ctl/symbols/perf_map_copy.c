// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbols/kernel.h"
#include "symbols/locate.h"
#include "symbols/perf_map_copy.h"

#define STAT_START_FIELD 22
/* Process and file times both come from coarse clocks. */
#define SLACK_NS (20 * NSEC_PER_MSEC)

/* When the process that has this ID now was born, or 0. */
static uint64_t process_born(uint32_t pid)
{
	char text[1024], *field = NULL;
	uint64_t born;
	FILE *file;

	snprintf(text, sizeof(text), "/proc/%u/stat", pid);
	file = fopen(text, "re");
	if (!file)
		return 0;
	text[fread(text, 1, sizeof(text) - 1, file)] = 0;
	fclose(file);
	field = strrchr(text, ')');
	for (int i = 2; field && i < STAT_START_FIELD; i++)
		field = strchr(field + 1, ' ');
	if (!field)
		return 0;
	born = strtoull(field, NULL, 10) * (NSEC_PER_SEC / sysconf(_SC_CLK_TCK));
	return born - MIN(kernel_suspended_ns(), born - 1);
}

static bool is_same_file(const char *path, int dir, const char *other)
{
	struct stat a, b;

	return !stat(path, &a) && !fstatat(dir, other, &b, AT_EMPTY_PATH) && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

static int open_dir(const struct kprof_task *task, struct perf_map_reply *reply)
{
	uint64_t born = process_born(task->pid);
	char namespace[32];
	int dir = -1;

	if (born > task->born + SLACK_NS)
		return -1; /* another process has the ID, and the name of the map with it */
	if (born) {
		reply->born = reply->born ?: born;
		dir = locate_in_root(task->pid, "/tmp");
	}
	if (dir < 0)
		return task->ns_pid == task->pid ? open("/tmp", O_PATH | O_CLOEXEC | O_DIRECTORY) :
						   -1;
	snprintf(namespace, sizeof(namespace), "/proc/%u/ns/mnt", task->pid);
	reply->is_dir = !is_same_file("/proc/self/ns/mnt", AT_FDCWD, namespace) &&
			(task->ns_pid != task->pid || !is_same_file("/tmp", dir, ""));
	return dir;
}

/* Not one that another user planted, nor one that an earlier process left. */
static bool is_its_map(const struct perf_map_request *request, uint64_t born, const struct stat *st)
{
	/* Some file systems keep whole seconds. */
	uint64_t written = st->st_mtim.tv_sec * NSEC_PER_SEC + (st->st_mtim.tv_nsec ?: 999999999);

	return (!st->st_uid || st->st_uid == request->task.uid) &&
	       written + SLACK_NS >= born + request->realtime_offset;
}

static void copy_map(struct helper_call *call)
{
	const struct perf_map_request *request = call->request;
	struct perf_map_reply reply = { .born = request->born };
	char name[32];
	struct stat st;
	int fd = -1;

	if (call->fd < 0)
		call->fd = open_dir(&request->task, &reply);
	snprintf(name, sizeof(name), "perf-%u.map", request->task.ns_pid);
	if (reply.is_dir)
		call->reply_fd = dup(call->fd);
	else if (call->fd >= 0)
		fd = locate_reopen(openat(call->fd, name, O_PATH | O_CLOEXEC | O_NOFOLLOW));
	if (fd >= 0) {
		if (!fstat(fd, &st) && is_its_map(request, reply.born, &st))
			call->reply_fd = perf_map_copy(&request->cursor, fd, &reply.stamp);
		close(fd);
	}
	array_append(&call->reply, &reply, sizeof(reply));
}

struct helper_job *perf_map_submit(struct helpers *pool, const struct perf_map_request *request,
				   int dir)
{
	return helper_submit(pool,
			     &(struct helper_request){
				     .run = copy_map,
				     .data = request,
				     .size = sizeof(*request),
				     /* The processes of one cgroup are likely to share a /tmp. */
				     .group = request->task.cgroup,
				     .fd = dir,
			     });
}
