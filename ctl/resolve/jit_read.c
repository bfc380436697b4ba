// SPDX-License-Identifier: GPL-2.0-only
/* Keeps a process's perf map and jitdump up to date. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "resolve/jit.h"
#include "util/clock.h"

/* Each is a process. */
#define MAX_WATCHERS 8
#define MAX_LOOKS    2048

static bool is_dump(const struct jit *jit, const struct jit_reader *reader)
{
	return reader == &jit->dump_reader;
}

static void ask(struct jits *all, struct jit *jit, struct jit_reader *reader)
{
	struct jit_file *file = is_dump(jit, reader) ? &jit->dump.file : &jit->map.file;
	struct resolve_env *env = all->env;
	struct jit_request request;

	if (reader->job || (is_dump(jit, reader) && !jit->dump_file))
		return;
	reader->asked = now_ns();
	if (!env->same_boot || file->too_large) {
		reader->read = reader->asked;
		return;
	}
	if (!file->cursor.look.after)
		file->cursor.look.realtime_offset = env->realtime_offset;
	request = (struct jit_request){ .task = jit->task,
					.born = jit->born,
					.realtime_offset = env->realtime_offset,
					.cursor = file->cursor };
	if (is_dump(jit, reader)) {
		request.dump = *jit->dump_file;
		snprintf(request.path, sizeof(request.path), "%s", file_path(jit->dump_file));
	}
	reader->job = jit_copy_submit(env->helpers, &request, reader->handle);
}

/* A process that reuses addresses is watched, so that each of its lines has a time. */
static void take_map(struct jits *all, struct jit *jit, int copy, const struct jit_change *change)
{
	struct jit_look *looks = NULL;
	ssize_t size = 0;

	if (jit->watcher && copy >= 0) {
		looks = xmalloc(MAX_LOOKS * sizeof(*looks));
		size = read(jit->looks, looks, MAX_LOOKS * sizeof(*looks));
	}
	perf_map_read(&jit->map, copy, change, looks, MAX(size, 0) / sizeof(*looks));
	free(looks);
	if (jit->watcher || !jit->map.file.code.has_reuse || all->env->opts.device < 0 ||
	    all->nr_watchers == MAX_WATCHERS || jit->used + RESOLVER_IDLE_NS < all->env->now)
		return;
	jit->watcher = jit_watch_submit(all->env->helpers, &jit->task, &jit->looks);
	all->nr_watchers += !!jit->watcher;
}

static void take_reply(struct jits *all, struct jit *jit, struct jit_reader *reader,
		       const struct jit_reply *reply, int fd)
{
	jit->born = jit->born ?: reply->born;
	if (reply->is_handle) {
		if (reader->handle < 0)
			reader->handle = fcntl(fd, F_DUPFD_CLOEXEC, 0);
		return;
	}
	/* Once a process has gone, what was found while it lived says more. */
	if (reply->state != JIT_FILE_UNREACHABLE || !reader->read)
		reader->state = reply->state;
	if (!is_dump(jit, reader)) {
		take_map(all, jit, fd, &reply->change);
		return;
	}
	jit->dump.born = jit->born;
	jit->dump.clock_offset = reply->clock_offset ?: jit->dump.clock_offset;
	jitdump_read(&jit->dump, fd, &reply->change);
}

/* Returns whether there was a result. It may have begun another job. */
static bool take(struct jits *all, struct jit *jit, struct jit_reader *reader,
		 const struct helper_result *result)
{
	struct jit_reply reply = { 0 };

	if (!result)
		return false;
	if (result->size == sizeof(reply)) {
		memcpy(&reply, result->data, sizeof(reply));
		take_reply(all, jit, reader, &reply, result->fd);
	}
	helper_job_free(reader->job);
	reader->job = NULL;
	/* After a hang, what came may be old. */
	if ((reply.is_handle && reader->handle >= 0) || reader->is_late)
		ask(all, jit, reader);
	else
		reader->read = reader->asked;
	reader->is_late = false;
	return true;
}

