/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reads a live process's memory. A read waits for the process's mmap_lock and for its pages, so
 * only helpers may make these calls. The descriptor itself is safe for anyone to keep and close.
 */
#ifndef SYMBOLS_PROCESS_H
#define SYMBOLS_PROCESS_H

#include "kprof.h"
#include "util/util.h"
#include "util/map.h"

/*
 * Opens /proc/PID/mem, which from then on reads that program or nothing. The process must be the
 * task's, and still map a file of this name at addr; base is set to where that file's first page
 * is. Returns -ESRCH if the process has gone or runs another program.
 */
int process_open(const struct kprof_task *task, uint64_t addr, const char *name, uint64_t *base);
/* When the process that has this ID now was born, or 0. */
uint64_t process_born(uint32_t pid);
/* What gettid() gives a thread, or 0. */
uint32_t process_inner_tid(uint32_t pid, uint32_t tid);

struct memory {
	struct map *pages; /* if set, each page is read once and kept here */
	int fd;
	/* Each read costs its size and MEMORY_READ_COST. This bounds every loop that reads. */
	int64_t budget;
	bool failed; /* some read has; the caller clears it */
	bool gone; /* the program has ended */
};

#define MEMORY_READ_COST 256

/* What cannot be read is zeros. */
bool memory_read(struct memory *m, void *to, uint64_t addr, size_t size);
uint64_t memory_number(struct memory *m, uint64_t addr, size_t size);
/* A string is cut to fit. */
char *memory_string(struct memory *m, char *to, size_t size, uint64_t addr);
/* Allocated, with a zero after it. NULL if it is over the limit or cannot be read. */
uint8_t *memory_copy(struct memory *m, uint64_t addr, uint64_t size, size_t limit);

static inline uint64_t memory_word(struct memory *m, uint64_t addr)
{
	return memory_number(m, addr, sizeof(uint64_t));
}

/* The address of a symbol that the 64-bit library at base exports, or 0. */
uint64_t memory_symbol(struct memory *m, uint64_t base, const char *name);

#endif /* SYMBOLS_PROCESS_H */
