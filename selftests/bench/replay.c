// SPDX-License-Identifier: GPL-2.0-only
/*
 * replay [READER...] FILE RECORDS THREADS: runs the recorder, as fast as it goes, on a stream that
 * 256 CPUs would make at 600 records a second each. The records are FILE's samples over and over,
 * in a thread for each CPU. FILE is from names/sampler.c, of a program whose mappings have settled.
 * At most THREADS resolve.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "cmd/session.h"
#include "recorder/source.h"
#include "resolve/resolver.h"
#include "util/array.h"
#include "util/log.h"

#define CPUS	  256
#define PERIOD_NS (NSEC_PER_SEC / 600)
/* A reader takes so many records from one ring before it goes on to the next. */
#define BURST 32
/* Above the sampler's. */
#define FIRST_TASK (1ULL << 32)

struct replay {
	struct source source;
	struct kprof_header header;
	ARRAY(struct kprof_record *) files, samples;
	struct kprof_maps *maps;
	struct kprof_task task;
	uint64_t records;
};

static unsigned int max_threads;

__typeof__(resolver_look_ahead) __real_resolver_look_ahead, __wrap_resolver_look_ahead;

void __wrap_resolver_look_ahead(struct resolver *resolver, const void *end, unsigned int threads)
{
	__real_resolver_look_ahead(resolver, end, MIN(threads, max_threads));
}

static void give(const struct source_consumer *to, const struct kprof_record *rec)
{
	memcpy(to->reserve(to->ctx, &(size_t){ 0 }), rec, rec->size);
	to->commit(to->ctx, rec->size);
}

static void give_descriptions(struct replay *replay, const struct source_consumer *to)
{
	give(to, &replay->header.rec);
	for (size_t i = 0; i < replay->files.n; i++)
		give(to, replay->files.v[i]);
	give(to, &replay->maps->rec);
	for (int cpu = 0; cpu < CPUS; cpu++) {
		replay->task.id = FIRST_TASK + cpu;
		replay->task.tid = replay->task.pid + cpu;
		give(to, &replay->task.rec);
	}
}

static enum source_state read_all(struct source *source, const struct source_consumer *to,
				  struct kprof_error *err)
{
	struct replay *replay = (struct replay *)source;
	struct kprof_checkpoint end = {
		.rec = { KPROF_RECORD_CHECKPOINT, KPROF_CHECKPOINT_FINAL, sizeof(end) },
		.stats.events[0].overflows = replay->records,
	};

	give_descriptions(replay, to);
	for (uint64_t i = 0; i < replay->records; i++) {
		struct kprof_sample *sample =
			(void *)replay->samples.v[random() % replay->samples.n];
		uint32_t cpu = i / BURST % CPUS;

		end.time = replay->header.start + i * PERIOD_NS / CPUS;
		sample->period = PERIOD_NS;
		sample->trace.time = end.time;
		sample->trace.cpu = cpu;
		sample->trace.task = FIRST_TASK + cpu;
		sample->trace.tid = replay->task.pid + cpu;
		sample->trace.maps = replay->maps->id;
		give(to, &sample->trace.rec);
	}
	give(to, &end.rec);
	return SOURCE_ENDED;
}

static int get_header(struct source *source, struct kprof_header *header, struct kprof_error *err)
{
	*header = ((struct replay *)source)->header;
	return 0;
}

static int ask_for_checkpoint(struct source *source, struct kprof_error *err)
{
	return 0;
}

static void close_replay(struct source *source)
{
	close(source->fd);
}

static const struct source_ops replay_ops = {
	.get_header = get_header,
	.read = read_all,
	.checkpoint = ask_for_checkpoint,
	.close = close_replay,
};

static void keep(struct replay *replay, const struct kprof_record *rec)
{
	switch (rec->type) {
	case KPROF_RECORD_HEADER:
		replay->header = *(const struct kprof_header *)rec;
		replay->header.nr_cpus = CPUS;
		break;
	case KPROF_RECORD_FILE:
		array_add(&replay->files, xmemdup(rec, rec->size));
		break;
	case KPROF_RECORD_MAPS:
		free(replay->maps);
		replay->maps = xmemdup(rec, rec->size);
		break;
	case KPROF_RECORD_TASK:
		replay->task = *(const struct kprof_task *)rec;
		break;
	case KPROF_RECORD_SAMPLE:
		array_add(&replay->samples, xmemdup(rec, rec->size));
		break;
	}
}

static void load(struct replay *replay, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct kprof_input *in = kprof_input_open(fd, NULL);
	const struct kprof_record *rec;

	while (in && kprof_input_next(in, &rec, NULL) > 0)
		keep(replay, rec);
	if (!replay->samples.n || !replay->maps)
		die("%s has no samples", path);
	kprof_input_close(in);
	close(fd);
}

static int run(struct session *session, int argc, char **argv)
{
	static struct replay replay = { .source.ops = &replay_ops };
	const struct option_group groups[] = { READER_GROUPS(&session->reading), { 0 } };
	int first = options_parse(argc, argv,
				  &(struct usage){ "Usage: replay FILE RECORDS THREADS\n", "" },
				  groups);
	int status;

	if (first + 3 != argc)
		die_usage("name a file, and numbers of records and of threads");
	max_threads = atoi(argv[first + 2]);
	reading_check(&session->reading);
	load(&replay, argv[first]);
	replay.records = strtoull(argv[first + 1], NULL, 10);
	replay.source.fd = eventfd(0, EFD_CLOEXEC);
	session->source = &replay.source;
	status = session_prepare(session);
	if (status)
		return status;
	if (session_open_output(session) || session_begin(session))
		return EXIT_FAILURE;
	return session_run(session);
}

int main(int argc, char **argv)
{
	return session_main(argc, argv, run);
}
