/* SPDX-License-Identifier: GPL-2.0-only */
/* Sorts millions of rows or moments by a small number, such as their stack, in linear time. */
#ifndef PROFILE_ORDER_H
#define PROFILE_ORDER_H

#include "profile/profile.h"

/* How far ahead to prefetch in a walk of an order. It is followed by as many zeros. */
#define ORDER_LOOKAHEAD 16

/*
 * The indexes below count, in order of their keys, which are below nr_keys. Equal keys keep their
 * order. The caller frees the result.
 */
uint32_t *order_by_key(const uint32_t *keys, size_t count, size_t nr_keys);

/* Sorts in place. Stacks are below nr_stacks. */
void order_rows_by_stack(struct profile_row *rows, size_t count, size_t nr_stacks);

#endif /* PROFILE_ORDER_H */
