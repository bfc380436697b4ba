// SPDX-License-Identifier: GPL-2.0-only
#include <dirent.h>
#include <linux/magic.h>
#include <mntent.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "cgroup/labels.h"
#include "cgroup/tree.h"
#include "util/log.h"

#define ROOT_ID	   1
#define HEX_DIGITS "0123456789abcdefABCDEF"

static char mount_point[PATH_MAX];

static bool is_on(const char *path, long magic)
{
	struct statfs fs;

	return !statfs(path, &fs) && fs.f_type == magic;
}

/* A bind mount of a subtree does not count: the module's paths start at the root. */
static bool take_if_root(const char *path)
{
	struct stat st;

	if (!is_on(path, CGROUP2_SUPER_MAGIC) || stat(path, &st) || st.st_ino != ROOT_ID)
		return false;
	snprintf(mount_point, sizeof(mount_point), "%s", path);
	return true;
}

static void find_mount(void)
{
	const struct mntent *entry;
	FILE *mounts;

	/* Try the usual place first: a container host has thousands of mounts to read through. */
	if (take_if_root("/sys/fs/cgroup"))
		return;
	mounts = setmntent("/proc/self/mounts", "re");
	if (!mounts)
		return;
	while ((entry = getmntent(mounts)))
		if (!strcmp(entry->mnt_type, "cgroup2") && take_if_root(entry->mnt_dir))
			break;
	endmntent(mounts);
}

const char *cgroup_mount(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, find_mount);
	return *mount_point ? mount_point : NULL;
}

const char *cgroup_mount_required(void)
{
	if (!cgroup_mount())
		log_error(
			"cgroup2 is not mounted, and cgroup v1 cannot be a target: boot with systemd.unified_cgroup_hierarchy=1, or use --pid or --all");
	return cgroup_mount();
}

uint64_t cgroup_id_at(const char *mount, const char *path)
{
	char full[2 * PATH_MAX];
	struct stat st;

	snprintf(full, sizeof(full), "%s%s", mount, path);
	return !stat(full, &st) && S_ISDIR(st.st_mode) ? st.st_ino : 0;
}

struct tree_walk {
	cgroup_visitor visit;
	void *ctx;
	size_t mount_length;
	char path[PATH_MAX];
};

static void walk_below(struct tree_walk *walk, size_t length)
{
	const struct dirent *entry;
	struct stat st;
	DIR *dir;

	/* Most are leaves, and a stat is far cheaper than listing their dozens of files. */
	if (stat(walk->path, &st) || (st.st_nlink == 2 && is_on(walk->path, CGROUP2_SUPER_MAGIC)))
		return;
	dir = opendir(walk->path);
	if (!dir)
		return;
	while ((entry = readdir(dir))) {
		size_t end = length + 1 + strlen(entry->d_name);

		if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") ||
		    !strcmp(entry->d_name, "..") || end >= sizeof(walk->path))
			continue;
		walk->path[length] = '/';
		strcpy(walk->path + length + 1, entry->d_name);
		if (walk->visit(walk->ctx, walk->path + walk->mount_length, entry->d_ino))
			walk_below(walk, end);
	}
	closedir(dir);
}

void cgroup_walk(const char *mount, cgroup_visitor visit, void *ctx)
{
	struct tree_walk walk = { .visit = visit, .ctx = ctx, .mount_length = strlen(mount) };
	struct stat st;

	if (stat(mount, &st) || !visit(ctx, "/", st.st_ino))
		return;
	strcpy(walk.path, mount);
	walk_below(&walk, walk.mount_length);
}

void cgroup_tree_add(struct cgroup_tree *tree, const char *path, uint64_t id)
{
	*array_push(&tree->known) = (struct cgroup){ id, xstrdup(path) };
}

void cgroup_tree_free(struct cgroup_tree *tree)
{
	for (size_t i = 0; i < tree->known.n; i++)
		free(tree->known.v[i].path);
	array_free(&tree->known);
	tree->walked = false;
}

static int need_mount(struct cgroup_tree *tree)
{
	tree->mount = tree->mount ?: cgroup_mount_required();
	return tree->mount ? 0 : -1;
}

/* "/a/b" for "a//b/", for the caller to free. NULL for "." or "..", which could widen a capture. */
static char *tidy_path(const char *typed)
{
	char *path = xmalloc(strlen(typed) + 2), *end = path;

	for (typed += strspn(typed, "/"); *typed; typed += strspn(typed, "/")) {
		int length = strcspn(typed, "/");

		if (length <= 2 && (int)strspn(typed, ".") == length) {
			free(path);
			return NULL;
		}
		end += sprintf(end, "/%.*s", length, typed);
		typed += length;
	}
	if (end == path)
		strcpy(path, "/");
	return path;
}

static const char *below_mount(const char *mount, const char *path)
{
	size_t length = strlen(mount);

	if (strncmp(path, mount, length) != 0 || (path[length] && path[length] != '/'))
		return NULL;
	return path[length] ? path + length : "/";
}

/* The ID of the cgroup at a tidy path from the mount, or 0. */
static uint64_t id_of(const struct cgroup_tree *tree, const char *path)
{
	for (size_t i = 0; !tree->walked && i < tree->known.n; i++)
		if (!strcmp(tree->known.v[i].path, path))
			return tree->known.v[i].id;
	return cgroup_id_at(tree->mount, path);
}

