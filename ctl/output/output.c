// SPDX-License-Identifier: GPL-2.0-only
/* The table of formats, and what several of them share. */
#include <inttypes.h>
#include <string.h>

#include "explain/explain.h"
#include "output/output.h"
#include "util/text.h"

/* The first whose extension fits is taken, so firefox comes before json. */
static const struct output_format formats[] = {
	{ "text", { ".txt" }, output_text, output_text_diff, EXPLAIN_KEEP, .shows_notes = true },
	{ "threads", { ".threads" }, output_threads, .shows_notes = true },
	{ "waits", { ".waits" }, output_waits, .keep = PROFILE_KEEP_WAITS },
	{ "firefox",
	  { ".firefox.json", ".firefox" },
	  output_firefox,
	  .keep = PROFILE_KEEP_TIMELINE },
	{ "json",
	  { ".json" },
	  output_json,
	  output_json_diff,
	  .keep = PROFILE_KEEP_ACCESS | EXPLAIN_KEEP },
	{ "folded",
	  { ".folded", ".collapsed" },
	  output_folded,
	  output_folded_diff,
	  .roots_only = true },
	{ "html",
	  { ".html", ".htm" },
	  output_html,
	  output_html_diff,
	  .keep = EXPLAIN_KEEP,
	  .uses = PROFILE_USE_PAGE },
	{ "svg", { ".svg" }, output_svg, output_svg_diff, .roots_only = true },
	{ "pprof",
	  { ".pprof", ".pb.gz", ".pprof.gz", ".pb" },
	  output_pprof,
	  .uses = PROFILE_USE_LABEL,
	  .sorts_rows = true,
	  .binary = true },
	{ "otlp", { ".otlp" }, output_otlp, .uses = PROFILE_USE_LABEL, .binary = true },
	{ "perf-script",
	  { ".perf", ".perf-script" },
	  output_perf_script,
	  .keep = PROFILE_KEEP_TIMELINE | PROFILE_KEEP_ORDER | PROFILE_KEEP_CPU |
		  PROFILE_KEEP_ACCESS,
	  .on_cpu_only = true },
};

const struct output_format *output_format_at(size_t index)
{
	return index < ARRAY_SIZE(formats) ? &formats[index] : NULL;
}

const struct output_format *output_format_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (!strcasecmp(name, formats[i].name))
			return &formats[i];
	return NULL;
}

const struct output_format *output_format_of_file(const char *path)
{
	size_t length = strlen(path);

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(formats[i].extensions); j++) {
			const char *extension = formats[i].extensions[j];

			if (extension && length >= strlen(extension) &&
			    !strcasecmp(path + length - strlen(extension), extension))
				return &formats[i];
		}
	}
	return NULL;
}

int output_emit(void *out, const void *data, size_t size)
{
	fwrite(data, 1, size, out);
	return 0;
}

struct output_amount output_amount(uint64_t weight, bool time)
{
	const char *prefix = "kMGTPE";
	struct output_amount amount;
	double value = weight / 1e3;

	for (; value >= 999.5; prefix++)
		value /= 1e3;
	if (time)
		text_time(amount.text, weight);
	else if (weight < 100000)
		snprintf(amount.text, sizeof(amount.text), "%" PRIu64, weight);
	else
		snprintf(amount.text, sizeof(amount.text), "%.3g %c", value, *prefix);
	return amount;
}

double output_percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * part / whole : 0;
}

const char *output_mode_title(enum profile_mode mode)
{
	return mode == PROFILE_MODE_CPU	   ? "on CPU" :
	       mode == PROFILE_MODE_OFFCPU ? "off CPU" :
					     "on and off CPU";
}

size_t output_width(const char *text)
{
	size_t width = 0;

	for (; *text; text++)
		width += (*text & 0xc0) != 0x80;
	return width;
}
