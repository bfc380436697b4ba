/* SPDX-License-Identifier: GPL-2.0-only */
/* Emits what a record refers to, once in each output: tasks, commands, resources and facts. */
#ifndef RESOLVE_FACTS_H
#define RESOLVE_FACTS_H

#include "resolve/descriptions.h"
#include "resolve/emit.h"

/* All zeros but for the two pointers is an empty one. */
struct fact_sender {
	struct emitter *out;
	struct descriptions *descriptions;
	void (*introduce)(void *ctx, const struct kprof_task *task); /* before each TASK */
	void *ctx;
	uint32_t nr_facts;
	struct map facts; /* a hash of the contents, to the number */
	struct map resources; /* likewise, to the ID under which it was sent */
	struct map owed_commands; /* IDs in tasks that were sent before their COMMAND came */
};

/* For a new output. Also frees what it holds. */
void facts_restart(struct fact_sender *sender);

/* A TASK, with its CGROUP and its COMMAND. The ID may be 0. */
void facts_send_task(struct fact_sender *sender, uint64_t id);
/* Takes each COMMAND, once it is among the descriptions. */
void facts_see_command(struct fact_sender *sender, const struct kprof_command *command);

/* All that a WAIT refers to. Returns the number of its FACTS, or 0. symbol may be empty. */
uint32_t facts_send(struct fact_sender *sender, const struct kprof_wait *wait, const char *symbol);
/* The same for a FACTS or a RESOLVED_WAIT that is passed on. */
void facts_send_for_facts(struct fact_sender *sender, const struct kprof_facts *facts);
void facts_send_for_wait(struct fact_sender *sender, const struct kprof_resolved_wait *wait);

#endif /* RESOLVE_FACTS_H */
