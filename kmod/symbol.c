// SPDX-License-Identifier: GPL-2.0-only
/*
 * Names of kernel addresses. A profile has a few hundred, and /proc/kallsyms over
 * 100,000 lines. Modules reuse addresses, so each comes with the time it was loaded.
 * Process context.
 */
#include <linux/kallsyms.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "capture.h"
#include "symbol.h"

struct load {
	struct list_head node;
	u64 time;
	char name[MODULE_NAME_LEN];
};

static DEFINE_MUTEX(loads_mutex);
static LIST_HEAD(loads);
/* Every module that is not on the list came before this. */
static u64 unlisted_time;

static struct load *find_load(const char *name)
{
	struct load *load;

	list_for_each_entry(load, &loads, node) {
		if (!strcmp(load->name, name))
			return load;
	}
	return NULL;
}

static int on_module(struct notifier_block *block, unsigned long state, void *data)
{
	const struct module *module = data;
	struct load *load;

	if (state != MODULE_STATE_COMING)
		return NOTIFY_DONE;

	mutex_lock(&loads_mutex);
	load = find_load(module->name);
	if (!load) {
		load = kmalloc(sizeof(*load), KPROF_GFP_SLEEP);
		if (load) {
			strscpy(load->name, module->name, sizeof(load->name));
			list_add(&load->node, &loads);
		}
	}
	*(load ? &load->time : &unlisted_time) = kprof_now();
	mutex_unlock(&loads_mutex);
	return NOTIFY_OK;
}

static struct notifier_block notifier = { .notifier_call = on_module };

/* Fills in a zeroed symbol from its addr. */
int kprof_symbol_lookup(struct kprof_symbol *symbol)
{
	char *text = kmalloc(KSYM_SYMBOL_LEN, KPROF_GFP_SLEEP);
	struct load *load;
	int err = -ENOENT;
	char *rest;
	u64 offset;

	if (!text)
		return -ENOMEM;

	/* "name+0x10/0x80 [module]", or a bare number. */
	sprint_symbol(text, symbol->addr);
	rest = strrchr(text, '+');
	BUILD_BUG_ON(sizeof(symbol->module) != 64);
	if (!rest || sscanf(rest, "+%llx/%llx [%63s", &offset, &symbol->size, symbol->module) < 2)
		goto out;
	*rest = '\0';
	*strchrnul(symbol->module, ']') = '\0';
	strscpy_pad(symbol->name, text, sizeof(symbol->name));
	symbol->start = symbol->addr - offset;

	if (symbol->module[0]) {
		mutex_lock(&loads_mutex);
		load = find_load(symbol->module);
		symbol->loaded = load ? load->time : unlisted_time;
		mutex_unlock(&loads_mutex);
	}
	err = 0;
out:
	kfree(text);
	return err;
}

int kprof_symbol_init(void)
{
	int err = register_module_notifier(&notifier);

	mutex_lock(&loads_mutex);
	unlisted_time = kprof_now();
	mutex_unlock(&loads_mutex);
	return err;
}

void kprof_symbol_exit(void)
{
	struct load *load, *next;

	unregister_module_notifier(&notifier);
	list_for_each_entry_safe(load, next, &loads, node)
		kfree(load);
}
