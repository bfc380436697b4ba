// SPDX-License-Identifier: GPL-2.0-only
/* Asks helpers about a JVM, and takes in their answers. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "resolve/jvm.h"
#include "util/clock.h"

/* A JVM that is slow to read gets a quarter of the resolver's time, after this much. */
#define MAX_CREDIT_NS (10 * (int64_t)NSEC_PER_SEC)
#define CREDIT_SHARE  4
#define RETRY_NS      (50 * NSEC_PER_MSEC)
#define MAX_QUERIES   4096
#define MAX_NAMES     20000
/* No counter tells when a redefined class's old methods are freed. */
#define MAX_EPOCH_NS (60 * NSEC_PER_SEC)
/* Until JDK 20 a thread frees compiled methods, in the third of its sweeps after their last use. */
#define FIRST_WITHOUT_SWEEPER 20
#define SWEEPS_NS	      NSEC_PER_SEC
/* For this long a JVM may still be starting its own threads, and may well be about to exit. */
#define YOUNG_NS (5 * NSEC_PER_SEC)
/* Reading ahead takes a thousandth of a CPU, within these limits. */
#define SURVEY_SHARE  1000
#define MIN_SURVEY_NS (150 * NSEC_PER_MSEC)
#define MAX_SURVEY_NS (30 * NSEC_PER_SEC)

struct question {
	struct hotspot_request head;
	uint64_t asked;
	struct hotspot_reply reply;

	ARRAY(struct hotspot_query) queries;
	ARRAY(uint64_t) addrs; /* from a survey */
};

static void set_trouble(struct jvm *jvm, char *text)
{
	free(jvm->trouble);
	jvm->trouble = text;
}

static void refuse(struct resolve_env *env, struct jvm *jvm, uint64_t time)
{
	jvm->refused = time;
	if (!jvm->trouble)
		jvm->trouble = xasprintf(
			"the memory of the JVM in process %u was not read in time, so some Java frames are missing: %s",
			jvm->task.pid,
			helpers_delay_cause(env->helpers) ?:
				"check that it is not stuck, and the machine not overloaded");
}

static bool may_wait(struct jvm *jvm)
{
	uint64_t now = now_ns();

	jvm->credit_ns += (int64_t)(now - jvm->credited) / CREDIT_SHARE;
	jvm->credit_ns = jvm->credited ? MIN(jvm->credit_ns, MAX_CREDIT_NS) : MAX_CREDIT_NS;
	jvm->credited = now;
	/* What a late job has read is of no known time. */
	if (jvm->late && helper_poll(jvm->late)) {
		helper_job_free(jvm->late);
		jvm->late = NULL;
	}
	return !jvm->late && jvm->credit_ns > 0;
}

/* NULL if there is no answer of that size, and the job is then not the caller's to free. */
static const struct helper_result *await(struct jvm *jvm, struct helper_job *job, size_t size)
{
	const struct helper_result *result = helper_await(job);

	jvm->credit_ns -= (int64_t)(now_ns() - jvm->credited);
	if (result && result->size >= size)
		return result;
	jvm->late = job;
	return NULL;
}

static char *why_unreadable(const struct jvm *jvm, const struct hotspot_attached *reply)
{
	const struct hotspot *vm = &reply->vm;
	uint32_t pid = jvm->task.pid;

	if (reply->error == ESRCH)
		return xstrdup(
			"a JVM had ended before it could be read, so it has only native frames");
	if (reply->error)
		return xasprintf(
			"the memory of the JVM in process %u cannot be read (%s), so it has only native frames: record as root",
			pid, strerror(reply->error));
	if (!*vm->release)
		return xasprintf(
			"the JVM in process %u is not a 64-bit HotSpot, so it has only native frames",
			pid);
	if (!*vm->lacks)
		return xasprintf(
			"process %u runs HotSpot %.63s, so it has only native frames: Java frames need JDK %d or later",
			pid, vm->release, HOTSPOT_OLDEST);
	return xasprintf(
		"process %u runs HotSpot %.63s, whose tables lack %.63s, so it has only native frames: a newer kprof may know it",
		pid, vm->release, vm->lacks);
}

