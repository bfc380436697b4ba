// SPDX-License-Identifier: GPL-2.0-only
/* Groups the waits in the middle of work by what they are for, and keeps the groups that stand out. */
#include "explain/suspect.h"

#define MS NSEC_PER_MSEC

/* A group stands out if it reaches the first three, or by single waits that reach the last. */
static const struct bar {
	unsigned int of_duration, of_work; /* in percent */
	uint64_t mean_ns;
	uint64_t stall_ns;
	uint64_t least_ns; /* short waits get a record for each 10 ms, and a share needs many */
} bars[] = {
	[SUSPECT_QUOTA] = { 2, 5, 0, 100 * MS },
	[SUSPECT_NEIGHBOUR] = { 10, 25, 0, 250 * MS },
	[SUSPECT_MEMORY] = { 2, 5, 0, 100 * MS },
	[SUSPECT_STOPPED] = { 2, 5, 0, 100 * MS },
	[SUSPECT_SATURATION] = { 50, 40, 0, 1000 * MS, 500 * MS },
	[SUSPECT_WAKEUP] = { 50, 50, 5 * MS, UINT64_MAX },
	[SUSPECT_LOCK] = { 10, 20, 0, 100 * MS },
	[SUSPECT_THREAD] = { 10, 20, 0, 100 * MS },
	[SUSPECT_PEER] = { 10, 20, 5 * MS, 100 * MS },
	[SUSPECT_POLL] = { 10, 20, 5 * MS, 100 * MS },
	[SUSPECT_FULL] = { 10, 20, 0, 100 * MS },
	[SUSPECT_STORAGE] = { 10, 20, 0, 100 * MS },
	[SUSPECT_SLEEP] = { 10, 20, 0, 100 * MS },
	[SUSPECT_CHILD] = { 10, 20, 0, 100 * MS },
	[SUSPECT_KERNEL] = { 10, 20, 0, 100 * MS },
};

/* Long waits are stalls, and no habit, if there are at most this many to a thread. */
#define FEW_STALLS 2
/* A thread that waits for a peer throughout may only be a subscriber. */
#define SILENT_DISCOUNT 10

struct group_key {
	const char *process, *object, *function;
	uint64_t kind;
};

struct wait_group {
	struct group_key key;
	struct suspect suspect;
	uint64_t count;
	uint64_t ran_ns;
	uint64_t row_ns, object_ns, longest_ns; /* of the suspect's row, its object, and its wait */
	uint64_t stalls, stalled_ns;
};

struct grouper {
	struct explainer *e;
	const struct profile *p;

	TABLE(struct wait_group) groups;
	uint32_t *of_row; /* the index + 1, or 0 */
	struct map names; /* numbers for the profile's strings */
	struct map clients; /* by two processes' names: the second brings the first its work */
	struct map interrupted; /* by group and task: when an interrupt broke off its stall */
};

static uint64_t pair(struct grouper *g, uint32_t number, const char *name)
{
	return (uint64_t)number << 32 | map_number(&g->names, (uintptr_t)name);
}

static uint64_t process_pair(struct grouper *g, const struct profile_row *row)
{
	const struct profile_task *tasks = g->p->tasks;

	return pair(g, map_number(&g->names, (uintptr_t)tasks[row->task].process),
		    tasks[g->p->reasons[row->reason].culprit].process);
}

static void find_clients(struct grouper *g)
{
	for (size_t i = 0; i < g->p->nr_rows; i++) {
		const struct profile_reason *r = &g->p->reasons[g->p->rows[i].reason];

		if (g->e->idle[i] && r->culprit != PROFILE_NONE &&
		    (r->cause == PROFILE_CAUSE_POLL || r->cause == PROFILE_CAUSE_SOCKET))
			map_at(&g->clients, process_pair(g, &g->p->rows[i]));
	}
}

static bool is_neighbour(struct grouper *g, const struct profile_row *row)
{
	const struct profile_task *task = &g->p->tasks[row->task], *culprit;

	if (g->p->reasons[row->reason].culprit == PROFILE_NONE)
		return false;
	culprit = &g->p->tasks[g->p->reasons[row->reason].culprit];
	if (culprit->cgroup == task->cgroup && culprit->thread != PROFILE_NONE)
		return false;
	return culprit->pid != task->pid && !map_find(&g->clients, process_pair(g, row));
}

