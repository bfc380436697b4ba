/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_KMOD_NETLINK_H
#define _KPROF_KMOD_NETLINK_H

int kprof_netlink_init(void);
void kprof_netlink_exit(void);

#endif /* _KPROF_KMOD_NETLINK_H */
