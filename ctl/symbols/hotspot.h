/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reads a running HotSpot JVM, by the tables in which it describes its own structures for
 * debuggers. The JVM is not stopped, and its memory may hold anything.
 */
#ifndef SYMBOLS_HOTSPOT_H
#define SYMBOLS_HOTSPOT_H

#include "symbols/process.h"
#include "util/array.h"

#define HOTSPOT_LIBRARY	  "libjvm.so"
#define HOTSPOT_OLDEST	  17
#define HOTSPOT_MAX_HEAPS 4
#define HOTSPOT_MAX_NAME  256
#define HOTSPOT_ABSENT	  UINT64_MAX

/* The offset of a member, the address of a static one, or the size of a type. */
enum hotspot_key {
	HS_MAJOR,
	HS_RELEASE,
	HS_FLAGS,
	HS_NR_FLAGS,
	HS_FLAG_SIZE,
	HS_FLAG_NAME,
	HS_FLAG_ADDR,
	HS_HEAPS,
	HS_LIST_LENGTH,
	HS_LIST_DATA,
	HS_HEAP_MEMORY,
	HS_HEAP_SEGMAP,
	HS_HEAP_SHIFT,
	HS_SPACE_LOW,
	HS_SPACE_HIGH,
	HS_BLOCK_SIZE,
	HS_BLOCK_USED,
	HS_BLOB_NAME,
	HS_BLOB_SIZE,
	HS_BLOB_FRAME_SIZE,
	HS_BLOB_DATA,
	HS_BLOB_CODE,
	HS_NM_METHOD,
	HS_NM_ID,
	HS_NM_STATE,
	HS_NM_STUBS,
	HS_NM_ENTRY,
	HS_NM_ENTRY_BCI,
	HS_NM_OSR_ENTRY,
	HS_NM_DEOPT,
	HS_NM_ORIG_PC,
	HS_NM_PCS,
	HS_NM_SCOPES,
	HS_PC_SIZE,
	HS_PC_OFFSET,
	HS_PC_SCOPE,
	HS_METHOD_CONST,
	HS_CONST_SIZE,
	HS_CONST_LENGTH,
	HS_CONST_POOL,
	HS_CONST_FLAGS,
	HS_CONST_CODE_SIZE,
	HS_CONST_NAME,
	HS_POOL_SIZE,
	HS_POOL_TAGS,
	HS_POOL_HOLDER,
	HS_POOL_SOURCE,
	HS_KLASS_NAME,
	HS_KLASS_LOADER,
	HS_SYMBOL_LENGTH,
	HS_SYMBOL_BODY,
	HS_INTERPRETER,
	HS_QUEUE_BUFFER,
	HS_QUEUE_END,
	HS_CODELET_SIZE,
	HS_CODELET_NAME,
	HS_CALL_STUB_RETURN,
	HS_NR_THREADS,
	HS_THREADS,
	HS_THREADS_LENGTH,
	HS_THREADS_DATA,
	HS_THREAD_OS,
	HS_THREAD_OBJECT,
	HS_THREAD_ANCHOR,
	HS_THREAD_STACK,
	HS_OS_TID,
	HS_ANCHOR_SP,
	HS_ANCHOR_PC,
	HS_ANCHOR_FP,
	HS_COUNTERS,
	HS_HEAP,
	HS_HEAP_COLLECTIONS,

	/* A JVM may lack those from here on. */
	HS_FIRST_OPTIONAL,
	HS_NM_DEOPT_MH = HS_FIRST_OPTIONAL,
	HS_NM_PCS_END,
	HS_NM_METADATA,
	HS_NM_IMMUTABLE,
	HS_NM_IMMUTABLE_SIZE,
	HS_BLOB_MUTABLE,
	HS_BLOB_RELOCATIONS,
	HS_THREAD_KLASS,
	HS_STRING_KLASS,
	HS_KLASS_POOL,
	HS_KLASS_FIELDS,
	HS_KLASS_FIELD_STREAM,
	HS_OOP_BASE,
	HS_OOP_SHIFT,
	HS_NR_KEYS
};

enum hotspot_flag {
	HS_FRAME_POINTERS,
	HS_NARROW_OOPS,
	HS_NARROW_CLASSES,
	HS_COMPACT_HEADERS,
	HS_ZGC,
	HS_GENERATIONAL_ZGC,
	HS_NR_KNOWN_FLAGS
};

struct hotspot_heap {
	uint64_t start, end, segmap;
	uint32_t shift;
};

/* What does not change once a JVM has started. */
struct hotspot {
	uint32_t major;
	char release[64];
	char lacks[64]; /* the first thing that its tables should have had */
	uint64_t at[HS_NR_KEYS];
	bool flags[HS_NR_KNOWN_FLAGS];
	struct hotspot_heap heaps[HOTSPOT_MAX_HEAPS];
	uint64_t interpreter, interpreter_end;
	uint64_t call_stub_return; /* of every call from native code into Java */
	uint32_t thread_name, string_value, string_coder; /* fields of Java objects; 0 if unknown */
};

enum hotspot_state {
	HOTSPOT_READY,
	HOTSPOT_STARTING,
	HOTSPOT_UNKNOWN, /* not HotSpot, or a version that cannot be read */
};

