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

/*
 * One pass of a radix sort, on the 8 bits from shift up. With so few destinations, each is written
 * sequentially; one pass with a destination for each stack would miss the cache on every row.
 */
static void sort_rows(struct profile_row *rows, size_t count, int shift)
{
	uint32_t next[256], ends[256] = { 0 }, start = 0;

	for (size_t i = 0; i < count; i++)
		ends[(uint8_t)(rows[i].stack >> shift)]++;
	for (int digit = 0; digit < 256; digit++) {
		next[digit] = start;
		start += ends[digit];
		ends[digit] = start;
	}
	for (int digit = 0; digit < 256; digit++) {
		while (next[digit] < ends[digit]) {
			struct profile_row *from = &rows[next[digit]], row = *from;
			struct profile_row *to = &rows[next[(uint8_t)(row.stack >> shift)]++];

			__builtin_prefetch((char *)to + 2 * sizeof(*to));
			*from = *to;
			*to = row;
		}
	}
	start = 0;
	for (int digit = 0; digit < 256 && shift; start = ends[digit++])
		if (ends[digit] - start > 1)
			sort_rows(rows + start, ends[digit] - start, MAX(shift - 8, 0));
}

void order_rows_by_stack(struct profile_row *rows, size_t count, size_t nr_stacks)
{
	int shift = 0;

	while (nr_stacks >> shift > 255)
		shift++;
	sort_rows(rows, count, shift);
}
