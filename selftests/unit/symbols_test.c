// SPDX-License-Identifier: GPL-2.0-only
/* Names and unwind rules, against binutils; and files that were made to do harm. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>

#include <dwarf.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "symbols/binary.h"
#include "symbols/namer.h"
#include "symbols/perf_map.h"

#define PROGRAMS "../names/build/"

static int load(struct binary *binary, const char *name)
{
	char *path = xasprintf("%s%s", *name == '/' ? "" : PROGRAMS, name);
	int fd = open(path, O_RDONLY);
	struct elf_file elf;

	free(path);
	*binary = (struct binary){ 0 };
	if (fd < 0)
		return fd;
	assert_true(elf_file_open(&elf, fd));
	binary_load(binary, &elf, false);
	elf_file_close(&elf);
	return fd;
}

__printf(1, 2) static FILE *run(const char *format, ...)
{
	char command[256];
	va_list args;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	return popen(command, "r");
}

static struct kprof_name *describe(const struct binary *binary, uint64_t addr, struct rule *rule)
{
	int64_t bias;

	assert_true(binary_bias(binary, &bias));
	return binary_describe(binary, addr - bias, rule);
}

static const struct kprof_function *function_of(const struct kprof_name *name, size_t index)
{
	return (const struct kprof_function *)((const char *)name + name->functions_offset) + index;
}

static void functions_are_where_nm_says(void **state)
{
	FILE *nm = run("nm -S --defined-only " PROGRAMS "static");
	unsigned long start, size, count = 0;
	struct binary binary;
	char line[512], type;

	close(load(&binary, "static"));
	while (fgets(line, sizeof(line), nm)) {
		const struct symbol *first, *last, *after;

		if (line[33] != ' ' || sscanf(line, "%lx %lx %c", &start, &size, &type) != 3 ||
		    !strchr("Tt", type))
			continue;
		first = symtab_find(&binary.symtab, start, 0);
		last = symtab_find(&binary.symtab, start + size - 1, 0);
		after = symtab_find(&binary.symtab, start + size, 0);
		assert_int_equal(first->start, start);
		assert_true(last->start >= start);
		assert_true(!after || after->start != start);
		count++;
	}
	assert_int_equal(pclose(nm), 0);
	assert_true(count > 500);
	binary_free(&binary);
}

/* The DWARF number of a register as readelf names it on x86-64 or arm64, or -1. */
static int register_number(const struct arch *arch, const char *name)
{
	static const char *const x86[] = { "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp" };
	int number = -1;

	if (!strcmp(name, "ra") || !strcmp(name, "sp"))
		return *name == 'r' ? arch->saved[SAVED_RA] : arch->sp;
	for (int i = 0; i < (int)ARRAY_SIZE(x86); i++)
		if (!strcmp(name, x86[i]))
			return i;
	return sscanf(name, "%*[rx]%d", &number) == 1 ? number : -1;
}

/* Both lines start with the location and the CFA. "c-16" is a slot, and "u" is no rule. */
static void compare_columns(const struct arch *arch, const struct rule *rule, char *names,
			    char *row)
{
	char *name, *value;

	while ((name = strtok_r(NULL, "\n ", &names))) {
		const uint8_t *saved = memchr(arch->saved, register_number(arch, name),
					      arch->nr_saved);
		int offset = 0;

		do
			value = strtok_r(NULL, "\n ", &row);
		while (*value == '(');
		if (saved && (sscanf(value, "c%d", &offset) == 1 || !strcmp(value, "u")) &&
		    offset >= INT16_MIN)
			assert_int_equal(rule->saved[saved - arch->saved], offset);
		else if (saved && strcmp(value, "s"))
			assert_true(rule->nr_ops);
	}
}

/* Every row of readelf's reading of the table whose CFA is a register and an offset. */
static void compare_rules(const char *path)
{
	FILE *readelf = run("readelf -wN -wF %s", path);
	char line[1024], names[sizeof(line)] = "", reg[8], *range;
	unsigned long addr, count = 0, end = 0;
	struct binary binary;
	struct rule rule;
	int offset;

	close(load(&binary, realpath(path, line)));
	while (fgets(line, sizeof(line), readelf)) {
		range = strstr(line, "..");
		if (range || strstr(line, " CIE"))
			end = range ? strtoul(range + 2, NULL, 16) : 0;
		if (strstr(line, " LOC "))
			strcpy(names, line);
		if (sscanf(line, "%lx %7[a-z0-9]+%d", &addr, reg, &offset) != 3 || addr >= end)
			continue;
		free(describe(&binary, addr, &rule));
		assert_true(rule.flags & RULE_KNOWN);
		assert_int_equal(rule.cfa_offset, offset);
		assert_int_equal(rule.cfa_reg, register_number(binary.arch, reg));
		range = xstrdup(names);
		compare_columns(binary.arch, &rule, range, line);
		free(range);
		free(rule.program);
		count++;
	}
	assert_int_equal(pclose(readelf), 0);
	assert_true(count > 2000);
	binary_free(&binary);
}

