// SPDX-License-Identifier: GPL-2.0-only
/* The rings' pages: on their CPU's node, charged to the caller, capped. Process context. */
#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "arch.h"
#include "capture.h"
#include "compat.h"

#define TAIL_PAGE 0
#define HEAD_PAGE 1
#define DATA_PAGE 2

/* An impossible size must fail, not wake the OOM killer. */
#define BUFFER_GFP (GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

static unsigned int max_memory_mb = 1024;
module_param(max_memory_mb, uint, 0644);
MODULE_PARM_DESC(max_memory_mb,
		 "The most MiB in the rings of all captures; never over half of RAM");

static atomic_long_t pages_in_use;

/* 4 MiB holds 20 s of a busy CPU. Large machines get less, for 256 MiB in all. */
u32 kprof_buffer_default_size(void)
{
	return clamp_t(u32, rounddown_pow_of_two(SZ_256M / num_present_cpus()), SZ_256K, SZ_4M);
}

static bool fits(unsigned long pages)
{
	unsigned long limit = (unsigned long)READ_ONCE(max_memory_mb) * (SZ_1M / PAGE_SIZE);

	return atomic_long_read(&pages_in_use) + pages <= min(limit, totalram_pages() / 2);
}

/* Returns -E2BIG if a ring of this size on each CPU would pass max_memory_mb. */
int kprof_buffer_check(u32 ring_size)
{
	return fits((unsigned long)(ring_size >> PAGE_SHIFT) * num_present_cpus()) ? 0 : -E2BIG;
}

/* Under kprof_control_mutex. Returns -E2BIG likewise. */
int kprof_buffer_alloc(struct kprof_cpu *cpu)
{
	struct kprof_buffer *buffer = &cpu->buffer;
	unsigned long size = cpu->cap->set.ring_size;
	unsigned long i, nr = size >> PAGE_SHIFT;
	int node = cpu_to_node(cpu->id);
	void *cache = NULL;

	if (!fits(nr))
		return -E2BIG;
	atomic_long_add(nr, &pages_in_use);
	buffer->nr_data = nr;

	buffer->pages = kvmalloc_node((DATA_PAGE + 2 * nr) * sizeof(*buffer->pages), BUFFER_GFP,
				      node);
	if (!buffer->pages)
		goto err;
	for (i = 0; i < DATA_PAGE + nr; i++) {
		buffer->pages[i] = alloc_pages_node(node, BUFFER_GFP, 0);
		if (!buffer->pages[i] || fatal_signal_pending(current))
			goto err;
		if (i >= DATA_PAGE)
			buffer->pages[i + nr] = buffer->pages[i];
		cond_resched();
	}

	buffer->base = vmap(buffer->pages, DATA_PAGE + 2 * nr, VM_MAP, PAGE_KERNEL);
	if (!buffer->base)
		goto err;

	if (kprof_arch_stack_cache_size) {
		cache = kvmalloc_node(kprof_arch_stack_cache_size, BUFFER_GFP, node);
		if (!cache)
			goto err;
	}
	/* Pairs with the dependent loads of a CPU that is already tracing. */
	smp_store_release(&cpu->stack_cache, cache);

	kprof_ring_init(&cpu->ring, buffer->base + DATA_PAGE * PAGE_SIZE, size,
			buffer->base + HEAD_PAGE * PAGE_SIZE, buffer->base + TAIL_PAGE * PAGE_SIZE);
	return 0;

err:
	kprof_buffer_free(cpu);
	return -ENOMEM;
}

void kprof_buffer_free(struct kprof_cpu *cpu)
{
	struct kprof_buffer *buffer = &cpu->buffer;
	unsigned long i;

	kvfree(cpu->stack_cache);
	if (buffer->base)
		vunmap(buffer->base);
	for (i = 0; buffer->pages && i < DATA_PAGE + buffer->nr_data && buffer->pages[i]; i++)
		put_page(buffer->pages[i]);
	kvfree(buffer->pages);
	atomic_long_sub(buffer->nr_data, &pages_in_use);
	memset(buffer, 0, sizeof(*buffer));
}

int kprof_buffer_mmap(struct kprof_capture *cap, struct vm_area_struct *vma)
{
	u64 offset = (u64)vma->vm_pgoff << PAGE_SHIFT;
	unsigned long first, nr, forbidden = VM_EXEC | VM_MAYEXEC;
	unsigned int id = offset >> 32;
	struct kprof_cpu *cpu;

	if (id >= nr_cpu_ids || !cpu_possible(id))
		return -ENXIO;
	cpu = per_cpu_ptr(cap->cpus, id);
	/* Pairs with the release in kprof_ring_init(). */
	if (!smp_load_acquire(&cpu->ring.size))
		return -ENXIO;

	if (offset == KPROF_MMAP_RING(id)) {
		first = HEAD_PAGE;
		nr = 1 + 2 * cpu->buffer.nr_data;
		forbidden |= VM_WRITE | VM_MAYWRITE;
	} else if (offset == KPROF_MMAP_TAIL(id)) {
		first = TAIL_PAGE;
		nr = 1;
	} else {
		return -EINVAL;
	}

	if (vma_pages(vma) != nr || !(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	if (vma->vm_flags & forbidden & (VM_WRITE | VM_EXEC))
		return -EPERM;

	vm_flags_mod(vma, VM_DONTEXPAND | VM_DONTDUMP | VM_DONTCOPY, forbidden);
	return kprof_map_charged_pages(vma, cpu->buffer.pages + first, nr);
}
