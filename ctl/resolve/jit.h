/* SPDX-License-Identifier: GPL-2.0-only */
/* The JIT frame source's own state: what jit.c, jit_read.c, jit_notes.c and jit_later.c share. */
#ifndef RESOLVE_JIT_H
#define RESOLVE_JIT_H

#include "resolve/source.h"
#include "symbols/jit_copy.h"
#include "symbols/jitdump.h"
#include "symbols/perf_map.h"

/* The reading of one file. */
struct jit_reader {
	struct helper_job *job;
	int handle; /* see jit_reply; or -1 */
	bool is_late; /* the job was waited for in vain */
	enum jit_state state;
	uint64_t asked; /* when the last job was begun */
	uint64_t read; /* what was written before this is known */
	struct number noted;
};

/* A process's anonymous memory, or one mapping of a file that is no binary. */
struct jit_object {
	struct number number;
	struct number has_unnamed; /* in this output */
	char *path; /* or NULL */
	uint64_t bias; /* an address less its offset */
	bool is_not_elf; /* otherwise the file could not be read */
};

/* One program that one process ran. */
struct jit {
	struct kprof_task task;
	uint64_t born; /* of the process; 0 if unknown */
	uint64_t used;
	uint64_t newest; /* the time of its latest trace */

	struct perf_map map;
	struct jit_reader map_reader;
	struct helper_job *watcher;
	int looks; /* the watcher's pipe, or -1 */

	struct jitdump dump;
	struct jit_reader dump_reader;
	struct kprof_file *dump_file; /* or NULL */
	uint64_t maps; /* the last that was searched for it */

	struct map sites; /* by address */
	uint64_t checked; /* the jit_version() that all of them were checked against */
	bool was_behind; /* the files were then older than a trace */
	size_t kept_bytes; /* after history was last forgotten */
	struct map objects;
	struct number is_in_output, unsure_object, unsure_frame, assumption_noted;
	bool has_retracted;
	const struct jit_runtime *runtime; /* or NULL */
	bool has_flag; /* its arguments have the runtime's flag */
};

struct jits {
	struct resolve_env *env;
	struct map by_process; /* and image */
	struct map dump_pids; /* in the names of the jitdumps that any process has mapped */
	size_t nr_watchers;

	struct map old_objects, old_frames; /* jit_later.c's, by ID */
};

/* Changes whenever a lookup may give something else. */
static inline uint64_t jit_version(const struct jit *jit)
{
	return jit->map.file.code.version + jit->dump.file.code.version;
}

/* jit.c */
struct jit *jit_of_task(struct jits *all, const struct kprof_task *task);

/* jit_read.c */
void jit_find_dump(struct jits *all, struct jit *jit, const struct walk *walk);
/* Whether the files have been read, as far as they can be, up to the time of a trace. */
bool jit_is_current(const struct jits *all, const struct jit *jit, uint64_t time);
/* Sees to that, or gives up for now. */
void jit_read(struct jits *all, struct jit *jit, uint64_t time);
/* A flush calls the first for all, and then the second. */
void jit_begin_reading(struct jits *all, struct jit *jit, const struct flush *flush);
void jit_finish_reading(struct jits *all, struct jit *jit, const struct flush *flush);
/* Closes what keeps the process's file systems, or a helper, busy. */
void jit_let_go(struct jits *all, struct jit *jit);
void jit_free_files(struct jits *all, struct jit *jit);

/* jit_notes.c */
void jit_find_runtime(const struct jits *all, struct jit *jit, const struct walk *walk);
/* Says why frames of this output have no names. */
void jit_explain(struct jits *all, struct jit *jit);
/* For a name from a perf map that nobody followed while it was written. */
void jit_note_assumption(struct jits *all, struct jit *jit);

/* jit_later.c: names a recording's frames from perf maps that were written after it. */
void jit_later_see(struct jits *all, const struct kprof_record *rec);
void jit_later_name(struct jits *all);
void jit_later_clear(struct jits *all);

#endif /* RESOLVE_JIT_H */
