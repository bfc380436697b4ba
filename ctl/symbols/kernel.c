// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "symbols/kernel.h"
#include "util/clock.h"
#include "symbols/symtab.h"

#define MAX_CACHED	  65536
#define MAX_BPF_FUNCTIONS 256
#define BPF_TAG_DIGITS	  16

struct kernel_names {
	int device;
	bool owns_device, opened, refused;
	struct symtab kallsyms;
	struct interner strings; /* of the cache */
	struct interner kallsyms_strings;
	struct map cache; /* address to struct kernel_symbol */
};

bool kernel_is_this_boot(const char *boot_id)
{
	FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
	char ours[40];
	bool same;

	if (!file)
		return false;
	same = fscanf(file, "%39s", ours) == 1 && !strcmp(ours, boot_id);
	fclose(file);
	return same;
}

uint64_t kernel_suspended_ns(void)
{
	uint64_t monotonic = host_now_ns();

	return host_boottime_ns() - monotonic;
}

struct kernel_names *kernel_names_new(int device)
{
	struct kernel_names *names = xcalloc(1, sizeof(*names));

	names->device = device;
	return names;
}

void kernel_names_free(struct kernel_names *names)
{
	if (!names)
		return;
	if (names->owns_device)
		close(names->device);
	symtab_free(&names->kallsyms);
	intern_free(&names->strings);
	intern_free(&names->kallsyms_strings);
	map_free_all(&names->cache);
	free(names);
}

bool kernel_names_refused(const struct kernel_names *names)
{
	return names->refused;
}

/* Only the core kernel: another module may have been at a module's address when sampled. */
static void read_kallsyms(struct kernel_names *names)
{
	struct interner *strings = &names->kallsyms_strings;
	struct symtab *table = &names->kallsyms;
	FILE *file = fopen("/proc/kallsyms", "re");
	char line[640], *rest;

	while (file && fgets(line, sizeof(line), file)) {
		uint64_t addr = strtoull(line, &rest, 16);
		char *name = rest + 3;

		if (!addr || strlen(rest) < 4)
			continue;
		name[strcspn(name, "\n")] = 0;
		if (strchr(name, '\t'))
			break;
		/* They come in order, and each ends where the next starts. */
		for (size_t i = table->symbols.n; i-- && !table->symbols.v[i].size;)
			table->symbols.v[i].size = addr - table->symbols.v[i].start;
		if (!strcmp(name, "_etext"))
			break;
		if (strchr("tTwW", rest[1]))
			*array_push(&table->symbols) = (struct symbol){
				.start = addr,
				.binding = rest[1] == 't' ? STB_LOCAL : STB_GLOBAL,
				.name = intern_get(strings, intern(strings, name)),
			};
	}
	if (file)
		fclose(file);
	names->refused = !table->symbols.n;
}

static void open_source(struct kernel_names *names)
{
	struct kprof_symbol probe = { 0 };

	names->opened = true;
	if (names->device < 0) {
		names->device = open(KPROF_DEVICE, O_RDONLY | O_CLOEXEC);
		names->owns_device = names->device >= 0;
	}
	if (!ioctl(names->device, KPROF_IOC_SYMBOL, &probe) || errno == ENOENT)
		return;
	if (names->owns_device)
		close(names->device);
	names->owns_device = false;
	names->device = -1;
	read_kallsyms(names);
}

static bool ask(struct kernel_names *names, struct kprof_symbol *answer)
{
	const struct symbol *symbol;

	if (!names->opened)
		open_source(names);
	if (names->device >= 0)
		return !ioctl(names->device, KPROF_IOC_SYMBOL, answer);
	symbol = symtab_find(&names->kallsyms, answer->addr, 0);
	if (!symbol)
		return false;
	answer->start = symbol->start;
	snprintf(answer->name, sizeof(answer->name), "%s", symbol->name);
	return true;
}

/* When the program was loaded, if it still is and has a function at this address; else 0. */
static uint64_t bpf_load_time(uint32_t id, uint64_t start)
{
	uint64_t starts[MAX_BPF_FUNCTIONS] = { 0 };
	struct bpf_prog_info info = {
		.nr_jited_ksyms = ARRAY_SIZE(starts),
		.jited_ksyms = (uintptr_t)starts,
	};
	union bpf_attr attr;
	int fd, failed;

	memset(&attr, 0, sizeof(attr));
	attr.prog_id = id;
	fd = syscall(SYS_bpf, BPF_PROG_GET_FD_BY_ID, &attr, sizeof(attr));
	if (fd < 0)
		return 0;
	attr.info.bpf_fd = fd;
	attr.info.info_len = sizeof(info);
	attr.info.info = (uintptr_t)&info;
	failed = syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &attr, sizeof(attr));
	close(fd);
	for (size_t i = 0; !failed && i < MIN(info.nr_jited_ksyms, ARRAY_SIZE(starts)); i++)
		if (starts[i] == start)
			return info.load_time - MIN(kernel_suspended_ns(), info.load_time - 1);
	return 0;
}

