/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Command-line options. An option is declared once, as a row of a table. Parsing, --help and
 * shell completion all read that row, and selftests/unit/manual_test.sh checks the man pages
 * against it.
 *
 *	static const struct option_row rows[] = {
 *		{ "--count", 'c', "N", "stop after N lines", OPTION_NUMBER(struct job, count, 1, 99) },
 *		{ "--order", 0, "ORDER", "sort by %s", OPTION_WORDS("name", "size"), .set = set_order },
 *		{ 0 },
 *	};
 */
#ifndef UTIL_OPTIONS_H
#define UTIL_OPTIONS_H

#include "util/parse.h"

struct option_row;

/* Stores an option's value, or calls die_usage(). text is NULL if there is no value. */
typedef void option_setter(void *field, const struct option_row *row, const char *text);

struct option_row {
	const char *name; /* with its dashes */
	char letter; /* 0 for none */
	const char *value; /* its name in --help: NULL for none, or "[=NAME]" if it is optional */
	const char *help; /* one paragraph, in which %s stands for the words below */

	option_setter *set;
	size_t offset; /* of the field that set() gets; by default it gets the whole structure */
	size_t size;
	uint64_t min, max, unit, bit; /* for the setters below */

	/* The words that the value may be: a list that ends in NULL, or a function that walks one. */
	const char *const *words;
	const char *(*word_at)(size_t index);
	/* Or what completes it: "file" is _profctl_value_file in completion/profctl.bash. */
	const char *complete;
	bool list; /* the value is a list with commas, so completion starts after the last one */
};

option_setter option_set_true, option_set_false, option_set_bit, option_clear_bit;
option_setter option_set_string, option_set_number, option_set_time, option_set_size;

/* These fill in set, and what it needs. A number goes into an integer of 32 or 64 bits. */
#define OPTION_FIELD(type, field, setter) \
	.set = (setter), .offset = offsetof(type, field), .size = sizeof(((type *)0)->field)
#define OPTION_TRUE(type, field)	  OPTION_FIELD(type, field, option_set_true)
#define OPTION_FALSE(type, field)	  OPTION_FIELD(type, field, option_set_false)
#define OPTION_STRING(type, field)	  OPTION_FIELD(type, field, option_set_string)
#define OPTION_SET_BIT(type, field, mask) OPTION_FIELD(type, field, option_set_bit), .bit = (mask)
#define OPTION_CLEAR_BIT(type, field, mask) \
	OPTION_FIELD(type, field, option_clear_bit), .bit = (mask)
#define OPTION_NUMBER(type, field, from, to) \
	OPTION_FIELD(type, field, option_set_number), .min = (from), .max = (to)
#define OPTION_SIZE(type, field, from, to) \
	OPTION_FIELD(type, field, option_set_size), .min = (from), .max = (to)
/* In nanoseconds. A number without a unit is multiplied by bare. */
#define OPTION_TIME(type, field, bare, from, to) \
	OPTION_FIELD(type, field, option_set_time), .unit = (bare), .min = (from), .max = (to)

#define OPTION_WORDS(...) .words = ((const char *const[]){ __VA_ARGS__, NULL })

/* For setters. The index of text among the row's words, in any case; or else a usage error. */
size_t option_word(const struct option_row *row, const char *text);
__noreturn void option_die_word(const struct option_row *row, const char *text);

struct option_word_list {
	char text[512];
};

/* The row's words as "a, b or c": printf("%s", option_word_list(row).text). */
struct option_word_list option_word_list(const struct option_row *row);

/* A table that a command takes, and the structure that the table fills in. */
struct option_group {
	const struct option_row *rows; /* the last is all zeros */
	void *to;
	const char *title; /* starts a section of --help; may be NULL */
	bool *given; /* set when one of the options is given; may be NULL */
	bool hidden; /* parsed, so that the command can explain why not, but never offered */
};

/* Several groups, as the value of one macro. */
#define OPTION_GROUPS(...) __VA_ARGS__

struct usage {
	const char *text; /* what --help prints before the options */
	const char *examples; /* and after them */
};

/*
 * Calls the setter of each option in argv, as getopt_long() finds them, and returns the index of
 * the first operand. The last group is all zeros. An optional value may also be the next word.
 *
 * It ends the program on wrong usage, after --help, and after --list-opts. That one must come
 * alone, and prints a line for each option, for the completion script:
 *
 *	NAME:LETTER:none|required|optional:one|list:COMPLETE:WORD WORD...
 */
int options_parse(int argc, char **argv, const struct usage *usage,
		  const struct option_group *groups);
/* The same for a command that has only --help, and no operand. */
void options_parse_none(int argc, char **argv, const struct usage *usage);

#endif /* UTIL_OPTIONS_H */
