// SPDX-License-Identifier: GPL-2.0-only
/* GCC gives no mangled name to what is private to a file: lambdas, and methods of local classes. */
#include <dwarf.h>
#include <stdio.h>

#include "symbols/die_name.h"
#include "symbols/name.h"

#define MAX_LINKS   16
#define MAX_SCOPES  16
#define MAX_NESTING 256

static bool follow(Dwarf_Attribute *link, Dwarf_Die *to)
{
	Dwarf *shared;

	if (link->form != DW_FORM_ref_sup4)
		return dwarf_formref_die(link, to);
	/* libdw would look for this one in the file that it is in. */
	shared = dwarf_getalt(dwarf_cu_getdwarf(link->cu));
	return shared && dwarf_offdie(shared, load_le(link->valp, 4), to);
}

static const char *text_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static bool is_mangled(const char *name)
{
	return name && (!strncmp(name, "_Z", 2) || !strncmp(name, "_R", 2));
}

/* Also moves to the entry that declares it. */
static const char *find_name(Dwarf_Die *die)
{
	const char *linkage = NULL, *name = NULL;
	Dwarf_Attribute link;
	Dwarf_Die next;

	for (int i = 0; i < MAX_LINKS; i++) {
		linkage = linkage ?: text_of(die, DW_AT_linkage_name);
		linkage = linkage ?: text_of(die, DW_AT_MIPS_linkage_name);
		name = name ?: text_of(die, DW_AT_name);
		if (is_mangled(linkage))
			return linkage;
		if ((!dwarf_attr(die, DW_AT_abstract_origin, &link) &&
		     !dwarf_attr(die, DW_AT_specification, &link) &&
		     !dwarf_attr(die, DW_AT_signature, &link)) ||
		    !follow(&link, &next))
			break;
		*die = next;
	}
	/* In C a linkage name is an internal alias, such as __GI_memcpy. */
	return name ?: linkage;
}

const char *die_linkage_name(Dwarf_Die *die)
{
	Dwarf_Die declaration = *die;

	return find_name(&declaration);
}

static bool is_scope(Dwarf_Die *die)
{
	int tag = dwarf_tag(die);

	return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_union_type ||
	       tag == DW_TAG_structure_type || tag == DW_TAG_subprogram;
}

/* An entry does not point to its parent, but comes after it and before its next sibling. */
static bool find_scope(Dwarf_Die *die, Dwarf_Die *scope)
{
	bool found = false;
	Dwarf_Die at, next;
	int language;

	if (!dwarf_diecu(die, &at, NULL, NULL))
		return false;
	language = dwarf_srclang(&at);
	if (language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11)
		return false;
	for (int depth = 0; depth < MAX_NESTING && !dwarf_child(&at, &at); depth++) {
		while (!dwarf_siblingof(&at, &next) && next.addr > at.addr &&
		       next.addr <= die->addr)
			at = next;
		if (at.addr >= die->addr)
			break;
		if (is_scope(&at)) {
			*scope = at;
			found = true;
		}
	}
	return found;
}

static bool is_lambda(Dwarf_Die *type)
{
	Dwarf_Die member;

	for (int end = dwarf_child(type, &member); !end; end = dwarf_siblingof(&member, &member))
		if (!strncmp(text_of(&member, DW_AT_name) ?: "", "operator()", 10))
			return true;
	return false;
}

/* The compiler numbers lambdas, but DWARF does not hold the number. */
static void describe_nameless(char text[NAME_MAX_TEXT], Dwarf_Die *scope)
{
	int line = 0, column = 0;

	dwarf_decl_line(scope, &line);
	dwarf_decl_column(scope, &column);
	if (dwarf_tag(scope) == DW_TAG_namespace)
		snprintf(text, NAME_MAX_TEXT, "(anonymous namespace)");
	else
		snprintf(text, NAME_MAX_TEXT, "{%s at %d:%d}",
			 is_lambda(scope) ? "lambda" : "unnamed type", line, column);
}

static const char *qualify(struct map *cache, Dwarf_Die die, int depth)
{
	const char *name = find_name(&die), *known, *outer = NULL;
	char own[NAME_MAX_TEXT], demangled[NAME_MAX_TEXT], *whole;
	Dwarf_Die scope;

	if (is_mangled(name) || (!name && (!depth || dwarf_tag(&die) == DW_TAG_subprogram)))
		return name;
	known = map_get_ptr(cache, (uintptr_t)die.addr);
	if (known)
		return known;
	if (!name)
		describe_nameless(own, &die);
	if (depth < MAX_SCOPES && find_scope(&die, &scope))
		outer = qualify(cache, scope, depth + 1);
	whole = outer ? xasprintf("%s%s::%s", name_demangle(demangled, outer, false),
				  dwarf_tag(&scope) == DW_TAG_subprogram ? "()" : "", name ?: own) :
			xstrdup(name ?: own);
	map_at(cache, (uintptr_t)die.addr)->ptr = whole;
	return whole;
}

const char *die_name(struct map *cache, Dwarf_Die *die)
{
	return qualify(cache, *die, 0);
}
