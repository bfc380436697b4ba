// SPDX-License-Identifier: GPL-2.0-only
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cgroup/cpu_stat.h"
#include "cgroup/ranking.h"
#include "util/array.h"
#include "util/file.h"

#define HALF_LIFE_NS	NSEC_PER_SEC
#define INCUMBENT_BONUS 1.1

struct node {
	ARRAY(struct node) children; /* by ID */
	uint64_t id;
	uint64_t usage; /* nanoseconds, with its descendants', at the last reading */
	uint64_t gain; /* usage since the reading before, without its descendants' */
	double rate; /* gain for each nanosecond, as a moving average */
	bool no_threads; /* it only holds other cgroups, or is gone */
	char *name;
};

struct ranking {
	struct node root;
	uint64_t time;
	char path[PATH_MAX]; /* of the node being read */
};

struct candidate {
	double rate;
	bool incumbent;
	uint64_t usage, id;
};

struct candidates {
	ARRAY(struct candidate) all;
	const struct map *incumbents;
};

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static void node_clear(struct node *node)
{
	for (size_t i = 0; i < node->children.n; i++)
		node_clear(&node->children.v[i]);
	array_free(&node->children);
	free(node->name);
}

static bool has_threads(const char *dir)
{
	char text[2];

	return !file_read(text, sizeof(text), "%s/cgroup.threads", dir) && *text;
}

static int by_id(const void *a, const void *b)
{
	return COMPARE(((const struct node *)a)->id, ((const struct node *)b)->id);
}

/* Lists the children anew, keeping what is known of them. Returns whether one was removed. */
static bool list_children(struct node *node, const char *path)
{
	struct node old = { .children = node->children };
	size_t gone = old.children.n;
	const struct dirent *entry;
	struct stat st;
	DIR *dir;

	memset(&node->children, 0, sizeof(node->children));
	/* Most cgroups are leaves. A link count of 2 shows that more cheaply than a listing. */
	dir = stat(path, &st) || st.st_nlink == 2 ? NULL : opendir(path);
	while (dir && (entry = readdir(dir))) {
		struct node child = { .id = entry->d_ino }, *known = NULL;

		if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") ||
		    !strcmp(entry->d_name, ".."))
			continue;
		if (old.children.n)
			known = bsearch(&child, old.children.v, old.children.n, sizeof(child),
					by_id);
		if (known) {
			child = *known;
			*known = (struct node){ .id = child.id };
			gone--;
		} else {
			child.name = xstrdup(entry->d_name);
		}
		array_add(&node->children, child);
	}
	if (dir)
		closedir(dir);
	if (node->children.n)
		qsort(node->children.v, node->children.n, sizeof(struct node), by_id);
	node_clear(&old);
	return gone;
}

static uint64_t read_node(struct node *node, char *path);

/* Returns the children's total gain, or UINT64_MAX if one was removed and its gain is unknown. */
static uint64_t read_children(struct node *node, char *path)
{
	size_t len = strlen(path);
	bool removed = list_children(node, path);
	uint64_t gain = 0;

	for (size_t i = 0; i < node->children.n; i++) {
		struct node *child = &node->children.v[i];

		if (len + 1 + strlen(child->name) < PATH_MAX) {
			snprintf(path + len, PATH_MAX - len, "/%s", child->name);
			gain += read_node(child, path);
		}
	}
	path[len] = '\0';
	return removed ? UINT64_MAX : gain;
}

/* Returns what the subtree gained. */
static uint64_t read_node(struct node *node, char *path)
{
	bool was_parent = node->children.n;
	uint64_t gain, below;
	struct cpu_stat stat;

	if (cpu_stat_read(path, "", &stat)) {
		node->no_threads = true;
		return 0;
	}
	if (stat.usage_ns <= node->usage)
		return 0;
	gain = stat.usage_ns - node->usage;
	node->usage = stat.usage_ns;
	below = read_children(node, path);
	/*
	 * A parent with no threads gains nothing: else a removed child's time would count as its
	 * own.
	 */
	node->no_threads = (was_parent || node->children.n) && !has_threads(path);
	node->gain = gain > below && !node->no_threads ? gain - below : 0;
	return gain;
}

/* Folds each gain into its moving average, in which the old rate has the weight old_weight. */
static void update_rates(struct node *node, double old_weight, double elapsed)
{
	node->rate = old_weight * node->rate + (1 - old_weight) * (double)node->gain / elapsed;
	node->gain = 0;
	for (size_t i = 0; i < node->children.n; i++)
		update_rates(&node->children.v[i], old_weight, elapsed);
}

struct ranking *ranking_new(const char *mount)
{
	struct ranking *ranking;

	if (access(mount, R_OK | X_OK))
		return NULL;
	ranking = xcalloc(1, sizeof(*ranking));
	snprintf(ranking->path, sizeof(ranking->path), "%s", mount);
	ranking->time = now_ns();
	read_children(&ranking->root, ranking->path);
	/* The first gains are all the time that the cgroups ever used, so discard them. */
	update_rates(&ranking->root, 1, 1);
	return ranking;
}

void ranking_free(struct ranking *ranking)
{
	node_clear(&ranking->root);
	free(ranking);
}

void ranking_update(struct ranking *ranking)
{
	uint64_t now = now_ns();
	double elapsed = (double)(now - ranking->time + 1);

	ranking->time = now;
	read_children(&ranking->root, ranking->path);
	update_rates(&ranking->root, exp2(-elapsed / HALF_LIFE_NS), elapsed);
}

static void collect(const struct node *parent, struct candidates *candidates)
{
	for (size_t i = 0; i < parent->children.n; i++) {
		const struct node *node = &parent->children.v[i];
		struct candidate c = { .usage = node->usage, .id = node->id };

		c.incumbent = map_find(candidates->incumbents, node->id);
		c.rate = node->rate * (c.incumbent ? INCUMBENT_BONUS : 1);
		if (!node->no_threads)
			array_add(&candidates->all, c);
		collect(node, candidates);
	}
}

static int busiest_first(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	if (a->rate != b->rate)
		return COMPARE(b->rate, a->rate);
	return COMPARE(b->incumbent, a->incumbent) ?: COMPARE(b->usage, a->usage);
}

size_t ranking_best(const struct ranking *ranking, const struct map *incumbents, uint64_t *ids,
		    size_t n)
{
	struct candidates candidates = { .incumbents = incumbents };

	collect(&ranking->root, &candidates);
	if (!candidates.all.n)
		return 0;
	qsort(candidates.all.v, candidates.all.n, sizeof(struct candidate), busiest_first);
	n = MIN(n, candidates.all.n);
	for (size_t i = 0; i < n; i++)
		ids[i] = candidates.all.v[i].id;
	array_free(&candidates.all);
	return n;
}
