// SPDX-License-Identifier: GPL-2.0-only
/* The module's parser of ELF notes. */
#include <linux/string.h>

#include "fuzz.h"
#include "kmod/build_id.h"
#include "kprof.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	u8 id[KPROF_BUILD_ID_SIZE];
	size_t length = kprof_build_id_parse(data, size, id);

	require(length <= sizeof(id) && (!length || memmem(data, size, id, length)));
	return 0;
}
