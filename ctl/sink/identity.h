/* SPDX-License-Identifier: GPL-2.0-only */
/* A push's labels, tenant and token. What the server would refuse is refused at the start. */
#ifndef SINK_IDENTITY_H
#define SINK_IDENTITY_H

#include "sink/push.h"

/* "SERVICE{KEY=VALUE,...}", for the caller to free; NULL after printing an error. */
char *identity_series(const struct push_options *opts);

/* Returns 0, or -1 after printing an error. */
int identity_check_tenant(const char *tenant);

/* The token, for the caller to free; or NULL, and in *why what is wrong with the file. */
char *identity_read_token(const char *path, const char **why);

#endif /* SINK_IDENTITY_H */
