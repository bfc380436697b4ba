// SPDX-License-Identifier: GPL-2.0-only
/* Runs the module's own steps for the sampler, on a thread that ptrace has stopped. */
#include <elf.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "walker.h"
#include "kmod/steps.h"
#include "symbols/binary.h"
#include "symbols/python.h"

static pid_t target;

bool kprof_walk_read(struct kprof_walk *walk, u64 *to, u64 addr, size_t nr_words)
{
	struct iovec ours = { to, nr_words * 8 }, theirs = { (void *)addr, nr_words * 8 };

	return addr >= 4096 && process_vm_readv(target, &ours, 1, &theirs, 1, 0) > 0;
}

static uint64_t thread_pointer(pid_t tid)
{
#ifdef __x86_64__
	return ptrace(PTRACE_PEEKUSER, tid, offsetof(struct user_regs_struct, fs_base), 0);
#else
	uint64_t tls = 0;

	ptrace(PTRACE_GETREGSET, tid, NT_ARM_TLS, &(struct iovec){ &tls, sizeof(tls) });
	return tls;
#endif
}

static size_t run(const struct kprof_walker *walker, pid_t tid, void *out)
{
	struct kprof_walk walk = { .out = out, .end = out + KPROF_WALKER_MAX_BYTES };

	target = tid;
	walk.regs[KPROF_INPUT_TLS] = thread_pointer(tid);
	kprof_steps_run(walker, &walk);
	return (void *)walk.out - out;
}

size_t walk_python(pid_t tid, int minor, void *out)
{
	static struct kprof_walker walker;

	if (!walker.nr_steps)
		python_describe(&walker, PYTHON_VERSION(minor));
	return run(&walker, tid, out);
}

size_t walk_go(pid_t tid, const char *program, void *out)
{
	static struct kprof_walker walker;
	static struct binary binary;
	struct elf_file elf;

	if (!walker.nr_steps && elf_file_open(&elf, open(program, O_RDONLY | O_CLOEXEC))) {
		binary_load(&binary, &elf, false);
		go_describe(&walker, &binary.cgo);
		elf_file_close(&elf);
	}
	return run(&walker, tid, out);
}
