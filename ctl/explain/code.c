// SPDX-License-Identifier: GPL-2.0-only
#include <fnmatch.h>

#include "explain/code.h"
#include "util/text.h"

/* clang-format off */
static const char *const kernel_plumbing[] = {
	"schedule", "__schedule*", "schedule_timeout*", "schedule_hrtimeout*", "schedule_preempt*",
	"io_schedule*", "preempt_schedule*", "*cond_resched*", "context_switch", "__switch_to*",
	"finish_task_switch*", "entry_SYS*", "entry_INT80*", "do_syscall_*", "*do_fast_syscall_32",
	"do_int80_*", "x64_sys_call", "ia32_sys_call", "syscall_exit_*", "exit_to_user_mode*",
	"irqentry_exit*", "asm_*", "el0_*", "el0t_*", "do_el0_svc*", "invoke_syscall*",
	"ret_from_fork*", "kthread", NULL,
};

/* Without libc's debug file, its start-up code has no names. */
static const char *const user_plumbing[] = {
	"_start", "__libc_start_*", "start_thread", "thread_start", "clone", "clone3", "__clone",
	"__clone3", "runtime.goexit*", "\\[libc.so.*", NULL,
};

static const char *const library_files[] = {
	"libc.so*", "libc-*", "libpthread*", "ld-linux*", "ld-musl*", "libm.so*", "libstdc++*",
	"libc++*", "libgcc_s*", NULL,
};

/* What is linked or inlined into the program's own file. */
static const char *const library_functions[] = {
	"__*", "_IO_*", "pthread_*", "*@plt", "std::*", "core::*", "runtime.*", "runtime/*",
	"syscall.*", "*nanosleep", "usleep", "sleep", "sem_wait*", "sem_timedwait", "futex_wait",
	"poll", "ppoll", "select", "pselect", "epoll_wait", "epoll_pwait", "read", "write", "recv",
	"send", "fsync", "fdatasync", "flock", NULL,
};

/* The parts of a runtime's library that a program waits in. */
static const char *const runtime_functions[PROFILE_NR_RUNTIMES][9] = {
	[KPROF_RUNTIME_JAVA] = { "java.*", "jdk.*", "sun.*" },
	[KPROF_RUNTIME_GO] = { "runtime.*", "runtime/*", "internal/*", "syscall.*", "sync.*", "os.*", "os/*",
			       "_cgo*" },
};

static const char *const python_files[] = {
	"<frozen *", "*/python3.*/threading.py", "*/python3.*/queue.py", "*/python3.*/selectors.py",
	"*/python3.*/socket.py", "*/python3.*/ssl.py", "*/python3.*/subprocess.py", NULL,
};
/* clang-format on */

static bool matches(const char *name, const char *const *patterns)
{
	for (; *patterns; patterns++) {
		/* Most names differ in their first letter, and there may be a million. */
		if (**patterns != *name && **patterns != '*' && **patterns != '\\')
			continue;
		if (!fnmatch(*patterns, name, 0))
			return true;
	}
	return false;
}

bool frame_is_plumbing(const struct profile_frame *frame)
{
	if (frame->kind == PROFILE_FRAME_KERNEL)
		return matches(frame->name, kernel_plumbing);
	if (frame->kind != PROFILE_FRAME_USER || profile_runtime_is_hosted(frame->runtime))
		return false;
	return frame->interpreter || matches(frame->name, user_plumbing);
}

static bool is_library(const struct profile *p, const struct profile_location *location)
{
	const struct profile_object *object;

	if (location->object == PROFILE_NONE)
		return false;
	object = &p->objects[location->object];
	return object->kind == KPROF_OBJECT_VDSO || matches(basename(object->path), library_files);
}

/* Whether a location's inlined function, or its outermost, is the program's own. */
static bool is_own(struct code_tree *tree, const struct profile_location *location, uint32_t line)
{
	const char *name = tree->p->lines[line].function;
	bool own;

	if (tree->own_lines[line])
		return tree->own_lines[line] > 0;
	if (location->runtime == KPROF_RUNTIME_PYTHON)
		own = !matches(tree->p->lines[line].file, python_files);
	else if (location->runtime) /* a JVM's stubs are in no class, and so have no dot */
		own = strchr(name, '.') && !matches(name, runtime_functions[location->runtime]);
	else
		own = location->kind == PROFILE_FRAME_USER && !location->host &&
		      !is_library(tree->p, location) && !matches(name, user_plumbing) &&
		      !matches(name, library_functions);
	tree->own_lines[line] = own ? 1 : -1;
	return own;
}

