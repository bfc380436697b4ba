// SPDX-License-Identifier: GPL-2.0-only
/*
 * sampler [-f|-a] [-d DEPTH] [-s STEPS] FILE COMMAND...
 *
 * Stands in for the module where it cannot be loaded: samples a command's threads with ptrace,
 * and writes what /dev/kprof would. With -f the stack copies are the short ones of
 * --call-graph fp, with -a those of auto without a reader. With -s each stop of the first
 * thread also samples that many instructions in a row.
 * With -p N it takes the steps of the walker for Python 3.N, and with -g PROGRAM those for Go.
 *
 * With -t PREFIX it samples, and steps, only the threads whose names start so. With -n COUNT it
 * ends after about so many samples, and leaves the command running.
 */
#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "symbols/elf_file.h"
#include "symbols/process.h"
#include "util/file.h"
#include "util/map.h"
#include "walker.h"

#define MAX_MAPPINGS 256
#define SHORT_COPY   512
#define AUTO_COPY    1024
#define PAST_RECORD  48
#define STACK_REACH  (8 << 20)
#define FAR_BYTES    (KPROF_DEFAULT_STACK_COPY / 2)
#define LARGE_FRAME  4096
#define MAX_DESCENTS 4
#ifdef __x86_64__
#define RED_ZONE       128
#define PUSHF	       0x9c /* and popf is the next */
#define SP_OF(context) ((context)->uc_mcontext.gregs[REG_RSP])
#else
#define PUSHF	       0x100 /* no byte is */
#define RED_ZONE       0
#define SP_OF(context) ((context)->uc_mcontext.sp)
#endif

static struct {
	struct kprof_maps head;
	struct kprof_mapping at[MAX_MAPPINGS];
} maps;

static uint32_t max_depth = KPROF_DEFAULT_DEPTH;
static struct map files, tasks;
static uint64_t last_id;
static bool scrub, is_auto;
static int python;
static FILE *out;
static const char *prefix, *go_program;
static long samples_left = LONG_MAX;
static pid_t pid;

static void put(struct kprof_record *rec, uint16_t type, size_t size)
{
	rec->type = type;
	rec->size = (size + 7) & ~7;
	fwrite(rec, rec->size, 1, out);
}

static uint64_t describe_file(const char *path, uint64_t ino)
{
	struct {
		struct kprof_file file;
		char path[1024];
	} rec = { 0 };
	struct elf_file elf;
	struct stat st = { 0 };
	int fd;

	if (map_get(&files, ino))
		return map_get(&files, ino);
	fd = open(path, O_RDONLY);
	/* A JIT's file may be deleted, and is no ELF file. */
	if (fd < 0 || fstat(fd, &st) || !elf_file_open(&elf, fd))
		elf = (struct elf_file){ 0 };
	rec.file = (struct kprof_file){
		.id = ++last_id,
		.ino = st.st_ino,
		.size = st.st_size,
		.mtime_ns = st.st_mtim.tv_sec * NSEC_PER_SEC + st.st_mtim.tv_nsec,
		.ctime_ns = st.st_ctim.tv_sec * NSEC_PER_SEC + st.st_ctim.tv_nsec,
		.path_offset = sizeof(rec.file),
		.build_id_size = elf.build_id.size,
	};
	memcpy(rec.file.build_id, elf.build_id.bytes, elf.build_id.size);
	snprintf(rec.path, sizeof(rec.path), "%s", path);
	put(&rec.file.rec, KPROF_RECORD_FILE, sizeof(rec.file) + strlen(rec.path) + 1);
	elf_file_close(&elf);
	close(fd);
	map_insert(&files, ino)->value = last_id;
	return last_id;
}

