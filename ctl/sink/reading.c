// SPDX-License-Identifier: GPL-2.0-only
#include "sink/outfile.h"
#include "sink/reading.h"
#include "util/log.h"
#include "util/parse.h"

#define MAX_TIME_NS	 (3650 * 86400 * NSEC_PER_SEC)
#define MIN_WINDOW_NS	 (100 * NSEC_PER_MSEC)
#define MIN_WINDOW_BYTES 1024

const char reading_help[] =
	"Reader:\n"
	"  -o, --output FILE          the recording (kprof.data); - is standard output\n"
	"      --post-unwind          keep the stack copies, for report to unwind; the file\n"
	"                             then holds process memory\n"
	"      --threads[=SPEC]       copy from the rings in parallel: a thread for each cpu,\n"
	"                             core, package or numa node, or a number of them (cpu)\n"
	"      --switch-output[=WHEN] go on in a new file, FILE.TIMESTAMP: on SIGUSR2 (signal),\n"
	"                             or also at a SIZE (100M) or after a TIME (10m)\n"
	"      --switch-max-files N   keep only the last N of those files\n"
	"      --overwrite[=KEEP]     keep the last TIME (30s) or SIZE in memory, and write it\n"
	"                             on SIGUSR2 and at the end\n"
	"      --push URL             send each window to Pyroscope; no file unless -o is given\n"
	"      --label K=V            a label for what is sent; repeatable\n"
	"      --push-interval TIME   the length of a window (15s)\n"
	"      --push-token-file FILE, --push-user NAME, --push-tenant ID, --push-ca-file FILE\n"
	"                             a bearer token; or with a user, the password\n"
	"      --push-spool SIZE      the most to keep while the server is away (16M)\n";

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

/* No subcommand with these options takes operands, so a word after one can only be its value. */
static const char *optional_value(int argc, char **argv)
{
	if (!optarg && optind < argc && argv[optind][0] != '-')
		return argv[optind++];
	return optarg;
}

static bool push_option(struct reading *reading, int option)
{
	struct push_options *push = &reading->push;

	switch (option) {
	case OPT_PUSH:
		push->url = optarg;
		break;
	case OPT_LABEL:
		push->labels = xreallocarray(push->labels, push->nr_labels + 1, sizeof(char *));
		push->labels[push->nr_labels++] = optarg;
		break;
	case OPT_PUSH_TOKEN_FILE:
		push->token_file = optarg;
		break;
	case OPT_PUSH_USER:
		push->user = optarg;
		break;
	case OPT_PUSH_TENANT:
		push->tenant = optarg;
		break;
	case OPT_PUSH_CA_FILE:
		push->ca_file = optarg;
		break;
	case OPT_PUSH_SPOOL:
		push->spool_bytes = option_size("--push-spool", optarg, 1024, 4ULL << 30);
		break;
	case OPT_PUSH_INTERVAL:
		reading->push_interval_ns = option_time("--push-interval", optarg, NSEC_PER_SEC,
							MIN_WINDOW_NS, 1800 * NSEC_PER_SEC);
		break;
	default:
		return false;
	}
	reading->any_for_push = true;
	return true;
}

bool reading_option(struct reading *reading, int option, int argc, char **argv)
{
	const char *value;

	switch (option) {
	case 'o':
		if (!*optarg)
			die_usage("-o was given an empty name");
		reading->path = optarg;
		return true;
	case 'd':
		reading->duration_ns = option_time("--duration", optarg, NSEC_PER_SEC,
						   NSEC_PER_MSEC, MAX_TIME_NS);
		return true;
	case OPT_POST_UNWIND:
		reading->post_unwind = true;
		break;
	case OPT_THREADS:
		value = optional_value(argc, argv) ?: "";
		array_free(&reading->copiers.thread_of_cpu);
		if (copier_plan_init(&reading->copiers, *value ? value : "cpu", COPIERS_SYSFS))
			die_usage(
				"--threads takes cpu, core, package, numa or a number from 1 to %d, not '%s'",
				PARSE_MAX_CPUS, value);
		break;
	case OPT_SWITCH_OUTPUT:
		value = optional_value(argc, argv);
		reading->rotate = true;
		reading->rotate_after = (struct extent){ 0 };
		if (value && strcmp(value, "signal") != 0)
			option_extent("--switch-output", value, &reading->rotate_after);
		break;
	case OPT_SWITCH_MAX_FILES:
		reading->max_files = option_number("--switch-max-files", optarg, 1, 1000000);
		break;
	case OPT_OVERWRITE:
		value = optional_value(argc, argv);
		reading->overwrite = true;
		if (value)
			option_extent("--overwrite", value, &reading->keep);
		break;
	default:
		if (!push_option(reading, option))
			return false;
	}
	reading->any = true;
	return true;
}

void reading_check(struct reading *reading)
{
	if (reading->any_for_push && !reading->push.url)
		die_usage("--label and the --push-* options need --push URL");
	if (reading->max_files && !reading->rotate && !reading->overwrite)
		die_usage("--switch-max-files needs --switch-output or --overwrite");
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
