// SPDX-License-Identifier: GPL-2.0-only
/* The cooker's calls, and the descriptions that traces refer to. */
#include "record/cook_internal.h"

/* How long a file is held for a MAPS that cook_feed() has yet to reach. */
#define BACKLOG_NS (10 * NSEC_PER_SEC)

/* A caller that reads a file may never flush. */
#define TIDY_TRACES 16384
#define TIDY_BYTES  (8 << 20)

struct description *cook_description(struct cook *cook, uint64_t id, uint16_t type)
{
	struct description *found = map_get_ptr(&cook->descriptions, id);

	return found && found->record->type == type ? found : NULL;
}

static void free_description(struct description *description)
{
	if (description)
		object_put(description->object);
	free(description);
}

static void free_space(struct space *space)
{
	for (size_t i = 0; space && i < space->count; i++)
		object_put(space->regions[i].object);
	free(space);
}

static void describe(struct cook *cook, uint64_t id, const struct kprof_record *rec)
{
	struct map_entry *entry = map_at(&cook->descriptions, id);
	struct description *description = xcalloc(1, sizeof(*description) + rec->size);

	memcpy(description->record, rec, rec->size);
	free_description(entry->ptr);
	entry->ptr = description;
}

static void add_space(struct cook *cook, const struct kprof_maps *maps)
{
	struct space *space = xcalloc(1,
				      sizeof(*space) + maps->nr_mappings * sizeof(struct region));
	struct map_entry *entry = map_at(&cook->spaces, maps->id);
	const char *mapping = (const char *)maps + maps->mappings_offset;

	for (; space->count < maps->nr_mappings; mapping += maps->mapping_size)
		space->regions[space->count++].mapping = *(const struct kprof_mapping *)mapping;
	free_space(entry->ptr);
	entry->ptr = space;
	held_request(&cook->held, cook->opts.device, maps, COOK_IDLE_NS);
}

static void forget(struct cook *cook, uint64_t id)
{
	free_description(map_get_ptr(&cook->descriptions, id));
	map_remove(&cook->descriptions, id);
	free_space(map_get_ptr(&cook->spaces, id));
	map_remove(&cook->spaces, id);
	held_close(&cook->held, id);
}

/* Returns the record if it is new to this output. */
static const void *unsent(struct cook *cook, uint64_t id, uint16_t type)
{
	struct description *description = cook_description(cook, id, type);

	if (!description || description->sent == cook->output)
		return NULL;
	description->sent = cook->output;
	return description->record;
}

static void send_task(struct cook *cook, uint64_t id)
{
	const struct kprof_task *task = unsent(cook, id, KPROF_RECORD_TASK);
	const struct kprof_cgroup *cgroup;

	if (!task)
		return;
	cgroup = unsent(cook, task->cgroup, KPROF_RECORD_CGROUP);
	if (cgroup)
		cook_emit(cook, &cgroup->rec);
	cook_emit(cook, &task->rec);
}

static void tidy(struct cook *cook, bool wait)
{
	cook->now = now_ns();
	cook->countdown = TIDY_TRACES;
	cook->trace = NULL;
	map_free(&cook->recent);
	jits_flush(cook, wait);
	debug_flush(cook, wait && !cook->opts.hurried);
	objects_tidy(cook);
}

