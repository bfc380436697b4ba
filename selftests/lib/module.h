/* SPDX-License-Identifier: GPL-2.0-only */
/* The modules of kmod/, which are built beside $KPROF_KO. */
#ifndef SELFTESTS_MODULE_H
#define SELFTESTS_MODULE_H

#include "profctl.h"

/* Returns false if there is no such module. Loading one twice does no harm. */
bool module_load(const char *name, const char *parameter);
/* The same for one of the kernel's own, with any number of parameters. */
#define module_probe(...) \
	(!command_wait(command_start(ARGS("modprobe", __VA_ARGS__), NULL))->status)
/* If it is loaded. */
void module_unload(const char *name);

#endif
