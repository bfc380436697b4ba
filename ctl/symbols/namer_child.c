// SPDX-License-Identifier: GPL-2.0-only
/* One job, in a process of its own. What it allocates or opens goes when it exits. */
#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <grp.h>
#include <lzma.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "symbols/inlines.h"
#include "symbols/locate.h"
#include "symbols/namer.h"

#define MAX_MEMORY	   (4ULL << 30)
#define MAX_SYMTAB	   (1 << 30)
#define MAX_MINI_DEBUGINFO (128 << 20)
/* Compressed, the most that a cheap_only job takes on. glibc's would cost a fifth of a second. */
#define MAX_CHEAP_DWARF (256 << 10)
#define NOBODY		65534

/* The two descriptors that are kept. */
#define OUT_FD	3
#define FILE_FD 4

#define LOOK_UP(library, function) ((__typeof__(function) *)dlsym(library, #function))

/* The library brings in libcurl and TLS, which would slow every start if it were linked. */
static int download(const struct build_id *id)
{
	void *library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY);
	debuginfod_client *client = library ? LOOK_UP(library, debuginfod_begin)() : NULL;

	if (!client)
		return -1;
	return LOOK_UP(library, debuginfod_find_debuginfo)(client, id->bytes, id->size, NULL);
}

/* Lets go of the device, the recording and every other file of the recorder. */
static bool keep_only(int out, int file)
{
	int null = open("/dev/null", O_RDWR);

	out = fcntl(out, F_DUPFD, FILE_FD + 1);
	file = file < 0 ? -1 : fcntl(file, F_DUPFD, FILE_FD + 1);
	for (int fd = 0; fd < OUT_FD; fd++)
		dup2(null, fd);
	if (dup2(out, OUT_FD) < 0 || (file >= 0 && dup2(file, FILE_FD) < 0))
		return false;
	closefrom(file < 0 ? FILE_FD : FILE_FD + 1);
	return true;
}

static void limit(int resource, rlim_t most)
{
	struct rlimit both = { most, most };

	setrlimit(resource, &both);
}

/* Before DWARF is parsed. libdw would otherwise open whatever paths the file names. */
static void give_up_rights(void)
{
	if (!setgroups(0, NULL) && !setgid(NOBODY) && !setuid(NOBODY))
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	limit(RLIMIT_NOFILE, 0);
}

static bool crc_matches(int fd, uint32_t wanted)
{
	static uint8_t buffer[1 << 16];
	uLong crc = 0;
	ssize_t got;

	for (off_t at = 0; (got = pread(fd, buffer, sizeof(buffer), at)) > 0; at += got)
		crc = crc32(crc, buffer, got);
	return crc == wanted;
}

/* An xz-compressed ELF file with the symbols that .dynsym lacks. */
static void load_mini_debuginfo(struct symtab *table, const struct elf_file *elf)
{
	size_t consumed = 0, size = 0;
	uint64_t memory = MAX_MINI_DEBUGINFO;
	struct elf_file inner;
	struct blob packed;
	uint8_t *image;

	if (!elf_file_read_section(elf, elf_file_section(elf, ".gnu_debugdata"), MAX_MINI_DEBUGINFO,
				   &packed))
		return;
	image = xmalloc(MAX_MINI_DEBUGINFO);
	if (lzma_stream_buffer_decode(&memory, 0, NULL, packed.data, &consumed, packed.size, image,
				      &size, MAX_MINI_DEBUGINFO) == LZMA_OK &&
	    elf_file_open(&inner, elf_memory_fd(image, size)))
		symtab_load(table, &inner, MAX_MINI_DEBUGINFO);
	free(image);
}

