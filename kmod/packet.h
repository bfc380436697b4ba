/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_PACKET_H
#define _KPROF_PACKET_H

#include "party.h"

#define KPROF_PACKET_BITS 5

struct napi_struct;
struct sk_buff;

struct kprof_packet {
	const struct sk_buff *skb; /* only ever compared */
	u32 hash; /* one that was dropped, or steered away, leaves its address to another */
	struct kprof_party sender;
};

/* One CPU's. */
struct kprof_packets {
	struct kprof_packet delivered;
	struct kprof_packet queued[1 << KPROF_PACKET_BITS];
};

void kprof_packet_queued(void *data, struct sk_buff *skb);
void kprof_packet_received(void *data, struct sk_buff *skb);
void kprof_packet_polled(void *data, struct napi_struct *napi, int work, int budget);
void kprof_packet_softirq(void *data, unsigned int vector);

const struct kprof_party *kprof_packet_sender(void);

#endif /* _KPROF_PACKET_H */
