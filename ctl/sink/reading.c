// SPDX-License-Identifier: GPL-2.0-only
#include "sink/outfile.h"
#include "sink/reading.h"
#include "util/log.h"

#define MAX_TIME_NS	 (3650 * 86400 * NSEC_PER_SEC)
#define MIN_WINDOW_NS	 (100 * NSEC_PER_MSEC)
#define MIN_WINDOW_BYTES 1024

int extent_parse(const char *text, struct extent *extent)
{
	const char *mega = strchr(text, 'M');

	*extent = (struct extent){ 0 };
	if ((!mega || mega[1 + strspn(mega + 1, " ")]) &&
	    !parse_time(text, NSEC_PER_SEC, &extent->ns))
		return extent->ns >= MIN_WINDOW_NS && extent->ns <= MAX_TIME_NS ? 0 : -1;
	extent->ns = 0;
	return !parse_size(text, &extent->bytes) && extent->bytes >= MIN_WINDOW_BYTES ? 0 : -1;
}

static void option_extent(const char *option, const char *text, struct extent *extent)
{
	if (extent_parse(text, extent))
		die_usage(
			"%s takes a time of at least 100ms, such as 30s or 10m, or a size of at least 1K, such as 100M; not '%s'",
			option, text);
}

void reading_set_path(void *path, const struct option_row *row, const char *text)
{
	if (!*text)
		die_usage("-o was given an empty name");
	*(const char **)path = text;
}

static void set_threads(void *to, const struct option_row *row, const char *text)
{
	struct copier_plan *plan = to;

	array_free(&plan->thread_of_cpu);
	if (copier_plan_init(plan, text && *text ? text : "cpu", COPIERS_SYSFS))
		die_usage("%s takes cpu, core, package, numa or a number from 1 to %d, not '%s'",
			  row->name, PARSE_MAX_CPUS, text ?: "");
}

static void set_rotation(void *to, const struct option_row *row, const char *text)
{
	struct reading *reading = to;

	reading->rotate = true;
	reading->rotate_after = (struct extent){ 0 };
	if (text && strcmp(text, "signal") != 0)
		option_extent(row->name, text, &reading->rotate_after);
}

static void set_overwrite(void *to, const struct option_row *row, const char *text)
{
	struct reading *reading = to;

	reading->overwrite = true;
	if (text)
		option_extent(row->name, text, &reading->keep);
}

static void add_label(void *to, const struct option_row *row, const char *text)
{
	struct push_options *push = to;

	push->labels = xreallocarray(push->labels, push->nr_labels + 1, sizeof(char *));
	push->labels[push->nr_labels++] = text;
}

static void set_protocol(void *to, const struct option_row *row, const char *text)
{
	struct push_options *push = to;

	push->protocol = push_protocol_at(option_word(row, text));
}

static void add_push_by(void *to, const struct option_row *row, const char *text)
{
	profile_view_group(to, row->name, "process");
	profile_view_group(to, row->name, text);
}

const struct option_row duration_options[] = {
	{ "--duration", 'd', "TIME", "seconds, or with a unit: 250ms, 2m",
	  OPTION_TIME(struct reading, duration_ns, NSEC_PER_SEC, NSEC_PER_MSEC, MAX_TIME_NS) },
	{ 0 },
};

/* Scripts may use it, and --dump-on-wait made it ambiguous. */
const struct option_row duration_abbreviations[] = {
	{ "--du", 0, "TIME", "",
	  OPTION_TIME(struct reading, duration_ns, NSEC_PER_SEC, NSEC_PER_MSEC, MAX_TIME_NS) },
	{ 0 },
};

const struct option_row reader_file_options[] = {
	{ "--output", 'o', "FILE", "the recording (" KPROF_DEFAULT_FILE "); - is standard output",
	  OPTION_FIELD(struct reading, path, reading_set_path), .complete = "file" },
	{ 0 },
};