/* dwz moves what several debug files share into one more. */
static void attach_shared(Dwarf *dwarf, const char *const *dirs, bool may_download)
{
	struct locator locator = { .dirs = dirs };
	struct binary shared = { 0 };
	const char *name;
	const void *id;
	char *found;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &id);
	struct elf_file elf;
	int fd;

	if (size <= 0)
		return;
	build_id_set(&shared.build_id, id, size);
	fd = locate_debug(&locator, &shared, name, 0, &found);
	if (fd < 0)
		fd = locate_open(name);
	if (fd < 0 && may_download)
		fd = download(&shared.build_id);
	if (elf_file_open(&elf, fd) && build_id_equal(&elf.build_id, &shared.build_id))
		dwarf_setalt(dwarf, dwarf_begin(fd, DWARF_C_READ));
}

static Dwarf *open_dwarf(const struct name_job *job, const struct elf_file *elf)
{
	const Elf64_Shdr *info = elf_file_debug_section(elf, "info");

	if (!info || (job->cheap_only && (info->sh_flags & SHF_COMPRESSED) &&
		      info->sh_size > MAX_CHEAP_DWARF))
		return NULL;
	return dwarf_begin(elf->fd, DWARF_C_READ);
}

/* The symbol table names the outermost function, as it does for files without DWARF. */
static struct kprof_name *answer(const struct name_query *query, struct source_point *point,
				 const struct symtab *table, bool is_go)
{
	static char texts[NAME_MAX_FUNCTIONS][NAME_MAX_TEXT];
	const struct symbol *symbol = symtab_find(table, query->addr, query->function_start);
	struct function functions[NAME_MAX_FUNCTIONS];
	size_t count = inlines_functions(point, functions), kept = 0;
	uint64_t start = symbol ? symbol->start : point->start;

	if (!symbol && !functions[count - 1].name)
		return NULL;
	for (size_t i = 0; i < count; i++) {
		if (symbol && i == count - 1)
			name_of_symbol(texts[i], symbol, is_go);
		else if (functions[i].name)
			name_demangle(texts[i], functions[i].name, is_go);
		else
			continue;
		functions[kept] = functions[i];
		functions[kept++].name = texts[i];
	}
	return name_new(query->offset - (query->addr - start), functions, kept);
}

bool name_job_run(const struct name_job *job, const char *const *dirs, int out)
{
	size_t count = job->queries.n;
	struct source_point *points;
	struct symtab table = { 0 };
	struct elf_file elf;
	Dwarf *dwarf;
	FILE *answers;
	struct stat st;
	bool is_go;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	limit(RLIMIT_CORE, 0);
#ifndef __SANITIZE_ADDRESS__
	limit(RLIMIT_DATA, MAX_MEMORY);
#endif
	if (!keep_only(out, job->fd) ||
	    !elf_file_open(&elf, job->fd < 0 ? download(&job->build_id) : FILE_FD) ||
	    !build_id_equal(&elf.build_id, &job->build_id) ||
	    (job->has_crc && !crc_matches(elf.fd, job->crc)))
		return false;
	symtab_load(&table, &elf, MAX_SYMTAB);
	load_mini_debuginfo(&table, &elf);
	is_go = symtab_named(&table, "runtime.main");
	dwarf = open_dwarf(job, &elf);
	if (dwarf)
		attach_shared(dwarf, dirs, job->fd < 0);
	give_up_rights();

	points = xcalloc(count, sizeof(*points));
	for (size_t i = 0; i < count; i++)
		points[i].addr = job->queries.v[i].addr;
	if (dwarf)
		inlines_search(dwarf, points, count);
	if (job->fd >= 0 && (fstat(FILE_FD, &st) || st.st_mtim.tv_sec != job->mtime.tv_sec ||
			     st.st_mtim.tv_nsec != job->mtime.tv_nsec))
		count = 0;
	answers = fdopen(OUT_FD, "w");
	for (size_t i = 0; answers && i < count; i++) {
		struct kprof_name *name = answer(&job->queries.v[i], &points[i], &table, is_go);

		if (!name)
			continue;
		name->frame = i;
		fwrite(name, name->rec.size, 1, answers);
		free(name);
	}
	free(points);
	return answers && !fflush(answers);
}