static enum suspect_kind kind_of(struct grouper *g, const struct profile_row *row)
{
	static const enum suspect_kind kinds[PROFILE_NR_CAUSES] = {
		[PROFILE_CAUSE_RUNNING] = SUSPECT_MEMORY, [PROFILE_CAUSE_CPU] = SUSPECT_SATURATION,
		[PROFILE_CAUSE_QUOTA] = SUSPECT_QUOTA,	  [PROFILE_CAUSE_WAKEUP] = SUSPECT_WAKEUP,
		[PROFILE_CAUSE_LOCK] = SUSPECT_LOCK,	  [PROFILE_CAUSE_EVENT] = SUSPECT_THREAD,
		[PROFILE_CAUSE_POLL] = SUSPECT_PEER,	  [PROFILE_CAUSE_SOCKET] = SUSPECT_PEER,
		[PROFILE_CAUSE_PIPE] = SUSPECT_PEER,	  [PROFILE_CAUSE_STORAGE] = SUSPECT_STORAGE,
		[PROFILE_CAUSE_MEMORY] = SUSPECT_MEMORY,  [PROFILE_CAUSE_CHILD] = SUSPECT_CHILD,
		[PROFILE_CAUSE_TIMER] = SUSPECT_SLEEP,	  [PROFILE_CAUSE_STOPPED] = SUSPECT_STOPPED,
		[PROFILE_CAUSE_OTHER] = SUSPECT_KERNEL,
	};
	const struct profile_reason *r = &g->p->reasons[row->reason];

	if (r->cause == PROFILE_CAUSE_CPU && is_neighbour(g, row))
		return SUSPECT_NEIGHBOUR;
	if (r->cause == PROFILE_CAUSE_POLL && !*r->object)
		return SUSPECT_POLL;
	return kinds[r->cause] == SUSPECT_PEER && r->call == KPROF_CALL_WRITE ? SUSPECT_FULL :
										kinds[r->cause];
}

/* Reclaim is counted as a wait for memory, though it runs. */
static bool is_held_up(const struct grouper *g, size_t index)
{
	const struct profile_row *row = &g->p->rows[index];
	const struct profile_reason *r = &g->p->reasons[row->reason];

	if (r->role == PROFILE_ROLE_CPU && is_profiler(&g->p->tasks[r->culprit]))
		return false;
	if (row->flags & PROFILE_ROW_LOST || g->e->idle[index] ||
	    is_profiler(&g->p->tasks[row->task]))
		return false;
	if (row->state != KPROF_STATE_RUNNING)
		return true;
	return row->flags & PROFILE_ROW_RECLAIM && explain_is_cpu_time(g->p, row);
}

static struct group_key coarse_key(struct grouper *g, const struct profile_row *row)
{
	const struct profile_task *task = &g->p->tasks[row->task];
	struct group_key key = { task->process, .kind = kind_of(g, row) };

	if (key.kind == SUSPECT_QUOTA)
		key.process = g->p->reasons[row->reason].object;
	else if (key.kind <= SUSPECT_WAKEUP && key.kind != SUSPECT_STOPPED)
		key.process = g->p->cgroups[task->cgroup].path;
	return key;
}

static uint32_t group_at(struct grouper *g, struct group_key key)
{
	struct wait_group group = { key, .suspect = { key.kind, .longest = PROFILE_NONE } };

	return table_add_keyed(&g->groups, group, sizeof(key));
}

/* One lock may be taken in many functions, and one function may write many files. */
static void group_rows(struct grouper *g)
{
	struct map by_group = { 0 }, by_object = { 0 };
	const struct profile *p = g->p;

	for (size_t i = 0; i < p->nr_rows; i++) {
		const struct profile_row *row = &p->rows[i];

		if (!is_held_up(g, i))
			continue;
		g->of_row[i] = group_at(g, coarse_key(g, row)) + 1;
		map_at(&by_group, g->of_row[i])->value += row->weight;
		map_at(&by_object, pair(g, g->of_row[i], p->reasons[row->reason].object))->value +=
			row->weight;
	}
	for (size_t i = 0; i < p->nr_rows; i++) {
		const char *object = p->reasons[p->rows[i].reason].object;
		struct group_key key;

		if (!g->of_row[i] || g->groups.v[g->of_row[i] - 1].key.kind <= SUSPECT_WAKEUP)
			continue;
		key = g->groups.v[g->of_row[i] - 1].key;
		if (*object && map_get(&by_object, pair(g, g->of_row[i], object)) >
				       map_get(&by_group, g->of_row[i]) / 2)
			key.object = object;
		else
			key.function = explain_function(g->e, i);
		g->of_row[i] = group_at(g, key) + 1;
	}
	map_free(&by_group);
	map_free(&by_object);
}

