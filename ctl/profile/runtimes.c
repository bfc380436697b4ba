// SPDX-License-Identifier: GPL-2.0-only
/* The frames of language runtimes, and the native code around them. */
#include <fnmatch.h>

#include "profile/builder.h"

/* clang-format off */
static const char *const interpreter_files[] = {
	"python[23]*", "python", "libpython*", "libjvm.so", "libjli.so", NULL,
};

/* For an interpreter that is linked into another program. */
static const char *const interpreter_functions[] = { "_Py*", "Py[A-Z_]*", NULL };
/* clang-format on */

const char *profile_runtime_name(unsigned int runtime)
{
	static const char *const names[PROFILE_NR_RUNTIMES] = { "", "Python", "Java", "Go" };

	return names[runtime];
}

bool profile_has_runtimes(const struct profile *p)
{
	for (size_t i = 0; i < p->nr_objects; i++)
		if (p->objects[i].runtime)
			return true;
	return false;
}

bool profile_runtime_is_hosted(unsigned int runtime)
{
	return runtime == KPROF_RUNTIME_PYTHON || runtime == KPROF_RUNTIME_JAVA;
}

static bool matches(const char *name, const char *const *patterns)
{
	for (; *patterns; patterns++)
		if (!fnmatch(*patterns, name, 0))
			return true;
	return false;
}

static void mark_host(struct builder *b, struct profile_location *location)
{
	const char *function = b->lines.v[location->lines + location->nr_lines - 1].function;

	if (location->host || location->runtime || location->kind != PROFILE_FRAME_USER)
		return;
	location->host = true;
	location->interpreter =
		location->object != PROFILE_NONE &&
		(matches(basename(b->objects.v[location->object].path), interpreter_files) ||
		 matches(function, interpreter_functions));
}

void runtimes_mark_hosts(struct builder *b)
{
	const struct profile_stack *stacks = b->stacks.v;
	bool *hosted;

	if (!profile_has_runtimes(&b->profile))
		return;
	/* First the callees of such frames, then their callers. A caller precedes its callees. */
	hosted = xcalloc(b->stacks.n, sizeof(*hosted));
	for (size_t i = 1; i < b->stacks.n; i++)
		hosted[i] = hosted[stacks[i].caller] ||
			    profile_runtime_is_hosted(b->locations.v[stacks[i].location].runtime);
	for (size_t i = b->stacks.n - 1; i; i--) {
		if (!hosted[i])
			continue;
		hosted[stacks[i].caller] = true;
		mark_host(b, &b->locations.v[stacks[i].location]);
	}
	free(hosted);
}
