// SPDX-License-Identifier: GPL-2.0-only
/*
 * The steps that the module takes to find a thread's Python frames. They copy each name as well,
 * while the thread is stopped, so it does not matter what is freed later, or whether it exits.
 */
#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "symbols/python.h"

/* clang-format off */
static const struct python_layout layouts[] = {
	/* thread state      GIL      frame             code                    strings */
	{ 176, 24, -1, -1,   16, 352, 24, 32, 104, -1,  112, 104, 40, 120, 0,   48, 72 }, /* 3.9 */
	{ 176, 24, -1, -1,   16, 352, 24, 32, 96, -1,   112, 104, 40, 120, 0,   48, 72 },
	{ 152, 56, 8, 120,   40, 360, 48, 32, 56, 68,   128, 112, 72, 136, 184, 48, 72 },
	{ 136, 56, 0, 104,   -1, 384, 8, 0, 56, 70,     128, 112, 68, 136, 192, 40, 56 },
	{ 152, 72, -1, 120,  -1, 16,  8, 0, 56, 70,     128, 112, 68, 136, 200, 40, 56 },
	{ 152, 72, -1, 120,  -1, 16,  8, 0, 56, 74,     128, 112, 68, 136, 208, 40, 56 }, /* 3.14 */
};
/* clang-format on */

#define STATE_INTERPRETER 16
/* From a _PyErr_StackItem to its link to the one before; and to the frame of its generator. */
#define ITEM_PREVIOUS 8
#define ITEM_FRAME    32
#define GIL_HOLDER    8
#define GIL_LOCKED    16

/*
 * The values of pthread keys. glibc has the first 32 in struct pthread, with a sequence number
 * before each, and a pointer to them just after. musl points to its own. On arm64 struct pthread
 * lies below the thread pointer, and glibc's has changed in size.
 */
#define GLIBC_KEYS_SIZE 512
#define MUSL_KEYS_SIZE	256
#ifdef __aarch64__
#define GLIBC_KEYS    0x110
#define GLIBC_TID     0xd0
#define GLIBC_LOWEST  (-0x900)
#define GLIBC_HIGHEST (-0x600)
#define MUSL_SELF     (-0xc8)
#define MUSL_KEYS     0x70
#define GIL_SIZE      224
#else
#define GLIBC_KEYS    0x310
#define GLIBC_TID     0x2d0
#define GLIBC_LOWEST  0
#define GLIBC_HIGHEST 0
#define MUSL_SELF     0
#define MUSL_KEYS     0x80
#define GIL_SIZE      208
#endif

#define MAX_LINES_SIZE 4096
/* With less room than this, the rest is kept for names. */
#define ROOM_FOR_LINES 20480

/* clang-format off */
enum reg {
	TLS = KPROF_INPUT_TLS, FUTEX = KPROF_INPUT_FUTEX, ZERO, T, U, STATE, FRAME, OUTER,
	/* As in struct python_frame_words; and as in python_code_words. */
	CODE, POSITION, MARK,
	TYPE = POSITION, NAME, FILE_NAME, LINES, FIRST_LINE,
	/* Until the thread state is found. */
	KEY = CODE, LAST, SELF, STRIDE,
};
/* clang-format on */

const struct python_layout *python_layout(uint16_t version)
{
	size_t index = version - PYTHON_VERSION(PYTHON_OLDEST);

	return index < ARRAY_SIZE(layouts) ? &layouts[index] : NULL;
}

/* Returns its place, for jumps to it or for land(). */
static uint8_t step(struct kprof_walker *w, enum kprof_op op, uint8_t a, enum reg b, enum reg c,
		    int32_t imm)
{
	w->steps[w->nr_steps] = (struct kprof_step){ op, a, b, c, imm };
	return w->nr_steps++;
}

static uint8_t set(struct kprof_walker *w, enum reg to, enum reg from, int32_t plus)
{
	return step(w, KPROF_OP_ADD, to, from, ZERO, plus);
}

static uint8_t load(struct kprof_walker *w, enum reg to, enum reg from, int32_t offset)
{
	return step(w, KPROF_OP_LOAD, to, from, ZERO, offset);
}

static void mask(struct kprof_walker *w, enum reg to, enum reg from, int32_t bits)
{
	step(w, KPROF_OP_AND, to, from, ZERO, bits);
}

static uint8_t if_below(struct kprof_walker *w, enum reg reg, int32_t limit, uint8_t target)
{
	return step(w, KPROF_OP_IF_BELOW, target, reg, ZERO, limit);
}

static uint8_t if_zero(struct kprof_walker *w, enum reg reg)
{
	return if_below(w, reg, 1, 0);
}

static uint8_t jump(struct kprof_walker *w, uint8_t target)
{
	return if_below(w, ZERO, 1, target);
}

/* Makes an earlier jump go to the next step. */
static void land(struct kprof_walker *w, uint8_t from)
{
	w->steps[from].a = w->nr_steps;
}

static void cap(struct kprof_walker *w, enum reg reg, int32_t most)
{
	uint8_t fits = if_below(w, reg, most, 0);

	set(w, reg, ZERO, most);
	land(w, fits);
}