static void rules_are_what_readelf_says(void **state)
{
	compare_rules(PROGRAMS "static");
}

/* Its rawmemchr() keeps the return address in x15, which must not pass for having none. */
static void so_are_those_of_arm64(void **state)
{
	const char *path = "/usr/aarch64-linux-gnu/lib/libc.so.6";
	struct binary binary;
	struct rule rule;

	if (access(path, R_OK)) {
		print_message("# needs %s\n", path);
		skip();
	}
	compare_rules(path);
	close(load(&binary, path));
	free(describe(&binary, symtab_named(&binary.symtab, "__rawmemchr")->start, &rule));
	assert_int_equal(rule.flags, RULE_KNOWN);
	assert_int_equal(rule.program[0].reg, 15);
	free(rule.program);
	binary_free(&binary);
}

/* The PLT pushes x16 and x30, and _dl_runtime_resolve() starts with the second at sp + 8. */
static void lazy_binding_on_arm64_pops_the_plts_words(void **state)
{
	static const uint8_t common[] = { DW_CFA_def_cfa, 31, 0 };
	static const uint8_t own[] = { DW_CFA_offset_extended_sf, 30, 0x7f };
	struct fde fde = {
		.size = 4,
		.cie = { .initial_instructions = common,
			 .initial_instructions_end = common + sizeof(common),
			 .code_alignment_factor = 4,
			 .data_alignment_factor = -8,
			 .return_address_register = 30 },
		.program = own,
		.program_end = own + sizeof(own),
	};
	struct rule rule;

	rule_compile(&rule, arch_find(EM_AARCH64), &fde, 0);
	assert_int_equal(rule.cfa_offset, 16);
	assert_int_equal(rule.saved[SAVED_RA], -8);
}

/* Reads one address's answer: its functions, innermost first. */
static void compare_with_addr2line(const struct kprof_name *name, FILE *addr2line)
{
	char function[512], place[512];

	assert_int_equal(fscanf(addr2line, " 0x%511[0-9a-f]", place), 1);
	for (size_t i = 0; i < name->nr_functions; i++) {
		const struct kprof_function *ours = function_of(name, i);

		assert_int_equal(fscanf(addr2line, " %511s %511[^\n]", function, place), 2);
		assert_string_equal((const char *)name + ours->name_offset, function);
		assert_int_equal(ours->line, atoi(strrchr(place, ':') + 1));
	}
}

static void compare_lines(const char *build)
{
	struct helpers *helpers = helpers_new(-1, NULL, false);
	struct name_queries queries = { 0 };
	const struct helper_result *result;
	struct wanted_file wanted = { 0 };
	struct helper_job *job;
	char list[] = "/tmp/kprof-addresses-XXXXXX";
	size_t inlined = 0, named = 0;
	const struct symbol *symbol;
	struct kprof_name *name;
	struct binary binary;
	FILE *addr2line;
	int fd = mkstemp(list);

	close(load(&binary, build));
	snprintf(wanted.path, sizeof(wanted.path), PROGRAMS "%s", build);
	wanted.file.build_id_size = binary.build_id.size;
	memcpy(wanted.file.build_id, binary.build_id.bytes, binary.build_id.size);
	for (const char *const *f = (const char *[]){ "main", "jit", "swaps", "inlines", NULL }; *f;
	     f++) {
		symbol = symtab_named(&binary.symtab, *f);
		for (uint64_t at = symbol->start; at < symbol->start + symbol->size; at++)
			array_add(&queries, ((struct name_query){ at, at, at, 0 }));
	}
	job = namer_submit(helpers, &(struct name_job){ &wanted, &binary, .copy = -1 }, &queries);
	result = helper_await(job);
	assert_non_null(result);
	assert_int_equal(namer_outcome(result), NAMES_FOUND);
	for (size_t i = 0; i < queries.n; i++)
		dprintf(fd, "%llx\n", (unsigned long long)queries.v[i].addr);

	addr2line = run("addr2line -afi -e " PROGRAMS "%s <%s", build, list);
	for (size_t at = 0; (name = namer_next(result, queries.n, &at)); named++) {
		compare_with_addr2line(name, addr2line);
		inlined += name->nr_functions > 2;
	}
	assert_int_equal(pclose(addr2line), 0);
	assert_int_equal(named, queries.n);
	assert_true(inlined > 20);

	unlink(list);
	close(fd);
	array_free(&queries);
	helper_job_free(job);
	helpers_free(helpers);
	binary_free(&binary);
}

static void lines_are_what_addr2line_says(void **state)
{
	compare_lines("pie");
	compare_lines("debugframe");
}

