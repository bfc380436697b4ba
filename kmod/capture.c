// SPDX-License-Identifier: GPL-2.0-only
/*
 * The life of a capture. Process context.
 *
 * A stop only ends the window and the events. The slots and probes stay until the
 * capture is freed, so a thread that runs again before it is reported still has its
 * last wait recorded, with the stack that it waited in.
 */
#include <linux/module.h>
#include <linux/netlink.h>
#include <linux/sched/task.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "probes.h"
#include "registry.h"
#include "slot.h"
#include "watch.h"
#include "worker.h"

/* The table's bound: this, and enough for each thread's descriptions. */
#define TABLE_BYTES	       SZ_32M
#define TABLE_BYTES_PER_THREAD 256

DEFINE_MUTEX(kprof_control_mutex);
LIST_HEAD(kprof_running);

/* Waits for every probe, handler and irq_work that is under way, or that one of those queues. */
void kprof_capture_quiesce(struct kprof_capture *cap)
{
	unsigned int i;

	synchronize_rcu();
	for_each_possible_cpu(i)
		irq_work_sync(&per_cpu_ptr(cap->cpus, i)->work);
}

static void release(struct kref *refs)
{
	struct kprof_capture *cap = container_of(refs, struct kprof_capture, refs);
	unsigned int i;

	cancel_delayed_work_sync(&cap->worker);
	if (cap->has_probes) {
		/* A fork, exec, move or mmap that saw the capture running may still be at work. */
		synchronize_rcu();
		cancel_work_sync(&cap->rescan);
		/* While the probes still take the slots of dying threads out of the hash. */
		kprof_slots_destroy(cap);

		mutex_lock(&kprof_control_mutex);
		kprof_probes_put();
		mutex_unlock(&kprof_control_mutex);
		kprof_watch_put();

		/* The last irq_work may have queued itself again, to wake the reader. */
		kprof_capture_quiesce(cap);
		/* Each CPU runs the calls to resume its clocks before it answers this one. */
		kick_all_cpus_sync();
	}

	kprof_commands_flush(cap);
	kprof_resources_destroy(cap);
	kprof_recent_clear(cap, &cap->parties);
	kprof_spaces_destroy(cap);
	kprof_files_destroy(cap);
	kprof_mapsets_describe(cap);
	kprof_subject_release(cap, &cap->idle);
	for_each_possible_cpu(i) {
		kprof_subject_release(cap, &per_cpu_ptr(cap->cpus, i)->waker);
		kprof_buffer_free(per_cpu_ptr(cap->cpus, i));
	}
	kprof_table_destroy(cap);
	kprof_targets_destroy(&cap->targets);

	kvfree(cap->checkpoint.scratch);
	free_percpu(cap->cpus);
	free_cpumask_var(cap->cpumask);
	kvfree(cap);
	/* The caller is an open file or a netlink request, and unloading waits for both. */
	module_put(THIS_MODULE);
}

/* Not under kprof_control_mutex, if it may be the last. */
void kprof_capture_put(struct kprof_capture *cap)
{
	kref_put(&cap->refs, release);
}

static void init_capture(struct kprof_capture *cap, const struct kprof_settings *set)
{
	unsigned int i;

	cap->set = *set;
	if (!set->ring_size)
		cap->set.ring_size = kprof_buffer_default_size();
	cap->set.stack_copy = min(round_down(set->stack_copy, 8), cap->set.ring_size / 4);
	if (set->flags & KPROF_CAPTURE_NO_OFF_CPU)
		cap->set.flags &= ~KPROF_CAPTURE_WAKERS;

	cap->clock_event = -1;
	for (i = set->nr_events; i--;) {
		if (set->events[i].flags & KPROF_EVENT_TIME)
			cap->clock_event = i;
	}

	cap->start = KPROF_NEVER;
	cap->end = KPROF_NEVER;
	cap->whole_from = KPROF_NEVER;
	kref_init(&cap->refs);
	INIT_LIST_HEAD(&cap->node);
	INIT_LIST_HEAD(&cap->slots);
	INIT_LIST_HEAD(&cap->targets.list);
	init_waitqueue_head(&cap->wait);
	spin_lock_init(&cap->slots_lock);
	mutex_init(&cap->events_mutex);
	mutex_init(&cap->report_mutex);
	mutex_init(&cap->stream.mutex);
	kprof_table_init(&cap->table,
			 TABLE_BYTES + (long)set->max_threads * TABLE_BYTES_PER_THREAD);
	kprof_files_init(cap);
	kprof_mapsets_init(cap);
	kprof_commands_init(cap);
	kprof_resources_init(cap);
	kprof_spaces_init(cap);
	kprof_checkpoint_init(cap);
	kprof_worker_init(cap);

	for_each_possible_cpu(i) {
		struct kprof_cpu *cpu = per_cpu_ptr(cap->cpus, i);

		cpu->cap = cap;
		cpu->id = i;
		cpu->thresh_ns = set->flags & KPROF_CAPTURE_NO_OFF_CPU ? KPROF_NEVER :
									 set->thresh_ns;
		cpu->thresh_max_ns = set->thresh_ns;
		kprof_trace_init_cpu(cpu);
	}
}

