// SPDX-License-Identifier: GPL-2.0-only
/*
 * inlined FILE <ADDRESSES: for each of the ascending addresses, prints the functions that are
 * inlined there, innermost first, each with the line that calls it.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>

#include "symbols/inlines.h"

static void keep_rights(void)
{
}

int main(int argc, char **argv)
{
	static ARRAY(struct source_point) points;
	static struct debug_info info;
	static struct locator locator;
	static struct elf_file elf;
	const struct debug_places places = { .locator = &locator,
					     .paths = { argv[1], argv[1] },
					     .give_up_rights = keep_rights };

	if (argc != 2 || !elf_file_open(&elf, locate_open(argv[1])) ||
	    !debug_info_read(&info, &elf, true) || !debug_info_open(&info, &places) || !info.dwarf)
		errx(1, "no DWARF");
	for (uint64_t addr; scanf("%" SCNx64, &addr) == 1;)
		*array_push(&points) = (struct source_point){ .addr = addr };
	inlines_search(&info, points.v, points.n);
	for (struct source_point *point = points.v; point < points.v + points.n; point++) {
		struct function functions[NAME_MAX_FUNCTIONS];
		size_t count = inlines_functions(&info, point, functions);

		printf("%" PRIx64, point->addr);
		for (size_t i = 0; i + 1 < count; i++)
			printf(" %s:%u", functions[i].name ?: "?", functions[i + 1].line);
		putchar('\n');
	}
	return 0;
}
