// SPDX-License-Identifier: GPL-2.0-only
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/personality.h>
#include <unistd.h>

#include "symbols/jit_copy.h"
#include "symbols/locate.h"
#include "symbols/process.h"
#include "util/clock.h"
#include "util/file.h"

/* Process and file times both come from coarse clocks. */
#define SLACK_NS (20 * NSEC_PER_MSEC)
/* On x86-64 and arm64, what mmap() places at random is above this. */
#define RANDOM_AREA 0x700000000000
/* A watcher looks at most this often. */
#define WATCH_PAUSE_US 4000

static bool is_same_file(const char *path, int dir, const char *other)
{
	struct stat a, b;

	return !stat(path, &a) && !fstatat(dir, other, &b, AT_EMPTY_PATH) && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

static int open_dir(const struct kprof_task *task, struct jit_reply *reply)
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
	reply->is_handle = !is_same_file("/proc/self/ns/mnt", AT_FDCWD, namespace) &&
			   (task->ns_pid != task->pid || !is_same_file("/tmp", dir, ""));
	return dir;
}

static bool has_open(uint32_t pid, const struct stat *map)
{
	struct dirent *entry;
	bool found = false;
	char path[PATH_MAX];
	struct stat st;
	DIR *fds;

	snprintf(path, sizeof(path), "/proc/%u/fd", pid);
	fds = opendir(path);
	while (fds && !found && (entry = readdir(fds))) {
		ssize_t size = readlinkat(dirfd(fds), entry->d_name, path, sizeof(path));

		/* Its other files may be on a file system that hangs. */
		found = size > 0 && memmem(path, size, "/perf-", 6) &&
			!fstatat(dirfd(fds), entry->d_name, &st, 0) && st.st_dev == map->st_dev &&
			st.st_ino == map->st_ino;
		helper_progress();
	}
	if (fds)
		closedir(fds);
	return found;
}

/* Then an earlier process's map would not hold this one's addresses, and could name nothing. */
static bool lists_random_addresses(uint32_t pid, int fd)
{
	char text[32] = "";

	return pread(fd, text, sizeof(text) - 1, 0) > 0 && strtoull(text, NULL, 16) > RANDOM_AREA &&
	       !file_read(text, sizeof(text), "/proc/sys/kernel/randomize_va_space") &&
	       *text != '0' && !file_read(text, sizeof(text), "/proc/%u/personality", pid) &&
	       !(strtoul(text, NULL, 16) & ADDR_NO_RANDOMIZE);
}

/* Whether an earlier process left it. Its time alone misleads once the wall clock has been set. */
static bool is_stale(const struct jit_request *request, uint64_t born, int fd,
		     const struct stat *st)
{
	/* Some file systems keep whole seconds. */
	uint64_t written = st->st_mtim.tv_sec * NSEC_PER_SEC + (st->st_mtim.tv_nsec ?: 999999999);
	int64_t offset = MIN(request->realtime_offset, jit_realtime_offset());

	if (written + SLACK_NS >= born + offset || request->cursor.look.ino == st->st_ino)
		return false;
	/* A time that was set by hand is taken at its word. */
	return memcmp(&st->st_mtim, &st->st_ctim, sizeof(st->st_mtim)) ||
	       !(has_open(request->task.pid, st) || lists_random_addresses(request->task.pid, fd));
}

/* Closes the O_PATH descriptor. */
static enum jit_state copy_file(struct helper_call *call, int path_fd, struct jit_reply *reply)
{
	const struct jit_request *request = call->request;
	enum jit_state state = JIT_FILE_READ;
	char link[32];
	struct stat st;
	int fd = -1;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);
	if (fstat(path_fd, &st) || !S_ISREG(st.st_mode))
		state = JIT_FILE_IRREGULAR;
	else if (!*request->path && st.st_uid && st.st_uid != request->task.uid)
		state = JIT_FILE_FOREIGN;
	else if (st.st_size || request->cursor.look.size)
		fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	else
		fd = -2; /* files of /proc, which a read may change, are empty too */
	close(path_fd);
	if (fd < 0)
		return state == JIT_FILE_READ && fd == -1 ? JIT_FILE_UNREADABLE : state;
	/* Only root and the owner may. Its atime may have to tell when it was made. */
	fcntl(fd, F_SETFL, O_NOATIME | O_NONBLOCK);
	if (!*request->path && is_stale(request, reply->born, fd, &st))
		state = JIT_FILE_STALE;
	else
		call->reply_fd = jit_file_copy(&request->cursor, fd, &reply->change);
	/* A runtime that keeps its map open appends to it. */
	if (!*request->path && reply->change.was_reopened && has_open(request->task.pid, &st))
		reply->change.was_reopened = false;
	close(fd);
	return state;
}

