/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a test program includes. It writes its cases as CASE(name) and ends with CASES_MAIN.
 * Each case starts in an empty directory, and its cgroups and captures are removed after it.
 */
#ifndef SELFTESTS_HARNESS_H
#define SELFTESTS_HARNESS_H

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "kselftest_harness.h"

#include "cgroup.h"
#include "load.h"
#include "profctl.h"
#include "stream.h"
#include "suite.h"

FIXTURE(kprof)
{
	int64_t began;
};

FIXTURE_SETUP(kprof)
{
	self->began = now_ns();
	case_begin();
}

FIXTURE_TEARDOWN_PARENT(kprof)
{
	case_end();
	note("took %.1f s", (double)(now_ns() - self->began) / SEC);
}

/* Starts the definition of a function that keeps its name and its frame. */
#define NAMED __attribute__((noipa)) static void

#define CASE(name) TEST_F_TIMEOUT(kprof, name, 300)

#define CASES_MAIN                                  \
	int main(int argc, char **argv)             \
	{                                           \
		suite_begin();                      \
		exit(test_harness_run(argc, argv)); \
	}

/* Logs the figures even when they pass, so that a margin which wears thin can be seen. */
#define EXPECT_NEAR(want, got, within) EXPECT_TRUE(is_near(#got, (want), (got), (within)))

/* The call must return -1 and set errno to @err. */
#define EXPECT_ERRNO(err, call) EXPECT_EQ(err, (long)(call) == -1 ? errno : 0)

#define EXPECT_CONTAINS(text, part) EXPECT_TRUE(contains(text, part))

#endif
