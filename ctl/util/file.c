// SPDX-License-Identifier: GPL-2.0-only
#include <ctype.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "util/file.h"

int file_read(char *text, size_t size, const char *path_format, ...)
{
	char path[PATH_MAX + 1];
	va_list args;
	ssize_t got;
	int fd;

	va_start(args, path_format);
	vsnprintf(path, sizeof(path), path_format, args);
	va_end(args);

	*text = '\0';
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -1;
	got = read(fd, text, size - 1);
	close(fd);
	if (got < 0)
		return -1;
	while (got && isspace((unsigned char)text[got - 1]))
		got--;
	text[got] = '\0';
	return 0;
}

const char *file_display_name(const char *path)
{
	return strcmp(path, "-") ? path : "standard output";
}
