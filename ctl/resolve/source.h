/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A frame source knows one kind of code: ELF files, perf maps, the kernel. To add one, write a
 * file that defines a struct frame_source, and give it a row in sources.h.
 */
#ifndef RESOLVE_SOURCE_H
#define RESOLVE_SOURCE_H

#include "resolve/descriptions.h"
#include "resolve/emit.h"
#include "symbols/unwind.h"
#include "util/intern.h"

/* What is not used for this long is idle. */
#define RESOLVER_IDLE_NS (2 * NSEC_PER_SEC)

/* What the resolver lends its sources. */
struct resolve_env {
	struct resolver_options opts;
	struct emitter *out;
	struct helpers *helpers;
	const struct descriptions *descriptions;
	bool same_boot; /* the records are from the running kernel */
	int64_t realtime_offset;
	uint64_t start; /* of the records, by the module's clock */
	uint64_t now; /* as of the last flush */
	uint64_t epoch; /* a source raises it when it frees code that is_stable */
	struct interner warned;
	bool wants_flush; /* a source sets it when it has grown much */
};

struct flush {
	uint64_t deadline; /* 0 if nothing is to be waited for */
	bool is_last; /* so also wait for what was late before */
};

struct walk_frame {
	uint64_t addr;
	void *code; /* for the source's own use; valid until its next flush */
	uint8_t source; /* an index into frame_sources, or WALK_MARK with a MARK() in addr */
	uint16_t python; /* these two are as in unwind_frame */
	uint32_t sp;
};

#define WALK_MARK UINT8_MAX

/* One trace's frames, before they have numbers. */
struct walk {
	const struct kprof_trace *trace;
	const struct mapset *mapset; /* or NULL */

	ARRAY(struct walk_frame) frames; /* root first */
	size_t nr_user;
	uint8_t flags; /* KPROF_SITE_* */
	bool has_python; /* in one of the frames */
	bool is_stable; /* a source clears it if what it adds may differ for the same user words */

	uint8_t source; /* the one that is being asked */
	const void *object; /* for elf.c: that of the last frame's mapping, or NULL */
	bool is_incomplete; /* a source lacks something, which these two say */
	uint8_t missing_source;
	uint64_t missing_addr;
	uint32_t loaded; /* a bit for each source that has loaded something for this trace */
	struct walker *walker;
};

/* Where a lock is: in a variable, whose name lasts until the source's next call. */
struct variable {
	const char *name;
	uint64_t offset;
};

/* All but create, destroy and number may be NULL. */
struct frame_source {
	void *(*create)(struct resolve_env *env);
	void (*destroy)(void *self);

	/*
	 * The walk. These run on several threads at once, and write to nothing but the walk and
	 * the frame. If they need more than they have, they call walk_miss().
	 */

	/* Claims a user frame, and may set its rule and code. The default is the frame pointer. */
	bool (*claim)(const void *self, struct walk *walk, const struct kprof_mapping *mapping,
		      struct unwind_frame *frame);
	/* Only a source of code in files has this. See unwind_call_checker. */
	enum call_fit (*check_call)(const void *self, struct walk *walk,
				    const struct kprof_mapping *mapping, uint64_t caller_pc,
				    uint64_t callee_start, uint64_t callee_pc);
	/* And this, which fills in a rule. See unwind_deriver. */
	void (*derive)(const void *self, struct walk *walk, const struct kprof_mapping *mapping,
		       uint64_t pc, struct rule *rule);
	/* The frame's number, or 0 if number() has to be asked. */
	uint32_t (*peek)(const void *self, const struct walk *walk, const struct walk_frame *frame);
	/* Once the user frames are unwound, adds frames of its own. */
	void (*extend)(const void *self, struct walk *walk);
	bool is_stable; /* a frame that it has claimed keeps its name */

	/* Makes up for a miss, or sees that it is not missed again. The walk is then repeated. */
	void (*load)(void *self, const struct walk *walk, uint64_t addr);
	/* A frame's number in the output. If it has none yet, emits it. */
	uint32_t (*number)(void *self, const struct walk *walk, const struct walk_frame *frame);
	/* Finds the variable at a wait's lock. The walk is complete, and has its user frames. */
	bool (*find_lock)(void *self, const struct walk *walk, const struct kprof_wait *wait,
			  struct variable *found);

	/* A TASK is about to go out, and the source may emit what it knows of that thread. */
	void (*introduce)(void *self, const struct kprof_task *task);
	/*
	 * Each HEADER, after which nothing earlier holds; each description and FORGET; and each
	 * OBJECT, FRAME and NAME of a recording that is resolved already.
	 */
	void (*see)(void *self, const struct kprof_record *rec);
	/* Every record, on the draining thread. */
	void (*prefetch)(void *self, const struct kprof_record *rec);
	/* Emits the names that have come since, and frees what is idle. */
	void (*flush)(void *self, const struct flush *flush);
};

/* For claim() and extend(). Only a walk's first miss counts. */
void walk_miss(struct walk *walk, uint64_t addr);
/* Whether the source that is being asked has had load() called for this trace. */
bool walk_has_loaded(const struct walk *walk);
/* For claim(): the frame's registers and the stack copy, or NULL if only its pc is known. */
const struct registers *walk_registers(const struct walk *walk, const struct stack_copy **stack);
/* Room for a rule, whose program is freed with it once the trace is unwound. */
struct rule *walk_new_rule(struct walk *walk);
/* Adds a leaf that stands for no code. */
void walk_add_mark(struct walk *walk, enum kprof_frame_kind kind);

/* In python.c, for the source that claims an interpreter's code. version is 0 if it runs no bytecode. */
void python_claim(struct walk *walk, struct unwind_frame *frame, uint16_t version);

/* Emits a NOTE. Unless it may be a passing delay, it is a warning too, if opts.warns. */
__printf(3, 4) void report_given_up(struct resolve_env *env, bool may_pass, const char *format,
				    ...);
/* The same for a file that a helper has not read in time. */
void report_unread(struct resolve_env *env, const char *what, const char *path);

#endif /* RESOLVE_SOURCE_H */
