// SPDX-License-Identifier: GPL-2.0-only
/* A capture's settings, from the attributes of a start request. Process context. */
#include <linux/ctype.h>
#include <uapi/linux/perf_event.h>

#include "access.h"
#include "kprof_netlink.h"
#include "settings.h"

#define RANGE(what, low, high) what " must be " __stringify(low) " to " __stringify(high)

static int refuse(struct genl_info *info, int type, int err, const char *why)
{
	if (info->extack) {
		info->extack->_msg = why;
		NL_SET_BAD_ATTR(info->extack, info->attrs[type]);
	}
	return err;
}

/* Leaves the default in *value if the attribute is absent. */
static int get_u32(struct genl_info *info, int type, u32 *value, u32 low, u32 high, const char *why)
{
	if (!info->attrs[type])
		return 0;
	*value = nla_get_u32(info->attrs[type]);
	return *value < low || *value > high ? refuse(info, type, -ERANGE, why) : 0;
}

static int get_ns(struct genl_info *info, int type, u64 *value, u64 high, const char *why)
{
	if (!info->attrs[type])
		return 0;
	*value = nla_get_u64(info->attrs[type]);
	return *value > high ? refuse(info, type, -ERANGE, why) : 0;
}

static int parse_name(struct kprof_settings *set, struct genl_info *info)
{
	const char *c;

	strscpy_pad(set->name, kprof_settings_name(info->attrs[KPROF_A_NAME]), sizeof(set->name));
	for (c = set->name; (isascii(*c) && isalnum(*c)) || (*c && strchr("._-", *c)); c++)
		;
	if (*c || c == set->name)
		return refuse(info, KPROF_A_NAME, -EINVAL,
			      "a name is 1 to 31 of A-Z a-z 0-9 . _ -");
	return 0;
}

static int parse_limits(struct kprof_settings *set, struct genl_info *info)
{
	int err;

	err = get_u32(info, KPROF_A_CALL_GRAPH, &set->call_graph, 0, KPROF_CALL_GRAPH_COPY,
		      "the call-graph mode is unknown");
	err = err   ?:
		      get_u32(info, KPROF_A_STACK_COPY, &set->stack_copy, 8, KPROF_MAX_STACK_COPY,
			      RANGE("the bytes in a stack copy", 8, KPROF_MAX_STACK_COPY));
	err = err   ?:
		      get_u32(info, KPROF_A_MAX_DEPTH, &set->max_depth, 1, KPROF_MAX_DEPTH,
			      RANGE("the depth", 1, KPROF_MAX_DEPTH));
	err = err   ?:
		      get_u32(info, KPROF_A_MAX_THREADS, &set->max_threads, 1, KPROF_MAX_THREADS,
			      RANGE("the limit of threads", 1, KPROF_MAX_THREADS));
	err = err   ?:
		      get_u32(info, KPROF_A_RING_SIZE, &set->ring_size, KPROF_MIN_RING_SIZE,
			      KPROF_MAX_RING_SIZE, RANGE("a ring", 64 KiB, 512 MiB));
	err = err   ?:
		      get_ns(info, KPROF_A_THRESH_NS, &set->thresh_ns, KPROF_MAX_THRESH_NS,
			     "the threshold must be at most an hour");
	err = err   ?:
		      get_ns(info, KPROF_A_DELAY_NS, &set->delay_ns, KPROF_MAX_DELAY_NS,
			     "the delay must be at most a day");
	err = err   ?:
		      get_u32(info, KPROF_A_MAX_OVERHEAD, &set->max_overhead, 0, KPROF_MAX_OVERHEAD,
			      RANGE("the limit of overhead", 0, KPROF_MAX_OVERHEAD));
	if (!err && set->ring_size && !is_power_of_2(set->ring_size))
		err = refuse(info, KPROF_A_RING_SIZE, -EINVAL,
			     "a ring's size must be a power of two");
	return err;
}

static int parse_events(struct kprof_settings *set, struct genl_info *info)
{
	const struct nlattr *attr;
	int left;

	nlmsg_for_each_attr(attr, info->nlhdr, GENL_HDRLEN, left) {
		if (nla_type(attr) != KPROF_A_EVENT)
			continue;
		if (set->nr_events == KPROF_MAX_EVENTS)
			return refuse(info, KPROF_A_EVENT, -E2BIG,
				      RANGE("the number of events", 0, KPROF_MAX_EVENTS));
		nla_memcpy(&set->events[set->nr_events++], attr, sizeof(set->events[0]));
	}

	if (info->attrs[KPROF_A_NO_EVENTS] && set->nr_events)
		return refuse(info, KPROF_A_NO_EVENTS, -EINVAL,
			      "events were both given and declined");
	if (info->attrs[KPROF_A_NO_EVENTS] && set->flags & KPROF_CAPTURE_NO_OFF_CPU)
		return refuse(info, KPROF_A_NO_EVENTS, -EINVAL,
			      "with no event and no off-CPU time there is nothing to record");
	if (!info->attrs[KPROF_A_NO_EVENTS] && !set->nr_events)
		set->events[set->nr_events++] = (struct kprof_event){
			.type = PERF_TYPE_SOFTWARE,
			.config = PERF_COUNT_SW_CPU_CLOCK,
			.flags = KPROF_EVENT_FREQ,
			.rate = KPROF_DEFAULT_FREQ,
		};
	return kprof_events_check(set, info->extack);
}

static int parse_cpus(struct kprof_settings *set, struct cpumask *cpus, struct genl_info *info)
{
	const struct nlattr *attr = info->attrs[KPROF_A_CPUS];

	cpumask_copy(cpus, cpu_possible_mask);
	if (!attr)
		return 0;
	if (cpulist_parse(nla_data(attr), cpus) || cpumask_empty(cpus) ||
	    !cpumask_subset(cpus, cpu_possible_mask))
		return refuse(info, KPROF_A_CPUS, -EINVAL,
			      "the CPUs are no list such as 0-3,8 of this machine's");
	set->flags |= KPROF_CAPTURE_SOME_CPUS;
	return 0;
}

int kprof_settings_parse(struct kprof_settings *set, struct cpumask *cpus, struct genl_info *info)
{
	struct nlattr **attrs = info->attrs;
	int err;

	*set = (struct kprof_settings){
		.flags = attrs[KPROF_A_FLAGS] ? nla_get_u32(attrs[KPROF_A_FLAGS]) : 0,
		.stack_copy = KPROF_DEFAULT_STACK_COPY,
		.max_depth = KPROF_DEFAULT_DEPTH,
		.max_threads = KPROF_DEFAULT_THREADS,
		.thresh_ns = KPROF_DEFAULT_THRESH_NS,
	};
	if (attrs[KPROF_A_THRESH_NS])
		set->flags |= KPROF_CAPTURE_FIXED_THRESH;
	if (!kprof_access_kernel_addresses())
		set->flags |= KPROF_CAPTURE_NO_KERNEL;

	if (!attrs[KPROF_A_READER_FD] &&
	    (set->flags & KPROF_CAPTURE_PRIVATE || attrs[KPROF_A_READER_FLAGS]))
		return refuse(
			info, KPROF_A_FLAGS, -EINVAL,
			"a private capture, or a reader's flags, need the reader's descriptor");

	err = parse_name(set, info) ?: parse_limits(set, info);
	err = err ?: parse_events(set, info);
	return err ?: parse_cpus(set, cpus, info);
}
