// SPDX-License-Identifier: LGPL-2.1-or-later
/* The commands of kprof_netlink.h. Each request is made with room for all of its attributes. */
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "netlink.h"

/* The attribute that holds each kind's ID. */
static const int target_attrs[] = {
	[KPROF_TARGET_ALL] = KPROF_A_ALL,	    [KPROF_TARGET_CGROUP] = KPROF_A_CGROUP_ID,
	[KPROF_TARGET_PID] = KPROF_A_PID,	    [KPROF_TARGET_TID] = KPROF_A_TID,
	[KPROF_TARGET_EXEC_PID] = KPROF_A_EXEC_PID, [KPROF_TARGET_CGROUP_AT] = KPROF_A_CGROUP_AT,
	[KPROF_TARGET_COMM] = KPROF_A_COMM,
};

static const char *name_or_default(const char *name)
{
	return name ?: KPROF_DEFAULT_NAME;
}

static bool is_name(enum kprof_target_kind kind)
{
	return kind == KPROF_TARGET_CGROUP_AT || kind == KPROF_TARGET_COMM;
}

static bool by_path(const struct kprof_target *target)
{
	return (is_name(target->kind) || (target->kind == KPROF_TARGET_CGROUP && !target->id)) &&
	       target->path;
}

static bool target_valid(const struct kprof_target *target)
{
	if (by_path(target))
		return strlen(target->path) <
		       (target->kind == KPROF_TARGET_COMM ? KPROF_COMM_SIZE : PATH_MAX);
	return target->kind >= KPROF_TARGET_ALL && target->kind <= KPROF_TARGET_EXEC_PID &&
	       (target->kind == KPROF_TARGET_CGROUP || target->id <= INT_MAX);
}

static int begin_with_targets(struct kprof_request *request, struct kprof_control *control, int cmd,
			      const char *name, const struct kprof_target *targets, size_t nr,
			      size_t room, struct kprof_error *err)
{
	if (nr > KPROF_MAX_TARGETS)
		return kprof_fail(
			err, E2BIG,
			"%zu targets are over the limit of %d: name a parent cgroup instead", nr,
			KPROF_MAX_TARGETS);
	for (size_t i = 0; i < nr; i++) {
		if (!target_valid(&targets[i]))
			return kprof_fail(err, EINVAL, "target %zu has a bad kind, ID or path", i);
		room += nla_total_size(by_path(&targets[i]) ? strlen(targets[i].path) + 1 : 8);
	}
	if (kprof_request_init(request, control, cmd, 0, name_or_default(name), room, err))
		return -1;

	for (const struct kprof_target *target = targets; nr--; target++) {
		if (is_name(target->kind))
			nla_put_string(request->msg, target_attrs[target->kind], target->path);
		else if (by_path(target))
			nla_put_string(request->msg, KPROF_A_CGROUP_PATH, target->path);
		else if (target->kind == KPROF_TARGET_ALL)
			nla_put_flag(request->msg, KPROF_A_ALL);
		else if (target->kind == KPROF_TARGET_CGROUP)
			nla_put_u64(request->msg, KPROF_A_CGROUP_ID, target->id);
		else
			nla_put_u32(request->msg, target_attrs[target->kind], target->id);
	}
	return 0;
}

static void put_unless_default(struct nl_msg *msg, int attr, __u32 value)
{
	if (value)
		nla_put_u32(msg, attr, value);
}

int kprof_start(struct kprof_control *control, const struct kprof_start_options *given,
		struct kprof_error *err)
{
	struct kprof_start_options opts;
	struct kprof_request request;
	struct nl_msg *msg;

	if (kprof_copy_options(&opts, sizeof(opts), given, err))
		return -1;
	if (opts.nr_events > KPROF_MAX_EVENTS)
		return kprof_fail(err, E2BIG, "a capture has at most %d events", KPROF_MAX_EVENTS);
	if (opts.cpus && strlen(opts.cpus) > SHRT_MAX)
		return kprof_fail(err, E2BIG, "the list of CPUs is too long: use ranges");
	if (begin_with_targets(&request, control, KPROF_CMD_START, opts.name, opts.targets,
			       opts.nr_targets, opts.cpus ? strlen(opts.cpus) : 0, err))
		return -1;
	msg = request.msg;

