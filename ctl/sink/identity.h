/* SPDX-License-Identifier: GPL-2.0-only */
/* A push's labels, tenant and token. What the server would refuse is refused at the start. */
#ifndef SINK_IDENTITY_H
#define SINK_IDENTITY_H

#include "profile/service.h"
#include "sink/push.h"

/* Pyroscope gives a series 30 labels. It adds 4, and most samples need no more than 6. */
#define IDENTITY_MAX_LABELS 20

/* All zeros has no label. */
struct identity {
	struct service_label labels[IDENTITY_MAX_LABELS];
	size_t nr_labels;
};

/* Returns 0, or -1 after printing an error. Either way, it is to be freed. */
int identity_parse(struct identity *identity, const struct push_options *opts);
void identity_free(struct identity *identity);
/* The label's value, or NULL. */
const char *identity_label(const struct identity *identity, const char *name);

/* A word is ASCII letters, digits and that punctuation. A name also starts with no digit. */
bool identity_is_word(const char *text, const char *punctuation);
bool identity_is_name(const char *text, const char *punctuation);

/* Returns 0, or -1 after printing an error. */
int identity_check_tenant(const char *tenant);

/* The token, for the caller to free; or NULL, and in *why what is wrong with the file. */
char *identity_read_token(const char *path, const char **why);

#endif /* SINK_IDENTITY_H */
