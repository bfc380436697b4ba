// SPDX-License-Identifier: GPL-2.0-only
#include "cmd/top/screen.h"
#include "cmd/top/labels.h"
#include "util/log.h"
#include "util/text.h"

#ifdef HAVE_CURSES
#include <curses.h>
#include <locale.h>
#include <sys/mman.h>
#include <unistd.h>
#include <wchar.h>

#define BAR_WIDTH     12
#define BAR_FROM_COLS 100
#define PAN_COLS      16
#define MAX_WARNINGS  2
#define ESCAPE	      27
#define DELETE	      127
#define HEADER_LINES  3

static struct {
	SCREEN *terminal;
	const char *title;
	struct profile *profile;
	struct board board;
	bool paused;
	int real_stderr;

	/* The first row is selected until the user moves; then the selection follows that row. */
	size_t selected;
	char *cgroup;
	uint32_t tid;

	char search[256];
	bool typing; /* keys go to the search */
	char *within;
	size_t first_row, page_rows;
	int pan;
} screen;

/* Writes at the cursor, skipping the text's first pan columns, and cuts it at the right edge. */
static void put_panned(const char *text, int pan)
{
	int room = COLS - getcurx(stdscr);

	for (int length; *text; text += length) {
		wchar_t wide;
		int width;

		length = mbtowc(&wide, text, MB_CUR_MAX);
		width = length > 0 ? wcwidth(wide) : -1;
		if (pan > 0) {
			pan -= abs(width);
		} else {
			room -= abs(width);
			if (room < 0)
				return;
			addnstr(width < 0 ? "?" : text, width < 0 ? 1 : length);
		}
		length = MAX(length, 1);
	}
}

static void put_line(int y, int x, attr_t attributes, const char *text)
{
	if (y >= LINES || x >= COLS)
		return;
	attrset(attributes);
	mvhline(y, x, ' ' | attributes, COLS - x);
	put_panned(text, 0);
	attrset(A_NORMAL);
}

static void put_and_free(int y, int x, attr_t attributes, char *text)
{
	put_line(y, x, attributes, text);
	free(text);
}

/* A colour pair's number is 1 + that of its enum board_sort. */
static attr_t colour_of(unsigned int state)
{
	return COLOR_PAIR(1 + MIN(state, BOARD_BLOCKED));
}

static void put_bar(int y, const struct board_row *row)
{
	static const char marks[] = { '#', '+', '.' };
	uint64_t wall = row->ns[BOARD_RUNNING] + row->ns[BOARD_RUNNABLE] + row->ns[BOARD_BLOCKED];
	uint64_t sum = 0;
	int x = 0;

	for (enum board_sort sort = BOARD_RUNNING; wall && sort <= BOARD_BLOCKED; sort++)
		for (sum += row->ns[sort]; x + 0.5 < (double)sum * BAR_WIDTH / wall; x++)
			mvaddch(y, x, marks[sort] | colour_of(sort));
}

static void draw_rows(int y)
{
	struct board *board = &screen.board;
	int x = getmaxx(stdscr) >= BAR_FROM_COLS ? BAR_WIDTH + 1 : 0;

	board_fit(board, COLS - x);
	put_line(y, 0, A_REVERSE, "");
	put_and_free(y, x, A_REVERSE, board_row_text(board, NULL));
	mvchgat(y, x + board->sort * BOARD_COLUMN + 1, BOARD_COLUMN - 1, A_BOLD | A_UNDERLINE, 0,
		NULL);

	screen.first_row = MIN(screen.first_row, screen.selected);
	if (screen.selected >= screen.first_row + screen.page_rows)
		screen.first_row = screen.selected - screen.page_rows + 1;
	for (size_t i = screen.first_row;
	     i < MIN(board->rows.n, screen.first_row + screen.page_rows); i++) {
		put_and_free(++y, x, i == screen.selected ? A_REVERSE : A_NORMAL,
			     board_row_text(board, &board->rows.v[i]));
		if (x)
			put_bar(y, &board->rows.v[i]);
	}
}

