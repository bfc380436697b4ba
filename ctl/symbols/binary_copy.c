// SPDX-License-Identifier: GPL-2.0-only
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "symbols/binary_copy.h"

#define MAX_VDSO (1 << 20)
/* Copies are made ahead until they take this much in all: of any file, and of one that may vanish. */
#define AHEAD_BYTES	      (4 << 20)
#define AHEAD_VANISHING_BYTES (64 << 20)
/* What was written this lately may be a build's or a test's, and soon deleted. */
#define NEW_FILE_SECONDS 600

struct binary_copy_request {
	enum binary_copy_kind kind;
	uint64_t addr; /* of the text that is wanted */
	struct wanted_file wanted;
};

/* This process has the same vDSO as any other of its kind. A 32-bit one is asked for its own. */
static int copy_vdso(const struct wanted_file *wanted)
{
	bool native = wanted->file.ino == sizeof(long);
	struct iovec ours, theirs;
	ssize_t size;
	int fd;

	theirs.iov_base = (void *)(native ? getauxval(AT_SYSINFO_EHDR) : wanted->start);
	theirs.iov_len = MIN(wanted->end - wanted->start, MAX_VDSO);
	ours = (struct iovec){ xmalloc(theirs.iov_len), theirs.iov_len };
	size = process_vm_readv(native ? getpid() : (pid_t)wanted->pid, &ours, 1, &theirs, 1, 0);
	fd = size > 0 ? elf_memory_fd(ours.iov_base, size) : -1;
	free(ours.iov_base);
	return fd;
}

static bool is_new_or_deleted(const struct kprof_file *file)
{
	int64_t age = time(NULL) - file->ctime_ns / (int64_t)NSEC_PER_SEC;

	return (file->rec.flags & KPROF_FILE_DELETED) || age < NEW_FILE_SECONDS;
}

static bool may_vanish(const struct wanted_file *wanted)
{
	const struct kprof_file *file = &wanted->file;
	struct stat st;

	return is_new_or_deleted(file) || stat(wanted->path, &st) ||
	       (uint64_t)st.st_size != file->size ||
	       st.st_mtim.tv_sec != file->mtime_ns / (int64_t)NSEC_PER_SEC;
}

/* Loads the binary and throws it away: what that read is what the caller will. */
static bool copy_tables(struct helper_call *call, int fd, size_t room, bool with_debug)
{
	const struct binary_copy_request *request = call->request;
	struct binary binary = { 0 };
	struct elf_copy copy;
	struct elf_file elf;

	if (!elf_file_open_copying(&elf, fd, &copy, room))
		return false;
	binary_load(&binary, &elf, false);
	/* Half of the room is kept for tables, without which a file has no names at all. */
	with_debug = with_debug && (binary.has_dwarf || binary.has_more_symbols) &&
		     call->held + copy.bytes + elf_file_debug_bytes(&elf) <=
			     (call->held + room) / 2;
	if (with_debug)
		elf_file_copy_debug(&elf);
	binary_free(&binary);
	elf_file_close(&elf);
	if (copy.failed || !locate_still_matches(&request->wanted, fd)) {
		close(copy.fd);
		return false;
	}
	call->reply_fd = copy.fd;
	call->reply_bytes = copy.bytes;
	return with_debug;
}

static void copy_binary(struct helper_call *call)
{
	const struct binary_copy_request *request = call->request;
	bool ahead = request->kind == BINARY_COPY_AHEAD;
	struct binary_copy_reply reply = { 0 };
	size_t room = SIZE_MAX;
	int fd;

	if (ahead) {
		reply.may_vanish = may_vanish(&request->wanted);
		room = reply.may_vanish ? AHEAD_VANISHING_BYTES : AHEAD_BYTES;
		room -= MIN(room, call->held);
	}
	if (room) {
		fd = locate_binary(call->locator, &request->wanted, call->fd);
		call->fd = fd;
		reply.is_not_elf = fd >= 0 && elf_is_other_file(fd);
		reply.has_debug = fd >= 0 && !reply.is_not_elf &&
				  copy_tables(call, fd, room, ahead);
	}
	array_append(&call->reply, &reply, sizeof(reply));
}

static void copy_text(struct helper_call *call)
{
	const struct binary_copy_request *request = call->request;
	struct binary binary = { 0 };
	struct elf_copy copy;
	struct elf_file elf;

	call->fd = locate_binary(call->locator, &request->wanted, call->fd);
	if (call->fd < 0 || !elf_file_open_copying(&elf, call->fd, &copy, SIZE_MAX))
		return;
	binary.arch = arch_find(elf.machine);
	binary.segments = elf.segments;
	binary.nr_segments = elf.nr_segments;
	text_load(&binary, &elf, request->addr);
	text_free(&binary.text);
	elf_file_close(&elf);
	if (copy.failed || !locate_still_matches(&request->wanted, call->fd)) {
		close(copy.fd);
		return;
	}
	call->reply_fd = copy.fd;
	call->reply_bytes = copy.bytes;
}

static void serve_vdso(struct helper_call *call)
{
	call->reply_fd = copy_vdso(&((const struct binary_copy_request *)call->request)->wanted);
}

static struct helper_job *submit(struct helpers *pool, const struct wanted_file *wanted,
				 helper_fn run, enum binary_copy_kind kind, uint64_t addr)
{
	struct binary_copy_request request = { kind, addr, *wanted };

	return helper_submit(pool,
			     &(struct helper_request){
				     .run = run,
				     .data = &request,
				     .size = offsetof(struct binary_copy_request, wanted.path) +
					     strlen(wanted->path) + 1,
				     .group = file_system_of(&wanted->file),
				     .file = wanted->file.id,
				     .is_urgent = is_new_or_deleted(&wanted->file),
				     .fd = -1,
			     });
}

struct helper_job *binary_copy_submit(struct helpers *pool, const struct wanted_file *wanted,
				      enum binary_copy_kind kind)
{
	return submit(pool, wanted, kind == BINARY_COPY_VDSO ? serve_vdso : copy_binary, kind, 0);
}

void binary_fetch_text(struct binary *binary, struct helpers *pool,
		       const struct wanted_file *wanted, uint64_t addr)
{
	struct helper_job *job = submit(pool, wanted, copy_text, BINARY_COPY_NEEDED, addr);
	const struct helper_result *result = helper_await(job);
	struct elf_file elf;
	bool is_open = result && result->fd >= 0 && elf_file_open(&elf, result->fd);

	text_load(binary, is_open ? &elf : NULL, addr);
	if (is_open)
		elf_file_close(&elf);
	helper_job_free(job);
}

struct binary_copy_reply binary_copy_reply(const struct helper_result *result)
{
	struct binary_copy_reply reply = { 0 };

	if (result && result->size == sizeof(reply))
		memcpy(&reply, result->data, sizeof(reply));
	return reply;
}

bool binary_load_copy(struct binary *binary, const struct helper_result *result, bool is_vdso)
{
	struct elf_file elf;

	if (!result || result->fd < 0 || !elf_file_open(&elf, result->fd))
		return false;
	binary_load(binary, &elf, is_vdso);
	elf_file_close(&elf);
	return true;
}
