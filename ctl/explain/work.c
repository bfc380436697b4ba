// SPDX-License-Identifier: GPL-2.0-only
/*
 * The cause often settles it: nobody waits for work on a disk, or for anything else in accept().
 * But a poll, a futex or a timer may be either. A thread's loop waits for work near the root of its
 * stack, and does the work in functions that it calls. So the shallowest place where a thread keeps
 * waiting is taken as its home, and waits in deeper places as being in the middle of work.
 */
#include "explain/work.h"
#include "util/map.h"

/* Calls by which a wait must be deeper than a home, where nothing else speaks for it. */
#define MUCH_DEEPER 8
/* Likewise for epoll, which is nearly always an event loop's. */
#define DEEPER_EPOLL 4
/* A wait is rare if the thread comes home this many times as often. */
#define RARE 4
/* How many of the innermost functions are read for their names. */
#define NAMED_CALLS 3

enum nature {
	NATURE_WORK,
	NATURE_IDLE, /* but no sign that the thread's other waits are work: a shell at its prompt */
	NATURE_REQUEST, /* for a client's connection or request */
	NATURE_EPOLL,
	NATURE_EVENT,
	NATURE_INPUT, /* from a pipe, or another source that may be a queue of jobs */
	NATURE_POLL,
	NATURE_TIMER,
	NATURE_CHILD,
};

/* A place in the code where one task waits. */
struct wait_site {
	uint32_t task, node;
	enum nature nature;
	bool working;
	uint64_t count, ns;
	uint64_t mutual_ns; /* ended by threads that wait here too, as they do for a semaphore */
};

struct habits {
	const struct wait_site *home;
	uint64_t family; /* shared by the threads of a process, and its siblings of one name */
	bool serves; /* it waits for requests */
};

struct classifier {
	const struct profile *p;
	struct code_tree *code;

	ARRAY(struct wait_site) sites;
	struct map site_ids; /* by site_key(), the index + 1 */
	uint32_t *site_of_row; /* the index + 1, or 0 */
	struct habits *habits; /* of each task */
	struct map working; /* by family and node: some thread is at work when it waits there */
	struct map homes; /* by family and node: the calls of the shallowest home below it, + 1 */
};

/* Programs keep polling a local bus or display, which may never have anything to say. */
static bool names_a_peer(const struct profile_reason *r)
{
	if (!strncmp(r->object, "unix /", 6) || !strncmp(r->object, "unix @", 6))
		return r->cause != PROFILE_CAUSE_POLL;
	return !strncmp(r->object, "tcp ", 4);
}

/* make waits in pselect() for a job, and a shell in read() for the output of a command. */
static bool is_for_child(const struct profile *p, const struct profile_row *row)
{
	uint32_t culprit = p->reasons[row->reason].culprit;
	const struct profile_process *child;

	if (culprit == PROFILE_NONE || p->tasks[culprit].proc == PROFILE_NONE || row->count > 2)
		return false;
	child = &p->processes[p->tasks[culprit].proc];
	return child->end && child->ppid == p->tasks[row->task].pid;
}

static enum nature nature_of_descriptor(const struct profile *p, const struct profile_row *row)
{
	const struct profile_reason *r = &p->reasons[row->reason];

	if (r->call == KPROF_CALL_WRITE || r->call == KPROF_CALL_CONNECT)
		return NATURE_WORK;
	if (r->call == KPROF_CALL_ACCEPT || r->inbound)
		return NATURE_REQUEST;
	if (r->resource == KPROF_RESOURCE_TERMINAL)
		return NATURE_IDLE;
	if (names_a_peer(r))
		return NATURE_WORK;
	if (r->cause == PROFILE_CAUSE_POLL && !code_in_kernel(p, row->stack, "sys_poll") &&
	    !code_in_kernel(p, row->stack, "select"))
		return NATURE_EPOLL;
	if (is_for_child(p, row))
		return NATURE_CHILD;
	return r->cause == PROFILE_CAUSE_POLL ? NATURE_POLL : NATURE_INPUT;
}

