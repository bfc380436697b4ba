// SPDX-License-Identifier: GPL-2.0-only
/* A perf map gives the same names whether it is read at once or while it grows. */
#include <unistd.h>

#include "fuzz.h"
#include "symbols/elf_file.h"
#include "symbols/perf_map.h"

static void compare(const struct perf_map *whole, const struct perf_map *grown, uint64_t addr)
{
	struct jit_match a = jit_code_find(&whole->file.code, addr, UINT64_MAX, UINT64_MAX);
	struct jit_match b = jit_code_find(&grown->file.code, addr, UINT64_MAX, UINT64_MAX);

	require(a.verdict == b.verdict && a.verdict != JIT_UNSURE);
	if (a.function)
		require(a.start <= addr && a.start == b.start && *a.function->name &&
			!strcmp(a.function->name, b.function->name));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct perf_map whole = { 0 }, grown = { 0 };
	size_t half = size / 2;
	int fd = elf_memory_fd(data, half);
	char *text = strndup((const char *)data, size);

	perf_map_update(&grown, fd);
	require(write(fd, data + half, size - half) == (ssize_t)(size - half));
	perf_map_update(&grown, fd);
	perf_map_update(&whole, fd);
	jit_code_forget(&grown.file.code, UINT64_MAX);
	for (const char *line = text; line; line = strchr(line + !!*line, '\n'))
		for (int step = -1; step <= 1; step++)
			compare(&whole, &grown, strtoull(line, NULL, 16) + step);

	jit_file_free(&whole.file);
	jit_file_free(&grown.file);
	free(text);
	close(fd);
	return 0;
}
