// SPDX-License-Identifier: GPL-2.0-only
/* pprof: which sample types a file has, and which rows make one sample. */
#include "output/output.h"
#include "output/pprof_writer.h"
#include "profile/groups.h"

/* Rows that are sorted by stack are merged in batches of about this many, which fit the cache. */
#define BATCH 1024

struct sample {
	uint32_t root, path, stack, waker_stack, labels;

	uint32_t row; /* the first */
};

struct merger {
	const struct profile *p;
	const struct pprof_options *opts;
	struct pprof_writer *writer;
	struct profile_groups labels;

	TABLE(struct sample) samples;
	ARRAY(uint64_t) values; /* nr_types for each sample */
};

static uint64_t weight_in(const struct profile *p, const struct profile_row *row,
			  const struct pprof_type *type)
{
	if (type->mode != PROFILE_MODE_CPU)
		return profile_weight(p, row, type->mode);
	return row->state == KPROF_STATE_RUNNING && row->event == type->event ? row->weight : 0;
}

static void merge_row(struct merger *m, uint32_t index)
{
	const struct profile_row *row = &m->p->rows[index];
	struct sample sample = { row->root, row->path, row->stack, .row = index };
	unsigned int nr_types = m->opts->nr_types;
	size_t place = SIZE_MAX;

	if (row->waker != PROFILE_NONE)
		sample.waker_stack = m->p->wakers[row->waker].stack;
	for (unsigned int i = 0; i < nr_types; i++) {
		uint64_t weight = weight_in(m->p, row, &m->opts->types[i]);

		if (!weight)
			continue;
		if (place == SIZE_MAX) {
			sample.labels = profile_group_of(&m->labels, m->p, row);
			place = table_add_keyed(&m->samples, sample, offsetof(struct sample, row));
			array_resize(&m->values, m->samples.n * nr_types);
		}
		m->values.v[place * nr_types + i] += weight;
	}
}

static int write_samples(struct merger *m)
{
	int ret = 0;

	for (size_t i = 0; i < m->samples.n && !ret; i++)
		ret = pprof_writer_add(m->writer, &m->p->rows[m->samples.v[i].row],
				       m->samples.v[i].labels, &m->values.v[i * m->opts->nr_types]);
	table_free(&m->samples);
	m->values.n = 0;
	return ret;
}

int pprof_encode(const struct profile *p, const struct pprof_options *opts)
{
	struct merger m = { .p = p, .opts = opts, .writer = pprof_writer_new(p, opts) };
	int ret = 0;

	for_each_dimension(d)
		if (d->uses & opts->labels)
			profile_groups_add(&m.labels, d);
	for (size_t i = 0; i < p->nr_rows && !ret; i++) {
		if (p->rows_sorted && m.samples.n >= BATCH &&
		    p->rows[i].stack != p->rows[i - 1].stack)
			ret = write_samples(&m);
		merge_row(&m, i);
	}
	ret = pprof_writer_close(m.writer, ret ?: write_samples(&m));

	profile_groups_free(&m.labels);
	table_free(&m.samples);
	array_free(&m.values);
	return ret;
}

static int emit_to_file(void *out, const void *data, size_t size)
{
	fwrite(data, 1, size, out);
	return 0;
}

static struct pprof_type type_of(const struct profile *p, enum profile_mode mode)
{
	struct pprof_type type = { profile_mode_name(mode), mode, p->event };

	if (mode == PROFILE_MODE_OFFCPU)
		type.name = "off_cpu";
	else if (!profile_is_time(p, mode))
		type.name = p->events[p->event].name;
	return type;
}

int output_pprof(FILE *out, const struct profile *p, const struct output_options *opts)
{
	struct pprof_options options = { .labels = PROFILE_USE_LABEL,
					 .emit = emit_to_file,
					 .ctx = out };

	options.types[options.nr_types++] = type_of(p, p->mode);
	for (enum profile_mode mode = PROFILE_MODE_CPU; mode <= PROFILE_MODE_WALL; mode++)
		if (mode != p->mode && profile_has_mode(p, mode))
			options.types[options.nr_types++] = type_of(p, mode);
	for (size_t i = 0; i < p->nr_events && options.nr_types < PPROF_MAX_TYPES; i++)
		if (i != p->event && !p->view->event && profile_has_mode(p, PROFILE_MODE_CPU))
			options.types[options.nr_types++] =
				(struct pprof_type){ p->events[i].name, PROFILE_MODE_CPU, i };
	return pprof_encode(p, &options);
}