void jvm_attach(struct resolve_env *env, struct jvm *jvm, uint64_t addr, uint64_t time)
{
	const struct helper_result *result = NULL;
	const struct hotspot_attached *reply;
	struct helper_job *job = NULL;

	jvm->retry = MAX(now_ns(), time) + RETRY_NS;
	/* The layouts do not change, so on an overloaded machine a late answer will do. */
	if (jvm->late && helper_poll(jvm->late)) {
		job = jvm->late;
		jvm->late = NULL;
		result = helper_poll(job);
		if (result->size < sizeof(*reply)) {
			helper_job_free(job);
			result = NULL;
		}
	} else if (may_wait(jvm)) {
		job = hotspot_submit_attach(env->helpers, &jvm->task, addr);
		result = await(jvm, job, sizeof(*reply));
	}
	if (!result) {
		refuse(env, jvm, time);
		return;
	}
	reply = (const void *)result->data;
	if (reply->error || reply->state == HOTSPOT_UNKNOWN) {
		jvm->state = JVM_UNREADABLE;
		set_trouble(jvm, why_unreadable(jvm, reply));
	} else if (reply->state == HOTSPOT_READY) {
		jvm->vm = reply->vm;
		jvm->memory = fcntl(result->fd, F_DUPFD_CLOEXEC, 0);
		jvm->state = jvm->memory < 0 ? JVM_STARTING : JVM_LIVE;
		jvm->attached = now_ns();
	} else {
		/* A program may load the library and never start a JVM. */
		jvm->attached = jvm->attached ?: now_ns();
		jvm->retry += (now_ns() - jvm->attached) / 8;
	}
	helper_job_free(job);
}

static void see_frees(struct java_frees *frees, uint64_t counter, uint64_t now, bool is_quiet)
{
	if (counter == frees->counter && now < frees->began + MAX_EPOCH_NS)
		return;
	if (counter != frees->counter) {
		frees->freed = now;
		frees->quiet_since = is_quiet ? frees->quiet_since : now;
	}
	frees->counter = counter;
	frees->began = now;
	frees->epoch++;
}

static void see_counters(struct resolve_env *env, struct jvm *jvm,
			 const struct hotspot_reply *reply)
{
	const struct hotspot_counters *c = &reply->counters;
	bool sweeps = jvm->vm.major < FIRST_WITHOUT_SWEEPER;
	uint64_t blobs = sweeps ? reply->sweeper_ns : c->code_frees + c->class_frees;
	uint64_t now = now_ns(), last = 0;

	if (jvm->polled) {
		see_frees(&jvm->method_frees, c->class_frees, now, false);
		/* The code of a class that was unloaded goes at the first sweep. */
		see_frees(&jvm->blob_frees, blobs, now,
			  sweeps &&
				  now > MAX(jvm->blob_frees.freed, jvm->method_frees.freed) +
						  SWEEPS_NS &&
				  now < jvm->polled + SWEEPS_NS);
	} else {
		if (c->last_free > (uint64_t)env->realtime_offset)
			last = MIN(local_time_of(c->last_free - env->realtime_offset), now);
		jvm->method_frees = (struct java_frees){ c->class_frees, last, 1, last, last };
		jvm->blob_frees = (struct java_frees){ blobs, last, 1, last, last };
		/* One that unloads classes reuses addresses too fast to go by such estimates. */
		jvm->method_frees.quiet_since = c->class_frees ? now : 0;
		if (sweeps || c->class_frees)
			jvm->blob_frees.quiet_since = jvm->method_frees.quiet_since;
	}
	jvm->sweeper = reply->sweeper;
	if (c->has_pauses && !jvm->has_pauses && jvm->task.started < env->start)
		jvm->pauses_sent = c->pauses;
	if (c->has_pauses)
		jvm->pauses = c->pauses;
	jvm->has_pauses |= c->has_pauses;
}

