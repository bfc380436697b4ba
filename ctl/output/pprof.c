// SPDX-License-Identifier: GPL-2.0-only
/* pprof: which sample types a file has, which rows make one sample, and which binary is first. */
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

static bool has_weight(const struct profile *p, const struct profile_row *row,
		       const struct pprof_options *opts)
{
	for (unsigned int i = 0; i < opts->nr_types; i++)
		if (weight_in(p, row, &opts->types[i]))
			return true;
	return false;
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

static size_t count_rows(const struct profile *p, const struct pprof_options *opts)
{
	return opts->rows ? opts->nr_rows : p->nr_rows;
}

static uint32_t row_at(const struct pprof_options *opts, size_t index)
{
	return opts->rows ? opts->rows[index] : index;
}

/* "libc.so", "libc.so.6", or the vDSO. */
static bool is_library(const struct profile_object *object)
{
	const char *suffix = strstr(basename(object->path), ".so");

	while (suffix && suffix[3] && suffix[3] != '.')
		suffix = strstr(suffix + 1, ".so");
	return suffix || object->kind == KPROF_OBJECT_VDSO;
}

/* A program's file is 2, a library 1, and what is no file 0. The object may be PROFILE_NONE. */
static int rank_of(const struct profile *p, uint32_t object)
{
	if (object == PROFILE_NONE || p->objects[object].kind == KPROF_OBJECT_KERNEL ||
	    p->objects[object].kind == KPROF_OBJECT_JIT)
		return 0;
	return is_library(&p->objects[object]) ? 1 : 2;
}

struct binary_finder {
	const struct profile *p;
	uint8_t *ranks; /* for each object + 1 */
	uint32_t *binaries; /* for each stack, what binary_of() gives + 1, once known */

	ARRAY(uint32_t) callers;
};

/* The outermost of the stack's objects that rank highest, + 1; or 0 if it has no file. */
static uint32_t binary_of(struct binary_finder *f, uint32_t stack)
{
	const struct profile *p = f->p;
	uint32_t best;

	for (; stack && !f->binaries[stack]; stack = p->stacks[stack].caller)
		array_add(&f->callers, stack);
	best = stack ? f->binaries[stack] - 1 : 0;
	while (f->callers.n) {
		uint32_t object;

		stack = f->callers.v[--f->callers.n];
		object = p->locations[p->stacks[stack].location].object + 1;
		if (f->ranks[object] > f->ranks[best])
			best = object;
		f->binaries[stack] = best + 1;
	}
	return best;
}

/*
 * Readers take the first mapping for the main binary. Of several programs, that is the one which
 * weighs most in the first sample type. Returns an object, or PROFILE_NONE.
 */
static uint32_t find_main_binary(const struct profile *p, const struct pprof_options *opts)
{
	struct binary_finder f = { .p = p };
	struct map weights = { 0 }; /* by path, since each recording has objects of its own */
	uint64_t most = 0;
	uint32_t best = 0;

	f.ranks = xcalloc(p->nr_objects + 1, sizeof(*f.ranks));
	f.binaries = xcalloc(p->nr_stacks, sizeof(*f.binaries));
	for (size_t i = 0; i < p->nr_objects; i++)
		f.ranks[i + 1] = rank_of(p, i);
	for (size_t i = 0; i < count_rows(p, opts); i++) {
		const struct profile_row *row = &p->rows[row_at(opts, i)];
		uint32_t binary = has_weight(p, row, opts) ? binary_of(&f, row->stack) : 0;
		struct map_entry *sum;

		if (!binary || f.ranks[binary] < f.ranks[best])
			continue;
		sum = map_at(&weights, (uintptr_t)p->objects[binary - 1].path);
		sum->value += weight_in(p, row, &opts->types[0]);
		if (f.ranks[binary] > f.ranks[best] || sum->value > most) {
			most = sum->value;
			best = binary;
		}
	}
	map_free(&weights);
	array_free(&f.callers);
	free(f.binaries);
	free(f.ranks);
	return best - 1;
}

int pprof_encode(const struct profile *p, const struct pprof_options *opts)
{
	struct merger m = { .p = p, .opts = opts };
	int ret = 0;

	m.writer = pprof_writer_new(p, opts, find_main_binary(p, opts));
	for_each_dimension(d)
		if (d->uses & opts->labels)
			profile_groups_add(&m.labels, d);
	for (size_t i = 0; i < count_rows(p, opts) && !ret; i++) {
		if (p->rows_sorted && m.samples.n >= BATCH &&
		    p->rows[row_at(opts, i)].stack != p->rows[row_at(opts, i - 1)].stack)
			ret = write_samples(&m);
		merge_row(&m, row_at(opts, i));
	}
	ret = pprof_writer_close(m.writer, ret ?: write_samples(&m));

	profile_groups_free(&m.labels);
	table_free(&m.samples);
	array_free(&m.values);
	return ret;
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
					 .emit = output_emit,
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
