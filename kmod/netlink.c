// SPDX-License-Identifier: GPL-2.0-only
/* The generic netlink family. Its manual is kprof_netlink.h. */
#include <linux/cgroup.h>
#include <linux/file.h>
#include <linux/module.h>
#include <net/genetlink.h>

#include "access.h"
#include "device.h"
#include "kprof_netlink.h"
#include "netlink.h"
#include "registry.h"
#include "settings.h"
#include "slot.h"
#include "stats.h"

#define ASKABLE_FLAGS                                                               \
	(KPROF_CAPTURE_NO_OFF_CPU | KPROF_CAPTURE_WAKERS | KPROF_CAPTURE_MEM_INFO | \
	 KPROF_CAPTURE_CODE_PAGE_SIZE | KPROF_CAPTURE_PRIVATE | KPROF_CAPTURE_REDACT)
#define MAX_CPU_LIST 2048

/* clang-format off */
#define NAME_POLICY \
	[KPROF_A_PAD] = { .type = NLA_BINARY }, \
	[KPROF_A_NAME] = { .type = NLA_NUL_STRING, .len = KPROF_NAME_SIZE - 1 }

#define TARGET_POLICY \
	[KPROF_A_ALL] = { .type = NLA_FLAG }, \
	[KPROF_A_CGROUP_ID] = { .type = NLA_U64 }, \
	[KPROF_A_CGROUP_PATH] = { .type = NLA_NUL_STRING, .len = PATH_MAX - 1 }, \
	[KPROF_A_PID] = { .type = NLA_U32 }, \
	[KPROF_A_TID] = { .type = NLA_U32 }, \
	[KPROF_A_EXEC_PID] = { .type = NLA_U32 }, \
	[KPROF_A_CGROUP_AT] = { .type = NLA_NUL_STRING, .len = PATH_MAX - 1 }, \
	[KPROF_A_COMM] = { .type = NLA_NUL_STRING, .len = TASK_COMM_LEN - 1 }
/* clang-format on */

static const struct nla_policy name_policy[] = {
	NAME_POLICY,
};

static const struct nla_policy targets_policy[] = {
	NAME_POLICY,
	TARGET_POLICY,
};

static const struct nla_policy stop_policy[] = {
	NAME_POLICY,
	[KPROF_A_DISCARD] = { .type = NLA_FLAG },
};

static const struct nla_policy start_policy[] = {
	NAME_POLICY,
	TARGET_POLICY,
	[KPROF_A_EVENT] = NLA_POLICY_EXACT_LEN(sizeof(struct kprof_event)),
	[KPROF_A_NO_EVENTS] = { .type = NLA_FLAG },
	[KPROF_A_FLAGS] = NLA_POLICY_MASK(NLA_U32, ASKABLE_FLAGS),
	[KPROF_A_THRESH_NS] = { .type = NLA_U64 },
	[KPROF_A_CALL_GRAPH] = { .type = NLA_U32 },
	[KPROF_A_STACK_COPY] = { .type = NLA_U32 },
	[KPROF_A_MAX_DEPTH] = { .type = NLA_U32 },
	[KPROF_A_RING_SIZE] = { .type = NLA_U32 },
	[KPROF_A_MAX_THREADS] = { .type = NLA_U32 },
	[KPROF_A_MAX_OVERHEAD] = { .type = NLA_U32 },
	[KPROF_A_DELAY_NS] = { .type = NLA_U64 },
	[KPROF_A_CPUS] = { .type = NLA_NUL_STRING, .len = MAX_CPU_LIST },
	[KPROF_A_READER_FD] = { .type = NLA_U32 },
	[KPROF_A_READER_FLAGS] = NLA_POLICY_MASK(NLA_U32, KPROF_ATTACH_UNWINDS |
								  KPROF_ATTACH_NO_RINGS |
								  KPROF_ATTACH_STACK_PARTS),
};

static struct genl_family family;

/* Checks the caller, and returns a reference or an error pointer. */
static struct kprof_capture *named_capture(const struct sk_buff *skb, const struct nlmsghdr *nlh,
					   struct netlink_ext_ack *ack)
{
	const struct nlattr *name = nlmsg_find_attr(nlh, GENL_HDRLEN, KPROF_A_NAME);
	int err = kprof_access_netlink(skb, ack);
	struct kprof_capture *cap;

