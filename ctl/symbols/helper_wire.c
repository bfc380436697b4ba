// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "symbols/helper_wire.h"

#define MAX_REPLY (256 << 20)

union fd_message {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(int))];
};

ssize_t wire_send(int socket, const void *data, size_t size, int fd)
{
	struct iovec iov = { (void *)data, size };
	struct msghdr message = { .msg_iov = &iov, .msg_iovlen = 1 };
	union fd_message control = { .room = "" };

	if (fd >= 0) {
		control.header.cmsg_len = CMSG_LEN(sizeof(fd));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	return sendmsg(socket, &message, MSG_NOSIGNAL);
}

ssize_t wire_receive(int socket, void *data, size_t size, int *fd)
{
	struct iovec iov = { data, size };
	union fd_message control = { .room = "" };
	struct msghdr message = {
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = *fd < 0 ? CMSG_LEN(sizeof(*fd)) : 0,
	};
	ssize_t got = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);

	if (got > 0 && control.header.cmsg_type == SCM_RIGHTS &&
	    control.header.cmsg_len == CMSG_LEN(sizeof(*fd)))
		memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
	return got;
}

static void send_some(struct helper_link *link, int fd)
{
	ssize_t sent = wire_send(link->socket, link->out.v + link->sent, link->out.n - link->sent,
				 fd);

	if (sent < 0 && errno == EAGAIN && link->sent)
		return;
	if (sent < 0)
		shutdown(link->socket, SHUT_RDWR);
	else
		link->sent += sent;
	if (sent < 0 || link->sent == link->out.n)
		array_free(&link->out);
}

void link_send(struct helper_link *link, const struct wire_header *header, const void *data, int fd)
{
	link->out.n = 0;
	link->sent = 0;
	array_append(&link->out, header, sizeof(*header));
	array_append(&link->out, data, header->size);
	send_some(link, fd);
}

void link_send_more(struct helper_link *link)
{
	if (link->out.n)
		send_some(link, -1);
}

int link_receive(struct helper_link *link)
{
	const size_t head = sizeof(link->header);
	ssize_t got;

	if (link->received < head)
		got = wire_receive(link->socket, (char *)&link->header + link->received,
				   head - link->received, &link->fd);
	else
		got = read(link->socket, link->data + (link->received - head),
			   link->header.size - (link->received - head));
	if (got <= 0)
		return got && errno == EAGAIN ? 0 : -1;
	link->received += got;
	if (link->received == head) {
		if (link->header.size > MAX_REPLY)
			return -1;
		free(link->data);
		link->data = xmalloc(link->header.size);
	}
	if (link->received < head || link->received - head < link->header.size)
		return 0;
	link->received = 0;
	return 1;
}

void link_close(struct helper_link *link)
{
	close(link->socket);
	if (link->fd >= 0)
		close(link->fd);
	array_free(&link->out);
	free(link->data);
}
