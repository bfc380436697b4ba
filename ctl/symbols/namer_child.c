// SPDX-License-Identifier: GPL-2.0-only
/* The namer in a helper. Once it has a file, what it allocates or opens goes when it exits. */
#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <lzma.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <zlib.h>

#include "symbols/die_name.h"
#include "symbols/folded.h"
#include "symbols/inlines.h"
#include "symbols/locate.h"
#include "symbols/namer.h"

#define MAX_MEMORY	   (4ULL << 30)
#define MAX_SYMTAB	   (1 << 30)
#define MAX_MINI_DEBUGINFO (128 << 20)
/* Compressed, the most that is read unasked of a system file. glibc's would take 0.2 s. */
#define MAX_CHEAP_DWARF (256 << 10)
#define NOBODY		65534

#define LOOK_UP(library, function) ((__typeof__(function) *)dlsym(library, #function))

/* The one file that this process serves. */
static struct {
	bool is_open;
	enum name_outcome outcome;
	struct symtab table;
	bool is_go;
	struct debug_info info;
	int mapped; /* the file, if it is read in place; else -1 */
	struct timespec mtime;
} parsed = { .mapped = -1 };

struct debug_file {
	int fd;
	bool is_system; /* in /usr/lib/debug */
	bool in_place; /* it is no file of the target's, so it may stay open */
};

/*
 * Gives a descriptor, or a negative errno value. The library brings in libcurl and TLS, which
 * would slow every start if it were linked.
 */
static int download(const struct build_id *id)
{
	debuginfod_client *client;
	void *library;
	int fd;

	helper_begin_computing();
	library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY);
	client = library ? LOOK_UP(library, debuginfod_begin)() : NULL;
	if (!client)
		return -ENOSYS;
	fd = LOOK_UP(library, debuginfod_find_debuginfo)(client, id->bytes, id->size, NULL);
	LOOK_UP(library, debuginfod_end)(client);
	return fd;
}

static void limit(int resource, rlim_t most)
{
	struct rlimit both = { most, most };

	setrlimit(resource, &both);
}

/* Before DWARF is parsed. libdw would otherwise open whatever paths the file names. */
static void give_up_rights(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (!setgroups(0, NULL) && !setgid(NOBODY) && !setuid(NOBODY))
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* The service may not change its user, and root would get its capabilities back by exec. */
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	if (syscall(SYS_capset, &header, none))
		_exit(EXIT_FAILURE);
	limit(RLIMIT_NOFILE, 0);
}

