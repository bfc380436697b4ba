/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Standard error: messages and the progress line, from any thread. A message is one
 * line, given without its newline and made safe for a terminal. %m works.
 */
#ifndef UTIL_LOG_H
#define UTIL_LOG_H

#include "util/util.h"

#define EXIT_USAGE 2

/* "profctl: TEXT". Returns -1. */
__printf(1, 2) int log_error(const char *format, ...);
/* "profctl: warning: TEXT" */
__printf(1, 2) void log_warning(const char *format, ...);
/* "TEXT" */
__printf(1, 2) void log_info(const char *format, ...);

/* An error, then exit status 1. */
__noreturn __printf(1, 2) void die(const char *format, ...);
/* An error that points to the subcommand's --help, then exit status 2. */
__noreturn __printf(1, 2) void die_usage(const char *format, ...);
/* The subcommand that die_usage() names. */
void log_set_command(const char *name);

/* Redraws the progress line: only on a terminal, and ten times a second at most. */
__printf(1, 2) void progress_show(const char *format, ...);
/* Erases it. Messages do that by themselves. */
void progress_clear(void);

#endif /* UTIL_LOG_H */
