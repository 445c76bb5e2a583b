// SPDX-License-Identifier: GPL-2.0-or-later
#include "broker/protocol.h"

#include <string.h>
#include <sys/socket.h>

#include "libutil/clock.h"
#include "libutil/scoped.h"

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

bool protocol_send(int socket, const void *packet, size_t bytes, int fd)
{
	union control control = { .bytes = { 0 } };
	struct msghdr header = { .msg_iov = &(struct iovec){ (void *)packet, bytes },
				 .msg_iovlen = 1 };

	if (fd >= 0) {
		control.header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(fd)),
						   .cmsg_level = SOL_SOCKET,
						   .cmsg_type = SCM_RIGHTS };
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		header.msg_control = &control;
		header.msg_controllen = sizeof(control);
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &header, MSG_NOSIGNAL)) >= 0;
}

bool protocol_receive(int socket, void *packet, size_t bytes, int *fd)
{
	union control control = { .bytes = { 0 } };
	struct msghdr header = { .msg_iov = &(struct iovec){ packet, bytes },
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = CMSG_LEN(sizeof(*fd)) };
	const ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &header, MSG_CMSG_CLOEXEC));

	*fd = -1;
	if (got > 0 && header.msg_controllen && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
	if (got == (ssize_t)bytes && !(header.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
		return true;
	op_drop_fd(fd);
	errno = got == (ssize_t)bytes && header.msg_flags & MSG_CTRUNC ? EMFILE : EPIPE;
	return false;
}

bool protocol_serve(int socket, protocol_handler *handle, void *context)
{
	OP_SCOPED(op_drop_fd) int given = -1, made = -1;
	struct message message;
	struct reply reply;

	memset(&reply, 0, sizeof(reply));
	if (protocol_receive(socket, &message, sizeof(message), &given)) {
		message.path[sizeof(message.path) - 1] = '\0';
		made = handle(context, &message, given, &reply);
	} else if (errno != EMFILE) {
		return false;
	}
	reply.error = made == -1 ? errno ?: EIO : 0;
	reply.cpu_ns = op_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	return protocol_send(socket, &reply, sizeof(reply), made);
}
