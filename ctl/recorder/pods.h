/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes a POD record for each of a window's cgroups that is a pod's. */
#ifndef RECORDER_PODS_H
#define RECORDER_PODS_H

#include "cgroup/kubelet.h"
#include "lib/kprof_recording.h"
#include "util/intern.h"

struct pod_cgroup;

/* All zeros but for put and ctx is a new one. The functions return 0, or put()'s error. */
struct pod_writer {
	int (*put)(void *ctx, const struct kprof_record *rec);
	void *ctx;

	struct kubelet kubelet;
	struct interner paths; /* of this window */
	ARRAY(struct pod_cgroup) cgroups; /* one for each of them */
	uint64_t listings; /* the kubelet's, when they were last looked up */
};

/* Call it before the window first refers to the cgroup. */
int pod_writer_see(struct pod_writer *pods, const char *path);
/* Writes the names that have become known since. Never waits. */
int pod_writer_poll(struct pod_writer *pods);
/* Writes the last of them. Sets *trouble to a text that says why pods have no names, or to NULL. */
int pod_writer_end_window(struct pod_writer *pods, const char **trouble);
void pod_writer_free(struct pod_writer *pods);

#endif /* RECORDER_PODS_H */