static void describe_maps(void)
{
	char line[1024], rights[5], path[sizeof(line)];
	__typeof__(maps) old = maps;
	FILE *file;

	snprintf(line, sizeof(line), "/proc/%d/maps", pid);
	file = fopen(line, "r");
	maps.head.nr_mappings = 0;
	while (file && maps.head.nr_mappings < MAX_MAPPINGS && fgets(line, sizeof(line), file)) {
		struct kprof_mapping m = { .kind = KPROF_MAPPING_ANON };
		unsigned long ino;

		*path = 0;
		if (sscanf(line, "%llx-%llx %4s %llx %*s %lu %[^\n]", &m.start, &m.end, rights,
			   &m.offset, &ino, path) < 5 ||
		    rights[2] != 'x')
			continue;
		if (ino) {
			m.kind = KPROF_MAPPING_FILE;
			m.file = describe_file(path, ino);
		} else if (!strcmp(path, "[vdso]")) {
			m.kind = KPROF_MAPPING_VDSO;
		}
		maps.at[maps.head.nr_mappings++] = m;
	}
	if (file)
		fclose(file);
	if (maps.head.id && !memcmp(&maps, &old, sizeof(maps)))
		return;
	maps.head.id = ++last_id;
	maps.head.mappings_offset = sizeof(maps.head);
	maps.head.mapping_size = sizeof(*maps.at);
	put(&maps.head.rec, KPROF_RECORD_MAPS,
	    sizeof(maps.head) + maps.head.nr_mappings * sizeof(*maps.at));
}

static uint64_t describe_task(pid_t tid)
{
	struct kprof_task task = { .pid = pid, .tid = tid, .ns_pid = pid, .uid = geteuid() };

	if (map_get(&tasks, tid))
		return map_get(&tasks, tid);
	task.id = ++last_id;
	task.born = now_ns();
	if (tid == pid)
		task.born = map_get(&tasks, 0);
	task.started = map_get(&tasks, 0);
	task.ns_pid = process_inner_tid(pid, pid);
	file_read(task.comm, sizeof(task.comm), "/proc/%d/task/%d/comm", pid, tid);
	file_read(task.process, sizeof(task.process), "/proc/%d/comm", pid);
	put(&task.rec, KPROF_RECORD_TASK, sizeof(task));
	map_insert(&tasks, tid)->value = task.id;
	return task.id;
}

static bool is_code(uint64_t addr)
{
	for (size_t i = 0; i < maps.head.nr_mappings; i++)
		if (addr >= maps.at[i].start && addr < maps.at[i].end)
			return true;
	return false;
}

static size_t peek(void *to, uint64_t addr, size_t size)
{
	struct iovec ours = { to, size }, theirs = { (void *)addr, size };
	ssize_t got = process_vm_readv(pid, &ours, 1, &theirs, 1, 0);

	return got < 0 ? 0 : got;
}

/* Lays the registers out as a trace has them, and returns how many there are. */
static size_t read_registers(pid_t tid, uint64_t *regs, uint64_t *ip, size_t *word)
{
	struct user_regs_struct r;
	struct iovec io = { &r, sizeof(r) };

	if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &io))
		return 0;
	*word = io.iov_len == sizeof(r) ? 8 : 4;
#ifdef __x86_64__
	const uint32_t *n = (const void *)&r;
	uint64_t wide[] = { r.rsp, r.rbp, 0,	r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp,
			    r.rsp, r.r8,  r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip };
	uint64_t narrow[] = {
		n[15], n[5], 0, n[6], n[1], n[2], n[0], n[15], n[5], n[3], n[4], n[12]
	};
	size_t size = *word == 8 ? sizeof(wide) : sizeof(narrow);

	memcpy(regs, *word == 8 ? wide : narrow, size);
	*ip = regs[size / 8 - 1];
	return size / 8;
#else
	regs[KPROF_REG_SP] = r.sp;
	regs[KPROF_REG_FP] = r.regs[29];
	regs[KPROF_REG_LR] = r.regs[30];
	memcpy(regs + KPROF_REG_DWARF, &r, 32 * 8);
	*ip = r.pc;
	return KPROF_REG_DWARF + 32;
#endif
}

