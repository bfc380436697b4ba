// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "util/log.h"
#include "util/text.h"

#define LINE_SIZE	2048
#define PROGRESS_PERIOD (100 * NSEC_PER_MSEC)

static char help_hint[64] = " (see profctl --help)";

/* Under the lock of stderr. */
static bool progress_visible;
static uint64_t progress_due;

void progress_clear(void)
{
	flockfile(stderr);
	if (progress_visible)
		fputs("\r\033[K", stderr);
	progress_visible = false;
	funlockfile(stderr);
}

void progress_show(const char *format, ...)
{
	char text[LINE_SIZE], safe[LINE_SIZE];
	uint64_t now = now_ns();
	struct winsize window;
	va_list args;

	flockfile(stderr);
	if (now < progress_due)
		goto out;
	progress_due = now + PROGRESS_PERIOD;
	if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window))
		goto out;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	/* A line that wraps cannot be redrawn. */
	text_safe(safe, MIN(window.ws_col ?: 80U, sizeof(safe)), text);
	fprintf(stderr, "\r%s\033[K", safe);
	progress_visible = true;
out:
	funlockfile(stderr);
}

static void say(const char *prefix, const char *format, va_list args, const char *suffix)
{
	char text[LINE_SIZE], safe[LINE_SIZE];
	int saved = errno;

	vsnprintf(text, sizeof(text), format, args);
	flockfile(stderr);
	progress_clear();
	fprintf(stderr, "%s%s%s\n", prefix, text_safe(safe, sizeof(safe), text), suffix);
	funlockfile(stderr);
	errno = saved;
}

#define SAY(prefix, format, suffix)                \
	do {                                       \
		va_list args;                      \
		va_start(args, format);            \
		say(prefix, format, args, suffix); \
		va_end(args);                      \
	} while (0)

int log_error(const char *format, ...)
{
	SAY("profctl: ", format, "");
	return -1;
}

void log_warning(const char *format, ...)
{
	SAY("profctl: warning: ", format, "");
}

void log_info(const char *format, ...)
{
	SAY("", format, "");
}

void die(const char *format, ...)
{
	SAY("profctl: ", format, "");
	exit(EXIT_FAILURE);
}

void die_usage(const char *format, ...)
{
	SAY("profctl: ", format, help_hint);
	exit(EXIT_USAGE);
}

void log_set_command(const char *name)
{
	snprintf(help_hint, sizeof(help_hint), " (see profctl %s --help)", name);
}
