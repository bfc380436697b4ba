/* SPDX-License-Identifier: GPL-2.0-only */
/* Shortens the paths of cgroups to fit a column, and keeps what tells them apart. */
#ifndef CMD_TOP_LABELS_H
#define CMD_TOP_LABELS_H

#include "profile/profile.h"

#define LABEL_MIN_WIDTH 8

/* Returns a label for each of the profile's cgroups, and then NULL. */
char **labels_make(const struct profile *p, size_t width);
void labels_free(char **labels);

#endif /* CMD_TOP_LABELS_H */