/* Follows records that lie ever higher. Returns the frame pointer that it stops at. */
static uint64_t climb(struct kprof_trace *trace, uint64_t *user, uint64_t *floor, uint64_t fp,
		      size_t word)
{
	for (uint8_t record[16]; fp > *floor; fp = load_le(record, word)) {
		if (peek(record, fp, 2 * word) != 2 * word ||
		    !is_code(load_le(record + word, word)))
			break;
		if (trace->nr_user == max_depth) {
			trace->stack_flags |= KPROF_STACK_USER_CUT;
			break;
		}
		user[trace->nr_user++] = load_le(record + word, word);
		*floor = fp;
	}
	return fp;
}

/* As walk() and follow_down() in kmod/ustack.c. */
static void walk(struct kprof_trace *trace, uint64_t *user, uint64_t sp, uint64_t fp, size_t word)
{
	uint64_t floor = sp - 1, lower;
	unsigned int upper;

	lower = climb(trace, user, &floor, fp, word);
	upper = trace->nr_user;
	fp = lower;
	for (int i = 0; i < MAX_DESCENTS && lower && lower <= floor; i++) {
		floor = 0;
		lower = climb(trace, user, &floor, lower, word);
	}
	if (trace->nr_user > upper + 1 && (!lower || trace->stack_flags & KPROF_STACK_USER_CUT))
		fp = lower;
	else
		trace->nr_user = upper;
	if (!fp)
		trace->stack_flags |= KPROF_STACK_USER_ROOT;
}

/* How much stack there is above an address: up to the arguments, or to a thread's TLS. */
static uint64_t live_size(pid_t tid, uint64_t sp)
{
	unsigned long long arguments = 0, tls = 0;
	char stat[2048] = "", *field;

	file_read(stat, sizeof(stat), "/proc/%d/stat", pid);
	field = strrchr(stat, ')');
	for (int i = 2; field && i < 28; i++)
		field = strchr(field + 1, ' ');
	arguments = field ? strtoull(field, NULL, 10) : 0;
#ifdef __x86_64__
	tls = ptrace(PTRACE_PEEKUSER, tid, offsetof(struct user_regs_struct, fs_base), 0);
#else
	ptrace(PTRACE_GETREGSET, tid, NT_ARM_TLS, &(struct iovec){ &tls, sizeof(tls) });
#endif
	return MIN(arguments - sp, tls - sp);
}

static uint8_t *add_part(uint8_t *to, uint64_t addr, size_t size)
{
	struct kprof_extra *part = (struct kprof_extra *)to;

	*part = (struct kprof_extra){ addr, peek(part + 1, addr, size) & ~7, KPROF_EXTRA_STACK, 0 };
	return part->size ? (uint8_t *)(part + 1) + part->size : to;
}

/* The module asks the kernel where the signal stack is. Here the signal's context must tell. */
static const ucontext_t *find_signal_context(const uint8_t *copy, size_t size, uint64_t sp)
{
	for (size_t at = 0; at + offsetof(ucontext_t, uc_mcontext) + 272 <= size; at += 8) {
		const ucontext_t *context = (const void *)(copy + at);
		uint64_t low = (uintptr_t)context->uc_stack.ss_sp, room = context->uc_stack.ss_size;

		if (!context->uc_link && room < STACK_REACH && sp - low < room &&
		    low + room - (sp + at) < 16384 && SP_OF(context) - low >= room &&
		    peek(&(uint64_t){ 0 }, SP_OF(context), 8))
			return context;
	}
	return NULL;
}