static void give_up(struct jits *all, struct jit *jit, struct jit_reader *reader)
{
	char path[64];

	reader->is_late = true;
	if (!emit_once(all->env->out, &reader->noted))
		return;
	snprintf(path, sizeof(path), "/tmp/perf-%u.map of process %u", jit->task.ns_pid,
		 jit->task.pid);
	if (is_dump(jit, reader))
		report_unread(all->env, "the jitdump", file_path(jit->dump_file));
	else
		report_unread(all->env, "the perf map", path);
}

void jit_find_dump(struct jits *all, struct jit *jit, const struct walk *walk)
{
	if (jit->maps == walk->trace->maps || !map_find(&all->dump_pids, jit->task.ns_pid))
		return;
	jit->maps = walk->trace->maps;
	for (size_t i = 0; walk->mapset && i < walk->mapset->count; i++) {
		const struct kprof_file *file = descriptions_find(all->env->descriptions,
								  walk->mapset->mappings[i].file,
								  KPROF_RECORD_FILE);

		if (!file || jitdump_pid(file_path(file)) != jit->task.ns_pid)
			continue;
		free(jit->dump_file);
		jit->dump_file = xmemdup(file, file->rec.size);
		return;
	}
}

static bool has_read(const struct jits *all, const struct jit_reader *reader, uint64_t time)
{
	return reader->read && (all->env->opts.device < 0 || local_time_of(time) <= reader->read);
}

bool jit_is_current(const struct jits *all, const struct jit *jit, uint64_t time)
{
	return has_read(all, &jit->map_reader, time) &&
	       (!jit->dump_file || has_read(all, &jit->dump_reader, time));
}

static void read_up_to(struct jits *all, struct jit *jit, struct jit_reader *reader, uint64_t time)
{
	uint64_t wanted = MIN(local_time_of(time), now_ns());

	while (reader->job && !reader->is_late && take(all, jit, reader, helper_await(reader->job)))
		if (reader->read < wanted)
			ask(all, jit, reader);
	if (reader->job)
		give_up(all, jit, reader);
}

void jit_read(struct jits *all, struct jit *jit, uint64_t time)
{
	struct jit_reader *readers[] = { &jit->map_reader, &jit->dump_reader };

	for (size_t i = 0; i < ARRAY_SIZE(readers); i++) {
		if (has_read(all, readers[i], time))
			continue;
		ask(all, jit, readers[i]);
		read_up_to(all, jit, readers[i], time);
	}
}

/* A runtime may write its files late, or only as it exits. */
void jit_begin_reading(struct jits *all, struct jit *jit, const struct flush *flush)
{
	struct jit_reader *readers[] = { &jit->map_reader, &jit->dump_reader };

	for (size_t i = 0; i < ARRAY_SIZE(readers); i++) {
		if (readers[i]->job)
			take(all, jit, readers[i], helper_poll(readers[i]->job));
		if (flush->deadline || readers[i]->asked < jit->used + RESOLVER_IDLE_NS)
			ask(all, jit, readers[i]);
	}
}

static void finish(struct jits *all, struct jit *jit, struct jit_reader *reader,
		   const struct flush *flush)
{
	while (reader->job &&
	       take(all, jit, reader,
		    helper_wait(reader->job,
				reader->is_late && !flush->is_last ? 0 : flush->deadline)))
		if (flush->deadline && reader->read < all->env->now)
			ask(all, jit, reader);
	if (reader->job && flush->deadline && number_get(all->env->out, jit->is_in_output))
		give_up(all, jit, reader);
}

void jit_finish_reading(struct jits *all, struct jit *jit, const struct flush *flush)
{
	finish(all, jit, &jit->map_reader, flush);
	finish(all, jit, &jit->dump_reader, flush);
}

static void close_once(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

void jit_let_go(struct jits *all, struct jit *jit)
{
	close_once(&jit->map_reader.handle);
	close_once(&jit->dump_reader.handle);
	close_once(&jit->looks);
	all->nr_watchers -= !!jit->watcher;
	helper_job_free(jit->watcher);
	jit->watcher = NULL;
}

void jit_free_files(struct jits *all, struct jit *jit)
{
	jit_let_go(all, jit);
	helper_job_free(jit->map_reader.job);
	helper_job_free(jit->dump_reader.job);
	jit_file_free(&jit->map.file);
	jitdump_free(&jit->dump);
	free(jit->dump_file);
}
