/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Recordings
 * ==========
 *
 * A recording is a stream of records as in kprof.h, plain or in zstd frames that
 * each end on a record. A copy of /dev/kprof is one. In those that profctl makes,
 * an INFO follows the header, and the records below stand in for SAMPLE, WAIT,
 * WAKER, MAPS and FILE, so that the file needs no binary and holds no memory of
 * any process. A second HEADER starts afresh: recordings can be concatenated.
 *
 * OBJECT, FRAME, STACK and FACTS are each numbered 1, 2, 3, ... from the header on,
 * and precede their first use. Naming is slow, so a NAME may come any time after its
 * FRAME, or never; of two for one frame, the later counts. Offsets of strings and
 * arrays are from the start of the record, and 0 for none.
 *
 * A structure grows at its end, by members for which 0 means "not recorded". What
 * it points to follows it at once, so its size in any file is the lowest offset in
 * it, or else the record's size. kprof_site and kprof_trace start other structures,
 * and cannot grow.
 */
#ifndef KPROF_RECORDING_H
#define KPROF_RECORDING_H

#include <stddef.h>

#include "kprof.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Changes only if an old reader would misread the file. */
#define KPROF_RECORDING_VERSION 1

enum kprof_recording_type {
	KPROF_RECORD_INFO = KPROF_RECORD_USER,
	KPROF_RECORD_OBJECT,
	KPROF_RECORD_FRAME,
	KPROF_RECORD_NAME,
	KPROF_RECORD_STACK,
	KPROF_RECORD_RESOLVED_SAMPLE,
	KPROF_RECORD_RESOLVED_WAIT,
	KPROF_RECORD_RESOLVED_WAKER,
	KPROF_RECORD_THROTTLE,
	KPROF_RECORD_NOTE,
	KPROF_RECORD_FACTS,
	KPROF_RECORD_POD,
	KPROF_RECORD_THREAD_NAME,
	KPROF_RECORD_PAUSES,
};

struct kprof_info {
	struct kprof_record rec;
	__u32 version; /* KPROF_RECORDING_VERSION */
	__u32 command_offset; /* how it was recorded */
};

enum kprof_object_kind {
	KPROF_OBJECT_FILE = 0, /* a frame's offset is one in the file */
	KPROF_OBJECT_VDSO = 1, /* likewise */
	KPROF_OBJECT_KERNEL = 2, /* it is an address; the path names a module, or "kernel" */
	KPROF_OBJECT_JIT = 3, /* it is an address in one process's anonymous memory */
};

/* The language runtime whose functions an object's frames are. */
enum kprof_runtime {
	KPROF_RUNTIME_NONE = 0,
	KPROF_RUNTIME_PYTHON = 1,
	KPROF_RUNTIME_JAVA = 2,
	KPROF_RUNTIME_GO = 3,
};

struct kprof_object {
	struct kprof_record rec;
	__u32 id;
	__u16 kind;
	__u16 build_id_size;
	__u8 build_id[KPROF_BUILD_ID_SIZE];
	__u32 path_offset;
	__u32 bias_offset; /* of an __s64 to add to a frame's offset for its address in debug files */
	__u32 runtime;
	__u32 reserved;
	__u64 task; /* ID of a TASK whose perf map may name a frame by its offset + bias; or 0 */
};

enum kprof_frame_kind {
	KPROF_FRAME_CODE = 0, /* with object 0, [unknown] */
	KPROF_FRAME_TRUNCATED = 1, /* the root is missing: past the depth or copy limit */
	KPROF_FRAME_BROKEN = 2, /* unwinding failed: the root is missing, or callers may be */
	KPROF_FRAME_KERNEL = 3, /* stands for kernel frames that were withheld */
	KPROF_FRAME_SWAPPED = 4, /* the root is missing: its part of the stack was in swap */
};

/* Why frames are missing. It is the offset of a TRUNCATED or BROKEN frame. */
enum kprof_gap {
	KPROF_GAP_UNKNOWN = 0,
	KPROF_GAP_DEPTH = 1, /* max_depth was reached */
	KPROF_GAP_SHORT_COPY = 2, /* the stack is larger than its copy, but not than the largest */
	KPROF_GAP_LARGE_STACK = 3, /* it is larger than any copy */
	KPROF_GAP_NO_COPY = 4, /* there was only the frame-pointer chain */
	KPROF_GAP_NO_RULE = 5, /* the code has no unwind table, and its instructions did not tell */
	KPROF_GAP_BAD_RULE = 6, /* its table led to no caller */
	KPROF_GAP_NO_FILE = 7, /* its file could not be read */
	KPROF_GAP_GENERATED = 8, /* it is a JIT's, and the frame pointer led to no caller */
	KPROF_GAP_MISSED = 9, /* the user stack was out of reach */
};

