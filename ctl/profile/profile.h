/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The model behind every report:
 *
 *	p = profile_new(&view);
 *	profile_load(p, fd, name, &err);	or profile_feed(), as often as needed: they merge
 *	profile_finish(p, &err);
 *	... read the arrays, or build a profile_tree ...
 *	profile_free(p);
 *
 * The view's filters have been applied to all that is here. Every index is in range. Every string
 * is valid UTF-8 without control characters, lasts as long as the profile and is never NULL; equal
 * strings of one profile are one pointer. Strings may hold markup. Times are CLOCK_REALTIME.
 */
#ifndef PROFILE_PROFILE_H
#define PROFILE_PROFILE_H

#include "lib/kprof_recording.h"
#include "profile/cost.h"
#include "profile/view.h"

/* For an index, a CPU or a policy that is absent or unknown. */
#define PROFILE_NONE	  UINT32_MAX
#define PROFILE_NO_POLICY UINT8_MAX
/* The state of lost waits that no thread accounts for. */
#define PROFILE_STATE_WAITING KPROF_NR_STATES

/* Why a thread was off CPU. docs/causes.md says how each is told. */
enum profile_cause {
	PROFILE_CAUSE_RUNNING,
	PROFILE_CAUSE_CPU, /* without an object, runnable for no known reason */
	PROFILE_CAUSE_QUOTA,
	PROFILE_CAUSE_WAKEUP,
	PROFILE_CAUSE_LOCK,
	PROFILE_CAUSE_EVENT,
	PROFILE_CAUSE_POLL,
	PROFILE_CAUSE_SOCKET,
	PROFILE_CAUSE_PIPE,
	PROFILE_CAUSE_STORAGE,
	PROFILE_CAUSE_MEMORY,
	PROFILE_CAUSE_CHILD,
	PROFILE_CAUSE_TIMER,
	PROFILE_CAUSE_STOPPED,
	PROFILE_CAUSE_OTHER,
	PROFILE_NR_CAUSES
};

/* What a culprit did. */
enum profile_role {
	PROFILE_ROLE_NONE, /* there is no culprit */
	PROFILE_ROLE_INTERRUPT, /* an interrupt ended the wait; there is no task */
	PROFILE_ROLE_WAKER, /* it ended the wait */
	PROFILE_ROLE_OWNER, /* it held the lock, for sure */
	PROFILE_ROLE_CPU, /* it had the CPU */
};

#define PROFILE_NO_RESOURCE UINT8_MAX

/* For what a thread waited, and because of whom. Reason 0 is that of all running rows. */
struct profile_reason {
	const char *object; /* empty for none, which reports show as [none] */
	uint32_t culprit; /* a task, which need not be in the view; or PROFILE_NONE */
	uint8_t cause; /* enum profile_cause */
	uint8_t role; /* enum profile_role */
	uint8_t resource; /* enum kprof_resource_kind, or PROFILE_NO_RESOURCE */
	bool inbound; /* a socket that listens, or was accepted */
	uint8_t call; /* enum kprof_call; in format 1, what the stack shows of it */
	bool timed; /* a wait for a lock that has a time limit, or may have one */
};

enum profile_frame_kind {
	PROFILE_FRAME_GROUP, /* from --by */
	PROFILE_FRAME_USER,
	PROFILE_FRAME_KERNEL,
	PROFILE_FRAME_STATE, /* [sleep] */
	PROFILE_FRAME_GAP, /* [lost], [broken], [truncated], [swapped] */
	PROFILE_FRAME_WAKER, /* [woken by], and the process or [interrupt] that follows it */
};

#define PROFILE_NR_RUNTIMES (KPROF_RUNTIME_GO + 1)

/* A frame as it is shown. */
struct profile_frame {
	const char *name; /* not empty */
	uint32_t kind;
	uint32_t runtime; /* enum kprof_runtime, of user code */

	bool interpreter; /* as in a location; it does not tell frames apart */
};

/* A stack as it is shown: a frame below a path. Path 0 is empty; a parent precedes its children. */
struct profile_path {
	uint32_t parent;
	uint32_t frame;
};