static const uint8_t *take_survey(struct jvm *jvm, struct question *q, const uint8_t *at,
				  const uint8_t *end)
{
	size_t names = ALIGN8(q->reply.nr_threads * sizeof(struct hotspot_thread));
	const struct hotspot_thread *threads = (const void *)at;

	if (names + q->reply.nr_addrs * sizeof(uint64_t) > (size_t)(end - at))
		return end;
	if (jvm->thread_names.count > MAX_NAMES)
		map_free_all(&jvm->thread_names);
	for (size_t i = 0; i < q->reply.nr_threads; i++) {
		struct map_entry *entry = map_at(&jvm->thread_names, threads[i].tid);
		size_t length = strnlen(threads[i].name, HOTSPOT_MAX_NAME);
		struct java_thread_name *name = xcalloc(1, sizeof(*name) + length + 1);

		name->read = q->asked;
		memcpy(name->text, threads[i].name, length);
		free(entry->ptr);
		entry->ptr = name;
	}
	array_append(&q->addrs, at + names, q->reply.nr_addrs);
	return at + names + q->reply.nr_addrs * sizeof(uint64_t);
}

static void take_code(struct jvm *jvm, const struct question *q, const uint8_t *at,
		      const uint8_t *end)
{
	for (size_t i = 0; i < q->queries.n && end - at >= (ptrdiff_t)sizeof(uint64_t); i++) {
		const struct hotspot_query *query = &q->queries.v[i];
		struct java_code *old = java_code_cached(jvm, query->addr);
		uint64_t identity = load_le(at, sizeof(identity));
		const struct hotspot_code *is = (const void *)(at += sizeof(identity));
		bool follows = identity && identity != query->identity;

		if (follows && !hotspot_code_is_sound(is, end - at))
			return;
		if (old && old->is->identity == identity)
			old->until = q->asked;
		else
			java_code_put(jvm, query->addr, follows ? xmemdup(is, is->size) : NULL,
				      q->asked);
		at += follows ? is->size : 0;
	}
}

static struct helper_job *submit(struct resolve_env *env, struct jvm *jvm, struct question *q)
{
	size_t size = q->queries.n * sizeof(*q->queries.v);
	struct hotspot_request *request = xmalloc(sizeof(*request) + size);
	struct helper_job *job;

	*request = q->head;
	request->vm = jvm->vm;
	request->pid = jvm->task.pid;
	request->sweeper = jvm->sweeper;
	request->finds_sweeper = !jvm->sweeper && jvm->vm.major < FIRST_WITHOUT_SWEEPER &&
				 q->asked < jvm->attached + YOUNG_NS && !q->queries.n;
	request->nr_queries = q->queries.n;
	if (size)
		memcpy(request->queries, q->queries.v, size);
	job = hotspot_submit(env->helpers, request, jvm->memory);
	free(request);
	return job;
}

/* Returns whether it was answered. Frees the queries. */
static bool ask(struct resolve_env *env, struct jvm *jvm, struct question *q, uint64_t time)
{
	const struct helper_result *result = NULL;
	struct helper_job *job = NULL;

	q->asked = MAX(now_ns(), time);
	if (jvm->state == JVM_LIVE && may_wait(jvm)) {
		job = submit(env, jvm, q);
		result = await(jvm, job, sizeof(q->reply));
	}
	if (result)
		memcpy(&q->reply, result->data, sizeof(q->reply));
	else if (jvm->state == JVM_LIVE)
		refuse(env, jvm, time);

	if (result && q->reply.gone) {
		jvm->state = JVM_GONE;
		close(jvm->memory);
		jvm->memory = -1;
	} else if (result) {
		const uint8_t *end = result->data + result->size;

		see_counters(env, jvm, &q->reply);
		jvm->polled = q->asked;
		take_code(jvm, q, take_survey(jvm, q, result->data + sizeof(q->reply), end), end);
	}
	if (result)
		helper_job_free(job);
	array_free(&q->queries);
	return result && !q->reply.gone;
}

