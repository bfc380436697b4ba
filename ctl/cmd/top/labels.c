// SPDX-License-Identifier: GPL-2.0-only
#include <ctype.h>
#include <stdio.h>

#include "cmd/top/labels.h"
#include "util/intern.h"

#define CUT	".."
#define CUT_LEN 2
/* A new label may be the same as another group's, which takes another round. */
#define MAX_ROUNDS 8

/* The cgroups that have one label. */
struct namesakes {
	const char *first; /* one's path */
	size_t count;
	size_t common; /* the length of the start that all their paths share */
};

static bool is_inside_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

static char *text_from(const char *text, size_t start, size_t width)
{
	size_t length;

	while (is_inside_character(text[start]))
		start++;
	length = strnlen(text + start, width - (start ? CUT_LEN : 0));
	while (is_inside_character(text[start + length]))
		length--;
	return xasprintf("%s%.*s", start ? CUT : "", (int)length, text + start);
}

static char *end_of(const char *text, size_t width)
{
	return text_from(text, strlen(text) > width ? strlen(text) - (width - CUT_LEN) : 0, width);
}

/* IDs are cut as docker and crictl cut them. */
static char *first_label(const struct profile_cgroup *cgroup, size_t width)
{
	char ids[32];

	if (*cgroup->pod_name)
		return end_of(cgroup->title, width);
	if (strlen(cgroup->path) <= width || (!*cgroup->pod && !*cgroup->container))
		return end_of(cgroup->path, width);
	snprintf(ids, sizeof(ids), "%s%.8s%s%.12s", *cgroup->pod ? "pod" : "", cgroup->pod,
		 *cgroup->pod && *cgroup->container ? "/" : "", cgroup->container);
	return end_of(ids, width);
}

/* Starts a little before the first difference, at a word if there is one. */
static char *label_around(const char *path, size_t difference, size_t width)
{
	size_t start = difference;

	while (start && difference - start < width / 3 && isalnum((unsigned char)path[start - 1]))
		start--;
	return text_from(path, start > CUT_LEN ? start : 0, width);
}

/* Returns whether any two were the same. */
static bool tell_apart(const struct profile *p, char **labels, size_t width)
{
	struct namesakes *groups = xcalloc(p->nr_cgroups + 1, sizeof(*groups));
	struct interner seen = { 0 };
	bool found = false;

	for (size_t i = 0; i < p->nr_cgroups; i++) {
		struct namesakes *group = &groups[intern(&seen, labels[i])];
		const char *path = p->cgroups[i].path;
		size_t same = 0;

		if (!p->cgroups[i].listed)
			continue;
		if (!group->count++)
			*group = (struct namesakes){ path, 1, strlen(path) };
		while (same < group->common && path[same] == group->first[same])
			same++;
		group->common = same;
	}
	for (size_t i = 0; i < p->nr_cgroups; i++) {
		const struct namesakes *group = &groups[intern(&seen, labels[i])];

		if (!p->cgroups[i].listed || group->count < 2)
			continue;
		free(labels[i]);
		labels[i] = label_around(p->cgroups[i].path, group->common, width);
		found = true;
	}
	intern_free(&seen);
	free(groups);
	return found;
}

char **labels_make(const struct profile *p, size_t width)
{
	char **labels = xcalloc(p->nr_cgroups + 1, sizeof(*labels));

	width = MAX(width, LABEL_MIN_WIDTH);
	for (size_t i = 0; i < p->nr_cgroups; i++)
		labels[i] = first_label(&p->cgroups[i], width);
	for (int round = 0; round < MAX_ROUNDS && tell_apart(p, labels, width); round++)
		;
	return labels;
}

void labels_free(char **labels)
{
	for (char **label = labels; label && *label; label++)
		free(*label);
	free(labels);
}
