// SPDX-License-Identifier: GPL-2.0-only
/* A JVM's threads: their names, and the code on their stacks. */
#include "symbols/hotspot.h"
#include "util/map.h"

#define MAX_THREADS	65536
#define MAX_FIELD_TABLE 16384
#define MAX_STACK	KPROF_MAX_STACK_COPY
#define MAX_CODE	16384

/* Up to JDK 20, a field is six shorts. */
#define FIELD_SHORTS 6
#define FIELD_NAME   1
#define FIELD_OFFSET 4
/* From 21 on it is five numbers, and one more for each of these flags. */
#define FIELD_OPTIONS 0x15

static uint32_t field_offset(const struct hotspot *vm, struct memory *m, enum hotspot_key key,
			     const char *wanted)
{
	bool is_stream = vm->at[HS_KLASS_FIELD_STREAM] != HOTSPOT_ABSENT;
	uint64_t klass = memory_word(m, vm->at[key]);
	uint64_t pool = memory_word(m, klass + vm->at[HS_KLASS_POOL]);
	uint64_t array =
		memory_word(m, klass + vm->at[is_stream ? HS_KLASS_FIELD_STREAM : HS_KLASS_FIELDS]);
	uint64_t size = memory_number(m, array, 4) * (is_stream ? 1 : 2);
	uint8_t *table = memory_copy(m, array + 4, size, MAX_FIELD_TABLE);
	struct hotspot_stream s = { table, table ? table + size : NULL, vm->major };
	uint32_t name, offset, found = 0;
	char text[32];

	for (int counts = is_stream ? 2 : 0; counts--;)
		hotspot_stream_next(&s);
	while (!found && s.end - s.at >= (is_stream ? 1 : 2 * FIELD_SHORTS)) {
		if (is_stream) {
			name = hotspot_stream_next(&s);
			hotspot_stream_next(&s);
			offset = hotspot_stream_next(&s);
			hotspot_stream_next(&s);
			for (uint32_t more = hotspot_stream_next(&s) & FIELD_OPTIONS; more;
			     more &= more - 1)
				hotspot_stream_next(&s);
		} else {
			uint16_t field[FIELD_SHORTS];

			memcpy(field, s.at, sizeof(field));
			s.at += sizeof(field);
			name = field[FIELD_NAME];
			offset = ((uint32_t)field[FIELD_OFFSET + 1] << 16 | field[FIELD_OFFSET]) >>
				 2;
		}
		if (!strcmp(hotspot_pool_string(vm, m, pool, name, text, sizeof(text)), wanted))
			found = offset;
	}
	free(table);
	return found;
}

void hotspot_find_fields(struct hotspot *vm, struct memory *m)
{
	vm->thread_name = field_offset(vm, m, HS_THREAD_KLASS, "name");
	vm->string_value = field_offset(vm, m, HS_STRING_KLASS, "value");
	vm->string_coder = field_offset(vm, m, HS_STRING_KLASS, "coder");
}

/* Generational ZGC keeps its marks below the address. */
static uint64_t wide_reference(const struct hotspot *vm, struct memory *m, uint64_t addr)
{
	uint64_t value = memory_word(m, addr);

	if (!vm->flags[HS_ZGC] || !vm->flags[HS_GENERATIONAL_ZGC])
		return value;
#ifdef __x86_64__
	return value >> __builtin_ffsll((long long)(value & 0xf000));
#else
	return value >> 16;
#endif
}

static uint64_t reference(const struct hotspot *vm, struct memory *m, uint64_t addr)
{
	if (!vm->flags[HS_NARROW_OOPS])
		return wide_reference(vm, m, addr);
	return memory_word(m, vm->at[HS_OOP_BASE]) +
	       (memory_number(m, addr, 4) << memory_number(m, vm->at[HS_OOP_SHIFT], 1) % 32);
}

