// SPDX-License-Identifier: GPL-2.0-only
/* The parsers of values and events, safe text, and the containers. */
#include <errno.h>
#include <linux/perf_event.h>
#include <setjmp.h>
#include <stdarg.h>

#include "sink/reading.h"
#include "util/event.h"
#include "util/intern.h"
#include "util/parse.h"
#include "util/text.h"

#include <cmocka.h>

struct example {
	const char *text;
	uint64_t value;
};

static void times(void **state)
{
	static const struct example good[] = {
		{ "5", 5000000000 },	    { "0.25", 250000000 },
		{ ".5", 500000000 },	    { "250ms", 250000000 },
		{ "2m", 120000000000 },	    { " 2 min ", 120000000000 },
		{ "1h30m", 5400000000000 }, { "1m 30s", 90000000000 },
		{ "010", 10000000000 },	    { "7us", 7000 },
		{ "1S", 1000000000 },
	};
	static const char *const bad[] = { "",	  "s",	   "-1",  "1e3", "inf",	 "nan",
					   "1,5", "1.2.3", "1 2", "5x",	 "1m30", "0x10" };
	uint64_t ns;

	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		assert_int_equal(parse_time(good[i].text, NSEC_PER_SEC, &ns), 0);
		assert_int_equal(ns, good[i].value);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(parse_time(bad[i], NSEC_PER_SEC, &ns), -EINVAL);
	assert_int_equal(parse_time("18446744074", NSEC_PER_SEC, &ns), -ERANGE);
	assert_int_equal(parse_time("213503d1d", NSEC_PER_SEC, &ns), -ERANGE);
}

static void sizes_and_numbers(void **state)
{
	static const struct example good[] = {
		{ "4096", 4096 },    { "64K", 65536 },	    { "64k", 65536 },
		{ "16M", 16777216 }, { "1.5MiB", 1572864 }, { "2 GB", 2147483648 },
	};
	uint64_t value;

	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		assert_int_equal(parse_size(good[i].text, &value), 0);
		assert_int_equal(value, good[i].value);
	}
	assert_int_equal(parse_size("64Q", &value), -EINVAL);
	assert_int_equal(parse_size("1K1", &value), -EINVAL);
	assert_int_equal(parse_size("16777216T", &value), -ERANGE);

	assert_int_equal(parse_number("099\r\n", &value), 0);
	assert_int_equal(value, 99);
	assert_int_equal(parse_number("0x1f", &value), 0);
	assert_int_equal(value, 31);
	assert_int_equal(parse_number("-1", &value), -EINVAL);
	assert_int_equal(parse_number("1.5", &value), -EINVAL);
	assert_int_equal(parse_number("18446744073709551616", &value), -ERANGE);
}

static void a_capital_m_is_a_size(void **state)
{
	struct extent extent;

	assert_int_equal(extent_parse("10m", &extent), 0);
	assert_true(extent.ns == 600000000000 && !extent.bytes);
	assert_int_equal(extent_parse("10M", &extent), 0);
	assert_true(extent.bytes == 10485760 && !extent.ns);
	assert_int_equal(extent_parse("10MB", &extent), 0);
	assert_true(extent.bytes == 10485760 && !extent.ns);
	assert_int_equal(extent_parse("2", &extent), 0);
	assert_true(extent.ns == 2000000000 && !extent.bytes);
	assert_int_equal(extent_parse("0", &extent), -1);
	assert_int_equal(extent_parse("1ms", &extent), -1);
}

static void cpu_lists(void **state)
{
	static bool cpus[PARSE_MAX_CPUS];

	assert_int_equal(parse_cpus("1-2, 5", cpus), 0);
	assert_memory_equal(cpus, ((bool[]){ 0, 1, 1, 0, 0, 1, 0 }), 7);
	assert_int_equal(parse_cpus("3-1", cpus), -EINVAL);
	assert_int_equal(parse_cpus("1-", cpus), -EINVAL);
	assert_int_equal(parse_cpus("", cpus), -EINVAL);
	assert_int_equal(parse_cpus("0-99999999999", cpus), -ERANGE);
}