static enum nature nature_of(const struct profile *p, const struct profile_row *row)
{
	const struct profile_reason *r = &p->reasons[row->reason];

	if (row->state <= KPROF_STATE_RUNNABLE)
		return NATURE_WORK;
	if (row->state == KPROF_STATE_SLEEP && p->tasks[row->task].kernel)
		return NATURE_IDLE;

	switch (r->cause) {
	case PROFILE_CAUSE_SOCKET:
	case PROFILE_CAUSE_PIPE:
	case PROFILE_CAUSE_POLL:
		return nature_of_descriptor(p, row);
	case PROFILE_CAUSE_EVENT:
		if (r->call == KPROF_CALL_SIGNAL)
			return is_for_child(p, row) ? NATURE_CHILD : NATURE_IDLE;
		return NATURE_EVENT;
	case PROFILE_CAUSE_TIMER:
		return NATURE_TIMER;
	case PROFILE_CAUSE_CHILD:
		return NATURE_CHILD;
	case PROFILE_CAUSE_OTHER:
		if (row->state != KPROF_STATE_SLEEP && row->state != PROFILE_STATE_WAITING)
			return NATURE_WORK;
		return r->call == KPROF_CALL_READ ? NATURE_INPUT : NATURE_IDLE;
	default:
		return NATURE_WORK;
	}
}

static uint64_t site_key(uint32_t task, uint32_t node, enum nature nature)
{
	return (uint64_t)task << 36 | (uint64_t)node << 4 | nature;
}

/* Settles what the cause alone can, and gathers the other rows into sites. */
static void find_sites(struct classifier *c, bool *idle)
{
	for (size_t i = 0; i < c->p->nr_rows; i++) {
		const struct profile_row *row = &c->p->rows[i];
		struct wait_site site = { row->task, .nature = nature_of(c->p, row) };
		struct map_entry *id;

		idle[i] = site.nature != NATURE_WORK;
		/* The depth of a broken stack means nothing. */
		if (site.nature <= NATURE_IDLE || !(row->flags & PROFILE_ROW_WHOLE))
			continue;
		site.node = code_node_of(c->code, row->stack);
		id = map_at(&c->site_ids, site_key(site.task, site.node, site.nature));
		if (!id->value) {
			array_add(&c->sites, site);
			id->value = c->sites.n;
		}
		c->site_of_row[i] = id->value;
		c->sites.v[id->value - 1].count += row->count;
		c->sites.v[id->value - 1].ns += row->weight;
	}
}

static void find_mutual_waits(struct classifier *c)
{
	for (size_t i = 0; i < c->p->nr_rows; i++) {
		const struct profile_row *row = &c->p->rows[i];
		uint32_t culprit = c->p->reasons[row->reason].culprit;
		struct wait_site *site;

		if (!c->site_of_row[i] || culprit == PROFILE_NONE)
			continue;
		site = &c->sites.v[c->site_of_row[i] - 1];
		if (site->nature == NATURE_EVENT &&
		    map_find(&c->site_ids, site_key(culprit, site->node, site->nature)))
			site->mutual_ns += row->weight;
	}
}

static const struct code_node *node_of(const struct classifier *c, const struct wait_site *site)
{
	return &c->code->nodes.v[site->node];
}

/* A single wait may be a barrier at the start, or a last sleep. */
static bool recurs(const struct wait_site *site)
{
	return site->count > 1 || site->nature == NATURE_REQUEST;
}

static bool is_mutual(const struct wait_site *site)
{
	return site->mutual_ns > site->ns / 2;
}

static bool is_rare(const struct wait_site *site, const struct wait_site *home)
{
	return site->count * RARE <= home->count;
}

static bool is_better_home(const struct classifier *c, const struct wait_site *site,
			   const struct wait_site *home)
{
	if (!home || recurs(site) != recurs(home))
		return !home || recurs(site);
	if (node_of(c, site)->depth != node_of(c, home)->depth)
		return node_of(c, site)->depth < node_of(c, home)->depth;
	if ((site->nature <= NATURE_EPOLL) != (home->nature <= NATURE_EPOLL))
		return site->nature <= NATURE_EPOLL;
	if (is_mutual(site) != is_mutual(home))
		return is_mutual(home);
	return site->count > home->count;
}

