// SPDX-License-Identifier: GPL-2.0-only
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sink/series.h"

#define STAMP_DIGITS   (SERIES_SUFFIX_SIZE - 2)
#define STAMPS_PER_SEC 100

char *series_next_name(struct series *series, uint64_t time)
{
	/* Stamps only rise, so that names sort in the order in which the files were made. */
	series->last_stamp = MAX(series->last_stamp + 1, time / (NSEC_PER_SEC / STAMPS_PER_SEC));
	for (;; series->last_stamp++) {
		time_t seconds = series->last_stamp / STAMPS_PER_SEC;
		char date[32], *name;
		struct stat st;
		struct tm utc;

		/* UTC, because local time goes back once a year. */
		strftime(date, sizeof(date), "%Y%m%d%H%M%S", gmtime_r(&seconds, &utc));
		name = xasprintf("%s.%s%02u", series->path, date,
				 (unsigned int)(series->last_stamp % STAMPS_PER_SEC));
		if (lstat(name, &st))
			return name;
		free(name);
	}
}

static bool is_suffix(const char *text)
{
	return *text == '.' && strspn(text + 1, "0123456789") == STAMP_DIGITS &&
	       !text[1 + STAMP_DIGITS];
}

static int by_name(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Done once, so that this run's files count as newer even if the clock was set back. */
static void list_earlier_files(struct series *series)
{
	const char *base = basename(series->path);
	char *parent = xasprintf("%.*s.", (int)(base - series->path), series->path);
	DIR *dir = opendir(parent);
	size_t length = strlen(base);
	const struct dirent *entry;
	struct stat st;

	free(parent);
	series->listed = true;
	if (!dir)
		return;
	while ((entry = readdir(dir))) {
		const char *name = entry->d_name;

		if (!strncmp(name, base, length) && is_suffix(name + length) &&
		    !fstatat(dirfd(dir), name, &st, AT_SYMLINK_NOFOLLOW) && S_ISREG(st.st_mode))
			array_add(&series->files, xasprintf("%s%s", series->path, name + length));
	}
	closedir(dir);
	if (series->files.n)
		qsort(series->files.v, series->files.n, sizeof(char *), by_name);
}

void series_prune(struct series *series)
{
	size_t excess;

	if (series->max_files && !series->listed)
		list_earlier_files(series);
	if (series->files.n <= series->max_files)
		return;
	excess = series->files.n - series->max_files;
	for (size_t i = 0; i < excess; i++) {
		if (series->max_files)
			unlink(series->files.v[i]);
		free(series->files.v[i]);
	}
	series->files.n -= excess;
	memmove(series->files.v, series->files.v + excess, series->files.n * sizeof(char *));
}

void series_add(struct series *series, char *name)
{
	array_add(&series->files, name);
	series_prune(series);
}