/* Of a wait for a CPU, what counts is who took it. */
static const char *subject_of(const struct profile *p, const struct profile_row *row)
{
	const struct profile_reason *r = &p->reasons[row->reason];

	return r->role == PROFILE_ROLE_CPU ? p->tasks[r->culprit].process : r->object;
}

static uint64_t *find_work(struct grouper *g)
{
	const struct profile *p = g->p;
	uint64_t *work = xcalloc(p->nr_threads, sizeof(*work));

	for (size_t i = 0; i < p->nr_threads; i++)
		work[i] = p->threads[i].ns[KPROF_STATE_RUNNING];
	for (size_t i = 0; i < p->nr_rows; i++) {
		uint32_t thread = p->tasks[p->rows[i].task].thread;

		if (g->of_row[i] && p->rows[i].state != KPROF_STATE_RUNNING &&
		    thread != PROFILE_NONE)
			work[thread] += p->rows[i].weight;
	}
	return work;
}

static void add_up_rows(struct grouper *g)
{
	struct map threads = { 0 }, objects = { 0 };
	const struct profile *p = g->p;
	uint64_t *work = find_work(g);

	for (size_t i = 0; i < p->nr_rows; i++) {
		const struct profile_row *row = &p->rows[i];
		uint32_t thread = p->tasks[row->task].thread;
		struct wait_group *group;
		struct map_entry *object;

		if (!g->of_row[i])
			continue;
		group = &g->groups.v[g->of_row[i] - 1];
		group->suspect.ns += row->weight;
		object = map_at(&objects, pair(g, g->of_row[i], subject_of(p, row)));
		group->suspect.nr_objects += !object->value;
		object->value += row->weight + 1;
		if (thread == PROFILE_NONE ||
		    map_at(&threads, (uint64_t)g->of_row[i] << 32 | thread)->value++)
			continue;
		group->suspect.nr_threads++;
		group->suspect.work_ns += work[thread];
		group->ran_ns += p->threads[thread].ns[KPROF_STATE_RUNNING];
	}
	for (size_t i = 0; i < p->nr_rows; i++) {
		const struct profile_row *row = &p->rows[i];
		struct wait_group *group;
		uint64_t ns;

		if (!g->of_row[i])
			continue;
		group = &g->groups.v[g->of_row[i] - 1];
		ns = map_get(&objects, pair(g, g->of_row[i], subject_of(p, row)));
		if (ns > group->object_ns ||
		    (ns == group->object_ns && row->weight > group->row_ns)) {
			group->object_ns = ns;
			group->row_ns = row->weight;
			group->suspect.row = i;
		}
	}
	map_free(&threads);
	map_free(&objects);
	free(work);
}

/* The time that a wait has in one group. */
static uint64_t part_in(const struct grouper *g, const struct profile_wait *wait, uint32_t number)
{
	uint64_t ns = g->of_row[wait->row] == number ? wait->blocked_ns : 0;

	for (uint32_t i = wait->shares; i < wait->shares + wait->nr_shares; i++)
		if (g->of_row[g->p->shares[i].row] == number)
			ns += g->p->shares[i].ns;
	return ns;
}

static bool is_stall(const struct wait_group *group, const struct profile_wait *wait, uint64_t ns)
{
	return !(wait->flags & PROFILE_WAIT_SAMPLED) && ns >= bars[group->key.kind].stall_ns;
}

/* A thread that a timer or a signal woke has not got its lock, so its next wait is no new stall. */
static bool starts_stall(struct grouper *g, uint32_t number, const struct profile_wait *wait,
			 bool is_long)
{
	struct map_entry *broken_off;
	bool resumes;

	if (g->groups.v[number - 1].key.kind != SUSPECT_LOCK)
		return is_long;
	broken_off = map_at(&g->interrupted, (uint64_t)number << 32 | wait->task);
	resumes = broken_off->value &&
		  wait->start < broken_off->value + bars[SUSPECT_LOCK].stall_ns;
	broken_off->value = 0;
	if ((is_long || resumes) && g->p->reasons[wait->reason].role == PROFILE_ROLE_INTERRUPT)
		broken_off->value = wait->end;
	return is_long && !resumes;
}