	if (err)
		return ERR_PTR(err);
	cap = kprof_registry_get(kprof_settings_name(name));
	if (cap)
		return cap;
	NL_SET_ERR_MSG(ack, "there is no capture of that name");
	return ERR_PTR(-ENOENT);
}

/* A request runs in its sender, so a descriptor's number means the sender's. */
static int start_with_reader(struct kprof_capture *cap, struct genl_info *info)
{
	struct nlattr *flags_attr = info->attrs[KPROF_A_READER_FLAGS];
	u32 flags = flags_attr ? nla_get_u32(flags_attr) : 0;
	struct nlattr *attr = info->attrs[KPROF_A_READER_FD];
	struct file *file = fget(nla_get_u32(attr));
	struct kprof_reader *reader = file ? kprof_device_reader(file) : NULL;
	int err = reader ? kprof_registry_may_read(cap, reader, flags) : -EBADF;

	if (err == -EPERM)
		NL_SET_ERR_MSG_ATTR(info->extack, attr, "the reader may not see kernel addresses");
	else if (err)
		NL_SET_ERR_MSG_ATTR(info->extack, attr,
				    "the reader is not an unbound " KPROF_DEVICE);
	else
		err = kprof_capture_start(cap, reader, flags, info->extack);
	if (file)
		fput(file);
	return err;
}

static int do_start(struct sk_buff *skb, struct genl_info *info)
{
	struct kprof_settings set;
	struct kprof_capture *cap;
	cpumask_var_t cpus;
	int err;

	err = kprof_access_netlink(skb, info->extack);
	if (err)
		return err;
	if (!zalloc_cpumask_var(&cpus, KPROF_GFP_SLEEP))
		return -ENOMEM;
	err = kprof_settings_parse(&set, cpus, info);
	cap = err ? NULL : kprof_capture_alloc(&set, cpus);
	free_cpumask_var(cpus);
	if (!cap)
		return err ?: -ENOMEM;

	err = kprof_targets_add(&cap->targets, nlmsg_attrdata(info->nlhdr, GENL_HDRLEN),
				nlmsg_attrlen(info->nlhdr, GENL_HDRLEN), info->extack);
	if (!err && info->attrs[KPROF_A_READER_FD])
		err = start_with_reader(cap, info);
	else if (!err)
		err = kprof_capture_start(cap, NULL, 0, info->extack);
	kprof_capture_put(cap);
	return err;
}

static int do_stop(struct sk_buff *skb, struct genl_info *info)
{
	struct kprof_capture *cap = named_capture(skb, info->nlhdr, info->extack);

	if (IS_ERR(cap))
		return PTR_ERR(cap);
	if (info->attrs[KPROF_A_DISCARD])
		kprof_capture_discard(cap);
	else
		kprof_capture_stop(cap);
	kprof_capture_put(cap);
	return 0;
}

static int do_change_targets(struct sk_buff *skb, struct genl_info *info)
{
	struct kprof_capture *cap = named_capture(skb, info->nlhdr, info->extack);
	const struct nlattr *attrs = nlmsg_attrdata(info->nlhdr, GENL_HDRLEN);
	int err, len = nlmsg_attrlen(info->nlhdr, GENL_HDRLEN);

	if (IS_ERR(cap))
		return PTR_ERR(cap);

	mutex_lock(&kprof_control_mutex);
	if (cap->stopped) {
		GENL_SET_ERR_MSG(info, "the capture has stopped");
		err = -EINVAL;
	} else if (info->genlhdr->cmd == KPROF_CMD_ADD_TARGETS) {
		err = kprof_targets_add(&cap->targets, attrs, len, info->extack);
	} else {
		err = kprof_targets_remove(&cap->targets, attrs, len, info->extack);
	}
	if (!err) {
		/* A fork that went by the old targets has made its slot, if any, by then. */
		synchronize_rcu();
		kprof_slots_scan(cap);
		kprof_scanner_flush(cap);
	}
	mutex_unlock(&kprof_control_mutex);
	kprof_capture_put(cap);
	return err;
}