static void draw_stacks(int y, int end)
{
	const struct board *board = &screen.board;
	const struct board_row *row = &board->rows.v[screen.selected];
	char **paths = labels_make(board->profile, MAX(COLS - (int)strlen("Stacks of "), 0));

	put_and_free(y, 0, A_REVERSE,
		     row->thread ?
			     xasprintf("Stacks of %s %u", row->thread->comm, row->thread->tid) :
			     xasprintf("Stacks of %s",
				       paths[row->cgroup - board->profile->cgroups]));
	labels_free(paths);
	for (size_t i = 0; i < board->stacks.n && ++y < end; i++) {
		const struct board_stack *stack = &board->stacks.v[i];

		mvaddnstr(y, 0, stack->text, MIN(BOARD_COLUMN + 1, COLS));
		if (getmaxx(stdscr) > BOARD_COLUMN + 1)
			put_panned(stack->text + BOARD_COLUMN + 1, screen.pan);
		mvchgat(y, 0, BOARD_COLUMN, A_NORMAL, PAIR_NUMBER(colour_of(stack->state)), NULL);
	}
}

static void draw_board(int end)
{
	const struct profile *p = screen.profile;
	int warnings = 0;

	put_and_free(1, 0, A_NORMAL, board_summary(&screen.board));
	put_and_free(2, 0, A_NORMAL, board_causes(&screen.board));
	/* The panes keep their places while warnings come and go. */
	screen.page_rows = MAX(1, (end - HEADER_LINES - 2) / 2);
	for (size_t i = 0; i < p->nr_notes && warnings < MAX_WARNINGS; i++)
		if (p->notes[i].warning)
			put_line(end - ++warnings, 0, colour_of(KPROF_STATE_RUNNABLE) | A_BOLD,
				 p->notes[i].text);
	draw_rows(HEADER_LINES);
	if (screen.board.rows.n)
		draw_stacks(HEADER_LINES + 1 + screen.page_rows, end - warnings);
	else if (*screen.search)
		put_line(HEADER_LINES + 1, 0, A_NORMAL, "Nothing matches the search.");
}

static void draw_keys(int y)
{
	char *search = text_safe_dup(screen.search);

	if (screen.typing)
		put_and_free(y, 0, A_BOLD,
			     xasprintf("/%s_  Enter keeps it, Esc clears it", search));
	else if (*search)
		put_and_free(y, 0, A_BOLD,
			     xasprintf("Only what has '%s'.  Esc clears it  q quit", search));
	else
		put_line(
			y, 0, A_DIM,
			"q quit  Tab cgroups/threads  Enter open  / search  s sort  k kernel  Space pause");
	free(search);
}

static void draw(void)
{
	erase();
	put_and_free(0, 0, A_BOLD,
		     xasprintf("profctl top%s: %s%s%s", screen.paused ? " [paused]" : "",
			       screen.title, screen.within ? ", threads in " : "",
			       screen.within ?: ""));
	if (screen.profile)
		draw_board(LINES - 1);
	else
		put_line(1, 0, A_NORMAL, "Waiting for the first interval...");
	draw_keys(LINES - 1);
	refresh();
}

static bool is_selected(const struct board_row *row)
{
	return screen.cgroup && !strcmp(screen.cgroup, row->cgroup->path) &&
	       (!row->thread || row->thread->tid == screen.tid);
}

static void update(void)
{
	struct board *board = &screen.board;

	board->within = screen.within;
	if (screen.profile) {
		board_find_rows(board);
		screen.selected = 0;
		for (size_t i = 0; i < board->rows.n; i++)
			if (is_selected(&board->rows.v[i]))
				screen.selected = i;
		if (board->rows.n)
			board_find_stacks(board, &board->rows.v[screen.selected]);
	}
	draw();
}

static void select_row(long index)
{
	const struct board_row *row;

	if (!screen.board.rows.n)
		return;
	screen.selected = MAX(0, MIN(index, (long)screen.board.rows.n - 1));
	row = &screen.board.rows.v[screen.selected];
	free(screen.cgroup);
	screen.cgroup = xstrdup(row->cgroup->path);
	screen.tid = row->thread ? row->thread->tid : 0;
}

static void list(enum board_by by, const char *within)
{
	free(screen.within);
	screen.within = within ? xstrdup(within) : NULL;
	screen.board.by = by;
	screen.board.rows.n = 0;
}

/* Returns whether the key was for the search. */
static bool edit_search(int key)
{
	size_t length = strlen(screen.search);

	if (key == ESCAPE && (screen.typing || length)) {
		*screen.search = '\0';
		screen.typing = false;
	} else if (!screen.typing) {
		screen.typing = key == '/';
		return screen.typing;
	} else if (key == '\n' || key == KEY_ENTER) {
		screen.typing = false;
	} else if (key == KEY_BACKSPACE || key == DELETE || key == '\b') {
		while (length && (screen.search[--length] & 0xc0) == 0x80)
			;
		screen.search[length] = '\0';
	} else if (key >= ' ' && key < KEY_MIN) {
		snprintf(screen.search + length, sizeof(screen.search) - length, "%c", key);
	} else {
		return false;
	}
	return true;
}

