// SPDX-License-Identifier: GPL-2.0-only
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libelf.h>
#include <stdio.h>
#include <unistd.h>

#include "symbols/helper.h"
#include "symbols/kernel.h"
#include "symbols/process.h"

#define STAT_START_FIELD 22
/* /proc gives the start of a process in clock ticks. */
#define SLACK_NS     (20 * NSEC_PER_MSEC)
#define MAX_DYNAMIC  256
#define MAX_CHAIN    256
#define MAX_SEGMENTS 64
#define PAGE_BYTES   4096

uint64_t process_born(uint32_t pid)
{
	char text[1024], *field = NULL;
	uint64_t born;
	FILE *file;

	snprintf(text, sizeof(text), "/proc/%u/stat", pid);
	file = fopen(text, "re");
	if (!file)
		return 0;
	text[fread(text, 1, sizeof(text) - 1, file)] = 0;
	fclose(file);
	field = strrchr(text, ')');
	for (int i = 2; field && i < STAT_START_FIELD; i++)
		field = strchr(field + 1, ' ');
	if (!field)
		return 0;
	born = strtoull(field, NULL, 10) * (NSEC_PER_SEC / sysconf(_SC_CLK_TCK));
	return born - MIN(kernel_suspended_ns(), born - 1);
}

static uint64_t find_base(int dir, uint64_t addr, const char *name)
{
	uint64_t start, end = 0, offset, base = 0;
	int fd = openat(dir, "maps", O_RDONLY | O_CLOEXEC);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	char *line = NULL;
	size_t size = 0;

	while (file && end <= addr && getline(&line, &size, file) > 0 &&
	       sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64, &start, &end, &offset) == 3) {
		const char *last = strrchr(line, '/');
		bool is_ours = last && !strncmp(last + 1, name, strlen(name));

		if (is_ours && !offset)
			base = start;
		if (end > addr && (start > addr || !is_ours))
			base = 0;
		helper_progress();
	}
	free(line);
	if (file)
		fclose(file);
	return end > addr ? base : 0;
}

