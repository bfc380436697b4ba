// SPDX-License-Identifier: GPL-2.0-only
/*
 * A JVM whose memory holds anything: its tables, code, threads and counters, and the step from
 * one of its frames. Random pointers lead nowhere, so each place that is read for the first time
 * gets the next bytes of the input.
 */
#include <elf.h>
#include <unistd.h>

#include "fuzz.h"
#include "resolve/jvm.h"

#define BUDGET	  (1 << 20)
#define MAX_CODE  4
#define CODE	  0x10000
#define CODE_SIZE 0x1000
#define STACK	  0x20000

enum {
	ATTACH,
	SURVEY,
	COUNTERS,
	STEP,
	NR_JOBS
};

static const uint8_t *next, *end;
static struct map places;
static struct stack_copy stack;
static struct registers regs;
static struct rule rule;

ssize_t __wrap_pread(int fd, void *to, size_t size, off_t addr)
{
	struct map_entry *place = map_at(&places, addr);
	const uint8_t *from = place->ptr ?: next;

	size = MIN(size, (size_t)(end - from));
	if (!place->ptr)
		next += size;
	place->ptr = (void *)from;
	memcpy(to, from, size);
	return size ? (ssize_t)size : -1;
}

const struct registers *__wrap_walk_registers(const struct walk *walk,
					      const struct stack_copy **copy)
{
	*copy = &stack;
	return &regs;
}

struct rule *__wrap_walk_new_rule(struct walk *walk)
{
	return &rule;
}

static uint64_t take(size_t size)
{
	uint64_t value = 0;

	size = MIN(size, (size_t)(end - next));
	memcpy(&value, next, size);
	next += size;
	return value;
}

/* A layout in which no two members meet, with or without each optional one. */
static void describe(struct hotspot *vm)
{
	uint64_t absent = take(2), flags = take(1);

	vm->major = HOTSPOT_OLDEST + take(1) % 10;
	for (size_t key = 0; key < HS_NR_KEYS; key++)
		vm->at[key] = key >= HS_FIRST_OPTIONAL && absent >> (key - HS_FIRST_OPTIONAL) & 1 ?
				      HOTSPOT_ABSENT :
				      (key + 1) << 20;
	for (size_t flag = 0; flag < HS_NR_KNOWN_FLAGS; flag++)
		vm->flags[flag] = flags >> flag & 1;
	vm->at[HS_BLOCK_SIZE] = 16;
	vm->at[HS_CONST_SIZE] = 56;
	vm->at[HS_PC_SIZE] = take(1);
	vm->at[HS_PC_OFFSET] = 0;
	vm->at[HS_PC_SCOPE] = 4;
	vm->heaps[0] = (struct hotspot_heap){ CODE, CODE + MAX_CODE * CODE_SIZE, 0x1000, 7 };
	vm->interpreter = CODE;
	vm->interpreter_end = CODE + CODE_SIZE;
	vm->call_stub_return = CODE + CODE_SIZE + 64;
}

static void survey(struct hotspot *vm, struct memory *m)
{
	struct hotspot_survey found = { 0 };

	hotspot_find_fields(vm, m);
	vm->thread_name = vm->thread_name ?: 16;
	vm->string_value = vm->string_value ?: 24;
	vm->string_coder = vm->string_coder ?: 32;
	hotspot_survey(vm, m, take(1), &found);
	for (size_t i = 0; i < found.threads.n; i++)
		require(memchr(found.threads.v[i].name, 0, HOTSPOT_MAX_NAME) != NULL);
	array_free(&found.threads);
	array_free(&found.code);
}

/* The stack is what is left of the input. */
static void step(struct jvm *jvm, struct memory *m)
{
	struct walk walk = { .trace = &(struct kprof_trace){ 0 } };
	uint64_t how = take(1), pc = CODE + take(2) % (MAX_CODE * CODE_SIZE), addr = pc;

	for (size_t i = 0; i <= how / 4 % MAX_CODE; i++, addr = take(3)) {
		uint64_t identity = 0;
		struct hotspot_code *code = hotspot_read_code(&jvm->vm, m, addr, &identity);

		require(!code || hotspot_code_is_sound(code, code->size));
		java_code_put(jvm, addr, code, 0);
	}
	stack = (struct stack_copy){ .arch = arch_find(how & 1 ? EM_AARCH64 : EM_X86_64) };
	regs = (struct registers){ .pc = pc + (how >> 1 & 1) };
	for (size_t reg = 0; reg < stack.arch->nr_regs; reg++)
		register_set(&regs, reg, STACK + 8 * reg);
	register_set(&regs, stack.arch->sp, STACK);
	register_set(&regs, stack.arch->saved[SAVED_RA], take(3));
	stack.data = next;
	stack.start = STACK;
	stack.size = end - next;

	rule = (struct rule){ 0 };
	java_step(jvm, &walk, &(struct unwind_frame){ .pc = pc });
	free(rule.program);
	java_code_trim(jvm, UINT64_MAX);
	map_free(&jvm->methods);
	array_free(&jvm->blobs);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct memory m = { .budget = BUDGET };
	struct jvm jvm = { .state = JVM_GONE };
	unsigned int job;

	next = data;
	end = data + size;
	job = take(1) % NR_JOBS;
	describe(&jvm.vm);
	if (job == ATTACH)
		hotspot_attach(&jvm.vm, &m, 0);
	else if (job == SURVEY)
		survey(&jvm.vm, &m);
	else if (job == COUNTERS)
		hotspot_read_counters(&jvm.vm, &m, &(struct hotspot_counters){ 0 });
	else
		step(&jvm, &m);
	map_free(&places);
	return 0;
}
