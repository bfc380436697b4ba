// SPDX-License-Identifier: GPL-2.0-only
/* blip with 256 KiB of symbols, so that a few dozen copies fill the recorder's cache. */
#include "blip.c"

#define TIMES4(text) text text text text
/* The assembler counts the uses of a macro in \@, which makes each name distinct. */
#define NAME TIMES4(TIMES4(TIMES4("pad_"))) "\\@"

__asm__(".pushsection .text\n"
	".macro filler\n"
	".type " NAME ", %function\n" NAME ": nop\n"
	".size " NAME ", . - " NAME "\n"
	".endm\n"
	".rept 1024\n"
	"filler\n"
	".endr\n"
	".popsection\n");
