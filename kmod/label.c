// SPDX-License-Identifier: GPL-2.0-only
/*
 * From a sleeper's descriptor to its name. The file may be closed microseconds after the
 * wait, and holding it would delay its end of file or its unlock. So all that the name
 * needs is copied while the thread cannot run, with no lock but one that is only tried.
 */
#include <linux/fdtable.h>
#include <linux/magic.h>
#include <linux/major.h>
#include <linux/mount.h>
#include <linux/net.h>
#include <linux/uaccess.h>
#include <net/af_unix.h>
#include <net/inet_sock.h>
#include <net/ipv6.h>

#include "arch.h"
#include "compat.h"
#include "kprof.h"
#include "label.h"

static void begin(struct kprof_label *label, u8 kind)
{
	memset(label, 0, offsetof(struct kprof_label, data));
	label->size = offsetof(struct kprof_label, data);
	label->kind = kind;
}

/* Any context. */
void kprof_label_print(struct kprof_label *label, u8 kind, const char *format, ...)
{
	va_list args;

	begin(label, kind);
	va_start(args, format);
	label->size += vscnprintf(label->data, sizeof(label->data), format, args) + 1;
	va_end(args);
}

/* Any context. The name of an anonymous inode is its type, and no secret. */
void kprof_label_redact(struct kprof_label *label)
{
	u8 flags = label->flags;

	if (label->kind != KPROF_RESOURCE_ANON)
		begin(label, label->kind);
	label->flags = flags;
}

/* d_path() may spin on locks that an interrupt must not take. Any rename meanwhile spoils this. */
static void copy_path(struct kprof_label *label, const struct path *path)
{
	unsigned int sequence = raw_read_seqcount(&rename_lock.seqcount), len;
	char *end = label->data + sizeof(label->data), *at = end;
	const struct dentry *dentry = path->dentry, *parent;

	*--at = '\0';
	for (; dentry != path->mnt->mnt_root; dentry = parent) {
		/* Pairs with the release in __d_alloc(). */
		const unsigned char *name = smp_load_acquire(&dentry->d_name.name);

		len = READ_ONCE(dentry->d_name.len);
		parent = READ_ONCE(dentry->d_parent);
		if (parent == dentry || len >= at - label->data ||
		    copy_from_kernel_nofault(at - len, name, len))
			return;
		at -= len;
		*--at = '/';
	}
	if (sequence % 2 || read_seqretry(&rename_lock, sequence))
		return;

	memmove(label->data, at, end - at);
	label->size += end - at;
	label->mount = path->mnt;
}

static void label_inet(struct kprof_label *label, const struct sock *sk)
{
	const struct inet_sock *inet = inet_sk(sk);
	__be16 peer_port = READ_ONCE(inet->inet_dport);
	struct sockaddr_in6 *in6 = (void *)label->data;
	struct sockaddr_in *in = (void *)label->data;

	begin(label, KPROF_RESOURCE_SOCKET);
	label->size += sizeof(*in6);
	label->family = sk->sk_family;
	label->protocol = sk->sk_protocol;
	/* An accepted socket inherits its listener's backlog. */
	if (sk->sk_state == TCP_LISTEN || READ_ONCE(sk->sk_max_ack_backlog))
		label->flags = KPROF_RESOURCE_INBOUND;

	memset(in6, 0, sizeof(*in6));
	in->sin_port = peer_port ?: inet->inet_sport;
#if IS_ENABLED(CONFIG_IPV6)
	if (sk->sk_family == AF_INET6) {
		const struct in6_addr *addr = peer_port ? &sk->sk_v6_daddr : &sk->sk_v6_rcv_saddr;

		if (!ipv6_addr_v4mapped(addr)) {
			in6->sin6_family = AF_INET6;
			in6->sin6_addr = *addr;
			return;
		}
	}
#endif
	in->sin_family = AF_INET;
	in->sin_addr.s_addr = peer_port ? inet->inet_daddr : inet->inet_rcv_saddr;
}

static const struct unix_address *unix_address_of(struct sock *sk)
{
	/* Pairs with the release by which a socket is bound, or accepted. */
	return sk ? smp_load_acquire(&unix_sk(sk)->addr) : NULL;
}

