// SPDX-License-Identifier: GPL-2.0-only
/*
 * moved part|all MS [LIBRARY]
 *
 * Puts a copy of its text, in anonymous memory, in place of the file's pages, as the libraries
 * for huge pages do. It then works there. With LIBRARY, which is this file again, that does so.
 */
#include <dlfcn.h>
#include <err.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096
#define HOT  __attribute__((noipa, section("moved_text")))

static volatile long counter;

static HOT __attribute__((aligned(PAGE))) void moved_leaf(void)
{
	for (int i = 0; i < 200000; i++)
		counter++;
}

static HOT void moved_loop(long ms)
{
	for (clock_t end = clock() + ms * (CLOCKS_PER_SEC / 1000); clock() < end;)
		moved_leaf();
}

static int find_text(struct dl_phdr_info *info, size_t size, void *ctx)
{
	char **range = ctx;

	for (size_t i = 0; i < info->dlpi_phnum; i++) {
		const Elf64_Phdr *p = &info->dlpi_phdr[i];
		char *start = (char *)info->dlpi_addr + p->p_vaddr;

		if (p->p_type == PT_LOAD && start <= range[0] && range[0] < start + p->p_memsz) {
			range[0] = start;
			range[1] = start + p->p_memsz;
			return 1;
		}
	}
	return 0;
}

void move_and_work(const char *how_much, long ms)
{
	char *range[2] = { (char *)moved_leaf, (char *)moved_loop + 256 }, *copy;
	size_t mask = getpagesize() - 1, size;

	if (!strcmp(how_much, "all"))
		dl_iterate_phdr(find_text, range);
	range[0] -= (size_t)range[0] & mask;
	size = (range[1] - range[0] + mask) & ~mask;
	copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(copy, range[0], size);
	__builtin___clear_cache(copy, copy + size);
	if (mprotect(copy, size, PROT_READ | PROT_EXEC) ||
	    mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, range[0]) == MAP_FAILED)
		err(1, "cannot move the text");
	moved_loop(ms);
}

int main(int argc, char **argv)
{
	void (*work)(const char *how_much, long ms) = move_and_work;

	if (argc > 3)
		work = dlsym(dlopen(argv[3], RTLD_NOW), "move_and_work");
	if (argc < 3 || !work)
		errx(2, "usage: moved part|all MS [LIBRARY]");
	work(argv[1], atol(argv[2]));
	return 0;
}
