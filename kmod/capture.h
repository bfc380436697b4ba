/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Locks, outermost first:
 *
 *	kprof_control_mutex	starting, stopping, targets, probes
 *	stream.mutex		read() and checkpoints; held across user faults
 *	report_mutex		turning slots into notes
 *	events_mutex		the perf events
 *	mapsets.mutex		making indexes and MAPS
 *	slots_lock		making and ending slots
 *	task_lock()		keeps a target's mm
 *	a target's mmap_lock	only ever tried
 *	spaces.lock, then space->lock, then files.lock, then a d_lock; none in an interrupt
 *	table.lock
 *	the scheduler's locks
 *	slot->lock, then the lock of the slots' hash; mapsets.lock
 *	the locks of quota.c
 *	a target's file_lock	only ever tried
 *
 * mmap() of the device holds mmap_lock and takes only the lock of the list of captures.
 */
#ifndef _KPROF_CAPTURE_H
#define _KPROF_CAPTURE_H

#include <linux/cpumask.h>
#include <linux/irq_work.h>
#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "buffer.h"
#include "cgroup.h"
#include "checkpoint.h"
#include "command.h"
#include "cost.h"
#include "event.h"
#include "file.h"
#include "kprof.h"
#include "mapset.h"
#include "ring.h"
#include "space.h"
#include "stream.h"
#include "table.h"
#include "target.h"
#include "trace.h"
#include "walker.h"

#define KPROF_NEVER U64_MAX

struct netlink_ext_ack;
struct kprof_reader;

/* A capture's share of one CPU. Only that CPU writes it, unless said otherwise. */
struct kprof_cpu {
	struct kprof_capture *cap;
	unsigned int id;

	u64 thresh_ns; /* the worker lowers it */
	bool parked; /* a clock is */
	u64 thresh_max_ns;
	u64 rate_since, wakers_since;
	unsigned int rate_stacks, wakers; /* taken since those times */
	unsigned int stacks; /* taken off CPU in all */

	struct kprof_ring ring;
	struct kprof_stack_cache *stack_cache;
	struct irq_work work;
	bool wake_reader, resume_clocks; /* for the irq_work */
	struct kprof_draft drafts[KPROF_NR_DRAFTS];
	struct kprof_resource_entry *spare;
	struct kprof_subject waker;
	u64 last_waker;
	struct kprof_counter counters[KPROF_MAX_EVENTS];

	local_t samples, waits, stacks_missed, stacks_contended, copies_skipped, wakers_skipped;
	local64_t cost_ticks;
	struct kprof_loss untold, lost; /* the reader's CPU writes these too */

	/* Written in process context, from any CPU. */
	struct kprof_buffer buffer ____cacheline_aligned;
	call_single_data_t resume_call;
	unsigned int stacks_before; /* at the worker's last look */
	unsigned int hotplug_generation;
	unsigned long read_head, read_tail;
	unsigned long collect_head;
};

struct kprof_settings {
	char name[KPROF_NAME_SIZE];
	u32 flags;
	u32 call_graph;
	u32 stack_copy;
	u32 max_depth;
	u32 ring_size; /* 0 for the default */
	u32 max_threads;
	u32 max_overhead;
	u64 thresh_ns;
	u64 delay_ns;
	u32 nr_events;
	struct kprof_event events[KPROF_MAX_EVENTS];
};

struct kprof_capture {
	/* Read on every switch and sample, and hardly ever written. */
	u64 start; /* KPROF_NEVER until all is ready */
	u64 end; /* KPROF_NEVER until the stop */
	u64 whole_from; /* start, while nothing after it is to be left out; else KPROF_NEVER */
	struct kprof_cpu __percpu *cpus;
	cpumask_var_t cpumask;
	bool copy_stacks;
	bool stack_parts; /* the reader has KPROF_ATTACH_STACK_PARTS */
	const struct kprof_walkers __rcu *walkers; /* its reader's, if that has any */
	unsigned int walkers_epoch; /* counts changes to them */
	bool walked; /* a record may hold what one of them has read */
	int clock_event; /* the first that is time, or -1 */
	struct kprof_settings set;
	struct kprof_subject idle;
	struct list_head running_node;
	struct kprof_targets targets;
	struct kprof_spaces spaces;

	struct kref refs ____cacheline_aligned;
	u64 id;
	struct list_head node; /* while it has a name */
	struct kprof_reader *reader;
	pid_t reader_pid;
	bool stopped; /* and its events are gone */
	bool discarded;
	bool has_probes;
	wait_queue_head_t wait;
	struct delayed_work worker;
	struct work_struct rescan;
	unsigned int ticks; /* of the worker */

	spinlock_t slots_lock; /* slots, and which of them a thread should have */
	struct list_head slots; /* the newest first */
	struct llist_head ended;
	atomic_t nr_threads;
	bool needs_scan;
	bool renamed; /* a process is taking or giving up the name of a target */

	struct mutex events_mutex; /* the counters' events and totals */
	struct mutex report_mutex; /* checkpoint, and taking slots off their list */
	struct kprof_checkpoint_state checkpoint;
	struct kprof_stream stream;
	struct kprof_table table;
	struct kprof_cgroups cgroups;
	struct kprof_files files;
	struct kprof_mapsets mapsets;
	struct kprof_commands commands;
	struct kprof_resources resources;
	struct kprof_recent parties;
	struct kprof_cost cost ____cacheline_aligned; /* each sample reads its slowdown */

	atomic64_t threads_missed, totals_missed, names_missed, cpus_failed;
};

extern struct mutex kprof_control_mutex;
/* The captures that have not stopped: RCU, or kprof_control_mutex. */
extern struct list_head kprof_running;

struct kprof_capture *kprof_capture_alloc(const struct kprof_settings *set,
					  const struct cpumask *cpus);
int kprof_capture_start(struct kprof_capture *cap, struct kprof_reader *reader, u32 reader_flags,
			struct netlink_ext_ack *ack);
void kprof_capture_stop(struct kprof_capture *cap);
void kprof_capture_discard(struct kprof_capture *cap);
void kprof_capture_put(struct kprof_capture *cap);
void kprof_capture_quiesce(struct kprof_capture *cap);

static inline bool kprof_capture_covers(const struct kprof_capture *cap, unsigned int cpu)
{
	return likely(!(cap->set.flags & KPROF_CAPTURE_SOME_CPUS)) ||
	       cpumask_test_cpu(cpu, cap->cpumask);
}

/* Any context. The clock of every record. */
static inline u64 kprof_now(void)
{
	return ktime_get_mono_fast_ns();
}

#endif /* _KPROF_CAPTURE_H */
