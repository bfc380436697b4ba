/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Copies of mapped files, begun as soon as the module describes them. A program may be gone, and
 * deleted, by the time that its samples are resolved. Keeping it open until then would keep its
 * space in use and its file system from being unmounted.
 */
#ifndef RESOLVE_PREFETCH_H
#define RESOLVE_PREFETCH_H

#include "resolve/descriptions.h"
#include "symbols/binary_copy.h"

struct prefetcher;

struct prefetcher *prefetcher_new(struct helpers *helpers);
void prefetcher_free(struct prefetcher *all);

/* On the draining thread. The rest is for the resolving thread. */
void prefetcher_see(struct prefetcher *all, const struct kprof_record *rec);
/* That thread has reached a FILE or a MAPS, so its copies will soon be needed or never. */
void prefetcher_reached(struct prefetcher *all, const struct kprof_record *rec);

/* The file's job, or NULL. No other copy is begun until the file is given back. */
struct helper_job *prefetcher_take(struct prefetcher *all, const struct kprof_file *file);
void prefetcher_give_back(struct prefetcher *all, const struct kprof_file *file);

/* Drops the copies whose time is up. For one of a file that may vanish, offers it first. */
typedef void (*prefetch_offer)(void *ctx, const struct kprof_file *file, struct helper_job *job);
void prefetcher_expire(struct prefetcher *all, uint64_t now, prefetch_offer offer, void *ctx);

/* Where a helper is to look for a FILE, with no process to go by. */
void wanted_file_init(struct wanted_file *wanted, const struct kprof_file *file, bool same_boot);

#endif /* RESOLVE_PREFETCH_H */
