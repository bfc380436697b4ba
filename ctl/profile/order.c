// SPDX-License-Identifier: GPL-2.0-only
#include "profile/order.h"
#include "util/alloc.h"
#include "util/log.h"

uint32_t *order_by_key(const uint32_t *keys, size_t count, size_t nr_keys)
{
	uint32_t *next, *order;

	if (count > UINT32_MAX)
		die("the profile has too many samples: report fewer files at once");
	next = xcalloc(nr_keys + 1, sizeof(*next));
	order = xcalloc(count + ORDER_LOOKAHEAD, sizeof(*order));

	for (size_t i = 0; i < count; i++)
		next[keys[i] + 1]++;
	for (size_t key = 1; key < nr_keys; key++)
		next[key] += next[key - 1];
	for (size_t i = 0; i < count; i++) {
		if (i + ORDER_LOOKAHEAD < count) {
			__builtin_prefetch(&next[keys[i + ORDER_LOOKAHEAD]]);
			__builtin_prefetch(&order[next[keys[i + ORDER_LOOKAHEAD / 2]]], 1);
		}
		order[next[keys[i]]++] = i;
	}
	free(next);
	return order;
}