/* As write_parts() in kmod/ustack.c. Returns the end of the extras. */
static uint8_t *add_parts(struct kprof_trace *trace, uint8_t *copy, uint64_t sp, uint64_t fp)
{
	const ucontext_t *context = find_signal_context(copy, trace->copy_size, sp);
	uint64_t live = live_size(trace->tid, sp), end = sp + trace->copy_size, below = sp;
	uint8_t *to = add_part(copy + trace->copy_size, sp - RED_ZONE, RED_ZONE);
	size_t left = FAR_BYTES;

	if (context)
		return add_part(to, SP_OF(context) - RED_ZONE, KPROF_DEFAULT_STACK_COPY);
	if (live <= trace->copy_size)
		return to;
	for (size_t link = 1; link < trace->nr_user && left > FAR_BYTES / 2; link++) {
		if (live < STACK_REACH && sp + live - fp <= left)
			break;
		if (fp >= end && fp - below >= LARGE_FRAME) {
			to = add_part(to, fp, FAR_BYTES / 4);
			end = fp + FAR_BYTES / 4;
			left -= FAR_BYTES / 4;
		}
		below = fp;
		peek(&fp, below, sizeof(fp));
	}
	if (live >= STACK_REACH || end >= sp + live)
		return to;
	end = MAX(end, sp + live - left);
	return add_part(to, end, sp + live - end);
}

static void sample(pid_t tid)
{
	static struct {
		struct kprof_sample sample;
		uint64_t data[KPROF_MAX_RECORD / 8];
	} rec;
	struct kprof_trace *trace = &rec.sample.trace;
	uint64_t regs[40], sp, fp;
	size_t word, nr_regs = read_registers(tid, regs, &rec.data[0], &word), wanted;
	uint8_t *copy;

	if (!nr_regs)
		return;
	sp = regs[KPROF_REG_SP];
	fp = regs[KPROF_REG_FP];
	*trace = (struct kprof_trace){
		.time = now_ns(),
		.task = describe_task(tid),
		.maps = maps.head.id,
		.pid = pid,
		.tid = tid,
		.data_offset = sizeof(rec.sample),
		.stack_flags = (word == 4 ? KPROF_STACK_USER_32 : 0) |
			       (scrub ? KPROF_STACK_SCRUBBED : 0),
		.nr_user = 1,
		.nr_regs = scrub ? KPROF_REG_DWARF : nr_regs,
	};
	rec.sample.period = NSEC_PER_USEC;
	walk(trace, rec.data, sp, fp, word);
	copy = mempcpy(rec.data + trace->nr_user, regs, trace->nr_regs * 8);
	wanted = scrub ? (MIN(fp - sp, SHORT_COPY - PAST_RECORD) + PAST_RECORD + 7) & ~7 :
			 KPROF_DEFAULT_STACK_COPY;
	if (is_auto)
		wanted = AUTO_COPY;
	trace->copy_size = peek(copy, sp, wanted) & ~7;
	if (trace->copy_size == wanted)
		trace->stack_flags |= KPROF_STACK_COPY_CUT;
	for (uint8_t *p = copy; scrub && p < copy + trace->copy_size; p += word)
		if (load_le(p, word) - sp >= STACK_REACH && !is_code(load_le(p, word)))
			memset(p, 0, word);
	if (!scrub)
		trace->extras_size = add_parts(trace, copy, sp, fp) - (copy + trace->copy_size);
	copy += trace->copy_size;
	if (go_program)
		trace->extras_size += walk_go(tid, go_program, copy + trace->extras_size);
	if (python)
		trace->extras_size += walk_python(tid, python, copy + trace->extras_size);
	put(&trace->rec, KPROF_RECORD_SAMPLE, copy + trace->extras_size - (uint8_t *)&rec);
}

/* After a step over x86's pushf or popf the trap flag stays set, which kills the program. */
static bool may_step(pid_t tid)
{
	uint64_t regs[40], ip;
	uint8_t opcode = 0;
	size_t word;

	if (read_registers(tid, regs, &ip, &word))
		peek(&opcode, ip, 1);
	return (opcode & ~1) != PUSHF;
}

