// SPDX-License-Identifier: GPL-2.0-only
#include "cmd/cmd.h"
#include "capture/capture.h"
#include "util/log.h"
#include "util/options.h"

static const struct usage usage = {
	"Usage: profctl target add|remove TARGET... [--name NAME]\n\n"
	"Changes the targets of a running capture. If one of them fails, nothing changes.\n",

	"  profctl target add --unit postgresql\n"
	"  profctl target remove --cgroup /web/api --name always\n",
};

/* In place of the ID of a cgroup that the capture knows by its path. */
#define BY_PATH UINT64_MAX

static void remember_cgroup(void *tree, const struct kprof_target *target)
{
	if (target->kind == KPROF_TARGET_CGROUP)
		cgroup_tree_add(tree, target->path, target->id);
	else if (target->kind == KPROF_TARGET_CGROUP_AT)
		cgroup_tree_add(tree, target->path, BY_PATH);
}

/* What --unit added, --cgroup can remove, and the other way round. */
static void name_as_held(struct targets *targets, const struct cgroup_tree *tree, size_t nr_held)
{
	for (size_t i = 0; i < targets->list.n; i++) {
		struct kprof_target *target = &targets->list.v[i];

		for (size_t k = 0; target->path && target->id && k < nr_held; k++) {
			if (strcmp(tree->known.v[k].path, target->path) != 0)
				continue;
			target->id = tree->known.v[k].id;
			target->kind = target->id == BY_PATH ? KPROF_TARGET_CGROUP_AT :
							       KPROF_TARGET_CGROUP;
			break;
		}
	}
}

static int change(struct capture *capture, bool adding)
{
	struct targets *targets = &capture->targets;
	struct cgroup_tree tree = { 0 };
	struct capture_status status;
	struct kprof_error err;
	size_t nr_held;
	int ret = -1;

	/* To remove, look paths up in the capture's targets too: the cgroup may no longer exist. */
	if (adding ? capture_status(capture, &status, &err) :
		     kprof_get_targets(capture->control, capture->name, remember_cgroup, &tree,
				       &err)) {
		log_error("%s", err.text);
		goto out;
	}
	nr_held = tree.known.n;
	if (targets_resolve(targets, &tree) || (adding && targets_check_tasks(targets)))
		goto out;
	name_as_held(targets, &tree, nr_held);
	ret = (adding ? kprof_add_targets : kprof_remove_targets)(capture->control, capture->name,
								  targets->list.v, targets->list.n,
								  &err);
	if (ret) {
		char *which = targets_describe(targets);

		log_error("cannot %s %s: %s; see 'profctl status'", adding ? "add" : "remove",
			  which, err.text);
		free(which);
	} else if (adding) {
		restarts_note_unwatched(targets);
	}
out:
	cgroup_tree_free(&tree);
	return ret;
}

static int run(struct capture *capture, int argc, char **argv)
{
	const struct option_group groups[] = {
		{ capture_name_options, .to = capture },
		{ target_options, &capture->targets, .title = TARGETS_TITLE },
		{ target_start_options, &capture->targets, .hidden = true },
		{ 0 },
	};
	int first = options_parse(argc, argv, &usage, groups);

	if (first == argc ||
	    (strcmp(argv[first], "add") != 0 && strcmp(argv[first], "remove") != 0))
		die_usage("say 'target add' or 'target remove'");
	if (first + 1 < argc)
		die_usage("unexpected '%s': a target follows its option, as in --cgroup PATH",
			  argv[first + 1]);
	if (capture->targets.cpus || capture->targets.top_cgroups)
		die_usage("--cpu and --top-cgroups can be given only when a capture starts");
	if (targets_empty(&capture->targets))
		die_usage("no target: give one, such as --cgroup PATH or --pid PID");

	if (capture_connect(capture) || change(capture, !strcmp(argv[first], "add")))
		return EXIT_FAILURE;
	return EXIT_SUCCESS;
}

int cmd_target(int argc, char **argv)
{
	struct capture capture = { .name = KPROF_DEFAULT_NAME };
	int status = run(&capture, argc, argv);

	capture_free(&capture);
	return status;
}