	for (size_t i = 0; opts.events && i < opts.nr_events; i++)
		nla_put(msg, KPROF_A_EVENT, sizeof(*opts.events), &opts.events[i]);
	if (opts.events && !opts.nr_events)
		nla_put_flag(msg, KPROF_A_NO_EVENTS);
	if (opts.flags & KPROF_CAPTURE_FIXED_THRESH)
		nla_put_u64(msg, KPROF_A_THRESH_NS, opts.thresh_ns);
	if (opts.delay_ns)
		nla_put_u64(msg, KPROF_A_DELAY_NS, opts.delay_ns);
	if (opts.cpus)
		nla_put_string(msg, KPROF_A_CPUS, opts.cpus);
	put_unless_default(msg, KPROF_A_FLAGS, opts.flags & ~KPROF_CAPTURE_FIXED_THRESH);
	put_unless_default(msg, KPROF_A_CALL_GRAPH, opts.call_graph);
	put_unless_default(msg, KPROF_A_STACK_COPY, opts.stack_copy);
	put_unless_default(msg, KPROF_A_MAX_DEPTH, opts.max_depth);
	put_unless_default(msg, KPROF_A_RING_SIZE, opts.ring_size);
	put_unless_default(msg, KPROF_A_MAX_THREADS, opts.max_threads);
	put_unless_default(msg, KPROF_A_MAX_OVERHEAD, opts.max_overhead);
	if (opts.reader) {
		nla_put_u32(msg, KPROF_A_READER_FD, kprof_reader_fd(opts.reader));
		put_unless_default(msg, KPROF_A_READER_FLAGS, kprof_reader_flags(opts.reader));
	}
	return kprof_request_run(&request, control, err);
}

int kprof_stop(struct kprof_control *control, const char *name, bool discard,
	       struct kprof_error *err)
{
	struct kprof_request request;

	if (kprof_request_init(&request, control, KPROF_CMD_STOP, 0, name_or_default(name), 0, err))
		return -1;
	if (discard)
		nla_put_flag(request.msg, KPROF_A_DISCARD);
	return kprof_request_run(&request, control, err);
}

static int change_targets(struct kprof_control *control, int cmd, const char *name,
			  const struct kprof_target *targets, size_t nr, struct kprof_error *err)
{
	struct kprof_request request;

	if (begin_with_targets(&request, control, cmd, name, targets, nr, 0, err))
		return -1;
	return kprof_request_run(&request, control, err);
}

int kprof_add_targets(struct kprof_control *control, const char *name,
		      const struct kprof_target *targets, size_t nr_targets,
		      struct kprof_error *err)
{
	return change_targets(control, KPROF_CMD_ADD_TARGETS, name, targets, nr_targets, err);
}

int kprof_remove_targets(struct kprof_control *control, const char *name,
			 const struct kprof_target *targets, size_t nr_targets,
			 struct kprof_error *err)
{
	return change_targets(control, KPROF_CMD_DEL_TARGETS, name, targets, nr_targets, err);
}

static const struct nla_policy reply_policy[KPROF_A_MAX + 1] = {
	[KPROF_A_CGROUP_ID] = { .type = NLA_U64 },
	[KPROF_A_CGROUP_PATH] = { .type = NLA_STRING },
	[KPROF_A_PID] = { .type = NLA_U32 },
	[KPROF_A_TID] = { .type = NLA_U32 },
	[KPROF_A_EXEC_PID] = { .type = NLA_U32 },
	[KPROF_A_CGROUP_AT] = { .type = NLA_STRING },
	[KPROF_A_COMM] = { .type = NLA_STRING },
	[KPROF_A_CPUS] = { .type = NLA_STRING },
	[KPROF_A_HEADER] = { .minlen = sizeof(struct kprof_header) },
	[KPROF_A_STATS] = { .minlen = sizeof(struct kprof_stats) },
	[KPROF_A_NOW] = { .type = NLA_U64 },
	[KPROF_A_NR_TARGETS] = { .type = NLA_U32 },
	[KPROF_A_STOPPED_AT] = { .type = NLA_U64 },
	[KPROF_A_READER_PID] = { .type = NLA_U32 },
};

