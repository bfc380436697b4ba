// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "hangfs.h"
#include "util/util.h"

#define FILE_NODE 2

/* Shared with the server. */
struct hangfs {
	atomic_uint opcode;
	pid_t server;
	char dir[PATH_MAX];
};

static void reply(int device, uint64_t unique, int error, void *data, size_t size)
{
	struct fuse_out_header header = { sizeof(header) + size, -error, unique };

	if (writev(device, (struct iovec[]){ { &header, sizeof(header) }, { data, size } }, 2) <
		    0 &&
	    errno != ENOENT)
		_exit(1);
}

static void answer(int device, int file, const struct fuse_in_header *in)
{
	const struct fuse_read_in *range = (const void *)(in + 1);
	static union {
		struct fuse_init_out init;
		struct fuse_entry_out entry;
		struct fuse_attr_out attr;
		struct fuse_open_out open;
		char data[1 << 20];
	} out;
	struct fuse_attr attr = { FILE_NODE, lseek(file, 0, SEEK_END), .mtime = 1 << 30,
				  .mode = S_IFREG | 0755, .nlink = 1 };

	switch (in->opcode) {
	case FUSE_INIT:
		out.init = (struct fuse_init_out){ .major = 7, .minor = 31, .max_write = 4096 };
		return reply(device, in->unique, 0, &out, sizeof(out.init));
	case FUSE_LOOKUP:
		out.entry = (struct fuse_entry_out){ .nodeid = FILE_NODE, .attr = attr };
		return reply(device, in->unique, 0, &out, sizeof(out.entry));
	case FUSE_GETATTR:
		if (in->nodeid == FUSE_ROOT_ID)
			attr = (struct fuse_attr){ FUSE_ROOT_ID, .mode = S_IFDIR | 0755,
						   .nlink = 1 };
		out.attr = (struct fuse_attr_out){ .attr = attr };
		return reply(device, in->unique, 0, &out, sizeof(out.attr));
	case FUSE_OPEN:
		out.open = (struct fuse_open_out){ 0 };
		return reply(device, in->unique, 0, &out, sizeof(out.open));
	case FUSE_READ:
		return reply(device, in->unique, 0, &out,
			     pread(file, &out, range->size, range->offset));
	case FUSE_FLUSH:
	case FUSE_RELEASE:
		return reply(device, in->unique, 0, NULL, 0);
	case FUSE_FORGET:
	case FUSE_BATCH_FORGET:
	case FUSE_INTERRUPT:
		return;
	default:
		return reply(device, in->unique, ENOSYS, NULL, 0);
	}
}

/* A request that has been read is the bad case: not even SIGKILL ends the wait for it. */
static __noreturn void serve(struct hangfs *fs, int device, int file)
{
	static uint64_t buffer[1 << 14];
	const struct fuse_in_header *in = (const void *)buffer;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (read(device, buffer, sizeof(buffer)) > 0) {
		while (in->opcode == fs->opcode)
			usleep(10000);
		answer(device, file, in);
	}
	_exit(0);
}

struct hangfs *hangfs_mount(const char *dir, const char *path, enum fuse_opcode opcode)
{
	int device = open("/dev/fuse", O_RDWR), file = open(path, O_RDONLY);
	struct hangfs *fs = NULL;
	char options[96];
	pid_t server;

	snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other",
		 device);
	if (device >= 0 && !mount("hangfs", dir, "fuse", 0, options)) {
		fs = mmap(NULL, sizeof(*fs), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
			  0);
		snprintf(fs->dir, sizeof(fs->dir), "%s", dir);
		fs->opcode = opcode;
		server = fork();
		if (!server)
			serve(fs, device, file);
		fs->server = server;
	}
	close(device);
	close(file);
	return fs;
}

void hangfs_resume(struct hangfs *fs)
{
	fs->opcode = 0;
}

void hangfs_unmount(struct hangfs *fs)
{
	if (fs->server > 0) {
		kill(fs->server, SIGKILL);
		waitpid(fs->server, NULL, 0);
	}
	umount2(fs->dir, MNT_DETACH);
	munmap(fs, sizeof(*fs));
}