/* The collector may move an object while it is read, so a name counts if it is read twice. */
static void read_name(const struct hotspot *vm, struct memory *m, uint64_t thread, char *name)
{
	uint64_t object = wide_reference(vm, m, memory_word(m, thread + vm->at[HS_THREAD_OBJECT]));
	uint64_t string = reference(vm, m, object + vm->thread_name);
	uint64_t array = reference(vm, m, string + vm->string_value);
	size_t header = vm->flags[HS_COMPACT_HEADERS] ? 8 : vm->flags[HS_NARROW_CLASSES] ? 12 : 16;
	bool is_wide = memory_number(m, string + vm->string_coder, 1);
	size_t count = memory_number(m, array + header, 4) >> is_wide;
	uint16_t units[HOTSPOT_MAX_NAME];

	count = MIN(count, ARRAY_SIZE(units));
	memory_read(m, units, array + (vm->major < 23 ? ALIGN8(header + 4) : header + 4),
		    count << is_wide);
	for (size_t i = count; !is_wide && i--;)
		units[i] = ((const uint8_t *)units)[i];
	hotspot_utf8(name, HOTSPOT_MAX_NAME, units, m->failed ? 0 : count);
}

static void add_name(const struct hotspot *vm, struct memory *m, uint64_t thread, uint32_t tid,
		     struct hotspot_survey *survey)
{
	struct hotspot_thread found = { .tid = tid };
	char again[HOTSPOT_MAX_NAME];

	if (!vm->thread_name || !vm->string_value || !vm->string_coder)
		return;
	m->failed = false;
	read_name(vm, m, thread, found.name);
	if (strlen(found.name) < KPROF_COMM_SIZE)
		return;
	read_name(vm, m, thread, again);
	if (!strcmp(found.name, again))
		array_add(&survey->threads, found);
}

static void add_method(struct map *code, const uint64_t *words, size_t count, uint64_t from_start)
{
	uint64_t slot = (from_start + HOTSPOT_SLOT_METHOD) / 8;

	if (slot < count)
		map_at(code, words[slot]);
}

/* Takes every word that may be a return address. A stale one only costs a read. */
static void scan_stack(const struct hotspot *vm, struct memory *m, uint64_t thread,
		       struct map *code)
{
	uint64_t anchor = thread + vm->at[HS_THREAD_ANCHOR], start, size, pc;
	uint64_t sp = memory_word(m, anchor + vm->at[HS_ANCHOR_SP]), *words;

	if (!sp)
		return;
	start = sp - 16;
	size = memory_word(m, thread + vm->at[HS_THREAD_STACK]) - start;
	size = MIN(size, MAX_STACK);
	words = (uint64_t *)memory_copy(m, start, size, MAX_STACK);
	if (!words)
		return;
	pc = memory_word(m, anchor + vm->at[HS_ANCHOR_PC]);
	if (hotspot_heap_of(vm, pc))
		map_at(code, pc);
	if (!pc || hotspot_interprets(vm, pc))
		add_method(code, words, size / 8,
			   memory_word(m, anchor + vm->at[HS_ANCHOR_FP]) - start);
	for (size_t i = 1; i < size / 8 && code->count < MAX_CODE; i++) {
		if (hotspot_heap_of(vm, words[i]))
			map_at(code, words[i] - 1);
		if (hotspot_interprets(vm, words[i]))
			add_method(code, words, size / 8, words[i - 1] - start);
	}
	free(words);
}

void hotspot_survey(const struct hotspot *vm, struct memory *m, uint32_t tid,
		    struct hotspot_survey *survey)
{
	uint64_t list = memory_word(m, vm->at[HS_THREADS]);
	size_t count = memory_number(m, list + vm->at[HS_THREADS_LENGTH], 4);
	uint64_t *threads = (uint64_t *)memory_copy(m,
						    memory_word(m, list + vm->at[HS_THREADS_DATA]),
						    8 * count, 8UL * MAX_THREADS);
	struct map code = { 0 };

	/* The newest is last, and is the one that is most often asked for. */
	for (size_t i = threads ? count : 0; i-- && m->budget > 0;) {
		uint64_t os = memory_word(m, threads[i] + vm->at[HS_THREAD_OS]);
		uint32_t own = memory_number(m, os + vm->at[HS_OS_TID], 4);

		if (!tid || own == tid)
			add_name(vm, m, threads[i], own, survey);
		if (!tid)
			scan_stack(vm, m, threads[i], &code);
		else if (own == tid)
			break;
	}
	for (struct map_entry *e = NULL; (e = map_next(&code, e));)
		array_add(&survey->code, e->key);
	map_free(&code);
	free(threads);
}
