/* SPDX-License-Identifier: GPL-2.0-only */
/* CAPTURE options, and starting the capture that they describe. */
#ifndef CAPTURE_CAPTURE_H
#define CAPTURE_CAPTURE_H

#include "capture/restarts.h"

/* All zeros is the defaults, with no target. */
struct capture {
	struct targets targets;
	struct kprof_start_options settings;
	struct kprof_event events[KPROF_MAX_EVENTS];
	size_t nr_events;
	bool no_events;
	unsigned int auto_events; /* a bit for each that was given as "auto" */
	uint64_t freq, count;

	char name[KPROF_NAME_SIZE]; /* if empty, capture_start() makes a private capture */
	struct kprof_control *control;
	struct top_cgroups *top;
	struct restarts *restarts;
};

/* These fill in a struct capture: the CAPTURE options, and --name. */
extern const struct option_row capture_options[], capture_abbreviations[], capture_name_options[];
option_setter capture_set_name;

/* The groups of a command that starts a capture. */
/* clang-format off */
#define CAPTURE_GROUPS(capture) OPTION_GROUPS(				\
	{ target_options, &(capture)->targets, .title = TARGETS_TITLE },	\
	{ target_start_options, .to = &(capture)->targets },		\
	{ capture_options, (capture), .title = "Capture" },		\
	{ capture_abbreviations, (capture), .hidden = true })
/* clang-format on */

/* " --name NAME", or "" for the default: for a command in a message. */
const char *capture_name_flag(const struct capture *capture);
/* Call it after the last option. Options that conflict are a usage error. */
void capture_check(struct capture *capture);

/* An error text if this process is in a namespace that the module refuses, or NULL. */
const char *capture_namespace_fault(void);

/* The rest return 0, or -1 after printing an error. */

/* Opens the netlink socket, which loads the module. The others call it when they need to. */
int capture_connect(struct capture *capture);
/* Resolves the targets and starts. reader is unbound, or NULL. Starts no thread. */
int capture_start(struct capture *capture, struct kprof_reader *reader);
/* Keeps --top-cgroups and targets that restart up to date, on threads, until the stop. */
int capture_follow(struct capture *capture, restart_listener listener, void *ctx);
/* The listener is not called after this. capture_stop() and capture_free() do it too. */
void capture_unfollow(struct capture *capture);
/* A capture that has gone already is no error. */
int capture_stop(struct capture *capture, bool discard);

/* A copy of a kprof_status. */
struct capture_status {
	struct kprof_header header;
	struct kprof_stats stats;
	uint64_t now, stopped_at;
	uint32_t nr_targets, reader_pid;
};

/* A kprof_status_fn that fills one in. */
void capture_copy_status(void *copy, const struct kprof_status *status);
/* Prints nothing, and needs a connected capture. */
int capture_status(struct capture *capture, struct capture_status *status, struct kprof_error *err);

/* "cpu-clock at 99 Hz"; and all of a capture's, with "off-CPU". The caller frees them. */
char *capture_describe_event(const struct kprof_event *event);
char *capture_describe_events(const struct kprof_header *header);

/* Leaves the module's capture as it is. */
void capture_free(struct capture *capture);

#endif /* CAPTURE_CAPTURE_H */
