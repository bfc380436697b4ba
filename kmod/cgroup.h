/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_CGROUP_H
#define _KPROF_CGROUP_H

#include <linux/hashtable.h>

#include "table.h"

struct cgroup;

struct kprof_cgroup_entry {
	struct kprof_entry entry;
	struct hlist_node node;
	struct kprof_cgroup rec;
	char path[];
};

struct kprof_cgroups {
	DECLARE_HASHTABLE(hash, 10);
};

char *kprof_cgroup_path(struct cgroup *cgrp, gfp_t gfp);
struct kprof_cgroup_entry *kprof_cgroup_find(struct kprof_capture *cap, u64 id);
struct kprof_cgroup_entry *kprof_cgroup_get(struct kprof_capture *cap, struct cgroup *cgrp);

#endif /* _KPROF_CGROUP_H */
