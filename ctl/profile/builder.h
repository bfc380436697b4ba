/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A profile while it is being filled; private to this directory.
 *
 * A stream is the records from one HEADER to the next. Each appends its objects, locations and
 * stacks to the profile's, so an ID plus the stream's base is an index. Samples are added to their
 * row as they come. Names may come at the very end, so paths are not made, or matched against
 * --include and --exclude, until profile_finish(). Causes need names too: until then, a row's
 * reason is the index of a clue.
 *
 * A round is the part of a stream up to a checkpoint, or after the last one.
 */
#ifndef PROFILE_BUILDER_H
#define PROFILE_BUILDER_H

#include "profile/cause.h"
#include "profile/dimension.h"
#include "profile/table.h"
#include "util/intern.h"

#define AS(type, rec) ((const struct kprof_##type *)(rec))

/* Stacks that every profile has. */
enum {
	STACK_EMPTY,
	STACK_UNKNOWN,
	STACK_LOST
};

struct span {
	uint64_t start, end;
};

/* A thread's times while they are added up. The members before thread are its key. */
struct thread_sums {
	uint64_t born;
	uint32_t pid, tid, cgroup, boot;

	struct profile_thread thread; /* ns[] has the totals that lie wholly in the view */
	uint64_t split[KPROF_NR_STATES]; /* the share in the view of totals that --time cuts */
	uint64_t pending[KPROF_NR_STATES]; /* sampled since the last checkpoint */
	uint64_t pending_from; /* the time of the earliest of those samples */
	uint32_t pending_round, totals_round; /* when it last had a sample, and a THREAD */
	uint32_t listed_at; /* its index in the profile's threads, or PROFILE_NONE */
	unsigned int causes; /* a bit for each that its rows have */
	bool present; /* it has totals in the view */
	bool sampled; /* it has rows in the view */
};

/* A TASK record, which becomes a task when it is first used. */
struct stream_task {
	struct kprof_task raw;
	uint32_t task;
	uint32_t row_task; /* the same, or one shared by all tasks with the same --by frames */
	uint32_t proc, program;
	bool shown;
};

/* A process while its records come in. The members before process are its key. */
struct process_entry {
	uint64_t started;
	uint32_t pid, boot;

	struct profile_process process;
	uint64_t named_by; /* the ID of its latest TASK; UINT64_MAX once a THREAD has named it */
	uint64_t seen; /* the end of its latest THREAD */
	uint32_t program;
};

/* A COMMAND, which may come after the tasks that refer to it. */
struct program {
	uint64_t id, capture;

	const char *command; /* NULL until then */
};

/* A wait that checkpoints split. The members before woken are its key. */
struct split_wait {
	uint64_t began;
	uint32_t tid, capture;

	uint64_t woken, end; /* of its latest part that was blocked, and of its latest */
	uint64_t row_end; /* of the part that its single wait has its row from */
	uint32_t woken_by; /* as in a clue */
	bool by_irq, open;
	uint32_t single; /* a single wait + 1 */
};

/* The blocked part of a single wait, or a share, between two checkpoints. */
struct wait_piece {
	uint64_t ns;
	uint32_t wait, row;
};

/* A wait whose waker has not come yet. */
struct early_wait {
	struct kprof_resolved_wait *rec;
	uint32_t split;
};

/* One state of a THREAD's lost_ns. */
struct thread_loss {
	struct span span;
	uint64_t ns, ns_in_view;
	uint32_t task; /* PROFILE_NONE if it is not shown */
	uint8_t state;
};

/* Lost nanoseconds. Index 0 is on CPU, and 1 is off CPU. */
struct losses {
	uint64_t reported[2], in_view[2];
};

/* The stream that is being read. Its times are CLOCK_MONOTONIC. */
struct stream {
	bool open;
	struct kprof_header header;
	uint32_t boot, capture;
	uint64_t to_realtime;
	struct span view;
	uint64_t checkpoint, latest;
	uint32_t first_round;
	uint8_t events[KPROF_MAX_EVENTS];
	uint32_t clock; /* the header's first event that measures time, or PROFILE_NONE */
	size_t object_base, location_base, stack_base;

	struct map cgroups; /* ID to index + 1, as are the next two */
	struct map task_ids;
	struct map waker_ids;
	struct map thread_names; /* the ID of a task to its whole name */
	struct map resources; /* ID to a clue that has only the resource */
	struct stream_task unknown_task; /* used for any task that has no TASK record */