#define KPROF_NR_GAPS 10

struct kprof_frame {
	struct kprof_record rec;
	__u32 id;
	__u32 object;
	__u64 offset; /* of the instruction; for a caller, the return address - 1 */
	__u32 kind;
	__u32 reserved;
};

struct kprof_function {
	__u32 name_offset; /* demangled, without parameters */
	__u32 file_offset; /* the source file */
	__u32 line;
	__u32 reserved;
};

/* With no function, the frame is shown as its object + start. */
struct kprof_name {
	struct kprof_record rec;
	__u32 frame;
	__u32 nr_functions; /* the innermost inlined one first */
	__u64 start; /* where the outermost function starts; the frame's offset if unknown */
	__u32 functions_offset;
	__u32 function_size;
};

/* A stack is its leaf frame below its caller's stack. Kernel frames hang below user frames. */
struct kprof_stack {
	struct kprof_record rec;
	__u32 id;
	__u32 caller; /* 0 at the root */
	__u32 frame;
	__u32 reserved;
};

/* kprof_site.flags */
#define KPROF_SITE_USER	   0x01 /* the thread has a user stack */
#define KPROF_SITE_WHOLE   0x02 /* and it was unwound to the root */
#define KPROF_SITE_IN_IRQ  0x04
#define KPROF_SITE_COPIED  0x08 /* it came with a full stack copy */
#define KPROF_SITE_NO_MAPS 0x10 /* it is not whole, and the module was unsure of the mappings */

/* A kprof_trace with its stack interned. rec.flags are the original's. */
struct kprof_site {
	struct kprof_record rec;
	__u64 time;
	__u64 task; /* ID of a TASK; 0 for none */
	__u32 stack; /* 0 for none */
	__u32 cpu;
	__u8 policy;
	__u8 event;
	__u8 state;
	__u8 flags;
	__u32 tid;
};

/* A SAMPLE. The record ends after period unless the capture asked for the rest. */
struct kprof_resolved_sample {
	struct kprof_site site;
	__u64 period;
	__u64 addr;
	__u64 data_src;
	__u64 code_page_size;
};

/* The facts of a kprof_wait, which many waits share. */
struct kprof_facts {
	struct kprof_record rec;
	__u32 id;
	__u32 syscall;
	__u64 woken_by; /* ID of a TASK, as is the owner */
	__u64 owner;
	__u64 resource; /* ID of a RESOURCE */
	__u64 lock;
	__u8 call;
	__u8 lock_kind;
	__u16 reserved;
	__u32 symbol_offset; /* the lock's: "config_lock", or "server+0x1c0" */
};

#define KPROF_SHARE_WHOLE 65536

/* A kprof_share. A fraction compresses better than a time. */
struct kprof_resolved_share {
	__u64 task;
	__u32 part; /* of runnable_ns, out of KPROF_SHARE_WHOLE */
	__u16 kind;
	__u16 level;
};

/* A WAIT. */
struct kprof_resolved_wait {
	struct kprof_site site;
	__u64 length; /* site.time - start */
	__u64 delay; /* site.time - woken */
	__u64 blocked_ns;
	__u64 runnable_ns;
	__u64 waker;
	__u64 age; /* start - began */
	__u32 facts; /* 0 for none */
	__u32 nr_shares;
	__u32 shares_offset;
	__u32 share_size;
};

/* A WAKER. */
struct kprof_resolved_waker {
	struct kprof_site site;
	__u64 id;
};

/* Other names for the three, from the first release. */
#define KPROF_RECORD_HIT   KPROF_RECORD_RESOLVED_SAMPLE
#define KPROF_RECORD_STALL KPROF_RECORD_RESOLVED_WAIT
#define KPROF_RECORD_WAKE  KPROF_RECORD_RESOLVED_WAKER
#define kprof_hit	   kprof_resolved_sample
#define kprof_stall	   kprof_resolved_wait
#define kprof_wake	   kprof_resolved_waker

enum kprof_counter {
	KPROF_COUNTER_MEMORY_HIGH, /* these four are from memory.events */
	KPROF_COUNTER_MEMORY_MAX,
	KPROF_COUNTER_OOM,
	KPROF_COUNTER_OOM_KILL,
	KPROF_COUNTER_REFAULTS, /* pages, of files and anonymous */
	KPROF_COUNTER_CPU_SOME, /* these six are nanoseconds, from the pressure files */
	KPROF_COUNTER_CPU_FULL,
	KPROF_COUNTER_MEMORY_SOME,
	KPROF_COUNTER_MEMORY_FULL,
	KPROF_COUNTER_IO_SOME,
	KPROF_COUNTER_IO_FULL,
	KPROF_NR_COUNTERS
};

