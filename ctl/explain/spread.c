// SPDX-License-Identifier: GPL-2.0-only
#include "explain/explain.h"
#include "explain/spread.h"

struct length {
	uint64_t ns;
	double count;
};

static int compare_lengths(const void *left, const void *right)
{
	const struct length *l = left, *r = right;

	return (l->ns > r->ns) - (l->ns < r->ns);
}

/* A short wait is sampled with a chance in proportion to its length, which its weight undoes. */
static double stands_for(const struct profile_wait *wait)
{
	if (!(wait->flags & PROFILE_WAIT_SAMPLED) || !wait_length(wait))
		return 1;
	return MAX(1, (double)(wait->blocked_ns + wait->runnable_ns) / (double)wait_length(wait));
}

/* The least length that this many of the waits do not exceed. */
static uint64_t quantile(const struct length *lengths, size_t count, double below)
{
	size_t i = 0;

	for (; i + 1 < count && lengths[i].count < below; i++)
		below -= lengths[i].count;
	return lengths[i].ns;
}

struct spread spread_of(const struct profile *p, const uint32_t *waits, size_t count, bool runnable)
{
	struct spread spread = { 0 };
	struct length *lengths;

	if (!count)
		return spread;
	lengths = xcalloc(count, sizeof(*lengths));
	for (size_t i = 0; i < count; i++) {
		const struct profile_wait *wait = &p->single_waits[waits[i]];

		lengths[i].ns = wait->end - (runnable ? wait->woken : wait->start);
		lengths[i].count = stands_for(wait);
		spread.count += lengths[i].count;
		spread.estimated |= wait->flags & PROFILE_WAIT_SAMPLED;
	}
	qsort(lengths, count, sizeof(*lengths), compare_lengths);
	spread.median = quantile(lengths, count, spread.count / 2);
	spread.p99 = quantile(lengths, count, spread.count * 0.99);
	spread.max = lengths[count - 1].ns;
	free(lengths);
	return spread;
}