struct query {
	kprof_status_fn on_status;
	kprof_target_fn on_target;
	void *ctx;
};

static __u64 number(const struct nlattr *attr)
{
	if (!attr || !nla_len(attr))
		return 0;
	return nla_len(attr) == sizeof(__u64) ? nla_get_u64(attr) : nla_get_u32(attr);
}

static const char *string(const struct nlattr *attr)
{
	return attr ? nla_get_string(attr) : NULL;
}

static bool pass_status(const struct query *query, struct nlattr **attrs)
{
	struct kprof_header header;
	struct kprof_stats stats;
	const struct kprof_status status = {
		.header = &header,
		.stats = &stats,
		.cpus = string(attrs[KPROF_A_CPUS]),
		.now = number(attrs[KPROF_A_NOW]),
		.stopped_at = number(attrs[KPROF_A_STOPPED_AT]),
		.nr_targets = number(attrs[KPROF_A_NR_TARGETS]),
		.reader_pid = number(attrs[KPROF_A_READER_PID]),
	};

	if (!attrs[KPROF_A_HEADER] || !attrs[KPROF_A_STATS])
		return false;
	/* Attributes are aligned to only 4 bytes. */
	nla_memcpy(&header, attrs[KPROF_A_HEADER], sizeof(header));
	nla_memcpy(&stats, attrs[KPROF_A_STATS], sizeof(stats));
	query->on_status(query->ctx, &status);
	return true;
}

/* A kind that is newer than this library is skipped. */
static void pass_target(const struct query *query, struct nlattr **attrs)
{
	/* From the last, since a CGROUP_AT comes with a CGROUP_ID. */
	for (int kind = KPROF_TARGET_COMM; kind >= KPROF_TARGET_ALL; kind--) {
		const struct nlattr *attr = attrs[target_attrs[kind]];
		const struct kprof_target target = {
			.kind = kind,
			.id = number(is_name(kind) ? attrs[KPROF_A_CGROUP_ID] : attr),
			.path = string(is_name(kind) ? attr : attrs[KPROF_A_CGROUP_PATH]),
		};

		if (attr) {
			query->on_target(query->ctx, &target);
			return;
		}
	}
}

static bool on_reply(struct kprof_request *request, struct nlmsghdr *reply)
{
	const struct query *query = request->ctx;
	struct nlattr *attrs[KPROF_A_MAX + 1];

	if (genlmsg_parse(reply, 0, attrs, KPROF_A_MAX, reply_policy))
		return false;
	if (query->on_status)
		return pass_status(query, attrs);
	pass_target(query, attrs);
	return true;
}

static int ask(struct kprof_control *control, int cmd, int flags, const char *name,
	       struct query query, struct kprof_error *err)
{
	struct kprof_request request;

	if (kprof_request_init(&request, control, cmd, flags, name, 0, err))
		return -1;
	request.on_reply = on_reply;
	request.ctx = &query;
	return kprof_request_run(&request, control, err);
}

int kprof_get(struct kprof_control *control, const char *name, kprof_status_fn fn, void *ctx,
	      struct kprof_error *err)
{
	return ask(control, KPROF_CMD_GET, 0, name_or_default(name),
		   (struct query){ .on_status = fn, .ctx = ctx }, err);
}

int kprof_get_targets(struct kprof_control *control, const char *name, kprof_target_fn fn,
		      void *ctx, struct kprof_error *err)
{
	return ask(control, KPROF_CMD_GET_TARGETS, NLM_F_DUMP, name_or_default(name),
		   (struct query){ .on_target = fn, .ctx = ctx }, err);
}

int kprof_get_all(struct kprof_control *control, kprof_status_fn fn, void *ctx,
		  struct kprof_error *err)
{
	return ask(control, KPROF_CMD_GET, NLM_F_DUMP, NULL,
		   (struct query){ .on_status = fn, .ctx = ctx }, err);
}
