// SPDX-License-Identifier: GPL-2.0-only
#include <getopt.h>
#include <stdio.h>

#include "util/array.h"
#include "util/log.h"
#include "util/options.h"

#define HELP_COLUMN 29
#define HELP_WIDTH  80
/* getopt_long() returns an option's letter, or for one without a letter this plus its index. */
#define FIRST_LONG 256

static void store(void *field, const struct option_row *row, uint64_t value)
{
	if (row->size == sizeof(uint32_t))
		*(uint32_t *)field = value;
	else
		memcpy(field, &value, sizeof(value));
}

void option_set_true(void *field, const struct option_row *row, const char *text)
{
	*(bool *)field = true;
}

void option_set_false(void *field, const struct option_row *row, const char *text)
{
	*(bool *)field = false;
}

void option_set_bit(void *field, const struct option_row *row, const char *text)
{
	*(uint32_t *)field |= row->bit;
}

void option_clear_bit(void *field, const struct option_row *row, const char *text)
{
	*(uint32_t *)field &= ~row->bit;
}

void option_set_string(void *field, const struct option_row *row, const char *text)
{
	*(const char **)field = text;
}

void option_set_number(void *field, const struct option_row *row, const char *text)
{
	store(field, row, option_number(row->name, text, row->min, row->max));
}

void option_set_time(void *field, const struct option_row *row, const char *text)
{
	store(field, row, option_time(row->name, text, row->unit, row->min, row->max));
}

void option_set_size(void *field, const struct option_row *row, const char *text)
{
	store(field, row, option_size(row->name, text, row->min, row->max));
}

static const char *word_at(const struct option_row *row, size_t index)
{
	if (row->word_at)
		return row->word_at(index);
	return row->words ? row->words[index] : NULL;
}

struct option_word_list option_word_list(const struct option_row *row)
{
	struct option_word_list list = { "" };

	for (size_t i = 0; word_at(row, i); i++) {
		const char *joint = word_at(row, i + 1) ? ", " : " or ";
		size_t used = strlen(list.text);

		snprintf(list.text + used, sizeof(list.text) - used, "%s%s", i ? joint : "",
			 word_at(row, i));
	}
	return list;
}

void option_die_word(const struct option_row *row, const char *text)
{
	die_usage("%s takes %s, not '%s'", row->name, option_word_list(row).text, text);
}

size_t option_word(const struct option_row *row, const char *text)
{
	for (size_t i = 0; word_at(row, i); i++)
		if (!strcasecmp(text, word_at(row, i)))
			return i;
	option_die_word(row, text);
}

static int has_arg(const struct option_row *row)
{
	if (!row->value)
		return no_argument;
	return *row->value == '[' ? optional_argument : required_argument;
}

/* Continues a line that has reached column, breaking it between words. */
static void print_wrapped(int column, const char *text)
{
	while (*text) {
		int length = strcspn(text, " ");

		if (column >= HELP_COLUMN && column + 1 + length > HELP_WIDTH) {
			putchar('\n');
			column = 0;
		}
		column += printf("%*s%.*s", MAX(HELP_COLUMN - column, 1), "", length, text);
		text += length + strspn(text + length, " ");
	}
	putchar('\n');
}

static void print_row(const struct option_row *row)
{
	const char *mark = strstr(row->help, "%s");
	char *help = mark ? xasprintf("%.*s%s%s", (int)(mark - row->help), row->help,
				      option_word_list(row).text, mark + 2) :
			    xstrdup(row->help);
	int column = row->letter ? printf("  -%c, ", row->letter) : printf("      ");

	column += printf("%s%s%s", row->name, has_arg(row) == required_argument ? " " : "",
			 row->value ?: "");
	if (column >= HELP_COLUMN) {
		putchar('\n');
		column = 0;
	}
	print_wrapped(column, help);
	free(help);
}

static void print_help(const struct usage *usage, const struct option_group *groups)
{
	fputs(usage->text, stdout);
	for (const struct option_group *group = groups; group->rows; group++) {
		if (group->title)
			printf("\n%s:\n", group->title);
		else if (group == groups)
			putchar('\n');
		for (const struct option_row *row = group->rows; row->name && !group->hidden; row++)
			print_row(row);
	}
	printf("\nExamples:\n%s", usage->examples);
}

