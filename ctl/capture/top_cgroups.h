/* SPDX-License-Identifier: GPL-2.0-only */
/* --top-cgroups: keeps a capture on the cgroups that have lately used the most CPU time. */
#ifndef CAPTURE_TOP_CGROUPS_H
#define CAPTURE_TOP_CGROUPS_H

#include <stddef.h>
#include <stdint.h>

#define TOP_CGROUPS_MAX 4096

struct top_cgroups;

/*
 * Watches the cgroup2 tree at mount for a quarter of a second and chooses up to n cgroups.
 * It starts no thread, so the caller may still fork. Returns NULL after printing an error.
 */
struct top_cgroups *top_cgroups_new(const char *mount, unsigned int n);

/* The IDs to start the capture with, at least one; valid until top_cgroups_follow(). */
size_t top_cgroups_chosen(const struct top_cgroups *top, const uint64_t **ids);

/* Marks a cgroup that the user named as well: it stays a target whatever its rank. */
void top_cgroups_keep(struct top_cgroups *top, uint64_t id);

/*
 * From now on ranks again and changes the targets of the running capture, on a thread and
 * a netlink socket of its own. Returns 0, or -1 after printing an error.
 */
int top_cgroups_follow(struct top_cgroups *top, const char *capture);

/* Ends that thread. top may be NULL. */
void top_cgroups_free(struct top_cgroups *top);

#endif /* CAPTURE_TOP_CGROUPS_H */
