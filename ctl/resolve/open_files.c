// SPDX-License-Identifier: GPL-2.0-only
/* The descriptors that the device gives for mapped files, each held for a short while. */
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <fcntl.h>
#include <unistd.h>

#include "resolve/internal.h"

#define MAX_OPEN_FILES 4096

struct open_file {
	int fd;
	uint64_t until;
};

void open_files_init(struct open_files *files)
{
	struct rlimit limit = { 0 };

	pthread_mutex_init(&files->lock, NULL);
	getrlimit(RLIMIT_NOFILE, &limit);
	files->most = MIN(limit.rlim_cur / 2, MAX_OPEN_FILES);
}

static void request(struct open_files *files, int device, uint64_t id, uint64_t until)
{
	struct open_file *file = map_get_ptr(&files->by_id, id);

	if (!file) {
		struct kprof_open_file ask = { .id = id };
		int fd = files->by_id.count < files->most ?
				 ioctl(device, KPROF_IOC_OPEN_FILE, &ask) :
				 -1;

		if (fd < 0)
			return;
		file = xmalloc(sizeof(*file));
		file->fd = fd;
		map_insert(&files->by_id, id)->ptr = file;
	}
	file->until = until;
}

void open_files_request(struct open_files *files, int device, const struct kprof_maps *maps,
			uint64_t keep_ns)
{
	const char *next = (const char *)maps + maps->mappings_offset;
	uint64_t until;

	if (device < 0)
		return;
	until = now_ns() + keep_ns;
	pthread_mutex_lock(&files->lock);
	for (size_t i = 0; i < maps->nr_mappings; i++, next += maps->mapping_size) {
		const struct kprof_mapping *mapping = (const void *)next;

		if (mapping->file)
			request(files, device, mapping->file, until);
	}
	pthread_mutex_unlock(&files->lock);
}

int open_files_open(struct open_files *files, uint64_t id)
{
	struct open_file *file;
	int fd;

	pthread_mutex_lock(&files->lock);
	file = map_get_ptr(&files->by_id, id);
	fd = file ? fcntl(file->fd, F_DUPFD_CLOEXEC, 0) : -1;
	pthread_mutex_unlock(&files->lock);
	return locate_reopen(fd);
}

size_t open_files_overdue(struct open_files *files, uint64_t now, uint64_t **ids)
{
	size_t count = 0;

	pthread_mutex_lock(&files->lock);
	*ids = xcalloc(files->by_id.count, sizeof(**ids));
	for (struct map_entry *e = NULL; (e = map_next(&files->by_id, e));)
		if (((struct open_file *)e->ptr)->until <= now)
			(*ids)[count++] = e->key;
	pthread_mutex_unlock(&files->lock);
	return count;
}

void open_files_close(struct open_files *files, uint64_t id)
{
	struct open_file *file;

	pthread_mutex_lock(&files->lock);
	file = map_get_ptr(&files->by_id, id);
	map_remove(&files->by_id, id);
	pthread_mutex_unlock(&files->lock);
	/* The last close of a deleted file may be slow, so not under the lock. */
	if (file)
		close(file->fd);
	free(file);
}

void open_files_clear(struct open_files *files)
{
	for (struct map_entry *e = NULL; (e = map_next(&files->by_id, e));)
		close(((struct open_file *)e->ptr)->fd);
	map_free_all(&files->by_id);
	pthread_mutex_destroy(&files->lock);
}
