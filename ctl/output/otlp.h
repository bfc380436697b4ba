/* SPDX-License-Identifier: GPL-2.0-only */
/* OpenTelemetry's profiles, for a server. docs/otlp.md lists the attributes. */
#ifndef OUTPUT_OTLP_H
#define OUTPUT_OTLP_H

#include "profile/dimension.h"
#include "profile/service.h"

struct otlp_options {
	/* PROFILE_USE_*. The attributes are these dimensions, the view's by[], and the thread. */
	unsigned int uses;
	const struct service_label *labels; /* for each resource; may rename its service or host */
	size_t nr_labels;
	size_t max_samples; /* in one part; 0 for no limit */
	size_t max_bytes; /* a part ends with the sample that passes this; 0 likewise */
	/* Takes each part: a whole request. Any result but 0 ends the encoding. */
	int (*emit)(void *ctx, const void *data, size_t size);
	void *ctx;
};

/* Without samples there is no part. Returns 0, what emit returned, or -1 with errno set. */
int otlp_encode(const struct profile *p, const struct otlp_options *opts);

/* Whether it is the key of an attribute whose value is a dimension's. */
bool otlp_is_dimension(const char *key);

#endif /* OUTPUT_OTLP_H */