static void add_wait(struct grouper *g, uint32_t index, uint32_t row)
{
	const struct profile_wait *wait = &g->p->single_waits[index];
	struct wait_group *group;
	struct suspect *s;
	uint64_t ns;

	if (!g->of_row[row])
		return;
	group = &g->groups.v[g->of_row[row] - 1];
	s = &group->suspect;
	if (s->waits.n && s->waits.v[s->waits.n - 1] == index)
		return;
	array_add(&s->waits, index);
	ns = part_in(g, wait, g->of_row[row]);
	if (is_stall(group, wait, ns))
		group->stalled_ns += ns;
	group->stalls += starts_stall(g, g->of_row[row], wait, is_stall(group, wait, ns));
	if (wait->flags & PROFILE_WAIT_SAMPLED) {
		group->count += (wait->blocked_ns + wait->runnable_ns) / (wait_length(wait) ?: 1);
		ns = MIN(ns, wait_length(wait));
	} else {
		group->count++;
	}
	if (ns >= group->longest_ns) {
		group->longest_ns = ns;
		s->longest = index;
	}
}

static void keep_only_stalls(struct grouper *g, struct wait_group *group)
{
	struct suspect *s = &group->suspect;
	size_t kept = 0;

	for (size_t i = 0; i < s->waits.n; i++) {
		const struct profile_wait *wait = &g->p->single_waits[s->waits.v[i]];

		if (is_stall(group, wait, part_in(g, wait, group - g->groups.v + 1)))
			s->waits.v[kept++] = s->waits.v[i];
	}
	s->waits.n = kept;
	s->ns = group->stalled_ns;
	s->stall = true;
}

static bool stands_out(struct grouper *g, struct wait_group *group)
{
	const struct bar *bar = &bars[group->key.kind];
	struct suspect *s = &group->suspect;
	bool steady = s->ns >= (bar->least_ns ?: SUSPECT_MIN_NS) &&
		      s->ns >= g->p->duration / 100 * bar->of_duration &&
		      s->ns >= s->work_ns / 100 * bar->of_work &&
		      s->ns >= group->count * bar->mean_ns;

	if (!steady && !group->stalls)
		return false;
	if (!steady || (s->kind > SUSPECT_WAKEUP && group->stalled_ns > s->ns / 2 &&
			group->stalls <= (uint64_t)FEW_STALLS * s->nr_threads))
		keep_only_stalls(g, group);
	s->rank = s->kind == SUSPECT_PEER && !group->ran_ns ? s->ns / SILENT_DISCOUNT : s->ns;
	return true;
}

void suspects_find_waits(struct explainer *e, struct suspects *suspects)
{
	const struct profile *p = e->p;
	struct grouper g = { e, p, .of_row = xcalloc(p->nr_rows, sizeof(*g.of_row)) };
	uint32_t *places;

	array_reserve(&g.groups, 1);
	find_clients(&g);
	group_rows(&g);
	add_up_rows(&g);
	for (size_t i = 0; i < p->nr_single_waits; i++) {
		const struct profile_wait *wait = &p->single_waits[i];

		add_wait(&g, i, wait->row);
		for (uint32_t j = wait->shares; j < wait->shares + wait->nr_shares; j++)
			add_wait(&g, i, p->shares[j].row);
	}

	places = xcalloc(g.groups.n + 1, sizeof(*places));
	for (size_t i = 0; i < g.groups.n; i++) {
		if (stands_out(&g, &g.groups.v[i])) {
			array_add(suspects, g.groups.v[i].suspect);
			places[i + 1] = suspects->n;
		} else {
			array_free(&g.groups.v[i].suspect.waits);
		}
	}
	for (size_t i = 0; i < p->nr_rows; i++)
		g.of_row[i] = places[g.of_row[i]];
	suspects->of_row = g.of_row;
	table_free(&g.groups);
	map_free(&g.names);
	map_free(&g.clients);
	map_free(&g.interrupted);
	free(places);
}
