// SPDX-License-Identifier: GPL-2.0-only
/* The resolver's calls, and the descriptions that traces refer to. */
#include "resolve/internal.h"

/* How long a file is held for a MAPS that resolver_feed() has yet to reach. */
#define BACKLOG_NS (10 * NSEC_PER_SEC)

/* A caller that reads a file may never flush. */
#define TIDY_TRACES 16384
#define TIDY_BYTES  (8 << 20)

struct description *resolver_description(struct resolver *resolver, uint64_t id, uint16_t type)
{
	struct description *found = map_get_ptr(&resolver->descriptions, id);

	return found && found->record->type == type ? found : NULL;
}

static void free_description(struct description *description)
{
	if (description)
		object_put(description->object);
	free(description);
}

static void free_mapset(struct mapset *mapset)
{
	for (size_t i = 0; mapset && i < mapset->count; i++)
		object_put(mapset->mappings[i].object);
	free(mapset);
}

static void describe(struct resolver *resolver, uint64_t id, const struct kprof_record *rec)
{
	struct map_entry *entry = map_at(&resolver->descriptions, id);
	struct description *description = xcalloc(1, sizeof(*description) + rec->size);

	memcpy(description->record, rec, rec->size);
	free_description(entry->ptr);
	entry->ptr = description;
}

static void add_mapset(struct resolver *resolver, const struct kprof_maps *maps)
{
	struct mapset *mapset =
		xcalloc(1, sizeof(*mapset) + maps->nr_mappings * sizeof(struct mapping));
	struct map_entry *entry = map_at(&resolver->mapsets, maps->id);
	const char *mapping = (const char *)maps + maps->mappings_offset;

	for (; mapset->count < maps->nr_mappings; mapping += maps->mapping_size)
		mapset->mappings[mapset->count++].raw = *(const struct kprof_mapping *)mapping;
	free_mapset(entry->ptr);
	entry->ptr = mapset;
	open_files_request(&resolver->files, resolver->opts.device, maps, RESOLVER_IDLE_NS);
}

static void forget(struct resolver *resolver, uint64_t id)
{
	free_description(map_get_ptr(&resolver->descriptions, id));
	map_remove(&resolver->descriptions, id);
	free_mapset(map_get_ptr(&resolver->mapsets, id));
	map_remove(&resolver->mapsets, id);
	open_files_close(&resolver->files, id);
}

/* Returns the record if it is new to this output. */
static const void *unsent(struct resolver *resolver, uint64_t id, uint16_t type)
{
	struct description *description = resolver_description(resolver, id, type);

	if (!description || description->sent == resolver->output)
		return NULL;
	description->sent = resolver->output;
	return description->record;
}

static void send_task(struct resolver *resolver, uint64_t id)
{
	const struct kprof_task *task = unsent(resolver, id, KPROF_RECORD_TASK);
	const struct kprof_cgroup *cgroup;

	if (!task)
		return;
	cgroup = unsent(resolver, task->cgroup, KPROF_RECORD_CGROUP);
	if (cgroup)
		resolver_emit(resolver, &cgroup->rec);
	resolver_emit(resolver, &task->rec);
}

static void tidy(struct resolver *resolver, bool wait)
{
	resolver->now = now_ns();
	resolver->countdown = TIDY_TRACES;
	resolver->trace = NULL;
	map_free(&resolver->recent);
	jits_flush(resolver, wait);
	debug_flush(resolver, wait && !resolver->opts.no_debug_wait);
	objects_tidy(resolver);
}

static void resolve_trace(struct resolver *resolver, const struct kprof_trace *trace)
{
	const struct kprof_sample *sample = (const void *)trace;
	const struct kprof_wait *wait = (const void *)trace;
	union {
		struct kprof_site site;
		struct kprof_resolved_sample sample;
		struct kprof_resolved_wait wait;
		struct kprof_resolved_waker waker;
	} out = { .site = {
			  .rec.flags = trace->rec.flags,
			  .time = trace->time,
			  .task = trace->task,
			  .cpu = trace->cpu,
			  .policy = trace->policy,
			  .event = trace->event,
			  .state = trace->state,
			  .tid = trace->tid,
		  } };

	resolver->trace = trace;
	resolver->mapset = map_get_ptr(&resolver->mapsets, trace->maps);
	resolver->last_mapping = NULL;
	resolve_stack(resolver, &out.site);
	if (trace->rec.type == KPROF_RECORD_SAMPLE) {
		out.site.rec.type = KPROF_RECORD_RESOLVED_SAMPLE;
		out.site.rec.size = resolver->long_samples ?
					    sizeof(out.sample) :
					    offsetof(struct kprof_resolved_sample, addr);
		out.sample.period = sample->period;
		out.sample.addr = sample->addr;
		out.sample.data_src = sample->data_src;
		out.sample.code_page_size = sample->code_page_size;
	} else if (trace->rec.type == KPROF_RECORD_WAIT) {
		out.site.rec.type = KPROF_RECORD_RESOLVED_WAIT;
		out.site.rec.size = sizeof(out.wait);
		out.wait.length = trace->time - wait->start;
		out.wait.delay = trace->time - wait->woken;
		out.wait.blocked_ns = wait->blocked_ns;
		out.wait.runnable_ns = wait->runnable_ns;
		out.wait.waker = wait->waker;
	} else {
		out.site.rec.type = KPROF_RECORD_RESOLVED_WAKER;
		out.site.rec.size = sizeof(out.waker);
		out.waker.id = ((const struct kprof_waker *)trace)->id;
	}
	send_task(resolver, trace->task);
	resolver_emit(resolver, &out.site.rec);
	if (!resolver->countdown-- || resolver->loaded_bytes > TIDY_BYTES)
		tidy(resolver, false);
}

