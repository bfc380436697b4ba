// SPDX-License-Identifier: GPL-2.0-only
/*
 * Who sent the packet that a softirq is delivering. Loopback and veth put theirs in the CPU's
 * backlog. The sender mostly delivers that itself, but under load ksoftirqd does, or an interrupt.
 */
#include <linux/hash.h>
#include <linux/skbuff.h>

#include "compat.h"
#include "scratch.h"

/* These two need preemption off. */
static struct kprof_packet *delivered_packet(void)
{
	return this_cpu_ptr(&kprof_scratch->packets.delivered);
}

static struct kprof_packet *place_of(const struct sk_buff *skb)
{
	return this_cpu_ptr(&kprof_scratch->packets.queued[hash_ptr(skb, KPROF_PACKET_BITS)]);
}

static bool is_delivering(void)
{
	return in_serving_softirq() && !in_hardirq() && !in_nmi();
}

/* NULL if no task did, or that is not known. Preemption is off. */
const struct kprof_party *kprof_packet_sender(void)
{
	const struct kprof_party *sender = &delivered_packet()->sender;

	return is_delivering() && sender->tid ? sender : NULL;
}

/* netif_rx. A packet that is forwarded, or answered at once, is still its sender's doing. */
void kprof_packet_queued(void *data, struct sk_buff *skb)
{
	struct kprof_packet *packet;
	unsigned long flags;

	local_irq_save(flags);
	packet = place_of(skb);
	packet->skb = skb;
	packet->hash = skb->hash;
	if (in_task())
		kprof_party_note(&packet->sender, current);
	else if (is_delivering())
		packet->sender = delivered_packet()->sender;
	else
		packet->sender.tid = 0;
	local_irq_restore(flags);
}

/* netif_receive_skb. A bridge passes the same packet in a second time. */
void kprof_packet_received(void *data, struct sk_buff *skb)
{
	struct kprof_packet *packet, *delivered;
	unsigned long flags;

	if (!is_delivering())
		return;
	local_irq_save(flags);
	packet = place_of(skb);
	delivered = delivered_packet();
	if (packet->skb == skb && packet->hash == skb->hash) {
		*delivered = *packet;
		packet->skb = NULL;
	} else if (delivered->skb != skb) {
		delivered->sender.tid = 0;
	}
	local_irq_restore(flags);
}

/* napi_poll. Another device's packets may be next. */
void kprof_packet_polled(void *data, struct napi_struct *napi, int work, int budget)
{
	this_cpu_write(kprof_scratch->packets.delivered.sender.tid, 0);
}

/* softirq_entry. An earlier capture may have ended within a poll. */
void kprof_packet_softirq(void *data, unsigned int vector)
{
	this_cpu_write(kprof_scratch->packets.delivered.sender.tid, 0);
}
