// SPDX-License-Identifier: GPL-2.0-only
/* The board's rows as text, in as many columns as fit. */
#include "cmd/top/board.h"
#include "cmd/top/labels.h"
#include "util/text.h"

/* Columns are left out until the cgroup has this much room. */
#define CGROUP_WIDTH 23

/* The first are those of enum board_sort. */
enum column {
	THROTTLED = BOARD_NR_SORTS,
	THREADS,
	WAITS_FOR,
	PID,
	TID,
	THREAD,
	PROCESS,
	NR_COLUMNS
};

#define OF_CGROUPS (1 << BOARD_CGROUPS)
#define OF_THREADS (1 << BOARD_THREADS)

static const struct {
	const char *title;
	int width; /* negative for text that is aligned on the left */
	unsigned int lists;
} columns[NR_COLUMNS] = {
	[BOARD_RUNNING] = { "RUNNING", BOARD_COLUMN - 1, OF_CGROUPS | OF_THREADS },
	[BOARD_RUNNABLE] = { "RUNNABLE", BOARD_COLUMN - 1, OF_CGROUPS | OF_THREADS },
	[BOARD_BLOCKED] = { "BLOCKED", BOARD_COLUMN - 1, OF_CGROUPS | OF_THREADS },
	[BOARD_IO] = { "IO", BOARD_COLUMN - 1, OF_CGROUPS | OF_THREADS },
	[THROTTLED] = { "THROTTLED", 9, OF_CGROUPS },
	[THREADS] = { "THREADS", 7, OF_CGROUPS },
	[WAITS_FOR] = { "WAITS FOR", -13, OF_CGROUPS | OF_THREADS },
	[PID] = { "PID", 7, OF_THREADS },
	[TID] = { "TID", 7, OF_THREADS },
	[THREAD] = { "THREAD", -15, OF_THREADS },
	[PROCESS] = { "PROCESS", -15, OF_THREADS },
};

static size_t width_of(unsigned int shown)
{
	size_t width = 1;

	for (unsigned int column = 0; column < NR_COLUMNS; column++)
		width += shown & 1U << column ? 1 + abs(columns[column].width) : 0;
	return width;
}

void board_fit(struct board *board, size_t width)
{
	static const unsigned int least_needed[] = { PID, PROCESS, THREADS, BOARD_IO };

	board->columns = 0;
	for (unsigned int column = 0; column < NR_COLUMNS; column++)
		if (columns[column].lists & 1 << board->by)
			board->columns |= 1U << column;
	for (size_t i = 0; i < ARRAY_SIZE(least_needed); i++)
		if (width < width_of(board->columns) + CGROUP_WIDTH &&
		    least_needed[i] != board->sort)
			board->columns &= ~(1U << least_needed[i]);
	labels_free(board->labels);
	board->labels = labels_make(board->profile, width - MIN(width, width_of(board->columns)));
}

static char *share_text(const struct board *board, uint64_t ns)
{
	double share = board_percent(board, ns);

	return xasprintf("%.*f%%", share < 99999, share);
}

/* An idle thread still runs a little, and waits a little for a CPU as it wakes. */
static char *cause_text(const struct board *board, const struct board_row *row)
{
	const struct board_waits *waits = row->waits;
	unsigned int cause = board_main_cause(waits->ns);
	double share = board_percent(board, waits->ns[cause]);

	if (share >= 1)
		return xasprintf("%s %.0f%%", profile_cause_name(cause), share);
	return xstrdup(waits->idle_ns && board_percent(board, row->ns[BOARD_RUNNING]) < 10 ?
			       "idle" :
			       "-");
}

static char *cell(const struct board *board, const struct board_row *row, unsigned int column)
{
	switch (column) {
	case THROTTLED:
		return share_text(board, row->cgroup->throttled_ns);
	case THREADS:
		return xasprintf("%u", row->cgroup->nr_threads);
	case WAITS_FOR:
		return cause_text(board, row);
	case PID:
	case TID:
		return xasprintf("%u", column == PID ? row->thread->pid : row->thread->tid);
	case THREAD:
	case PROCESS:
		return xstrdup(column == THREAD ? row->thread->comm : row->thread->process);
	default:
		return share_text(board, row->ns[column]);
	}
}

char *board_row_text(const struct board *board, const struct board_row *row)
{
	char *line = NULL;

	for (unsigned int column = 0; column < NR_COLUMNS; column++) {
		char *text;

		if (!(board->columns & 1U << column))
			continue;
		text = row ? cell(board, row, column) : xstrdup(columns[column].title);
		text_append(&line, " %*s", columns[column].width, text);
		free(text);
	}
	text_append(&line, " %s",
		    row ? board->labels[row->cgroup - board->profile->cgroups] : "CGROUP");
	return line;
}

static void print_line(FILE *out, char *text)
{
	fprintf(out, "%s\n", text);
	free(text);
}

static void print_rest(FILE *out, size_t count, size_t limit)
{
	if (count > limit)
		fprintf(out, "  and %zu more\n", count - limit);
}

void board_print(struct board *board, FILE *out, size_t width, size_t limit)
{
	const struct profile *p = board->profile;
	enum board_by wanted = board->by;

	print_line(out, board_summary(board));
	print_line(out, board_causes(board));
	for (size_t i = 0; i < p->nr_notes; i++)
		fprintf(out, "%s: %s\n", p->notes[i].warning ? "warning" : "note",
			p->notes[i].text);

	for (board->by = 0; board->by < BOARD_NR_BY; board->by++) {
		if (wanted != BOARD_NR_BY && wanted != board->by)
			continue;
		board_find_rows(board);
		board_fit(board, width);
		fputc('\n', out);
		print_line(out, board_row_text(board, NULL));
		for (size_t i = 0; i < MIN(board->rows.n, limit); i++)
			print_line(out, board_row_text(board, &board->rows.v[i]));
		print_rest(out, board->rows.n, limit);
	}
	board->by = wanted;

	board_find_stacks(board, NULL);
	fputs("\n    SHARE CAUSE    PROCESS         STACK, LEAF FIRST\n", out);
	for (size_t i = 0; i < MIN(board->stacks.n, limit); i++)
		fprintf(out, "%s\n", board->stacks.v[i].text);
	print_rest(out, board->stacks.n, limit);
}
