/* SPDX-License-Identifier: GPL-2.0-only */
/* A FUSE file system that serves one file under every name, and can stop answering. */
#ifndef RESOLVE_HANGFS_H
#define RESOLVE_HANGFS_H

#include <linux/fuse.h>

struct hangfs;

/* Takes each request with this opcode and leaves it unanswered. NULL if it cannot be mounted. */
struct hangfs *hangfs_mount(const char *dir, const char *file, enum fuse_opcode opcode);
void hangfs_resume(struct hangfs *fs);
void hangfs_unmount(struct hangfs *fs);

#endif /* RESOLVE_HANGFS_H */
