// SPDX-License-Identifier: GPL-2.0-only
/* The ranking of --top-cgroups, on a made-up tree of cpu.stat files. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "cgroup/ranking.h"
#include "util/alloc.h"

static const struct map none;
static char *tree;

static void put(const char *dir, const char *file, char *text)
{
	char *path = xasprintf("%s/%s", dir, file);
	FILE *out = fopen(path, "w");

	assert_non_null(out);
	fputs(text, out);
	fclose(out);
	free(path);
	free(text);
}

static void set(const char *cgroup, unsigned long usage, bool threads)
{
	mkdir(cgroup, 0700);
	put(cgroup, "cpu.stat", xasprintf("usage_usec %lu\nuser_usec 1\n", usage));
	put(cgroup, "cgroup.threads", xstrdup(threads ? "7\n" : ""));
}

static uint64_t id_of(const char *cgroup)
{
	struct stat st;

	assert_int_equal(stat(cgroup, &st), 0);
	return st.st_ino;
}

static void remove_tree(const char *path)
{
	char *command = xasprintf("rm -r %s", path);

	assert_int_equal(system(command), 0);
	free(command);
}

static void expect_order(struct ranking *ranking, const struct map *incumbents,
			 const char *const *cgroups)
{
	uint64_t ids[8];
	size_t n, i;

	usleep(20000);
	ranking_update(ranking);
	n = ranking_best(ranking, incumbents, ids, ARRAY_SIZE(ids));
	for (i = 0; cgroups[i]; i++) {
		assert_true(i < n);
		assert_int_equal(ids[i], id_of(cgroups[i]));
	}
	assert_int_equal(n, i);
}

#define EXPECT_ORDER(ranking, incumbents, ...) \
	expect_order(ranking, incumbents, (const char *const[]){ __VA_ARGS__, NULL })

static void recent_time_counts_and_old_does_not(void **state)
{
	struct ranking *ranking;

	set("veteran", 9000000000, true);
	set("busy", 10, true);
	ranking = ranking_new(".");
	set("veteran", 9000000100, true);
	set("busy", 5000, true);
	set("newborn", 700, true);
	EXPECT_ORDER(ranking, &none, "busy", "newborn", "veteran");
	ranking_free(ranking);
}

static void a_parent_ranks_by_its_own_threads(void **state)
{
	struct ranking *ranking;

	set("slice", 2, false);
	set("slice/pod", 2, true);
	set("slice/pod/app", 1, true);
	set("other", 1, true);
	ranking = ranking_new(".");
	set("slice", 1102, false);
	set("slice/pod", 1102, true);
	set("slice/pod/app", 1001, true);
	set("other", 501, true);
	EXPECT_ORDER(ranking, &none, "slice/pod/app", "other", "slice/pod");
	ranking_free(ranking);
}

/* The job in "slice" was busy, and is removed before the next reading. */
static struct ranking *after_a_removal(bool slice_has_threads)
{
	struct ranking *ranking;

	set("slice", 1, slice_has_threads);
	set("slice/job", 1, true);
	set("other", 1, true);
	ranking = ranking_new(".");
	remove_tree("slice/job");
	set("slice", 90000, slice_has_threads);
	set("other", 2, true);
	return ranking;
}

static void a_removed_child_leaves_its_parent_nothing(void **state)
{
	struct ranking *ranking = after_a_removal(false);

	EXPECT_ORDER(ranking, &none, "other");
	ranking_free(ranking);
}

static void nor_a_parent_with_threads(void **state)
{
	struct ranking *ranking = after_a_removal(true);

	EXPECT_ORDER(ranking, &none, "other", "slice");
	ranking_free(ranking);
}

static void a_near_equal_does_not_unseat(void **state)
{
	struct map incumbents = { 0 };
	struct ranking *ranking;

	set("sitting", 1, true);
	set("rival", 1, true);
	map_at(&incumbents, id_of("sitting"));
	ranking = ranking_new(".");
	set("sitting", 1000, true);
	set("rival", 1050, true);
	EXPECT_ORDER(ranking, &incumbents, "sitting", "rival");
	set("rival", 3000, true);
	EXPECT_ORDER(ranking, &incumbents, "rival", "sitting");
	ranking_free(ranking);
	map_free(&incumbents);
}

/* The child's gain is one that no kernel would show, and is seen only if the child is read. */
static void an_idle_subtree_is_not_read(void **state)
{
	struct ranking *ranking;

	set("idle", 5, false);
	set("idle/child", 5, true);
	set("busy", 1, true);
	ranking = ranking_new(".");
	set("idle/child", 90000, true);
	set("busy", 2, true);
	EXPECT_ORDER(ranking, &none, "busy", "idle/child");
	ranking_free(ranking);
}

static int enter_tree(void **state)
{
	tree = xstrdup("/tmp/kprof-ranking-XXXXXX");
	return mkdtemp(tree) ? chdir(tree) : -1;
}

static int leave_tree(void **state)
{
	int ret = chdir("/");

	remove_tree(tree);
	free(tree);
	return ret;
}

#define IN_TREE(test) cmocka_unit_test_setup_teardown(test, enter_tree, leave_tree)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_TREE(recent_time_counts_and_old_does_not),
		IN_TREE(a_parent_ranks_by_its_own_threads),
		IN_TREE(a_removed_child_leaves_its_parent_nothing),
		IN_TREE(nor_a_parent_with_threads),
		IN_TREE(a_near_equal_does_not_unseat),
		IN_TREE(an_idle_subtree_is_not_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
