/* SPDX-License-Identifier: GPL-2.0-only */
/* What DWARF calls a function. */
#ifndef SYMBOLS_DIE_NAME_H
#define SYMBOLS_DIE_NAME_H

#include <elfutils/libdw.h>

#include "util/map.h"

/* Its mangled name if it has one, or else its bare name. NULL if neither can be read. */
const char *die_linkage_name(Dwarf_Die *die);
/* The same, but a bare name gets its classes and namespaces. The cache owns those. */
const char *die_name(struct map *cache, Dwarf_Die *die);

#endif /* SYMBOLS_DIE_NAME_H */
