// SPDX-License-Identifier: GPL-2.0-only
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "live.h"
#include "symbols/binary.h"
#include "util/file.h"
#include "util/map.h"

#define BASE	   0x10000000
#define TASK_ID	   1
#define MAX_FILES  32
#define MAX_FRAMES 256

/* FILE 2i + 2 and MAPS 2i + 3. */
static struct mapped {
	struct {
		struct kprof_file file;
		char path[256];
	} file;
	struct {
		struct kprof_maps maps;
		struct kprof_mapping mapping;
	} maps;
	const char *build;
	int64_t bias;
	int fd; /* as the module holds it */
} files[MAX_FILES];

static struct {
	char names[MAX_FRAMES][64];
	bool lines[MAX_FRAMES];
	uint32_t frame_of_stack[MAX_FRAMES], leaf;
	char notes[16384];
} seen;

struct resolver *resolver;
atomic_int *failing_forks;
struct kprof_output *recording;
static size_t nr_files;
static int device = -1, home;
static char dir[64];

int ioctl(int fd, unsigned long request, ...)
{
	struct kprof_open_file *ask;
	va_list args;

	va_start(args, request);
	ask = va_arg(args, void *);
	va_end(args);
	if (request == KPROF_IOC_OPEN_FILE)
		return dup(files[ask->id / 2 - 1].fd);
	return syscall(SYS_ioctl, fd, request, ask);
}

pid_t fork(void)
{
	if (failing_forks && *failing_forks > 0) {
		--*failing_forks;
		errno = EAGAIN;
		return -1;
	}
	return ((__typeof__(fork) *)dlsym(RTLD_NEXT, "fork"))();
}