static void names_are_as_people_write_them(void **state)
{
	static const char *const cases[][2] = {
		{ "_ZNSt6vectorIiSaIiEE9push_backERKi",
		  "std::vector<int, std::allocator<int> >::push_back" },
		{ "_ZN1a1fEv.isra.0.cold", "a::f" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE.llvm.123", "core::fmt::write" },
		{ "_RNvCs1234_7mycrate3foo", "mycrate::foo" },
		{ "clock_nanosleep@@GLIBC_2.17", "clock_nanosleep" },
		{ "parse.constprop.0", "parse" },
		{ "work._omp_fn.0", "work._omp_fn.0" },
		{ "_Znot_mangled", "_Znot_mangled" },
		{ "i", "i" },
	};
	char text[NAME_MAX_TEXT];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(name_demangle(text, cases[i][0], false), cases[i][1]);
	assert_string_equal(name_demangle(text, "main.cold", true), "main.cold");
	assert_string_equal(name_demangle(text, "runtime.goexit.abi0", true), "runtime.goexit");
}

/* Each template argument here is two of the one before: 2^33 in all. */
static void a_name_that_explodes_is_cut(void **state)
{
	char mangled[1024], text[NAME_MAX_TEXT], *end = stpcpy(mangled, "_Z1fI1pIiiE");

	for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWX"; *digit; digit++)
		end += sprintf(end, "S0_IS%c_S%c_E", *digit, *digit);
	sprintf(end, "Evv");
	name_demangle(text, mangled, false);
	assert_int_equal(strlen(text), NAME_MAX_TEXT - 1);
	assert_memory_equal(text, "f<p<int, int>, p<p<int, int>, p<int, int> >", 43);
}

static unsigned int compile(const uint8_t *program, size_t size)
{
	static const uint8_t usual[] = { DW_CFA_def_cfa, 7, 8, DW_CFA_offset | 16, 1 };
	struct fde fde = {
		.size = 1,
		.cie = { .initial_instructions = usual,
			 .initial_instructions_end = usual + sizeof(usual),
			 .code_alignment_factor = 1,
			 .data_alignment_factor = -8,
			 .return_address_register = 16 },
		.program = program,
		.program_end = program + size,
	};
	struct rule rule;

	rule_compile(&rule, arch_find(EM_X86_64), &fde, 0);
	free(rule.program);
	return rule.flags;
}

/* One names register 100 million, and one has the state copied for each of its bytes. */
static void greedy_unwind_tables_are_refused(void **state)
{
	static uint8_t remember[100000];

	memset(remember, DW_CFA_remember_state, sizeof(remember));
	assert_int_equal(compile(remember, 2), RULE_KNOWN);
	assert_int_equal(compile((uint8_t[]){ DW_CFA_undefined, 0x80, 0x80, 0x80, 0x30 }, 5), 0);
	assert_int_equal(compile(remember, sizeof(remember)), 0);
}

static const char *jit_name(struct perf_map *map, int fd, uint64_t addr)
{
	struct jit_match match;

	perf_map_update(map, fd);
	match = jit_code_find(&map->file.code, addr, UINT64_MAX, UINT64_MAX);
	return match.function ? match.function->name : "none";
}

static void perf_map_follows_its_file(void **state)
{
	struct perf_map map = { 0 };
	int fd = elf_memory_fd("", 0);

	dprintf(fd, "\357\273\2771000 300 wide\n  0X1100\t1A0  \tin the middle \r\n2000 10 ha");
	assert_string_equal(jit_name(&map, fd, 0xfff), "none");
	assert_string_equal(jit_name(&map, fd, 0x10ff), "wide");
	assert_string_equal(jit_name(&map, fd, 0x129f), "in the middle");
	assert_string_equal(jit_name(&map, fd, 0x12a0), "wide");
	assert_string_equal(jit_name(&map, fd, 0x1300), "none");
	assert_string_equal(jit_name(&map, fd, 0x2000), "none");

	dprintf(fd, "lf\n-1 5 negative\nffffffffffffffff 2 wraps\n3000 0 empty\n4000 8 %0200000d\n",
		0);
	dprintf(fd, "5000 8 after a long line\n");
	assert_string_equal(jit_name(&map, fd, 0x2000), "half");
	assert_string_equal(jit_name(&map, fd, UINT64_MAX), "none");
	assert_string_equal(jit_name(&map, fd, 0x3000), "none");
	assert_string_equal(jit_name(&map, fd, 0x5000), "after a long line");

	assert_false(ftruncate(fd, 0) || lseek(fd, 0, SEEK_SET));
	dprintf(fd, "2000 8 anew\n%0300000d\n", 0);
	assert_string_equal(jit_name(&map, fd, 0x1000), "none");
	assert_string_equal(jit_name(&map, fd, 0x2000), "anew");
	jit_file_free(&map.file);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(functions_are_where_nm_says),
		cmocka_unit_test(rules_are_what_readelf_says),
		cmocka_unit_test(so_are_those_of_arm64),
		cmocka_unit_test(lazy_binding_on_arm64_pops_the_plts_words),
		cmocka_unit_test(lines_are_what_addr2line_says),
		cmocka_unit_test(names_are_as_people_write_them),
		cmocka_unit_test(a_name_that_explodes_is_cut),
		cmocka_unit_test(greedy_unwind_tables_are_refused),
		cmocka_unit_test(perf_map_follows_its_file),
	};

	elf_version(EV_CURRENT);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
