// SPDX-License-Identifier: GPL-2.0-only
/*
 * The kprobes that tell us of new code, since no tracepoint does. They are armed only
 * while there is a capture, and their handlers run in task context with preemption off.
 *
 * A kernel may have no kprobes, and an administrator can disarm them all without notice.
 * So one of them is on a function of ours, which the worker calls to see that they work.
 * While they do not, each trace checks its frames against the page tables: see view.c.
 */
#include <linux/kprobes.h>
#include <linux/sched/task_stack.h>
#include <asm/syscall.h>

#include "capture.h"
#include "watch.h"

/* Calls of mremap() on code that may be under way at once. */
#define MAX_REMAPS 256

unsigned int kprof_watch_epoch __read_mostly;

static DEFINE_MUTEX(watch_mutex);
static unsigned int users;
static bool registered, disarmed, canary_hit;

/* Under RCU. Returns mm's space in the next capture after *cursor that has one, or NULL. */
static __always_inline struct kprof_space *next_space(const struct mm_struct *mm,
						      struct kprof_capture **cursor)
{
	struct kprof_capture *cap = *cursor;

	list_for_each_entry_continue_rcu(cap, &kprof_running, running_node) {
		struct kprof_space *space = kprof_space_find(&cap->spaces, mm);

		if (space && READ_ONCE(space->tgid)) {
			*cursor = cap;
			return space;
		}
	}
	return NULL;
}

#define for_each_space_of(mm, cap, space)                                      \
	for ((cap) = list_entry(&kprof_running, typeof(*(cap)), running_node); \
	     ((space) = next_space(mm, &(cap)));)

/* perf_event_mmap(vma) is called under mmap_lock for each new or re-protected mapping. */
static int on_mmap(struct kprobe *probe, struct pt_regs *regs)
{
	struct vm_area_struct *vma = (void *)regs_get_kernel_argument(regs, 0);
	struct kprof_capture *cap;
	struct kprof_space *space;

	rcu_read_lock();
	for_each_space_of(vma->vm_mm, cap, space)
		kprof_vma_mapped(cap, space, vma);
	rcu_read_unlock();
	return 0;
}

static int on_exit_mmap(struct kprobe *probe, struct pt_regs *regs)
{
	struct mm_struct *mm = (void *)regs_get_kernel_argument(regs, 0);
	struct kprof_capture *cap;
	struct kprof_space *space;

	rcu_read_lock();
	for_each_space_of(mm, cap, space)
		kprof_vma_exit(cap, space, mm);
	rcu_read_unlock();
	return 0;
}

/* Under RCU, in mremap(). What a scan has yet to reach may be code too. */
static bool may_remap_code(struct kprof_space *space)
{
	struct kprof_range range;
	unsigned long args[6], addr;

	syscall_get_arguments(current, task_pt_regs(current), args);
	addr = untagged_addr(args[0]);
	/* Pairs with the release in scan_past(). */
	return addr >= smp_load_acquire(&space->cursor) ||
	       !kprof_mapset_find(READ_ONCE(space->set), addr, &range) ||
	       range.kind != KPROF_NOT_CODE;
}

/* mremap() moves and grows mappings without a word to perf. Returns 0 to see its return. */
static int before_mremap(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct kprof_capture *cap;
	struct kprof_space *space;
	bool code = false;

	rcu_read_lock();
	for_each_space_of(current->mm, cap, space)
		code |= may_remap_code(space);
	rcu_read_unlock();
	return !code;
}

static int after_mremap(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	unsigned long addr = regs_return_value(regs);
	struct kprof_capture *cap;
	struct kprof_space *space;

	if (IS_ERR_VALUE(addr))
		return 0;
	rcu_read_lock();
	for_each_space_of(current->mm, cap, space) {
		spin_lock(&space->lock);
		kprof_scanner_distrust(cap, space, addr);
		spin_unlock(&space->lock);
	}
	rcu_read_unlock();
	return 0;
}

static noinline void canary(void)
{
	WRITE_ONCE(canary_hit, READ_ONCE(canary_hit));
}

static int on_canary(struct kprobe *probe, struct pt_regs *regs)
{
	WRITE_ONCE(canary_hit, true);
	return 0;
}

