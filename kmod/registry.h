/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_REGISTRY_H
#define _KPROF_REGISTRY_H

#include "capture.h"

/* An open /dev/kprof. */
struct kprof_reader {
	struct kprof_capture *cap; /* a reference; set once */
	u32 flags; /* KPROF_ATTACH_* */
	bool sees_kernel; /* its opener may have kernel addresses */
	bool may_trace; /* and any process's memory */
	bool has_header;
	struct kprof_walkers walkers;
};

int kprof_registry_check(const char *name, struct netlink_ext_ack *ack);
int kprof_registry_add(struct kprof_capture *cap, struct kprof_reader *reader, u32 flags);
void kprof_registry_remove(struct kprof_capture *cap);
struct kprof_capture *kprof_registry_get(const char *name);
struct kprof_capture *kprof_registry_next(u64 after);
int kprof_registry_attach(struct kprof_reader *reader, const char *name, u32 flags);
int kprof_registry_add_walker(struct kprof_reader *reader, const struct kprof_walker *walker);
void kprof_registry_detach(struct kprof_reader *reader);
void kprof_registry_choose_copies(struct kprof_capture *cap, u32 flags);
int kprof_registry_may_read(const struct kprof_capture *cap, const struct kprof_reader *reader,
			    u32 flags);

#endif /* _KPROF_REGISTRY_H */
