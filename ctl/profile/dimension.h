/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A dimension is a property of a sample other than its stack, such as its cgroup or its CPU. One
 * table of them serves --by, the filters, the labels of pprof and of pushes, and the page.
 */
#ifndef PROFILE_DIMENSION_H
#define PROFILE_DIMENSION_H

#include "profile/profile.h"

/* profile_dimension.uses */
#define PROFILE_USE_BY	       0x01 /* --by, and the page's "Group by" */
#define PROFILE_USE_MENU       0x02 /* the page's filters */
#define PROFILE_USE_LABEL      0x04 /* a label in pprof files */
#define PROFILE_USE_PUSH       0x08 /* a label in pushes; each value is a series on the server */
#define PROFILE_USE_PUSH_WAITS 0x10 /* the same, but only in profiles that hold waits */
#define PROFILE_USE_PODS       0x20 /* the page offers it only if the profile has a pod */
#define PROFILE_USE_PAGE       (PROFILE_USE_BY | PROFILE_USE_MENU)

/* What a value depends on. That decides when its filter runs, and what becomes of the totals. */
enum profile_scope {
	/* The task and its cgroup. The filter picks whole threads, whose totals stay exact. */
	PROFILE_SCOPE_TASK,
	/* The row's CPU and policy. The totals are estimated from the samples that pass. */
	PROFILE_SCOPE_CPU,
	/* Anything, the row's stack included. The filter picks rows, and leaves the totals alone. */
	PROFILE_SCOPE_ROW,
};

/* What a value is taken from. Only the members that the scope names are set. */
struct profile_subject {
	const struct profile *p;
	const struct profile_task *task;
	const struct profile_cgroup *cgroup;
	const struct profile_row *row;
};

struct profile_value {
	const char *text; /* NULL for a number; static, or one of the profile's strings */
	uint64_t number;
	bool absent; /* it makes no label; all of a dimension's absent values must be the same */
};

struct profile_filter_option {
	const char *option; /* without its dashes; NULL if there is no filter */
	char letter;
	const char *argument, *help;
	const char *const *choices; /* the only words that it takes, up to a NULL; may be NULL */
	bool free_text; /* a value may itself hold commas and blanks */
	/* Optional. Takes one item of the list, and returns the name to keep, allocated. */
	char *(*parse)(struct profile_view *view, const char *item);
	/* Optional. By default a name must equal the value, and a range must hold it. */
	bool (*matches)(const struct profile_subject *subject, const char *name);
};

struct profile_dimension {
	const char *name; /* in --by, as a label's key, and in the page's address */
	struct profile_value (*value)(const struct profile_subject *subject);
	enum profile_scope scope;
	unsigned int uses;
	unsigned int keep; /* the PROFILE_KEEP_* without which rows have no value */
	const char *unit; /* only numbers have one */
	const char *prefix; /* a --by frame is "[" PREFIX VALUE "]"; if NULL, the bare value */
	const char *menu; /* what the page's menu says while it lets everything pass */
	struct profile_filter_option filter;
};

/* The widest first, which is how the page nests its groups. The last has no name. */
extern const struct profile_dimension profile_dimensions[];

#define for_each_dimension(d) \
	for (const struct profile_dimension *(d) = profile_dimensions; (d)->name; (d)++)

/* NULL if there is none. */
const struct profile_dimension *profile_dimension_named(const char *name);

static inline struct profile_subject profile_subject(const struct profile *p,
						     const struct profile_row *row)
{
	const struct profile_task *task = &p->tasks[row->task];

	return (struct profile_subject){ p, task, &p->cgroups[task->cgroup], row };
}

static inline struct profile_value profile_value(const struct profile *p,
						 const struct profile_dimension *d,
						 const struct profile_row *row)
{
	struct profile_subject subject = profile_subject(p, row);

	return d->value(&subject);
}

#endif /* PROFILE_DIMENSION_H */
