// SPDX-License-Identifier: GPL-2.0-only
/* Who may do what. All capabilities are those of the initial user namespace. Process context. */
#include <linux/cgroup.h>
#include <linux/nsproxy.h>
#include <linux/pid_namespace.h>
#include <linux/proc_ns.h>
#include <linux/security.h>

#include "access.h"

static int check(bool privileged, struct netlink_ext_ack *ack)
{
	if (!privileged) {
		NL_SET_ERR_MSG(
			ack,
			"profiling takes CAP_PERFMON or CAP_SYS_ADMIN in the initial user namespace");
		return -EPERM;
	}
	if (security_locked_down(LOCKDOWN_PERF)) {
		NL_SET_ERR_MSG(
			ack, "the kernel is in confidentiality lockdown, which forbids profiling");
		return -EPERM;
	}

	/* Records hold the host's IDs and paths, which would name the wrong things in there. */
	if (task_active_pid_ns(current) != &init_pid_ns) {
		NL_SET_ERR_MSG(ack, "the caller is in a PID namespace: run it in the host's");
		return -EXDEV;
	}
	if (current->nsproxy->cgroup_ns->ns.inum != PROC_CGROUP_INIT_INO) {
		NL_SET_ERR_MSG(ack, "the caller is in a cgroup namespace: run it in the host's");
		return -EXDEV;
	}
	return 0;
}

int kprof_access_device(void)
{
	return check(perfmon_capable(), NULL);
}

/* GENL_ADMIN_PERM would mean CAP_NET_ADMIN. */
int kprof_access_netlink(const struct sk_buff *skb, struct netlink_ext_ack *ack)
{
	return check(netlink_capable(skb, CAP_PERFMON) || netlink_capable(skb, CAP_SYS_ADMIN), ack);
}

bool kprof_access_kernel_addresses(void)
{
	char text[2 * sizeof(void *) + 1];

	if (!ns_capable_noaudit(&init_user_ns, CAP_SYSLOG))
		return false;
	/* kptr_restrict is not exported, but at 2 it turns every such pointer into zeros. */
	snprintf(text, sizeof(text), "%pK", current);
	return text[strspn(text, "0")];
}

/* As ptrace() of any process. */
bool kprof_access_memory(void)
{
	return ns_capable_noaudit(&init_user_ns, CAP_SYS_PTRACE);
}

/* As /proc/PID/map_files, of any process. */
bool kprof_access_files(void)
{
	return checkpoint_restore_ns_capable(&init_user_ns) && capable(CAP_SYS_PTRACE);
}
