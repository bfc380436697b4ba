// SPDX-License-Identifier: GPL-2.0-only
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "resolve/facts.h"
#include "util/alloc.h"

/* Past this many, a table starts again. The output then repeats some records. */
#define MAX_KNOWN 100000

void facts_restart(struct fact_sender *sender)
{
	sender->nr_facts = 0;
	map_free(&sender->facts);
	map_free(&sender->resources);
	map_free(&sender->owed_commands);
}

static void send_description(struct fact_sender *sender, uint64_t id, uint16_t type)
{
	const struct kprof_record *rec = descriptions_unsent(sender->descriptions, id, type,
							     sender->out->output);

	if (rec)
		emit(sender->out, rec);
}

static struct map_entry *remember(struct map *map, uint64_t key)
{
	if (map->count > MAX_KNOWN)
		map_free(map);
	return map_at(map, key);
}

void facts_send_task(struct fact_sender *sender, uint64_t id)
{
	const struct kprof_task *task = descriptions_unsent(sender->descriptions, id,
							    KPROF_RECORD_TASK, sender->out->output);

	if (!task)
		return;
	send_description(sender, task->cgroup, KPROF_RECORD_CGROUP);
	if (descriptions_find(sender->descriptions, task->command, KPROF_RECORD_COMMAND))
		send_description(sender, task->command, KPROF_RECORD_COMMAND);
	else if (task->command)
		remember(&sender->owed_commands, task->command);
	sender->introduce(sender->ctx, task);
	emit(sender->out, &task->rec);
}

void facts_see_command(struct fact_sender *sender, const struct kprof_command *command)
{
	if (map_remove(&sender->owed_commands, command->id))
		send_description(sender, command->id, KPROF_RECORD_COMMAND);
}

/* The module describes each connection anew, even to the same peer. Returns the ID to use. */
static uint64_t send_resource(struct fact_sender *sender, uint64_t id)
{
	const struct kprof_resource *rec = descriptions_find(sender->descriptions, id,
							     KPROF_RECORD_RESOURCE);
	struct map_entry *known;
	const char *name;

	if (!rec)
		return 0;
	name = rec->name_offset ? (const char *)rec + rec->name_offset : "";
	known = remember(&sender->resources,
			 XXH3_64bits_withSeed(name, strlen(name),
					      (uint64_t)rec->kind << 16 | rec->rec.flags));
	if (!known->value) {
		known->value = id;
		send_description(sender, id, KPROF_RECORD_RESOURCE);
	}
	return known->value;
}

static uint32_t number_facts(struct fact_sender *sender, struct kprof_facts *facts,
			     const char *symbol)
{
	struct map_entry *known =
		remember(&sender->facts, XXH3_64bits_withSeed(symbol, strlen(symbol),
							      XXH3_64bits(facts, sizeof(*facts))));
	struct kprof_facts *rec;

	if (known->value)
		return known->value;
	known->value = ++sender->nr_facts;
	facts_send_task(sender, facts->woken_by);
	facts_send_task(sender, facts->owner);

	facts->id = sender->nr_facts;
	facts->symbol_offset = *symbol ? sizeof(*facts) : 0;
	facts->rec.size = ALIGN8(sizeof(*facts) + strlen(symbol) + !!*symbol);
	rec = xcalloc(1, facts->rec.size);
	*rec = *facts;
	memcpy(rec + 1, symbol, strlen(symbol));
	emit(sender->out, &rec->rec);
	free(rec);
	return facts->id;
}

uint32_t facts_send(struct fact_sender *sender, const struct kprof_wait *wait, const char *symbol)
{
	struct kprof_facts facts = {
		.rec.type = KPROF_RECORD_FACTS,
		.syscall = wait->syscall,
		.woken_by = wait->woken_by,
		.owner = wait->owner,
		.resource = wait->resource ? send_resource(sender, wait->resource) : 0,
		.lock = wait->lock,
		.call = wait->call,
		.lock_kind = wait->lock_kind,
	};

	for (size_t i = 0; i < wait->nr_shares; i++)
		facts_send_task(sender, wait_share(wait, i)->task);
	if (!facts.call && !facts.woken_by && !facts.resource && !facts.lock_kind)
		return 0;
	return number_facts(sender, &facts, symbol);
}

void facts_send_for_facts(struct fact_sender *sender, const struct kprof_facts *facts)
{
	facts_send_task(sender, facts->woken_by);
	facts_send_task(sender, facts->owner);
	send_description(sender, facts->resource, KPROF_RECORD_RESOURCE);
}

void facts_send_for_wait(struct fact_sender *sender, const struct kprof_resolved_wait *wait)
{
	for (size_t i = 0; i < wait->nr_shares; i++) {
		const struct kprof_resolved_share *share =
			(const void *)wait + wait->shares_offset + i * wait->share_size;

		facts_send_task(sender, share->task);
	}
}
