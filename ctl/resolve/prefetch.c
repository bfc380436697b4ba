// SPDX-License-Identifier: GPL-2.0-only
#include <pthread.h>
#include <stdio.h>

#include "resolve/prefetch.h"
#include "resolve/source.h"

/* How long a copy is kept for a record that the resolving thread has yet to reach. */
#define BACKLOG_NS (10 * NSEC_PER_SEC)
#define MAX_COPIES 4096

struct prefetched {
	struct kprof_file *file; /* with its latest ID */
	unsigned int nr_ids;
	struct helper_job *job;
	uint64_t until;
	bool taken;
	bool stays; /* it was found at its path and old, so a later MAPS needs no new copy */
};

struct prefetcher {
	struct helpers *helpers;
	pthread_mutex_t lock;
	struct map by_id, by_hash;
	size_t nr_jobs;
};

void wanted_file_init(struct wanted_file *wanted, const struct kprof_file *file, bool same_boot)
{
	*wanted = (struct wanted_file){ .file = *file, .same_boot = same_boot };
	snprintf(wanted->path, sizeof(wanted->path), "%s", file_path(file));
}

struct prefetcher *prefetcher_new(struct helpers *helpers)
{
	struct prefetcher *all = xcalloc(1, sizeof(*all));

	all->helpers = helpers;
	pthread_mutex_init(&all->lock, NULL);
	return all;
}

static void free_entry(struct prefetched *entry)
{
	helper_job_free(entry->job);
	free(entry->file);
	free(entry);
}

void prefetcher_free(struct prefetcher *all)
{
	for (struct map_entry *e = NULL; (e = map_next(&all->by_hash, e));)
		free_entry(e->ptr);
	map_free(&all->by_hash);
	map_free(&all->by_id);
	pthread_mutex_destroy(&all->lock);
	free(all);
}

/* NULL if it is absent, or another file has its hash. */
static struct prefetched *find(struct prefetcher *all, const struct kprof_file *file)
{
	struct prefetched *entry = map_get_ptr(&all->by_hash, file_hash(file));

	return entry && file_is_same(entry->file, file) ? entry : NULL;
}

static void forget(struct prefetcher *all, uint64_t id)
{
	struct prefetched *entry = map_get_ptr(&all->by_id, id);

	if (entry)
		entry->nr_ids--;
	map_remove(&all->by_id, id);
}

static void describe(struct prefetcher *all, const struct kprof_file *file)
{
	struct map_entry *slot = map_at(&all->by_hash, file_hash(file));
	struct prefetched *entry = slot->ptr ?: xcalloc(1, sizeof(*entry));

	slot->ptr = entry;
	forget(all, file->id);
	if (entry->file && !file_is_same(entry->file, file))
		return;
	free(entry->file);
	entry->file = xmemdup(file, file->rec.size);
	entry->stays = false;
	entry->nr_ids++;
	map_insert(&all->by_id, file->id)->ptr = entry;
}

static void keep(struct prefetcher *all, uint64_t id, uint64_t until, bool begin)
{
	struct prefetched *entry = map_get_ptr(&all->by_id, id);
	struct wanted_file wanted;

	if (!entry)
		return;
	entry->until = until;
	if (!begin || entry->job || entry->taken || entry->stays || all->nr_jobs >= MAX_COPIES)
		return;
	wanted_file_init(&wanted, entry->file, true);
	entry->job = binary_copy_submit(all->helpers, &wanted, BINARY_COPY_AHEAD);
	all->nr_jobs++;
}

static void keep_files_of(struct prefetcher *all, const struct kprof_record *rec, uint64_t keep_ns,
			  bool begin)
{
	const struct kprof_maps *maps = (const void *)rec;
	uint64_t until = now_ns() + keep_ns;

	if (rec->type == KPROF_RECORD_FILE)
		keep(all, ((const struct kprof_file *)rec)->id, until, begin);
	for (size_t i = 0; rec->type == KPROF_RECORD_MAPS && i < maps->nr_mappings; i++) {
		const char *at = (const char *)maps + maps->mappings_offset +
				 i * maps->mapping_size;

		keep(all, ((const struct kprof_mapping *)at)->file, until, begin);
	}
}

void prefetcher_see(struct prefetcher *all, const struct kprof_record *rec)
{
	if (rec->type != KPROF_RECORD_FILE && rec->type != KPROF_RECORD_MAPS &&
	    rec->type != KPROF_RECORD_FORGET)
		return;
	pthread_mutex_lock(&all->lock);
	if (rec->type == KPROF_RECORD_FILE)
		describe(all, (const struct kprof_file *)rec);
	if (rec->type == KPROF_RECORD_FORGET)
		forget(all, ((const struct kprof_forget *)rec)->id);
	else
		keep_files_of(all, rec, BACKLOG_NS, true);
	pthread_mutex_unlock(&all->lock);
}

void prefetcher_reached(struct prefetcher *all, const struct kprof_record *rec)
{
	pthread_mutex_lock(&all->lock);
	if (all->nr_jobs)
		keep_files_of(all, rec, RESOLVER_IDLE_NS, false);
	pthread_mutex_unlock(&all->lock);
}

static struct helper_job *take_job(struct prefetcher *all, struct prefetched *entry)
{
	struct helper_job *job = entry->job;

	all->nr_jobs -= !!job;
	entry->job = NULL;
	return job;
}

struct helper_job *prefetcher_take(struct prefetcher *all, const struct kprof_file *file)
{
	struct helper_job *job = NULL;
	struct prefetched *entry;

	pthread_mutex_lock(&all->lock);
	entry = find(all, file);
	if (entry) {
		entry->taken = true;
		job = take_job(all, entry);
	}
	pthread_mutex_unlock(&all->lock);
	return job;
}

void prefetcher_give_back(struct prefetcher *all, const struct kprof_file *file)
{
	struct prefetched *entry;

	pthread_mutex_lock(&all->lock);
	entry = find(all, file);
	if (entry)
		entry->taken = false;
	pthread_mutex_unlock(&all->lock);
}

void prefetcher_expire(struct prefetcher *all, uint64_t now, prefetch_offer offer, void *ctx)
{
	ARRAY(struct prefetched) expired = { 0 };
	ARRAY(uint64_t) unused = { 0 };

	pthread_mutex_lock(&all->lock);
	for (struct map_entry *e = NULL; (e = map_next(&all->by_hash, e));) {
		struct prefetched *entry = e->ptr;
		/* One that hangs is kept, so that no second job is begun for its file. */
		const struct helper_result *result = entry->job && entry->until <= now ?
							     helper_poll(entry->job) :
							     NULL;

		if (result) {
			entry->stays = !binary_copy_reply(result).may_vanish;
			*array_push(&expired) = (struct prefetched){
				.file = xmemdup(entry->file, entry->file->rec.size),
				.job = take_job(all, entry),
				.stays = entry->stays,
			};
		}
		if (!entry->nr_ids && !entry->taken && (!entry->job || entry->until <= now)) {
			all->nr_jobs -= !!entry->job;
			free_entry(entry);
			array_add(&unused, e->key);
		}
	}
	for (size_t i = 0; i < unused.n; i++)
		map_remove(&all->by_hash, unused.v[i]);
	pthread_mutex_unlock(&all->lock);

	for (size_t i = 0; i < expired.n; i++) {
		if (!expired.v[i].stays)
			offer(ctx, expired.v[i].file, expired.v[i].job);
		helper_job_free(expired.v[i].job);
		free(expired.v[i].file);
	}
	array_free(&expired);
	array_free(&unused);
}