static void label_unix(struct kprof_label *label, struct sock *sk, unsigned long ino)
{
	const struct unix_address *addr = unix_address_of(sk);
	struct sock *peer = READ_ONCE(unix_sk(sk)->peer);
	bool inbound = addr && !(peer && kprof_unix_bound_itself(sk, unix_address_of(peer)));
	const char *path;
	int len;

	/* A stream keeps its peer for good; a datagram socket may drop it at any time. */
	if (!inbound)
		addr = sk->sk_type != SOCK_DGRAM ? unix_address_of(peer) : NULL;
	if (!addr) {
		kprof_label_print(label, KPROF_RESOURCE_SOCKET, "unix socket:[%lu]", ino);
		return;
	}

	path = addr->name->sun_path;
	len = addr->len - offsetof(struct sockaddr_un, sun_path);
	if (*path)
		kprof_label_print(label, KPROF_RESOURCE_SOCKET, "unix %.*s", len, path);
	else
		kprof_label_print(label, KPROF_RESOURCE_SOCKET, "unix @%.*s", len - 1, path + 1);
	label->flags = inbound ? KPROF_RESOURCE_INBOUND : 0;
}

static void label_socket(struct kprof_label *label, struct socket *socket, unsigned long ino)
{
	struct sock *sk = socket->sk;
	int family = sk ? sk->sk_family : AF_UNSPEC;

	/* A raw socket keeps its protocol where the port would be. */
	if ((family == AF_INET || family == AF_INET6) && sk->sk_type != SOCK_RAW)
		label_inet(label, sk);
	else if (family == AF_UNIX)
		label_unix(label, sk, ino);
	else
		kprof_label_print(label, KPROF_RESOURCE_SOCKET, "socket:[%lu]", ino);
}

static u8 kind_of(const struct inode *inode)
{
	unsigned int major = imajor(inode);

	if (S_ISFIFO(inode->i_mode))
		return KPROF_RESOURCE_PIPE;
	if (S_ISBLK(inode->i_mode))
		return KPROF_RESOURCE_DISK;
	if (!S_ISCHR(inode->i_mode))
		return KPROF_RESOURCE_FILE;
	if (major == TTY_MAJOR || major == TTYAUX_MAJOR ||
	    major - UNIX98_PTY_MASTER_MAJOR < 2 * UNIX98_PTY_MAJOR_COUNT)
		return KPROF_RESOURCE_TERMINAL;
	return KPROF_RESOURCE_DEVICE;
}

static void label_file(struct kprof_label *label, struct file *file)
{
	const struct dentry *dentry = file->f_path.dentry;
	const struct inode *inode = file_inode(file);
	struct socket *socket = kprof_sock_from_file(file);

	if (socket) {
		label_socket(label, socket, inode->i_ino);
	} else if (inode->i_sb->s_magic == PIPEFS_MAGIC) {
		kprof_label_print(label, KPROF_RESOURCE_PIPE, "pipe:[%llu]", (u64)inode->i_ino);
	} else if (inode->i_sb->s_magic == ANON_INODE_FS_MAGIC) {
		kprof_label_print(label, KPROF_RESOURCE_ANON, "anon_inode:%s", dentry->d_name.name);
	} else {
		begin(label, kind_of(inode));
		copy_path(label, &file->f_path);
	}
}

/*
 * Another thread may have closed the descriptor and opened something else under its number.
 * The call still holds its own file, which is how we tell: by a reference, if the table is
 * shared, and by the address of the file or its socket in the call's frames.
 */
static bool is_held_by(struct task_struct *task, struct file *file, bool shared)
{
	unsigned long own = (unsigned long)file, other = (unsigned long)kprof_sock_from_file(file);

	return (!shared || file_count(file) > 1) &&
	       kprof_arch_sleeper_holds(task, own, other ?: own);
}

/* With interrupts off, under the file_lock of a task that cannot run and is in a call on fd. */
bool kprof_label_fd(struct kprof_label *label, struct task_struct *task, unsigned int fd)
{
	struct file *file = files_lookup_fd_raw(task->files, fd);

	if (!file || !is_held_by(task, file, atomic_read(&task->files->count) > 1))
		return false;
	label_file(label, file);
	return true;
}

static const char *protocol_name(u16 protocol)
{
	if (protocol == IPPROTO_TCP || protocol == IPPROTO_MPTCP)
		return "tcp";
	return protocol == IPPROTO_UDP ? "udp" : "ip";
}

/* Process context, with a reference to any mount. Returns the length, or 0 if it has no name. */
int kprof_label_name(const struct kprof_label *label, char *name, size_t size)
{
	struct path root;
	char *top;

	if (label->size == offsetof(struct kprof_label, data))
		return 0;
	if (label->family)
		return scnprintf(name, size, "%s %pISpc", protocol_name(label->protocol),
				 label->data);
	if (!label->mount)
		return scnprintf(name, size, "%s", label->data);

	root = (struct path){ .mnt = label->mount, .dentry = label->mount->mnt_root };
	top = d_path(&root, name, size - sizeof(label->data));
	if (IS_ERR(top))
		return 0;
	if (!strcmp(top, "/") && *label->data)
		top++;
	memmove(name, top, strlen(top) + 1);
	return strlcat(name, label->data, size);
}
