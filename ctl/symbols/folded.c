// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>

#include "symbols/folded.h"

/* Thousands of empty functions may share an address. */
#define MAX_COMPARED 256
#define OTHERS	     " or others"

void folded_add(struct folded *folded, const char *linkage_name)
{
	char name[NAME_MAX_TEXT];
	size_t at = 0;
	int order = 1;

	name_demangle(name, linkage_name, false);
	while (at < folded->count && (order = strcmp(name, folded->names[at])) > 0)
		at++;
	if (!order || at == ARRAY_SIZE(folded->names))
		return;
	folded->count = MIN(folded->count + 1, ARRAY_SIZE(folded->names));
	memmove(folded->names + at + 1, folded->names + at,
		(folded->count - 1 - at) * sizeof(*folded->names));
	memcpy(folded->names[at], name, strlen(name) + 1);
}

static bool starts_with(const char *name, const char *prefix)
{
	return !strncmp(name, prefix, strlen(prefix));
}

/* Libraries give one function such names as well as its own. */
static bool may_be_alias(const struct symbol *symbol)
{
	/* glibc's inner names; operators new and delete; transactional clones. */
	static const char *const prefixes[] = {
		"__", "_IO_", "_Znw", "_Zna", "_Zdl", "_Zda", "_ZGT"
	};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(symbol->name, prefixes[i]))
			return true;
	/* Every inline function and template is weak. */
	return symbol->binding == STB_WEAK && !starts_with(symbol->name, "_Z");
}

static bool holds_name(const struct symbol *a, const struct symbol *b)
{
	return memmem(a->name, strcspn(a->name, "@"), b->name, strcspn(b->name, "@"));
}

/* A symbol table does not say whether a second name was declared, or came of folding. */
static bool is_other_function(const struct symtab *table, const struct symbol *a,
			      const struct symbol *b)
{
	if (a == b || a->size != b->size || b->is_plt || b->is_variable || may_be_alias(a) ||
	    may_be_alias(b))
		return false;
	/* GCC folds static functions by itself. */
	if (table->linker_can_fold || (a->binding == STB_LOCAL && b->binding == STB_LOCAL))
		return true;
	/* Such as free and cfree, or fopen and fopen64. */
	return !holds_name(a, b) && !holds_name(b, a);
}

void folded_add_symbols(struct folded *folded, const struct symtab *table,
			const struct symbol *symbol)
{
	const struct symbol *other = symbol, *end = table->symbols.v + table->symbols.n;
	bool any = false;

	if (symbol->is_plt || !symbol->size)
		return;
	while (other > table->symbols.v && other[-1].start == symbol->start &&
	       symbol - other < MAX_COMPARED)
		other--;
	for (; other < end && other->start == symbol->start && other - symbol < MAX_COMPARED;
	     other++) {
		if (!is_other_function(table, symbol, other))
			continue;
		folded_add(folded, other->name);
		any = true;
	}
	if (any)
		folded_add(folded, symbol->name);
}

bool folded_name(const struct folded *folded, char out[NAME_MAX_TEXT])
{
	size_t shown = MIN(folded->count, FOLDED_SHOWN), length = 0;

	if (folded->count < 2)
		return false;
	/* Long names are cut alike, so that none hides the rest. */
	for (size_t i = 0; i < shown; i++)
		length += snprintf(out + length, NAME_MAX_TEXT - length, "%s%.*s", i ? " or " : "",
				   (int)((NAME_MAX_TEXT - sizeof(OTHERS)) / shown - strlen(" or ")),
				   folded->names[i]);
	if (folded->count > shown)
		memcpy(out + length, OTHERS, sizeof(OTHERS));
	return true;
}
