// SPDX-License-Identifier: LGPL-2.1-or-later
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "netlink.h"

struct kprof_control {
	struct nl_sock *sock;
	int family;
};

int kprof_request_init(struct kprof_request *request, struct kprof_control *control, int cmd,
		       int flags, const char *name, size_t room, struct kprof_error *err)
{
	*request = (struct kprof_request){ .name = room ? NULL : name };
	request->msg = nlmsg_alloc_size(1024 + room + (name ? strlen(name) : 0));
	if (!request->msg)
		return kprof_fail(err, ENOMEM, "out of memory");

	genlmsg_put(request->msg, NL_AUTO_PORT, NL_AUTO_SEQ, control->family, 0, flags, cmd,
		    KPROF_GENL_VERSION);
	if (name)
		nla_put_string(request->msg, KPROF_A_NAME, name);
	return 0;
}

/* The extended ack's text, which follows a body of that size; or NULL. */
static const char *ack_text(struct nlmsghdr *ack, size_t body_size)
{
	struct nlattr *text;

	if (!(ack->nlmsg_flags & NLM_F_ACK_TLVS))
		return NULL;
	text = nlmsg_find_attr(ack, body_size, NLMSGERR_ATTR_MSG);
	return text ? nla_get_string(text) : NULL;
}

/* The end of an answer: an ack, or the last message of a dump. Both start with an error code. */
static int conclude(struct kprof_request *request, struct nlmsghdr *end, struct kprof_error *err)
{
	int code = nlmsg_datalen(end) >= (int)sizeof(int) ? -*(int *)nlmsg_data(end) : 0;
	const char *text;

	if (code <= 0)
		return 0;
	if (code == ENOENT && request->name)
		return kprof_fail(err, code, KPROF_NO_CAPTURE, request->name);
	text = ack_text(end, end->nlmsg_type == NLMSG_DONE ? sizeof(int) : sizeof(struct nlmsgerr));
	/* The kernel's words for an attribute that is past the end of the module's policy. */
	if (text && !strcmp(text, "Unknown attribute type"))
		return kprof_fail(
			err, code,
			"the loaded kprof module is older than this program: upgrade it, then run 'rmmod kprof; modprobe kprof'");
	if (text)
		return kprof_fail(err, code, "%s%s", text,
				  code == EPERM && geteuid() ? ": use sudo" : "");
	if (code == EPERM || code == EACCES)
		return kprof_fail(err, code, KPROF_NEEDS_PRIVILEGE);
	return kprof_fail(err, code, "the kprof module refused the request: %m");
}

static int receive(struct kprof_request *request, struct nl_sock *sock, struct kprof_error *err)
{
	__u32 sequence = nlmsg_hdr(request->msg)->nlmsg_seq;
	bool understood = true;
	int ret = 1;

	while (ret > 0) {
		struct sockaddr_nl sender;
		unsigned char *buffer;
		struct nlmsghdr *msg;
		int left = nl_recv(sock, &sender, &buffer, NULL);

		if (left <= 0)
			return kprof_fail(err, EIO, "no answer from the kprof module: %s",
					  nl_geterror(left));
		msg = (struct nlmsghdr *)buffer;
		for (; ret > 0 && nlmsg_ok(msg, left); msg = nlmsg_next(msg, &left)) {
			if (sender.nl_pid || msg->nlmsg_seq != sequence)
				continue;
			if (msg->nlmsg_type == NLMSG_ERROR || msg->nlmsg_type == NLMSG_DONE)
				ret = conclude(request, msg, err);
			else if (request->on_reply)
				understood &= request->on_reply(request, msg);
		}
		free(buffer);
	}
	if (!ret && !understood)
		return kprof_fail(
			err, EPROTO,
			"the loaded kprof module does not match this program: install both from one release, and load the module again");
	return ret;
}

int kprof_request_run(struct kprof_request *request, struct kprof_control *control,
		      struct kprof_error *err)
{
	int size = nlmsg_hdr(request->msg)->nlmsg_len, ret;

	/* Thousands of targets go in one message, so that they fail or succeed together. */
	if (size > 16384)
		setsockopt(nl_socket_get_fd(control->sock), SOL_SOCKET, SO_SNDBUF, &size,
			   sizeof(size));
	ret = nl_send_auto(control->sock, request->msg);
	if (ret < 0)
		ret = kprof_fail(err, EIO, "cannot send a request of %d bytes to the module: %m",
				 size);
	else
		ret = receive(request, control->sock, err);
	nlmsg_free(request->msg);
	return ret;
}

struct family {
	int id;
	__u32 version;
};

static bool on_family(struct kprof_request *request, struct nlmsghdr *reply)
{
	struct nlattr *id = nlmsg_find_attr(reply, GENL_HDRLEN, CTRL_ATTR_FAMILY_ID);
	struct nlattr *version = nlmsg_find_attr(reply, GENL_HDRLEN, CTRL_ATTR_VERSION);

	if (id && version)
		*(struct family *)request->ctx = (struct family){ nla_get_u16(id),
								  nla_get_u32(version) };
	return id && version;
}

/* genl_ctrl_resolve() does not return the version. This request also autoloads the module. */
static int find_family(struct kprof_control *control, struct kprof_error *err)
{
	struct kprof_request request;
	struct family family = { 0 };
	struct kprof_error failure;

	control->family = GENL_ID_CTRL;
	if (kprof_request_init(&request, control, CTRL_CMD_GETFAMILY, 0, NULL, 0, err))
		return -1;
	nla_put_string(request.msg, CTRL_ATTR_FAMILY_NAME, KPROF_GENL_NAME);
	request.on_reply = on_family;
	request.ctx = &family;
	if (kprof_request_run(&request, control, &failure))
		return failure.code == ENOENT ? kprof_fail_absent(err) :
						kprof_fail(err, failure.code, "%s", failure.text);

	if (family.version < KPROF_GENL_VERSION)
		return kprof_fail(
			err, EPROTONOSUPPORT,
			"the loaded kprof module is older than this program (version %u, not %d): upgrade it, then run 'rmmod kprof; modprobe kprof'",
			family.version, KPROF_GENL_VERSION);
	control->family = family.id;
	return 0;
}

struct kprof_control *kprof_control_open(struct kprof_error *err)
{
	struct kprof_control *control = calloc(1, sizeof(*control));
	int on = 1, ret;

	if (control)
		control->sock = nl_socket_alloc();
	if (!control || !control->sock) {
		kprof_fail(err, ENOMEM, "out of memory");
		goto fail;
	}
	ret = genl_connect(control->sock);
	if (ret) {
		kprof_fail(err, EIO, "cannot open a generic netlink socket: %s", nl_geterror(ret));
		goto fail;
	}
	/* Ask for error messages (extended acks), and for no copy of the request in them. */
	setsockopt(nl_socket_get_fd(control->sock), SOL_NETLINK, NETLINK_EXT_ACK, &on, sizeof(on));
	setsockopt(nl_socket_get_fd(control->sock), SOL_NETLINK, NETLINK_CAP_ACK, &on, sizeof(on));
	if (!find_family(control, err))
		return control;
fail:
	kprof_control_close(control);
	return NULL;
}

void kprof_control_close(struct kprof_control *control)
{
	int saved = errno;

	if (control)
		nl_socket_free(control->sock);
	free(control);
	errno = saved;
}