static int find_map(struct helper_call *call, struct jit_reply *reply)
{
	const struct jit_request *request = call->request;
	char name[32];
	int fd;

	if (call->fd < 0)
		call->fd = open_dir(&request->task, reply);
	if (call->fd < 0 || reply->is_handle)
		return -1;
	snprintf(name, sizeof(name), "perf-%u.map", request->task.ns_pid);
	fd = openat(call->fd, name, O_PATH | O_CLOEXEC | O_NOFOLLOW);
	reply->state = errno == ENOENT ? JIT_FILE_ABSENT : JIT_FILE_UNREADABLE;
	return fd;
}

static int keep_if_inode(int fd, uint64_t ino)
{
	struct stat st;

	if (fd < 0 || (!fstat(fd, &st) && st.st_ino == ino))
		return fd;
	close(fd);
	return -1;
}

static int64_t clock_offset_of(uint32_t pid)
{
	char text[256], *rest;
	int64_t seconds;

	if (file_read(text, sizeof(text), "/proc/%u/timens_offsets", pid) ||
	    strncmp(text, "monotonic", 9))
		return 0;
	seconds = strtoll(text + 9, &rest, 10);
	return seconds * (int64_t)NSEC_PER_SEC + strtoll(rest, NULL, 10);
}

/* The process has mapped it, which is how perf finds it too. call->fd may be from the device. */
static int find_dump(struct helper_call *call, struct jit_reply *reply)
{
	const struct jit_request *request = call->request;
	uint64_t ino = request->dump.ino;

	reply->clock_offset = clock_offset_of(request->task.pid);
	if (call->fd < 0)
		call->fd = keep_if_inode(locate_in_root(request->task.pid, request->path), ino);
	if (call->fd < 0)
		call->fd = keep_if_inode(open(request->path, O_PATH | O_CLOEXEC | O_NOFOLLOW), ino);
	if (call->fd < 0)
		return -1;
	reply->is_handle = !request->has_handle && !is_same_file(request->path, call->fd, "");
	return reply->is_handle ? -1 : dup(call->fd);
}

static void serve_copy(struct helper_call *call)
{
	const struct jit_request *request = call->request;
	struct jit_reply reply = { .born = request->born,
				   .state = JIT_FILE_UNREACHABLE,
				   .change.cursor = request->cursor };
	uint64_t before = host_now_ns();
	int fd = *request->path ? find_dump(call, &reply) : find_map(call, &reply);

	if (reply.is_handle)
		call->reply_fd = dup(call->fd);
	if (fd >= 0)
		reply.state = copy_file(call, fd, &reply);
	if (!reply.change.cursor.look.size &&
	    (reply.state == JIT_FILE_ABSENT || reply.state == JIT_FILE_READ))
		reply.change.cursor.look.before = before;
	array_append(&call->reply, &reply, sizeof(reply));
}

struct helper_job *jit_copy_submit(struct helpers *pool, struct jit_request *request, int handle)
{
	request->has_handle = handle >= 0;
	return helper_submit(pool,
			     &(struct helper_request){
				     .run = serve_copy,
				     .data = request,
				     .size = offsetof(struct jit_request, path) +
					     strlen(request->path) + 1,
				     /* The processes of one cgroup are likely to share a /tmp. */
				     .group = request->task.cgroup,
				     .file = request->dump.id,
				     .fd = handle,
			     });
}

/* It never opens the map, so it keeps nothing from being deleted or unmounted. */
static void serve_watch(struct helper_call *call)
{
	const struct kprof_task *task = call->request;
	struct pollfd fds[] = { { inotify_init1(IN_CLOEXEC), POLLIN, 0 }, { call->fd, 0, 0 } };
	char path[64], events[4096];

	snprintf(path, sizeof(path), "/proc/%u/root/tmp/perf-%u.map", task->pid, task->ns_pid);
	if (inotify_add_watch(fds[0].fd, path, IN_MODIFY | IN_DONT_FOLLOW) >= 0) {
		do {
			uint64_t before = host_now_ns();
			struct jit_look look;
			struct stat st;

			if (lstat(path, &st))
				break;
			look = jit_look_of(&st, before);
			if (write(call->fd, &look, sizeof(look)) < 0 && errno != EAGAIN)
				break;
			usleep(WATCH_PAUSE_US);
		} while (poll(fds, ARRAY_SIZE(fds), -1) > 0 && !fds[1].revents &&
			 read(fds[0].fd, events, sizeof(events)) > 0);
	}
	close(fds[0].fd);
}

struct helper_job *jit_watch_submit(struct helpers *pool, const struct kprof_task *task, int *looks)
{
	struct helper_job *job;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK))
		return NULL;
	job = helper_submit(pool, &(struct helper_request){ .run = serve_watch,
							    .data = task,
							    .size = sizeof(*task),
							    .group = task->pid,
							    .fd = ends[1] });
	close(ends[1]);
	*looks = ends[0];
	return job;
}
