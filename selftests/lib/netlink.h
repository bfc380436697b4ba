/* SPDX-License-Identifier: GPL-2.0-only */
/* A client of the netlink family on libmnl, which shares no code with libkprof. */
#ifndef SELFTESTS_NETLINK_H
#define SELFTESTS_NETLINK_H

#include <libmnl/libmnl.h>
#include <linux/perf_event.h>

#include "kprof.h"
#include "kprof_netlink.h"

#include "base.h"

/* Captures whose names start with this are discarded after each test. */
#define CAPTURE "selftest"

/* An attribute of a request. */
struct attr {
	uint16_t type;
	size_t size;
	const void *data;
};

#define A_FLAG(type)	  ((struct attr){ KPROF_A_##type, 0, "" })
#define A_U32(type, val)  ((struct attr){ KPROF_A_##type, 4, &(uint32_t){ (val) } })
#define A_U64(type, val)  ((struct attr){ KPROF_A_##type, 8, &(uint64_t){ (val) } })
#define A_STR(type, text) string_attr(KPROF_A_##type, (text))
#define A_EVENT(...)                                               \
	((struct attr){ KPROF_A_EVENT, sizeof(struct kprof_event), \
			&(struct kprof_event){ __VA_ARGS__ } })
#define A_CLOCK(hz) A_EVENT(PERF_TYPE_SOFTWARE, KPROF_EVENT_FREQ, PERF_COUNT_SW_CPU_CLOCK, (hz))
#define ATTRS(...)  ((const struct attr[]){ __VA_ARGS__, {} })

struct attr string_attr(uint16_t type, const char *text);

/* One reply. What it did not hold is zero. */
struct reply {
	uint64_t present; /* a bit for each attribute */
	uint64_t value[KPROF_A_MAX + 1]; /* of those that are numbers */
	char name[KPROF_NAME_SIZE];
	char text[256]; /* CGROUP_PATH or CPUS */
	struct kprof_header header;
	struct kprof_stats stats;
};

/* The outcome of the calling thread's last request. */
struct outcome {
	char message[256]; /* of the extended ack */
	struct reply *replies;
	size_t nr_replies;
};

extern __thread struct outcome nl_last;

/* The socket of this process and thread; nl_close() makes the next request open another. */
struct mnl_socket *nl_socket(void);
void nl_close(void);

/* These return 0 or -errno. @attrs ends with one that has no data. */
int nl_request(int cmd, int flags, const struct attr *attrs);
#define nl_do(cmd, ...)	  nl_request(KPROF_CMD_##cmd, 0, ATTRS(__VA_ARGS__))
#define nl_dump(cmd, ...) nl_request(KPROF_CMD_##cmd, NLM_F_DUMP, ATTRS(__VA_ARGS__))

/* These die with the extended ack. */
void nl_must(int err, const char *file, int line);
#define NL(cmd, ...) nl_must(nl_do(cmd, __VA_ARGS__), __FILE__, __LINE__)
/* Valid until the next request. */
const struct reply *capture_get(const char *name);

bool capture_exists(const char *name);
size_t captures_count(void);
void captures_discard(const char *prefix);

#endif