/* Objects, locations and stacks keep the addresses that frames and paths leave out. */
struct profile_object {
	const char *path;
	const char *build_id; /* in hexadecimal */
	enum kprof_object_kind kind;
	const char *why_unnamed; /* or NULL */
	enum kprof_runtime runtime;
};

struct profile_line {
	const char *function;
	const char *file;
	uint32_t line;
};

struct profile_location {
	uint64_t offset; /* as in a kprof_frame */
	uint32_t object; /* or PROFILE_NONE */
	uint32_t lines; /* index of the innermost inlined function; the others follow it */
	uint32_t nr_lines; /* at least 1; code without a name has one such as [libc.so.6+0x1a40] */
	uint8_t kind; /* enum profile_frame_kind */
	uint8_t runtime; /* its object's */
	uint8_t gap; /* enum kprof_gap, of [broken] and [truncated] */
	bool host; /* native user code in a stack that has Python or Java frames */
	bool interpreter; /* and it is CPython's or the JVM's own */
	bool is_nameless; /* it never had a NAME */
};

/* Stack 0 is empty. */
struct profile_stack {
	uint32_t caller;
	uint32_t location;
};

struct profile_cgroup {
	const char *path;
	const char *container, *pod, *unit; /* from the path; may be empty */
	const char *namespace, *pod_name, *container_name; /* from the kubelet; likewise */
	const char *title; /* for people: "NAMESPACE/POD/CONTAINER", or else the path */
	uint64_t ns[KPROF_NR_STATES]; /* of its own threads, without its children's */
	uint64_t cause_ns[PROFILE_NR_CAUSES], reclaim_ns; /* likewise */
	uint64_t throttled_ns, nr_throttled;
	uint64_t counters[KPROF_NR_COUNTERS]; /* with its children's */
	uint32_t nr_threads;
	bool listed; /* it has threads in the view, or a limit that held those back */
};

/* The off-CPU time of one cgroup's own threads, for one cause and object. */
struct profile_cause_total {
	const char *object;
	uint32_t cgroup;
	uint32_t cause;
	uint64_t ns;
};

/* As in a kprof_pauses. */
struct profile_pauses {
	uint64_t safepoints, safepoint_ns, sync_ns, collections, collection_ns;
};

/* Any process that the recordings mention, whatever the view. */
struct profile_process {
	const char *name, *command; /* the latest; the command line may be empty */
	uint32_t pid, ppid; /* ppid is 0 if it was not recorded */
	uint32_t parent; /* a process, or PROFILE_NONE */
	bool listed; /* it has threads in the view */
	uint64_t start, end; /* of its life; 0 if unknown, or if it has not ended */
	struct profile_pauses pauses; /* of a JVM */
};

/* A thread's time in one cgroup. */
struct profile_thread {
	const char *comm, *process; /* the latest */
	uint32_t pid, tid;
	uint32_t cgroup;
	uint32_t proc; /* its process */
	bool kernel;
	bool exited;
	bool estimated; /* from samples: the file was cut, or a filter splits the exact totals */
	uint64_t start, end;
	uint64_t switches;
	uint64_t ns[KPROF_NR_STATES];
	uint64_t lost_ns; /* the part of ns[] whose stacks were dropped */
	/* The same time as in ns[], exactly. Only with PROFILE_KEEP_TID; all 0 otherwise. */
	uint64_t cause_ns[PROFILE_NR_CAUSES];
	uint64_t reclaim_ns; /* the part of its running time that was stalled on memory */
};

/* A thread under one name. With roots_only, one task may stand for many, and have no thread. */
struct profile_task {
	const char *comm, *process;
	const char *command; /* the command line of the program that it ran then; may be empty */
	uint32_t pid, tid;
	uint32_t cgroup;
	uint32_t thread; /* PROFILE_NONE for interrupts, lost time and culprits outside the view */
	uint32_t proc; /* its process; PROFILE_NONE if it has no one thread's TID */
	uint32_t kernel; /* 1 for a kernel thread */
	uint64_t program; /* differs between tasks whose command lines may; 0 if it has none */
};

struct profile_waker {
	uint32_t task; /* PROFILE_NONE for an interrupt */
	uint32_t stack;
};

