// SPDX-License-Identifier: GPL-2.0-only
/*
 * What is mapped at an address of the mm that is loaded, without a lock. Any context
 * with interrupts off, which keeps page tables from being freed, as in fast GUP.
 */
#include <linux/mm.h>
#include <linux/pgtable.h>
#include <linux/sched.h>
#include <linux/uaccess.h>

#include "arch.h"
#include "compat.h"
#include "page.h"

/* Returns the size of the page; 0 if there is none; -EBUSY if it is in swap, or migrating. */
static long lookup(struct mm_struct *mm, unsigned long addr, unsigned long *pfn)
{
	pgd_t *pgdp = pgd_offset(mm, addr), pgd = READ_ONCE(*pgdp);
	p4d_t *p4dp, p4d;
	pud_t *pudp, pud;
	pmd_t pmd;
	pte_t pte;

	if (pgd_none(pgd))
		return 0;

	p4dp = p4d_offset_lockless(pgdp, pgd, addr);
	p4d = READ_ONCE(*p4dp);
	if (!p4d_present(p4d))
		return 0;

	pudp = pud_offset_lockless(p4dp, p4d, addr);
	pud = READ_ONCE(*pudp);
	if (!pud_present(pud))
		return 0;
	if (pud_leaf(pud)) {
		*pfn = pud_pfn(pud) + ((addr & ~PUD_MASK) >> PAGE_SHIFT);
		return pud_leaf_size(pud);
	}

	pmd = READ_ONCE(*pmd_offset_lockless(pudp, pud, addr));
	if (!pmd_present(pmd))
		return pmd_none(pmd) ? 0 : -EBUSY;
	if (pmd_leaf(pmd)) {
		*pfn = pmd_pfn(pmd) + ((addr & ~PMD_MASK) >> PAGE_SHIFT);
		return pmd_leaf_size(pmd);
	}
	if (pmd_bad(pmd))
		return 0;

	pte = READ_ONCE(*pte_offset_kernel(&pmd, addr));
	if (!pte_present(pte))
		return pte_none(pte) ? 0 : -EBUSY;
	*pfn = pte_pfn(pte);
	return pte_leaf_size(pte);
}

/* For a user address. No reference is taken, so the page can only be looked at. */
struct page *kprof_page_at(struct mm_struct *mm, unsigned long addr)
{
	unsigned long pfn;

	return lookup(mm, addr, &pfn) > 0 && pfn_valid(pfn) ? pfn_to_page(pfn) : NULL;
}

/*
 * Reads within one user page that faulted, through the kernel's own mapping of it: NUMA
 * balancing makes pages fault that are in memory. Returns -EBUSY if the page is in swap or
 * migrating, and -EFAULT if there is none.
 */
int kprof_page_read(struct mm_struct *mm, void *to, unsigned long addr, size_t len)
{
	long size = 0;
	unsigned long pfn;
	struct page *page;

	if (addr < TASK_SIZE_MAX)
		size = lookup(mm, addr, &pfn);
	if (size <= 0)
		return size ?: -EFAULT;

	/* Only anonymous and shared memory: a device's must not be touched. */
	page = pfn_valid(pfn) ? pfn_to_page(pfn) : NULL;
	if (!page || !kprof_page_swapbacked(page))
		return -EFAULT;
	if (!copy_from_kernel_nofault(to, page_address(page) + offset_in_page(addr), len)) {
		/* Orders the copy before the second look: the page may have been given away. */
		smp_rmb();
		if (kprof_page_at(mm, addr) == page)
			return 0;
	}
	memset(to, 0, len);
	return -EBUSY;
}

/* The same across pages. */
int kprof_page_copy(struct mm_struct *mm, void *to, unsigned long addr, size_t len)
{
	size_t done, piece;
	int err = 0;

	for (done = 0; done < len && !err; done += piece) {
		piece = min(len - done, PAGE_SIZE - offset_in_page(addr + done));
		err = kprof_page_read(mm, to + done, addr + done, piece);
	}
	return err;
}

unsigned long kprof_page_size_at(unsigned long addr)
{
	struct mm_struct *mm = current->mm;
	unsigned long pfn;

	if (addr >= TASK_SIZE_MAX)
		mm = kprof_arch_shared_page_tables ? current->active_mm : NULL;
	return mm ? max(lookup(mm, addr, &pfn), 0L) : 0;
}
