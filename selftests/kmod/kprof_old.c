// SPDX-License-Identifier: GPL-2.0-only
/* For tests only: stands in for a kprof module that is older than the tool. */
#include <linux/module.h>
#include <net/genetlink.h>

#include "../../uapi/kprof_netlink.h"

static struct genl_family family = {
	.name = KPROF_GENL_NAME,
	.version = KPROF_GENL_VERSION - 1,
	.module = THIS_MODULE,
};

static int __init old_init(void)
{
	return genl_register_family(&family);
}
module_init(old_init);

static void __exit old_exit(void)
{
	genl_unregister_family(&family);
}
module_exit(old_exit);

MODULE_DESCRIPTION("An older kprof, for its selftests");
MODULE_LICENSE("GPL");
