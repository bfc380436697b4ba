/* SPDX-License-Identifier: GPL-2.0-only */
/* What harness.h does around the cases. */
#ifndef SELFTESTS_SUITE_H
#define SELFTESTS_SUITE_H

#include "base.h"

/* Unless @met, exits with the status of a skip. For use before the first case. */
void require(bool met, const char *reason);
/* Exits with the status of a skip unless this is root, on a machine that can run the tests. */
void suite_begin(void);
void case_begin(void);
void case_end(void);
/* Copies a program of workloads/ into the case's directory, where it loads fast. */
void copy_workload(const char *name);
/* Writes to a file in /proc or /sys. Its old value is put back when the case ends. */
void set_for_case(const char *path, const char *value);

bool is_near(const char *what, double want, double got, double within);
bool contains(const char *text, const char *part);

#endif
