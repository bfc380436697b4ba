// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <linux/genetlink.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "netlink.h"

__thread struct outcome nl_last;

static __thread struct mnl_socket *sock;
static __thread pid_t owner;
static __thread uint16_t family;

struct attr string_attr(uint16_t type, const char *text)
{
	return (struct attr){ type, strlen(text) + 1, text };
}

static void copy_payload(void *to, size_t size, const struct nlattr *attr)
{
	if (mnl_attr_get_payload_len(attr) != size)
		die("attribute %u has %u bytes, not %zu", mnl_attr_get_type(attr),
		    mnl_attr_get_payload_len(attr), size);
	memcpy(to, mnl_attr_get_payload(attr), size);
}

static void on_reply(const struct nlmsghdr *nlh)
{
	const struct nlattr *attr;
	struct reply *reply;

	if (!(nl_last.nr_replies & (nl_last.nr_replies + 1)))
		nl_last.replies = reallocarray(nl_last.replies, 2 * nl_last.nr_replies + 1,
					       sizeof(*reply));
	if (!nl_last.replies)
		die("no memory for replies");
	reply = memset(&nl_last.replies[nl_last.nr_replies++], 0, sizeof(*reply));

	mnl_attr_for_each(attr, nlh, GENL_HDRLEN) {
		unsigned int type = mnl_attr_get_type(attr), size = mnl_attr_get_payload_len(attr);

		if (nlh->nlmsg_type == GENL_ID_CTRL) {
			if (type == CTRL_ATTR_FAMILY_ID)
				family = mnl_attr_get_u16(attr);
			continue;
		}
		if (type > KPROF_A_MAX)
			die("a reply has the unknown attribute %u", type);
		reply->present |= 1ULL << type;
		if (type == KPROF_A_NAME)
			snprintf(reply->name, sizeof(reply->name), "%s", mnl_attr_get_str(attr));
		else if (type == KPROF_A_CGROUP_PATH || type == KPROF_A_CPUS)
			snprintf(reply->text, sizeof(reply->text), "%s", mnl_attr_get_str(attr));
		else if (type == KPROF_A_HEADER)
			copy_payload(&reply->header, sizeof(reply->header), attr);
		else if (type == KPROF_A_STATS)
			copy_payload(&reply->stats, sizeof(reply->stats), attr);
		else if (size)
			reply->value[type] = size == 4 ? mnl_attr_get_u32(attr) :
							 mnl_attr_get_u64(attr);
	}
}

/* An ack and the end of a dump both start with an error number, and may end with a message. */
static int on_end(const struct nlmsghdr *nlh)
{
	size_t offset = nlh->nlmsg_type == NLMSG_DONE ? sizeof(int) : sizeof(struct nlmsgerr);
	const struct nlattr *attr;

	mnl_attr_for_each(attr, nlh, offset)
		if (mnl_attr_get_type(attr) == NLMSGERR_ATTR_MSG)
			snprintf(nl_last.message, sizeof(nl_last.message), "%s",
				 mnl_attr_get_str(attr));
	return *(int *)mnl_nlmsg_get_payload(nlh);
}

static int receive(void)
{
	static __thread uint64_t buf[4096];

	for (;;) {
		int left = TEMP_FAILURE_RETRY(mnl_socket_recvfrom(sock, buf, sizeof(buf)));
		const struct nlmsghdr *nlh = (void *)buf;

		if (left < 0)
			return -errno;
		for (; mnl_nlmsg_ok(nlh, left); nlh = mnl_nlmsg_next(nlh, &left)) {
			if (nlh->nlmsg_type == NLMSG_ERROR || nlh->nlmsg_type == NLMSG_DONE)
				return on_end(nlh);
			on_reply(nlh);
		}
	}
}

static int transact(uint16_t to, int cmd, int flags, const struct attr *attrs)
{
	size_t size = MNL_NLMSG_HDRLEN + GENL_HDRLEN;
	struct genlmsghdr *genl;
	struct nlmsghdr *nlh;
	int err;

	for (const struct attr *attr = attrs; attr->data; attr++)
		size += MNL_ATTR_HDRLEN + MNL_ALIGN(attr->size);
	nlh = mnl_nlmsg_put_header(zalloc(size));
	nlh->nlmsg_type = to;
	nlh->nlmsg_flags = NLM_F_REQUEST | (flags ?: NLM_F_ACK);
	genl = mnl_nlmsg_put_extra_header(nlh, sizeof(*genl));
	genl->cmd = cmd;
	genl->version = KPROF_GENL_VERSION;
	for (; attrs->data; attrs++)
		mnl_attr_put(nlh, attrs->type, attrs->size, attrs->data);

	nl_last.message[0] = '\0';
	nl_last.nr_replies = 0;
	/* With no address, so that the kernel also checks whoever opened the socket. */
	err = send(mnl_socket_get_fd(sock), nlh, size, 0) < 0 ? -errno : receive();
	free(nlh);
	return err;
}

void nl_close(void)
{
	if (sock && owner == getpid())
		mnl_socket_close(sock);
	sock = NULL;
}

struct mnl_socket *nl_socket(void)
{
	int on = 1, room = 1 << 20, err;

	if (sock && owner == getpid())
		return sock;
	owner = getpid();
	sock = mnl_socket_open2(NETLINK_GENERIC, SOCK_CLOEXEC);
	if (!sock)
		die("opening a netlink socket: %m");
	MUST(mnl_socket_bind(sock, 0, MNL_SOCKET_AUTOPID));
	MUST(mnl_socket_setsockopt(sock, NETLINK_EXT_ACK, &on, sizeof(on)));
	MUST(mnl_socket_setsockopt(sock, NETLINK_CAP_ACK, &on, sizeof(on)));
	/* Only root may, and only root's requests are that long. */
	setsockopt(mnl_socket_get_fd(sock), SOL_SOCKET, SO_SNDBUFFORCE, &room, sizeof(room));

	err = transact(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, 0,
		       ATTRS(string_attr(CTRL_ATTR_FAMILY_NAME, KPROF_GENL_NAME)));
	if (err)
		die("looking up the netlink family: %s", strerror(-err));
	return sock;
}

int nl_request(int cmd, int flags, const struct attr *attrs)
{
	nl_socket();
	return transact(family, cmd, flags, attrs);
}

void nl_must(int err, const char *file, int line)
{
	if (err)
		die("%s:%d: the request failed: %s: %s", file, line, strerror(-err),
		    nl_last.message);
}

const struct reply *capture_get(const char *name)
{
	NL(GET, A_STR(NAME, name));
	if (nl_last.nr_replies != 1)
		die("GET gave %zu replies", nl_last.nr_replies);
	return nl_last.replies;
}

bool capture_exists(const char *name)
{
	return nl_do(GET, A_STR(NAME, name)) != -ENOENT;
}

size_t captures_count(void)
{
	nl_must(nl_dump(GET, {}), __FILE__, __LINE__);
	return nl_last.nr_replies;
}

void captures_discard(const char *prefix)
{
	char names[KPROF_MAX_CAPTURES][KPROF_NAME_SIZE];
	/* Under lockdown there is no listing them. */
	size_t count = nl_dump(GET, {}) == -EPERM ? 0 : nl_last.nr_replies;

	if (count > KPROF_MAX_CAPTURES)
		die("there are %zu captures", count);
	for (size_t i = 0; i < count; i++)
		strcpy(names[i], nl_last.replies[i].name);
	for (size_t i = 0; i < count; i++)
		if (!strncmp(names[i], prefix, strlen(prefix)))
			nl_do(STOP, A_STR(NAME, names[i]), A_FLAG(DISCARD));
}
