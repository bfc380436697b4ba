/* SPDX-License-Identifier: GPL-2.0-only */
/* CPython: knowing its binary, describing its frames to the module, and decoding what that kept. */
#ifndef SYMBOLS_PYTHON_H
#define SYMBOLS_PYTHON_H

#include "kprof_walker.h"
#include "symbols/name.h"

/* The versions that have a layout, as Python 3.N. */
#define PYTHON_OLDEST 9
#define PYTHON_NEWEST 14

#define PYTHON_MAX_PARTS 4

/* An interpreter's version: the major number in the high byte. */
#define PYTHON_VERSION(minor) (0x0300 | (minor))
#define PYTHON_FREE_THREADED  0x8000
#define PYTHON_32_BIT	      0x4000
/* With a version, for a call of the interpreter that has yet to begin on its first frame. */
#define PYTHON_ENTERING 0x2000

/* All zeros for a binary that is not CPython. */
struct python_binary {
	uint16_t version;
	uint16_t prologue; /* the bytes at the start of the first part that run once in a call */
	/* The function that runs bytecode, and its cold parts, as offsets in the file. */
	struct {
		uint64_t start, size;
	} parts[PYTHON_MAX_PARTS];
};

/* Offsets in CPython's structures, which are the same on all 64-bit machines. */
struct python_layout {
	/* PyThreadState. From 3.11 to 3.12 it points to the frame through a _PyCFrame. */
	int16_t thread_id, frame, cframe, exc_info;
	/* PyInterpreterState. Up to 3.11 the GIL is in the runtime, at gil. Later gil is a pointer. */
	int16_t runtime, gil;
	/* The frame. Up to 3.10 each has a call of the interpreter, and so no mark. */
	int16_t previous, code, position, mark;
	/* PyCodeObject. Up to 3.10 the name is not qualified, and the position is an index. */
	int16_t name, file, first_line, lines, instructions;
	/* The sizes of PyASCIIObject and PyCompactUnicodeObject. */
	int16_t ascii, compact;
};

#define PYTHON_TYPE	   8 /* in any object */
#define PYTHON_LENGTH	   16 /* in a string or bytes */
#define PYTHON_STATE	   32 /* in a string; the next four are its bits */
#define PYTHON_KIND_2	   0x08
#define PYTHON_KIND_4	   0x10
#define PYTHON_COMPACT	   0x20
#define PYTHON_ASCII	   0x40
#define PYTHON_BYTES	   32
#define PYTHON_ENTRY_OWNER 3 /* from 3.12, a frame with such an owner only marks a call from C */

/* The tags of the walker's extras, and the words of each. */
enum python_tag {
	PYTHON_START = 0x50, /* the version */
	PYTHON_GENERATOR, /* the position of the innermost one that is running */
	PYTHON_FRAME, /* struct python_frame_words, the innermost first */
	PYTHON_CODE, /* struct python_code_words, after the first frame that has it */
	PYTHON_OBJECT, /* the bytes of a name, a file name or a table of lines */
	PYTHON_OUTER, /* struct python_outer_words, after the frames of the innermost _PyCFrame */
	PYTHON_END, /* any one word; the last frame has no caller */
};

struct python_frame_words {
	uint64_t code, position, mark;
};

struct python_code_words {
	uint64_t code, type, name, file, lines, first_line;
};

struct python_outer_words {
	uint64_t previous; /* the _PyCFrame before, whose frames follow */
	uint64_t apart; /* 0 if the frames so far led to those */
	uint64_t cframe;
};

/* The stack pointers in the two innermost calls of the interpreter. 0 if unknown. */
struct python_calls {
	bool is_entering; /* the inner one is */
	uint64_t inner, outer;
};

/* A frame, as the places of its extras in the trace, in words. 0 for one that is missing. */
struct python_frame {
	uint16_t frame, code, name, file, lines;
	bool is_entry; /* the outermost that its call of the interpreter runs */
};

enum python_end {
	PYTHON_WHOLE,
	PYTHON_CUT, /* the outer frames are missing */
	PYTHON_TORN, /* the thread was changing its frames, so none can be believed */
};

struct python_stack {
	uint16_t version; /* 0 if the trace was not walked */
	enum python_end end;
	uint64_t generator;
	bool is_calling; /* the innermost frame has yet to start, and may not be linked in full */
	/* The innermost first. An entry with no frame of its own has code 0. */
	ARRAY(struct python_frame) frames;
};

struct python_function {
	char name[NAME_MAX_TEXT], file[NAME_MAX_TEXT]; /* empty if unknown */
	uint32_t first_line, line; /* likewise 0 */
};

struct binary;

/* python_binary.c, for binary_load(). */
void binary_find_python(struct binary *binary, const struct elf_file *elf);

/* The version, if the offset is in the function that runs bytecode; else 0. */
static inline uint16_t python_runs_at(const struct python_binary *python, uint64_t offset)
{
	if (offset - python->parts[0].start < python->prologue)
		return python->version | PYTHON_ENTERING;
	for (size_t i = 0; i < PYTHON_MAX_PARTS; i++)
		if (offset - python->parts[i].start < python->parts[i].size)
			return python->version;
	return 0;
}

/* python_walker.c. NULL for a version that is not known. */
const struct python_layout *python_layout(uint16_t version);
/* Fills in the steps for a known version, on the machine that this runs on. */
void python_describe(struct kprof_walker *walker, uint16_t version);
/* These return 0 or an errno value. The second adds one for each usual name of each version. */
int python_add_walker(int device, uint16_t version, const char *file, uint64_t ino);
int python_add_walkers(int device);

/* python_decode.c. A checked trace may hold anything. The caller frees the frames. */
void python_decode(struct python_stack *stack, const struct kprof_trace *trace,
		   const struct python_calls *calls);
/* Equal for two frames that have the same function and position. */
uint64_t python_frame_hash(const struct kprof_trace *trace, const struct python_frame *frame,
			   uint16_t version);
void python_frame_function(const struct kprof_trace *trace, const struct python_frame *frame,
			   uint16_t version, struct python_function *function);

#endif /* SYMBOLS_PYTHON_H */
