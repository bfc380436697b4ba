// SPDX-License-Identifier: GPL-2.0-only
/* Decides which sites go to the namer and when, and gives out what comes back. */
#include <fcntl.h>
#include <unistd.h>

#include "resolve/internal.h"

/* Each job reads its file anew, so they are ever further apart while the file is in use. */
#define FIRST_INTERVAL_NS NSEC_PER_SEC
#define LAST_INTERVAL_NS  (64 * NSEC_PER_SEC)
#define MAX_OPEN_FILES	  128
/* A live reader's queue fills while it waits. It waits less after having waited in vain. */
#define LIVE_WAIT_NS  (8 * NSEC_PER_SEC)
#define SHORT_WAIT_NS (NSEC_PER_SEC / 2)

static void choose_source(struct resolver *resolver, struct object *object, uint32_t pid)
{
	const struct binary *binary = &object->binary;
	int fd;

	object->debug = DEBUG_OWN;
	if (binary->has_dwarf)
		return;
	fd = locate_debug(&resolver->locator, binary, object->path, pid, &object->debug_path);
	if (object->debug_path) {
		object->debug = DEBUG_HOST;
		close(fd);
	} else if (fd >= 0) {
		object->debug = DEBUG_ROOT;
		object->debug_fd = fd;
	} else if (binary->build_id.size && namer_has_server(resolver->namer)) {
		object->debug = DEBUG_SERVER;
	} else if (!binary->has_more_symbols) {
		object->debug = DEBUG_NONE;
	}
}

struct name_job *debug_job(const struct resolver *resolver, const struct build_id *build_id, int fd,
			   const char *path)
{
	struct name_job *job = xcalloc(1, sizeof(*job));

	job->fd = fd;
	job->build_id = *build_id;
	/* Every process has frames in libc, and few recordings are made for its source lines. */
	job->cheap_only = !resolver->opts.lines && path &&
			  !strncmp(path, LOCATE_SYSTEM_DIR "/", strlen(LOCATE_SYSTEM_DIR "/"));
	return job;
}

static void add_query(struct name_job *job, const struct object *object, uint64_t offset)
{
	const struct site *site = map_get_ptr(&object->sites, offset);
	const struct binary *binary = &object->binary;
	struct name_query query = { .offset = offset };

	if (!site || !elf_code_address(binary->segments, binary->nr_segments, offset, &query.addr))
		return;
	query.function_start = query.addr - (site->name ? offset - site->name->start : 0);
	array_add(&job->queries, query);
}

static void submit(struct resolver *resolver, struct object *object)
{
	struct name_job *job;
	int fd = -1;

	if (object->debug == DEBUG_HOST)
		fd = locate_open(object->debug_path);
	else if (object->debug != DEBUG_SERVER && object->debug_fd >= 0)
		fd = fcntl(object->debug_fd, F_DUPFD_CLOEXEC, 0);
	else if (object->debug == DEBUG_OWN)
		fd = object_open(resolver, object, NULL);
	if (fd >= 0 && object->debug == DEBUG_OWN && !object_is(resolver, object, fd)) {
		close(fd);
		goto out;
	}
	if (fd < 0 && object->debug != DEBUG_SERVER)
		goto out;

	job = debug_job(resolver, &object->binary.build_id, fd, object->debug_path);
	job->has_crc = !job->build_id.size && object->debug != DEBUG_OWN;
	job->crc = object->binary.debug_link_crc;
	job->owner = object;
	for (size_t i = 0; i < object->unasked.n; i++)
		add_query(job, object, object->unasked.v[i]);
	object->jobs++;
	object->interval = MIN(2 * object->interval ?: FIRST_INTERVAL_NS, LAST_INTERVAL_NS);
	object->due = resolver->now + object->interval;
	namer_submit(resolver->namer, job);
out:
	array_free(&object->unasked);
}

static void let_go(struct resolver *resolver, struct object *object)
{
	if (object->unasked.n)
		submit(resolver, object);
	close(object->debug_fd);
	object->debug_fd = -1;
}

