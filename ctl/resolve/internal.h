/* SPDX-License-Identifier: GPL-2.0-only */
/* What the resolver's files share. */
#ifndef RESOLVE_INTERNAL_H
#define RESOLVE_INTERNAL_H

#include <pthread.h>

#include "resolve/resolver.h"
#include "symbols/kernel.h"
#include "symbols/locate.h"
#include "symbols/namer.h"
#include "symbols/unwind.h"

/* A file is let go this long after its last use, since holding it blocks umount. */
#define RESOLVER_IDLE_NS (2 * NSEC_PER_SEC)
/* How long one debug file may take to fetch and read. */
#define RESOLVER_PATIENCE_NS (60 * NSEC_PER_SEC)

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

struct mapping {
	struct kprof_mapping raw;
	struct object *object; /* once needed */
};

/* A MAPS record. */
struct mapset {
	size_t count;
	struct mapping mappings[];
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
	unsigned int users; /* descriptions, mappings and jobs */
	uint64_t used; /* by resolver.now */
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
	struct number reported_late;
	uint64_t due, interval;
};

/* O_PATH descriptors from the device. The draining thread adds to them. */
struct open_files {
	pthread_mutex_t lock;
	struct map by_id;
	size_t most;
};

struct resolver {
	struct resolver_options opts;
	int error; /* the sink's first, in this call */
	uint64_t now; /* as of the last flush or tidying */
	uint32_t countdown; /* of traces, to the next tidying */
	bool same_boot;
	bool long_samples;
	bool renames;
	int64_t realtime_offset;

	uint32_t output;
	uint32_t nr_objects, nr_frames, nr_stacks;
	struct map stacks; /* caller and frame, to the stack */
	struct map recent; /* hash of a user half, to its flags and stack; until the next tidying */
	struct number marks[KPROF_FRAME_KERNEL + 1]; /* the frames that stand for no code */
	struct number kernel_note, file_note; /* each is told once */

	struct map descriptions, mapsets; /* by ID */
	struct open_files files;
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
	struct mapset *mapset;
	struct mapping *last_mapping;
	struct unwinder unwinder;
};

static inline uint32_t number_get(const struct resolver *resolver, struct number number)
{
	return number.packed >> 32 == resolver->output ? (uint32_t)number.packed : 0;
}

static inline uint32_t number_set(const struct resolver *resolver, struct number *number,
				  uint32_t value)
{
	number->packed = (uint64_t)resolver->output << 32 | value;
	return value;
}

static inline void resolver_emit(struct resolver *resolver, const struct kprof_record *rec)
{
	if (!resolver->error)
		resolver->error = MIN(resolver->opts.sink(resolver->opts.ctx, rec), 0);
}

/* resolver.c */
struct description *resolver_description(struct resolver *resolver, uint64_t id, uint16_t type);

/* emit.c. The first two give the new record's number. */
uint32_t resolver_emit_object(struct resolver *resolver, uint16_t kind, const char *path,
			      const struct build_id *build_id, const int64_t *bias);
uint32_t resolver_emit_frame(struct resolver *resolver, uint32_t kind, uint32_t object,
			     uint64_t offset);
void resolver_emit_name(struct resolver *resolver, uint32_t frame, struct kprof_name *name);
void resolver_emit_function(struct resolver *resolver, uint32_t frame, uint64_t start,
			    const char *name);
__printf(2, 3) void resolver_emit_note(struct resolver *resolver, const char *format, ...);

/* stack.c: fills in the site's stack and flags from resolver->trace. */
void resolve_stack(struct resolver *resolver, struct kprof_site *site);
bool resolver_find_code(void *ctx, struct unwind_frame *frame);

/* open_files.c */
void open_files_init(struct open_files *files);
/* Asks the device for the files that a MAPS lists, to keep them for this long. */
void open_files_request(struct open_files *files, int device, const struct kprof_maps *maps,
			uint64_t keep_ns);
/* A descriptor to read from, or -1. */
int open_files_open(struct open_files *files, uint64_t id);
/* Counts the files whose time is up, and gives their IDs, allocated. */
size_t open_files_overdue(struct open_files *files, uint64_t now, uint64_t **ids);
void open_files_close(struct open_files *files, uint64_t id);
void open_files_clear(struct open_files *files);

/* object.c */
struct object *object_of_mapping(struct resolver *resolver, struct mapping *mapping);
void object_put(struct object *object);
/* The object's file, or -1. The mapping is one of the trace at hand, or NULL. */
int object_open(struct resolver *resolver, struct object *object, const struct mapping *mapping);
/* Whether a file that was once the object's has not been written over since. */
bool object_is(const struct resolver *resolver, const struct object *object, int fd);
struct site *object_site(struct resolver *resolver, struct mapping *mapping, uint64_t offset);
uint32_t site_frame(struct resolver *resolver, struct site *site);
void site_rename(struct site *site, struct kprof_name *name);
void objects_tidy(struct resolver *resolver);
void objects_clear(struct resolver *resolver);

/* debug.c */
void debug_ask(struct resolver *resolver, struct site *site, const struct mapping *mapping);
void debug_flush(struct resolver *resolver, bool wait);
/* A job for a debug file, or with fd -1 for debuginfod. The path is where it was found. */
struct name_job *debug_job(const struct resolver *resolver, const struct build_id *build_id, int fd,
			   const char *path);
void debug_report_late(struct resolver *resolver, const char *path);

/* jit.c */
uint32_t jit_frame(struct resolver *resolver, uint64_t addr);
void jits_flush(struct resolver *resolver, bool wait);
void jits_clear(struct resolver *resolver);

/* rename.c: better names for a recording that is resolved already. */
void renamer_see(struct resolver *resolver, const struct kprof_record *rec);
void renamer_flush(struct resolver *resolver);
void renamer_clear(struct resolver *resolver);

#endif /* RESOLVE_INTERNAL_H */
