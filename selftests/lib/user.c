// SPDX-License-Identifier: GPL-2.0-only
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "user.h"

void use_caps(uint64_t caps)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[2];

	MUST(syscall(SYS_capget, &header, data));
	data[0].effective = caps;
	data[1].effective = caps >> 32;
	MUST(syscall(SYS_capset, &header, data));
}

void become(uint64_t caps)
{
	MUST(prctl(PR_SET_KEEPCAPS, 1));
	MUST(setresuid(NOBODY, NOBODY, NOBODY));
	use_caps(caps);
	/* A socket remembers who opened it. */
	nl_close();
}

bool has_kernel_address(const struct stream *s)
{
	for (size_t i = 0; i < s->nr_records; i++) {
		const struct kprof_record *rec = s->records[i];
		const uint64_t *words = s->records[i];
		size_t size = rec->size;

		if (rec->type >= KPROF_RECORD_SAMPLE && rec->type <= KPROF_RECORD_WAKER) {
			const struct kprof_trace *trace = s->records[i];

			/* User registers and memory may hold any number. */
			size = (const char *)(trace_user(trace) + trace->nr_user) -
			       (const char *)rec;
		} else if (rec->type == KPROF_RECORD_HEADER || rec->type == KPROF_RECORD_FILE) {
			/* So may a pointer-authentication mask and a build ID. */
			continue;
		}
		for (size_t at = 0; at < size / 8; at++)
			if (words[at] >> 48 == 0xffff && words[at] < -4096ULL)
				return true;
	}
	return false;
}

struct stream *capture_self(void)
{
	struct stream *s = stream_start(A_U32(PID, getpid()), A_CLOCK(1000),
					A_U32(FLAGS, KPROF_CAPTURE_WAKERS),
					A_U32(READER_FLAGS, KPROF_ATTACH_UNWINDS));

	do {
		for (int i = 0; i < 2000; i++)
			getppid();
		sleep_ns(11 * MS);
	} while (capture_get(s->header->name)->stats.samples < 20);
	stream_finish(s);
	return s;
}