const struct option_row reader_options[] = {
	{ "--post-unwind", 0, NULL,
	  "leave unwinding to report; the file then holds copies of the stacks' memory",
	  OPTION_TRUE(struct reading, post_unwind) },
	{ "--no-runtimes", 0, NULL, "record only native code, without Python's and Java's frames",
	  OPTION_TRUE(struct reading, no_runtimes) },
	{ "--threads", 0, "[=SPEC]",
	  "drain the rings in parallel: with a thread for each %s node, or with that number of "
	  "threads (cpu)",
	  OPTION_FIELD(struct reading, copiers, set_threads),
	  OPTION_WORDS("cpu", "core", "package", "numa") },
	{ "--switch-output", 0, "[=WHEN]",
	  "rename the file to FILE.TIMESTAMP and start a new one: on SIGUSR2 (signal), or also "
	  "at a SIZE (100M) or after a TIME (10m)",
	  .set = set_rotation, OPTION_WORDS("signal") },
	{ "--switch-max-files", 0, "N", "keep only the last N of those files",
	  OPTION_NUMBER(struct reading, max_files, 1, 1000000) },
	{ "--overwrite", 0, "[=KEEP]",
	  "keep the last TIME (30s) or SIZE in memory, and write it on SIGUSR2 and at the end",
	  .set = set_overwrite },
	{ "--dump-on-wait", 0, "TIME[,CAUSE]",
	  "also write it when a thread has waited this long (ms) in the middle of its work, at "
	  "most once in 10s; a list of causes narrows that: %s",
	  OPTION_FIELD(struct reading, dump_on_wait, trigger_parse), .word_at = trigger_cause_at,
	  .list = true },
	{ 0 },
};

const struct option_row reader_push_options[] = {
	{ "--push", 0, "URL", "send profiles to a server; no file is written unless -o is given",
	  OPTION_STRING(struct reading, push.url) },
	{ "--push-protocol", 0, "NAME", "%s, which is OpenTelemetry's, over HTTP (pyroscope)",
	  OPTION_FIELD(struct reading, push, set_protocol), .word_at = push_protocol_name_at },
	{ "--label", 0, "K=V", "a label for what is sent; repeatable",
	  OPTION_FIELD(struct reading, push, add_label) },
	{ "--push-by", 0, "LIST",
	  "more root frames for what is sent, as with report --by; command and object send "
	  "command lines, paths and peers",
	  OPTION_FIELD(struct reading, push.view, add_push_by), .word_at = profile_group_name_at,
	  .list = true },
	{ "--push-interval", 0, "TIME", "the time that each profile covers (15s)",
	  OPTION_TIME(struct reading, push_interval_ns, NSEC_PER_SEC, MIN_WINDOW_NS,
		      1800 * NSEC_PER_SEC) },
	{ "--push-token-file", 0, "FILE", "holds a bearer token or, with a user, the password",
	  OPTION_STRING(struct reading, push.token_file), .complete = "file" },
	{ "--push-user", 0, "NAME", "the user, for basic authentication",
	  OPTION_STRING(struct reading, push.user) },
	{ "--push-tenant", 0, "ID", "the tenant, sent as X-Scope-OrgID",
	  OPTION_STRING(struct reading, push.tenant) },
	{ "--push-ca-file", 0, "FILE", "the certificate authorities to trust",
	  OPTION_STRING(struct reading, push.ca_file), .complete = "file" },
	{ "--push-spool", 0, "SIZE", "memory for profiles that wait to be sent (16M)",
	  OPTION_SIZE(struct reading, push.spool_bytes, 1024, 4ULL << 30) },
	{ 0 },
};

void reading_check(struct reading *reading)
{
	if (reading->any_for_push && !reading->push.url)
		die_usage("--label and the --push-* options need --push URL");
	if (reading->max_files && !reading->rotate && !reading->overwrite)
		die_usage("--switch-max-files needs --switch-output or --overwrite");
	if (reading->dump_on_wait.min_ns && !reading->overwrite)
		die_usage("--dump-on-wait needs --overwrite, which keeps what is dumped");
	if (reading->dump_on_wait.min_ns && reading->post_unwind)
		die_usage(
			"--dump-on-wait tells waits apart by their stacks: leave out --post-unwind");
	if (reading->rotate && reading->push_interval_ns)
		die_usage(
			"--switch-output and --push-interval both set the window: give one of them");
	if (reading->overwrite && reading->rotate_after.bytes)
		die_usage(
			"with --overwrite no file grows to a size: give --switch-output a time, or signal");
	if (!reading->path && (!reading->push.url || reading->rotate || reading->overwrite))
		reading->path = KPROF_DEFAULT_FILE;
	if (reading->rotate && !strcmp(reading->path, "-"))
		die_usage("--switch-output makes files: give -o a name, not -");
}

void reading_free(struct reading *reading)
{
	array_free(&reading->copiers.thread_of_cpu);
	free(reading->push.labels);
}