static void cook_trace(struct cook *cook, const struct kprof_trace *trace)
{
	const struct kprof_sample *sample = (const void *)trace;
	const struct kprof_wait *wait = (const void *)trace;
	union {
		struct kprof_site site;
		struct kprof_hit hit;
		struct kprof_stall stall;
		struct kprof_wake wake;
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

	cook->trace = trace;
	cook->space = map_get_ptr(&cook->spaces, trace->maps);
	cook->last_region = NULL;
	cook_stack(cook, &out.site);
	if (trace->rec.type == KPROF_RECORD_SAMPLE) {
		out.site.rec.type = KPROF_RECORD_HIT;
		out.site.rec.size = cook->long_hits ? sizeof(out.hit) :
						      offsetof(struct kprof_hit, addr);
		out.hit.period = sample->period;
		out.hit.addr = sample->addr;
		out.hit.data_src = sample->data_src;
		out.hit.code_page_size = sample->code_page_size;
	} else if (trace->rec.type == KPROF_RECORD_WAIT) {
		out.site.rec.type = KPROF_RECORD_STALL;
		out.site.rec.size = sizeof(out.stall);
		out.stall.length = trace->time - wait->start;
		out.stall.delay = trace->time - wait->woken;
		out.stall.blocked_ns = wait->blocked_ns;
		out.stall.runnable_ns = wait->runnable_ns;
		out.stall.waker = wait->waker;
	} else {
		out.site.rec.type = KPROF_RECORD_WAKE;
		out.site.rec.size = sizeof(out.wake);
		out.wake.id = ((const struct kprof_waker *)trace)->id;
	}
	send_task(cook, trace->task);
	cook_emit(cook, &out.site.rec);
	if (!cook->countdown-- || cook->loaded_bytes > TIDY_BYTES)
		tidy(cook, false);
}

/* The files that are held stay: the draining thread is ahead, and IDs are per capture. */
static void forget_all(struct cook *cook)
{
	namer_free(cook->namer);
	cook->namer = NULL;
	for (struct map_entry *e = NULL; (e = map_next(&cook->descriptions, e));)
		free_description(e->ptr);
	for (struct map_entry *e = NULL; (e = map_next(&cook->spaces, e));)
		free_space(e->ptr);
	map_free(&cook->descriptions);
	map_free(&cook->spaces);
	objects_clear(cook);
	jits_clear(cook);
	kernel_names_free(cook->kernel);
	cook->kernel = NULL;
	cook_restart(cook);
}

static void begin(struct cook *cook, const struct kprof_header *header)
{
	bool live = cook->opts.device >= 0;

	forget_all(cook);
	cook->same_boot = live || kernel_is_this_boot(header->boot_id);
	cook->realtime_offset = header->realtime_offset;
	cook->long_hits = header->flags & (KPROF_CAPTURE_MEM_INFO | KPROF_CAPTURE_CODE_PAGE_SIZE);
	cook->namer = namer_new(cook->opts.debug_dirs, COOK_PATIENCE_NS);
	if (cook->same_boot)
		cook->kernel = kernel_names_new(cook->opts.device);
	cook->renames = !live && (cook->opts.lines || namer_has_server(cook->namer) ||
				  (cook->opts.debug_dirs && *cook->opts.debug_dirs));
	cook->unwinder.machine = header->machine;
	cook->unwinder.max_depth = MIN(header->max_depth ?: KPROF_DEFAULT_DEPTH, KPROF_MAX_DEPTH);
	cook->unwinder.pointer_auth_mask = header->pointer_auth_mask;
}

int cook_feed(struct cook *cook, const struct kprof_record *rec)
{
	cook->error = 0;
	switch (rec->type) {
	case KPROF_RECORD_HEADER:
		cook_flush(cook, true);
		begin(cook, (const struct kprof_header *)rec);
		break;
	case KPROF_RECORD_SAMPLE:
	case KPROF_RECORD_WAIT:
	case KPROF_RECORD_WAKER:
		cook_trace(cook, (const struct kprof_trace *)rec);
		return cook->error;
	case KPROF_RECORD_TASK:
		describe(cook, ((const struct kprof_task *)rec)->id, rec);
		return 0;
	case KPROF_RECORD_CGROUP:
		describe(cook, ((const struct kprof_cgroup *)rec)->id, rec);
		return 0;
	case KPROF_RECORD_FILE:
		describe(cook, ((const struct kprof_file *)rec)->id, rec);
		return 0;
	case KPROF_RECORD_MAPS:
		add_space(cook, (const struct kprof_maps *)rec);
		return 0;
	case KPROF_RECORD_FORGET:
		forget(cook, ((const struct kprof_forget *)rec)->id);
		return 0;
	case KPROF_RECORD_PAD:
		return 0;
	case KPROF_RECORD_THREAD:
		send_task(cook, ((const struct kprof_thread *)rec)->task);
		break;
	case KPROF_RECORD_HIT:
	case KPROF_RECORD_STALL:
	case KPROF_RECORD_WAKE:
		send_task(cook, ((const struct kprof_site *)rec)->task);
		break;
	case KPROF_RECORD_OBJECT:
	case KPROF_RECORD_FRAME:
	case KPROF_RECORD_NAME:
		if (cook->renames)
			renamer_see(cook, rec);
		break;
	}
	cook_emit(cook, rec);
	return cook->error;
}

void cook_prefetch(struct cook *cook, const struct kprof_record *rec)
{
	if (rec->type == KPROF_RECORD_MAPS)
		held_request(&cook->held, cook->opts.device, (const struct kprof_maps *)rec,
			     BACKLOG_NS);
}

int cook_flush(struct cook *cook, bool wait)
{
	cook->error = 0;
	tidy(cook, wait);
	if (wait)
		renamer_flush(cook);
	return cook->error;
}

void cook_restart(struct cook *cook)
{
	cook->output++;
	cook->nr_objects = 0;
	cook->nr_frames = 0;
	cook->nr_stacks = 0;
	map_free(&cook->stacks);
	map_free(&cook->recent);
	map_free(&cook->module_numbers);
	map_free(&cook->unnamed_kernel);
	intern_free(&cook->modules);
	renamer_clear(cook);
}

struct cook *cook_new(const struct cook_options *opts)
{
	struct cook *cook = xcalloc(1, sizeof(*cook));

	elf_version(EV_CURRENT);
	cook->opts = *opts;
	cook->now = now_ns();
	cook->countdown = TIDY_TRACES;
	cook->locator.dirs = opts->debug_dirs;
	cook->unwinder.find = cook_find_code;
	cook->unwinder.ctx = cook;
	held_init(&cook->held);
	begin(cook, &(struct kprof_header){ 0 });
	return cook;
}

void cook_free(struct cook *cook)
{
	if (!cook)
		return;
	forget_all(cook);
	held_clear(&cook->held);
	locator_free(&cook->locator);
	free(cook);
}
