// SPDX-License-Identifier: GPL-2.0-only
/* Unwind rules for Go code. What the runtime's own functions do is in its asm_*.s files. */
#include <dwarf.h>

#include "symbols/go_unwind.h"
#include "util/alloc.h"

/* Every prologue ends within this many bytes, and no function changes stacks that early. */
#define PROLOGUE_SIZE 16
/* On x86-64, of the instruction that gives a small frame back. */
#define ADD_SIZE 4
#define MAX_CODE 1024

/* In x86-64's ucontext_t. */
#define CONTEXT_BP 120
#define CONTEXT_SP 160
#define CONTEXT_IP 168

static const struct {
	const char *name;
	uint16_t flags;
	uint8_t go;
} specials[] = {
	/* These leave a goroutine for good, which may then run elsewhere; or they start a thread. */
	{ "runtime.mcall", RULE_OUTERMOST, 0 },
	{ "runtime.morestack", RULE_OUTERMOST, 0 },
	{ "gogo", RULE_OUTERMOST, 0 },
	{ "runtime.clone", RULE_OUTERMOST, 0 },
	/* The signal handler fakes a call of these, from any instruction. */
	{ "runtime.asyncPreempt", RULE_SIGNAL, 0 },
	{ "runtime.sigpanic", RULE_SIGNAL, 0 },
	{ "runtime.sigpanic0", RULE_SIGNAL, 0 },
	/* Where the stack that these came from is out of reach, they are roots. */
	{ "runtime.sigtramp", RULE_RUNTIME, GO_HANDLER },
	{ "runtime.systemstack", RULE_RUNTIME, GO_TO_SYSTEM },
	{ "runtime.asmcgocall", 0, GO_TO_C },
	{ "runtime.cgocallback", 0, GO_FROM_C },
};

static bool read_code(const struct go_table *table, const struct elf_file *elf, const char *name,
		      struct blob *code)
{
	struct go_function function;

	*code = (struct blob){ 0 };
	return go_function_named(table, name, &function) &&
	       elf_file_read_memory(elf, function.start, MIN(function.size, MAX_CODE), code);
}

/* The 32 bits that follow these bytes, or 0. */
static int32_t operand_after(const struct blob *code, const char *bytes)
{
	size_t size = strlen(bytes);
	const uint8_t *at = code->size > 4 ? memmem(code->data, code->size - 4, bytes, size) : NULL;

	return at ? load_le(at + size, 4) : 0;
}

static void study_x86_64(struct go_cgo *cgo, const struct go_table *table,
			 const struct elf_file *elf)
{
	struct go_function callee;
	struct blob code;

	/* mov %fs:tls,%rax, or in a PIE mov $tls,%rcx; and then cmp curg(%rbx),%rax */
	read_code(table, elf, "runtime.systemstack", &code);
	cgo->tls_offset = operand_after(&code, "\x64\x48\x8b\x04\x25") ?:
				  operand_after(&code, "\x48\xc7\xc1");
	cgo->curg_offset = operand_after(&code, "\x48\x3b\x83");
	blob_free(&code);

	if (!go_function_named(table, "runtime.asmcgocall", &callee))
		return;
	read_code(table, elf, "runtime.cgocall", &code);
	for (size_t at = 0; at + 5 <= code.size; at++)
		if (code.data[at] == 0xe8 &&
		    code.addr + at + 5 + (int32_t)load_le(code.data + at + 1, 4) == callee.start)
			cgo->call = code.addr + at;
	blob_free(&code);
}

static void study_arm64(struct go_cgo *cgo, const struct go_table *table,
			const struct elf_file *elf)
{
	struct blob code;

	/* movz x27, #tls */
	read_code(table, elf, "runtime.load_g", &code);
	for (size_t at = 0; at + 4 <= code.size; at += 4)
		if ((load_le(code.data + at, 4) & 0xffe0001f) == 0xd280001b)
			cgo->tls_offset = load_le(code.data + at, 4) >> 5 & 0xffff;
	blob_free(&code);

	/* ldr x6, [x4, #curg] */
	read_code(table, elf, "runtime.systemstack", &code);
	for (size_t at = 0; at + 4 <= code.size; at += 4)
		if ((load_le(code.data + at, 4) & 0xffc003ff) == 0xf9400086)
			cgo->curg_offset = 8 * (load_le(code.data + at, 4) >> 10 & 0xfff);
	blob_free(&code);
}

void go_study_cgo(struct go_cgo *cgo, const struct go_table *table, const struct elf_file *elf)
{
	*cgo = (struct go_cgo){ 0 };
	if (!go_function_named(table, "crosscall2", &(struct go_function){ 0 }))
		return;
	if (elf->machine == EM_AARCH64)
		study_arm64(cgo, table, elf);
	else
		study_x86_64(cgo, table, elf);
	/* In a shared library only the loader knows where the pointer is. */
	if (!cgo->tls_offset)
		cgo->curg_offset = 0;
}

