// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/cmd.h"
#include "util/cpu_time.h"
#include "util/log.h"

static const struct subcommand {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "record", cmd_record, "profile a command, process, cgroup or the machine into a file" },
	{ "start", cmd_start, "start a capture and return at once" },
	{ "target", cmd_target, "add or remove targets while a capture runs" },
	{ "drain", cmd_drain, "read a running capture into a file" },
	{ "stop", cmd_stop, "stop a capture" },
	{ "status", cmd_status, "show captures, targets, rates and losses" },
	{ "report", cmd_report, "show where the time went, as text, a flame graph or for a tool" },
	{ "why", cmd_why, "follow a stall to its root, or show a command's critical path" },
	{ "diff", cmd_diff, "compare two recordings" },
	{ "top", cmd_top, "watch cgroups and threads live" },
	{ "list", cmd_list, "list the events that work here" },
	{ "doctor", cmd_doctor, "find what would stop a capture here, and the cure" },
};

static int usage(FILE *out, int status)
{
	fputs("Usage: profctl COMMAND [OPTION...]\n\n"
	      "Shows where time goes: on a CPU, waiting for one, and blocked.\n\n",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].summary);
	fputs("\nExamples:\n"
	      "  profctl record --cgroup /web -d 10\n"
	      "  profctl report -o web.html\n\n"
	      "See 'profctl COMMAND --help' for a command's options.\n",
	      out);
	return status;
}

/* For the completion script. */
static void list_commands(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		puts(commands[i].name);
}

static int run(int argc, char **argv)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (!strcmp(argv[0], commands[i].name)) {
			log_set_command(argv[0]);
			return commands[i].run(argc, argv);
		}
	}
	die_usage("unknown command '%s'", argv[0]);
}

int main(int argc, char **argv)
{
	int status = EXIT_SUCCESS;

	cpu_time_init();
	if (argc < 2)
		status = usage(stderr, EXIT_USAGE);
	else if (!strcmp(argv[1], "help") && argc > 2)
		status = run(2, (char *[]){ argv[2], "--help", NULL });
	else if (!strcmp(argv[1], "help") || !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h"))
		status = usage(stdout, EXIT_SUCCESS);
	else if (!strcmp(argv[1], "version") || !strcmp(argv[1], "--version"))
		puts("profctl " KPROF_VERSION);
	else if (!strcmp(argv[1], "--list-cmds"))
		list_commands();
	else
		status = run(argc - 1, argv + 1);

	progress_clear();
	if (fflush(stdout) && !status)
		die("cannot write to standard output: %m");
	return status;
}