static uint32_t extend(struct code_tree *tree, uint32_t node,
		       const struct profile_location *location)
{
	for (uint32_t i = location->nr_lines; i--;) {
		bool inlined = i + 1 < location->nr_lines;
		struct code_node child = {
			.function = tree->p->lines[location->lines + i].function,
			.parent = node,
			.inlined = inlined,
			.depth = tree->nodes.v[node].depth + 1,
			.calls = tree->nodes.v[node].calls + !inlined,
		};

		if (is_own(tree, location, location->lines + i))
			node = table_add_keyed(&tree->nodes, child,
					       offsetof(struct code_node, depth));
	}
	return node;
}

uint32_t code_node_of(struct code_tree *tree, uint32_t stack)
{
	const struct profile *p = tree->p;
	uint32_t node;

	if (!tree->of_stack) {
		tree->of_stack = xcalloc(p->nr_stacks, sizeof(*tree->of_stack));
		tree->own_lines = xcalloc(p->nr_lines, sizeof(*tree->own_lines));
		tree->of_stack[0] = 1 + table_add_keyed(&tree->nodes, (struct code_node){ 0 },
							offsetof(struct code_node, depth));
	}
	for (; !tree->of_stack[stack]; stack = p->stacks[stack].caller)
		array_add(&tree->callers, stack);
	node = tree->of_stack[stack] - 1;
	while (tree->callers.n) {
		stack = tree->callers.v[--tree->callers.n];
		node = extend(tree, node, &p->locations[p->stacks[stack].location]);
		tree->of_stack[stack] = node + 1;
	}
	return node;
}

void code_tree_free(struct code_tree *tree)
{
	table_free(&tree->nodes);
	array_free(&tree->callers);
	free(tree->of_stack);
	free(tree->own_lines);
}

/* How well a function tells a reader where the code is. */
enum relevance {
	OWN_NAMED,
	OWN,
	RUNTIME_LIBRARY,
	LIBRARY,
	ANY
};

static bool is_relevant(struct code_tree *tree, const struct profile_location *location,
			uint32_t line, enum relevance level)
{
	struct profile_frame frame = { tree->p->lines[line].function, location->kind,
				       location->runtime, location->interpreter };

	if (level <= OWN)
		return is_own(tree, location, line) && (level == OWN || *frame.name != '[');
	if (level == RUNTIME_LIBRARY)
		return profile_runtime_is_hosted(location->runtime);
	return location->kind != PROFILE_FRAME_GAP && !frame_is_plumbing(&frame) &&
	       (level == ANY || location->kind == PROFILE_FRAME_USER);
}

/* Finds the innermost functions of the best relevance that the stack has. Returns how many. */
static unsigned int find_functions(struct code_tree *tree, uint32_t leaf, const char **names,
				   unsigned int max)
{
	const struct profile *p = tree->p;
	unsigned int count = 0;

	code_node_of(tree, 0);
	for (enum relevance level = OWN_NAMED; level <= ANY && !count; level++) {
		for (uint32_t stack = leaf; stack && count < max; stack = p->stacks[stack].caller) {
			const struct profile_location *l = &p->locations[p->stacks[stack].location];

			for (uint32_t i = l->lines; i < l->lines + l->nr_lines && count < max; i++)
				if (is_relevant(tree, l, i, level) &&
				    (!count || names[count - 1] != p->lines[i].function))
					names[count++] = p->lines[i].function;
		}
	}
	return count;
}

char *code_text(struct code_tree *tree, uint32_t stack, unsigned int max_calls)
{
	const char **names = xcalloc(max_calls, sizeof(*names));
	unsigned int count = find_functions(tree, stack, names, max_calls);
	char *text = xstrdup(count ? names[0] : "");

	for (unsigned int i = 1; i < count; i++)
		text_append(&text, " < %s", names[i]);
	free(names);
	return text;
}

const char *code_function(struct code_tree *tree, uint32_t stack)
{
	const char *name = "";

	find_functions(tree, stack, &name, 1);
	return name;
}

bool code_in_kernel(const struct profile *p, uint32_t stack, const char *text)
{
	for (; stack; stack = p->stacks[stack].caller) {
		const struct profile_location *location = &p->locations[p->stacks[stack].location];

		if (location->kind != PROFILE_FRAME_KERNEL)
			break;
		if (strstr(p->lines[location->lines + location->nr_lines - 1].function, text))
			return true;
	}
	return false;
}