/* Leaves the symbol as it is if no program is found. */
static void date_bpf_program(struct kernel_symbol *symbol)
{
	uint64_t loaded = symbol->bpf_id ? bpf_load_time(symbol->bpf_id, symbol->start) : 0;
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	while (!loaded && !syscall(SYS_bpf, BPF_PROG_GET_NEXT_ID, &attr, sizeof(attr))) {
		attr.start_id = attr.next_id;
		symbol->bpf_id = attr.next_id;
		loaded = bpf_load_time(symbol->bpf_id, symbol->start);
	}
	if (loaded)
		symbol->from = loaded;
}

static bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

static bool is_bpf_program(const char *name)
{
	return starts_with(name, "bpf_prog_") &&
	       strspn(name + strlen("bpf_prog_"), "0123456789abcdef") == BPF_TAG_DIGITS;
}

/* Code that BPF makes, other than programs. */
static bool is_bpf_glue(const char *name)
{
	const char *number = name + strlen("bpf_trampoline_");

	return !strcmp(name, "bpf_dispatcher_xdp") ||
	       (starts_with(name, "bpf_trampoline_") && *number >= '0' && *number <= '9');
}

static void classify(struct kernel_symbol *symbol)
{
	static const char *const dispatchers[] = {
		"__handle_irq_event_percpu",
		"handle_percpu_devid_irq",
		"__hrtimer_run_queues",
		"handle_softirqs",
		"__do_softirq",
		"irq_work_single",
		"__flush_smp_call_function_queue",
	};
	const char *name = symbol->name;

	for (size_t i = 0; i < ARRAY_SIZE(dispatchers); i++)
		symbol->calls_handler |= starts_with(name, dispatchers[i]);
	symbol->is_probe = !strcmp(symbol->module, "kprof") || starts_with(name, "__traceiter_") ||
			   starts_with(name, "stack_trace_save") ||
			   !strcmp(name, "arch_stack_walk");
	symbol->is_entry = starts_with(name, "asm_sysvec_") || starts_with(name, "asm_exc_") ||
			   !strcmp(name, "asm_common_interrupt") || !strcmp(name, "el1h_64_irq") ||
			   !strcmp(name, "el1h_64_sync");
}

static const char *keep(struct kernel_names *names, const char *text)
{
	return intern_get(&names->strings, intern(&names->strings, text));
}

static void refresh(struct kernel_names *names, struct kernel_symbol *symbol, uint64_t addr)
{
	struct kprof_symbol answer = { .addr = addr };
	struct kernel_symbol fresh = { .until = host_now_ns() };
	bool program, generated;

	if (!ask(names, &answer)) {
		*symbol = fresh;
		return;
	}
	program = is_bpf_program(answer.name);
	generated = program || is_bpf_glue(answer.name) ||
		    starts_with(answer.module, "__builtin__");
	fresh.name = keep(names, answer.name);
	fresh.module = keep(names, *answer.module ? answer.module : generated ? "bpf" : "kernel");
	fresh.start = answer.start;
	classify(&fresh);
	/* Generated code has no load time, so its name holds only from when we first saw it. */
	fresh.from = generated ? host_now_ns() : answer.loaded;
	if (fresh.name == symbol->name && fresh.module == symbol->module &&
	    fresh.start == symbol->start) {
		fresh.cookie = symbol->cookie;
		fresh.bpf_id = symbol->bpf_id;
		if (generated)
			fresh.from = symbol->from;
	}
	if (program)
		date_bpf_program(&fresh);
	if (!generated && !*answer.module)
		fresh.until = UINT64_MAX;
	*symbol = fresh;
}

struct kernel_symbol *kernel_names_peek(const struct kernel_names *names, uint64_t addr,
					uint64_t time, bool *stale)
{
	struct kernel_symbol *symbol = map_get_ptr(&names->cache, addr);

	if (!symbol || time > symbol->until)
		*stale = true;
	return symbol && symbol->name && time >= symbol->from ? symbol : NULL;
}

struct kernel_symbol *kernel_names_find(struct kernel_names *names, uint64_t addr, uint64_t time)
{
	struct map_entry *entry = map_at(&names->cache, addr);
	struct kernel_symbol *symbol = entry->ptr ?: xcalloc(1, sizeof(*symbol));

	entry->ptr = symbol;
	if (!symbol->until || time > symbol->until)
		refresh(names, symbol, addr);
	return symbol->name && time >= symbol->from ? symbol : NULL;
}

void kernel_names_trim(struct kernel_names *names)
{
	if (names->cache.count < MAX_CACHED)
		return;
	map_free_all(&names->cache);
	intern_free(&names->strings);
}