/* As is a thread that is started for one request. */
static bool is_short_lived(const struct profile *p, uint32_t thread)
{
	return thread != PROFILE_NONE && p->threads[thread].exited &&
	       p->threads[thread].end - p->threads[thread].start < p->duration / 2;
}

static void find_habits(struct classifier *c)
{
	struct map names = { 0 }, families = { 0 }, servers = { 0 };

	for (const struct wait_site *site = c->sites.v; site < c->sites.v + c->sites.n; site++) {
		const struct profile_task *task = &c->p->tasks[site->task];
		uint32_t ppid = task->proc == PROFILE_NONE ? 0 : c->p->processes[task->proc].ppid;
		struct habits *habits = &c->habits[site->task];
		uint64_t name = map_number(&names, (uintptr_t)task->process);

		habits->family = map_number(&families, name << 32 | ppid) << 32;
		if (site->nature == NATURE_REQUEST) {
			habits->serves = true;
			map_at(&servers, (uintptr_t)task->process);
		}
		if (site->nature != NATURE_CHILD && is_better_home(c, site, habits->home))
			habits->home = site;
	}
	for (size_t i = 0; i < c->p->nr_tasks; i++)
		c->habits[i].serves |= is_short_lived(c->p, c->p->tasks[i].thread) &&
				       map_find(&servers, (uintptr_t)c->p->tasks[i].process);
	map_free(&servers);
	map_free(&names);
	map_free(&families);
}

/* By what else the same thread does. */
static bool is_working(const struct classifier *c, const struct wait_site *site)
{
	const struct wait_site *home = c->habits[site->task].home;
	int deeper, more_calls;

	if (!home || site->nature == NATURE_REQUEST)
		return false;
	if (site->nature == NATURE_TIMER && c->habits[site->task].serves)
		return true;
	deeper = (int)node_of(c, site)->depth - (int)node_of(c, home)->depth;
	more_calls = (int)node_of(c, site)->calls - (int)node_of(c, home)->calls;

	if (!recurs(home))
		return site->nature != NATURE_CHILD && more_calls >= MUCH_DEEPER;
	if (site->nature == NATURE_EPOLL)
		return more_calls >= DEEPER_EPOLL;
	/* One call deeper is only the function that takes a job from the queue. */
	if (site->nature == NATURE_INPUT || (site->nature == NATURE_EVENT && !is_mutual(site)))
		return deeper >= (home->nature == NATURE_REQUEST || is_rare(site, home) ? 1 : 2);
	if (deeper)
		return deeper > 0;
	return site->node != home->node &&
	       (home->nature <= NATURE_EPOLL || is_mutual(site) || is_rare(site, home));
}

static bool is_main_thread(const struct classifier *c, const struct wait_site *site)
{
	return c->p->tasks[site->task].pid == c->p->tasks[site->task].tid;
}

static void share_with_family(struct classifier *c, const struct wait_site *site)
{
	const struct habits *habits = &c->habits[site->task];
	uint64_t calls = node_of(c, site)->calls + 1;

	if (site->working)
		map_at(&c->working, habits->family | site->node)->value |= 1 << site->nature;
	if (site != habits->home || !is_main_thread(c, site))
		return;
	for (uint32_t node = site->node; node; node = c->code->nodes.v[node].parent) {
		struct map_entry *shallowest = map_at(&c->homes, habits->family | node);

		if (shallowest->value && shallowest->value <= calls)
			break;
		shallowest->value = calls;
	}
}

/* A thread that is stuck throughout never comes home, so it is compared with others like it. */
static bool is_working_like_family(const struct classifier *c, const struct wait_site *site)
{
	const struct habits *habits = &c->habits[site->task];
	uint64_t calls = node_of(c, site)->calls + 1;

	if (site != habits->home || site->nature == NATURE_REQUEST)
		return false;
	if (map_get(&c->working, habits->family | site->node) & 1 << site->nature)
		return true;
	if (site->nature == NATURE_INPUT || !is_main_thread(c, site))
		return false;
	for (uint32_t node = site->node; node; node = c->code->nodes.v[node].parent) {
		uint64_t shallowest = map_get(&c->homes, habits->family | node);

		if (shallowest + MUCH_DEEPER <= calls)
			return true;
		/* Another program of the same name has no more than main() in common. */
		if (c->code->nodes.v[node].calls <= 2)
			break;
	}
	return false;
}

