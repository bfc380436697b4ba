// SPDX-License-Identifier: GPL-2.0-only
/* A capture's housekeeping, which nothing on the hot paths has to ask for. */
#include "slot.h"
#include "worker.h"

#define INTERVAL (HZ / 5)

struct workqueue_struct *kprof_workqueue;

static void tick(struct work_struct *work)
{
	struct kprof_capture *cap = container_of(to_delayed_work(work), struct kprof_capture,
						 worker);

	/* A slow trickle would take minutes to reach the watermark. */
	if (!kprof_table_empty(&cap->table) || kprof_stream_in_rings(cap))
		wake_up_interruptible(&cap->wait);

	kprof_slots_reap(cap);
	if (READ_ONCE(cap->needs_scan)) {
		/* Ordered before the scan, so that a later move asks again. */
		smp_store_mb(cap->needs_scan, false);
		mutex_lock(&kprof_control_mutex);
		kprof_slots_scan(cap);
		mutex_unlock(&kprof_control_mutex);
	}
	kprof_files_let_go(cap, false);
	/* Nothing is to follow the final checkpoint, and all is about to be freed. */
	if (!READ_ONCE(cap->stopped)) {
		kprof_mapsets_trim(cap);
		kprof_table_collect(cap);
	}
	kprof_worker_start(cap);
}

void kprof_worker_init(struct kprof_capture *cap)
{
	INIT_DELAYED_WORK(&cap->worker, tick);
}

void kprof_worker_start(struct kprof_capture *cap)
{
	queue_delayed_work(kprof_workqueue, &cap->worker, INTERVAL);
}
