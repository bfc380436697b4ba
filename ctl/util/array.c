// SPDX-License-Identifier: GPL-2.0-only
#include "util/array.h"

void *array_grow(void *elements, size_t *cap, size_t wanted, size_t element_size)
{
	*cap = MAX(wanted, *cap + *cap / 2 + 8);
	return xreallocarray(elements, *cap, element_size);
}
