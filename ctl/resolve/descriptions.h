/* SPDX-License-Identifier: GPL-2.0-only */
/* The records that describe what traces refer to, each kept until its FORGET. */
#ifndef RESOLVE_DESCRIPTIONS_H
#define RESOLVE_DESCRIPTIONS_H

#include "kprof.h"
#include "util/map.h"

/* A MAPS record. */
struct mapset {
	size_t count;
	struct kprof_mapping mappings[];
};

/* All zeros is an empty one. */
struct descriptions {
	struct map records, mapsets; /* by ID */
};

/* Takes any record. Returns whether it was a description or a FORGET. */
bool descriptions_see(struct descriptions *all, const struct kprof_record *rec);
void descriptions_free(struct descriptions *all);

/* These give NULL for an ID that is unknown, or of another type. */
const void *descriptions_find(const struct descriptions *all, uint64_t id, uint16_t type);
/* Also for one that it has given before with the same output. */
const void *descriptions_unsent(struct descriptions *all, uint64_t id, uint16_t type,
				uint32_t output);

/* The mapset may be NULL. */
const struct kprof_mapping *mapset_find(const struct mapset *mapset, uint64_t addr);

static inline const struct kprof_task *descriptions_task(const struct descriptions *all,
							 const struct kprof_trace *trace)
{
	return descriptions_find(all, trace->task, KPROF_RECORD_TASK);
}

/* For one program in one process. Process IDs are below 2^22. */
static inline uint64_t process_key(const struct kprof_task *task)
{
	return task->image << 22 ^ task->pid;
}

static inline const char *file_path(const struct kprof_file *file)
{
	return file->path_offset ? (const char *)file + file->path_offset : "";
}

/* Whether two FILEs have the same path and contents; and a hash for which that holds. */
bool file_is_same(const struct kprof_file *a, const struct kprof_file *b);
uint64_t file_hash(const struct kprof_file *file);
/* Some JITs map their code from shared memory, to write it through a second mapping. */
bool file_may_hold_jit_code(const struct kprof_file *file);

#endif /* RESOLVE_DESCRIPTIONS_H */