/* What a cgroup's counters gained since its last THROTTLE, or the window's start. */
struct kprof_throttle {
	struct kprof_record rec;
	__u64 throttled_ns;
	__u64 nr_throttled;
	__u32 path_offset;
	__u32 reserved;
	__u64 counters[KPROF_NR_COUNTERS]; /* each includes the cgroup's descendants */
};

/*
 * The Kubernetes names of the cgroup at a path. It precedes the cgroup's CGROUP if they were known
 * by then. The container's name may follow in another, and is empty for a pod's own cgroup.
 */
struct kprof_pod {
	struct kprof_record rec;
	__u32 path_offset;
	__u32 namespace_offset;
	__u32 name_offset;
	__u32 container_offset;
};

/* A thread's name as its runtime has it, where the kernel has cut it. It precedes the TASK. */
struct kprof_thread_name {
	struct kprof_record rec;
	__u64 task;
	__u32 name_offset;
	__u32 reserved;
};

/* What a JVM's own counters gained since its last PAUSES, or since it was first read. */
struct kprof_pauses {
	struct kprof_record rec;
	__u64 time;
	__u64 started; /* as in a TASK */
	__u32 pid;
	__u32 reserved;
	__u64 safepoints; /* times that it stopped all Java threads */
	__u64 safepoint_ns;
	__u64 sync_ns; /* the part of that before the last of them had stopped */
	__u64 collections; /* the safepoints that were for the garbage collector */
	__u64 collection_ns;
};

/* A NOTE's rec.flags */
#define KPROF_NOTE_INFO	     0x01 /* it is no warning: nothing is missing */
#define KPROF_NOTE_DEBUG_DIR 0x02 /* its advice is --debug-dir; a report that has one drops it */

/* A warning from the recorder, for reports to repeat. */
struct kprof_note {
	struct kprof_record rec;
	__u32 text_offset;
	union {
		/* If not 0, it tells why this OBJECT has frames without names. The last counts. */
		__u32 object;
		__u32 reserved; /* its name in the first release */
	};
};

/* A failure: a positive errno value, and one line with the cause and the cure. */
struct kprof_error {
	int code;
	char text[508];
};

struct kprof_input;
struct kprof_output;

/* Reads a recording from fd, which stays the caller's and may be a pipe. */
struct kprof_input *kprof_input_open(int fd, struct kprof_error *err);

/*
 * Returns 1 and a record that is valid until the next call, 0 at the end, or -1.
 * A record of a known type has been checked: its fixed part is all there, and its
 * arrays and strings lie within it. The IDs that it refers to have not. Members that
 * are newer than the file are added as zeros, except to a sample that ends after its
 * period. Members that are newer than this library are left in place.
 *
 * A zstd frame of up to 256 KiB passes its checksum before any of it is returned.
 * Plain records have no checksum. err->code is
 *
 *	ENODATA		the file is empty
 *	EILSEQ		it is not a recording
 *	EPROTONOSUPPORT	it is from a newer kprof
 *	EPIPE		it is cut inside a record or frame; all before that was returned
 *	EBADMSG		a record or frame is damaged; all before that was returned
 *	ENOTRECOVERABLE	a longer frame, which kprof never writes, is damaged;
 *			records that were returned may be wrong
 *
 * A file that was cut between records just ends, with no CHECKPOINT after its samples.
 */
int kprof_input_next(struct kprof_input *in, const struct kprof_record **rec,
		     struct kprof_error *err);

/* The bytes read from fd so far. */
__u64 kprof_input_position(const struct kprof_input *in);
void kprof_input_close(struct kprof_input *in);

/* Writes a compressed recording to fd, which stays the caller's. These return 0 or -1. */
struct kprof_output *kprof_output_open(int fd, struct kprof_error *err);
int kprof_output_write(struct kprof_output *out, const struct kprof_record *rec,
		       struct kprof_error *err);
/* Ends a frame: a file that is cut later still holds all that was written so far. */
int kprof_output_flush(struct kprof_output *out, struct kprof_error *err);
/* The bytes written to fd so far. */
__u64 kprof_output_position(const struct kprof_output *out);
/* Flushes and frees, also on failure. */
int kprof_output_close(struct kprof_output *out, struct kprof_error *err);

#ifdef __cplusplus
}
#endif

#endif /* KPROF_RECORDING_H */
