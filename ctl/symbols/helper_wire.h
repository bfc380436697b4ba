/* SPDX-License-Identifier: GPL-2.0-only */
/* What passes between the pool and its helpers: a header, then its data, on a stream socket. */
#ifndef SYMBOLS_HELPER_WIRE_H
#define SYMBOLS_HELPER_WIRE_H

#include <sys/types.h>

#include "symbols/helper.h"

enum wire_type {
	WIRE_JOB,
	WIRE_READY,
	WIRE_NO_FORK,
	WIRE_PROGRESS,
	WIRE_COMPUTING,
	WIRE_REPLY,
};

struct wire_header {
	uint32_t type;
	uint32_t error; /* of WIRE_NO_FORK */
	uint64_t size;
	uint64_t bytes; /* helper_call's held, or its reply_bytes */
	uint64_t kept_bytes; /* if not 0, the helper now serves one session, and is this large */
	helper_fn run; /* the helper is a fork, so the address holds there */
};

/* As send() and recv(), with a descriptor or -1. *fd is only set if one comes. */
ssize_t wire_send(int socket, const void *data, size_t size, int fd);
ssize_t wire_receive(int socket, void *data, size_t size, int *fd);

/*
 * Forks the process that forks the helpers, one for each socket sent to *control. A helper may
 * live for long, and a late fork of the caller would keep a copy of its whole heap.
 */
pid_t spawner_start(const char *const *debug_dirs, int *control);

/* The pool's end of one helper. */
struct helper_link {
	int socket;

	ARRAY(uint8_t) out;
	size_t sent;

	struct wire_header header;
	uint8_t *data;
	size_t received;
	int fd;
};

/* None of these waits. A link that fails is then found closed by link_receive(). */
void link_send(struct helper_link *link, const struct wire_header *header, const void *data,
	       int fd);
void link_send_more(struct helper_link *link);
/* 1 for a whole message, whose data and fd the caller may take; 0 for none yet; -1 if closed. */
int link_receive(struct helper_link *link);
void link_close(struct helper_link *link);

#endif /* SYMBOLS_HELPER_WIRE_H */
