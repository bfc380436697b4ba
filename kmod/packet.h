/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_PACKET_H
#define _KPROF_PACKET_H

struct kprof_party;
struct napi_struct;
struct sk_buff;

void kprof_packet_queued(void *data, struct sk_buff *skb);
void kprof_packet_received(void *data, struct sk_buff *skb);
void kprof_packet_polled(void *data, struct napi_struct *napi, int work, int budget);
void kprof_packet_softirq(void *data, unsigned int vector);

const struct kprof_party *kprof_packet_sender(void);

#endif /* _KPROF_PACKET_H */
