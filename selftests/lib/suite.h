/* SPDX-License-Identifier: GPL-2.0-only */
/* What harness.h does around the cases. */
#ifndef SELFTESTS_SUITE_H
#define SELFTESTS_SUITE_H

#include "base.h"

/* Exits with the status of a skip unless this is root, on a machine that can run the tests. */
void suite_begin(void);
void case_begin(void);
void case_end(void);

bool is_near(const char *what, double want, double got, double within);
bool contains(const char *text, const char *part);

#endif
