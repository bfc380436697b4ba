/* SPDX-License-Identifier: GPL-2.0-only */
/* The service that a server files a cgroup's time under. */
#ifndef PROFILE_SERVICE_H
#define PROFILE_SERVICE_H

#include "profile/profile.h"

/* What the user adds to each service, with --label. */
struct service_label {
	char *name, *value;
};

/*
 * "shop/api" for a container of a pod, "container-3f9c1be2a7d0" for any other, "nginx.service" for
 * a unit, and "kprof" for the rest. It has only letters, digits and _ . - /. The caller frees it.
 */
char *profile_service_name(const struct profile_cgroup *cgroup);

#endif /* PROFILE_SERVICE_H */
