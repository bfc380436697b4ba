// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>

#include "symbols/demangle.h"
#include "symbols/name.h"

/* The demanglers take stack in proportion to this. */
#define MAX_MANGLED 4096

static size_t text_size(const char *text)
{
	return text ? strnlen(text, NAME_MAX_TEXT - 1) + 1 : 0;
}

static uint32_t add_text(struct kprof_name *name, size_t *at, const char *text)
{
	size_t size = text_size(text);

	if (!size)
		return 0;
	memcpy((char *)name + *at, text, size - 1);
	*at += size;
	return *at - size;
}

struct kprof_name *name_new(uint64_t start, const struct function *functions, size_t count)
{
	size_t at = sizeof(struct kprof_name) + count * sizeof(struct kprof_function), size = at;
	struct kprof_function *out;
	struct kprof_name *name;

	for (size_t i = 0; i < count; i++)
		size += text_size(functions[i].name) + text_size(functions[i].file);
	name = xcalloc(1, ALIGN8(size));
	*name = (struct kprof_name){
		.rec = { .type = KPROF_RECORD_NAME, .size = ALIGN8(size) },
		.nr_functions = count,
		.start = start,
		.functions_offset = count ? sizeof(*name) : 0,
		.function_size = sizeof(*out),
	};
	out = (struct kprof_function *)(name + 1);
	for (size_t i = 0; i < count; i++) {
		out[i].name_offset = add_text(name, &at, functions[i].name);
		out[i].file_offset = add_text(name, &at, functions[i].file);
		out[i].line = functions[i].line;
	}
	return name;
}

bool name_is_sound(const struct kprof_name *name, size_t size)
{
	const struct kprof_function *functions = (const void *)(name + 1);

	if (size < sizeof(*name) || name->rec.type != KPROF_RECORD_NAME ||
	    name->rec.size > MIN(size, KPROF_MAX_RECORD) || name->rec.size % 8 ||
	    name->functions_offset != sizeof(*name) || name->function_size != sizeof(*functions) ||
	    name->rec.size <= sizeof(*name) + name->nr_functions * sizeof(*functions) ||
	    ((const char *)name)[name->rec.size - 1])
		return false;
	for (size_t i = 0; i < name->nr_functions; i++)
		if (MAX(functions[i].name_offset, functions[i].file_offset) >= name->rec.size)
			return false;
	return true;
}

bool name_has_lines(const struct kprof_name *name)
{
	struct kprof_function innermost;

	if (!name->nr_functions)
		return false;
	memcpy(&innermost, (const char *)name + name->functions_offset, sizeof(innermost));
	return innermost.line;
}

/* Compilers name a function's specialised copies and split-off parts with a suffix. */
static void drop_suffix(char *name, bool is_go)
{
	static const char *const suffixes[] = { "isra", "constprop",  "part",	  "cold",
						"llvm", "localalias", "lto_priv", "__uniq" };

	for (char *dot = name; *dot && (dot = strchr(dot + 1, '.'));) {
		size_t length = strcspn(dot + 1, ".");
		bool drop = is_go && !strcmp(dot, ".abi0");

		for (size_t i = 0; i < ARRAY_SIZE(suffixes) && !is_go; i++)
			drop |= length == strlen(suffixes[i]) &&
				!strncmp(dot + 1, suffixes[i], length);
		if (drop)
			*dot = 0;
	}
}

char *name_demangle(char out[NAME_MAX_TEXT], const char *linkage_name, bool is_go)
{
	char bare[MAX_MANGLED], *version;

	*(char *)mempcpy(bare, linkage_name, strnlen(linkage_name, sizeof(bare) - 1)) = 0;
	version = is_go ? NULL : strchr(bare, '@');
	if (version && version != bare)
		*version = 0;
	drop_suffix(bare, is_go);
	if (bare[0] != '_' || (bare[1] != 'Z' && bare[1] != 'R') ||
	    !demangle(out, NAME_MAX_TEXT, bare))
		*(char *)mempcpy(out, bare, text_size(bare) - 1) = 0;
	return out;
}

char *name_of_symbol(char out[NAME_MAX_TEXT], const struct symbol *symbol, bool is_go)
{
	size_t length = strlen(name_demangle(out, symbol->name, is_go));

	if (symbol->is_plt)
		snprintf(out + length, NAME_MAX_TEXT - length, "@plt");
	return out;
}
