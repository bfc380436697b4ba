// SPDX-License-Identifier: GPL-2.0-only
/* Says why JIT code has no names, and what would give it some. */
#include <stdio.h>

#include "resolve/jit.h"
#include "util/text.h"

struct jit_runtime {
	const char *files[2]; /* how the name of its program or library starts */
	const char *flag; /* how it shows in the arguments, or NULL */
	const char *cure; /* or NULL */
};

/* Those that others embed come last. */
static const struct jit_runtime runtimes[] = {
	{ { "libjvm.so" }, NULL, "run 'jcmd PID Compiler.perfmap' during or after the recording" },
	{ { "libcoreclr.so" }, NULL, "start it with DOTNET_PerfMapEnabled=1" },
	{ { "beam.smp" }, "JPperf", "start erl with '+JPperf true'" },
	{ { "node", "libnode.so" }, "--perf-", "start it with --perf-basic-prof" },
	{ { "deno" }, "--perf-", "start it with --v8-flags=--perf-basic-prof" },
	{ { "chrom", "electron" },
	  "--perf-",
	  "start it with --no-sandbox --js-flags=--perf-basic-prof" },
	{ { "ruby", "libruby" }, "--yjit-perf", "start Ruby 3.3 or later with --yjit-perf" },
	{ { "php", "libphp" }, "opcache.jit_debug", "set opcache.jit_debug=0x10" },
	{ { "libjulia" }, NULL, "start it with ENABLE_JITPROFILING=1" },
	{ { "mono", "libmono" }, "--jitmap", "start it with --jitmap" },
	{ { "llvmjit.so" }, "jit_profiling_support", "set jit_profiling_support=on" },
	{ { "wasmtime" }, "--profile", "start it with --profile=perfmap" },
	{ { "qemu-" }, "-perfmap", "start QEMU 8 or later with -perfmap" },
	{ { "luajit", "libluajit" }, NULL, "build LuaJIT with -DLUAJIT_USE_PERFTOOLS" },
	{ { "python", "libpython" }, NULL, NULL },
};

/* "node" is in "node", "nodejs" and "node20", but not in "node_exporter". */
static const struct jit_runtime *runtime_of(const char *name)
{
	for (const struct jit_runtime *r = runtimes; r < runtimes + ARRAY_SIZE(runtimes); r++)
		for (size_t i = 0; i < ARRAY_SIZE(r->files) && r->files[i]; i++)
			if (!strncmp(name, r->files[i], strlen(r->files[i])) &&
			    name[strlen(r->files[i])] != '_')
				return r;
	return NULL;
}

static bool is_runtime(const struct jit *jit, const char *file)
{
	return jit->runtime && !strcmp(jit->runtime->files[0], file);
}

void jit_find_runtime(const struct jits *all, struct jit *jit, const struct walk *walk)
{
	const struct descriptions *known = all->env->descriptions;
	const struct kprof_command *command = descriptions_find(known, jit->task.command,
								KPROF_RECORD_COMMAND);

	for (size_t i = 0; walk->mapset && i < walk->mapset->count; i++) {
		const struct kprof_file *file =
			descriptions_find(known, walk->mapset->mappings[i].file, KPROF_RECORD_FILE);
		const struct jit_runtime *found = file ? runtime_of(basename(file_path(file))) :
							 NULL;

		if (found && (!jit->runtime || found < jit->runtime))
			jit->runtime = found;
	}
	jit->map.is_appended = jit->runtime && !is_runtime(jit, "libjvm.so");
	if (command && jit->runtime && jit->runtime->flag)
		jit->has_flag = memmem((const char *)command + command->args_offset,
				       command->args_size, jit->runtime->flag,
				       strlen(jit->runtime->flag));
}

/* These give allocated text, or NULL. */
static char *dump_trouble(const struct jit *jit)
{
	const char *path = file_path(jit->dump_file);

	if (jit->dump.file.too_large)
		return xasprintf("%s is too large; have the runtime write a perf map instead",
				 path);
	if (jit->dump.is_damaged || jit->dump.file.skipped)
		return xasprintf("%s is damaged", path);
	if (jit->dump_reader.is_late || jit->dump_reader.state != JIT_FILE_READ)
		return xasprintf("%s could not be read", path);
	return xasprintf(
		"%s did not list that code yet. Some runtimes write it only every few megabytes and as they exit: record until then, or use a perf map",
		path);
}

