// SPDX-License-Identifier: GPL-2.0-only
/* Lockdown lasts until a reboot, so this runs last in a guest, and nowhere else. */
#include "lib/harness.h"
#include "lib/user.h"

#define LOCKDOWN "/sys/kernel/security/lockdown"

static bool withholds_addresses(const char *name)
{
	int fd = open(KPROF_DEVICE, O_RDONLY);

	return fd < 0 ? errno == EPERM : device_attach(fd, name, 0) == -EPERM;
}

CASE(confidentiality_is_obeyed)
{
	struct kprof_symbol symbol = {};
	struct stream *before;
	int err;

	write_file(LOCKDOWN, "integrity");
	before = capture_self();
	EXPECT_TRUE(has_kernel_address(before));
	for_each_record(before, WAIT, wait, wait)
		if (wait->trace.nr_kernel)
			symbol.addr = trace_kernel(&wait->trace)[0];
	EXPECT_EQ(0, ioctl(before->fd, KPROF_IOC_SYMBOL, &symbol));
	NL(START, A_STR(NAME, CAPTURE), A_U32(PID, getpid()));

	write_file(LOCKDOWN, "confidentiality");
	EXPECT_ERRNO(EPERM, ioctl(before->fd, KPROF_IOC_SYMBOL, &symbol));
	EXPECT_TRUE(withholds_addresses(CAPTURE));
	err = nl_do(START, A_U32(PID, getpid()));
	if (err) {
		EXPECT_EQ(-EPERM, err);
		EXPECT_CONTAINS(nl_last.message, "lock");
	} else {
		EXPECT_FALSE(has_kernel_address(capture_self()));
	}
}

/* The test builds are unsigned, and the kernel is locked down by now. */
CASE(an_unsigned_module_is_explained)
{
	struct command *cmd;

	command_output(command_start(ARGS("rmmod", "kprof"), NULL));
	cmd = profctl_try("doctor");
	EXPECT_EQ(1, cmd->status);
	EXPECT_CONTAINS(cmd->out, "sign");
}

int main(int argc, char **argv)
{
	const char *module = getenv("KPROF_KO");

	require(getenv("KPROF_LOCKDOWN") && module, "cannot be undone, so only make test runs it");
	require(!access(LOCKDOWN, W_OK), "the kernel has no lockdown");
	if (access(KPROF_DEVICE, F_OK))
		command_output(command_start(ARGS("insmod", module), NULL));
	suite_begin();
	return test_harness_run(argc, argv);
}