/* The files that are held stay: the draining thread is ahead, and IDs are per capture. */
static void forget_all(struct resolver *resolver)
{
	namer_free(resolver->namer);
	resolver->namer = NULL;
	for (struct map_entry *e = NULL; (e = map_next(&resolver->descriptions, e));)
		free_description(e->ptr);
	for (struct map_entry *e = NULL; (e = map_next(&resolver->mapsets, e));)
		free_mapset(e->ptr);
	map_free(&resolver->descriptions);
	map_free(&resolver->mapsets);
	objects_clear(resolver);
	jits_clear(resolver);
	kernel_names_free(resolver->kernel);
	resolver->kernel = NULL;
	resolver_restart(resolver);
}

static void begin(struct resolver *resolver, const struct kprof_header *header)
{
	bool live = resolver->opts.device >= 0;

	forget_all(resolver);
	resolver->same_boot = live || kernel_is_this_boot(header->boot_id);
	resolver->realtime_offset = header->realtime_offset;
	resolver->long_samples = header->flags &
				 (KPROF_CAPTURE_MEM_INFO | KPROF_CAPTURE_CODE_PAGE_SIZE);
	resolver->namer = namer_new(resolver->opts.debug_dirs, RESOLVER_PATIENCE_NS);
	if (resolver->same_boot)
		resolver->kernel = kernel_names_new(resolver->opts.device);
	resolver->renames = !live && (resolver->opts.lines || namer_has_server(resolver->namer) ||
				      (resolver->opts.debug_dirs && *resolver->opts.debug_dirs));
	resolver->unwinder.machine = header->machine;
	resolver->unwinder.max_depth = MIN(header->max_depth ?: KPROF_DEFAULT_DEPTH,
					   KPROF_MAX_DEPTH);
	resolver->unwinder.pointer_auth_mask = header->pointer_auth_mask;
}

int resolver_feed(struct resolver *resolver, const struct kprof_record *rec)
{
	resolver->error = 0;
	switch (rec->type) {
	case KPROF_RECORD_HEADER:
		resolver_flush(resolver, true);
		begin(resolver, (const struct kprof_header *)rec);
		break;
	case KPROF_RECORD_SAMPLE:
	case KPROF_RECORD_WAIT:
	case KPROF_RECORD_WAKER:
		resolve_trace(resolver, (const struct kprof_trace *)rec);
		return resolver->error;
	case KPROF_RECORD_TASK:
		describe(resolver, ((const struct kprof_task *)rec)->id, rec);
		return 0;
	case KPROF_RECORD_CGROUP:
		describe(resolver, ((const struct kprof_cgroup *)rec)->id, rec);
		return 0;
	case KPROF_RECORD_FILE:
		describe(resolver, ((const struct kprof_file *)rec)->id, rec);
		return 0;
	case KPROF_RECORD_MAPS:
		add_mapset(resolver, (const struct kprof_maps *)rec);
		return 0;
	case KPROF_RECORD_FORGET:
		forget(resolver, ((const struct kprof_forget *)rec)->id);
		return 0;
	case KPROF_RECORD_PAD:
		return 0;
	case KPROF_RECORD_THREAD:
		send_task(resolver, ((const struct kprof_thread *)rec)->task);
		break;
	case KPROF_RECORD_RESOLVED_SAMPLE:
	case KPROF_RECORD_RESOLVED_WAIT:
	case KPROF_RECORD_RESOLVED_WAKER:
		send_task(resolver, ((const struct kprof_site *)rec)->task);
		break;
	case KPROF_RECORD_OBJECT:
	case KPROF_RECORD_FRAME:
	case KPROF_RECORD_NAME:
		if (resolver->renames)
			renamer_see(resolver, rec);
		break;
	}
	resolver_emit(resolver, rec);
	return resolver->error;
}

void resolver_prefetch(struct resolver *resolver, const struct kprof_record *rec)
{
	if (rec->type == KPROF_RECORD_MAPS)
		open_files_request(&resolver->files, resolver->opts.device,
				   (const struct kprof_maps *)rec, BACKLOG_NS);
}

int resolver_flush(struct resolver *resolver, bool wait)
{
	resolver->error = 0;
	tidy(resolver, wait);
	if (wait)
		renamer_flush(resolver);
	return resolver->error;
}

void resolver_restart(struct resolver *resolver)
{
	resolver->output++;
	resolver->nr_objects = 0;
	resolver->nr_frames = 0;
	resolver->nr_stacks = 0;
	map_free(&resolver->stacks);
	map_free(&resolver->recent);
	map_free(&resolver->module_numbers);
	map_free(&resolver->unnamed_kernel);
	intern_free(&resolver->modules);
	renamer_clear(resolver);
}

struct resolver *resolver_new(const struct resolver_options *opts)
{
	struct resolver *resolver = xcalloc(1, sizeof(*resolver));

	elf_version(EV_CURRENT);
	resolver->opts = *opts;
	resolver->now = now_ns();
	resolver->countdown = TIDY_TRACES;
	resolver->locator.dirs = opts->debug_dirs;
	resolver->unwinder.find = resolver_find_code;
	resolver->unwinder.ctx = resolver;
	open_files_init(&resolver->files);
	begin(resolver, &(struct kprof_header){ 0 });
	return resolver;
}

void resolver_free(struct resolver *resolver)
{
	if (!resolver)
		return;
	forget_all(resolver);
	open_files_clear(&resolver->files);
	locator_free(&resolver->locator);
	free(resolver);
}
