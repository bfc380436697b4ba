// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>
#include <string.h>

#include "cgroup/labels.h"
#include "util/alloc.h"

#define HEX	      "0123456789abcdef"
#define CONTAINER_LEN 64
#define UUID_LEN      36
#define HASH_LEN      32

static bool has_suffix(const char *name, const char *suffix)
{
	const char *dot = strrchr(name, '.');

	return dot && dot != name && !strcmp(dot, suffix);
}

/* "ID", "RUNTIME-ID", "kata_ID" or "SLICE:RUNTIME:ID", with or without ".scope". */
static void find_container(const char *name, struct cgroup_labels *labels)
{
	size_t length = strlen(name) - (has_suffix(name, ".scope") ? strlen(".scope") : 0);
	const char *id;

	/* conmon watches a container from outside it. */
	if (length < CONTAINER_LEN || strstr(name, "-conmon-"))
		return;
	id = name + length - CONTAINER_LEN;
	if (strspn(id, HEX) == CONTAINER_LEN && (id == name || strchr("-:_", id[-1])))
		memcpy(labels->container, id, CONTAINER_LEN);
}

/* "podUID", or "kubepods-QOS-podUID.slice" with "_" for "-". A static pod's UID is a hash. */
static void find_pod(const char *name, struct cgroup_labels *labels)
{
	for (const char *at = name; (at = strstr(at, "pod")); at++) {
		const char *uid = at + strlen("pod");
		size_t length = strspn(uid, HEX "-_");

		if ((at != name && at[-1] != '-') || (length != UUID_LEN && length != HASH_LEN))
			continue;
		for (size_t i = 0; i < length; i++)
			labels->pod[i] = uid[i] == '_' ? '-' : uid[i];
		labels->pod[length] = '\0';
	}
}

static void find_unit(const char *name, struct cgroup_labels *labels)
{
	static const char *const kinds[] = { ".service", ".scope", ".socket", ".mount", ".swap" };
	bool unit = has_suffix(name, ".slice") &&
		    (!labels->unit[0] || has_suffix(labels->unit, ".slice"));

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		unit |= has_suffix(name, kinds[i]);
	/* systemd puts "_" before a name that could clash with a controller's file. */
	if (unit && strlen(name) < sizeof(labels->unit))
		snprintf(labels->unit, sizeof(labels->unit), "%s", name + (*name == '_'));
}

void cgroup_labels(const char *path, struct cgroup_labels *labels)
{
	char *copy = xstrdup(path), *rest = copy, *name;

	memset(labels, 0, sizeof(*labels));
	while ((name = strsep(&rest, "/"))) {
		find_container(name, labels);
		find_pod(name, labels);
		find_unit(name, labels);
	}
	free(copy);
}

static bool is_word(const char *text, size_t length, const char *word)
{
	return *word && strlen(word) == length && !strncasecmp(text, word, length);
}

bool pod_is_named(const char *word, const char *namespace, const char *name, const char *uid)
{
	const char *slash = strchr(word, '/');

	if (!slash)
		return is_word(word, strlen(word), name) || is_word(word, strlen(word), uid);
	return (is_word(word, slash - word, namespace) || is_word(word, slash - word, "pod") ||
		is_word(word, slash - word, "pods")) &&
	       is_word(slash + 1, strlen(slash + 1), name);
}
