// SPDX-License-Identifier: GPL-2.0-only
#include <ctype.h>

#include "profile/service.h"

char *profile_service_name(const struct profile_cgroup *cgroup)
{
	char *name;

	/* Not the pod's name, which differs between replicas and changes with each release. */
	if (*cgroup->namespace)
		name = xasprintf("%s%s%s", cgroup->namespace, *cgroup->container_name ? "/" : "",
				 cgroup->container_name);
	else if (*cgroup->container)
		name = xasprintf("container-%.12s", cgroup->container);
	else
		name = xstrdup(*cgroup->unit ? cgroup->unit : "kprof");

	for (char *c = name; *c; c++)
		if (!isascii(*c) || !(isalnum(*c) || strchr(".-/", *c)))
			*c = '_';
	return name;
}
