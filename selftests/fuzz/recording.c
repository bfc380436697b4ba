// SPDX-License-Identifier: GPL-2.0-only
/* The way of a file into a report: the reader, the resolver and the profile. */
#include <unistd.h>

#include "recorder/load.h"
#include "fuzz.h"
#include "profile/profile.h"
#include "symbols/elf_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct profile_view view = { .lines = size % 16 == 1 };
	int fd = elf_memory_fd(data, size);
	struct kprof_error err;
	struct profile *p;

	unsetenv("DEBUGINFOD_URLS");
	/* As if from another boot, so that no input is followed into this machine's processes. */
	if (size >= sizeof(struct kprof_header) && data[0] == KPROF_RECORD_HEADER)
		require(pwrite(fd, "", 1, offsetof(struct kprof_header, boot_id)) == 1);
	lseek(fd, 0, SEEK_SET);
	p = profile_new(&view);
	if (!profile_load(p, fd, "input", &err) && !profile_finish(p, &err))
		for (size_t i = 0; i < p->nr_rows; i++)
			require(p->rows[i].stack < p->nr_stacks && p->rows[i].path < p->nr_paths);
	profile_free(p);
	close(fd);
	return 0;
}
