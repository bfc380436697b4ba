/* SPDX-License-Identifier: GPL-2.0-only */
/* top on a terminal. There is one at a time. */
#ifndef CMD_TOP_SCREEN_H
#define CMD_TOP_SCREEN_H

#include "cmd/top/board.h"

/* Returns 0, or -1 after printing an error. Until it closes, standard error is held back. */
int screen_open(const char *title, const struct board *options);
void screen_close(void);

/* Takes ownership of the profile. */
void screen_show(struct profile *p);
/* Acts on the keys that are waiting, and on a change of size. Returns false to quit. */
bool screen_read_keys(void);

#endif /* CMD_TOP_SCREEN_H */
