/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The names of a node's pods and containers, from the kubelet's log directories. These are the same
 * for every runtime, and need no credentials. A helper process reads them.
 */
#ifndef CGROUP_KUBELET_H
#define CGROUP_KUBELET_H

#include "cgroup/labels.h"
#include "util/array.h"

#define KUBELET_PODS	   "/var/log/pods"
#define KUBELET_CONTAINERS "/var/log/containers"

/* A pod, or else one of its containers. */
struct kube_name {
	char namespace[64], pod[254];
	char container[64]; /* empty for a pod */
	char id[65]; /* the pod's UID, or the start of the container's ID */
	uint64_t first_seen, gone_since; /* by now_ns(); the second may be 0 */
};

/* All zeros is this machine's, not yet read. */
struct kubelet {
	const char *root; /* put before each path; may be NULL */
	ARRAY(struct kube_name) names; /* with those that went in the last few minutes */
	uint64_t listings; /* how often the names have been read */

	struct helpers *helpers;
	struct helper_job *job;
	uint64_t stamp, patient_from;
};

/*
 * Brings the names up to date. Without wait, or while the files are slow, it only takes the last
 * call's answer and asks again. Returns whether an answer came.
 */
bool kubelet_update(struct kubelet *kubelet, bool wait);

/* The container that the labels name, or else their pod, or NULL. An update moves it. */
const struct kube_name *kubelet_find(const struct kubelet *kubelet,
				     const struct cgroup_labels *labels);

/* Ends its thread and processes. */
void kubelet_free(struct kubelet *kubelet);

#endif /* CGROUP_KUBELET_H */