static bool has_word(const char *name, const char *const *words)
{
	while (*words && !strcasestr(name, *words))
		words++;
	return *words;
}

/* Under overload no thread comes home, and only the names of its functions are left to go by. */
static bool is_named_as_work(const struct classifier *c, const struct wait_site *site)
{
	static const char *const work[] = { "handle",  "request", "query",   "retry",
					    "backoff", "submit",  "enqueue", NULL };
	static const char *const rest[] = { "wait", "idle", "poll", "next", "loop", NULL };
	const struct code_node *node = node_of(c, site);
	bool named = false;

	if ((site->nature != NATURE_TIMER && site->nature != NATURE_EVENT) || !recurs(site))
		return false;
	/* The outermost function is the thread's loop, whatever it is called. */
	for (int i = 0; i < NAMED_CALLS && node->depth > 1; i++) {
		if (has_word(node->function, rest))
			return false;
		named |= has_word(node->function, work);
		node = &c->code->nodes.v[node->parent];
	}
	return named;
}

/*
 * Threads that wake each other in one place, while one of them is nearly always asleep or blocked
 * elsewhere, take turns at something. That holds even if they never come home.
 */
static void find_turns(struct classifier *c, const bool *idle)
{
	uint64_t *elsewhere = xcalloc(c->p->nr_tasks, sizeof(*elsewhere));
	struct wait_site *site, *end = c->sites.v + c->sites.n;
	struct map held = { 0 };

	for (size_t i = 0; i < c->p->nr_rows; i++)
		if (!idle[i] && c->p->rows[i].state > KPROF_STATE_RUNNABLE)
			elsewhere[c->p->rows[i].task] += c->p->rows[i].weight;
	for (site = c->sites.v; site < end; site++)
		if (site->nature == NATURE_TIMER)
			elsewhere[site->task] += site->ns;
	for (site = c->sites.v; site < end; site++)
		if (is_mutual(site))
			map_at(&held, c->habits[site->task].family | site->node)->value +=
				elsewhere[site->task];
	for (site = c->sites.v; site < end; site++)
		site->working |= is_mutual(site) && site->node &&
				 map_get(&held, c->habits[site->task].family | site->node) >
					 c->p->duration / 4 * 3;
	map_free(&held);
	free(elsewhere);
}

bool *work_find_idle(struct code_tree *code)
{
	const struct profile *p = code->p;
	bool *idle = xcalloc(p->nr_rows, sizeof(*idle));
	struct classifier c = {
		.p = p,
		.code = code,
		.site_of_row = xcalloc(p->nr_rows, sizeof(*c.site_of_row)),
		.habits = xcalloc(p->nr_tasks, sizeof(*c.habits)),
	};

	array_reserve(&c.sites, 1);
	find_sites(&c, idle);
	find_mutual_waits(&c);
	find_habits(&c);
	for (size_t i = 0; i < c.sites.n; i++) {
		c.sites.v[i].working = is_working(&c, &c.sites.v[i]);
		share_with_family(&c, &c.sites.v[i]);
	}
	for (size_t i = 0; i < c.sites.n; i++)
		c.sites.v[i].working |= is_working_like_family(&c, &c.sites.v[i]) ||
					is_named_as_work(&c, &c.sites.v[i]);
	find_turns(&c, idle);
	for (size_t i = 0; i < p->nr_rows; i++)
		if (c.site_of_row[i])
			idle[i] = !c.sites.v[c.site_of_row[i] - 1].working;

	array_free(&c.sites);
	map_free(&c.site_ids);
	map_free(&c.working);
	map_free(&c.homes);
	free(c.site_of_row);
	free(c.habits);
	return idle;
}
