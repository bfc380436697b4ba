// SPDX-License-Identifier: GPL-2.0-only
/* A file of its own, because libiberty's header declares another xmemdup(). */
#include <setjmp.h>
#include <string.h>
#include <sys/param.h>

/* Debian gives libiberty's headers a folder, and Fedora does not. */
#if __has_include("libiberty/demangle.h")
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#include "symbols/demangle.h"

struct demangled {
	char *text;
	size_t size, length;
	jmp_buf full;
};

static void append(const char *piece, size_t length, void *ctx)
{
	struct demangled *out = ctx;
	size_t room = out->size - 1 - out->length;

	memcpy(out->text + out->length, piece, MIN(length, room));
	out->length += MIN(length, room);
	out->text[out->length] = 0;
	/* A short name can expand without end. These demanglers keep their state on the stack. */
	if (length > room)
		longjmp(out->full, 1);
}

bool demangle(char *text, size_t size, const char *mangled)
{
	struct demangled out = { .text = text, .size = size };

	if (setjmp(out.full))
		return true;
	/* Rust's older names are valid C++ ones too, with a hash at the end. */
	if (rust_demangle_callback(mangled, 0, append, &out))
		return true;
	out.length = 0;
	return cplus_demangle_v3_callback(mangled, DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, append, &out);
}