static int put_cpus(struct sk_buff *skb, struct kprof_capture *cap)
{
	char *list = kasprintf(KPROF_GFP_SLEEP, "%*pbl", cpumask_pr_args(cap->cpumask));
	int err = list ? nla_put_string(skb, KPROF_A_CPUS, list) : -ENOMEM;

	kfree(list);
	return err;
}

static int put_capture(struct sk_buff *skb, struct kprof_capture *cap)
{
	pid_t reader = READ_ONCE(cap->reader_pid);
	struct nlattr *header, *stats;

	header = nla_reserve_64bit(skb, KPROF_A_HEADER, sizeof(struct kprof_header), KPROF_A_PAD);
	stats = nla_reserve_64bit(skb, KPROF_A_STATS, sizeof(struct kprof_stats), KPROF_A_PAD);
	if (!header || !stats)
		return -EMSGSIZE;
	kprof_stats_header(cap, nla_data(header));
	kprof_stats_read(cap, nla_data(stats));

	if (nla_put_string(skb, KPROF_A_NAME, cap->set.name) ||
	    nla_put_u64_64bit(skb, KPROF_A_NOW, kprof_now(), KPROF_A_PAD) ||
	    nla_put_u32(skb, KPROF_A_NR_TARGETS, READ_ONCE(cap->targets.nr)) ||
	    (reader && nla_put_u32(skb, KPROF_A_READER_PID, reader)) ||
	    (READ_ONCE(cap->stopped) &&
	     nla_put_u64_64bit(skb, KPROF_A_STOPPED_AT, READ_ONCE(cap->end), KPROF_A_PAD)))
		return -EMSGSIZE;
	return cap->set.flags & KPROF_CAPTURE_SOME_CPUS ? put_cpus(skb, cap) : 0;
}

static int put_cgroup(struct sk_buff *skb, u64 id, const char *path)
{
	return nla_put_u64_64bit(skb, KPROF_A_CGROUP_ID, id, KPROF_A_PAD) ?:
		       nla_put_string(skb, KPROF_A_CGROUP_PATH, path);
}

static int put_cgroup_at(struct sk_buff *skb, const char *path)
{
	struct cgroup *cgrp = cgroup_get_from_path(path);
	int err = 0;

	if (!IS_ERR(cgrp)) {
		err = put_cgroup(skb, cgroup_id(cgrp), path);
		cgroup_put(cgrp);
	}
	return err ?: nla_put_string(skb, KPROF_A_CGROUP_AT, path);
}

static int put_target(struct sk_buff *skb, const struct kprof_target *target)
{
	switch (target->kind) {
	case KPROF_A_ALL:
		return nla_put_flag(skb, KPROF_A_ALL);
	case KPROF_A_CGROUP_ID:
		return put_cgroup(skb, target->key, target->path);
	case KPROF_A_CGROUP_AT:
		return put_cgroup_at(skb, target->name);
	case KPROF_A_COMM:
		return nla_put_string(skb, KPROF_A_COMM, target->name);
	default:
		return nla_put_u32(skb,
				   READ_ONCE(target->awaits_exec) ? KPROF_A_EXEC_PID : target->kind,
				   target->key);
	}
}

/* Keeps or drops the message at head, by how its attributes fared. */
static int end_message(struct sk_buff *skb, void *head, int err)
{
	if (err)
		genlmsg_cancel(skb, head);
	else
		genlmsg_end(skb, head);
	return err;
}

static int do_get(struct sk_buff *skb, struct genl_info *info)
{
	struct kprof_capture *cap = named_capture(skb, info->nlhdr, info->extack);
	struct sk_buff *reply;
	int err = -ENOMEM;
	void *head;

	if (IS_ERR(cap))
		return PTR_ERR(cap);
	reply = genlmsg_new(GENLMSG_DEFAULT_SIZE, KPROF_GFP_SLEEP);
	head = reply ? genlmsg_put_reply(reply, info, &family, 0, KPROF_CMD_GET) : NULL;
	if (head)
		err = end_message(reply, head, put_capture(reply, cap));
	kprof_capture_put(cap);

	if (!err)
		return genlmsg_reply(reply, info);
	nlmsg_free(reply);
	return err;
}

