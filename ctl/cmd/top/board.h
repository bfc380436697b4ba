/* SPDX-License-Identifier: GPL-2.0-only */
/* What top shows of one interval, as lines of text, for the screen and for --batch alike. */
#ifndef CMD_TOP_BOARD_H
#define CMD_TOP_BOARD_H

#include "profile/profile.h"
#include "util/array.h"

enum board_by {
	BOARD_CGROUPS,
	BOARD_THREADS,
	BOARD_NR_BY
};
enum board_sort {
	BOARD_RUNNING,
	BOARD_RUNNABLE,
	BOARD_BLOCKED,
	BOARD_IO,
	BOARD_NR_SORTS
};

/* A row opens with a column of this width for each enum board_sort. */
#define BOARD_COLUMN 9

/* Ends in NULL. */
extern const char *const board_sort_names[BOARD_NR_SORTS + 1];

struct board_row {
	const struct profile_cgroup *cgroup;
	const struct profile_thread *thread; /* NULL in a row of a cgroup */
	uint64_t ns[BOARD_NR_SORTS];
};

struct board_stack {
	char *text;
	uint64_t weight;
	unsigned int state;
	bool sorted_by; /* its state is that of the sort column */
};

/* The caller sets the fields up to the arrays, which start as zeros. */
struct board {
	const struct profile *profile;
	enum board_by by;
	enum board_sort sort;
	const char *within; /* lists only the threads of this cgroup; may be NULL */
	bool kernel; /* stacks keep all their kernel frames */

	ARRAY(struct board_row) rows;
	ARRAY(struct board_stack) stacks;
};

void board_find_rows(struct board *board);
/* Finds one row's stacks, or all threads' for NULL. Those that match the sort column come first. */
void board_find_stacks(struct board *board, const struct board_row *row);
/* Frees the arrays, and leaves the board ready for reuse. */
void board_clear(struct board *board);

const char *board_heading(const struct board *board);
/* The caller frees these. */
char *board_summary(const struct profile *p);
char *board_row_text(const struct board *board, const struct board_row *row);

#endif /* CMD_TOP_BOARD_H */
