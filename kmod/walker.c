// SPDX-License-Identifier: GPL-2.0-only
/*
 * A reader's walkers: which one an address space gets, and its run for a trace.
 *
 * The choice is made when a file is mapped, and for all spaces when the walkers change, so
 * that a trace only has to look at its space. A stale choice is harmless: any walker is safe
 * on any memory, and what it keeps says which one it was.
 */
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "capture.h"
#include "page.h"
#include "steps.h"
#include "walker.h"

struct run {
	struct kprof_walk walk;
	struct mm_struct *mm;
	bool faulted;
};

static unsigned int nr_walkers(const struct kprof_walkers *walkers)
{
	/* Pairs with the release in kprof_walkers_add(). */
	return walkers ? smp_load_acquire(&walkers->nr) : 0;
}

/* Under the registry's mutex. Takes over the walker, unless it fails. */
int kprof_walkers_add(struct kprof_walkers *walkers, const struct kprof_walker *walker)
{
	if (!kprof_steps_valid(walker))
		return -EINVAL;
	if (walkers->nr == KPROF_MAX_WALKERS)
		return -ENOSPC;
	walkers->all[walkers->nr] = walker;
	/* Pairs with the acquire in nr_walkers(). */
	smp_store_release(&walkers->nr, walkers->nr + 1);
	return 0;
}

/* Once no capture uses them. */
void kprof_walkers_free(struct kprof_walkers *walkers)
{
	while (walkers->nr)
		kfree(walkers->all[--walkers->nr]);
}

/* Under the registry's mutex, or before the capture has a name. Also after one is added. */
void kprof_walkers_use(struct kprof_capture *cap, const struct kprof_walkers *walkers)
{
	struct kprof_space *space;
	unsigned int i;

	if (!nr_walkers(walkers))
		walkers = NULL;
	if (!walkers && !rcu_access_pointer(cap->walkers))
		return;
	rcu_assign_pointer(cap->walkers, walkers);
	/* Before they are freed, and before the next reader's rights are checked. */
	if (!walkers)
		synchronize_rcu();
	/* Pairs with the acquire in kprof_walkers_match(). */
	smp_store_release(&cap->walkers_epoch, cap->walkers_epoch + 1);

	for (i = 0; i < HASH_SIZE(cap->spaces.hash); i++) {
		if (hlist_empty(&cap->spaces.hash[i]))
			continue;
		rcu_read_lock();
		hlist_for_each_entry_rcu(space, &cap->spaces.hash[i], node)
			kprof_walkers_match(cap, space);
		rcu_read_unlock();
		cond_resched();
	}
}

/* Returns the index + 1 of the last walker that matches, or 0. */
static unsigned int match(const struct kprof_walkers *walkers, const struct kprof_file_entry *file)
{
	unsigned int i;

	for (i = nr_walkers(walkers); i; i--) {
		const struct kprof_walker *walker = walkers->all[i - 1];
		const char *wanted = walker->file, *name = file->name;

		for (; *wanted && *wanted == *name; wanted++)
			name++;
		if (!*wanted && (!*name || *name == '.') &&
		    (!walker->ino || walker->ino == file->ino))
			break;
	}
	return i;
}

/* Under RCU and space->lock, for each file that is mapped as code. */
void kprof_walkers_see_file(struct kprof_capture *cap, struct kprof_space *space,
			    const struct kprof_file_entry *file)
{
	unsigned int found = match(rcu_dereference(cap->walkers), file);

	if (found > space->walker)
		WRITE_ONCE(space->walker, found);
}

struct search {
	const struct kprof_walkers *walkers;
	unsigned int found;
};

static bool match_range(const struct kprof_range *range, void *data)
{
	struct search *search = data;

	if (range->file)
		search->found = max(search->found, match(search->walkers, range->file));
	return false;
}

/* Process context, under RCU. Chooses again if the walkers have changed. The sweep retries. */
void kprof_walkers_match(struct kprof_capture *cap, struct kprof_space *space)
{
	/* Pairs with the release in kprof_walkers_use(). */
	unsigned int epoch = smp_load_acquire(&cap->walkers_epoch);
	struct search search = { .walkers = rcu_dereference(cap->walkers) };
	const struct kprof_mapset *set = READ_ONCE(space->set);
	bool unsure;

	if (READ_ONCE(space->walkers_epoch) == epoch)
		return;
	unsure = search.walkers && kprof_mapset_any(set, 0, ULONG_MAX, match_range, &search);

	spin_lock(&space->lock);
	if (!unsure && set == space->set)
		WRITE_ONCE(space->walkers_epoch, epoch);
	else
		search.found = max(search.found, space->walker);
	WRITE_ONCE(space->walker, search.found);
	spin_unlock(&space->lock);
}

static bool read_words(struct run *run, u64 *to, u64 addr, size_t nr)
{
	const u64 __user *from = u64_to_user_ptr(addr);
	size_t i;

	if (!user_access_begin(from, nr * sizeof(u64)))
		return false;
	for (i = 0; i < nr; i++)
		unsafe_get_user(to[i], from + i, fault);
	user_access_end();
	return true;
fault:
	user_access_end();
	run->walk.steps += KPROF_FAULT_STEPS;
	run->faulted = true;
	return false;
}

/* Under NUMA balancing one fault is followed by many, and the page tables are then cheaper. */
bool kprof_walk_read(struct kprof_walk *walk, u64 *to, u64 addr, size_t nr_words)
{
	struct run *run = container_of(walk, struct run, walk);
	bool faulted = run->faulted;

	if (addr < PAGE_SIZE)
		return false;
	if (likely(!faulted) && read_words(run, to, addr, nr_words))
		return true;
	return !kprof_page_read(run->mm, to, addr, nr_words * sizeof(u64)) ||
	       (faulted && read_words(run, to, addr, nr_words));
}

static bool is_futex_wait(const struct kprof_draft *draft)
{
	return draft->trace.rec.type == KPROF_RECORD_WAIT &&
	       (draft->wait.lock_kind == KPROF_LOCK_FUTEX ||
		draft->wait.lock_kind == KPROF_LOCK_MUTEX);
}

/*
 * After kprof_ustack_write(), in its context, if kprof_walker_wanted(). Appends up to room bytes
 * of extras, and returns their end. If the wait was for a runtime's lock, that goes into the
 * draft with its owner.
 */
u64 *kprof_walker_write(struct kprof_draft *draft, struct kprof_ustack *stack,
			struct kprof_trace *trace, u64 *out, size_t room)
{
	struct kprof_capture *cap = stack->view.cap;
	const struct kprof_walkers *walkers = rcu_dereference_sched(cap->walkers);
	unsigned int index = READ_ONCE(stack->view.space->walker) - 1;
	struct run run = { .mm = stack->view.mm };

	if (index >= nr_walkers(walkers) || stack->frame.compat)
		return out;
	run.walk.regs[KPROF_INPUT_TLS] = stack->frame.tls;
	run.walk.regs[KPROF_INPUT_FUTEX] = is_futex_wait(draft) ? draft->wait.lock : 0;
	run.walk.out = out;
	run.walk.end = out + room / sizeof(u64);

	pagefault_disable();
	kprof_steps_run(walkers->all[index], &run.walk);
	pagefault_enable();

	if (run.walk.out != out && !READ_ONCE(cap->walked))
		WRITE_ONCE(cap->walked, true);
	if (run.walk.is_lock && is_futex_wait(draft))
		kprof_locks_note_runtime(draft, stack->task, run.walk.owner);
	trace->extras_size += (void *)run.walk.out - (void *)out;
	return run.walk.out;
}
