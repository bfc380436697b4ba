// SPDX-License-Identifier: GPL-2.0-only
#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

#include "symbols/locate.h"
#include "symbols/python_outline.h"

#define MAX_SOURCE (4 << 20)
/* CPython's own limit. */
#define MAX_NESTING 100
#define TAB_SIZE    8

struct outline_request {
	uint32_t pid;
	char path[NAME_MAX_TEXT];
};

struct scanner {
	const char *p, *end;
	uint32_t line;
};

struct scope {
	size_t indent;
	size_t length; /* of what the names within it start with */
};

static bool take(struct scanner *s, const char *text)
{
	size_t length = strlen(text);

	if ((size_t)(s->end - s->p) < length || memcmp(s->p, text, length))
		return false;
	s->p += length;
	return true;
}

static bool take_newline(struct scanner *s)
{
	if (!take(s, "\r\n") && !take(s, "\n") && !take(s, "\r"))
		return false;
	s->line++;
	return true;
}

static void take_any(struct scanner *s)
{
	if (!take_newline(s) && s->p < s->end)
		s->p++;
}

/* Returns the column that they reach from the start of a line. */
static size_t take_blanks(struct scanner *s)
{
	size_t column = 0;

	for (; s->p < s->end && (*s->p == ' ' || *s->p == '\t' || *s->p == '\f'); s->p++)
		column = *s->p == ' '  ? column + 1 :
			 *s->p == '\t' ? (column / TAB_SIZE + 1) * TAB_SIZE :
					 0;
	return column;
}

static bool take_keyword(struct scanner *s, const char *word)
{
	struct scanner after = *s;

	if (!take(&after, word) || !take_blanks(&after))
		return false;
	*s = after;
	return true;
}

static bool take_string(struct scanner *s, const char *quotes)
{
	if (!take(s, quotes))
		return false;
	while (s->p < s->end && !take(s, quotes)) {
		take(s, "\\");
		take_any(s);
	}
	return true;
}

/* To the start of the next logical line. */
static void take_statement(struct scanner *s)
{
	for (int depth = 0; s->p < s->end && (depth > 0 || !take_newline(s));) {
		if (*s->p == '#') {
			while (s->p < s->end && *s->p != '\n' && *s->p != '\r')
				s->p++;
		} else if (*s->p == '"' || *s->p == '\'') {
			char quotes[] = { *s->p, *s->p, *s->p, '\0' };

			if (!take_string(s, quotes))
				take_string(s, quotes + 2);
		} else {
			depth += (*s->p == '(' || *s->p == '[' || *s->p == '{') -
				 (*s->p == ')' || *s->p == ']' || *s->p == '}');
			take(s, "\\");
			take_any(s);
		}
	}
}

static int take_name(struct scanner *s)
{
	const char *start = s->p;

	while (s->p < s->end && (isalnum((uint8_t)*s->p) || *s->p == '_' || *s->p & 0x80))
		s->p++;
	return (int)(s->p - start);
}

void python_outline_make(struct helper_call *call, const char *source, size_t size)
{
	struct scanner s = { source, source + size, 1 };
	struct scope scopes[MAX_NESTING + 1] = { 0 };
	char prefix[NAME_MAX_TEXT] = "", entry[NAME_MAX_TEXT + 16];
	uint32_t decorated = 0;
	size_t depth = 0;

	for (take(&s, "\xef\xbb\xbf"); s.p < s.end; take_statement(&s)) {
		size_t indent = take_blanks(&s), outer, inner;
		uint32_t first = decorated ?: s.line;
		const char *name;
		bool is_class;
		int length;

		if (s.p == s.end || *s.p == '#' || *s.p == '\n' || *s.p == '\r')
			continue;
		while (depth && scopes[depth].indent >= indent)
			depth--;
		decorated = *s.p == '@' ? first : 0;
		take_keyword(&s, "async");
		is_class = take_keyword(&s, "class");
		if (!is_class && !take_keyword(&s, "def"))
			continue;

		name = s.p;
		length = take_name(&s);
		outer = scopes[depth].length;
		inner = outer + snprintf(prefix + outer, sizeof(prefix) - outer, "%.*s.%s", length,
					 name, is_class ? "" : "<locals>.");
		if (inner >= sizeof(prefix) || depth == MAX_NESTING)
			return;
		scopes[++depth] = (struct scope){ indent, inner };
		length = sprintf(entry, "\n%u %.*s", first, (int)outer + length, prefix);
		array_append(&call->reply, entry, length);
	}
}

/* A file that is not the process's own is harmless, as a name must be on its line to count. */
static void outline(struct helper_call *call)
{
	const struct outline_request *request = call->request;
	int fd = locate_reopen(locate_in_root(request->pid, request->path));
	char *source = xmalloc(MAX_SOURCE);
	ssize_t size;

	if (fd < 0)
		fd = locate_open(request->path);
	size = read(fd, source, MAX_SOURCE);
	if (size > 0)
		python_outline_make(call, source, size);
	if (fd >= 0)
		close(fd);
	free(source);
}

struct helper_job *python_outline_submit(struct helpers *pool, const struct kprof_trace *trace,
					 const char *path)
{
	struct outline_request request = { .pid = trace->pid };

	snprintf(request.path, sizeof(request.path), "%s", path);
	return helper_submit(pool, &(struct helper_request){ .run = outline,
							     .data = &request,
							     .size = sizeof(request),
							     .group = trace->cgroup_id,
							     .fd = -1 });
}

void python_outline_qualify(const char *outline, struct python_function *function)
{
	size_t length, own = strlen(function->name);
	char start[16];

	sprintf(start, "\n%u ", function->first_line);
	outline = strstr(outline, start);
	if (!outline)
		return;
	outline += strlen(start);
	length = strcspn(outline, "\n");
	if (length > own && length < sizeof(function->name) && outline[length - own - 1] == '.' &&
	    !memcmp(outline + length - own, function->name, own))
		snprintf(function->name, sizeof(function->name), "%.*s", (int)length, outline);
}