enum hotspot_state hotspot_attach(struct hotspot *vm, struct memory *m, uint64_t base);

static inline const struct hotspot_heap *hotspot_heap_of(const struct hotspot *vm, uint64_t pc)
{
	for (size_t i = 0; i < HOTSPOT_MAX_HEAPS; i++)
		if (pc >= vm->heaps[i].start && pc < vm->heaps[i].end)
			return &vm->heaps[i];
	return NULL;
}

static inline bool hotspot_interprets(const struct hotspot *vm, uint64_t pc)
{
	return pc >= vm->interpreter && pc < vm->interpreter_end;
}

/* From an interpreted frame's frame pointer, on both machines. */
#define HOTSPOT_SLOT_SENDER_SP (-8)
#define HOTSPOT_SLOT_METHOD    (-24)

enum hotspot_kind {
	HOTSPOT_BYTECODE, /* a method, as the interpreter runs it */
	HOTSPOT_COMPILED,
	HOTSPOT_INTERPRETER,
	HOTSPOT_STUB,
};

/* A function, and the line in it. In the interpreter, a part of that. */
struct hotspot_scope {
	uint32_t caller; /* the scope that it is inlined in, + 1; always an earlier one */
	uint32_t name, file; /* in the strings */
	uint32_t line;
};

/* The code from the last site up to this offset is in this scope. */
struct hotspot_site {
	uint32_t end;
	uint32_t scope;
};

/* All that is needed of a method or a blob of machine code. Scope 0 is the whole of it. */
struct hotspot_code {
	uint32_t size; /* with what follows: sites, scopes, machine code and strings */
	uint32_t kind;
	uint64_t identity; /* differs from that of other code which has had its address */
	uint64_t start;
	uint32_t length;
	uint32_t nr_sites, nr_scopes;
	uint32_t frame_size; /* with the return address */

	/* Of compiled methods, from start. */
	uint32_t entry; /* what precedes it checks the receiver, and has no frame */
	uint32_t osr_entry; /* where the interpreter jumps in; else the same */
	uint32_t stubs;
	uint32_t deopt[2]; /* a return address that is one of these is kept in the frame instead, */
	uint32_t orig_pc; /* this far above the stack pointer */
	struct hotspot_site sites[];
};

static inline const struct hotspot_scope *hotspot_scopes(const struct hotspot_code *code)
{
	return (const void *)(code->sites + code->nr_sites);
}

static inline const uint8_t *hotspot_bytes(const struct hotspot_code *code)
{
	return (const void *)(hotspot_scopes(code) + code->nr_scopes);
}

static inline const char *hotspot_strings(const struct hotspot_code *code)
{
	return (const char *)hotspot_bytes(code) +
	       (code->kind == HOTSPOT_BYTECODE ? 0 : code->length);
}

/* The site that an address is in, or NULL. */
const struct hotspot_site *hotspot_site_at(const struct hotspot_code *code, uint64_t addr);
/* Whether this many bytes start with code whose every index is in range. */
bool hotspot_code_is_sound(const struct hotspot_code *code, size_t size);

/*
 * The blob around an address in the code cache, or else the Method at it. Allocated, or NULL.
 * If *identity is what it has, that is left as it is and no more is read; otherwise it is set,
 * to 0 if there is nothing.
 */
struct hotspot_code *hotspot_read_code(const struct hotspot *vm, struct memory *m, uint64_t addr,
				       uint64_t *identity);

/* A compressed stream of numbers. Past its end it gives zeros. */
struct hotspot_stream {
	const uint8_t *at, *end;
	uint32_t major;
};

uint32_t hotspot_stream_next(struct hotspot_stream *s);
/* Entry index of a constant pool, as UTF-8; empty if that is no name. */
char *hotspot_pool_string(const struct hotspot *vm, struct memory *m, uint64_t pool, uint32_t index,
			  char *to, size_t size);
/* Turns UTF-16 into UTF-8, and cuts it to fit. */
void hotspot_utf8(char *to, size_t size, const uint16_t *units, size_t count);

struct hotspot_thread {
	uint32_t tid; /* in its own PID namespace */
	char name[HOTSPOT_MAX_NAME];
};

struct hotspot_survey {
	ARRAY(struct hotspot_thread) threads; /* those whose names the kernel cuts */
	ARRAY(uint64_t) code; /* what may be on the stacks of the threads that wait */
};

void hotspot_find_fields(struct hotspot *vm, struct memory *m);
/* With a tid, gives only that thread's name. */
void hotspot_survey(const struct hotspot *vm, struct memory *m, uint32_t tid,
		    struct hotspot_survey *survey);

struct hotspot_pauses {
	uint64_t safepoints, safepoint_ns, sync_ns, collections, collection_ns;
};

struct hotspot_counters {
	bool has_pauses; /* not with -XX:-UsePerfData */
	struct hotspot_pauses pauses;
	/* These change before a class, or from JDK 20 on a compiled method, is freed. */
	uint64_t class_frees, code_frees;
	uint64_t last_free; /* of the last collection that might have, by CLOCK_REALTIME; or 0 */
};

void hotspot_read_counters(const struct hotspot *vm, struct memory *m, struct hotspot_counters *c);

#endif /* SYMBOLS_HOTSPOT_H */
