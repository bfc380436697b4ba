/* SPDX-License-Identifier: GPL-2.0-only */
/* Names kernel addresses of the running boot. */
#ifndef SYMBOLS_KERNEL_H
#define SYMBOLS_KERNEL_H

#include "util/intern.h"

/* What was found at one address. */
struct kernel_symbol {
	const char *name; /* NULL if nothing was */
	const char *module; /* "kernel" for the kernel itself */
	uint64_t start;
	uint64_t from, until; /* the times between which this is known to be right */
	uint32_t bpf_id;
	bool is_probe; /* part of the way from a tracepoint to the module's unwinder */
	bool is_entry; /* its caller was interrupted, and made no call */
	bool calls_handler; /* its callee is the handler of an interrupt, a softirq or a timer */
	uint64_t cookie; /* for the caller; zeroed when the answer changes */
};

struct kernel_names;

/* With device -1, opens one when first needed, or else reads /proc/kallsyms. */
struct kernel_names *kernel_names_new(int device);
void kernel_names_free(struct kernel_names *names);

/* The name of the code that was at an address at some time, or NULL. Valid until a trim. */
struct kernel_symbol *kernel_names_find(struct kernel_names *names, uint64_t addr, uint64_t time);
/* The same from the cache alone, which it only reads. Sets *stale if the above would ask anew. */
struct kernel_symbol *kernel_names_peek(const struct kernel_names *names, uint64_t addr,
					uint64_t time, bool *stale);
/* Empties the cache if it has grown large. */
void kernel_names_trim(struct kernel_names *names);
/* Whether this user was refused every source of names. */
bool kernel_names_refused(const struct kernel_names *names);

/* Whether a header's boot ID is that of the running kernel. */
bool kernel_is_this_boot(const char *boot_id);
/* What to take from a time of CLOCK_BOOTTIME for one of CLOCK_MONOTONIC. */
uint64_t kernel_suspended_ns(void);

#endif /* SYMBOLS_KERNEL_H */
