/* SPDX-License-Identifier: GPL-2.0-only */
/* A test program's cgroups, all under one of its own. A cgroup is its path from the root. */
#ifndef SELFTESTS_CGROUP_H
#define SELFTESTS_CGROUP_H

#include "base.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"

void cgroups_init(void);
/* Kills what is in them, and removes them. */
void cgroups_remove(void);

/* @name may be "parent/child". */
const char *cgroup_new(const char *name);
const char *cgroup_file(const char *cgroup, const char *file);
uint64_t cgroup_id(const char *cgroup);
/* A @pid of 0 is the caller. */
void cgroup_enter(const char *cgroup, pid_t pid);
/* Gives @controller to the cgroups directly under the program's own; false if there is none. */
bool cgroups_enable(const char *controller);
/* Keeps the caller on one CPU, and what it spawns in the cgroups that it has made. */
void cgroups_pin(int cpu);
/* As spawn(), with a child that is born in @cgroup. */
pid_t spawn_in(const char *cgroup, void (*fn)(void *), void *arg);

#endif