/*
 * CPython keeps each thread's state under a pthread key, also while the thread is without the GIL.
 * It is the value that has this thread's pthread_t. Returns the jump that is taken if none does.
 */
static uint8_t find_state(struct kprof_walker *w, const struct python_layout *layout)
{
	uint8_t again, is_glibc, is_musl, found, missing;

	set(w, KEY, TLS, GLIBC_LOWEST + GLIBC_KEYS);
	again = load(w, T, KEY, GLIBC_KEYS_SIZE);
	step(w, KPROF_OP_SUB, T, T, KEY, 0);
	is_glibc = if_zero(w, T);
	set(w, KEY, KEY, 16);
	step(w, KPROF_OP_IF_BELOW, again, KEY, TLS, GLIBC_HIGHEST + GLIBC_KEYS + 1);

	set(w, SELF, TLS, MUSL_SELF);
	load(w, KEY, SELF, MUSL_KEYS);
	set(w, LAST, KEY, MUSL_KEYS_SIZE);
	set(w, STRIDE, ZERO, 8);
	is_musl = jump(w, 0);

	land(w, is_glibc);
	set(w, SELF, KEY, -GLIBC_KEYS);
	set(w, LAST, KEY, GLIBC_KEYS_SIZE);
	set(w, KEY, KEY, 8);
	set(w, STRIDE, ZERO, 16);

	land(w, is_musl);
	again = load(w, STATE, KEY, 0);
	load(w, T, STATE, layout->thread_id);
	step(w, KPROF_OP_SUB, T, T, SELF, 0);
	found = if_zero(w, T);
	step(w, KPROF_OP_ADD, KEY, KEY, STRIDE, 0);
	step(w, KPROF_OP_IF_BELOW, again, KEY, LAST, 0);
	missing = jump(w, 0);
	land(w, found);
	return missing;
}

/* The GIL is made of two mutexes and two conditions, whose futexes lie within it under glibc. */
static void find_gil_holder(struct kprof_walker *w, const struct python_layout *layout)
{
	uint8_t no_futex = if_zero(w, FUTEX), other, is_free;

	load(w, U, STATE, STATE_INTERPRETER);
	if (layout->runtime >= 0) {
		load(w, U, U, layout->runtime);
		set(w, U, U, layout->gil);
	} else {
		load(w, U, U, layout->gil);
	}
	step(w, KPROF_OP_SUB, T, FUTEX, U, 0);
	set(w, CODE, ZERO, GIL_SIZE - 1);
	other = step(w, KPROF_OP_IF_BELOW, 0, CODE, T, 0);

	load(w, T, U, GIL_LOCKED);
	mask(w, T, T, 1);
	is_free = if_zero(w, T);
	load(w, T, U, GIL_HOLDER);
	load(w, T, T, layout->thread_id);
	load(w, T, T, GLIBC_TID);
	land(w, is_free);
	step(w, KPROF_OP_OWNER, 0, T, ZERO, 0);
	land(w, no_futex);
	land(w, other);
}

static void double_if(struct kprof_walker *w, enum reg reg, enum reg string, int32_t bits)
{
	uint8_t narrow;

	load(w, T, string, PYTHON_STATE);
	mask(w, T, T, bits);
	narrow = if_zero(w, T);
	step(w, KPROF_OP_ADD, reg, reg, reg, 0);
	land(w, narrow);
}

static void copy_string(struct kprof_walker *w, const struct python_layout *layout, enum reg string)
{
	uint8_t wide, done;

	load(w, U, string, PYTHON_LENGTH);
	cap(w, U, NAME_MAX_TEXT);
	load(w, T, string, PYTHON_STATE);
	mask(w, T, T, PYTHON_ASCII);
	wide = if_zero(w, T);
	step(w, KPROF_OP_COPY, PYTHON_OBJECT, string, U, layout->ascii);
	done = jump(w, 0);

	land(w, wide);
	double_if(w, U, string, PYTHON_KIND_2 | PYTHON_KIND_4);
	double_if(w, U, string, PYTHON_KIND_4);
	step(w, KPROF_OP_COPY, PYTHON_OBJECT, string, U, layout->compact);
	land(w, done);
}

/* Goes on at next. */
static void keep_code(struct kprof_walker *w, const struct python_layout *layout, uint8_t next)
{
	uint8_t has_file;

	step(w, KPROF_OP_IF_SEEN, next, CODE, ZERO, 0);
	load(w, TYPE, CODE, PYTHON_TYPE);
	load(w, NAME, CODE, layout->name);
	load(w, FILE_NAME, CODE, layout->file);
	load(w, LINES, CODE, layout->lines);
	load(w, FIRST_LINE, CODE, layout->first_line);
	step(w, KPROF_OP_KEEP, PYTHON_CODE, CODE, FIRST_LINE, 0);
	copy_string(w, layout, NAME);
	has_file = step(w, KPROF_OP_IF_SEEN, 0, FILE_NAME, ZERO, 0);
	copy_string(w, layout, FILE_NAME);
	land(w, has_file);

	step(w, KPROF_OP_ROOM, T, ZERO, ZERO, 0);
	if_below(w, T, ROOM_FOR_LINES, next);
	load(w, U, LINES, PYTHON_LENGTH);
	cap(w, U, MAX_LINES_SIZE);
	step(w, KPROF_OP_COPY, PYTHON_OBJECT, LINES, U, PYTHON_BYTES);
	jump(w, next);
}

