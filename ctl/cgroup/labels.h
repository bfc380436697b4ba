/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads the unit, container and pod that systemd or a container runtime put in a cgroup's path. */
#ifndef CGROUP_LABELS_H
#define CGROUP_LABELS_H

#include <stdbool.h>

/* Each is the innermost that the path names, or empty. */
struct cgroup_labels {
	char container[65]; /* the whole ID */
	char pod[37]; /* the UID, as Kubernetes shows it */
	char unit[256]; /* "nginx.service"; a slice only where there is no other unit */
};

void cgroup_labels(const char *path, struct cgroup_labels *labels);

/* Whether "NAME", "NAMESPACE/NAME", kubectl's "pod/NAME" or a UID, as typed, means this pod. */
bool pod_is_named(const char *word, const char *namespace, const char *name, const char *uid);

#endif /* CGROUP_LABELS_H */
