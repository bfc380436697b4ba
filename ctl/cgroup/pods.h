/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds a pod's cgroups by its name. */
#ifndef CGROUP_PODS_H
#define CGROUP_PODS_H

#include "cgroup/kubelet.h"
#include "cgroup/tree.h"

/*
 * Adds to found the topmost cgroups of the pod that a word names, as for pod_is_named(). Most pods
 * have one. Returns 0, or -1 after printing an error.
 */
int cgroups_by_pod(struct cgroup_tree *tree, struct kubelet *kubelet, const char *word,
		   struct cgroup_tree *found);

#endif /* CGROUP_PODS_H */