	ARRAY(struct stream_task) tasks;
	ARRAY(struct clue) facts;
	ARRAY(struct early_wait) early_waits;
	ARRAY(uint32_t) pending_threads;
	ARRAY(struct thread_loss) thread_losses;
	struct losses losses;
};

struct recorded_capture {
	uint64_t id, boot;

	struct kprof_header header;
	struct kprof_checkpoint checkpoint; /* the latest; all zeros if there was none */
};

struct boot {
	const char *id;

	uint64_t to_realtime;
};

struct builder {
	struct profile profile;
	struct stream stream;
	const char *file; /* that is being loaded */
	const char *fault; /* why profile_feed() failed */
	bool file_cut; /* a note already says that it is cut or damaged */
	bool has_facts; /* some stream is newer than format 1 */
	bool off_cpu; /* some stream recorded waits */
	uint32_t round; /* goes up with each header and checkpoint */
	uint64_t undescribed; /* records that refer to what their stream lacks */
	struct losses losses, thread_losses;

	struct interner strings;

	ARRAY(struct span) windows;
	TABLE(struct boot) boots;
	TABLE(struct recorded_capture) captures;
	TABLE(struct thread_sums) sums;
	ARRAY(uint16_t) depths; /* of each stack */
	struct map noted;
	struct profile_row batch[TABLE_BATCH]; /* not yet added to rows */
	uint32_t batch_pieces[TABLE_BATCH]; /* the piece that each is, or PROFILE_NONE */
	size_t nr_batched;
	TABLE(struct clue) clues;
	TABLE(struct process_entry) process_entries;
	TABLE(struct program) programs;
	TABLE(struct split_wait) splits;
	struct map open_waits; /* a TID to the split wait + 1 of its last open part */
	ARRAY(struct wait_piece) pieces;

	TABLE(struct profile_row) rows;
	ARRAY(struct profile_moment) moments;
	TABLE(struct profile_path) paths;
	TABLE(struct profile_frame) frames;
	ARRAY(struct profile_stack) stacks;
	ARRAY(struct profile_location) locations;
	ARRAY(struct profile_line) lines;
	ARRAY(struct profile_object) objects;
	TABLE(struct profile_task) tasks; /* thread indexes sums until totals_finish() */
	ARRAY(struct profile_thread) threads;
	TABLE(struct profile_cgroup) cgroups;
	TABLE(struct profile_waker) wakers;
	TABLE(struct profile_access) accesses;
	TABLE(struct profile_event) events;
	ARRAY(struct profile_note) notes;
	TABLE(struct profile_reason) reasons;
	ARRAY(struct profile_process) processes;
	TABLE(struct profile_cause_total) cause_totals;
	ARRAY(struct profile_wait) single_waits; /* row is a piece until waits_finish() */
	ARRAY(struct profile_share) shares;
};

static inline struct builder *builder_of(struct profile *p)
{
	return (struct builder *)p;
}

static inline const char *record_string(const struct kprof_record *rec, uint32_t offset)
{
	return offset ? (const char *)rec + offset : "";
}

static inline uint64_t share_of(uint64_t value, uint64_t part, uint64_t whole)
{
	return part == whole ? value : (__uint128_t)value * part / whole;
}

/* profile.c */
const char *builder_string(struct builder *b, const char *text);
__printf(2, 3) const char *builder_format(struct builder *b, const char *format, ...);
__printf(3, 4) void builder_note(struct builder *b, bool warning, const char *format, ...);
__printf(3, 4) int builder_fail(struct kprof_error *err, int code, const char *format, ...);

/* The first event that measures time, or PROFILE_NONE. */
uint32_t builder_clock(const struct builder *b);

/* feed.c */
void stream_end(struct builder *b);
/* Narrows a span to the view, and gives the part of weight that is left. */
uint64_t stream_clip(const struct stream *s, struct span *span, uint64_t weight);

/* code.c. The add functions return NULL, or what is wrong with the record. */
void code_init(struct builder *b);
const char *code_add_object(struct builder *b, const struct kprof_object *rec);
const char *code_add_frame(struct builder *b, const struct kprof_frame *rec);
const char *code_add_name(struct builder *b, const struct kprof_name *rec);
const char *code_add_stack(struct builder *b, const struct kprof_stack *rec);
uint32_t code_stack(struct builder *b, uint32_t id);
void code_name_unnamed(struct builder *b);

