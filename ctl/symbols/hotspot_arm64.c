// SPDX-License-Identifier: GPL-2.0-only
/* The prologues, epilogues and calls that HotSpot makes on arm64. */
#include "symbols/elf_file.h"
#include "symbols/hotspot_arch.h"

#define LR 30

#define MAX_PROLOGUE 128
#define MAX_EPILOGUE 32
#define MAX_FILLING  40
#define MAX_CALL     24

#define RET	    0xd65f03c0
#define PUSH_RECORD 0xa9bf7bfd /* stp x29, x30, [sp, #-16]! */
#define POP_RECORD  0xa8c17bfd /* ldp x29, x30, [sp], #16 */

#define IS_STORE_RECORD(i) (((i)&0xffc07fff) == 0xa9007bfd) /* stp x29, x30, [sp, #n] */
#define IS_LOAD_RECORD(i)  (((i)&0xffc07fff) == 0xa9407bfd) /* ldp x29, x30, [sp, #n] */
#define IS_PUSH(i)	   (((i)&0xffff83e0) == 0xa9bf03e0) /* stp any two, [sp, #-16]! */
#define IS_SUB_SP(i)	   (((i)&0xff8003ff) == 0xd10003ff) /* sub sp, sp, #n */
#define IS_ADD_SP(i)	   (((i)&0xff8003ff) == 0x910003ff)
#define IS_SET_FP(i)	   (((i)&0xffc003ff) == 0x910003fd) /* add x29, sp, #n */
#define IS_B(i)		   ((i) >> 26 == 0x05)
#define IS_BL(i)	   ((i) >> 26 == 0x25)
#define IS_BR(i)	   (((i)&0xfffffc1f) == 0xd61f0000)
#define IS_BLR(i)	   (((i)&0xfffffc1f) == 0xd63f0000)
#define IS_ADR_X8(i)	   (((i)&0x9f00001f) == 0x10000008)
#define IS_STORE_X8(i)	   (((i)&0xffc003ff) == 0xf9000388) /* str x8, [x28, #n] */

static uint32_t at(const struct hotspot_code *code, uint32_t offset)
{
	return offset < code->length && code->length - offset >= 4 ?
		       load_le(hotspot_bytes(code) + offset, 4) :
		       0;
}

static bool leaves(uint32_t insn)
{
	return insn == RET || IS_B(insn) || IS_BR(insn);
}

/* A prologue is "sub sp; stp" for a small frame, and "stp; sub sp" for a large one. */
static bool in_prologue(const struct hotspot_code *code, uint32_t offset, uint32_t entry,
			struct hotspot_depth *depth)
{
	if (offset < entry || offset >= entry + MAX_PROLOGUE)
		return false;
	for (uint32_t i = entry; i < offset; i += 4) {
		uint32_t insn = at(code, i);

		if (insn == PUSH_RECORD)
			*depth = (struct hotspot_depth){ 16, true, true };
		else if (IS_STORE_RECORD(insn) ||
			 (depth->has_record && (insn & 0xff0003ff) == 0xcb0003ff))
			return false;
		else if (IS_SUB_SP(insn) && depth->has_record)
			return false;
		else if (IS_SUB_SP(insn))
			depth->bytes = code->frame_size;
	}
	return depth->bytes < code->frame_size || !depth->has_record;
}

/* An epilogue is the reverse, and then a poll for a safepoint. */
static bool in_epilogue(const struct hotspot_code *code, uint32_t offset,
			struct hotspot_depth *depth)
{
	if (at(code, offset) == POP_RECORD) {
		*depth = (struct hotspot_depth){ 16, true, true };
		return true;
	}
	for (uint32_t back = 4; back <= MAX_EPILOGUE && !leaves(at(code, offset - back));
	     back += 4) {
		uint32_t insn = at(code, offset - back);

		if (insn == POP_RECORD || IS_LOAD_RECORD(insn)) {
			depth->bytes = IS_ADD_SP(at(code, offset)) ? code->frame_size : 0;
			return true;
		}
	}
	/* Where the poll goes: it notes the pc, and jumps. */
	for (uint32_t back = 0; back <= 8; back += 4)
		if (IS_ADR_X8(at(code, offset - back)) &&
		    IS_STORE_X8(at(code, offset - back + 4)) && leaves(at(code, offset - back + 8)))
			return true;
	return false;
}

static struct hotspot_depth depth_at(const struct hotspot_code *code, uint32_t offset)
{
	struct hotspot_depth none = { 0, false, true }, depth = none;

	if (offset < code->entry || code->frame_size < 16 || offset >= code->stubs ||
	    in_prologue(code, offset, code->osr_entry, &depth))
		return depth;
	depth = none;
	if (in_epilogue(code, offset, &depth))
		return depth;
	return (struct hotspot_depth){ code->frame_size, true, false };
}

static enum hotspot_phase phase_at(const struct hotspot_code *code, uint32_t offset, uint32_t start,
				   uint32_t end)
{
	uint32_t made = start;

	while (made < end &&
	       !(IS_STORE_RECORD(at(code, made - 8)) && IS_SET_FP(at(code, made - 4))))
		made += 4;
	if (offset >= start && offset < MIN(made, end))
		return HOTSPOT_ENTERING;
	if (offset >= made && offset < MIN(end, made + MAX_FILLING))
		return HOTSPOT_FILLING;
	for (uint32_t back = 4; back <= 12 && !leaves(at(code, offset - back)); back += 4)
		if (at(code, offset - back) == POP_RECORD)
			return HOTSPOT_LEAVING;
	return HOTSPOT_IN_FRAME;
}

static bool call_before(const struct hotspot_code *code, uint32_t offset, uint64_t *target,
			uint32_t *pushed)
{
	uint32_t insn = at(code, offset - 4);

	*target = IS_BL(insn) ? code->start + offset - 4 + ((int32_t)(insn << 6) >> 4) : 0;
	*pushed = 0;
	for (uint32_t back = 8; IS_BLR(insn) && back <= MAX_CALL; back += 4) {
		uint32_t earlier = at(code, offset - back);

		if (IS_PUSH(earlier) && earlier != PUSH_RECORD)
			*pushed = 16;
		if (*pushed || IS_BL(earlier) || IS_BLR(earlier) || leaves(earlier))
			break;
	}
	return IS_BL(insn) || IS_BLR(insn);
}

const struct hotspot_arch hotspot_arm64 = {
	.method = 12,
	.sender_sp = { 13, 19 },
	.bytecode = 22,
	.entry_return = LR,
	.exit_return = LR,
	.exit_sp = { 9, 20 },
	.slot_bytecode = -72,
	.slot_monitors = -80,
	.depth_at = depth_at,
	.phase_at = phase_at,
	.call_before = call_before,
};