static bool crc_matches(int fd, uint32_t wanted)
{
	static uint8_t buffer[1 << 16];
	uLong crc = 0;
	ssize_t got;

	for (off_t at = 0; (got = pread(fd, buffer, sizeof(buffer), at)) > 0; at += got) {
		crc = crc32(crc, buffer, got);
		helper_progress();
	}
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

static struct debug_file find_debug_file(struct locator *locator, const struct binary *binary,
					 const char *path, uint32_t pid)
{
	struct debug_file file = { 0 };
	char *found;

	file.fd = locate_debug(locator, binary, path, pid, &found);
	file.is_system = locate_is_system(found);
	file.in_place = file.is_system;
	free(found);
	return file;
}

/* A target's file is copied, unless it is large and no recording is going on. */
static void read_dwarf(const struct debug_file *file, const struct elf_file *elf, bool live)
{
	bool fits = elf_file_debug_bytes(elf) < NAMER_MAX_COPY;
	bool maps = file->in_place || (!fits && !live);

	if (!maps && !fits) {
		parsed.outcome = NAMES_TOO_LARGE;
	} else if (!debug_info_read(&parsed.info, elf, maps)) {
		parsed.outcome = NAMES_UNREADABLE;
		parsed.info = (struct debug_info){ 0 };
	} else if (maps) {
		parsed.mapped = file->fd;
	}
}

/* Every process has frames in libc, and few recordings are made for its source lines. */
static bool wants_dwarf(const struct name_request *request, const struct debug_file *file,
			const struct elf_file *elf)
{
	const Elf64_Shdr *info = elf_file_debug_section(elf, "info");

	return info && (request->lines || !file->is_system || !(info->sh_flags & SHF_COMPRESSED) ||
			info->sh_size <= MAX_CHEAP_DWARF);
}

/* The binary if it has DWARF; else a debug file; else the binary if it has more symbols. */
static struct debug_file find_local_file(struct helper_call *call)
{
	const struct name_request *request = call->request;
	const struct binary binary = {
		.build_id = request->build_id,
		.debug_link = *request->debug_link ? (char *)request->debug_link : NULL,
		.nr_segments = request->was_loaded,
	};
	struct debug_file file = { .fd = -1 };

	if (!request->has_dwarf) {
		file = find_debug_file(call->locator, &binary, request->wanted.path,
				       request->wanted.same_boot ? request->wanted.pid : 0);
		if (file.fd >= 0 &&
		    (request->build_id.size || crc_matches(file.fd, request->debug_link_crc)))
			return file;
		if (file.fd >= 0)
			close(file.fd);
		file = (struct debug_file){ .fd = -1 };
		if (!request->has_more_symbols)
			return file;
		parsed.outcome = NAMES_SYMBOLS_ONLY;
	}
	file.in_place = request->is_copy && call->fd >= 0;
	file.fd = file.in_place ? call->fd :
				  locate_binary(call->locator, &request->wanted, call->fd);
	call->fd = -1;
	return file;
}

static bool is_unchanged(int fd)
{
	struct stat st;

	return !fstat(fd, &st) && st.st_mtim.tv_sec == parsed.mtime.tv_sec &&
	       st.st_mtim.tv_nsec == parsed.mtime.tv_nsec;
}

/* Reads all that it needs of a target's file, and closes it, before any DWARF is parsed. */
static void parse(struct helper_call *call, const struct debug_file *file, struct elf_file *elf)
{
	const struct name_request *request = call->request;
	char link[32], path[PATH_MAX] = "";
	const struct debug_places places = {
		.locator = call->locator,
		.pid = request->wanted.same_boot ? request->wanted.pid : 0,
		.paths = { path, request->wanted.path },
		.live = request->live,
		.download = request->from_server ? download : NULL,
		.give_up_rights = give_up_rights,
	};

	snprintf(link, sizeof(link), "/proc/self/fd/%d", file->fd);
	if (readlink(link, path, sizeof(path) - 1) < 0 || !strncmp(path, "/memfd:", 7))
		*path = 0;
	parsed.is_open = true;
	prctl(PR_SET_NAME, "profctl-names");
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
	limit(RLIMIT_DATA, MAX_MEMORY);
#endif
	symtab_load(&parsed.table, elf, MAX_SYMTAB);
	load_mini_debuginfo(&parsed.table, elf);
	parsed.is_go = symtab_named(&parsed.table, "runtime.main");
	if (wants_dwarf(request, file, elf))
		read_dwarf(file, elf, request->live);
	if (!is_unchanged(file->fd))
		parsed.outcome = NAMES_NONE;
	if (parsed.mapped < 0)
		close(file->fd);

	helper_begin_computing();
	if (!debug_info_open(&parsed.info, &places) && parsed.outcome == NAMES_FOUND)
		parsed.outcome = NAMES_UNREADABLE;
	if (parsed.info.too_large && parsed.outcome == NAMES_FOUND)
		parsed.outcome = NAMES_TOO_LARGE;
}

static void open_file(struct helper_call *call)
{
	const struct name_request *request = call->request;
	struct debug_file file = { .in_place = true };
	struct elf_file elf;
	struct stat st;

	parsed.outcome = NAMES_FOUND;
	if (request->from_server)
		file.fd = download(&request->build_id);
	else
		file = find_local_file(call);
	if (call->fd >= 0)
		close(call->fd);
	call->fd = -1;

	if (file.fd >= 0 && !fstat(file.fd, &st) && elf_file_open(&elf, file.fd)) {
		parsed.mtime = st.st_mtim;
		if (build_id_equal(&elf.build_id, &request->build_id))
			parse(call, &file, &elf);
		elf_file_close(&elf);
	}
	if (parsed.is_open)
		return;
	parsed.outcome = file.fd == -ETIME ? NAMES_TIMED_OUT : NAMES_NONE;
	if (file.fd >= 0)
		close(file.fd);
}

/* gold drops the symbols of the static functions that it folds, but not their DWARF. */
static bool name_folded(char text[NAME_MAX_TEXT], const struct symbol *symbol,
			struct source_point *point)
{
	struct folded folded = { 0 };

	if (parsed.is_go)
		return false;
	if (symbol)
		folded_add_symbols(&folded, &parsed.table, symbol);
	if (folded.count < 2 && point->folded.n) {
		folded.count = 0;
		folded_add(&folded, die_name(&parsed.info.names, point->scopes.v));
		for (size_t i = 0; i < point->folded.n; i++)
			folded_add(&folded, die_name(&parsed.info.names, &point->folded.v[i]));
	}
	return folded_name(&folded, text);
}

/* The symbol table names the outermost function, as it does for files without DWARF. */
static struct kprof_name *answer(const struct name_query *query, struct source_point *point,
				 const struct symtab *table, bool is_go)
{
	static char texts[NAME_MAX_FUNCTIONS][NAME_MAX_TEXT];
	const struct symbol *symbol = symtab_find(table, query->addr, query->function_start);
	struct function functions[NAME_MAX_FUNCTIONS];
	size_t count = inlines_functions(&parsed.info, point, functions), kept = 0;
	uint64_t start = symbol ? symbol->start : point->start;

	if (!symbol && !functions[count - 1].name)
		return NULL;
	/* The lines and inlined calls would be those of only one of the functions. */
	if (name_folded(texts[0], symbol, point))
		return name_new(query->offset - (query->addr - start),
				&(struct function){ .name = texts[0] }, 1);
	/* Without lines, a report that has the missing file asks again. */
	if (point->lacks) {
		functions[0] = (struct function){ .name = functions[count - 1].name };
		count = 1;
	}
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

static void answer_all(struct helper_call *call, struct name_reply *reply)
{
	const struct name_request *request = call->request;
	size_t count = (call->size - sizeof(*request)) / sizeof(*request->queries);
	struct source_point *points = xcalloc(count, sizeof(*points));

	helper_begin_computing();
	for (size_t i = 0; i < count; i++)
		points[i].addr = request->queries[i].addr;
	if (parsed.info.dwarf)
		inlines_search(&parsed.info, points, count);
	for (size_t i = 0; i < count; i++) {
		struct kprof_name *name = answer(&request->queries[i], &points[i], &parsed.table,
						 parsed.is_go);

		array_free(&points[i].scopes);
		array_free(&points[i].folded);
		if (points[i].lacks && parsed.outcome == NAMES_FOUND)
			snprintf(reply->lacks, sizeof(reply->lacks), "%s", points[i].lacks);
		if (!name)
			continue;
		name->frame = i;
		array_append(&call->reply, name, name->rec.size);
		free(name);
	}
	free(points);
}

void namer_serve(struct helper_call *call)
{
	struct name_reply reply = { .parsed_anew = !parsed.is_open };

	if (!parsed.is_open)
		open_file(call);
	array_resize(&call->reply, sizeof(reply));
	if (parsed.is_open && parsed.outcome != NAMES_NONE)
		answer_all(call, &reply);
	if (parsed.mapped >= 0 && !is_unchanged(parsed.mapped)) {
		parsed.outcome = NAMES_NONE;
		call->reply.n = sizeof(reply);
	}
	reply.outcome = parsed.outcome;
	memcpy(call->reply.v, &reply, sizeof(reply));
	call->keep = parsed.is_open;
}