/* Go has its own signal trampoline on x86-64, with no description of the kernel's frame. */
static void rule_of_trampoline(struct rule *rule, const struct arch *arch)
{
	const struct rule_op program[] = {
		{ DW_OP_bregx, arch->sp, CONTEXT_SP },
		{ .atom = DW_OP_deref },
		{ .atom = RULE_OP_SET_CFA },
		{ DW_OP_bregx, arch->sp, CONTEXT_IP },
		{ .atom = DW_OP_deref },
		{ RULE_OP_SET_REG, .number = arch->saved[SAVED_RA] },
		{ DW_OP_bregx, arch->sp, CONTEXT_BP },
		{ .atom = DW_OP_deref },
		{ RULE_OP_SET_REG, .number = arch->saved[SAVED_FP] },
	};

	*rule = (struct rule){
		.flags = RULE_KNOWN | RULE_SIGNAL | RULE_NO_CHAIN,
		.cfa_reg = arch->nr_regs,
		.nr_ops = ARRAY_SIZE(program),
		.program = xmemdup(program, sizeof(program)),
	};
}

/* Of a function that sets the stack pointer: whether it may have done so at this address. */
static bool may_have_switched(const struct arch *arch, const struct go_table *table,
			      const struct go_function *function, uint64_t addr, struct go_run size)
{
	struct go_run other;

	if (addr < function->start + PROLOGUE_SIZE)
		return false;
	/* A function that has a frame is back on its own stack when it gives that up. */
	if (!size.value)
		return go_frame_size(table, function, function->start + PROLOGUE_SIZE, &other) &&
		       !other.value;
	return addr + ADD_SIZE != size.end || size.value <= arch->word ||
	       !go_frame_size(table, function, size.end, &other) || other.value >= size.value;
}

static void mark_special(struct rule *rule, const struct go_function *function)
{
	if (strstr(function->name, "._Cfunc_") || strstr(function->name, "._C2func_"))
		rule->go |= GO_C_STUB;
	for (size_t i = 0; i < ARRAY_SIZE(specials); i++) {
		if (!strcmp(function->name, specials[i].name)) {
			rule->flags |= specials[i].flags;
			rule->go |= specials[i].go;
		}
	}
}

bool go_rule(struct rule *rule, const struct arch *arch, const struct go_table *table,
	     const struct go_cgo *cgo, const struct go_function *function, uint64_t addr)
{
	bool keeps_fp;
	struct go_run size;

	if (!go_frame_size(table, function, addr, &size))
		return false;
	if (!arch->link_register && !strncmp(function->name, "runtime.sigreturn", 17)) {
		rule_of_trampoline(rule, arch);
		return true;
	}
	/* arm64's asyncPreempt ends with its return address in no usual place. */
	if (size.value < 0 || size.value > INT32_MAX - arch->word) {
		rule->flags = RULE_NO_CHAIN;
		return true;
	}
	rule->flags = RULE_KNOWN;
	rule->cfa_reg = arch->sp;
	rule->cfa_offset = size.value + (arch->link_register ? 0 : arch->word);
	/* On arm64 its frame is laid out as C's are. */
	if (arch->link_register && size.value && !strcmp(function->name, "crosscall2")) {
		rule->saved[SAVED_RA] = -arch->word;
		rule->saved[SAVED_FP] = -2 * arch->word;
		return true;
	}

	rule->go = GO_CODE;
	if (go_is_wrapper(table, function, addr))
		rule->go |= GO_WRAPPER;
	else
		mark_special(rule, function);
	if ((function->flags & GO_WRITES_SP) &&
	    may_have_switched(arch, table, function, addr, size))
		rule->go |= GO_SWITCHED;

	keeps_fp = size.value;
	if (rule->go & GO_HANDLER) {
		/* It returns to the first byte of the trampoline. The chain would skip a frame. */
		rule->flags |= arch->link_register ? 0 : RULE_SIGNAL;
		keeps_fp = false;
	} else if (function->flags & GO_TOP_FRAME || rule->flags & RULE_OUTERMOST) {
		rule->flags |= RULE_OUTERMOST;
		keeps_fp = false;
	} else if (rule->go & GO_TO_C && arch->link_register) {
		keeps_fp = false;
	} else if (rule->go & GO_TO_C && !size.value && cgo->call) {
		/* Before Go 1.21 it has no frame, so the chain skips its caller: see go_tidy(). */
		rule->go_caller = cgo->call - addr;
		keeps_fp = true;
	}
	rule->flags |= keeps_fp ? RULE_KEEPS_FP : RULE_NO_CHAIN;
	return true;
}