/* As in a kprof_resolved_sample. */
struct profile_access {
	uint64_t addr, data_src, code_page_size;
};

/* profile_row.flags */
#define PROFILE_ROW_LOST    0x01 /* time whose records were dropped; the stack is [lost] */
#define PROFILE_ROW_USER    0x02 /* the thread has a user stack */
#define PROFILE_ROW_WHOLE   0x04 /* and it reaches the root */
#define PROFILE_ROW_COPIED  0x08 /* it was unwound from a full copy */
#define PROFILE_ROW_NO_MAPS 0x10 /* it ends where the mappings were not known */
#define PROFILE_ROW_RECLAIM 0x20 /* it was running, but stalled on memory */

/*
 * Samples that agree in the fields up to flags. A wait is in one row for its blocked part, and in
 * one for each share of its runnable part.
 */
struct profile_row {
	uint32_t task;
	uint32_t stack;
	uint32_t cpu; /* PROFILE_NONE without PROFILE_KEEP_CPU, and for lost time */
	uint32_t waker; /* or PROFILE_NONE */
	uint32_t access; /* or PROFILE_NONE */
	uint32_t reason;
	uint8_t policy;
	uint8_t state; /* enum kprof_state, or PROFILE_STATE_WAITING */
	uint8_t event; /* if it is running */
	uint8_t flags;

	uint32_t root; /* the path of its --by frames */
	uint32_t path; /* below those: the stack, any waker and, for a wait, the state */
	uint64_t weight; /* nanoseconds, or the event's count */
	uint64_t sampled; /* the part of a wait's weight that is from sampled waits */
	uint64_t count; /* of records; a wait is counted in only one of its rows */
};

/* One sample, or one part of a wait. A row's moments add up to its weight. */
struct profile_moment {
	uint64_t time;
	uint64_t length; /* 0 for a sample; for lost time, the span that it lies somewhere within */
	uint64_t weight;
	uint32_t row;
};

/* profile_wait.flags */
#define PROFILE_WAIT_SAMPLED 0x01 /* it stands for other short waits too */
#define PROFILE_WAIT_OPEN    0x02 /* the recordings end before it does, at a checkpoint */
#define PROFILE_WAIT_TIMED   0x04 /* its stack shows that it waits for a lock with a time limit */

/*
 * One recorded wait, with the parts that checkpoints split joined. It is here if the view has any
 * of its time. --time clips its weights, and not its times.
 */
struct profile_wait {
	uint64_t start, woken, end; /* blocked up to woken, and runnable from there */
	uint64_t blocked_ns,
		runnable_ns; /* its weights, which are its times unless it is sampled */
	uint32_t task;
	/* Of the blocked part; or of the largest share, if it was never blocked. */
	uint32_t row; /* which has the stack, the path and the state */
	uint32_t reason;
	uint32_t shares, nr_shares; /* they add up to runnable_ns; the largest is first */
	uint32_t flags;
};

struct profile_share {
	uint64_t ns;
	uint32_t row;
	uint32_t reason;
};

struct profile_event {
	const char *name;
	bool time; /* its weights are nanoseconds */
	uint64_t samples, weight;
};

/* A sentence that every report shows. */
struct profile_note {
	const char *text;
	bool warning; /* something is missing; otherwise it is only information */
};

struct profile {
	const struct profile_view *view;
	/* For a format that holds one mode: the view's, or else the best for this recording. */
	enum profile_mode mode;
	uint32_t event; /* what PROFILE_MODE_CPU shows; PROFILE_NONE after "-e none" */

	const char *name; /* of the first file */
	const char *hostname, *release, *command; /* likewise */
	unsigned int nr_files;
	uint64_t origin; /* the start of the earliest capture, which --time counts from */
	uint64_t first, last; /* the start and end of the recordings, whatever --time says */
	uint64_t start, end;
	uint64_t duration; /* end - start, less any gaps between files */
	bool cut;
	bool several_hosts; /* the files differ in their hostname */
	bool has_pods; /* some cgroup has Kubernetes names */
	bool rows_sorted; /* by stack; otherwise in the order in which they were first seen */
	unsigned int keep; /* PROFILE_KEEP_*: all that the view needs */