static void on_key(int key)
{
	struct board *board = &screen.board;
	long at = screen.selected;

	switch (key) {
	case KEY_UP:
	case KEY_DOWN:
		select_row(at + (key == KEY_UP ? -1 : 1));
		break;
	case KEY_PPAGE:
	case KEY_NPAGE:
		select_row(at + (key == KEY_PPAGE ? -1 : 1) * (long)screen.page_rows);
		break;
	case KEY_HOME:
	case KEY_END:
		select_row(key == KEY_HOME ? 0 : board->rows.n);
		break;
	case KEY_LEFT:
	case KEY_RIGHT:
		screen.pan = MAX(0, screen.pan + (key == KEY_LEFT ? -PAN_COLS : PAN_COLS));
		break;
	case '\t':
		list(board->by == BOARD_CGROUPS ? BOARD_THREADS : BOARD_CGROUPS, NULL);
		break;
	case '\n':
	case KEY_ENTER:
		if (board->by == BOARD_CGROUPS && board->rows.n) {
			select_row(at);
			list(BOARD_THREADS, screen.cgroup);
		}
		break;
	case ESCAPE:
	case KEY_BACKSPACE:
		list(BOARD_CGROUPS, NULL);
		break;
	case 's':
		board->sort = (board->sort + 1) % BOARD_NR_SORTS;
		break;
	case 'k':
		board->kernel = !board->kernel;
		break;
	case ' ':
		screen.paused = !screen.paused;
		break;
	}
}

bool screen_read_keys(void)
{
	for (int key; (key = getch()) != ERR;) {
		if (!screen.typing && (key == 'q' || key == 'Q'))
			return false;
		if (!edit_search(key))
			on_key(key);
		update();
	}
	return true;
}

void screen_show(struct profile *p)
{
	if (screen.paused && screen.profile) {
		profile_free(p);
		return;
	}
	board_load(&screen.board, p);
	profile_free(screen.profile);
	screen.profile = p;
	update();
}

/* Buffer messages until the screen closes: they would garble it, and be erased with it. */
static void hold_stderr(void)
{
	int held = memfd_create("stderr", MFD_CLOEXEC);

	screen.real_stderr = held < 0 ? -1 : dup(STDERR_FILENO);
	if (screen.real_stderr >= 0)
		dup2(held, STDERR_FILENO);
	if (held >= 0)
		close(held);
}

static void release_stderr(void)
{
	char text[BUFSIZ];
	ssize_t size;

	if (screen.real_stderr < 0)
		return;
	for (off_t at = 0; (size = pread(STDERR_FILENO, text, sizeof(text), at)) > 0; at += size)
		if (write(screen.real_stderr, text, size) != size)
			break;
	dup2(screen.real_stderr, STDERR_FILENO);
	close(screen.real_stderr);
}

int screen_open(const char *title, const struct board *options)
{
	static const short colours[] = { COLOR_YELLOW, COLOR_RED, COLOR_CYAN };

	setlocale(LC_CTYPE, "");
	screen.terminal = newterm(NULL, stdout, stdin);
	if (!screen.terminal)
		return log_error("TERM=%s is not a known terminal: set TERM, or use --batch",
				 getenv("TERM") ?: "");
	screen.title = title;
	snprintf(screen.search, sizeof(screen.search), "%s", options->search ?: "");
	screen.board = *options;
	screen.board.by = options->by == BOARD_THREADS ? BOARD_THREADS : BOARD_CGROUPS;
	screen.board.search = screen.search;
	hold_stderr();
	/* Restores the terminal if anything calls die(). */
	atexit(screen_close);

	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(100);
	if (start_color() == OK && use_default_colors() == OK)
		for (size_t i = 0; i < ARRAY_SIZE(colours); i++)
			init_pair(1 + i, colours[i], -1);
	draw();
	return 0;
}

void screen_close(void)
{
	if (!screen.terminal)
		return;
	endwin();
	delscreen(screen.terminal);
	release_stderr();
	board_load(&screen.board, NULL);
	profile_free(screen.profile);
	free(screen.cgroup);
	free(screen.within);
	memset(&screen, 0, sizeof(screen));
}

#else /* HAVE_CURSES */

int screen_open(const char *title, const struct board *options)
{
	return log_error("this profctl was built without ncurses: use --batch");
}

void screen_close(void)
{
}

void screen_show(struct profile *p)
{
	profile_free(p);
}

bool screen_read_keys(void)
{
	return false;
}

#endif /* HAVE_CURSES */
