/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Sends the recorder's windows to Pyroscope, or to a server of OTLP. Converting and
 * sending happen on threads of their own, so a server never holds up the caller.
 */
#ifndef SINK_PUSH_H
#define SINK_PUSH_H

#include "profile/view.h"

/* A window's length where neither --push-interval nor --switch-output sets it. */
#define PUSH_DEFAULT_INTERVAL_NS 15000000000ULL
#define PUSH_DEFAULT_SPOOL	 (16 << 20)

struct push_protocol;

/* For index 0, 1, ...; NULL past the last. The first is the default. */
const struct push_protocol *push_protocol_at(size_t index);
const char *push_protocol_name_at(size_t index);

/* Zero is each option's default. The strings stay the caller's until push_close(). */
struct push_options {
	const char *url; /* --push URL */
	const struct push_protocol *protocol; /* --push-protocol NAME */
	const char **labels; /* each --label K=V, as typed */
	size_t nr_labels;
	const char *token_file; /* --push-token-file FILE */
	const char *user; /* --push-user NAME: basic authentication, the token as password */
	const char *tenant; /* --push-tenant ID */
	const char *ca_file; /* --push-ca-file FILE */
	uint64_t spool_bytes; /* --push-spool SIZE */
	struct profile_view view; /* only its by[], from --push-by */
};

struct push;

/*
 * Checks the options, reads the token and loads libcurl; call it before the capture
 * starts. It starts no thread and opens no connection, so the caller may still fork.
 * On failure it prints the error, and returns NULL with the exit status in *status.
 */
struct push *push_open(const struct push_options *opts, int *status);

/*
 * Takes over fd: a memfd or file that holds one window as a whole recording, from
 * offset 0 and ending in a checkpoint. Never waits.
 */
void push_window(struct push *push, int fd);

/*
 * Spends a few seconds at most on what is unsent, and frees push, which may be NULL.
 * Returns 0, or -1 after reporting how much never reached the server.
 */
int push_close(struct push *push);

#endif /* SINK_PUSH_H */
