// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cgroup/tree.h"
#include "capture/state.h"

static bool is_ours(const char *dir)
{
	struct stat st;

	mkdir(dir, 0700);
	return !lstat(dir, &st) && S_ISDIR(st.st_mode) && st.st_uid == geteuid() &&
	       !(st.st_mode & 022);
}

char *state_path(const char *capture, const char *kind)
{
	char dir[32] = "/run/kprof";

	/* CAP_PERFMON alone cannot write to /run. */
	if (!is_ours(dir)) {
		snprintf(dir, sizeof(dir), "/tmp/kprof-%u", geteuid());
		if (!is_ours(dir))
			return NULL;
	}
	return xasprintf("%s/%s.%s", dir, capture, kind);
}

void state_remove(const char *capture, const char *kind)
{
	char *path = state_path(capture, kind);

	if (path)
		unlink(path);
	free(path);
}

void state_save_throttle(const struct kprof_header *header, const char *kind,
			 struct throttle *throttle)
{
	struct throttle *fresh = throttle ? NULL : throttle_new(cgroup_mount());
	char *path = state_path(header->name, kind);

	if (path)
		throttle_save(throttle ?: fresh, path, header->capture_id);
	throttle_free(fresh);
	free(path);
}

bool state_load_throttle(const struct kprof_header *header, struct throttle *throttle)
{
	char *begin = state_path(header->name, STATE_BEGIN);
	char *end = state_path(header->name, STATE_END);
	bool found = begin &&
		     throttle_load_begin(throttle, begin, header->capture_id, header->window_start);

	if (end)
		throttle_load_end(throttle, end, header->capture_id);
	free(begin);
	free(end);
	return found;
}
