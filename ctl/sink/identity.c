// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "sink/identity.h"
#include "util/array.h"
#include "util/log.h"
#include "util/text.h"

#define DIGITS	 "0123456789"
#define ALNUM	 "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz" DIGITS
#define BLANKS	 " \t\r\n"
#define UTF8_BOM "\xef\xbb\xbf"

/* A series may have 30 labels. The server adds 4, and we add 6 for the host and the samples. */
#define MAX_LABELS	20
#define MAX_LABEL_NAME	1024
#define MAX_LABEL_VALUE 2048
#define MAX_TENANT	150
#define MAX_TOKEN_FILE	16384

struct label {
	char *name, *value;
};

static bool made_of(const char *text, const char *characters)
{
	return *text && !text[strspn(text, characters)];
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

/* On the server a request's label overrides a sample's label of the same name. */
static bool is_sample_label(const char *name)
{
	return !strcmp(name, "cgroup") || !strcmp(name, "container_id") ||
	       !strcmp(name, "pod_uid") || !strcmp(name, "unit") || !strcmp(name, "state");
}

static const char *label_fault(const struct label *label)
{
	if (!made_of(label->name, ALNUM "_") || strspn(label->name, DIGITS))
		return "a name is letters, digits and _, and starts with no digit";
	if (!strncmp(label->name, "__", 2))
		return "the server keeps names that start with __ for itself";
	if (is_sample_label(label->name))
		return "kprof gives each sample a label of that name; choose another";
	if (strlen(label->name) > MAX_LABEL_NAME || strlen(label->value) > MAX_LABEL_VALUE)
		return "the server takes names of 1024 bytes and values of 2048 at most";
	if (!*label->value)
		return "the value is empty; give one, or leave the label out";
	if (strpbrk(label->value, ",}"))
		return "the server takes no , or } in a value; give each label its own --label";
	if (!is_plain_text(label->value))
		return "a value is UTF-8 without control characters";
	if (!strcmp(label->name, "service_name") && !made_of(label->value, ALNUM "_.-/"))
		return "a service's name is letters, digits and _ . - /";
	return NULL;
}

static const char *label_value(const struct label *labels, size_t nr, const char *name)
{
	for (size_t i = 0; i < nr; i++)
		if (!strcmp(labels[i].name, name))
			return labels[i].value;
	return NULL;
}

/* What it puts in labels[nr] is the caller's to free, even if it fails. */
static int parse_label(struct label *labels, size_t nr, const char *text)
{
	const char *equals = strchr(text, '='), *fault;

	if (!equals) {
		log_error("--label %.80s: expected NAME=VALUE, such as env=prod", text);
		return -1;
	}
	labels[nr].name = trimmed_copy(text, equals - text);
	labels[nr].value = trimmed_copy(equals + 1, strlen(equals + 1));
	fault = label_fault(&labels[nr]);
	if (!fault && label_value(labels, nr, labels[nr].name))
		fault = "that name has a value already; give it once";
	return fault ? log_error("--label %.80s: %s", text, fault) : 0;
}

static char *join_labels(const struct label *labels, size_t nr)
{
	const char *service = label_value(labels, nr, "service_name") ?: "kprof";
	const char *hostname = label_value(labels, nr, "hostname");
	struct utsname system;
	char *series, *head;

	if (!hostname && !uname(&system) && made_of(system.nodename, ALNUM "_.-"))
		hostname = system.nodename;
	head = xasprintf("%s{hostname=%s", service, hostname ?: "unknown");
	for (size_t i = 0; i < nr; i++) {
		if (labels[i].value == service || labels[i].value == hostname)
			continue;
		series = xasprintf("%s,%s=%s", head, labels[i].name, labels[i].value);
		free(head);
		head = series;
	}
	series = xasprintf("%s}", head);
	free(head);
	return series;
}

char *identity_series(const struct push_options *opts)
{
	struct label labels[MAX_LABELS] = { 0 };
	char *series = NULL;

	if (opts->nr_labels > MAX_LABELS) {
		log_error(
			"--label is given %zu times, and the server has room for %d; leave some out",
			opts->nr_labels, MAX_LABELS);
		return NULL;
	}
	for (size_t i = 0; i < opts->nr_labels; i++)
		if (parse_label(labels, i, opts->labels[i]))
			goto out;
	series = join_labels(labels, opts->nr_labels);
out:
	for (size_t i = 0; i < opts->nr_labels; i++) {
		free(labels[i].name);
		free(labels[i].value);
	}
	return series;
}

int identity_check_tenant(const char *tenant)
{
	if (made_of(tenant, ALNUM "!-_.*'()") && strlen(tenant) <= MAX_TENANT &&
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