/* unnamed.c. The first takes a NOTE on an object, and returns as those of code.c do. */
const char *unnamed_add_note(struct builder *b, const struct kprof_note *rec);
void unnamed_make_notes(struct builder *b);

/* tasks.c */
uint32_t tasks_cgroup(struct builder *b, const char *path);
void tasks_add_pod(struct builder *b, const struct kprof_pod *rec);
void tasks_add_name(struct builder *b, const struct kprof_thread_name *rec);
void tasks_add(struct builder *b, const struct kprof_task *rec);
/*
 * tid is used only if the stream has no such task. With PROFILE_NONE, all of those are one thread.
 * The result lasts until the next call.
 */
const struct stream_task *tasks_find(struct builder *b, uint64_t id, uint32_t tid);
/* The task + 1, or 0 if the stream does not describe it. */
uint32_t tasks_party(struct builder *b, uint64_t id);
/* The task for lost time that no thread accounts for. */
uint32_t tasks_unowned(struct builder *b);

/* processes.c */
void processes_add_task(struct builder *b, struct stream_task *task);
void processes_add_pauses(struct builder *b, const struct kprof_pauses *rec);
void processes_add_command(struct builder *b, const struct kprof_command *rec);
void processes_add_thread(struct builder *b, const struct stream_task *task,
			  const struct kprof_thread *rec);
/* Gives the tasks their command lines, and the processes their parents. */
void processes_finish(struct builder *b);

/* reasons.c */
void reasons_init(struct builder *b);
void reasons_add_resource(struct builder *b, const struct kprof_resource *rec);
const char *reasons_add_facts(struct builder *b, const struct kprof_facts *rec);
struct clue reasons_blocked_clue(struct builder *b, const struct kprof_resolved_wait *rec);
struct clue reasons_share_clue(struct builder *b, uint32_t task,
			       const struct kprof_resolved_share *share);
/* Turns each row's clue into a reason. */
void reasons_make(struct builder *b);

/* waits.c */
/* Each part of a wait is shown here once, as it comes. Returns its split wait + 1, or 0. */
uint32_t waits_join(struct builder *b, const struct kprof_resolved_wait *rec);
/* Returns the single wait that the part belongs to. Its blocked piece must be added next. */
uint32_t waits_add(struct builder *b, const struct kprof_resolved_wait *rec, uint32_t split,
		   uint32_t task, bool blocked);
void waits_finish(struct builder *b);

/* cause_totals.c */
void cause_totals_make(struct builder *b, uint32_t clock);

/* samples.c */
void samples_add_sample(struct builder *b, const struct kprof_resolved_sample *rec);
void samples_add_wait(struct builder *b, const struct kprof_resolved_wait *rec);
void samples_add_waker(struct builder *b, const struct kprof_resolved_waker *rec);
void samples_add_lost(struct builder *b, const struct kprof_lost *rec);
void samples_end_stream(struct builder *b);
void samples_add_unowned_losses(struct builder *b);

/* totals.c */
void totals_add_thread(struct builder *b, const struct kprof_thread *rec);
void totals_add_sample(struct builder *b, uint32_t task, struct span span, unsigned int state,
		       uint64_t ns);
void totals_end_round(struct builder *b, bool checkpoint);
void totals_finish(struct builder *b);

/* runtimes.c */
void runtimes_mark_hosts(struct builder *b);

/* paths.c */
void paths_make(struct builder *b);

/* filter.c */
bool filter_task(struct builder *b, const struct profile_task *task);
bool filter_cpu(struct builder *b, uint32_t cpu, uint8_t policy);
bool filter_picks_tasks(const struct profile_view *view);
/* Whether the view takes some of a thread's samples and not others, apart from time and state. */
bool filter_picks_samples(const struct profile_view *view);
void filter_rows_by_length(struct builder *b);
void filter_rows_by_pattern(struct builder *b);
void filter_rows_by_value(struct builder *b);

/* gaps.c */
void gaps_note(struct builder *b);

/* notes.c */
void notes_make(struct builder *b);

/* Whether the mode and the event take it in. */
static inline bool row_is_in_view(const struct profile *p, const struct profile_row *row)
{
	if (row->state != KPROF_STATE_RUNNING)
		return p->view->mode != PROFILE_MODE_CPU;
	return row->event == p->event && p->view->mode != PROFILE_MODE_OFFCPU;
}

#endif /* PROFILE_BUILDER_H */
