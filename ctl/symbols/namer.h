/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Slow naming: debug files, DWARF, MiniDebugInfo and debuginfod. Each file is parsed by a helper
 * of its own, so one that crashes, hangs or bloats a library costs only its names. That helper
 * stays for a while, and answers later jobs of the same session from what it has parsed.
 */
#ifndef SYMBOLS_NAMER_H
#define SYMBOLS_NAMER_H

#include "symbols/helper.h"
#include "symbols/locate.h"

/* The most of a target's symbols and DWARF that a helper copies in order to close the file. */
#define NAMER_MAX_COPY (256 << 20)

struct name_query {
	uint64_t addr;
	uint64_t offset;
	uint64_t function_start; /* as an address, where the unwind table tells; else addr */
	uint32_t frame; /* for the caller */
};

struct name_queries {
	struct name_query *v;
	size_t n, cap;
};

struct name_job {
	const struct wanted_file *wanted;
	const struct binary *binary; /* with a build ID at least */
	int copy; /* a memfd with the binary's own debug information, or -1 */
	uint64_t session; /* from namer_new_session() */
	bool from_server;
	bool lines; /* also from DWARF that is costly to decompress */
	bool live; /* the target's files must not stay mapped */
};

enum name_outcome {
	NAMES_FOUND,
	NAMES_SYMBOLS_ONLY, /* there is no debug file, but the binary has more symbols */
	NAMES_TOO_LARGE, /* to copy, so only the symbols were read */
	NAMES_UNREADABLE, /* the DWARF is damaged, so only the symbols were read */
	NAMES_NONE,
	NAMES_TIMED_OUT,
	NAMES_CRASHED,
};

uint64_t namer_new_session(void);
/* Sorts the queries. */
struct helper_job *namer_submit(struct helpers *pool, const struct name_job *job,
				struct name_queries *queries);
enum name_outcome namer_outcome(const struct helper_result *result);
/* The name of a file with part of the DWARF that an answer needed and did not find, or NULL. */
const char *namer_lacks(const struct helper_result *result);
/* Whether the file had to be parsed for this job. */
bool namer_parsed_anew(const struct helper_result *result);
/* Walks the answers: *at starts as 0. The NAME's frame is an index into the queries. */
struct kprof_name *namer_next(const struct helper_result *result, size_t nr_queries, size_t *at);

/* Whether DEBUGINFOD_URLS is set. */
bool namer_has_server(void);
/* After a time-out, nothing in this process asks the servers for five minutes. */
void namer_rest_server(void);
bool namer_server_is_resting(void);

/* Between namer.c and namer_child.c. */
struct name_request {
	struct wanted_file wanted;
	struct build_id build_id;
	char debug_link[NAME_MAX + 1];
	uint32_t debug_link_crc;
	bool was_loaded, has_dwarf, has_more_symbols;
	bool is_copy, from_server, lines, live;
	struct name_query queries[];
};

struct name_reply {
	uint32_t outcome;
	uint32_t parsed_anew;
	char lacks[NAME_MAX + 1];
};

void namer_serve(struct helper_call *call);

#endif /* SYMBOLS_NAMER_H */
