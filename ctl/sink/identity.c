// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <stdio.h>

#include "sink/protocol.h"
#include "util/array.h"
#include "util/log.h"
#include "util/text.h"

#define DIGITS	 "0123456789"
#define ALNUM	 "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz" DIGITS
#define BLANKS	 " \t\r\n"
#define UTF8_BOM "\xef\xbb\xbf"

#define MAX_LABEL_NAME	1024
#define MAX_LABEL_VALUE 2048
#define MAX_TENANT	150
#define MAX_TOKEN_FILE	16384

bool identity_is_word(const char *text, const char *punctuation)
{
	for (const char *c = text; *c; c++)
		if (!strchr(ALNUM, *c) && !strchr(punctuation, *c))
			return false;
	return *text;
}

bool identity_is_name(const char *text, const char *punctuation)
{
	return identity_is_word(text, punctuation) && !strspn(text, DIGITS);
}

static char *trimmed_copy(const char *text, size_t size)
{
	while (size && strchr(BLANKS, text[size - 1]))
		size--;
	while (size && strchr(BLANKS, *text)) {
		text++;
		size--;
	}
	return xstrndup(text, size);
}

static bool is_plain_text(const char *text)
{
	char *safe = text_safe_dup(text);
	bool plain = !strcmp(safe, text);

	free(safe);
	return plain;
}

static const char *label_fault(const struct push_protocol *protocol, struct service_label *label)
{
	const char *fault = protocol->check_label(label);

	if (fault)
		return fault;
	if (strlen(label->name) > MAX_LABEL_NAME || strlen(label->value) > MAX_LABEL_VALUE)
		return "the server takes names of 1024 bytes and values of 2048 at most";
	if (!*label->value)
		return "the value is empty; give one, or leave the label out";
	if (!is_plain_text(label->value))
		return "a value is UTF-8 without control characters";
	return NULL;
}

const char *identity_label(const struct identity *identity, const char *name)
{
	for (size_t i = 0; i < identity->nr_labels; i++)
		if (!strcmp(identity->labels[i].name, name))
			return identity->labels[i].value;
	return NULL;
}

static int add_label(struct identity *identity, const struct push_protocol *protocol,
		     const char *text)
{
	const char *equals = strchr(text, '='), *fault;
	struct service_label label;

	if (!equals)
		return log_error("--label %.80s: expected NAME=VALUE, such as env=prod", text);
	label.name = trimmed_copy(text, equals - text);
	label.value = trimmed_copy(equals + 1, strlen(equals + 1));
	fault = label_fault(protocol, &label);
	if (!fault && identity_label(identity, label.name))
		fault = "that name has a value already; give it once";
	identity->labels[identity->nr_labels++] = label;
	return fault ? log_error("--label %.80s: %s", text, fault) : 0;
}

int identity_parse(struct identity *identity, const struct push_options *opts)
{
	if (opts->nr_labels > IDENTITY_MAX_LABELS)
		return log_error(
			"--label is given %zu times, and the server has room for %d; leave some out",
			opts->nr_labels, IDENTITY_MAX_LABELS);
	for (size_t i = 0; i < opts->nr_labels; i++)
		if (add_label(identity, opts->protocol, opts->labels[i]))
			return -1;
	return 0;
}

void identity_free(struct identity *identity)
{
	for (size_t i = 0; i < identity->nr_labels; i++) {
		free(identity->labels[i].name);
		free(identity->labels[i].value);
	}
}

int identity_check_tenant(const char *tenant)
{
	if (identity_is_word(tenant, "!-_.*'()") && strlen(tenant) <= MAX_TENANT &&
	    strcmp(tenant, ".") != 0 && strcmp(tenant, "..") != 0)
		return 0;
	return log_error(
		"--push-tenant %.80s: a tenant is 1 to %d letters, digits and ! - _ . * ' ( )",
		tenant, MAX_TENANT);
}

static char *parse_token(const char *text, size_t size, const char **why)
{
	char *token;

	if (size > MAX_TOKEN_FILE) {
		*why = "it is over 16 KiB; name a file that holds only the token";
		return NULL;
	}
	if (strlen(text) != size) {
		*why = "it is UTF-16 or not text; save it as UTF-8";
		return NULL;
	}
	if (!strncmp(text, UTF8_BOM, strlen(UTF8_BOM)))
		text += strlen(UTF8_BOM);
	token = trimmed_copy(text, strlen(text));

	*why = *token ? NULL : "it is empty; put the token in it";
	for (const unsigned char *c = (unsigned char *)token; *c; c++)
		if (*c <= ' ' || *c > '~')
			*why = "it holds more than one word of ASCII; leave only the token in it";
	if (!*why)
		return token;
	free(token);
	return NULL;
}

char *identity_read_token(const char *path, const char **why)
{
	char text[MAX_TOKEN_FILE + 2], *token = NULL;
	FILE *file = fopen(path, "re");
	size_t size;

	if (!file) {
		*why = strerror(errno);
		return NULL;
	}
	size = fread(text, 1, sizeof(text) - 1, file);
	text[size] = '\0';
	if (ferror(file))
		*why = strerror(errno);
	else
		token = parse_token(text, size, why);
	fclose(file);
	return token;
}
