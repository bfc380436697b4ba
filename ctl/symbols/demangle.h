/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SYMBOLS_DEMANGLE_H
#define SYMBOLS_DEMANGLE_H

#include <stdbool.h>
#include <stddef.h>

/* A C++ or Rust name without its parameters, cut to fit. False if it is neither. */
bool demangle(char *text, size_t size, const char *mangled);

#endif /* SYMBOLS_DEMANGLE_H */