#define KPROBE(handler, ...) \
	(&(struct kprobe){ .pre_handler = handler, .flags = KPROBE_FLAG_DISABLED, __VA_ARGS__ })

#define MREMAP_PROBE(name)                                                                  \
	(&(struct kretprobe){ .kp = { .symbol_name = name, .flags = KPROBE_FLAG_DISABLED }, \
			      .entry_handler = before_mremap,                               \
			      .handler = after_mremap,                                      \
			      .maxactive = MAX_REMAPS })

static struct kprobe *kprobes[] = {
	KPROBE(on_mmap, .symbol_name = "perf_event_mmap"),
	KPROBE(on_exit_mmap, .symbol_name = "exit_mmap"),
	KPROBE(on_canary, .addr = (kprobe_opcode_t *)canary),
};

static struct kretprobe *kretprobes[] = {
#ifdef CONFIG_ARM64
	MREMAP_PROBE("__arm64_sys_mremap"),
#else
	MREMAP_PROBE("__x64_sys_mremap"),
#endif
#ifdef CONFIG_IA32_EMULATION
	MREMAP_PROBE("__ia32_sys_mremap"),
#endif
};

#define NR_PROBES (ARRAY_SIZE(kprobes) + ARRAY_SIZE(kretprobes))

static struct kprobe *probe_at(unsigned int i)
{
	return i < ARRAY_SIZE(kprobes) ? kprobes[i] : &kretprobes[i - ARRAY_SIZE(kprobes)]->kp;
}

/* Under watch_mutex. */
static void check(void)
{
	static unsigned long last_missed;
	static unsigned int last_epoch;
	bool works = registered && users;
	unsigned long missed = 0;
	unsigned int i;

	for (i = 0; i < NR_PROBES; i++) {
		works = works && !kprobe_disabled(probe_at(i));
		missed += READ_ONCE(probe_at(i)->nmissed);
	}
	for (i = 0; i < ARRAY_SIZE(kretprobes); i++)
		missed += READ_ONCE(kretprobes[i]->nmissed);

	WRITE_ONCE(canary_hit, false);
	canary();
	if (works)
		WRITE_ONCE(disarmed, !READ_ONCE(canary_hit));
	if (!works || disarmed)
		WRITE_ONCE(kprof_watch_epoch, KPROF_UNWATCHED);
	else if (kprof_watch_epoch == KPROF_UNWATCHED || missed != last_missed)
		WRITE_ONCE(kprof_watch_epoch, ++last_epoch);
	last_missed = missed;
}

/* These two run in any context. */
bool kprof_watch_registered(void)
{
	return registered;
}

/* Whether all of the kernel's kprobes were, when a capture last looked. */
bool kprof_watch_disarmed(void)
{
	return READ_ONCE(disarmed);
}

/* These three may sleep. */
void kprof_watch_check(void)
{
	mutex_lock(&watch_mutex);
	check();
	mutex_unlock(&watch_mutex);
}

static void count_user(int delta)
{
	unsigned int i;
	bool was_used;

	mutex_lock(&watch_mutex);
	was_used = users;
	users += delta;
	for (i = 0; i < NR_PROBES && registered && was_used != !!users; i++) {
		if (users)
			enable_kprobe(probe_at(i));
		else
			disable_kprobe(probe_at(i));
	}
	check();
	mutex_unlock(&watch_mutex);
}

void kprof_watch_get(void)
{
	count_user(1);
}

void kprof_watch_put(void)
{
	count_user(-1);
}

/* Once, since looking up a symbol is slow. */
void kprof_watch_init(void)
{
	/* Link-time optimisation may inline a call, which the kprobe would then not see. */
	int err = IS_ENABLED(CONFIG_LTO) ? -EOPNOTSUPP :
					   register_kprobes(kprobes, ARRAY_SIZE(kprobes));

	if (!err) {
		err = register_kretprobes(kretprobes, ARRAY_SIZE(kretprobes));
		if (err)
			unregister_kprobes(kprobes, ARRAY_SIZE(kprobes));
	}
	registered = !err;
}

void kprof_watch_exit(void)
{
	if (!registered)
		return;
	unregister_kretprobes(kretprobes, ARRAY_SIZE(kretprobes));
	unregister_kprobes(kprobes, ARRAY_SIZE(kprobes));
}