	uint64_t ns[KPROF_NR_STATES]; /* of all threads */
	uint64_t cause_ns[PROFILE_NR_CAUSES], reclaim_ns; /* likewise */
	uint64_t interrupt_ns; /* on idle CPUs, which is no thread's time */
	uint64_t samples, waits; /* records, of the chosen event and off CPU */
	uint64_t user_stacks, whole_stacks; /* among those */
	uint64_t lost_records, lost_ns; /* of the recordings, whatever the view */
	uint64_t threads_missed;
	struct profile_cost cost; /* of each capture from its start, whatever the view */

	struct profile_row *rows;
	struct profile_moment *moments;
	struct profile_path *paths;
	struct profile_frame *frames;
	struct profile_stack *stacks;
	struct profile_location *locations;
	struct profile_line *lines;
	struct profile_object *objects;
	struct profile_task *tasks;
	struct profile_thread *threads; /* the busiest first */
	struct profile_cgroup *cgroups;
	struct profile_waker *wakers;
	struct profile_access *accesses;
	struct profile_event *events;
	struct profile_note *notes;
	struct profile_reason *reasons;
	struct profile_process *processes;
	struct profile_cause_total *cause_totals; /* the largest first; they add up to cause_ns[] */
	struct profile_wait *single_waits; /* with PROFILE_KEEP_WAITS; in order of start */
	struct profile_share *shares;
	size_t nr_rows, nr_moments, nr_paths, nr_frames, nr_stacks, nr_locations, nr_lines;
	size_t nr_objects, nr_tasks, nr_threads, nr_cgroups, nr_wakers, nr_accesses, nr_events;
	size_t nr_notes, nr_reasons, nr_processes, nr_cause_totals, nr_single_waits, nr_shares;
};

/* The view must outlast the profile. */
struct profile *profile_new(const struct profile_view *view);
void profile_free(struct profile *p);

/* Around the records of each file; name is for messages. */
void profile_begin_file(struct profile *p, const char *name);
/*
 * cause is why the reading stopped early, or NULL. A file that is cut or damaged keeps what
 * precedes the fault, with a note. Returns 0 or -1.
 */
int profile_end_file(struct profile *p, const struct kprof_error *cause, struct kprof_error *err);

/*
 * Adds one checked, resolved record; a HEADER comes first. It is a resolver_sink, with the profile as
 * its context. Returns 0, or -EBADMSG if the stream makes no sense from here on.
 */
int profile_feed(void *profile, const struct kprof_record *rec);

/* Fills in the profile. Fails if the view asks for an event or a mode that was not recorded. */
int profile_finish(struct profile *p, struct kprof_error *err);

/* Whether a format that holds all modes should show this one. */
bool profile_has_mode(const struct profile *p, enum profile_mode mode);
/* Whether the mode's weights are nanoseconds, and not counts of p->event. */
bool profile_is_time(const struct profile *p, enum profile_mode mode);
/* What a row weighs in a mode: 0 if it has no part in it. */
uint64_t profile_weight(const struct profile *p, const struct profile_row *row,
			enum profile_mode mode);

/* The reason of the wait's largest part: the blocked one, or a share. */
const struct profile_reason *profile_wait_reason(const struct profile *p,
						 const struct profile_wait *wait);

bool profile_has_runtimes(const struct profile *p);
/* Whether native code runs its functions. Go's are native code themselves. */
bool profile_runtime_is_hosted(unsigned int runtime);
const char *profile_runtime_name(unsigned int runtime); /* "Python" */

/* Sums of an ns[] array. */
uint64_t profile_blocked(const uint64_t *ns);
uint64_t profile_wall(const uint64_t *ns);

const char *profile_mode_name(enum profile_mode mode); /* "offcpu" */
const char *profile_state_name(unsigned int state); /* "sleep" */
const char *profile_cause_name(unsigned int cause); /* "lock" */
extern const char *const profile_cause_names[]; /* all of them, up to a NULL */
const char *profile_counter_name(unsigned int counter); /* "memory_high" */
const char *profile_policy_name(unsigned int policy); /* "SCHED_BATCH" */

#endif /* PROFILE_PROFILE_H */