/* Returns a capture with no targets and one reference, or NULL. */
struct kprof_capture *kprof_capture_alloc(const struct kprof_settings *set,
					  const struct cpumask *cpus)
{
	gfp_t gfp = GFP_KERNEL_ACCOUNT | __GFP_NOWARN;
	struct kprof_capture *cap = kvzalloc(sizeof(*cap), gfp);

	if (!cap)
		return NULL;
	cap->cpus = alloc_percpu_gfp(struct kprof_cpu, gfp);
	if (!cap->cpus)
		goto err_cap;
	if (!alloc_cpumask_var(&cap->cpumask, gfp))
		goto err_cpus;
	cap->checkpoint.scratch = kvmalloc(kprof_trace_max_size(set), gfp);
	if (!cap->checkpoint.scratch || !try_module_get(THIS_MODULE))
		goto err_scratch;

	cpumask_copy(cap->cpumask, cpus);
	init_capture(cap, set);
	return cap;

err_scratch:
	kvfree(cap->checkpoint.scratch);
	free_cpumask_var(cap->cpumask);
err_cpus:
	free_percpu(cap->cpus);
err_cap:
	kvfree(cap);
	return NULL;
}

/* A wait is written where it ends, so every CPU needs a ring, whichever are covered. */
static int alloc_rings(struct kprof_capture *cap, struct netlink_ext_ack *ack)
{
	unsigned int i;
	int err = kprof_buffer_check(cap->set.ring_size);

	kprof_resource_refill(cap, &cap->checkpoint.spare, KPROF_GFP_SLEEP);
	for_each_present_cpu(i) {
		struct kprof_cpu *cpu = per_cpu_ptr(cap->cpus, i);

		kprof_resource_refill(cap, &cpu->spare, KPROF_GFP_SLEEP);
		err = err ?: kprof_buffer_alloc(cpu);
	}
	if (!err)
		return 0;

	if (err == -E2BIG)
		NL_SET_ERR_MSG(
			ack,
			"the rings would pass the module's max_memory_mb: ask for smaller ones");
	else
		NL_SET_ERR_MSG(ack, "there is no memory for the rings: ask for smaller ones");
	return -ENOMEM;
}

/* Under the lock, so that no slot is made later. */
static void close_window(struct kprof_capture *cap)
{
	spin_lock_irq(&cap->slots_lock);
	/* Ordered before the clock is read, so that no switch counts time past the end. */
	smp_store_mb(cap->whole_from, KPROF_NEVER);
	if (cap->end == KPROF_NEVER)
		WRITE_ONCE(cap->end, kprof_now());
	/* Stopped before its delay was over: the window is empty. */
	if (cap->start > cap->end)
		WRITE_ONCE(cap->start, cap->end);
	spin_unlock_irq(&cap->slots_lock);
}

/* Under kprof_control_mutex. */
static void stop(struct kprof_capture *cap)
{
	if (cap->stopped)
		return;

	close_window(cap);
	list_del_rcu(&cap->running_node);
	kprof_events_stop(cap);
	kprof_cost_stop(cap);
	/* Pairs with the acquire in kprof_checkpoint_begin(). */
	smp_store_release(&cap->stopped, true);
	wake_up_interruptible(&cap->wait);
}

static int start(struct kprof_capture *cap, struct kprof_reader *reader, u32 reader_flags,
		 struct netlink_ext_ack *ack)
{
	static u64 last_id;
	int err;

	err = kprof_registry_check(cap->set.name, ack) ?: alloc_rings(cap, ack);
	if (err)
		return err;
	err = kprof_probes_get();
	if (err)
		return err;
	kprof_watch_get();
	cap->has_probes = true;

	/* The probes first: whatever they miss, the scan then sees. */
	list_add_tail_rcu(&cap->running_node, &kprof_running);
	err = kprof_events_start(cap, ack);
	if (err)
		goto err;
	kprof_slots_scan(cap);
	kprof_scanner_flush(cap);
	kprof_commands_flush(cap);

	/* From the clock, so that a module that is loaded again repeats none. */
	last_id = max(last_id + 1, kprof_now());
	cap->id = last_id;
	kprof_registry_choose_copies(cap, reader_flags);
	kprof_walkers_use(cap, reader ? &reader->walkers : NULL);
	kprof_cost_start(cap);
	WRITE_ONCE(cap->start, kprof_now() + cap->set.delay_ns);
	if (!(cap->set.flags & KPROF_CAPTURE_SOME_CPUS))
		WRITE_ONCE(cap->whole_from, cap->start);
	err = kprof_registry_add(cap, reader, reader_flags);
	if (err)
		goto err;
	kprof_worker_start(cap);
	return 0;

err:
	kprof_walkers_use(cap, NULL);
	stop(cap);
	return err;
}

/* reader may be NULL. Either way the caller still has its reference. */
int kprof_capture_start(struct kprof_capture *cap, struct kprof_reader *reader, u32 reader_flags,
			struct netlink_ext_ack *ack)
{
	int err = mutex_lock_killable(&kprof_control_mutex);

	if (err)
		return err;
	err = start(cap, reader, reader_flags, ack);
	mutex_unlock(&kprof_control_mutex);
	return err;
}

void kprof_capture_stop(struct kprof_capture *cap)
{
	kprof_slots_note_zombies(cap);
	/* At once, whatever another capture is doing under the mutex. */
	close_window(cap);
	mutex_lock(&kprof_control_mutex);
	stop(cap);
	mutex_unlock(&kprof_control_mutex);
}

/* The caller has a reference. */
void kprof_capture_discard(struct kprof_capture *cap)
{
	WRITE_ONCE(cap->discarded, true);
	kprof_capture_stop(cap);
	kprof_registry_remove(cap);
	wake_up_interruptible(&cap->wait);
}
