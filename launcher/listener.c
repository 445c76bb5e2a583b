// SPDX-License-Identifier: GPL-2.0-or-later
#include "launcher/listener.h"

#include <inttypes.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "libutil/scoped.h"

static bool watch(const struct listener *listener, int fd)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = fd };

	return !epoll_ctl(listener->fd, EPOLL_CTL_ADD, fd, &event);
}

bool listener_open(struct listener *listener, struct op_error *err)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	char *name = address.sun_path + 1, setting[sizeof(address.sun_path) + 64];
	uint64_t random[3];

	listener->fd = epoll_create1(EPOLL_CLOEXEC);
	listener->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (listener->fd < 0 || listener->socket < 0 ||
	    getrandom(random, sizeof(random), 0) != sizeof(random))
		return op_fail_os(err, "cannot listen to the agent");
	snprintf(name, sizeof(address.sun_path) - 1, "opscope-%016" PRIx64, random[0]);
	snprintf(listener->secret, sizeof(listener->secret), "%016" PRIx64 "%016" PRIx64, random[1],
		 random[2]);
	snprintf(setting, sizeof(setting), "%s:%s", name, listener->secret);
	if (bind(listener->socket, (struct sockaddr *)&address,
		 name + strlen(name) - (char *)&address) < 0 ||
	    listen(listener->socket, SOMAXCONN) < 0 || !watch(listener, listener->socket) ||
	    setenv(AGENT_ENV_LAUNCHER, setting, 1) < 0)
		return op_fail_os(err, "cannot listen to the agent");
	return true;
}

void listener_close(struct listener *listener)
{
	op_drop_fd(&listener->socket);
	op_drop_fd(&listener->fd);
}

static void serve_line(struct listener *listener, int line)
{
	struct agent_message head;
	char text[AGENT_MAX_TEXT_BYTES + 1];
	struct iovec parts[] = { { &head, sizeof(head) }, { text, sizeof(text) - 1 } };
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { 0 };
	struct msghdr packet = { .msg_iov = parts,
				 .msg_iovlen = OP_COUNT(parts),
				 .msg_control = &control,
				 .msg_controllen = CMSG_LEN(sizeof(int)) };
	ssize_t len = recvmsg(line, &packet, MSG_CMSG_CLOEXEC);
	OP_SCOPED(op_drop_fd) int fd = -1;
	uint64_t reply;

	if (len >= 0 && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	if (len < (ssize_t)sizeof(head) ||
	    memcmp(head.secret, listener->secret, sizeof(head.secret)) != 0)
		return;
	text[len - sizeof(head)] = '\0';
	reply = listener->handle(listener->context, head.topic,
				 &(struct launcher_message){ head.number, text, fd });
	if (head.topic == AGENT_QUESTION)
		send(line, &reply, sizeof(reply), MSG_NOSIGNAL);
}

bool listener_serve(struct listener *listener)
{
	struct epoll_event events[16];
	int count = epoll_wait(listener->fd, events, OP_COUNT(events), 0);
	bool has_served = false;

	for (int i = 0; i < count; i++) {
		int line = events[i].data.fd;

		if (line != listener->socket) {
			serve_line(listener, line);
			close(line);
		} else {
			line = accept4(listener->socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
			if (line >= 0 && !watch(listener, line))
				close(line);
		}
		has_served |= line >= 0;
	}
	return has_served;
}
