// SPDX-License-Identifier: GPL-2.0-only
/* Frames in anonymous memory, named from the process's perf map. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "resolve/internal.h"
#include "symbols/perf_map.h"
#include "util/text.h"

#define FORGET_AFTER_NS	 (60 * NSEC_PER_SEC)
#define CROWDED_BYTES	 (16 << 20)
#define CROWDED_COUNT	 256
#define MAX_SITES	 100000
#define STAT_START_FIELD 22
/* Process and file times both come from coarse clocks. */
#define SLACK_NS (20 * NSEC_PER_MSEC)

struct jit_site {
	struct number frame;
	uint64_t version; /* of the map when it was looked up */
	uint64_t start;
	uint32_t name; /* interned; 0 while it has none */
};

/* One program that one process ran. */
struct jit {
	struct kprof_task task;
	uint64_t born; /* of the process; 0 if unknown */
	int dir, fd; /* its /tmp and its map, which outlive a container while they are open */
	uint64_t read; /* the map holds what was written before this */
	uint64_t used;
	uint64_t named_version;
	bool warned;
	struct perf_map map;
	struct number object;
	struct map sites; /* by address */
	struct interner names;
};

/* When the process that has this ID now was born, or 0. */
static uint64_t process_born(uint32_t pid)
{
	char text[1024], *field = NULL;
	uint64_t born;
	FILE *file;

	snprintf(text, sizeof(text), "/proc/%u/stat", pid);
	file = fopen(text, "re");
	if (!file)
		return 0;
	text[fread(text, 1, sizeof(text) - 1, file)] = 0;
	fclose(file);
	field = strrchr(text, ')');
	for (int i = 2; field && i < STAT_START_FIELD; i++)
		field = strchr(field + 1, ' ');
	if (!field)
		return 0;
	born = strtoull(field, NULL, 10) * (NSEC_PER_SEC / sysconf(_SC_CLK_TCK));
	return born - MIN(kernel_suspended_ns(), born - 1);
}

static void open_dir(struct jit *jit)
{
	uint64_t born = process_born(jit->task.pid);

	if (born > jit->task.born + SLACK_NS)
		return; /* another process has the ID, and the name of the map with it */
	if (born) {
		jit->born = jit->born ?: born;
		jit->dir = locate_in_root(jit->task.pid, "/tmp");
	}
	if (jit->dir < 0 && jit->task.ns_pid == jit->task.pid)
		jit->dir = open("/tmp", O_PATH | O_CLOEXEC | O_DIRECTORY);
}

/* Not one that another user planted, nor one that an earlier process left. */
static bool is_its_map(const struct resolver *resolver, const struct jit *jit,
		       const struct stat *st)
{
	/* Some file systems keep whole seconds. */
	uint64_t written = st->st_mtim.tv_sec * NSEC_PER_SEC + (st->st_mtim.tv_nsec ?: 999999999);

	return (!st->st_uid || st->st_uid == jit->task.uid) &&
	       written + SLACK_NS >= jit->born + resolver->realtime_offset;
}

static void read_map(struct resolver *resolver, struct jit *jit)
{
	bool first_try = jit->dir < 0;
	char name[32];
	struct stat st;

	jit->read = now_ns();
	if (!resolver->same_boot)
		return;
	if (first_try)
		open_dir(jit);
	snprintf(name, sizeof(name), "perf-%u.map", jit->task.ns_pid);
	if (!fstatat(jit->dir, name, &st, AT_SYMLINK_NOFOLLOW) &&
	    (jit->fd < 0 || st.st_ino != jit->map.ino)) {
		if (jit->fd >= 0)
			close(jit->fd);
		jit->fd = locate_reopen(openat(jit->dir, name, O_PATH | O_CLOEXEC | O_NOFOLLOW));
	}
	if (jit->fd >= 0 && !fstat(jit->fd, &st) && is_its_map(resolver, jit, &st))
		perf_map_update(&jit->map, jit->fd);
	if (jit->map.too_large && !jit->warned) {
		jit->warned = true;
		resolver_emit_note(
			resolver,
			"/tmp/%s of process %u is too large, so its JIT code has no names; have the runtime list only functions",
			name, jit->task.pid);
	}
}

static void close_files(struct jit *jit)
{
	if (jit->dir >= 0)
		close(jit->dir);
	if (jit->fd >= 0)
		close(jit->fd);
	jit->dir = -1;
	jit->fd = -1;
}

static void free_jit(struct jit *jit)
{
	close_files(jit);
	perf_map_free(&jit->map);
	map_free_all(&jit->sites);
	intern_free(&jit->names);
	free(jit);
}

static struct jit *find_jit(struct resolver *resolver)
{
	struct description *description = resolver_description(resolver, resolver->trace->task,
							       KPROF_RECORD_TASK);
	struct kprof_task nobody = { .pid = resolver->trace->pid, .image = UINT64_MAX };
	const struct kprof_task *task = description ? (void *)description->record : &nobody;
	/* Process IDs are below 2^22. */
	struct map_entry *entry = map_at(&resolver->jits, task->image << 22 ^ task->pid);
	struct jit *jit = entry->ptr;

