// SPDX-License-Identifier: GPL-2.0-only
/* blip with 256 KiB of symbols, so that a few dozen copies fill the recorder's cache. */
#include "blip.c"

#define PAD "a_name_that_is_sixty_four_bytes_long_and_is_here_only_to_be_big_"
/* The assembler counts the uses of a macro in \@, which makes each name distinct. */
#define NAME PAD "1" PAD "2" PAD "3" PAD "\\@"

__asm__(".pushsection .text\n"
	".macro filler\n"
	".type " NAME ", %function\n" NAME ": nop\n"
	".size " NAME ", . - " NAME "\n"
	".endm\n"
	".rept 1024\n"
	"filler\n"
	".endr\n"
	".popsection\n");
