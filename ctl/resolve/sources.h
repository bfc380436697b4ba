/* SPDX-License-Identifier: GPL-2.0-only */
/* The table of frame sources, in the order in which they are asked. */
#ifndef RESOLVE_SOURCES_H
#define RESOLVE_SOURCES_H

#include "resolve/source.h"

extern const struct frame_source elf_source, jit_source, kernel_source;
extern const struct frame_source java_source, python_source;

static const struct frame_source *const frame_sources[] = {
	&elf_source, &java_source, &jit_source, &python_source, &kernel_source,
};

#define NR_SOURCES ARRAY_SIZE(frame_sources)

#endif /* RESOLVE_SOURCES_H */