static void add_query(struct question *q, uint64_t addr, const struct java_code *known)
{
	if (q->queries.n < MAX_QUERIES)
		array_add(&q->queries,
			  ((struct hotspot_query){ addr, known ? known->is->identity : 0 }));
}

static void check_if_hot(struct jvm *jvm, struct question *q, const struct java_code *code,
			 uint64_t now)
{
	if (code->frames.count && code->used + RESOLVER_IDLE_NS > now &&
	    java_code_is_stale(jvm, code))
		add_query(q, code->addr, code);
}

/* Checks the code that is likely to be wanted in one go, if anything has been freed of late. */
void jvm_poll(struct resolve_env *env, struct jvm *jvm, uint64_t time)
{
	struct question q = { 0 };
	uint64_t now = now_ns();

	if (jvm->method_frees.began + RESOLVER_IDLE_NS > now)
		for (struct map_entry *e = NULL; (e = map_next(&jvm->methods, e));)
			check_if_hot(jvm, &q, e->ptr, now);
	if (jvm->blob_frees.began + RESOLVER_IDLE_NS > now)
		for (size_t i = 0; i < jvm->blobs.n; i++)
			check_if_hot(jvm, &q, jvm->blobs.v[i], now);
	ask(env, jvm, &q, time);
}

void jvm_fetch(struct resolve_env *env, struct jvm *jvm, uint64_t addr, uint64_t time)
{
	struct question q = { 0 };

	add_query(&q, addr, java_code_cached(jvm, addr));
	ask(env, jvm, &q, time);
}

void jvm_read_ahead(struct resolve_env *env, struct jvm *jvm)
{
	struct question survey = { .head.surveys = true }, q = { 0 };
	uint64_t now = now_ns(), pause;

	if (now < jvm->survey_due || !ask(env, jvm, &survey, 0))
		return;
	pause = MIN(survey.reply.survey_ns * SURVEY_SHARE, MAX_SURVEY_NS);
	if (now < local_time_of(jvm->task.started) + YOUNG_NS)
		pause /= 10;
	jvm->survey_due = now + MAX(pause, MIN_SURVEY_NS);

	for (size_t i = 0; i < survey.addrs.n; i++) {
		uint64_t addr = survey.addrs.v[i];
		struct java_code *code = java_code_cached(jvm, addr);
		const struct java_frees *frees = hotspot_heap_of(&jvm->vm, addr) ?
							 &jvm->blob_frees :
							 &jvm->method_frees;

		if (code)
			code->used = now;
		if (!code || code->until < frees->freed)
			add_query(&q, addr, code);
	}
	array_free(&survey.addrs);
	if (q.queries.n)
		ask(env, jvm, &q, 0);
}

/* The kernel has the start of the name, or the JVM's abbreviation of it: "Dispatc..read21". */
static const char *known_name(const struct jvm *jvm, const struct kprof_task *task, uint32_t tid)
{
	const struct java_thread_name *name = map_get_ptr(&jvm->thread_names, tid);
	size_t length = (strstr(task->comm, "..") ?: strchr(task->comm, '\0')) - task->comm;

	if (!name || name->read < local_time_of(task->born) ||
	    strncmp(name->text, task->comm, length))
		return NULL;
	return name->text;
}

const char *jvm_thread_name(struct resolve_env *env, struct jvm *jvm, const struct kprof_task *task)
{
	struct question q = { .head.tid = task->tid };
	uint32_t tid = task->tid;

	if (task->ns_pid != task->pid)
		tid = ask(env, jvm, &q, 0) ? q.reply.inner_tid : 0;
	if (tid && !known_name(jvm, task, tid)) {
		q.head = (struct hotspot_request){ .surveys = true, .only_tid = tid };
		ask(env, jvm, &q, 0);
	}
	array_free(&q.addrs);
	return known_name(jvm, task, tid);
}
