// SPDX-License-Identifier: GPL-2.0-only
/* The descriptors that the device gives for mapped files, each held for a short while. */
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <fcntl.h>
#include <unistd.h>

#include "record/cook_internal.h"

#define MAX_HELD 4096

struct held_file {
	int fd;
	uint64_t until;
};

void held_init(struct held_files *held)
{
	struct rlimit limit = { 0 };

	pthread_mutex_init(&held->lock, NULL);
	getrlimit(RLIMIT_NOFILE, &limit);
	held->most = MIN(limit.rlim_cur / 2, MAX_HELD);
}

static void request(struct held_files *held, int device, uint64_t id, uint64_t until)
{
	struct held_file *file = map_get_ptr(&held->by_id, id);

	if (!file) {
		struct kprof_open_file ask = { .id = id };
		int fd = held->by_id.count < held->most ? ioctl(device, KPROF_IOC_OPEN_FILE, &ask) :
							  -1;

		if (fd < 0)
			return;
		file = xmalloc(sizeof(*file));
		file->fd = fd;
		map_insert(&held->by_id, id)->ptr = file;
	}
	file->until = until;
}

void held_request(struct held_files *held, int device, const struct kprof_maps *maps,
		  uint64_t keep_ns)
{
	const char *next = (const char *)maps + maps->mappings_offset;
	uint64_t until;

	if (device < 0)
		return;
	until = now_ns() + keep_ns;
	pthread_mutex_lock(&held->lock);
	for (size_t i = 0; i < maps->nr_mappings; i++, next += maps->mapping_size) {
		const struct kprof_mapping *mapping = (const void *)next;

		if (mapping->file)
			request(held, device, mapping->file, until);
	}
	pthread_mutex_unlock(&held->lock);
}

int held_open(struct held_files *held, uint64_t id)
{
	struct held_file *file;
	int fd;

	pthread_mutex_lock(&held->lock);
	file = map_get_ptr(&held->by_id, id);
	fd = file ? fcntl(file->fd, F_DUPFD_CLOEXEC, 0) : -1;
	pthread_mutex_unlock(&held->lock);
	return locate_reopen(fd);
}

size_t held_overdue(struct held_files *held, uint64_t now, uint64_t **ids)
{
	size_t count = 0;

	pthread_mutex_lock(&held->lock);
	*ids = xcalloc(held->by_id.count, sizeof(**ids));
	for (struct map_entry *e = NULL; (e = map_next(&held->by_id, e));)
		if (((struct held_file *)e->ptr)->until <= now)
			(*ids)[count++] = e->key;
	pthread_mutex_unlock(&held->lock);
	return count;
}

void held_close(struct held_files *held, uint64_t id)
{
	struct held_file *file;

	pthread_mutex_lock(&held->lock);
	file = map_get_ptr(&held->by_id, id);
	map_remove(&held->by_id, id);
	pthread_mutex_unlock(&held->lock);
	/* The last close of a deleted file may be slow, so not under the lock. */
	if (file)
		close(file->fd);
	free(file);
}

void held_clear(struct held_files *held)
{
	for (struct map_entry *e = NULL; (e = map_next(&held->by_id, e));)
		close(((struct held_file *)e->ptr)->fd);
	map_free_all(&held->by_id);
	pthread_mutex_destroy(&held->lock);
}
