// SPDX-License-Identifier: GPL-2.0-only
/* board WIDTH SORT [SEARCH] <RECORDING: what top would show, if that were its interval. */
#include <err.h>
#include <unistd.h>

#include "cmd/top/board.h"
#include "recorder/load.h"

int main(int argc, char **argv)
{
	static const struct profile_view view = { .no_wakers = true };
	struct board board = { .by = BOARD_NR_BY };
	struct profile *p = profile_new(&view);
	struct kprof_error error;

	if (argc < 3)
		errx(2, "usage: board WIDTH SORT [SEARCH]");
	while (strcmp(board_sort_names[board.sort], argv[2]) != 0)
		board.sort++;
	board.search = argv[3];
	if (profile_load_window(p, STDIN_FILENO, "the interval", &error) ||
	    profile_finish(p, &error))
		errx(1, "%s", error.text);
	board_load(&board, p);
	board_print(&board, stdout, atoi(argv[1]), SIZE_MAX);
	board_load(&board, NULL);
	profile_free(p);
	return 0;
}
