// SPDX-License-Identifier: GPL-2.0-only
/*
 * Plays the recorder's part in --push, with no module: hands over each file that standard input
 * names as a window, and echoes the name once it has.
 */
#include <fcntl.h>
#include <stdio.h>

#include "sink/push.h"
#include "util/array.h"
#include "util/log.h"
#include "util/parse.h"

static const struct option options[] = {
	{ "push", required_argument, NULL, 'p' },
	{ "label", required_argument, NULL, 'l' },
	{ "push-token-file", required_argument, NULL, 'f' },
	{ "push-user", required_argument, NULL, 'u' },
	{ "push-tenant", required_argument, NULL, 't' },
	{ "push-ca-file", required_argument, NULL, 'c' },
	{ "push-spool", required_argument, NULL, 's' },
	{},
};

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
	ARRAY(const char *) labels = { 0 };
	struct push_options opts = { 0 };
	int option, status;

	while ((option = option_next(argc, argv, options)) != -1) {
		if (option == 'p')
			opts.url = optarg;
		else if (option == 'l')
			array_add(&labels, optarg);
		else if (option == 'f')
			opts.token_file = optarg;
		else if (option == 'u')
			opts.user = optarg;
		else if (option == 't')
			opts.tenant = optarg;
		else if (option == 'c')
			opts.ca_file = optarg;
		else
			opts.spool_bytes = option_size("--push-spool", optarg, 1, UINT64_MAX);
	}
	opts.labels = labels.v;
	opts.nr_labels = labels.n;
	status = push_files(&opts);
	array_free(&labels);
	return status;
}
