// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbols/helper.h"
#include "symbols/locate.h"

#define MAX_INDEXED_FILES 100000

int locate_reopen(int path_fd)
{
	char link[32];
	struct stat st;
	int fd = -1;

	if (path_fd < 0)
		return -1;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);
	/* Files of /proc, which a read may change, have size 0. O_NONBLOCK: a lease would block. */
	if (!fstat(path_fd, &st) && S_ISREG(st.st_mode) && st.st_size)
		fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	close(path_fd);
	return fd;
}

int locate_open(const char *path)
{
	return locate_reopen(open(path, O_PATH | O_CLOEXEC));
}

/* Closes dir. Neither a symbolic link nor ".." may lead out of a process's root. */
static int step_into(int dir, const char *name)
{
	int fd = strcmp(name, "..") != 0 ? openat(dir, name, O_PATH | O_CLOEXEC | O_NOFOLLOW) : -1;
	struct stat st;

	close(dir);
	if (fd < 0 || (!fstat(fd, &st) && !S_ISLNK(st.st_mode)))
		return fd;
	close(fd);
	return -1;
}

/* Not openat2(), which seccomp filters deny, systemd's for RestrictSUIDSGID among them. */
int locate_in_root(uint32_t pid, const char *path)
{
	char link[32], *copy = xstrdup(path), *rest = copy;
	const char *name;
	int fd;

	snprintf(link, sizeof(link), "/proc/%u/root", pid);
	fd = open(link, O_PATH | O_CLOEXEC | O_DIRECTORY);
	while (fd >= 0 && (name = strtok_r(rest, "/", &rest)))
		fd = step_into(fd, name);
	free(copy);
	return fd;
}

static bool same_time(const struct timespec *time, int64_t ns)
{
	return (uint64_t)time->tv_sec * NSEC_PER_SEC + time->tv_nsec == (uint64_t)ns;
}

/* A descriptor from the device is the right inode, but that may have been written over. */
static bool matches(const struct wanted_file *wanted, int fd, bool from_kernel)
{
	const struct kprof_file *file = &wanted->file;
	struct elf_file elf;
	struct build_id id;
	struct stat st;
	bool same;

	if (!file->build_id_size) {
		if (!wanted->same_boot || fstat(fd, &st))
			return false;
		/* A JIT goes on writing to its file. */
		if ((from_kernel || st.st_ino == file->ino) && elf_is_other_file(fd))
			return true;
		/* Unlinking changes the ctime. Overlayfs changes the device number. */
		return (uint64_t)st.st_size == file->size &&
		       same_time(&st.st_mtim, file->mtime_ns) &&
		       (from_kernel ||
			(st.st_ino == file->ino && same_time(&st.st_ctim, file->ctime_ns)));
	}
	if (!elf_file_open(&elf, fd))
		return false;
	build_id_set(&id, file->build_id, file->build_id_size);
	same = build_id_equal(&id, &elf.build_id) && elf_file_has_code(&elf);
	elf_file_close(&elf);
	return same;
}

bool locate_still_matches(const struct wanted_file *wanted, int fd)
{
	return matches(wanted, fd, true);
}

static int keep_match(const struct wanted_file *wanted, int fd, bool from_kernel)
{
	if (fd < 0 || matches(wanted, fd, from_kernel))
		return fd;
	close(fd);
	return -1;
}

static void index_file(struct locator *locator, const char *path)
{
	int fd = locate_open(path);
	struct elf_file elf;

	helper_progress();
	if (fd < 0)
		return;
	if (elf_file_open(&elf, fd)) {
		*array_push(&locator->index) = (struct located){ elf.build_id, xstrdup(path) };
		elf_file_close(&elf);
	}
	close(fd);
}

/* People name debug files as they please, so the directories are searched by build ID. */
void locator_index(struct locator *locator)
{
	size_t seen = 0;
	FTSENT *entry;
	FTS *fts;

	if (locator->indexed || !locator->dirs || !*locator->dirs)
		return;
	locator->indexed = true;
	fts = fts_open((char *const *)locator->dirs, FTS_COMFOLLOW | FTS_PHYSICAL | FTS_NOCHDIR,
		       NULL);
	if (!fts)
		return;
	while ((entry = fts_read(fts)) && seen++ < MAX_INDEXED_FILES) {
		if (entry->fts_info == FTS_D && entry->fts_level &&
		    !strcmp(entry->fts_name, ".build-id"))
			fts_set(fts, entry, FTS_SKIP);
		else if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
			index_file(locator, entry->fts_path);
	}
	fts_close(fts);
}

bool locate_is_system(const char *path)
{
	return path && !strncmp(path, LOCATE_SYSTEM_DIR "/", strlen(LOCATE_SYSTEM_DIR "/")) &&
	       !strstr(path, "/../");
}