static void print_list_line(const struct option_row *row)
{
	static const char *const kinds[] = {
		[no_argument] = "none",
		[required_argument] = "required",
		[optional_argument] = "optional",
	};

	printf("%s:%s%.1s:%s:%s:%s:", row->name, row->letter ? "-" : "", &row->letter,
	       kinds[has_arg(row)], row->list ? "list" : "one", row->complete ?: "");
	for (size_t i = 0; word_at(row, i); i++)
		printf("%s%s", i ? " " : "", word_at(row, i));
	putchar('\n');
}

static const struct option_row help_row = { .name = "--help", .letter = 'h' };

static void print_list(const struct option_group *groups)
{
	for (const struct option_group *group = groups; group->rows; group++)
		for (const struct option_row *row = group->rows; row->name && !group->hidden; row++)
			print_list_line(row);
	print_list_line(&help_row);
}

static __noreturn void exit_after_output(void)
{
	if (fflush(stdout))
		die("cannot write to standard output: %m");
	exit(EXIT_SUCCESS);
}

struct option_source {
	const struct option_group *group;
	const struct option_row *row;
};

/* The groups in the form that getopt_long() takes. sources is parallel to longs. */
struct parser {
	ARRAY(char) letters;
	ARRAY(struct option) longs;
	ARRAY(struct option_source) sources;
};

static void parser_add(struct parser *parser, const struct option_group *group,
		       const struct option_row *row)
{
	int code = row->letter ?: FIRST_LONG + (int)parser->longs.n;

	array_add(&parser->longs, ((struct option){ row->name + 2, has_arg(row), NULL, code }));
	array_add(&parser->sources, ((struct option_source){ group, row }));
	if (row->letter) {
		array_add(&parser->letters, row->letter);
		array_append(&parser->letters, "::", has_arg(row));
	}
}

static void parser_init(struct parser *parser, const struct option_group *groups)
{
	*parser = (struct parser){ 0 };
	/* The leading colon keeps getopt_long() quiet, and tells a missing value from the rest. */
	array_add(&parser->letters, ':');
	for (const struct option_group *group = groups; group->rows; group++)
		for (const struct option_row *row = group->rows; row->name; row++)
			parser_add(parser, group, row);
	parser_add(parser, NULL, &help_row);
	array_add(&parser->letters, '\0');
	array_push(&parser->longs);
}

static const struct option_source *parser_find(const struct parser *parser, int code)
{
	for (size_t i = 0; i < parser->sources.n; i++)
		if (parser->longs.v[i].val == code)
			return &parser->sources.v[i];
	return NULL;
}

/* The next option, or NULL after the last. */
static const struct option_source *parser_next(const struct parser *parser, int argc, char **argv)
{
	int code = getopt_long(argc, argv, parser->letters.v, parser->longs.v, NULL);
	const char *typed = argv[optind - 1];

	if (code == ':')
		die_usage("%s needs a value", typed);
	if (code != '?')
		return parser_find(parser, code);
	if (parser_find(parser, optopt))
		die_usage("%.*s takes no value", (int)strcspn(typed, "="), typed);
	if (optopt)
		die_usage("unknown option -%c", optopt);
	die_usage("unknown or ambiguous option %s", typed);
}

int options_parse(int argc, char **argv, const struct usage *usage,
		  const struct option_group *groups)
{
	const struct option_source *source;
	struct parser parser;

	/* Kept out of getopt_long(), where it would make --li ambiguous. */
	if (argc == 2 && !strcmp(argv[1], "--list-opts")) {
		print_list(groups);
		exit_after_output();
	}

	parser_init(&parser, groups);
	optind = 0;
	while ((source = parser_next(&parser, argc, argv))) {
		const struct option_row *row = source->row;
		const char *text = optarg;

		if (row == &help_row) {
			print_help(usage, groups);
			exit_after_output();
		}
		/* No command with such an option takes operands, so the word can only be its value. */
		if (has_arg(row) == optional_argument && !text && optind < argc &&
		    *argv[optind] != '-')
			text = argv[optind++];
		row->set((char *)source->group->to + row->offset, row, text);
		if (source->group->given)
			*source->group->given = true;
	}
	array_free(&parser.letters);
	array_free(&parser.longs);
	array_free(&parser.sources);
	return optind;
}

void options_parse_none(int argc, char **argv, const struct usage *usage)
{
	int first = options_parse(argc, argv, usage, &(struct option_group){ 0 });

	if (first < argc)
		die_usage("unexpected '%s'", argv[first]);
}
