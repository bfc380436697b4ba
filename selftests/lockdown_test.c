// SPDX-License-Identifier: GPL-2.0-only
/* Lockdown lasts until a reboot, so this runs last in a guest, and nowhere else. */
#include "lib/harness.h"
#include "lib/user.h"

#define LOCKDOWN "/sys/kernel/security/lockdown"

CASE(confidentiality_is_obeyed)
{
	write_file(LOCKDOWN, "integrity");
	EXPECT_TRUE(has_kernel_address(capture_self()));

	write_file(LOCKDOWN, "confidentiality");
	EXPECT_ERRNO(EPERM, open(KPROF_DEVICE, O_RDONLY));
	EXPECT_EQ(-EPERM, nl_do(START, A_U32(PID, getpid())));
	EXPECT_CONTAINS(nl_last.message, "lockdown");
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