/* Keeps FRAME and its code, steps to its caller, and goes on at next. */
static void keep_frame(struct kprof_walker *w, uint16_t version, uint8_t next)
{
	const struct python_layout *layout = python_layout(version);

	load(w, CODE, FRAME, layout->code);
	/* A reference that is not counted has its lowest bit set. */
	if (version >= PYTHON_VERSION(14))
		mask(w, CODE, CODE, ~1);
	load(w, POSITION, FRAME, layout->position);
	if (layout->mark >= 0) {
		load(w, MARK, FRAME, layout->mark);
		mask(w, MARK, MARK, 0xff);
	} else {
		set(w, MARK, ZERO, 1);
	}
	step(w, KPROF_OP_KEEP, PYTHON_FRAME, CODE, MARK, 0);
	load(w, FRAME, FRAME, layout->previous);
	if (version >= PYTHON_VERSION(12)) {
		set(w, T, ZERO, PYTHON_ENTRY_OWNER - 1);
		step(w, KPROF_OP_IF_BELOW, next, T, MARK, 0);
	}
	keep_code(w, layout, next);
}

/*
 * The interpreter links its _PyCFrame before it fills that in, so for some instructions the frames
 * are whatever the C stack held. Those of the _PyCFrame before are therefore reached by themselves.
 */
static void keep_inner_frames(struct kprof_walker *w, uint16_t version)
{
	const struct python_layout *layout = python_layout(version);
	uint8_t next, has_met, has_ended, loops;

	set(w, STATE, FRAME, 0);
	load(w, OUTER, FRAME, layout->cframe + 8);
	load(w, OUTER, OUTER, layout->cframe);
	load(w, FRAME, FRAME, layout->cframe);

	next = step(w, KPROF_OP_SUB, U, FRAME, OUTER, 0);
	has_met = if_zero(w, U);
	has_ended = if_zero(w, FRAME);
	loops = step(w, KPROF_OP_IF_SEEN, 0, FRAME, ZERO, 0);
	keep_frame(w, version, next);
	land(w, has_met);
	land(w, has_ended);
	land(w, loops);
	load(w, T, STATE, layout->cframe + 8);
	step(w, KPROF_OP_KEEP, PYTHON_OUTER, T, STATE, 0);
	set(w, FRAME, OUTER, 0);
}

/* The thread's stack of exceptions has an item in each generator that is running. */
static void keep_generator(struct kprof_walker *w, const struct python_layout *layout)
{
	uint8_t none;

	load(w, U, STATE, layout->exc_info);
	load(w, T, U, ITEM_PREVIOUS);
	none = if_zero(w, T);
	load(w, T, U, ITEM_FRAME + layout->position);
	step(w, KPROF_OP_KEEP, PYTHON_GENERATOR, T, T, 0);
	land(w, none);
}

static void keep_frames(struct kprof_walker *w, uint16_t version)
{
	const struct python_layout *layout = python_layout(version);
	uint8_t next;

	if (layout->exc_info >= 0)
		keep_generator(w, layout);
	load(w, FRAME, STATE, layout->frame);
	if (layout->cframe >= 0)
		keep_inner_frames(w, version);
	next = if_zero(w, FRAME);
	keep_frame(w, version, next);
	land(w, next);
	step(w, KPROF_OP_KEEP, PYTHON_END, ZERO, ZERO, 0);
}

void python_describe(struct kprof_walker *w, uint16_t version)
{
	const struct python_layout *layout = python_layout(version);
	uint8_t missing;

	w->nr_steps = 0;
	set(w, T, ZERO, version);
	step(w, KPROF_OP_KEEP, PYTHON_START, T, T, 0);
	missing = find_state(w, layout);
	find_gil_holder(w, layout);
	keep_frames(w, version);
	land(w, missing);
}

int python_add_walker(int device, uint16_t version, const char *file, uint64_t ino)
{
	struct kprof_walker walker = { .ino = ino };

	memcpy(walker.file, file, strnlen(file, sizeof(walker.file) - 1));
	python_describe(&walker, version);
	return ioctl(device, KPROF_IOC_ADD_WALKER, &walker) ? errno : 0;
}

int python_add_walkers(int device)
{
	int error = 0;

	for (int minor = PYTHON_OLDEST; minor <= PYTHON_NEWEST && !error; minor++) {
		char library[KPROF_WALKER_FILE_SIZE];

		snprintf(library, sizeof(library), "libpython3.%d", minor);
		error = python_add_walker(device, PYTHON_VERSION(minor), library + strlen("lib"), 0) ?:
				python_add_walker(device, PYTHON_VERSION(minor), library, 0);
	}
	return error;
}
