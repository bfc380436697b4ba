// SPDX-License-Identifier: GPL-2.0-only
/* /dev/kprof. Its manual is kprof.h. */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/slab.h>

#include "access.h"
#include "device.h"
#include "registry.h"
#include "stats.h"
#include "symbol.h"

/* The file's capture, which is the default one if it had none; or an error pointer. */
static struct kprof_capture *bound(struct file *file)
{
	struct kprof_reader *reader = file->private_data;
	/* Pairs with the release in the registry's bind(). */
	struct kprof_capture *cap = smp_load_acquire(&reader->cap);
	int err;

	if (cap)
		return cap;
	err = kprof_registry_attach(reader, KPROF_DEFAULT_NAME, 0);
	return err && err != -EISCONN ? ERR_PTR(err) : reader->cap;
}

static int device_open(struct inode *inode, struct file *file)
{
	struct kprof_reader *reader;
	int err = kprof_access_device();

	if (err)
		return err;
	reader = kzalloc(sizeof(*reader), GFP_KERNEL_ACCOUNT);
	if (!reader)
		return -ENOMEM;
	reader->sees_kernel = kprof_access_kernel_addresses();
	reader->may_trace = kprof_access_memory();
	file->private_data = reader;
	return stream_open(inode, file);
}

static int device_release(struct inode *inode, struct file *file)
{
	struct kprof_reader *reader = file->private_data;
	struct kprof_capture *cap = reader->cap;

	if (cap) {
		/* Before the detach, or another reader could slip in. */
		if (cap->set.flags & KPROF_CAPTURE_PRIVATE ||
		    (kprof_stream_over(cap) && !kprof_stream_in_rings(cap)))
			kprof_capture_discard(cap);
		kprof_registry_detach(reader);
		kprof_capture_put(cap);
	}
	kprof_walkers_free(&reader->walkers);
	kfree(reader);
	return 0;
}

static ssize_t device_read(struct file *file, char __user *buf, size_t size, loff_t *pos)
{
	struct kprof_reader *reader = file->private_data;
	struct kprof_capture *cap = bound(file);
	ssize_t ret;

	if (IS_ERR(cap))
		return PTR_ERR(cap);
	if (unlikely(READ_ONCE(cap->reader_pid) != current->tgid))
		WRITE_ONCE(cap->reader_pid, current->tgid);

	for (;;) {
		if (mutex_lock_interruptible(&cap->stream.mutex))
			return -ERESTARTSYS;
		ret = kprof_stream_read(reader, buf, size);
		mutex_unlock(&cap->stream.mutex);

		if (ret != -EAGAIN || file->f_flags & O_NONBLOCK)
			return ret;
		if (wait_event_interruptible(cap->wait, kprof_stream_readable(reader)))
			return -ERESTARTSYS;
	}
}

static __poll_t device_poll(struct file *file, poll_table *table)
{
	struct kprof_capture *cap = bound(file);

	if (IS_ERR(cap))
		return EPOLLERR;
	poll_wait(file, &cap->wait, table);
	if (kprof_stream_over(cap))
		return EPOLLIN | EPOLLRDNORM | EPOLLHUP;
	if (kprof_stream_readable(file->private_data) || kprof_stream_in_rings(cap))
		return EPOLLIN | EPOLLRDNORM;
	return 0;
}

static int device_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct kprof_capture *cap = bound(file);

	return IS_ERR(cap) ? PTR_ERR(cap) : kprof_buffer_mmap(cap, vma);
}

static long ioctl_attach(struct kprof_reader *reader, void __user *arg)
{
	struct kprof_attach attach;

	if (copy_from_user(&attach, arg, sizeof(attach)))
		return -EFAULT;
	if (attach.reserved || !memchr(attach.name, '\0', sizeof(attach.name)))
		return -EINVAL;
	return kprof_registry_attach(reader, attach.name, attach.flags);
}

static long ioctl_symbol(struct kprof_reader *reader, struct kprof_symbol __user *arg)
{
	struct kprof_symbol symbol = {};
	int err;

	if (!reader->sees_kernel)
		return -EPERM;
	if (get_user(symbol.addr, &arg->addr))
		return -EFAULT;
	err = kprof_symbol_lookup(&symbol);
	return err ?: copy_to_user(arg, &symbol, sizeof(symbol)) ? -EFAULT : 0;
}

static long ioctl_add_walker(struct kprof_reader *reader, void __user *arg)
{
	struct kprof_walker *walker;
	int err;

	if (!reader->may_trace || !kprof_access_memory())
		return -EPERM;
	walker = memdup_user(arg, sizeof(*walker));
	if (IS_ERR(walker))
		return PTR_ERR(walker);
	err = kprof_registry_add_walker(reader, walker);
	if (err)
		kfree(walker);
	return err;
}

static long ioctl_header(struct kprof_capture *cap, void __user *arg)
{
	struct kprof_header header;

	kprof_stats_header(cap, &header);
	return copy_to_user(arg, &header, sizeof(header)) ? -EFAULT : 0;
}

static long ioctl_checkpoint(struct kprof_capture *cap)
{
	if (mutex_lock_interruptible(&cap->stream.mutex))
		return -ERESTARTSYS;
	kprof_checkpoint_begin(cap);
	mutex_unlock(&cap->stream.mutex);
	return 0;
}

static long ioctl_open_file(struct kprof_capture *cap, void __user *arg)
{
	struct kprof_open_file request;

	if (!kprof_access_files())
		return -EPERM;
	if (copy_from_user(&request, arg, sizeof(request)))
		return -EFAULT;
	return kprof_file_open(cap, request.id);
}

static long ioctl_charge(struct kprof_capture *cap, void __user *arg)
{
	u64 ns;

	if (IS_ERR(cap))
		return PTR_ERR(cap);
	return copy_from_user(&ns, arg, sizeof(ns)) ? -EFAULT : kprof_cost_charge(cap, ns);
}

static long device_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	void __user *data = (void __user *)arg;
	struct kprof_capture *cap;

	if (cmd == KPROF_IOC_CHARGE)
		return ioctl_charge(bound(file), data);
	if (cmd == KPROF_IOC_ATTACH)
		return ioctl_attach(file->private_data, data);
	if (cmd == KPROF_IOC_SYMBOL)
		return ioctl_symbol(file->private_data, data);
	if (cmd == KPROF_IOC_ADD_WALKER)
		return ioctl_add_walker(file->private_data, data);
	if (cmd != KPROF_IOC_HEADER && cmd != KPROF_IOC_CHECKPOINT && cmd != KPROF_IOC_OPEN_FILE)
		return -ENOTTY;

	cap = bound(file);
	if (IS_ERR(cap))
		return PTR_ERR(cap);
	if (cmd == KPROF_IOC_CHECKPOINT)
		return ioctl_checkpoint(cap);
	return cmd == KPROF_IOC_HEADER ? ioctl_header(cap, data) : ioctl_open_file(cap, data);
}

static const struct file_operations fops = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.read = device_read,
	.poll = device_poll,
	.mmap = device_mmap,
	.unlocked_ioctl = device_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

/* Capabilities decide, so that one who has CAP_PERFMON need not be root. */
static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "kprof",
	.fops = &fops,
	.mode = 0666,
};

/* NULL if file is something else. */
struct kprof_reader *kprof_device_reader(struct file *file)
{
	return file->f_op == &fops ? file->private_data : NULL;
}

int kprof_device_init(void)
{
	return misc_register(&device);
}

void kprof_device_exit(void)
{
	misc_deregister(&device);
}
