// SPDX-License-Identifier: GPL-2.0-only
/*
 * What is mapped at an address of the current task, without a lock. Any context
 * with interrupts off, which keeps page tables from being freed, as in fast GUP.
 */
#include <linux/mm.h>
#include <linux/pgtable.h>
#include <linux/sched.h>

#include "arch.h"
#include "page.h"

/* Returns the size of the page, or 0 if there is none. */
static unsigned long lookup(struct mm_struct *mm, unsigned long addr, unsigned long *pfn)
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
		return 0;
	if (pmd_leaf(pmd)) {
		*pfn = pmd_pfn(pmd) + ((addr & ~PMD_MASK) >> PAGE_SHIFT);
		return pmd_leaf_size(pmd);
	}
	if (pmd_bad(pmd))
		return 0;

	pte = READ_ONCE(*pte_offset_kernel(&pmd, addr));
	if (!pte_present(pte))
		return 0;
	*pfn = pte_pfn(pte);
	return pte_leaf_size(pte);
}

/* For a user address. No reference is taken, so the page can only be looked at. */
struct page *kprof_page_at(unsigned long addr)
{
	unsigned long pfn;

	if (!lookup(current->mm, addr, &pfn) || !pfn_valid(pfn))
		return NULL;
	return pfn_to_page(pfn);
}

unsigned long kprof_page_size_at(unsigned long addr)
{
	struct mm_struct *mm = current->mm;
	unsigned long pfn;

	if (addr >= TASK_SIZE_MAX)
		mm = kprof_arch_shared_page_tables ? current->active_mm : NULL;
	return mm ? lookup(mm, addr, &pfn) : 0;
}