int process_open(const struct kprof_task *task, uint64_t addr, const char *name, uint64_t *base)
{
	char path[32];
	uint64_t born;
	int dir, fd;

	snprintf(path, sizeof(path), "/proc/%u", task->pid);
	dir = open(path, O_PATH | O_CLOEXEC);
	if (dir < 0)
		return errno == ENOENT ? -ESRCH : -errno;
	/* First, so that an exec at any time fails either the checks or the reads. */
	fd = openat(dir, "mem", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		fd = errno == ENOENT ? -ESRCH : -errno;
	born = process_born(task->pid);
	*base = fd < 0 ? 0 : find_base(dir, addr, name);
	close(dir);
	if (born && born <= (task->started ?: task->born) + SLACK_NS && (fd < 0 || *base))
		return fd;
	if (fd >= 0)
		close(fd);
	return -ESRCH;
}

uint32_t process_inner_tid(uint32_t pid, uint32_t tid)
{
	char path[64], *line = NULL;
	uint32_t inner = 0;
	size_t size = 0;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%u/task/%u/status", pid, tid);
	file = fopen(path, "re");
	if (!file)
		return 0;
	while (!inner && getline(&line, &size, file) > 0)
		if (!strncmp(line, "NSpid:\t", 7))
			inner = strtoul(strrchr(line, '\t'), NULL, 10);
	free(line);
	fclose(file);
	return inner;
}

static size_t read_direct(struct memory *m, void *to, uint64_t addr, size_t size)
{
	ssize_t got = -1;

	m->budget -= (int64_t)size + MEMORY_READ_COST;
	if (m->budget >= 0 && !m->gone)
		got = pread(m->fd, to, size, (off_t)addr);
	m->gone |= size && !got;
	helper_progress();
	return MAX(got, 0);
}

static size_t read_some(struct memory *m, void *to, uint64_t addr, size_t size)
{
	size_t done = 0;

	if (!m->pages)
		return read_direct(m, to, addr, size);
	while (done < size) {
		size_t offset = (addr + done) % PAGE_BYTES,
		       piece = MIN(PAGE_BYTES - offset, size - done);
		uint64_t start = addr + done - offset;
		uint8_t *page = map_get_ptr(m->pages, start), fresh[PAGE_BYTES];

		if (!page && read_direct(m, fresh, start, sizeof(fresh)) < sizeof(fresh))
			break;
		if (!page)
			page = map_insert(m->pages, start)->ptr = xmemdup(fresh, sizeof(fresh));
		memcpy(to + done, page + offset, piece);
		done += piece;
	}
	return done;
}

bool memory_read(struct memory *m, void *to, uint64_t addr, size_t size)
{
	if (!size || read_some(m, to, addr, size) == size)
		return true;
	memset(to, 0, size);
	m->failed = true;
	return false;
}

uint64_t memory_number(struct memory *m, uint64_t addr, size_t size)
{
	uint64_t value = 0;

	memory_read(m, &value, addr, size);
	return value;
}

char *memory_string(struct memory *m, char *to, size_t size, uint64_t addr)
{
	size_t got = read_some(m, to, addr, size - 1);

	m->failed |= !got;
	to[got] = '\0';
	return to;
}

uint8_t *memory_copy(struct memory *m, uint64_t addr, uint64_t size, size_t limit)
{
	uint8_t *copy = size <= limit && (int64_t)size <= m->budget ? xcalloc(1, size + 1) : NULL;

	if (copy && memory_read(m, copy, addr, size))
		return copy;
	free(copy);
	m->failed = true;
	return NULL;
}

static uint64_t dynamic_pointer(struct memory *m, uint64_t base, int64_t tag)
{
	Elf64_Phdr segment = { 0 };
	Elf64_Ehdr header;
	Elf64_Dyn entry;

	memory_read(m, &header, base, sizeof(header));
	if (header.e_ident[EI_CLASS] != ELFCLASS64)
		return 0;
	for (size_t i = 0; i < MIN(header.e_phnum, MAX_SEGMENTS) && segment.p_type != PT_DYNAMIC;
	     i++)
		memory_read(m, &segment, base + header.e_phoff + i * sizeof(segment),
			    sizeof(segment));
	for (size_t i = 0; i < MAX_DYNAMIC && segment.p_type == PT_DYNAMIC; i++) {
		memory_read(m, &entry, base + segment.p_vaddr + i * sizeof(entry), sizeof(entry));
		/* glibc relocates these, and musl does not. */
		if (entry.d_tag == tag)
			return entry.d_un.d_ptr + (entry.d_un.d_ptr < base ? base : 0);
		if (entry.d_tag == DT_NULL)
			break;
	}
	return 0;
}

/* The symbols whose names hash like this one: the first, and the one after each. 0 ends them. */
static uint32_t next_symbol(struct memory *m, uint64_t table, bool is_gnu, const char *name,
			    uint32_t last)
{
	uint32_t head[4];
	uint64_t buckets, chain;

	memory_read(m, head, table, sizeof(head));
	if (!head[0])
		return 0;
	buckets = table + (is_gnu ? sizeof(head) + 8ULL * head[2] : 8);
	chain = buckets + 4ULL * head[0];
	if (!last)
		return memory_number(m,
				     buckets + (is_gnu ? elf_gnu_hash(name) : elf_hash(name)) %
						       head[0] * 4,
				     4);
	if (!is_gnu)
		return memory_number(m, chain + 4ULL * last, 4);
	return memory_number(m, chain + 4ULL * (last - head[1]), 4) & 1 ? 0 : last + 1;
}

uint64_t memory_symbol(struct memory *m, uint64_t base, const char *name)
{
	uint64_t symbols = dynamic_pointer(m, base, DT_SYMTAB);
	uint64_t strings = dynamic_pointer(m, base, DT_STRTAB);
	uint64_t gnu = dynamic_pointer(m, base, DT_GNU_HASH);
	uint64_t table = gnu ?: dynamic_pointer(m, base, DT_HASH);
	uint32_t index = 0;

	for (int i = 0; i < MAX_CHAIN && (index = next_symbol(m, table, gnu, name, index)); i++) {
		char text[128];
		Elf64_Sym sym;

		memory_read(m, &sym, symbols + index * sizeof(sym), sizeof(sym));
		if (sym.st_shndx != SHN_UNDEF &&
		    !strcmp(memory_string(m, text, sizeof(text), strings + sym.st_name), name))
			return base + sym.st_value;
	}
	return 0;
}
