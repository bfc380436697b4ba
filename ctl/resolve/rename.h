/* SPDX-License-Identifier: GPL-2.0-only */
/* Gives the frames of a resolved recording better names, from debug files found afterwards. */
#ifndef RESOLVE_RENAME_H
#define RESOLVE_RENAME_H

#include "resolve/source.h"
#include "symbols/namer.h"

struct renamer;

/* NULL if the options give it nothing to do. After renamer_clear() it is freed by free(). */
struct renamer *renamer_new(struct resolve_env *env);
/* Takes an OBJECT, a FRAME or a NAME. */
void renamer_see(struct renamer *renamer, const struct kprof_record *rec);
void renamer_flush(struct renamer *renamer);
void renamer_clear(struct renamer *renamer);

/* Emits the NOTE for a job that timed out, crashed, or found its file too large or damaged. */
void report_debug_failure(struct resolve_env *env, const char *path, enum name_outcome outcome,
			  bool from_server, bool may_pass);
/* For a file with part of a binary's DWARF that was not found. */
void report_debug_lack(struct resolve_env *env, const char *path, const char *lacks,
		       bool has_build_id);

#endif /* RESOLVE_RENAME_H */