static void events(void **state)
{
	struct kprof_event event, again;

	/* The codes are those of perf_event_open(2). */
	assert_int_equal(event_parse("LLC-store-misses:u", &event), 0);
	assert_true(event.type == PERF_TYPE_HW_CACHE && event.config == 0x10102 &&
		    event.flags == KPROF_EVENT_NO_KERNEL);
	assert_int_equal(event_parse("r01c2:k", &event), 0);
	assert_true(event.type == PERF_TYPE_RAW && event.config == 0x1c2 &&
		    event.flags == KPROF_EVENT_NO_USER);
	assert_int_equal(event_parse("cs", &event), 0);
	assert_string_equal(EVENT_NAME(&event), "context-switches");
	assert_int_equal(event_parse("cycles:p", &event), -EINVAL);
	assert_int_equal(event_parse("r", &event), -EINVAL);
	assert_int_equal(event_parse("", &event), -EINVAL);

	for (size_t i = 0; event_at(i, &event); i++) {
		assert_int_equal(event_parse(EVENT_NAME(&event), &again), 0);
		assert_memory_equal(&event, &again, sizeof(event));
	}
}

static void names_cannot_steer_a_terminal(void **state)
{
	char out[64];

	assert_string_equal(text_safe(out, sizeof(out), "caf\xc3\xa9 <b>"), "caf\xc3\xa9 <b>");
	assert_string_equal(text_safe(out, sizeof(out), "\033[2J\n"), "\\x1b[2J\\x0a");
	assert_string_equal(text_safe(out, sizeof(out), "\xc2\x9b"), "\\xc2\\x9b");
	assert_string_equal(text_safe(out, sizeof(out), "\xc0\xaf"), "\\xc0\\xaf");
	assert_string_equal(text_safe(out, sizeof(out), "cut\xe2\x82"), "cut\\xe2\\x82");
	assert_string_equal(text_safe(out, 4, "ab\xc3\xa9"), "ab");
}

static void the_map_agrees_with_an_array(void **state)
{
	uint64_t model[512] = { 0 };
	struct map map = { 0 };
	unsigned int seed = 1;
	size_t count = 0;

	for (uint64_t step = 1; step < 200000; step++) {
		uint64_t index = rand_r(&seed) % ARRAY_SIZE(model), key = index << 40;

		assert_int_equal(map_get(&map, key), model[index]);
		if (rand_r(&seed) % 5 < 2) {
			assert_int_equal(map_remove(&map, key), !!model[index]);
			model[index] = 0;
		} else {
			map_at(&map, key)->value = step;
			model[index] = step;
		}
	}
	for (struct map_entry *e = NULL; (e = map_next(&map, e)); count++)
		assert_int_equal(e->value, model[e->key >> 40]);
	for (size_t i = 0; i < ARRAY_SIZE(model); i++)
		count -= !!model[i];
	assert_int_equal(count, 0);
	map_free(&map);
}

static void interned_strings_stay_put(void **state)
{
	struct interner in = { 0 };
	const char *first = intern_get(&in, intern(&in, "1"));
	char text[16];

	for (int round = 0; round < 2; round++) {
		for (unsigned int i = 1; i < 20000; i++) {
			sprintf(text, "%u", i);
			assert_int_equal(intern(&in, text), i);
			assert_string_equal(intern_get(&in, i), text);
		}
	}
	assert_ptr_equal(intern_get(&in, 1), first);
	assert_int_equal(intern(&in, ""), 0);
	intern_free(&in);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(times),
		cmocka_unit_test(sizes_and_numbers),
		cmocka_unit_test(a_capital_m_is_a_size),
		cmocka_unit_test(cpu_lists),
		cmocka_unit_test(events),
		cmocka_unit_test(names_cannot_steer_a_terminal),
		cmocka_unit_test(the_map_agrees_with_an_array),
		cmocka_unit_test(interned_strings_stay_put),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