/* Returns false, with the status, if the command has ended. */
static bool visit(pid_t tid, int steps, int *status)
{
	char comm[KPROF_COMM_SIZE + 1];

	if (prefix && (file_read(comm, sizeof(comm), "/proc/%d/task/%d/comm", pid, tid) ||
		       strncmp(comm, prefix, strlen(prefix))))
		return true;
	if (ptrace(PTRACE_SEIZE, tid, 0, 0))
		return true;
	ptrace(PTRACE_INTERRUPT, tid, 0, 0);
	for (int i = 0; waitpid(tid, status, __WALL) == tid && WIFSTOPPED(*status); i++) {
		long signal = WSTOPSIG(*status) == SIGTRAP ? 0 : WSTOPSIG(*status);

		if (!i)
			describe_maps();
		sample(tid);
		samples_left--;
		/* Both fail for a thread that was killed meanwhile, which only we can reap. */
		if (i < steps && (tid == pid || prefix) && may_step(tid))
			ptrace(PTRACE_SINGLESTEP, tid, 0, signal);
		else if (!ptrace(PTRACE_DETACH, tid, 0, signal))
			return true;
	}
	return tid != pid;
}

static bool visit_all(int steps, int *status)
{
	struct dirent *entry;
	bool alive = true;
	char path[32];
	DIR *dir;

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	dir = opendir(path);
	while (dir && alive && (entry = readdir(dir)))
		if (*entry->d_name != '.')
			alive = visit(atoi(entry->d_name), steps, status);
	if (dir)
		closedir(dir);
	return alive;
}

static void put_header(void)
{
	struct kprof_header header = {
		.version = KPROF_ABI_VERSION,
		.max_record = KPROF_MAX_RECORD,
		.start = now_ns(),
		.window_start = now_ns(),
		.nr_cpus = 1,
		.max_depth = max_depth,
#ifdef __x86_64__
		.machine = EM_X86_64,
#else
		.machine = EM_AARCH64,
#endif
		.nr_events = 1,
		.events[0] = { .type = 1, .flags = KPROF_EVENT_TIME, .rate = NSEC_PER_USEC },
	};
	struct timespec real;

	clock_gettime(CLOCK_REALTIME, &real);
	header.realtime_offset = real.tv_sec * NSEC_PER_SEC + real.tv_nsec - now_ns();
	memcpy(header.magic, KPROF_MAGIC, sizeof(header.magic));
	file_read(header.boot_id, sizeof(header.boot_id), "/proc/sys/kernel/random/boot_id");
	put(&header.rec, KPROF_RECORD_HEADER, sizeof(header));
}

int main(int argc, char **argv)
{
	struct kprof_checkpoint end = { .rec.flags = KPROF_CHECKPOINT_FINAL };
	int option, steps = 0, status = 0, started[2];

	while ((option = getopt(argc, argv, "+p:g:fad:s:t:n:")) > 0) {
		scrub |= option == 'f' || option == 'a';
		is_auto |= option == 'a';
		python = option == 'p' ? atoi(optarg) : python;
		max_depth = option == 'd' ? (uint32_t)atoi(optarg) : max_depth;
		steps = option == 's' ? atoi(optarg) : steps;
		go_program = option == 'g' ? optarg : go_program;
		prefix = option == 't' ? optarg : prefix;
		samples_left = option == 'n' ? atol(optarg) : samples_left;
	}
	out = argc - optind < 2 ? NULL : fopen(argv[optind], "we");
	if (!out || pipe2(started, O_CLOEXEC))
		errx(2, "usage: sampler [-f|-a] [-d DEPTH] [-s STEPS] FILE COMMAND...");
	put_header();
	map_insert(&tasks, 0)->value = now_ns();
	pid = fork();
	if (!pid) {
		execvp(argv[optind + 1], argv + optind + 1);
		_exit(127);
	}
	close(started[1]);
	if (read(started[0], &option, 1))
		err(1, "pipe");
	do
		usleep(1000);
	while (samples_left > 0 && !waitpid(pid, &status, WNOHANG) && visit_all(steps, &status));
	end.time = now_ns();
	end.stats.events[0].overflows = 1;
	put(&end.rec, KPROF_RECORD_CHECKPOINT, sizeof(end));
	printf("%d\n", pid);
	return fclose(out) || (status && samples_left > 0);
}
