/* SPDX-License-Identifier: GPL-2.0-only */
/* The ELF frame source's own state: what elf.c, object.c and debug.c share. */
#ifndef RESOLVE_OBJECT_H
#define RESOLVE_OBJECT_H

#include "resolve/prefetch.h"
#include "resolve/source.h"
#include "symbols/namer.h"

/* An instruction in an object. */
struct site {
	struct rule rule;
	bool described; /* the object's tables were consulted */
	struct number frame;
	struct object *object;
	uint64_t offset;
	struct kprof_name *name;
};

/* One place that an object's debug information may come from. */
struct debug_lookup {
	bool is_off; /* there is none there */
	bool was_late;
	struct name_queries waiting, asked;
	struct helper_job *job;
	uint64_t session;
	uint64_t due, interval;
	bool failed; /* so not even a flush that waits asks before it is due */
	struct number noted;
};

/* A mapped file or a vDSO. */
struct object {
	struct kprof_file *file; /* with its latest ID */
	uint64_t key;
	bool is_vdso, may_hold_jit_code, is_not_elf;
	unsigned int nr_ids;
	uint64_t used; /* by env->now */
	struct number number, noted, explained;
	struct number go_number; /* its Go code is an object of its own in the output */

	/* The last process that was seen to map it, and where. */
	uint32_t pid;
	uint64_t start, end;

	struct helper_job *copy; /* unfinished, or kept for its debug information */
	uint64_t copied_at;
	bool is_late; /* the copy was waited for in vain */
	/* After a failure, no new attempt before this time, but for a mapset after this one. */
	uint64_t retry, retry_maps;

	struct binary binary;
	struct map sites; /* by offset */
	size_t site_bytes;

	struct debug_lookup local, server;
	bool needs_server; /* there is no local debug file */
};

struct objects {
	struct resolve_env *env;
	struct prefetcher *prefetcher;
	struct map by_key, by_id;
	struct map moved; /* for moved.c, by process */
	struct map go_walkers; /* the keys of the programs that the module has one for */
	struct object *vdsos[2]; /* for words of 4 and 8 bytes */
	size_t loaded_bytes; /* since the last flush */
	char variable[NAME_MAX_TEXT]; /* the name that was last found for a lock */
};

/* object.c: the cache. */
struct object *object_get(struct objects *all, const struct kprof_file *file);
void object_wanted(const struct objects *all, const struct object *object,
		   struct wanted_file *wanted);
/* Waits a bounded time for its tables. If they come later, objects_flush() takes them. */
void object_load(struct objects *all, struct object *object);
/* Likewise for the code around an offset, which is asked for only once. */
void object_load_text(struct objects *all, struct object *object, uint64_t offset);
struct site *object_site(struct objects *all, struct object *object, uint64_t offset);
void site_rename(struct site *site, struct kprof_name *name);
void objects_flush(struct objects *all, const struct flush *flush);
void objects_clear(struct objects *all);

/* moved.c: text that was copied to other memory. A mapping that is no binary's is checked once. */
#define MAPPING_CHECKED 1 /* in its reserved */
void moved_check(struct objects *all, const struct walk *walk, uint64_t addr);
void moved_clear(struct objects *all);

/* debug.c: better names from debug information. */
void debug_ask(struct objects *all, struct site *site);
void debug_flush(struct objects *all, const struct flush *flush);
bool debug_is_pending(const struct object *object);
void debug_free(struct objects *all, struct object *object);

#endif /* RESOLVE_OBJECT_H */
