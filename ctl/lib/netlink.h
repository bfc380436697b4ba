/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Requests to the module and their answers. Not installed, and not exported. */
#ifndef LIB_NETLINK_H
#define LIB_NETLINK_H

#include <netlink/genl/genl.h>

#include "internal.h"
#include "kprof_netlink.h"

struct kprof_request {
	struct nl_msg *msg;
	const char *name; /* of the capture, where ENOENT can mean nothing else */
	/* Is given each reply. Returns false if it cannot make sense of it. */
	bool (*on_reply)(struct kprof_request *request, struct nlmsghdr *reply);
	void *ctx;
};

/* Begins a request whose attributes take up to room bytes beside the name, which may be NULL. */
int kprof_request_init(struct kprof_request *request, struct kprof_control *control, int cmd,
		       int flags, const char *name, size_t room, struct kprof_error *err);

/* Sends it, waits for all of the answer, and frees it. */
int kprof_request_run(struct kprof_request *request, struct kprof_control *control,
		      struct kprof_error *err);

#endif /* LIB_NETLINK_H */