void locator_free(struct locator *locator)
{
	for (size_t i = 0; i < locator->index.n; i++)
		free(locator->index.v[i].path);
	array_free(&locator->index);
	locator->indexed = false;
}

/* The best file so far. */
struct debug_search {
	const struct build_id *build_id;
	bool needs_code;
	int fd, score;
	char *path;
};

#define SCORE_SYMBOLS 2
#define SCORE_DWARF   4

static int score(const struct debug_search *search, int fd)
{
	struct elf_file elf;
	int points = 0;

	if (!elf_file_open(&elf, fd))
		return 0;
	if (build_id_equal(search->build_id, &elf.build_id) &&
	    (!search->needs_code || elf_file_has_code(&elf)))
		points = 1 + SCORE_SYMBOLS * !!elf_file_section(&elf, ".symtab") +
			 SCORE_DWARF * !!elf_file_debug_section(&elf, "info");
	elf_file_close(&elf);
	return points;
}

/* With a pid, the path is in that process's root. */
__printf(3, 4) static void consider(struct debug_search *search, uint32_t pid, const char *format,
				    ...)
{
	char path[PATH_MAX];
	va_list args;
	int fd, points;

	if (search->score > SCORE_DWARF)
		return;
	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	fd = pid ? locate_reopen(locate_in_root(pid, path)) : locate_open(path);
	if (fd < 0)
		return;
	points = score(search, fd);
	if (points <= search->score) {
		close(fd);
		return;
	}
	if (search->fd >= 0)
		close(search->fd);
	free(search->path);
	search->fd = fd;
	search->score = points;
	search->path = pid ? NULL : xstrdup(path);
}

static void search_dirs(struct debug_search *search, struct locator *locator, const char *path)
{
	char id[BUILD_ID_TEXT_SIZE];

	if (!search->build_id->size)
		return;
	build_id_text(search->build_id, id);
	for (const char *const *dir = locator->dirs; dir && *dir; dir++) {
		consider(search, 0, "%s/.build-id/%.2s/%s.debug", *dir, id, id + 2);
		consider(search, 0, "%s/.build-id/%.2s/%s", *dir, id, id + 2);
		consider(search, 0, "%s/%s", *dir, path);
	}
	if (search->score > SCORE_DWARF)
		return;
	locator_index(locator);
	for (size_t i = 0; i < locator->index.n; i++)
		if (build_id_equal(search->build_id, &locator->index.v[i].build_id))
			consider(search, 0, "%s", locator->index.v[i].path);
}

int locate_binary(struct locator *locator, const struct wanted_file *wanted, int path_fd)
{
	struct build_id id;
	struct debug_search search = { .build_id = &id, .needs_code = true, .fd = -1 };
	int fd = keep_match(wanted, locate_reopen(path_fd), true);
	char link[80];

	/* map_files waits for the process's mmap_lock, so it is not the first choice. */
	if (fd < 0 && wanted->pid && wanted->same_boot) {
		snprintf(link, sizeof(link), "/proc/%u/map_files/%llx-%llx", wanted->pid,
			 (unsigned long long)wanted->start, (unsigned long long)wanted->end);
		fd = keep_match(wanted, locate_reopen(locate_in_root(wanted->pid, wanted->path)),
				false);
		if (fd < 0)
			fd = keep_match(wanted, locate_open(link), false);
	}
	if (fd < 0)
		fd = keep_match(wanted, locate_open(wanted->path), false);
	if (fd >= 0)
		return fd;
	build_id_set(&id, wanted->file.build_id, wanted->file.build_id_size);
	search_dirs(&search, locator, wanted->path);
	free(search.path);
	return search.fd;
}

/* The places that gdb looks in. */
static void search_root(struct debug_search *search, const struct binary *binary, const char *path,
			uint32_t pid)
{
	const char *link = binary->debug_link, *slash = strrchr(path, '/');
	char id[BUILD_ID_TEXT_SIZE];
	int dir = slash ? slash - path : 0;

	if (*build_id_text(&binary->build_id, id))
		consider(search, pid, LOCATE_SYSTEM_DIR "/.build-id/%.2s/%s.debug", id, id + 2);
	if (!link || !slash)
		return;
	consider(search, pid, "%.*s/%s", dir, path, link);
	consider(search, pid, "%.*s/.debug/%s", dir, path, link);
	consider(search, pid, LOCATE_SYSTEM_DIR "%.*s/%s", dir, path, link);
}

int locate_debug(struct locator *locator, const struct binary *binary, const char *path,
		 uint32_t pid, char **found)
{
	/* If the binary itself was loaded, a stripped copy of it adds nothing. */
	struct debug_search search = {
		.build_id = &binary->build_id,
		.fd = -1,
		.score = binary->nr_segments ? 1 : 0,
	};

	search_dirs(&search, locator, path);
	search_root(&search, binary, path, 0);
	if (pid)
		search_root(&search, binary, path, pid);
	*found = search.path;
	return search.fd;
}
