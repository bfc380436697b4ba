// SPDX-License-Identifier: GPL-2.0-only
/*
 * Plays the recorder's part in --push, with no module: hands over each file that standard input
 * names as a window, and echoes the name once it has.
 */
#include <fcntl.h>
#include <stdio.h>

#include "sink/reading.h"

static int push_files(const struct push_options *opts)
{
	struct push *push;
	char line[4096];
	int status;

	push = push_open(opts, &status);
	if (!push)
		return status;
	while (fgets(line, sizeof(line), stdin)) {
		line[strcspn(line, "\n")] = '\0';
		push_window(push, open(line, O_RDONLY));
		puts(line);
		fflush(stdout);
	}
	return push_close(push) ? 1 : 0;
}

int main(int argc, char **argv)
{
	struct reading reading = { 0 };
	const struct option_group groups[] = { { reader_push_options, .to = &reading }, { 0 } };
	int status;

	options_parse(argc, argv, &(struct usage){ "Usage: pusher OPTION...\n", "" }, groups);
	status = push_files(&reading.push);
	reading_free(&reading);
	return status;
}
