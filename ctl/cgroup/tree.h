/* SPDX-License-Identifier: GPL-2.0-only */
/* Walks the cgroup2 tree, and finds a cgroup by its path, its unit or its container. */
#ifndef CGROUP_TREE_H
#define CGROUP_TREE_H

#include "util/array.h"

/* Where cgroup2 is mounted, or NULL. */
const char *cgroup_mount(void);
/* The same, after printing an error if it is NULL. */
const char *cgroup_mount_required(void);

/* The ID of the cgroup at a path from the mount, or 0. */
uint64_t cgroup_id_at(const char *mount, const char *path);

/* Is given a path from the mount, such as "/" or "/web". Returns whether to go below it. */
typedef bool (*cgroup_visitor)(void *ctx, const char *path, uint64_t id);
void cgroup_walk(const char *mount, cgroup_visitor visit, void *ctx);

struct cgroup {
	uint64_t id;
	char *path;
};

/* All zeros is this machine's tree. */
struct cgroup_tree {
	const char *mount;
	/* Searched first. The whole tree is added when a search needs it. */
	ARRAY(struct cgroup) known;
	bool walked;
};

void cgroup_tree_add(struct cgroup_tree *tree, const char *path, uint64_t id);
/* Adds the whole tree, once. Returns 0, or -1 after printing an error. */
int cgroup_tree_fill(struct cgroup_tree *tree);
void cgroup_tree_free(struct cgroup_tree *tree);

/* These return 0 and a path that the caller frees, or -1 after printing an error. */
int cgroup_by_path(struct cgroup_tree *tree, const char *path, struct cgroup *found);
int cgroup_by_unit(struct cgroup_tree *tree, const char *unit, struct cgroup *found);
int cgroup_by_container(struct cgroup_tree *tree, const char *id, struct cgroup *found);

/* Whether cgroup_by_path() would find it. Prints nothing. */
bool cgroup_exists(struct cgroup_tree *tree, const char *path);

#endif /* CGROUP_TREE_H */
