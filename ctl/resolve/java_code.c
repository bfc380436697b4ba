// SPDX-License-Identifier: GPL-2.0-only
/* The cache of a JVM's methods and machine code, and for which times each is right. */
#include "resolve/jvm.h"
#include "util/clock.h"

/* A JVM that had freed nothing for this long is taken to have freed nothing as it exited. */
#define CALM_NS (NSEC_PER_SEC / 2)

static const struct java_frees *frees_of(const struct jvm *jvm, const struct java_code *code)
{
	return code->is->kind == HOTSPOT_BYTECODE ? &jvm->method_frees : &jvm->blob_frees;
}

/* Every Java thread has the stub by which C++ calls Java. */
static bool is_permanent(const struct jvm *jvm, const struct hotspot_code *is)
{
	return is->kind == HOTSPOT_INTERPRETER ||
	       (is->kind == HOTSPOT_STUB && jvm->vm.call_stub_return - is->start < is->length);
}

/* The first blob that ends above an address. */
static size_t blob_index(const struct jvm *jvm, uint64_t addr)
{
	size_t low = 0, high = jvm->blobs.n;

	while (low < high) {
		size_t middle = (low + high) / 2;
		const struct hotspot_code *is = jvm->blobs.v[middle]->is;

		if (is->start + is->length <= addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct java_code *java_code_cached(const struct jvm *jvm, uint64_t addr)
{
	size_t i;

	if (!hotspot_heap_of(&jvm->vm, addr))
		return map_get_ptr(&jvm->methods, addr);
	i = blob_index(jvm, addr);
	return i < jvm->blobs.n && jvm->blobs.v[i]->is->start <= addr ? jvm->blobs.v[i] : NULL;
}

/* Puts code, which may be NULL, in the place of the blobs that overlap a range. */
static void replace_blobs(struct jvm *jvm, uint64_t start, uint64_t end, struct java_code *code)
{
	size_t first = blob_index(jvm, start), last = first, count = jvm->blobs.n;

	while (last < count && jvm->blobs.v[last]->is->start < end)
		array_add(&jvm->retired, jvm->blobs.v[last++]);
	array_reserve(&jvm->blobs, count + 1);
	jvm->blobs.v[count] = NULL;
	memmove(jvm->blobs.v + first + !!code, jvm->blobs.v + last,
		(count - last) * sizeof(void *));
	if (code)
		jvm->blobs.v[first] = code;
	jvm->blobs.n = count - (last - first) + !!code;
}

void java_code_put(struct jvm *jvm, uint64_t addr, struct hotspot_code *is, uint64_t asked)
{
	struct java_code *code = is ? xcalloc(1, sizeof(*code)) : NULL, *old;

	if (code) {
		*code = (struct java_code){ .is = is, .addr = addr, .until = asked, .used = asked };
		if (!is_permanent(jvm, is))
			code->from = frees_of(jvm, code)->quiet_since;
		jvm->bytes += is->size;
	} else {
		map_at(&jvm->absent, addr)->value = asked;
	}
	if (hotspot_heap_of(&jvm->vm, addr)) {
		replace_blobs(jvm, is ? is->start : addr, is ? is->start + is->length : addr + 1,
			      code);
		return;
	}
	old = map_get_ptr(&jvm->methods, addr);
	if (old)
		array_add(&jvm->retired, old);
	if (code)
		map_at(&jvm->methods, addr)->ptr = code;
	else
		map_remove(&jvm->methods, addr);
}

bool java_code_is_stale(const struct jvm *jvm, const struct java_code *code)
{
	return code->epoch != frees_of(jvm, code)->epoch && !is_permanent(jvm, code->is);
}

struct java_code *java_code_find(const struct jvm *jvm, struct walk *walk, uint64_t addr)
{
	struct java_code *code = java_code_cached(jvm, addr);
	uint64_t time = local_time_of(walk->trace->time);
	bool is_known = code ? time <= code->until || !java_code_is_stale(jvm, code) :
			       time <= map_get(&jvm->absent, addr);

	if (is_known || !addr || !jvm_may_ask(jvm, time))
		return code;
	walk_miss(walk, addr);
	return NULL;
}

bool java_code_is_proven(const struct jvm *jvm, const struct java_code *code, uint64_t time)
{
	const struct java_frees *frees = frees_of(jvm, code);

	if (time < code->from)
		return false;
	if (time <= code->until || is_permanent(jvm, code->is))
		return true;
	if (jvm->state == JVM_GONE)
		return code->until >= frees->freed &&
		       (time <= jvm->polled || frees->quiet_since + CALM_NS <= jvm->polled);
	return time <= jvm->polled && code->epoch == frees->epoch;
}

/* Freed memory may still read as it did. Only code that runs is sure not to have been freed. */
void java_code_use(struct jvm *jvm, struct java_code *code, uint64_t time, uint64_t now)
{
	const struct java_frees *frees = frees_of(jvm, code);

	code->used = MAX(code->used, now);
	if (time >= frees->began && time <= code->until)
		code->epoch = frees->epoch;
}

void java_code_trim(struct jvm *jvm, uint64_t before)
{
	size_t kept = 0, first = jvm->retired.n;

	for (struct map_entry *e = NULL; before && (e = map_next(&jvm->methods, e));)
		if (((struct java_code *)e->ptr)->used < before)
			array_add(&jvm->retired, (struct java_code *)e->ptr);
	for (size_t i = first; i < jvm->retired.n; i++)
		map_remove(&jvm->methods, jvm->retired.v[i]->addr);
	for (size_t i = 0; before && i < jvm->blobs.n; i++)
		if (jvm->blobs.v[i]->used < before)
			array_add(&jvm->retired, jvm->blobs.v[i]);
		else
			jvm->blobs.v[kept++] = jvm->blobs.v[i];
	if (before)
		jvm->blobs.n = kept;

	for (size_t i = 0; i < jvm->retired.n; i++) {
		struct java_code *code = jvm->retired.v[i];

		jvm->bytes -= code->is->size;
		map_free(&code->frames);
		free(code->is);
		free(code);
	}
	array_free(&jvm->retired);
	map_free(&jvm->absent);
}
