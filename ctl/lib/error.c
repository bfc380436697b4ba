// SPDX-License-Identifier: LGPL-2.1-or-later
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "internal.h"

int kprof_fail(struct kprof_error *err, int code, const char *format, ...)
{
	va_list args;

	errno = code;
	if (err) {
		err->code = code;
		va_start(args, format);
		vsnprintf(err->text, sizeof(err->text), format, args);
		va_end(args);
	}
	return -1;
}

static bool file_has(const char *path, const char *text)
{
	FILE *file = fopen(path, "re");
	char line[128];
	bool found;

	if (!file)
		return false;
	found = fgets(line, sizeof(line), file) && strstr(line, text);
	fclose(file);
	return found;
}

int kprof_fail_absent(struct kprof_error *err)
{
	const char *lockdown = "/sys/kernel/security/lockdown";
	const char *text;

	if (!access("/sys/module/kprof", F_OK))
		text = "the kprof module is loaded, but out of reach from this container or network namespace: run on the host";
	else if (file_has("/proc/sys/kernel/modules_disabled", "1"))
		text = "the kprof module is not loaded, and kernel.modules_disabled forbids loading it now: load it at boot";
	else if (file_has(lockdown, "[integrity]") || file_has(lockdown, "[confidentiality]") ||
		 file_has("/sys/module/module/parameters/sig_enforce", "Y"))
		text = "the kprof module is not loaded, and this kernel is in lockdown or takes only signed modules: sign kprof.ko, enrol the key with mokutil, then run 'modprobe kprof'";
	else
		text = "the kprof module is not loaded: run 'modprobe kprof' as root, after installing it for this kernel (kprof-dkms, or 'make install')";
	return kprof_fail(err, ENODEV, "%s", text);
}

int kprof_copy_options(void *ours, size_t size, const void *theirs, struct kprof_error *err)
{
	size_t their_size = theirs ? *(const size_t *)theirs : 0;

	if (their_size < sizeof(size_t))
		return kprof_fail(err, EINVAL, "the options have no size: set it to their sizeof");
	for (size_t i = size; i < their_size; i++)
		if (((const char *)theirs)[i])
			return kprof_fail(err, E2BIG,
					  "an option is newer than this libkprof: upgrade it");
	memset(ours, 0, size);
	memcpy(ours, theirs, their_size < size ? their_size : size);
	return 0;
}
