// SPDX-License-Identifier: GPL-2.0-only
#include <linux/capability.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cmd/cmd.h"
#include "capture/capture.h"
#include "capture/event_probe.h"
#include "profile/warnings.h"
#include "util/event.h"
#include "util/file.h"
#include "util/options.h"

static const struct usage usage = {
	"Usage: profctl doctor\n\n"
	"Checks for problems that would prevent a capture here, or leave it without names\n"
	"or counters, and says how to fix each. The exit status is 1 if a capture cannot\n"
	"be made.\n",

	"  sudo profctl doctor\n",
};

enum verdict {
	OK,
	WARN,
	FAIL
};

/* Returns whether a capture is still possible. */
static __printf(3, 4) bool say(enum verdict verdict, const char *topic, const char *format, ...)
{
	static const char *const words[] = { "ok", "warn", "FAIL" };
	va_list args;

	printf("%-5s %-14s ", words[verdict], topic);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
	return verdict != FAIL;
}

static bool capable(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3];

	return !syscall(SYS_capget, &header, data) &&
	       data[CAP_TO_INDEX(capability)].effective >> capability % 32 & 1;
}

static bool check_privilege(void)
{
	const char *fault = capture_namespace_fault();

	if (fault)
		return say(FAIL, "privilege", "%s", fault);
	if (!capable(CAP_PERFMON) && !capable(CAP_SYS_ADMIN))
		return say(FAIL, "privilege", "a capture needs root or CAP_PERFMON: use sudo");
	return say(OK, "privilege", "may capture");
}

static void count_capture(void *count, const struct kprof_status *status)
{
	++*(int *)count;
	if (status->stopped_at && !status->reader_pid)
		say(WARN, "captures",
		    "'%s' is stopped with unread data: use 'profctl drain' or 'profctl stop --discard'",
		    status->header->name);
}

static bool check_sampling(struct kprof_control *control)
{
	enum probe_result result;
	struct kprof_event event;
	struct kprof_error err;
	int count = 0;

	if (kprof_get_all(control, count_capture, &count, &err))
		return say(FAIL, "captures", "%s", err.text);
	if (count >= KPROF_MAX_CAPTURES)
		return say(FAIL, "captures", "all %d are in use: stop one; see 'profctl status'",
			   count);
	say(OK, "captures", "%d of %d in use", count, KPROF_MAX_CAPTURES);

	event_parse("cpu-clock", &event);
	result = probe_fire(control, &event, &err);
	if (result == PROBE_FAILED || result == PROBE_REFUSED)
		return say(FAIL, "sampling", "%s", err.text);
	if (result == PROBE_WORKS)
		say(OK, "sampling",
		    "a probe capture from " KPROF_DEVICE " got its cpu-clock events");
	else
		say(WARN, "sampling", "cpu-clock %s", probe_text(result));

	event_parse("cycles", &event);
	result = probe_fire(control, &event, &err);
	if (result == PROBE_WORKS)
		return say(OK, "counters", "cycles works");
	return say(WARN, "counters", "cycles %s: use cpu-clock, or give the virtual machine a PMU",
		   probe_text(result));
}

static void say_lack(void *ctx, const struct warning *warning)
{
	say(WARN, "kernel", "%s", warning->text);
}

static bool check_kernel(struct kprof_control *control)
{
	struct kprof_error err;
	uint64_t lacks;

	if (probe_lacks(control, &lacks, &err))
		return say(FAIL, "kernel", "%s", err.text);
	if (!lacks)
		say(OK, "kernel", "has every tracepoint and kprobe that kprof uses");
	warnings_of_kernel(lacks, say_lack, NULL);
	return true;
}

static void check_names(void)
{
	char restricted[16], lockdown[128];

	file_read(restricted, sizeof(restricted), "/proc/sys/kernel/kptr_restrict");
	file_read(lockdown, sizeof(lockdown), "/sys/kernel/security/lockdown");
	if (strstr(lockdown, "[confidentiality]"))
		say(WARN, "kernel frames", "lockdown withholds them: boot with lockdown=integrity");
	else if (!strcmp(restricted, "2"))
		say(WARN, "kernel frames", "withheld: run 'sysctl kernel.kptr_restrict=1'");
	else if (!capable(CAP_SYSLOG))
		say(WARN, "kernel frames", "they need CAP_SYSLOG: use sudo");
	else
		say(OK, "kernel frames", "visible");

	if (capable(CAP_SYS_PTRACE) && (capable(CAP_SYS_ADMIN) || capable(CAP_CHECKPOINT_RESTORE)))
		say(OK, "binaries",
		    "mapped files can be opened, also deleted ones and a container's");
	else
		say(WARN, "binaries",
		    "deleted files and a container's get no names without CAP_SYS_PTRACE and CAP_CHECKPOINT_RESTORE: use sudo");
}

static void check_cgroups(void)
{
	const char *mount = cgroup_mount();
	char controllers[256] = " ";

	if (!mount) {
		say(WARN, "cgroups",
		    "cgroup2 is not mounted, so --cgroup, --unit and --container cannot work: boot with systemd.unified_cgroup_hierarchy=1");
		return;
	}
	file_read(controllers + 1, sizeof(controllers) - 2, "%s/cgroup.controllers", mount);
	controllers[strlen(controllers)] = ' ';
	if (strstr(controllers, " cpu "))
		say(OK, "cgroups", "cgroup2 is at %s", mount);
	else
		say(WARN, "cgroups",
		    "cgroup2 is at %s without the cpu controller, so throttled time is not shown: boot with systemd.unified_cgroup_hierarchy=1",
		    mount);
}

int cmd_doctor(int argc, char **argv)
{
	struct kprof_control *control;
	struct kprof_error err;
	bool possible;

	options_parse_none(argc, argv, &usage);

	possible = check_privilege();
	control = kprof_control_open(&err);
	if (control)
		say(OK, "module", "kprof is loaded, and speaks this profctl's protocol");
	else
		possible = say(FAIL, "module", "%s", err.text);
	possible = possible && check_sampling(control) && check_kernel(control);
	check_names();
	/* In a namespace, a mount need not show the root, and would be taken for missing. */
	if (!capture_namespace_fault())
		check_cgroups();

	kprof_control_close(control);
	return possible ? EXIT_SUCCESS : EXIT_FAILURE;
}
