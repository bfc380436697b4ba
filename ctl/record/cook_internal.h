/* SPDX-License-Identifier: GPL-2.0-only */
/* What the cooker's files share. */
#ifndef RECORD_COOK_INTERNAL_H
#define RECORD_COOK_INTERNAL_H

#include <pthread.h>

#include "record/cook.h"
#include "symbols/kernel.h"
#include "symbols/locate.h"
#include "symbols/namer.h"
#include "symbols/unwind.h"

/* A file is let go this long after its last use, since holding it blocks umount. */
#define COOK_IDLE_NS (2 * NSEC_PER_SEC)
/* How long one debug file may take to fetch and read. */
#define COOK_PATIENCE_NS (60 * NSEC_PER_SEC)

/*
 * The number that something has in an output, with that output's serial number above it,
 * so that a restart need not visit everything. 0 if it has none.
 */
struct number {
	uint64_t packed;
};

/* A FILE, TASK or CGROUP record that is kept until its FORGET. */
struct description {
	uint32_t sent; /* in this output */
	struct object *object; /* of a FILE, once needed */
	struct kprof_record record[] __attribute__((aligned(8)));
};

struct region {
	struct kprof_mapping mapping;
	struct object *object; /* once needed */
};

/* A MAPS record. */
struct space {
	size_t count;
	struct region regions[];
};

/* An instruction in an object. */
struct site {
	struct rule rule;
	bool described; /* the object's tables were consulted */
	struct number frame;
	struct object *object;
	uint64_t offset;
	struct kprof_name *name;
};

enum debug_source {
	DEBUG_UNKNOWN,
	DEBUG_NONE,
	DEBUG_OWN, /* the binary itself */
	DEBUG_HOST, /* a file at debug_path */
	DEBUG_ROOT, /* a file in the process's root */
	DEBUG_SERVER,
};

/* A mapped file or a vDSO. */
struct object {
	struct kprof_file file;
	char *path;
	uint64_t key;
	bool is_vdso;
	unsigned int users; /* descriptions, regions and jobs */
	uint64_t used; /* by cook.now */
	uint64_t retry; /* no attempt to open it before this, but with a new descriptor */
	struct number number;

	struct binary binary;
	struct map sites; /* by offset */
	size_t site_bytes;

	enum debug_source debug;
	char *debug_path;
	int debug_fd; /* for DEBUG_OWN and DEBUG_ROOT, while the object is in use */

	ARRAY(uint64_t) unasked; /* offsets */
	unsigned int jobs;
	struct number told_late;
	uint64_t due, interval;
};

/* O_PATH descriptors from the device. The draining thread adds to them. */
struct held_files {
	pthread_mutex_t lock;
	struct map by_id;
	size_t most;
};

struct cook {
	struct cook_options opts;
	int error; /* the sink's first, in this call */
	uint64_t now; /* as of the last flush or tidying */
	uint32_t countdown; /* of traces, to the next tidying */
	bool same_boot;
	bool long_hits;
	bool renames;
	int64_t realtime_offset;

	uint32_t output;
	uint32_t nr_objects, nr_frames, nr_stacks;
	struct map stacks; /* caller and frame, to the stack */
	struct map recent; /* hash of a user half, to its flags and stack; until the next tidying */
	struct number marks[KPROF_FRAME_KERNEL + 1]; /* the frames that stand for no code */
	struct number kernel_note, file_note; /* each is told once */

	struct map descriptions, spaces; /* by ID */
	struct held_files held;
	struct map objects; /* by key */
	size_t loaded_bytes; /* since the last tidying */
	struct locator locator;
	struct namer *namer;
	size_t open_debug_files;
	uint64_t impatient_until;

	struct kernel_names *kernel;
	struct interner modules;
	struct map module_numbers; /* by interned name */
	struct map unnamed_kernel; /* address to frame number */

	struct map jits; /* by process and image */
	struct renamer *renamer;

	/* Of the trace at hand. */
	const struct kprof_trace *trace;
	struct space *space;
	struct region *last_region;
	struct unwinder unwinder;
};

static inline uint32_t number_get(const struct cook *cook, struct number number)
{
	return number.packed >> 32 == cook->output ? (uint32_t)number.packed : 0;
}

static inline uint32_t number_set(const struct cook *cook, struct number *number, uint32_t value)
{
	number->packed = (uint64_t)cook->output << 32 | value;
	return value;
}

static inline void cook_emit(struct cook *cook, const struct kprof_record *rec)
{
	if (!cook->error)
		cook->error = MIN(cook->opts.sink(cook->opts.ctx, rec), 0);
}

/* cook.c */
struct description *cook_description(struct cook *cook, uint64_t id, uint16_t type);

/* cook_emit.c. The first two give the new record's number. */
uint32_t cook_emit_object(struct cook *cook, uint16_t kind, const char *path,
			  const struct build_id *build_id, const int64_t *bias);
uint32_t cook_emit_frame(struct cook *cook, uint32_t kind, uint32_t object, uint64_t offset);
void cook_emit_name(struct cook *cook, uint32_t frame, struct kprof_name *name);
void cook_emit_function(struct cook *cook, uint32_t frame, uint64_t start, const char *name);
__printf(2, 3) void cook_emit_note(struct cook *cook, const char *format, ...);

/* cook_stack.c: fills in the site's stack and flags from cook->trace. */
void cook_stack(struct cook *cook, struct kprof_site *site);
bool cook_find_code(void *ctx, struct unwind_frame *frame);

/* cook_held.c */
void held_init(struct held_files *held);
/* Asks the device for the files that a MAPS lists, to keep them for this long. */
void held_request(struct held_files *held, int device, const struct kprof_maps *maps,
		  uint64_t keep_ns);
/* A descriptor to read from, or -1. */
int held_open(struct held_files *held, uint64_t id);
/* Counts the files whose time is up, and gives their IDs, allocated. */
size_t held_overdue(struct held_files *held, uint64_t now, uint64_t **ids);
void held_close(struct held_files *held, uint64_t id);
void held_clear(struct held_files *held);

/* cook_object.c */
struct object *object_of_region(struct cook *cook, struct region *region);
void object_put(struct object *object);
/* The object's file, or -1. The region is one of the trace at hand, or NULL. */
int object_open(struct cook *cook, struct object *object, const struct region *region);
/* Whether a file that was once the object's has not been written over since. */
bool object_is(const struct cook *cook, const struct object *object, int fd);
struct site *object_site(struct cook *cook, struct region *region, uint64_t offset);
uint32_t site_frame(struct cook *cook, struct site *site);
void site_rename(struct site *site, struct kprof_name *name);
void objects_tidy(struct cook *cook);
void objects_clear(struct cook *cook);

/* cook_debug.c */
void debug_ask(struct cook *cook, struct site *site, const struct region *region);
void debug_flush(struct cook *cook, bool wait);
/* A job for a debug file, or with fd -1 for debuginfod. The path is where it was found. */
struct name_job *debug_job(const struct cook *cook, const struct build_id *build_id, int fd,
			   const char *path);
void debug_tell_late(struct cook *cook, const char *path);

/* cook_jit.c */
uint32_t jit_frame(struct cook *cook, uint64_t addr);
void jits_flush(struct cook *cook, bool wait);
void jits_clear(struct cook *cook);

/* cook_rename.c: better names for a recording that is cooked already. */
void renamer_see(struct cook *cook, const struct kprof_record *rec);
void renamer_flush(struct cook *cook);
void renamer_clear(struct cook *cook);

#endif /* RECORD_COOK_INTERNAL_H */
