/* SPDX-License-Identifier: GPL-2.0-only */
/* The tables that the samples of one OTLP request refer to. Private to otlp.c. */
#ifndef OUTPUT_OTLP_DICTIONARY_H
#define OUTPUT_OTLP_DICTIONARY_H

#include "output/otlp.pb-c.h"
#include "profile/dimension.h"

struct otlp_dictionary;

struct otlp_dictionary *otlp_dictionary_new(const struct profile *p);
void otlp_dictionary_free(struct otlp_dictionary *dict);

/* Each gives an index, and adds the entry if it is new. Equal entries have one index. */
int32_t otlp_string(struct otlp_dictionary *dict, const char *text);
int32_t otlp_attribute(struct otlp_dictionary *dict, const char *key, Otlp__Value value);
int32_t otlp_stack(struct otlp_dictionary *dict, const struct profile_row *row);

/* At least the bytes that its entries take. */
size_t otlp_dictionary_size(const struct otlp_dictionary *dict);
/* A request with these tables and that ResourceProfiles; or no data if it is too large. */
ProtobufCBinaryData otlp_pack_request(const struct otlp_dictionary *dict,
				      ProtobufCBinaryData *resources, size_t nr_resources);

/* The caller frees the data. */
ProtobufCBinaryData otlp_pack(const ProtobufCMessage *message);
Otlp__Value otlp_text(const char *text);

#endif /* OUTPUT_OTLP_DICTIONARY_H */
