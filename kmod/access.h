/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_ACCESS_H
#define _KPROF_ACCESS_H

#include <linux/netlink.h>

int kprof_access_device(void);
int kprof_access_netlink(const struct sk_buff *skb, struct netlink_ext_ack *ack);
bool kprof_access_kernel_addresses(void);
bool kprof_access_memory(void);
bool kprof_access_files(void);

#endif /* _KPROF_ACCESS_H */
