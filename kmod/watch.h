/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_WATCH_H
#define _KPROF_WATCH_H

#define KPROF_UNWATCHED 0

/* Stays the same for as long as the kprobes see every change; KPROF_UNWATCHED if they do not. */
extern unsigned int kprof_watch_epoch;

void kprof_watch_init(void);
void kprof_watch_exit(void);
void kprof_watch_get(void);
void kprof_watch_put(void);
void kprof_watch_check(void);
bool kprof_watch_registered(void);
bool kprof_watch_disarmed(void);

#endif /* _KPROF_WATCH_H */