static char *map_trouble(const struct jit *jit)
{
	const struct jit_file *file = &jit->map.file;
	size_t skipped = file->skipped + (file->cursor.offset < file->cursor.look.size);
	const char *what = "does not list that code";
	char text[128];

	if (file->too_large) {
		what = "is too large; have the runtime list only functions";
	} else if (jit->map_reader.is_late) {
		what = "was not read in time";
	} else if (skipped) {
		snprintf(text, sizeof(text),
			 "has %zu line%s skipped; each must be START SIZE NAME and a newline",
			 skipped, text_plural(skipped));
		what = text;
	} else if (jit->map_reader.state == JIT_FILE_STALE) {
		what = "is older than the process, so an earlier one may have left it. If the clock was set instead, touch it";
	} else if (jit->map_reader.state == JIT_FILE_FOREIGN) {
		what = "belongs neither to the process's user nor to root";
	} else if (jit->map_reader.state == JIT_FILE_IRREGULAR) {
		what = "is not a regular file";
	} else if (jit->map_reader.state == JIT_FILE_UNREADABLE) {
		what = "may not be read by the user who ran profctl";
	} else if (jit->map_reader.state == JIT_FILE_UNREACHABLE && !file->cursor.look.size) {
		what = "is out of reach: its container had gone, or profctl may not enter it";
	} else if (jit->map_reader.state == JIT_FILE_ABSENT && !file->cursor.look.size) {
		if (!jit->has_flag)
			return NULL;
		what = "is missing, although the process was told to write it";
	}
	return xasprintf("/tmp/perf-%u.map of process %u %s", jit->task.ns_pid, jit->task.pid,
			 what);
}

static char *trouble(const struct jits *all, const struct jit *jit)
{
	char *text;

	if (!all->env->same_boot)
		return xstrdup(
			"raw records can be named only on the machine that recorded them, and until it reboots");
	if (jit->has_retracted)
		return xasprintf(
			"process %u told only later that it had reused those addresses, or never listed them",
			jit->task.pid);
	text = jit->dump_file ? dump_trouble(jit) : map_trouble(jit);
	return text  ?:
		       xasprintf("it wrote no perf map; %s",
				 jit->runtime && jit->runtime->cure ?
					 jit->runtime->cure :
					 "have it write /tmp/perf-PID.map or a jitdump");
}

static bool is_dotnet(const struct jit *jit)
{
	return is_runtime(jit, "libcoreclr.so");
}

static void explain_object(struct jits *all, const struct jit *jit, const struct jit_object *object)
{
	struct emitter *out = all->env->out;
	uint32_t number = number_get(out, object->number);
	int length = sizeof(jit->task.process);
	const char *name = jit->task.process;
	char *why = trouble(all, jit);

	if (!object->path)
		emit_explanation(out, number, "JIT code of %.*s: %s", length, name, why);
	else if (is_dotnet(jit) && (jit->map.file.code.tree || jit->dump.file.code.tree))
		emit_explanation(
			out, number,
			"%s, which is precompiled and which .NET did not list; start %.*s with DOTNET_ReadyToRun=0 too",
			object->path, length, name);
	else if (object->is_not_elf || is_dotnet(jit))
		emit_explanation(out, number,
				 "%s, which is no ELF file, so only %.*s can name it: %s",
				 object->path, length, name, why);
	else
		emit_explanation(
			out, number,
			"%s, which was gone, changed or unreadable when its frames were named, and has no build ID to find it by",
			object->path);
	free(why);
}

void jit_explain(struct jits *all, struct jit *jit)
{
	struct emitter *out = all->env->out;

	for (struct map_entry *e = NULL; (e = map_next(&jit->objects, e));)
		if (number_get(out, ((struct jit_object *)e->ptr)->has_unnamed))
			explain_object(all, jit, e->ptr);
	if (number_get(out, jit->unsure_object))
		emit_explanation(
			out, number_get(out, jit->unsure_object),
			"JIT code of %.*s: it may have reused addresses, and its %s does not tell which function was there at the time; %s",
			(int)sizeof(jit->task.process), jit->task.process,
			jit->dump_file ? "jitdump" : "perf map",
			jit->dump_file ? "its times are not from CLOCK_MONOTONIC" :
					 "a jitdump would");
}

void jit_note_assumption(struct jits *all, struct jit *jit)
{
	if (emit_once(all->env->out, &jit->assumption_noted))
		emit_info(
			all->env->out,
			"/tmp/perf-%u.map of process %u was read only after it was written. Its names are right unless the process reused an address and the map no longer shows that.",
			jit->task.ns_pid, jit->task.pid);
}
