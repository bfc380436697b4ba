// SPDX-License-Identifier: GPL-2.0-only
/* The ABI, pinned. A line here changes only when a structure grows at its end. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "uapi/kprof.h"
#include "uapi/kprof_netlink.h"

#define PIN(value, want)                  \
	{                                 \
#value, value, want, 0, 0 \
	}
#define SIZE(type, want) PIN(sizeof(struct kprof_##type), want)
#define FIELD(type, field, offset, size)                                        \
	{                                                                       \
#type "." #field, offsetof(struct kprof_##type, field), offset, \
			sizeof(((struct kprof_##type *)0)->field), size         \
	}

struct pin {
	const char *what;
	unsigned long long got, want;
	size_t got_size, want_size;
};

static const struct pin layouts[] = {
	SIZE(record, 8),
	FIELD(record, type, 0, 2),
	FIELD(record, flags, 2, 2),
	FIELD(record, size, 4, 4),

	SIZE(event, 24),
	FIELD(event, type, 0, 4),
	FIELD(event, flags, 4, 4),
	FIELD(event, config, 8, 8),
	FIELD(event, rate, 16, 8),

	SIZE(header, 512),
	FIELD(header, rec, 0, 8),
	FIELD(header, magic, 8, 8),
	FIELD(header, version, 16, 4),
	FIELD(header, max_record, 20, 4),
	FIELD(header, capture_id, 24, 8),
	FIELD(header, start, 32, 8),
	FIELD(header, window_start, 40, 8),
	FIELD(header, realtime_offset, 48, 8),
	FIELD(header, thresh_ns, 56, 8),
	FIELD(header, pointer_auth_mask, 64, 8),
	FIELD(header, flags, 72, 4),
	FIELD(header, ring_size, 76, 4),
	FIELD(header, nr_cpus, 80, 4),
	FIELD(header, max_depth, 84, 4),
	FIELD(header, stack_copy, 88, 4),
	FIELD(header, max_threads, 92, 4),
	FIELD(header, machine, 96, 2),
	FIELD(header, call_graph, 98, 2),
	FIELD(header, nr_events, 100, 4),
	FIELD(header, name, 104, 32),
	FIELD(header, boot_id, 136, 40),
	FIELD(header, release, 176, 72),
	FIELD(header, hostname, 248, 72),
	FIELD(header, events, 320, 192),

	SIZE(trace, 72),
	FIELD(trace, rec, 0, 8),
	FIELD(trace, time, 8, 8),
	FIELD(trace, cgroup_id, 16, 8),
	FIELD(trace, task, 24, 8),
	FIELD(trace, maps, 32, 8),
	FIELD(trace, pid, 40, 4),
	FIELD(trace, tid, 44, 4),
	FIELD(trace, cpu, 48, 4),
	FIELD(trace, copy_size, 52, 4),
	FIELD(trace, data_offset, 56, 2),
	FIELD(trace, stack_flags, 58, 2),
	FIELD(trace, nr_kernel, 60, 2),
	FIELD(trace, nr_user, 62, 2),
	FIELD(trace, nr_regs, 64, 1),
	FIELD(trace, policy, 65, 1),
	FIELD(trace, event, 66, 1),
	FIELD(trace, state, 67, 1),
	FIELD(trace, reserved, 68, 4),

	SIZE(sample, 104),
	FIELD(sample, trace, 0, 72),
	FIELD(sample, period, 72, 8),
	FIELD(sample, addr, 80, 8),
	FIELD(sample, data_src, 88, 8),
	FIELD(sample, code_page_size, 96, 8),

	SIZE(wait, 112),
	FIELD(wait, trace, 0, 72),
	FIELD(wait, start, 72, 8),
	FIELD(wait, woken, 80, 8),
	FIELD(wait, blocked_ns, 88, 8),
	FIELD(wait, runnable_ns, 96, 8),
	FIELD(wait, waker, 104, 8),

	SIZE(waker, 80),
	FIELD(waker, trace, 0, 72),
	FIELD(waker, id, 72, 8),

	SIZE(lost, 48),
	FIELD(lost, rec, 0, 8),
	FIELD(lost, time, 8, 8),
	FIELD(lost, records, 16, 8),
	FIELD(lost, cpu_ns, 24, 8),
	FIELD(lost, wait_ns, 32, 8),
	FIELD(lost, cpu, 40, 4),
	FIELD(lost, reserved, 44, 4),

	SIZE(thread, 136),
	FIELD(thread, rec, 0, 8),
	FIELD(thread, task, 8, 8),
	FIELD(thread, start, 16, 8),
	FIELD(thread, end, 24, 8),
	FIELD(thread, switches, 32, 8),
	FIELD(thread, ns, 40, 48),
	FIELD(thread, lost_ns, 88, 48),

	SIZE(event_stats, 48),
	FIELD(event_stats, count, 0, 8),
	FIELD(event_stats, enabled_ns, 8, 8),
	FIELD(event_stats, running_ns, 16, 8),
	FIELD(event_stats, overflows, 24, 8),
	FIELD(event_stats, samples, 32, 8),
	FIELD(event_stats, throttles, 40, 8),

	SIZE(stats, 576),
	FIELD(stats, samples, 0, 8),
	FIELD(stats, waits, 8, 8),
	FIELD(stats, lost_records, 16, 8),
	FIELD(stats, lost_cpu_ns, 24, 8),
	FIELD(stats, lost_wait_ns, 32, 8),
	FIELD(stats, threads, 40, 8),
	FIELD(stats, threads_missed, 48, 8),
	FIELD(stats, totals_missed, 56, 8),
	FIELD(stats, names_missed, 64, 8),
	FIELD(stats, stacks_missed, 72, 8),
	FIELD(stats, stacks_contended, 80, 8),
	FIELD(stats, copies_skipped, 88, 8),
	FIELD(stats, thresh_max_ns, 96, 8),
	FIELD(stats, cpus_failed, 104, 8),
	FIELD(stats, unread_bytes, 112, 8),
	FIELD(stats, table_bytes, 120, 8),
	FIELD(stats, wakers_skipped, 128, 8),
	FIELD(stats, reserved, 136, 56),
	FIELD(stats, events, 192, 384),

	SIZE(checkpoint, 592),
	FIELD(checkpoint, rec, 0, 8),
	FIELD(checkpoint, time, 8, 8),
	FIELD(checkpoint, stats, 16, 576),

	SIZE(task, 96),
	FIELD(task, rec, 0, 8),
	FIELD(task, id, 8, 8),
	FIELD(task, cgroup, 16, 8),
	FIELD(task, cgroup_id, 24, 8),
	FIELD(task, born, 32, 8),
	FIELD(task, image, 40, 8),
	FIELD(task, pid, 48, 4),
	FIELD(task, tid, 52, 4),
	FIELD(task, ns_pid, 56, 4),
	FIELD(task, uid, 60, 4),
	FIELD(task, comm, 64, 16),
	FIELD(task, process, 80, 16),

	SIZE(cgroup, 32),
	FIELD(cgroup, rec, 0, 8),
	FIELD(cgroup, id, 8, 8),
	FIELD(cgroup, cgroup_id, 16, 8),
	FIELD(cgroup, path_offset, 24, 4),
	FIELD(cgroup, reserved, 28, 4),

	SIZE(mapping, 40),
	FIELD(mapping, start, 0, 8),
	FIELD(mapping, end, 8, 8),
	FIELD(mapping, offset, 16, 8),
	FIELD(mapping, file, 24, 8),
	FIELD(mapping, kind, 32, 4),
	FIELD(mapping, reserved, 36, 4),

	SIZE(maps, 24),
	FIELD(maps, rec, 0, 8),
	FIELD(maps, id, 8, 8),
	FIELD(maps, nr_mappings, 16, 4),
	FIELD(maps, mappings_offset, 20, 2),
	FIELD(maps, mapping_size, 22, 2),

	SIZE(file, 96),
	FIELD(file, rec, 0, 8),
	FIELD(file, id, 8, 8),
	FIELD(file, ino, 16, 8),
	FIELD(file, size, 24, 8),
	FIELD(file, mtime_ns, 32, 8),
	FIELD(file, ctime_ns, 40, 8),
	FIELD(file, dev_major, 48, 4),
	FIELD(file, dev_minor, 52, 4),
	FIELD(file, generation, 56, 4),
	FIELD(file, path_offset, 60, 2),
	FIELD(file, build_id_size, 62, 2),
	FIELD(file, build_id, 64, 32),

	SIZE(forget, 16),
	FIELD(forget, rec, 0, 8),
	FIELD(forget, id, 8, 8),

	SIZE(ring_head, 8),
	FIELD(ring_head, head, 0, 8),

	SIZE(ring_tail, 8),
	FIELD(ring_tail, tail, 0, 8),

	SIZE(attach, 40),
	FIELD(attach, name, 0, 32),
	FIELD(attach, flags, 32, 4),
	FIELD(attach, reserved, 36, 4),

	SIZE(open_file, 8),
	FIELD(open_file, id, 0, 8),

	SIZE(symbol, 608),
	FIELD(symbol, addr, 0, 8),
	FIELD(symbol, start, 8, 8),
	FIELD(symbol, size, 16, 8),
	FIELD(symbol, loaded, 24, 8),
	FIELD(symbol, module, 32, 64),
	FIELD(symbol, name, 96, 512),
	{},
};

static const struct pin constants[] = {
	PIN(KPROF_ABI_VERSION, 1),
	PIN(KPROF_NAME_SIZE, 32),
	PIN(KPROF_COMM_SIZE, 16),
	PIN(KPROF_BUILD_ID_SIZE, 32),
	PIN(KPROF_MAX_CAPTURES, 16),
	PIN(KPROF_MAX_EVENTS, 8),
	PIN(KPROF_MAX_TARGETS, 16384),
	PIN(KPROF_MAX_FREQ, 10000),
	PIN(KPROF_MAX_DEPTH, 4096),
	PIN(KPROF_MAX_KERNEL_DEPTH, 128),
	PIN(KPROF_MAX_STACK_COPY, 65536),
	PIN(KPROF_MAX_MAPPINGS, 2000),
	PIN(KPROF_MAX_RECORD, 131072),
	PIN(KPROF_MAX_THREADS, 4194304),
	PIN(KPROF_MAX_THRESH_NS, 3600000000000),
	PIN(KPROF_MAX_DELAY_NS, 86400000000000),
	PIN(KPROF_MIN_RING_SIZE, 65536),
	PIN(KPROF_MAX_RING_SIZE, 536870912),
	PIN(KPROF_DEFAULT_FREQ, 99),
	PIN(KPROF_DEFAULT_DEPTH, 512),
	PIN(KPROF_DEFAULT_STACK_COPY, 32768),
	PIN(KPROF_DEFAULT_THREADS, 262144),
	PIN(KPROF_DEFAULT_THRESH_NS, 10000000),
	PIN(KPROF_RECORD_HEADER, 1),
	PIN(KPROF_RECORD_PAD, 2),
	PIN(KPROF_RECORD_SAMPLE, 3),
	PIN(KPROF_RECORD_WAIT, 4),
	PIN(KPROF_RECORD_WAKER, 5),
	PIN(KPROF_RECORD_LOST, 6),
	PIN(KPROF_RECORD_THREAD, 7),
	PIN(KPROF_RECORD_CHECKPOINT, 8),
	PIN(KPROF_RECORD_TASK, 9),
	PIN(KPROF_RECORD_CGROUP, 10),
	PIN(KPROF_RECORD_MAPS, 11),
	PIN(KPROF_RECORD_FILE, 12),
	PIN(KPROF_RECORD_FORGET, 13),
	PIN(KPROF_RECORD_USER, 256),
	PIN(KPROF_EVENT_FREQ, 0x01),
	PIN(KPROF_EVENT_NO_USER, 0x02),
	PIN(KPROF_EVENT_NO_KERNEL, 0x04),
	PIN(KPROF_EVENT_TIME, 0x08),
	PIN(KPROF_CAPTURE_NO_OFF_CPU, 0x0001),
	PIN(KPROF_CAPTURE_WAKERS, 0x0002),
	PIN(KPROF_CAPTURE_MEM_INFO, 0x0004),
	PIN(KPROF_CAPTURE_CODE_PAGE_SIZE, 0x0008),
	PIN(KPROF_CAPTURE_PRIVATE, 0x0010),
	PIN(KPROF_CAPTURE_FIXED_THRESH, 0x0100),
	PIN(KPROF_CAPTURE_SOME_CPUS, 0x0200),
	PIN(KPROF_CAPTURE_NO_KERNEL, 0x0400),
	PIN(KPROF_CALL_GRAPH_AUTO, 0),
	PIN(KPROF_CALL_GRAPH_FP, 1),
	PIN(KPROF_CALL_GRAPH_COPY, 2),
	PIN(KPROF_STACK_KERNEL_CUT, 0x0001),
	PIN(KPROF_STACK_USER_CUT, 0x0002),
	PIN(KPROF_STACK_USER_ROOT, 0x0004),
	PIN(KPROF_STACK_USER_MISSING, 0x0008),
	PIN(KPROF_STACK_USER_32, 0x0010),
	PIN(KPROF_STACK_SCRUBBED, 0x0020),
	PIN(KPROF_STACK_COPY_CUT, 0x0040),
	PIN(KPROF_STACK_CONTENDED, 0x0080),
	PIN(KPROF_STACK_SWAPPED, 0x0800),
	PIN(KPROF_STACK_IN_KERNEL, 0x0100),
	PIN(KPROF_STACK_IN_IRQ, 0x0200),
	PIN(KPROF_STACK_FP_GUESSED, 0x0400),
	PIN(KPROF_REG_SP, 0),
	PIN(KPROF_REG_FP, 1),
	PIN(KPROF_REG_LR, 2),
	PIN(KPROF_REG_DWARF, 3),
	PIN(KPROF_STATE_RUNNING, 0),
	PIN(KPROF_STATE_RUNNABLE, 1),
	PIN(KPROF_STATE_SLEEP, 2),
	PIN(KPROF_STATE_IO, 3),
	PIN(KPROF_STATE_UNINTERRUPTIBLE, 4),
	PIN(KPROF_STATE_STOPPED, 5),
	PIN(KPROF_NR_STATES, 6),
	PIN(KPROF_WAIT_SAMPLED, 0x01),
	PIN(KPROF_WAIT_OPEN, 0x02),
	PIN(KPROF_THREAD_EXITED, 0x01),
	PIN(KPROF_CHECKPOINT_FINAL, 0x01),
	PIN(KPROF_TASK_KERNEL, 0x01),
	PIN(KPROF_MAPPING_FILE, 0),
	PIN(KPROF_MAPPING_ANON, 1),
	PIN(KPROF_MAPPING_VDSO, 2),
	PIN(KPROF_MAPPING_SPECIAL, 3),
	PIN(KPROF_MAPS_CUT, 0x01),
	PIN(KPROF_FILE_DELETED, 0x01),
	PIN(KPROF_ATTACH_UNWINDS, 0x01),
	PIN(KPROF_ATTACH_NO_RINGS, 0x02),
	PIN(KPROF_IOC_MAGIC, 0xb9),
	PIN(KPROF_GENL_VERSION, 1),
	PIN(KPROF_CMD_UNSPEC, 0),
	PIN(KPROF_CMD_START, 1),
	PIN(KPROF_CMD_STOP, 2),
	PIN(KPROF_CMD_ADD_TARGETS, 3),
	PIN(KPROF_CMD_DEL_TARGETS, 4),
	PIN(KPROF_CMD_GET, 5),
	PIN(KPROF_CMD_GET_TARGETS, 6),
	PIN(KPROF_A_UNSPEC, 0),
	PIN(KPROF_A_PAD, 1),
	PIN(KPROF_A_NAME, 2),
	PIN(KPROF_A_ALL, 3),
	PIN(KPROF_A_CGROUP_ID, 4),
	PIN(KPROF_A_CGROUP_PATH, 5),
	PIN(KPROF_A_PID, 6),
	PIN(KPROF_A_TID, 7),
	PIN(KPROF_A_EXEC_PID, 8),
	PIN(KPROF_A_EVENT, 9),
	PIN(KPROF_A_NO_EVENTS, 10),
	PIN(KPROF_A_FLAGS, 11),
	PIN(KPROF_A_THRESH_NS, 12),
	PIN(KPROF_A_CALL_GRAPH, 13),
	PIN(KPROF_A_STACK_COPY, 14),
	PIN(KPROF_A_MAX_DEPTH, 15),
	PIN(KPROF_A_RING_SIZE, 16),
	PIN(KPROF_A_MAX_THREADS, 17),
	PIN(KPROF_A_DELAY_NS, 18),
	PIN(KPROF_A_CPUS, 19),
	PIN(KPROF_A_READER_FD, 20),
	PIN(KPROF_A_READER_FLAGS, 21),
	PIN(KPROF_A_DISCARD, 22),
	PIN(KPROF_A_HEADER, 23),
	PIN(KPROF_A_STATS, 24),
	PIN(KPROF_A_NOW, 25),
	PIN(KPROF_A_NR_TARGETS, 26),
	PIN(KPROF_A_STOPPED_AT, 27),
	PIN(KPROF_A_READER_PID, 28),
	PIN(KPROF_IOC_ATTACH, 0x4028b940),
	PIN(KPROF_IOC_HEADER, 0x8200b941),
	PIN(KPROF_IOC_CHECKPOINT, 0xb942),
	PIN(KPROF_IOC_OPEN_FILE, 0x4008b943),
	PIN(KPROF_IOC_SYMBOL, 0xc260b944),
	PIN(KPROF_MMAP_RING(3), 0x300000000),
	PIN(KPROF_MMAP_TAIL(3), 0x380000000),
	{},
};

static void check(const struct pin *pin)
{
	for (; pin->what; pin++) {
		if (pin->got != pin->want)
			fail_msg("%s: %llu, not %llu", pin->what, pin->got, pin->want);
		if (pin->got_size != pin->want_size)
			fail_msg("%s: %zu bytes, not %zu", pin->what, pin->got_size,
				 pin->want_size);
	}
}

/* Each field starts where the last one ends, so there is no padding for a compiler to choose. */
static void sizes_and_offsets(void **state)
{
	check(layouts);
}

static void values(void **state)
{
	check(constants);
	assert_string_equal(KPROF_DEVICE, "/dev/kprof");
	assert_string_equal(KPROF_DEFAULT_NAME, "default");
	assert_string_equal(KPROF_MAGIC, "KPROFILE");
	assert_string_equal(KPROF_GENL_NAME, "kprof");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sizes_and_offsets),
		cmocka_unit_test(values),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