void shell(const char *format, ...)
{
	char command[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	assert_int_equal(system(command), 0);
}

static int sink(void *ctx, const struct kprof_record *rec)
{
	const struct kprof_stack *stack = (const void *)rec;
	const struct kprof_name *name = (const void *)rec;
	const char *bytes = (const char *)rec;
	struct kprof_error error;

	if (recording)
		assert_int_equal(kprof_output_write(recording, rec, &error), 0);
	if (recording && rec->type == KPROF_RECORD_HEADER) {
		struct kprof_info info = { { KPROF_RECORD_INFO, 0, sizeof(info) },
					   KPROF_RECORDING_VERSION,
					   0 };

		assert_int_equal(kprof_output_write(recording, &info.rec, &error), 0);
	}
	if (rec->type == KPROF_RECORD_STACK)
		seen.frame_of_stack[stack->id] = stack->frame;
	if (rec->type == KPROF_RECORD_RESOLVED_SAMPLE)
		seen.leaf = seen.frame_of_stack[((const struct kprof_site *)rec)->stack];
	if (rec->type == KPROF_RECORD_NAME && name->nr_functions) {
		const struct kprof_function *outer =
			(const struct kprof_function *)(bytes + name->functions_offset) +
			name->nr_functions - 1;

		snprintf(seen.names[name->frame], sizeof(*seen.names), "%s",
			 bytes + outer->name_offset);
		seen.lines[name->frame] = outer->line;
	}
	if (rec->type == KPROF_RECORD_NOTE)
		sprintf(strchr(seen.notes, 0), "%s\n",
			bytes + ((const struct kprof_note *)rec)->text_offset);
	return 0;
}

const char *name_of(uint32_t frame)
{
	return seen.names[frame];
}

bool has_line(uint32_t frame)
{
	return seen.lines[frame];
}

bool noted(const char *text, const char *more)
{
	for (const char *line = seen.notes; *line; line = strchr(line, '\n') + 1) {
		size_t length = strcspn(line, "\n");

		if (memmem(line, length, text, strlen(text)) &&
		    memmem(line, length, more, strlen(more)))
			return true;
	}
	return false;
}

int live_start(void **state)
{
	char *programs = realpath("../names/build", NULL);

	alarm(120);
	if (!failing_forks)
		failing_forks = mmap(NULL, sizeof(*failing_forks), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	home = open(".", O_PATH);
	device = open("/dev/null", O_RDONLY);
	snprintf(dir, sizeof(dir), "/var/tmp/kprof-resolve-XXXXXX");
	assert_false(!mkdtemp(dir) || chdir(dir) || symlink(programs, "build"));
	free(programs);
	return 0;
}

int live_finish(void **state)
{
	*failing_forks = 0;
	resolver_free(resolver);
	resolver = NULL;
	while (nr_files)
		close(files[--nr_files].fd);
	assert_false(fchdir(home) || close(home) || close(device));
	shell("rm -r %s", dir);
	return 0;
}

void begin(struct resolver_options opts)
{
	struct kprof_header header = { .rec = { .type = KPROF_RECORD_HEADER,
						.size = sizeof(header) } };
	struct kprof_task task = {
		.rec = { .type = KPROF_RECORD_TASK, .size = sizeof(task) },
		.id = TASK_ID,
		.pid = getpid(),
		.ns_pid = getpid(),
		.uid = getuid(),
		.born = now_ns(),
	};

	opts.device = opts.live ? device : -1;
	opts.sink = sink;
	memcpy(header.magic, KPROF_MAGIC, sizeof(header.magic));
	header.version = KPROF_ABI_VERSION;
	resolver_free(resolver);
	resolver = resolver_new(&opts);
	memset(&seen, 0, sizeof(seen));
	file_read(header.boot_id, sizeof(header.boot_id), "/proc/sys/kernel/random/boot_id");
	resolver_feed(resolver, &header.rec);
	resolver_feed(resolver, &task.rec);
}

void next_window(void)
{
	resolver_flush(resolver, true);
	resolver_restart(resolver);
	memset(&seen, 0, sizeof(seen));
}

static struct mapped *new_mapping(enum kprof_mapping_kind kind)
{
	struct mapped *m = &files[nr_files++];

	*m = (struct mapped){ .fd = -1 };
	m->maps.maps = (struct kprof_maps){ { .type = KPROF_RECORD_MAPS, .size = sizeof(m->maps) },
					    2 * nr_files + 1,
					    1,
					    sizeof(m->maps.maps),
					    sizeof(m->maps.mapping) };
	m->maps.mapping = (struct kprof_mapping){ .start = BASE, .end = 2 * BASE, .kind = kind };
	return m;
}

/* Touches only the build, since the path may hang. Each file is on a device of its own. */
static struct mapped *describe(const char *path, const char *build)
{
	struct mapped *m = new_mapping(KPROF_MAPPING_FILE);
	struct kprof_file *file = &m->file.file;
	int fd = open(build, O_RDONLY);
	struct binary binary = { 0 };
	struct elf_file elf;

	assert_true(elf_file_open(&elf, fd));
	binary_load(&binary, &elf, false);
	assert_true(binary_bias(&binary, &m->bias));
	m->build = build;
	*file = (struct kprof_file){
		.rec = { .type = KPROF_RECORD_FILE, .size = sizeof(m->file) },
		.id = 2 * nr_files,
		.dev_minor = nr_files,
		.path_offset = sizeof(*file),
		.build_id_size = elf.build_id.size,
	};
	memcpy(file->build_id, elf.build_id.bytes, elf.build_id.size);
	snprintf(m->file.path, sizeof(m->file.path), "%s/%s", dir, path);
	m->maps.mapping.file = file->id;
	binary_free(&binary);
	elf_file_close(&elf);
	close(fd);
	return m;
}

void feed_file(uint64_t maps)
{
	resolver_feed(resolver, &files[maps / 2 - 1].file.file.rec);
	resolver_feed(resolver, &files[maps / 2 - 1].maps.maps.rec);
}

uint64_t map_file(const char *path, const char *build)
{
	uint64_t maps = describe(path, build)->maps.maps.id;

	feed_file(maps);
	return maps;
}

uint64_t drain_file(const char *path, const char *build)
{
	struct mapped *m = describe(path, build);

	m->fd = open(path, O_PATH | O_CLOEXEC);
	resolver_prefetch(resolver, &m->file.file.rec);
	resolver_prefetch(resolver, &m->maps.maps.rec);
	return m->maps.maps.id;
}

void release_file(uint64_t maps)
{
	int fd = files[maps / 2 - 1].fd;

	files[maps / 2 - 1].fd = -1;
	close(fd);
}

uint64_t map_memory(void)
{
	struct mapped *m = new_mapping(KPROF_MAPPING_ANON);

	resolver_feed(resolver, &m->maps.maps.rec);
	return m->maps.maps.id;
}

uint32_t sample_address(uint64_t maps, uint64_t addr)
{
	struct {
		struct kprof_sample sample;
		uint64_t ip;
	} rec = { .ip = addr };

	rec.sample.trace = (struct kprof_trace){
		.rec = { .type = KPROF_RECORD_SAMPLE, .size = sizeof(rec) },
		.time = now_ns(),
		.task = TASK_ID,
		.maps = maps,
		.data_offset = sizeof(rec.sample),
		.nr_user = 1,
	};
	assert_int_equal(resolver_feed(resolver, &rec.sample.trace.rec), 0);
	return seen.leaf;
}

uint32_t sample_function(uint64_t maps, const char *function)
{
	const struct mapped *m = &files[maps / 2 - 1];
	char *command = xasprintf("nm %s | grep -iw 't %s'", m->build, function);
	FILE *nm = popen(command, "r");
	unsigned long long addr;

	assert_int_equal(fscanf(nm, "%llx", &addr), 1);
	pclose(nm);
	free(command);
	return sample_address(maps, BASE + addr - m->bias);
}