void debug_ask(struct resolver *resolver, struct site *site, const struct mapping *mapping)
{
	struct object *object = site->object;
	uint32_t pid = resolver->same_boot ? resolver->trace->pid : 0;
	bool was_open = object->debug_fd >= 0;
	char *found = NULL;

	if (object->debug == DEBUG_UNKNOWN)
		choose_source(resolver, object, pid);
	if (object->debug == DEBUG_NONE)
		return;
	array_add(&object->unasked, site->offset);

	/* By the time of the job, there may be no way left to the file. */
	if (object->debug_fd < 0 && object->debug == DEBUG_OWN)
		object->debug_fd = object_open(resolver, object, mapping);
	else if (object->debug_fd < 0 && object->debug == DEBUG_ROOT)
		object->debug_fd = locate_debug(&resolver->locator, &object->binary, object->path,
						pid, &found);
	free(found);
	if (!was_open && object->debug_fd >= 0 && ++resolver->open_debug_files > MAX_OPEN_FILES)
		resolver->countdown = 0;
}

void debug_report_late(struct resolver *resolver, const char *path)
{
	resolver_emit_note(
		resolver,
		"the debug information of %s did not come in time: check DEBUGINFOD_URLS, or add it with report --debug-dir",
		path);
}

static void report_late_once(struct resolver *resolver, struct object *object)
{
	if (number_get(resolver, object->reported_late))
		return;
	number_set(resolver, &object->reported_late, 1);
	debug_report_late(resolver, object->path);
}

static void finish(struct resolver *resolver, struct name_job *job)
{
	struct object *object = job->owner;
	struct kprof_name *name;

	object->jobs--;
	for (size_t at = 0; (name = name_job_next(job, &at));) {
		struct site *site = map_get_ptr(&object->sites, job->queries.v[name->frame].offset);

		if (!site)
			continue;
		name->frame = site->name ? site->name->frame : 0;
		if (site->name && site->name->rec.size == name->rec.size &&
		    !memcmp(site->name, name, name->rec.size))
			continue;
		site_rename(site, xmemdup(name, name->rec.size));
		resolver_emit_name(resolver, number_get(resolver, site->frame), site->name);
	}
	if (job->outcome != NAME_JOB_DONE && job->queries.n) {
		bool fall_back = object->debug != DEBUG_OWN && object->binary.has_more_symbols;

		if (job->outcome == NAME_JOB_TIMED_OUT)
			report_late_once(resolver, object);
		if (object->debug_fd >= 0)
			close(object->debug_fd);
		object->debug_fd = -1;
		object->debug = fall_back ? DEBUG_OWN : DEBUG_NONE;
		for (size_t i = 0; fall_back && i < job->queries.n; i++)
			array_add(&object->unasked, job->queries.v[i].offset);
		if (object->unasked.n)
			submit(resolver, object);
	}
	name_job_free(job);
}

static uint64_t longest_wait(const struct resolver *resolver)
{
	if (resolver->opts.device < 0)
		return 2 * RESOLVER_PATIENCE_NS;
	return resolver->now < resolver->impatient_until ? SHORT_WAIT_NS : LIVE_WAIT_NS;
}

void debug_flush(struct resolver *resolver, bool wait)
{
	uint64_t deadline = wait ? resolver->now + longest_wait(resolver) : 0;
	bool crowded = resolver->open_debug_files > MAX_OPEN_FILES;
	struct name_job *job;

	resolver->open_debug_files = 0;
	for (struct map_entry *e = NULL; (e = map_next(&resolver->objects, e));) {
		struct object *object = e->ptr;

		if (object->unasked.n && (wait || (!object->jobs && object->due <= resolver->now)))
			submit(resolver, object);
		if (object->debug_fd >= 0 &&
		    (crowded || object->used + RESOLVER_IDLE_NS < resolver->now))
			let_go(resolver, object);
		resolver->open_debug_files += object->debug_fd >= 0;
	}
	while ((job = namer_collect(resolver->namer, deadline)))
		finish(resolver, job);
	for (struct map_entry *e = NULL; wait && (e = map_next(&resolver->objects, e));) {
		if (((struct object *)e->ptr)->jobs) {
			report_late_once(resolver, e->ptr);
			resolver->impatient_until = resolver->now + RESOLVER_PATIENCE_NS;
		}
	}
}
