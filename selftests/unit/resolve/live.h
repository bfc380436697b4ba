/* SPDX-License-Identifier: GPL-2.0-only */
/* A live resolver on a made-up device, in an empty directory, with ../names/build as "build". */
#ifndef RESOLVE_LIVE_H
#define RESOLVE_LIVE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>

#include <stdatomic.h>

#include "resolve/resolver.h"
#include "util/util.h"

extern struct resolver *resolver;
/* So many calls of fork() are to fail, in this process or a helper. */
extern atomic_int *failing_forks;
/* Also gets each record that the resolver emits, if it is set. */
extern struct kprof_output *recording;

int live_start(void **state);
int live_finish(void **state);
/* Makes the resolver; and a new output, as at the end of a window. */
void begin(struct resolver_options opts);
void next_window(void);

__printf(1, 2) void shell(const char *format, ...);

/* Describes a file that has the contents of a build, and gives the ID of a MAPS with it. */
uint64_t map_file(const char *path, const char *build);
/* The same in two steps, for the draining and the resolving thread. */
uint64_t drain_file(const char *path, const char *build);
void feed_file(uint64_t maps);
/* The device gives no more descriptors of a drained file. */
void release_file(uint64_t maps);
/* Anonymous memory of this process. */
uint64_t map_memory(void);

/* These give the leaf frame. nm says where the function is. */
uint32_t sample_function(uint64_t maps, const char *function);
uint32_t sample_address(uint64_t maps, uint64_t addr);

/* "" if it has none. */
const char *name_of(uint32_t frame);
bool has_line(uint32_t frame);
/* Whether a NOTE of this output has both texts. */
bool noted(const char *text, const char *more);

#define TEST(name) cmocka_unit_test_setup_teardown(name, live_start, live_finish)

/* Flushes until the condition holds. The test's alarm bounds that. */
#define flush_until(condition)                   \
	while (!(condition)) {                   \
		usleep(10000);                   \
		resolver_flush(resolver, false); \
	}

#endif /* RESOLVE_LIVE_H */
