/* SPDX-License-Identifier: GPL-2.0-only */
/* Running profctl, which is $PROFCTL or found in $PATH, and reading its reports. */
#ifndef SELFTESTS_PROFCTL_H
#define SELFTESTS_PROFCTL_H

#include <jansson.h>

#include "base.h"

struct command {
	pid_t pid;
	int status; /* as from reap() */
	char *out, *err; /* once it has ended */
	int out_fd, err_fd;
};

#define ARGS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* @prepare, unless NULL, is called in the child. A first word of "profctl" honours $PROFCTL. */
struct command *command_start(const char *const *argv, void (*prepare)(void));
struct command *command_wait(struct command *cmd);
/* Dies unless the command ends with status 0. Returns its standard output. */
char *command_output(struct command *cmd);

#define profctl_start(...) command_start(ARGS("profctl", __VA_ARGS__), NULL)
#define profctl_try(...)   command_wait(profctl_start(__VA_ARGS__))
#define profctl(...)	   command_output(profctl_start(__VA_ARGS__))

/* Starts "profctl record", and returns once sampling is live. */
#define record_start(...) record_await(profctl_start("record", __VA_ARGS__))
struct command *record_await(struct command *cmd);
void record_stop(struct command *cmd);

/* The sum, in nanoseconds, of the folded stacks that match an extended regular expression. */
int64_t folded_ns(const char *folded, const char *regex);
/* Starts such an expression, for a stack that has no mark in place of its root. */
#define FROM_THE_ROOT	   "^[^;]*;(\\[libc|[^[])"
#define report_folded(...) profctl("report", "--format", "folded", __VA_ARGS__)

json_t *parse_json(const char *text);
#define report_json(...) parse_json(profctl("report", "--format", "json", __VA_ARGS__))
/* Dies unless the member is an integer. */
int64_t json_number(const json_t *object, const char *key);
/* The sum of a member over the report's entries for @tid, or with -1 over all. */
int64_t json_thread_sum(const json_t *report, pid_t tid, const char *key);

#endif
