/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_SETTINGS_H
#define _KPROF_SETTINGS_H

#include <net/genetlink.h>

#include "capture.h"

int kprof_settings_parse(struct kprof_settings *set, struct cpumask *cpus, struct genl_info *info);

static inline const char *kprof_settings_name(const struct nlattr *attr)
{
	return attr ? nla_data(attr) : KPROF_DEFAULT_NAME;
}

#endif /* _KPROF_SETTINGS_H */
