// SPDX-License-Identifier: GPL-2.0-only
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "module.h"
#include "profctl.h"

static bool is_loaded(const char *name)
{
	return !access(format("/sys/module/%s", name), F_OK);
}

bool module_load(const char *name, const char *parameter)
{
	const char *path = format("%s/%s.ko", dirname(strdup(getenv("KPROF_KO") ?: "/")), name);

	if (is_loaded(name))
		return true;
	if (access(path, F_OK))
		return false;
	command_output(command_start(ARGS("insmod", path, parameter), NULL));
	return true;
}

void module_unload(const char *name)
{
	/* One that is built in has no state. */
	if (is_loaded(format("%s/initstate", name)))
		command_output(command_start(ARGS("rmmod", name), NULL));
}