static bool look_up(const struct cgroup_tree *tree, const char *typed, struct cgroup *found)
{
	char real[PATH_MAX], *path;
	const char *relative;
	struct stat st;

	/* Accept the "0::" of /proc/PID/cgroup, and the "./" of shell completion. */
	if (!strncmp(typed, "0::/", 4))
		typed += 3;
	if (!strcmp(typed, ".") || !strncmp(typed, "./", 2)) {
		if (!realpath(typed, real) || !below_mount(tree->mount, real))
			return false;
		typed = real;
	}
	path = *typed ? tidy_path(typed) : NULL;
	if (!path)
		return false;

	relative = below_mount(tree->mount, path) ?: path;
	found->id = id_of(tree, relative);
	/* Under a second mount of the same tree. */
	if (!found->id && is_on(path, CGROUP2_SUPER_MAGIC) && !stat(path, &st) &&
	    S_ISDIR(st.st_mode))
		found->id = st.st_ino;
	found->path = found->id ? xstrdup(relative) : NULL;
	free(path);
	return found->id;
}

bool cgroup_exists(struct cgroup_tree *tree, const char *path)
{
	struct cgroup found;

	tree->mount = tree->mount ?: cgroup_mount();
	if (!tree->mount || !look_up(tree, path, &found))
		return false;
	free(found.path);
	return true;
}

int cgroup_by_path(struct cgroup_tree *tree, const char *path, struct cgroup *found)
{
	if (need_mount(tree))
		return -1;
	if (look_up(tree, path, found))
		return 0;
	if (is_on(path, CGROUP_SUPER_MAGIC))
		return log_error(
			"%s is in a cgroup v1 hierarchy: name a cgroup under %s, as on the 0:: line of /proc/PID/cgroup",
			path, tree->mount);
	return log_error(
		"cgroup '%s' does not exist under %s: a process's path is on the 0:: line of /proc/PID/cgroup",
		path, tree->mount);
}

static bool is_unit(const char *name, const char *unit)
{
	size_t length = strlen(unit);

	/* systemd escapes a name that could clash with a controller's file. */
	if (*name == '_' && strncmp(name, unit, length) != 0)
		name++;
	if (strncmp(name, unit, length) != 0)
		return false;
	return name[length] ? !strcmp(name + length, ".service") : !!strchr(name, '.');
}

static bool is_container(const char *name, const char *id)
{
	struct cgroup_labels labels;
	char path[NAME_MAX + 2];

	snprintf(path, sizeof(path), "/%s", name);
	cgroup_labels(path, &labels);
	return !strncasecmp(labels.container, id, strlen(id));
}

static bool add_to_tree(void *tree, const char *path, uint64_t id)
{
	cgroup_tree_add(tree, path, id);
	return true;
}

int cgroup_tree_fill(struct cgroup_tree *tree)
{
	if (need_mount(tree))
		return -1;
	if (!tree->walked)
		cgroup_walk(tree->mount, add_to_tree, tree);
	tree->walked = true;
	return 0;
}

static size_t depth_of(const struct cgroup *cgroup)
{
	size_t depth = 0;

	for (const char *c = cgroup->path; *c; c++)
		depth += *c == '/';
	return depth;
}

struct cgroup_search {
	const char *option, *word;
	bool (*matches)(const char *name, const char *word);
	const struct cgroup *best, *rival;
};

/* The one nearest the root wins: the host's unit, not a container's of the same name. */
static void search_known(const struct cgroup_tree *tree, struct cgroup_search *search)
{
	for (size_t i = 0; i < tree->known.n; i++) {
		const struct cgroup *cgroup = &tree->known.v[i], *best = search->best;

		if (!search->matches(basename(cgroup->path), search->word))
			continue;
		if (best && strcmp(basename(cgroup->path), basename(best->path)) != 0) {
			search->rival = cgroup;
			return;
		}
		if (!best || depth_of(cgroup) < depth_of(best)) {
			search->best = cgroup;
			search->rival = NULL;
		} else if (depth_of(cgroup) == depth_of(best) &&
			   strcmp(cgroup->path, best->path) != 0) {
			search->rival = cgroup;
		}
	}
}

/* Returns 1 if it found one, 0 if none, or -1 after printing an error. */
static int search_tree(struct cgroup_tree *tree, struct cgroup_search search, struct cgroup *found)
{
	if (need_mount(tree))
		return -1;
	search_known(tree, &search);
	if (!search.best && !tree->walked) {
		cgroup_tree_fill(tree);
		search_known(tree, &search);
	}
	if (search.best && search.rival)
		return log_error("%s %s is ambiguous, between %s and %s: choose with --cgroup",
				 search.option, search.word, search.best->path, search.rival->path);
	if (search.best)
		*found = (struct cgroup){ search.best->id, xstrdup(search.best->path) };
	return !!search.best;
}

int cgroup_by_unit(struct cgroup_tree *tree, const char *unit, struct cgroup *found)
{
	int ret = search_tree(tree, (struct cgroup_search){ "--unit", unit, is_unit, NULL, NULL },
			      found);

	if (!ret)
		log_error(
			"no cgroup belongs to a unit named '%s': see whether it runs, with systemctl status",
			unit);
	return ret > 0 ? 0 : -1;
}

int cgroup_by_container(struct cgroup_tree *tree, const char *id, struct cgroup *found)
{
	const char *scheme = strstr(id, "://"); /* as kubectl shows it */
	int ret;

	id = scheme ? scheme + 3 : id;
	if (!*id || id[strspn(id, HEX_DIGITS)])
		return log_error(
			"'%s' is not a container's ID: give the hexadecimal one that docker, podman or crictl ps shows",
			id);
	ret = search_tree(tree,
			  (struct cgroup_search){ "--container", id, is_container, NULL, NULL },
			  found);
	if (!ret)
		log_error(
			"no running container has an ID that starts with %s: see docker, podman or crictl ps",
			id);
	return ret > 0 ? 0 : -1;
}