	if (jit && (jit->task.pid != task->pid || jit->task.image != task->image)) {
		free_jit(jit);
		jit = NULL;
	}
	if (!jit) {
		jit = xcalloc(1, sizeof(*jit));
		jit->task = *task;
		jit->dir = -1;
		jit->fd = -1;
		entry->ptr = jit;
		if (!(resolver->jits.count % CROWDED_COUNT))
			resolver->countdown = 0;
	}
	if (task->tid == task->pid)
		jit->born = task->born;
	jit->task.uid = task->uid;
	return jit;
}

/* A frame that had no name gains one. Code that was replaced needs a new frame. */
static void look_up(struct resolver *resolver, struct jit *jit, struct jit_site *site,
		    uint64_t addr)
{
	const struct perf_entry *entry = perf_map_find(&jit->map, addr);
	uint32_t name = entry ? intern(&jit->names, entry->name) : 0;

	site->version = jit->map.version;
	if (site->name && site->name != name)
		site->frame = (struct number){ 0 };
	else if (!site->name && entry)
		resolver_emit_function(resolver, number_get(resolver, site->frame), entry->start,
				       entry->name);
	site->name = name;
	site->start = entry ? entry->start : addr;
}

uint32_t jit_frame(struct resolver *resolver, uint64_t addr)
{
	struct jit *jit = find_jit(resolver);
	struct map_entry *entry;
	struct jit_site *site;
	uint32_t frame;

	jit->used = resolver->now;
	if (!jit->read || (resolver->opts.device >= 0 && resolver->trace->time > jit->read))
		read_map(resolver, jit);
	entry = map_at(&jit->sites, addr);
	if (!entry->ptr)
		entry->ptr = xcalloc(1, sizeof(*site));
	site = entry->ptr;
	if (site->version != jit->map.version)
		look_up(resolver, jit, site, addr);
	if (number_get(resolver, site->frame))
		return number_get(resolver, site->frame);

	if (!number_get(resolver, jit->object))
		number_set(resolver, &jit->object,
			   resolver_emit_object(resolver, KPROF_OBJECT_JIT, "jit", NULL, NULL));
	frame = resolver_emit_frame(resolver, KPROF_FRAME_CODE, number_get(resolver, jit->object),
				    addr);
	if (site->name)
		resolver_emit_function(resolver, frame, site->start,
				       intern_get(&jit->names, site->name));
	return number_set(resolver, &site->frame, frame);
}

/* A runtime may write its map late, or only as it exits. */
static void name_the_rest(struct resolver *resolver, struct jit *jit)
{
	read_map(resolver, jit);
	if (jit->named_version == jit->map.version)
		return;
	jit->named_version = jit->map.version;
	for (struct map_entry *e = NULL; (e = map_next(&jit->sites, e));)
		if (!((struct jit_site *)e->ptr)->name)
			look_up(resolver, jit, e->ptr, e->key);
}

static void report_skipped_lines(struct resolver *resolver, struct jit *jit)
{
	size_t skipped = jit->map.bad_lines + (jit->map.offset < jit->map.size);

	for (struct map_entry *e = NULL; skipped && !jit->warned && (e = map_next(&jit->sites, e));)
		if (!((struct jit_site *)e->ptr)->name) {
			jit->warned = true;
			resolver_emit_note(
				resolver,
				"/tmp/perf-%u.map of process %u: %zu line%s skipped, so some JIT code may have no name; each must be START SIZE NAME and a newline",
				jit->task.ns_pid, jit->task.pid, skipped, text_plural(skipped));
		}
}

void jits_flush(struct resolver *resolver, bool wait)
{
	ARRAY(uint64_t) gone = { 0 };
	size_t bytes = 0, count = 0;

	for (struct map_entry *e = NULL; (e = map_next(&resolver->jits, e));) {
		struct jit *jit = e->ptr;
		bool idle = jit->used + RESOLVER_IDLE_NS < resolver->now;
		bool crowded;

		if (wait || jit->dir >= 0)
			name_the_rest(resolver, jit);
		if (wait)
			report_skipped_lines(resolver, jit);
		bytes += jit->map.bytes;
		crowded = ++count >= CROWDED_COUNT;
		if (idle || crowded)
			close_files(jit);
		if (jit->sites.count > MAX_SITES || intern_count(&jit->names) > MAX_SITES) {
			map_free_all(&jit->sites);
			intern_free(&jit->names);
		}
		if ((idle && (crowded || bytes > CROWDED_BYTES)) ||
		    (jit->map.tree && jit->used + FORGET_AFTER_NS < resolver->now)) {
			bytes -= jit->map.bytes;
			free_jit(jit);
			array_add(&gone, e->key);
		}
	}
	for (size_t i = 0; i < gone.n; i++)
		map_remove(&resolver->jits, gone.v[i]);
	array_free(&gone);
}

void jits_clear(struct resolver *resolver)
{
	for (struct map_entry *e = NULL; (e = map_next(&resolver->jits, e));)
		free_jit(e->ptr);
	map_free(&resolver->jits);
}