static void *begin_dump_message(struct sk_buff *skb, struct netlink_callback *cb, u8 cmd)
{
	return genlmsg_put(skb, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq, &family,
			   NLM_F_MULTI, cmd);
}

static int dump_result(struct sk_buff *skb, int err)
{
	return err == -EMSGSIZE && skb->len ? skb->len : err;
}

static int start_captures_dump(struct netlink_callback *cb)
{
	return kprof_access_netlink(cb->skb, cb->extack);
}

/* cb->args[0] is the ID of the last capture that was sent. */
static int dump_captures(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct kprof_capture *cap;
	int err = 0;

	while (!err && (cap = kprof_registry_next(cb->args[0]))) {
		void *head = begin_dump_message(skb, cb, KPROF_CMD_GET);

		err = head ? end_message(skb, head, put_capture(skb, cap)) : -EMSGSIZE;
		if (!err)
			cb->args[0] = cap->id;
		kprof_capture_put(cap);
	}
	return dump_result(skb, err);
}

/* cb->args[0] is the capture's ID: a reference would let an idle socket keep its rings. */
static int start_targets_dump(struct netlink_callback *cb)
{
	struct kprof_capture *cap = named_capture(cb->skb, cb->nlh, cb->extack);

	if (IS_ERR(cap))
		return PTR_ERR(cap);
	cb->args[0] = cap->id;
	cb->min_dump_alloc = nlmsg_total_size(GENL_HDRLEN + 3 * nla_total_size(PATH_MAX));
	kprof_capture_put(cap);
	return 0;
}

/* cb->args[1] counts the targets that were sent. */
static int dump_targets(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct kprof_capture *cap = kprof_registry_next(cb->args[0] - 1);
	struct kprof_target *target;
	long index = 0;
	int err = 0;
	void *head;

	if (!cap)
		return 0;

	mutex_lock(&kprof_control_mutex);
	list_for_each_entry(target, &cap->targets.list, node) {
		if (cap->id != cb->args[0])
			break;
		if (index++ < cb->args[1])
			continue;
		head = begin_dump_message(skb, cb, KPROF_CMD_GET_TARGETS);
		err = head ? end_message(skb, head, put_target(skb, target)) : -EMSGSIZE;
		if (err)
			break;
		cb->args[1]++;
	}
	mutex_unlock(&kprof_control_mutex);
	kprof_capture_put(cap);
	return dump_result(skb, err);
}

#define POLICY(table) .policy = (table), .maxattr = ARRAY_SIZE(table) - 1

static const struct genl_ops ops[] = {
	{ .cmd = KPROF_CMD_START, .doit = do_start, POLICY(start_policy) },
	{ .cmd = KPROF_CMD_STOP, .doit = do_stop, POLICY(stop_policy) },
	{ .cmd = KPROF_CMD_ADD_TARGETS, .doit = do_change_targets, POLICY(targets_policy) },
	{ .cmd = KPROF_CMD_DEL_TARGETS, .doit = do_change_targets, POLICY(targets_policy) },
	{
		.cmd = KPROF_CMD_GET,
		.doit = do_get,
		.start = start_captures_dump,
		.dumpit = dump_captures,
		POLICY(name_policy),
	},
	{
		.cmd = KPROF_CMD_GET_TARGETS,
		.start = start_targets_dump,
		.dumpit = dump_targets,
		POLICY(name_policy),
	},
};

static struct genl_family family __ro_after_init = {
	.name = KPROF_GENL_NAME,
	.version = KPROF_GENL_VERSION,
	.maxattr = KPROF_A_MAX,
	.module = THIS_MODULE,
	.ops = ops,
	.n_ops = ARRAY_SIZE(ops),
	/* A slow start must not hold up every other family. */
	.parallel_ops = true,
	.netnsok = true,
};

int __init kprof_netlink_init(void)
{
	return genl_register_family(&family);
}

void kprof_netlink_exit(void)
{
	genl_unregister_family(&family);
}

MODULE_ALIAS_GENL_FAMILY(KPROF_GENL_NAME);
