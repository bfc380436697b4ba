// SPDX-License-Identifier: GPL-2.0-only
#include <regex.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "profctl.h"

struct command *command_start(const char *const *argv, void (*prepare)(void))
{
	struct command *cmd = zalloc(sizeof(*cmd));
	const char *program = argv[0];

	if (!strcmp(program, "profctl"))
		program = getenv("PROFCTL") ?: program;
	cmd->out_fd = MUST(memfd_create("out", MFD_CLOEXEC));
	cmd->err_fd = MUST(memfd_create("err", MFD_CLOEXEC));
	cmd->pid = MUST(fork());
	if (cmd->pid)
		return cmd;

	dup2(cmd->out_fd, STDOUT_FILENO);
	dup2(cmd->err_fd, STDERR_FILENO);
	if (prepare)
		prepare();
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	execvp(program, (char *const *)argv);
	die("%s: %m", program);
}

static char *contents(int fd)
{
	return read_file(format("/proc/self/fd/%d", fd));
}

struct command *command_wait(struct command *cmd)
{
	cmd->status = reap(cmd->pid);
	cmd->out = contents(cmd->out_fd);
	cmd->err = contents(cmd->err_fd);
	close(cmd->out_fd);
	close(cmd->err_fd);
	return cmd;
}

char *command_output(struct command *cmd)
{
	if (command_wait(cmd)->status)
		die("a command ended with status %d:\n%s", cmd->status, cmd->err);
	return cmd->out;
}

static bool is_recording(struct command *cmd)
{
	bool ended = task_state(cmd->pid) == 'Z';
	const char *err = contents(cmd->err_fd);

	if (!strncmp(err, "recording", 9) || strstr(err, "\nrecording"))
		return true;
	if (ended)
		die("profctl ended before it recorded:\n%s", err);
	sleep_ns(20 * MS);
	return false;
}

struct command *record_await(struct command *cmd)
{
	WAIT_UNTIL(is_recording(cmd));
	return cmd;
}

void record_stop(struct command *cmd)
{
	MUST(kill(cmd->pid, SIGINT));
	command_output(cmd);
}

int64_t folded_ns(const char *folded, const char *regex)
{
	char *copy = format("%s", folded), *rest = copy, *line;
	int64_t sum = 0;
	regex_t compiled;

	if (regcomp(&compiled, regex, REG_EXTENDED | REG_NOSUB))
		die("a bad regular expression: %s", regex);
	while ((line = strsep(&rest, "\n")) && *line) {
		char *weight = strrchr(line, ' ');

		if (!weight || !weight[1] || weight[1 + strspn(weight + 1, "0123456789")])
			die("not a folded stack: %s", line);
		*weight++ = '\0';
		if (!regexec(&compiled, line, 0, NULL, 0))
			sum += atoll(weight) * US;
	}
	regfree(&compiled);
	free(copy);
	return sum;
}

json_t *parse_json(const char *text)
{
	json_error_t error;
	json_t *root = json_loads(text, 0, &error);

	if (!root)
		die("not JSON: line %d: %s", error.line, error.text);
	return root;
}

int64_t json_number(const json_t *object, const char *key)
{
	const json_t *member = json_object_get(object, key);

	if (!json_is_integer(member))
		die("the report has no integer \"%s\"", key);
	return json_integer_value(member);
}

int64_t json_thread_sum(const json_t *report, pid_t tid, const char *key)
{
	int64_t sum = 0;
	json_t *thread;
	size_t i;

	json_array_foreach(json_object_get(report, "threads"), i, thread)
		if (tid < 0 || json_number(thread, "tid") == tid)
			sum += json_number(thread, key);
	return sum;
}
