/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What is known of one running JVM: the state that java.c, jvm.c and java_step.c share.
 *
 * Its memory is read some time after a trace was taken, and by then code may have been freed and
 * its address used again. So code names a frame only if it is known to have been there at the
 * time: it was seen both before and after, or the JVM has freed nothing of its kind since.
 */
#ifndef RESOLVE_JVM_H
#define RESOLVE_JVM_H

#include "resolve/source.h"
#include "symbols/hotspot_job.h"

/* Times here are those of now_ns(). */
struct java_code {
	struct hotspot_code *is;
	uint64_t addr; /* what it was asked for by */
	uint64_t from, until; /* between these, a frame at its address is its */
	uint64_t epoch; /* and on to the end of this one, in which a trace showed it in use */
	uint64_t used;
	struct map frames; /* by address, a struct number */
};

/* When the JVM has freed methods, or machine code. An epoch is a stretch in which it has not. */
struct java_frees {
	uint64_t counter;
	uint64_t freed; /* when that was last seen to have changed */
	uint64_t epoch, began;
	uint64_t quiet_since; /* what has been in use at any time since is still there */
};

enum jvm_state {
	JVM_STARTING,
	JVM_LIVE,
	JVM_GONE,
	JVM_UNREADABLE,
};

struct jvm {
	struct kprof_task task;
	enum jvm_state state;
	char *trouble; /* for a note, or NULL */
	struct number object, noted;
	uint64_t used;

	struct hotspot vm;
	int memory;
	struct helper_job *late; /* nothing more is asked while it runs */
	uint64_t attached, retry;
	uint64_t polled; /* frees are known up to this time */
	int64_t credit_ns; /* how much longer it may be waited for, as of the next */
	uint64_t credited;
	uint64_t refused; /* the time of the last trace for which it could not be asked */

	uint32_t sweeper;
	struct java_frees method_frees, blob_frees;
	struct map methods; /* by address */
	struct map absent; /* an address, to the time when there was nothing at it */
	size_t bytes;

	ARRAY(struct java_code *) blobs; /* by start */
	ARRAY(struct java_code *) retired; /* a walk may refer to them until the next flush */

	uint64_t survey_due;
	struct map thread_names; /* by the TID in its namespace, a struct java_thread_name */
	bool has_pauses;
	struct hotspot_pauses pauses, pauses_sent;
};

struct java_thread_name {
	uint64_t read;
	char text[];
};

/* jvm.c. These wait for a helper, for a bounded time. Each is for a trace that was taken at time. */
void jvm_attach(struct resolve_env *env, struct jvm *jvm, uint64_t addr, uint64_t time);
void jvm_poll(struct resolve_env *env, struct jvm *jvm, uint64_t time);
void jvm_fetch(struct resolve_env *env, struct jvm *jvm, uint64_t addr, uint64_t time);
/* Reads what waiting threads are in, if that is due: they may not be traced until the JVM exits. */
void jvm_read_ahead(struct resolve_env *env, struct jvm *jvm);
/* The whole name of a thread, or NULL. It lasts until the next of these calls. */
const char *jvm_thread_name(struct resolve_env *env, struct jvm *jvm,
			    const struct kprof_task *task);

static inline bool jvm_may_ask(const struct jvm *jvm, uint64_t time)
{
	return jvm->state == JVM_LIVE && jvm->refused != time;
}

/* java_code.c: the cache. An address is in the code cache, or else that of a Method. */
struct java_code *java_code_cached(const struct jvm *jvm, uint64_t addr);
/* Takes over what was read, at some time after asked. NULL if there is nothing at the address. */
void java_code_put(struct jvm *jvm, uint64_t addr, struct hotspot_code *is, uint64_t asked);
/* For a walk: misses if the JVM must be asked. What it gives may not be proven. */
struct java_code *java_code_find(const struct jvm *jvm, struct walk *walk, uint64_t addr);
bool java_code_is_proven(const struct jvm *jvm, const struct java_code *code, uint64_t time);
/* Whether it must be read again for a trace that is taken from now on. */
bool java_code_is_stale(const struct jvm *jvm, const struct java_code *code);
/* It is on the stack of a trace. */
void java_code_use(struct jvm *jvm, struct java_code *code, uint64_t time, uint64_t now);
/* Frees what is retired, and what was last used before this time. */
void java_code_trim(struct jvm *jvm, uint64_t before);

/* In a frame's address: the interpreter is taking a monitor. */
#define JAVA_LOCKING (1ULL << 63)
/* Or compiled code is checking the receiver's class, which may show that another method is meant. */
#define JAVA_DISPATCHING (1ULL << 62)
#define JAVA_STATES	 (JAVA_LOCKING | JAVA_DISPATCHING)

/*
 * java_step.c: sets the rule of a frame in the code cache, and the code that names it, if any.
 * Its pc becomes the address in that code: a bytecode's, or 0 for no place in particular.
 */
void java_step(const struct jvm *jvm, struct walk *walk, struct unwind_frame *frame);

#endif /* RESOLVE_JVM_H */
