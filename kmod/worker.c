// SPDX-License-Identifier: GPL-2.0-only
/* A capture's housekeeping, which nothing on the hot paths has to ask for. */
#include "sched.h"
#include "watch.h"
#include "worker.h"

#define TICKS_PER_SECOND 5
#define RECENT_SECONDS	 5

struct workqueue_struct *kprof_workqueue;

static void rescan(struct work_struct *work)
{
	struct kprof_capture *cap = container_of(work, struct kprof_capture, rescan);

	mutex_lock(&kprof_control_mutex);
	if (!cap->stopped)
		kprof_slots_scan(cap);
	mutex_unlock(&kprof_control_mutex);
}

/* Not in NMI or under scheduler locks. Has every thread matched against the targets again. */
void kprof_worker_scan(struct kprof_capture *cap)
{
	queue_work(kprof_workqueue, &cap->rescan);
}

/* After the stop, nothing is to follow the final checkpoint, and all is about to be freed. */
static void tend_running(struct kprof_capture *cap)
{
	kprof_watch_check();
	if (READ_ONCE(cap->needs_scan)) {
		WRITE_ONCE(cap->needs_scan, false);
		kprof_worker_scan(cap);
	}
	/* Not until the next tick, or the scan could overtake the change of name. */
	if (READ_ONCE(cap->renamed)) {
		WRITE_ONCE(cap->renamed, false);
		WRITE_ONCE(cap->needs_scan, true);
	}
	if (!llist_empty(&cap->spaces.queue))
		queue_delayed_work(kprof_workqueue, &cap->spaces.scanner, 0);
	if (!(++cap->ticks % TICKS_PER_SECOND)) {
		kprof_cost_guard(cap);
		kprof_sched_adjust_thresholds(cap);
		kprof_spaces_sweep(cap);
	}
	/* Or they would keep the descriptions of threads and files that are long gone. */
	if (!(cap->ticks % (RECENT_SECONDS * TICKS_PER_SECOND))) {
		kprof_recent_clear(cap, &cap->parties);
		kprof_recent_clear(cap, &cap->resources.recent);
	}
	kprof_table_collect(cap);
}

static void tick(struct work_struct *work)
{
	struct kprof_capture *cap = container_of(to_delayed_work(work), struct kprof_capture,
						 worker);

	kprof_mapsets_describe(cap);
	kprof_resources_describe(cap);
	/* A slow trickle would take minutes to reach the watermark. */
	if (!kprof_table_empty(&cap->table) || kprof_stream_in_rings(cap))
		wake_up_interruptible(&cap->wait);

	kprof_slots_reap(cap);
	if (!READ_ONCE(cap->stopped))
		tend_running(cap);
	kprof_worker_start(cap);
}

void kprof_worker_init(struct kprof_capture *cap)
{
	INIT_DELAYED_WORK(&cap->worker, tick);
	INIT_WORK(&cap->rescan, rescan);
}

void kprof_worker_start(struct kprof_capture *cap)
{
	queue_delayed_work(kprof_workqueue, &cap->worker, HZ / TICKS_PER_SECOND);
}
