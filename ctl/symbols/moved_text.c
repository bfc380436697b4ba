// SPDX-License-Identifier: GPL-2.0-only
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "symbols/locate.h"
#include "symbols/moved_text.h"

#define HUGE_PAGE (2 << 20)
#define MAX_FOUND 16
/* Between segments. On arm64, linkers leave up to two pages of 64 KiB. */
#define MAX_PADDING (128 << 10)

/* A line of /proc/PID/maps. */
struct area {
	uint64_t start, end, offset, ino;
	bool is_code;
	char path[PATH_MAX];
};

bool moved_text_fits(uint64_t start, uint64_t end, const struct kprof_mapping *mapping)
{
	return mapping->start < end && mapping->end > start &&
	       mapping->start >= start - start % HUGE_PAGE &&
	       mapping->end <= roundup(end, HUGE_PAGE);
}

/* Leaves out what has no rights, as the loader's padding between two segments has. */
static bool read_area(FILE *maps, struct area *area)
{
	char line[PATH_MAX + 128], rights[5];
	int path;

	do {
		helper_progress();
		if (!fgets(line, sizeof(line), maps) ||
		    sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n",
			   &area->start, &area->end, rights, &area->offset, &area->ino, &path) != 5)
			return false;
	} while (!strncmp(rights, "---", 3));
	area->is_code = rights[2] == 'x';
	snprintf(area->path, sizeof(area->path), "%.*s", (int)strcspn(line + path, "\n"),
		 line + path);
	return true;
}

static int open_area(uint32_t pid, const struct area *area, struct stat *st)
{
	int fd = locate_reopen(locate_in_root(pid, area->path));
	char link[80];

	if (fd >= 0 && !fstat(fd, st) && st->st_ino == area->ino)
		return fd;
	if (fd >= 0)
		close(fd);
	snprintf(link, sizeof(link), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, area->start,
		 area->end);
	fd = locate_open(link);
	if (fd < 0 || !fstat(fd, st))
		return fd;
	close(fd);
	return -1;
}

/* Segments may share a page of the file, so each that the neighbour may be is tried. */
static bool place_text(const struct elf_file *elf, const struct area *neighbour,
		       const struct area *code, struct moved_text *text)
{
	const struct kprof_mapping mapping = { .start = code->start, .end = code->end };
	const Elf64_Phdr *end = elf->segments + elf->nr_segments;
	uint64_t page = getpagesize();

	for (const Elf64_Phdr *own = elf->segments; own < end; own++) {
		uint64_t first = own->p_offset - own->p_offset % page;
		uint64_t base = neighbour->start - neighbour->offset + own->p_offset - own->p_vaddr;

		if (own->p_type != PT_LOAD || neighbour->offset < first ||
		    neighbour->offset >= own->p_offset + own->p_filesz ||
		    !(own->p_flags & PF_X) != !neighbour->is_code)
			continue;
		for (const Elf64_Phdr *p = elf->segments; p < end; p++) {
			text->start = base + p->p_vaddr;
			text->end = text->start + p->p_filesz;
			text->offset = p->p_offset;
			if (p->p_type == PT_LOAD && p->p_flags & PF_X &&
			    moved_text_fits(text->start, text->end, &mapping))
				return true;
		}
	}
	return false;
}

static void describe(struct moved_text *text, const struct area *area, const struct stat *st,
		     const struct build_id *id)
{
	text->file = (struct kprof_file){
		.ino = st->st_ino,
		.size = st->st_size,
		.mtime_ns = st->st_mtim.tv_sec * NSEC_PER_SEC + st->st_mtim.tv_nsec,
		.ctime_ns = st->st_ctim.tv_sec * NSEC_PER_SEC + st->st_ctim.tv_nsec,
		.dev_major = major(st->st_dev),
		.dev_minor = minor(st->st_dev),
		.build_id_size = id->size,
	};
	memcpy(text->file.build_id, id->bytes, id->size);
	memcpy(text->path, area->path, strlen(area->path) + 1);
}

/* Adds the neighbour's text to the reply, if the code lies where that belongs. */
static bool try_neighbour(struct helper_call *call, const struct area *neighbour,
			  const struct area *code)
{
	struct moved_text text = { 0 };
	struct elf_file elf;
	bool found = false;
	struct stat st;
	int fd;

	if (!code->is_code || !neighbour->ino || neighbour->ino == code->ino ||
	    MIN(code->start - neighbour->end, neighbour->start - code->end) > MAX_PADDING)
		return false;
	/* Huge pages are in files too, which are deleted or in a hugetlbfs. */
	if (code->ino && !strstr(code->path, " (deleted)") && !strstr(code->path, "huge"))
		return false;
	fd = open_area(*(const uint32_t *)call->request, neighbour, &st);
	if (fd < 0)
		return false;
	if (elf_file_open(&elf, fd)) {
		found = place_text(&elf, neighbour, code, &text);
		describe(&text, neighbour, &st, &elf.build_id);
		elf_file_close(&elf);
	}
	close(fd);
	if (found)
		array_append(&call->reply, &text, sizeof(text));
	return found;
}

static void find_moved_text(struct helper_call *call)
{
	struct area areas[2] = { 0 };
	bool is_placed = false;
	char path[32];
	FILE *maps;

	snprintf(path, sizeof(path), "/proc/%u/maps", *(const uint32_t *)call->request);
	maps = fopen(path, "re");
	for (size_t i = 0; maps && read_area(maps, &areas[i % 2]); i++) {
		const struct area *area = &areas[i % 2], *before = &areas[!(i % 2)];

		if (call->reply.n >= MAX_FOUND * sizeof(struct moved_text))
			break;
		if (!is_placed)
			try_neighbour(call, area, before);
		is_placed = try_neighbour(call, before, area);
	}
	if (maps)
		fclose(maps);
}

struct helper_job *moved_text_submit(struct helpers *pool, uint32_t pid)
{
	return helper_submit(pool, &(struct helper_request){ .run = find_moved_text,
							     .data = &pid,
							     .size = sizeof(pid),
							     .group = pid,
							     .fd = -1 });
}
