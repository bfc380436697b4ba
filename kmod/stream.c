// SPDX-License-Identifier: GPL-2.0-only
/*
 * What read() yields. It works in passes, which may span calls: note every head, empty
 * the table's queue, then read each ring up to its noted head. So descriptions precede
 * their uses, and no ring or checkpoint starves another. Process context.
 */
#include <linux/uaccess.h>

#include "registry.h"
#include "stats.h"

struct output {
	char __user *buf;
	size_t room;
	size_t done;
};

/* Each of these returns 0 when it is through, -ENOSPC when the buffer is, or an error. */
static int read_header(struct kprof_reader *reader, struct output *out)
{
	struct kprof_header header;

	if (out->room < sizeof(header))
		return -ENOSPC;
	kprof_stats_header(reader->cap, &header);
	if (copy_to_user(out->buf, &header, sizeof(header)))
		return -EFAULT;
	out->done = sizeof(header);
	WRITE_ONCE(reader->has_header, true);
	return 0;
}

static int read_table(struct kprof_capture *cap, struct output *out)
{
	bool emptied;
	ssize_t size = kprof_table_read(cap, out->buf + out->done, out->room - out->done, &emptied);

	if (size < 0)
		return size;
	out->done += size;
	return emptied ? 0 : -ENOSPC;
}

/* Back to the last good tail; or, if that was overwritten meanwhile, on to the head. */
static void mend_tail(struct kprof_cpu *cpu, unsigned long bad)
{
	unsigned long head = kprof_ring_head(&cpu->ring);

	if (bad == cpu->read_tail || head - cpu->read_tail > cpu->ring.size)
		cpu->read_tail = head;
	kprof_ring_consume(&cpu->ring, cpu->read_tail);
}

static int read_ring(struct kprof_cpu *cpu, struct output *out)
{
	struct kprof_ring *ring = &cpu->ring;
	unsigned long tail = kprof_ring_tail(ring);
	long size;

	/* Also where the reader has itself consumed more, in place. */
	if (tail - cpu->read_head <= kprof_ring_head(ring) - cpu->read_head &&
	    (tail == cpu->read_head || kprof_ring_span(ring, tail, kprof_ring_head(ring), 0) >= 0))
		return 0;

	size = kprof_ring_span(ring, tail, cpu->read_head, out->room - out->done);
	if (size < 0) {
		/* The error is for a call of its own. */
		if (out->done)
			return -ENOSPC;
		mend_tail(cpu, tail);
		return size;
	}
	if (copy_to_user(out->buf + out->done, ring->data + (tail & (ring->size - 1)), size))
		return -EFAULT;

	out->done += size;
	cpu->read_tail = tail + size;
	kprof_ring_consume(ring, cpu->read_tail);
	return cpu->read_tail == cpu->read_head ? 0 : -ENOSPC;
}

static void begin_pass(struct kprof_capture *cap)
{
	unsigned int i;

	if (READ_ONCE(cap->stopped))
		kprof_checkpoint_begin(cap);
	if (cap->checkpoint.phase == KPROF_CHECKPOINT_VISITING)
		kprof_checkpoint_step(cap);

	for_each_possible_cpu(i) {
		struct kprof_cpu *cpu = per_cpu_ptr(cap->cpus, i);

		cpu->read_head = kprof_ring_head(&cpu->ring);
	}
	cap->stream.closing = cap->checkpoint.phase == KPROF_CHECKPOINT_CLOSING;
	cap->stream.in_pass = true;
}

static int read_pass(struct kprof_reader *reader, struct output *out)
{
	struct kprof_capture *cap = reader->cap;
	unsigned int i;
	int err;

	if (!cap->stream.in_pass)
		begin_pass(cap);

	kprof_mapsets_describe(cap);
	kprof_files_flush(cap);
	kprof_commands_flush(cap);
	kprof_resources_describe(cap);
	err = read_table(cap, out);
	if (err)
		return err;

	if (!(reader->flags & KPROF_ATTACH_NO_RINGS)) {
		for_each_possible_cpu(i) {
			err = read_ring(per_cpu_ptr(cap->cpus, i), out);
			if (err)
				return err;
		}
	}

	err = cap->stream.closing ? kprof_checkpoint_close(cap) : 0;
	if (!err)
		cap->stream.in_pass = false;
	return err;
}

static bool checkpoint_due(struct kprof_capture *cap)
{
	enum kprof_checkpoint_phase phase = READ_ONCE(cap->checkpoint.phase);

	return phase == KPROF_CHECKPOINT_IDLE ? READ_ONCE(cap->stopped) :
						phase != KPROF_CHECKPOINT_OVER;
}

bool kprof_stream_in_rings(struct kprof_capture *cap)
{
	unsigned int i;

	for_each_possible_cpu(i) {
		if (kprof_ring_unread(&per_cpu_ptr(cap->cpus, i)->ring))
			return true;
	}
	return false;
}

/* Whether read() has nothing left but end of file. */
bool kprof_stream_over(struct kprof_capture *cap)
{
	return READ_ONCE(cap->discarded) ||
	       (READ_ONCE(cap->checkpoint.phase) == KPROF_CHECKPOINT_OVER &&
		kprof_table_empty(&cap->table));
}

bool kprof_stream_readable(struct kprof_reader *reader)
{
	struct kprof_capture *cap = reader->cap;

	return !READ_ONCE(reader->has_header) || READ_ONCE(cap->stopped) || checkpoint_due(cap) ||
	       !kprof_table_empty(&cap->table) ||
	       (!(reader->flags & KPROF_ATTACH_NO_RINGS) && kprof_stream_in_rings(cap));
}

/* Under stream.mutex. Never waits for data: returns -EAGAIN. */
ssize_t kprof_stream_read(struct kprof_reader *reader, char __user *buf, size_t room)
{
	struct output out = { .buf = buf, .room = room };
	struct kprof_capture *cap = reader->cap;
	int err = 0;

	if (kprof_stream_over(cap)) {
		kprof_registry_remove(cap);
		return 0;
	}

	if (!reader->has_header)
		err = read_header(reader, &out);
	while (!err) {
		bool resumed = cap->stream.in_pass;

		err = read_pass(reader, &out);
		if (!resumed && !checkpoint_due(cap) && kprof_table_empty(&cap->table))
			break;
		if (!err && signal_pending(current))
			err = -ERESTARTSYS;
		cond_resched();
	}

	if (out.done)
		return out.done;
	return err == -ENOSPC ? -EINVAL : err ?: -EAGAIN;
}
