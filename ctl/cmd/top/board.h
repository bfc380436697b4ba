/* SPDX-License-Identifier: GPL-2.0-only */
/* What top shows of one interval, as lines of text, for the screen and for --batch alike. */
#ifndef CMD_TOP_BOARD_H
#define CMD_TOP_BOARD_H

#include <stdio.h>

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

/* The off-CPU time of a thread or a cgroup, from its recorded waits. */
struct board_waits {
	uint64_t ns[PROFILE_NR_CAUSES]; /* in the middle of work */
	uint64_t blocked_ns; /* the part of those that was not runnable */
	uint64_t idle_ns; /* waiting for work */
};

struct board_row {
	const struct profile_cgroup *cgroup;
	const struct profile_thread *thread; /* NULL in a row of a cgroup */
	const struct board_waits *waits;
	uint64_t ns[BOARD_NR_SORTS];
};

struct board_stack {
	char *text;
	uint64_t weight;
	unsigned int state;
	bool sorted_by; /* its state is that of the sort column */
	bool idle;
};

/* The caller sets the fields up to kernel. The rest start as zeros. */
struct board {
	enum board_by by;
	enum board_sort sort;
	const char *within; /* lists only the threads of this cgroup; may be NULL */
	const char *search; /* lists only what has this text; may be NULL */
	bool kernel; /* stacks keep all their kernel frames */

	const struct profile *profile;
	bool *idle; /* for each of the profile's rows */
	struct board_waits *thread_waits, *cgroup_waits, all_waits;

	ARRAY(struct board_row) rows;
	ARRAY(struct board_stack) stacks;
	unsigned int columns; /* a bit for each that is shown */
	char **labels; /* for each cgroup */
};

/* Lets go of the last profile, and takes this one, which may be NULL. Both stay the caller's. */
void board_load(struct board *board, const struct profile *p);
void board_find_rows(struct board *board);
/* Finds one row's stacks, or all threads' for NULL. Those that match the sort column come first. */
void board_find_stacks(struct board *board, const struct board_row *row);

/* 100% is one thread, all the time. */
double board_percent(const struct board *board, uint64_t ns);
unsigned int board_main_cause(const uint64_t ns[PROFILE_NR_CAUSES]);

/* The caller frees these lines. */
char *board_summary(const struct board *board);
char *board_causes(const struct board *board);

/* Chooses the columns, and shortens the cgroups' paths. It comes before board_row_text(). */
void board_fit(struct board *board, size_t width);
/* For NULL, the heading. The caller frees it. */
char *board_row_text(const struct board *board, const struct board_row *row);
/* All that --batch shows. With by set to BOARD_NR_BY, that is both lists. */
void board_print(struct board *board, FILE *out, size_t width, size_t limit);

#endif /* CMD_TOP_BOARD_H */
