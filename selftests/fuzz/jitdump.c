// SPDX-License-Identifier: GPL-2.0-only
/* A jitdump that is read while it grows, and the names, lines and rules that come of it. */
#include <unistd.h>

#include "fuzz.h"
#include "symbols/jitdump.h"

#define MAX_PROBES 512

static void update(struct jitdump *dump, int fd)
{
	struct jit_change change;
	int copy = jit_file_copy(&dump->file.cursor, fd, &change);

	jitdump_read(dump, copy, &change);
	if (copy >= 0)
		close(copy);
}

static bool probe(const struct jitdump *dump, uint64_t addr, uint64_t time)
{
	struct jit_match match = jit_code_find(&dump->file.code, addr, time, time);
	struct function function;
	struct rule rule = { 0 };
	struct kprof_name *name;

	require(!match.function == (match.verdict != JIT_NAMED));
	if (!match.function)
		return false;
	function = jitdump_source(&match, addr);
	name = name_new(match.start, &function, 1);
	require(match.start <= addr && *function.name && name_is_sound(name, name->rec.size));
	jitdump_rule(dump, &match, addr, &rule);
	free(rule.program);
	free(name);
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	size_t half = size / 2, probes = 0;
	int fd = elf_memory_fd(data, half);
	struct jitdump dump = { 0 };

	update(&dump, fd);
	require(write(fd, data + half, size - half) == (ssize_t)(size - half));
	update(&dump, fd);
	/* Any word of the file may be an address, and any a time. */
	for (size_t at = 0; at + 8 <= size && probes < MAX_PROBES; at++) {
		probes += probe(&dump, load_le(data + at, 8) + at % 8, UINT64_MAX);
		probes += probe(&dump, load_le(data + at, 8), load_le(data + at / 2, 8));
	}
	jit_code_forget(&dump.file.code, UINT64_MAX);
	jitdump_free(&dump);
	close(fd);
	return 0;
}
