// SPDX-License-Identifier: GPL-2.0-only
/* What a capture says of itself: its header and its counts. Process context. */
#include <linux/fs.h>
#include <linux/utsname.h>
#include <linux/uuid.h>

#include "probes.h"
#include "sched.h"
#include "stats.h"

static char boot_id[UUID_STRING_LEN + 1];

/* The boot ID is not exported. Without it, a raw recording only goes without some names. */
void kprof_stats_init(void)
{
	struct file *file = filp_open("/proc/sys/kernel/random/boot_id", O_RDONLY, 0);
	loff_t pos = 0;

	if (IS_ERR(file))
		return;
	if (kernel_read(file, boot_id, UUID_STRING_LEN, &pos) != UUID_STRING_LEN)
		memset(boot_id, 0, sizeof(boot_id));
	filp_close(file, NULL);
}

void kprof_stats_header(struct kprof_capture *cap, struct kprof_header *header)
{
	const struct kprof_settings *set = &cap->set;
	u64 start = READ_ONCE(cap->start);

	/* No description is larger than a full MAPS. */
	BUILD_BUG_ON(sizeof(struct kprof_maps) + KPROF_MAX_MAPPINGS * sizeof(struct kprof_mapping) >
		     KPROF_MAX_RECORD);

	*header = (struct kprof_header){
		.rec = { .type = KPROF_RECORD_HEADER, .size = sizeof(*header) },
		.version = KPROF_ABI_VERSION,
		.max_record = KPROF_MAX_RECORD,
		.capture_id = cap->id,
		.start = start,
		.window_start = max(start, READ_ONCE(cap->checkpoint.last_time)),
		.realtime_offset = ktime_mono_to_real(0),
		.thresh_ns = set->thresh_ns,
		.pointer_auth_mask = kprof_arch_pointer_auth_mask(),
		.flags = set->flags,
		.ring_size = set->ring_size,
		.nr_cpus = nr_cpu_ids,
		.max_depth = set->max_depth,
		.stack_copy = set->stack_copy,
		.max_threads = set->max_threads,
		.machine = kprof_arch_machine,
		.call_graph = set->call_graph,
		.nr_events = set->nr_events,
	};
	memcpy(header->magic, KPROF_MAGIC, sizeof(header->magic));
	memcpy(header->events, set->events, sizeof(header->events));
	strscpy_pad(header->name, set->name, sizeof(header->name));
	strscpy_pad(header->boot_id, boot_id, sizeof(header->boot_id));
	strscpy_pad(header->release, init_utsname()->release, sizeof(init_utsname()->release));
	strscpy_pad(header->hostname, init_utsname()->nodename, sizeof(init_utsname()->nodename));
}

void kprof_stats_read(struct kprof_capture *cap, struct kprof_stats *stats)
{
	unsigned int i;

	*stats = (struct kprof_stats){
		.waits = READ_ONCE(cap->checkpoint.waits),
		.stacks_missed = READ_ONCE(cap->checkpoint.stacks_missed),
		.stacks_contended = READ_ONCE(cap->checkpoint.stacks_contended),
		.threads = atomic_read(&cap->nr_threads),
		.threads_missed = atomic64_read(&cap->threads_missed),
		.totals_missed = atomic64_read(&cap->totals_missed),
		.names_missed = atomic64_read(&cap->names_missed),
		.cpus_failed = atomic64_read(&cap->cpus_failed),
		.table_bytes = atomic_long_read(&cap->table.bytes),
		.lacks = kprof_probes_lacking(),
	};

	kprof_cost_read(cap, stats);
	stats->thresh_max_ns = kprof_sched_least_threshold(cap, stats->slowdown_max);
	for_each_possible_cpu(i) {
		struct kprof_cpu *cpu = per_cpu_ptr(cap->cpus, i);

		stats->samples += local_read(&cpu->samples);
		stats->waits += local_read(&cpu->waits);
		stats->stacks_missed += local_read(&cpu->stacks_missed);
		stats->stacks_contended += local_read(&cpu->stacks_contended);
		stats->copies_skipped += local_read(&cpu->copies_skipped);
		stats->wakers_skipped += local_read(&cpu->wakers_skipped);
		stats->lost_records += atomic64_read(&cpu->lost.records);
		stats->lost_cpu_ns += atomic64_read(&cpu->lost.cpu_ns);
		stats->lost_wait_ns += atomic64_read(&cpu->lost.wait_ns);
		stats->thresh_max_ns = max(stats->thresh_max_ns, READ_ONCE(cpu->thresh_max_ns));
		stats->unread_bytes += kprof_ring_unread(&cpu->ring);
	}
	kprof_events_read(cap, stats->events);
}
