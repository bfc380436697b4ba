// SPDX-License-Identifier: GPL-2.0-only
/* The prologues, epilogues and calls that HotSpot makes on x86-64. */
#include "symbols/elf_file.h"
#include "symbols/hotspot_arch.h"

#define RAX 0
#define RDX 1
#define RBX 3
#define R13 13

#define MAX_PROLOGUE 192
#define MAX_RETHROW  128
/* Enough for the pushes of the sender's stack pointer and the method, and no more than all. */
#define MAX_FILLING 32

/* A pattern is bytes in hexadecimal, with ".." for any, and "^" where the offset is. */
static bool matches(const struct hotspot_code *code, uint32_t offset, const char *pattern)
{
	const uint8_t *bytes = hotspot_bytes(code);
	uint32_t at = offset - strcspn(pattern, "^") / 2;

	for (; *pattern; pattern += *pattern == '^' ? 1 : 2) {
		int high = pattern[0] - (pattern[0] > '9' ? 'a' - 10 : '0');
		int low = pattern[1] - (pattern[1] > '9' ? 'a' - 10 : '0');

		if (*pattern == '^')
			continue;
		if (at >= code->length || (*pattern != '.' && bytes[at] != high * 16 + low))
			return false;
		at++;
	}
	return true;
}

/* The first offset from start on at which a pattern matches, or end. */
static uint32_t find(const struct hotspot_code *code, uint32_t start, uint32_t end,
		     const char *pattern)
{
	while (start < end && !matches(code, start, pattern))
		start++;
	return start;
}

static const char *const after_frame[] = {
	"^c3", /* ret */
	"5d^493b", /* pop %rbp; cmp poll(%r15),%rsp; ja */
	"5d493ba7........^0f87",
	"5d493b67..^0f87",
	"4883c4..5d^e9", /* add $size,%rsp; pop %rbp; jmp to throw */
	"4881c4........5d^e9",
	"^49ba................4d8997........e9", /* where ja goes: notes the pc, and jumps */
	"^4c8d15........4d8997........e9",
	"^4d8997........e9",
	"4d8997........^e9",
	"c9^49817f08", /* around a native method: leave; cmp $0,exception(%r15); jne */
	"c9^49837f08",
	"c949817f0800000000^0f85",
	"c949837f0800^0f85",
};

/* A prologue is "push %rbp; sub $size,%rsp", or "sub $size,%rsp; mov %rbp,size-8(%rsp)". */
static bool in_prologue(const struct hotspot_code *code, uint32_t offset, uint32_t entry,
			struct hotspot_depth *depth)
{
	uint32_t end = entry + MAX_PROLOGUE, sub, push;

	if (offset < entry || offset >= end)
		return false;
	/* A method that is no longer to be entered has a jump written over its first instruction. */
	if (matches(code, entry, "^e9........00004889"))
		sub = entry;
	else
		sub = MIN(find(code, entry, end, "^4883ec"), find(code, entry, end, "^4881ec"));
	if (sub == end)
		sub = find(code, entry, end, "55488bec^");
	if (sub == end)
		return offset == entry;
	push = matches(code, sub, "55^")       ? sub - 1 :
	       matches(code, sub, "5548....^") ? sub - 4 :
						 sub;
	if (offset > push && offset <= sub)
		*depth = (struct hotspot_depth){ 16, true, true };
	else if (push == sub && offset == sub + 7)
		depth->bytes = code->frame_size;
	else if (offset > sub)
		return false;
	return true;
}

static struct hotspot_depth depth_at(const struct hotspot_code *code, uint32_t offset)
{
	struct hotspot_depth depth = { 8, false, true };

	if (offset < code->entry || code->frame_size < 16 ||
	    (offset >= code->stubs && !matches(code, offset, "^e8")) ||
	    in_prologue(code, offset, code->osr_entry, &depth))
		return depth;
	if (matches(code, offset, "^5d"))
		return (struct hotspot_depth){ 16, true, true };
	for (size_t i = 0; i < ARRAY_SIZE(after_frame); i++)
		if (matches(code, offset, after_frame[i]))
			return depth;
	return (struct hotspot_depth){ code->frame_size, true, false };
}

static enum hotspot_phase phase_at(const struct hotspot_code *code, uint32_t offset, uint32_t start,
				   uint32_t end)
{
	/* push %rax, which is the return address; push %rbp; mov %rsp,%rbp */
	uint32_t made = find(code, start, end, "5055488bec^");

	if (offset >= start && offset < made)
		return HOTSPOT_ENTERING;
	if (offset >= made && offset < MIN(end, made + MAX_FILLING))
		return HOTSPOT_FILLING;
	/* leave; from JDK 25 on, a movb to the thread; pop %r13; mov %rbx,%rsp; and on to jmp *%r13 */
	for (uint32_t back = 0; back < 48; back++) {
		if (matches(code, offset - back, "c9^415d") ||
		    matches(code, offset - back, "c9^41c687..........415d"))
			return HOTSPOT_LEAVING;
		if (matches(code, offset - back, "41ffe5^"))
			break;
	}
	return HOTSPOT_IN_FRAME;
}

/* leave; pop %rdx; mov %rbx,%rsp; a call to find the caller's handler; and jmp *%rbx */
static bool has_unwound(const struct hotspot_code *code, uint32_t offset)
{
	return find(code, offset - MIN(offset, MAX_RETHROW), offset + 1, "5a488be3^") <= offset &&
	       find(code, offset, offset + MAX_RETHROW, "5a58ffe3^") < offset + MAX_RETHROW;
}

static bool call_before(const struct hotspot_code *code, uint32_t offset, uint64_t *target,
			uint32_t *pushed)
{
	const uint8_t *after = hotspot_bytes(code) + offset;

	*target = 0;
	*pushed = 0;
	if (matches(code, offset, "49ba................41ffd2^"))
		*target = load_le(after - 11, 8);
	else if (matches(code, offset, "e8........^"))
		*target = code->start + offset + (int32_t)load_le(after - 4, 4);
	/* call *%reg */
	return *target || (matches(code, offset, "ff..^") && after[-1] >> 3 == 0x1a);
}

const struct hotspot_arch hotspot_x86_64 = {
	.method = RBX,
	.sender_sp = { R13, R13 },
	.bytecode = R13,
	.entry_return = RAX,
	.exit_return = R13,
	.exit_sp = { RBX, RBX },
	.slot_bytecode = -64,
	.slot_monitors = -72,
	.depth_at = depth_at,
	.phase_at = phase_at,
	.has_unwound = has_unwound,
	.throw_return = RDX,
	.call_before = call_before,
};
