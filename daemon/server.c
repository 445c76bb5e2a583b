// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/server.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "libutil/scoped.h"

#define LISTENER SERVER_MAX_CLIENTS

static void add_message(void *context, enum op_notice_level level, const char *text)
{
	struct request *request = context;

	request->log->emit(request->log->context, level, text);
	if (level >= OP_NOTICE_INFO)
		op_buffer_printf(&request->messages, "%s%s\n",
				 level == OP_NOTICE_WARNING ? "warning: " : "", text);
}

struct request *request_create(const struct op_notices *log)
{
	struct request *request = malloc(sizeof(*request));

	if (request)
		*request = (struct request){ .fd = -1,
					     .notices = { add_message, request },
					     .log = log };
	return request;
}

void request_reply(void *request_pointer, const struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer reply = { 0 };
	struct request *request = request_pointer;

	if (err)
		op_warn(request->log, "%s failed: %s", request->text, err->text);
	op_buffer_printf(&reply, "%s%s%c%s%s", err ? CONTROL_FAILED : CONTROL_DONE,
			 op_buffer_text(&request->output), '\0', op_buffer_text(&request->messages),
			 err ? err->text : "");
	if (request->fd >= 0)
		send(request->fd, reply.bytes, OP_MIN(reply.len, CONTROL_MAX_REPLY_BYTES),
		     MSG_DONTWAIT | MSG_NOSIGNAL);
	op_drop_fd(&request->fd);
	op_buffer_release(&request->output);
	op_buffer_release(&request->messages);
	free(request);
}

static bool watch(struct server *server, int fd, size_t slot)
{
	struct epoll_event interest = { .events = EPOLLIN, .data.u64 = slot };

	return !epoll_ctl(server->epoll_fd, EPOLL_CTL_ADD, fd, &interest);
}

bool server_open(struct server *server, int dir, const struct op_notices *log, struct op_error *err)
{
	struct sockaddr_un address = control_address(dir);

	*server =
		(struct server){ .dir = dir, .log = log, .epoll_fd = epoll_create1(EPOLL_CLOEXEC) };
	memset(server->silent, -1, sizeof(server->silent));
	server->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	unlinkat(dir, CONTROL_SOCKET, 0);
	if (server->epoll_fd < 0 || server->listener < 0 ||
	    bind(server->listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(server->listener, SOMAXCONN) < 0 || !watch(server, server->listener, LISTENER))
		return op_fail_os(err, "cannot create the control socket " CONTROL_SOCKET);
	return true;
}

void server_close(struct server *server)
{
	if (!server->log)
		return;
	unlinkat(server->dir, CONTROL_SOCKET, 0);
	for (size_t i = 0; i < SERVER_MAX_CLIENTS; i++)
		op_drop_fd(&server->silent[i]);
	op_drop_fd(&server->listener);
	op_drop_fd(&server->epoll_fd);
	server->log = NULL;
}

static void accept_client(struct server *server)
{
	static const char refusal[] = CONTROL_FAILED "\0only root may control the daemon";
	OP_SCOPED(op_drop_fd)
	int fd = accept4(server->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	size_t slot = server->next_slot;
	struct ucred peer;
	socklen_t len = sizeof(peer);

	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &len) < 0)
		return;
	if (peer.uid != 0) {
		send(fd, refusal, sizeof(refusal) - 1, MSG_DONTWAIT | MSG_NOSIGNAL);
		return;
	}
	op_drop_fd(&server->silent[slot]);
	if (watch(server, fd, slot))
		server->silent[slot] = op_take_fd(&fd);
	server->next_slot = (slot + 1) % SERVER_MAX_CLIENTS;
}

static struct request *read_request(struct server *server, size_t slot)
{
	char text[CONTROL_MAX_REQUEST_BYTES + 1] = "";
	ssize_t len = recv(server->silent[slot], text, CONTROL_MAX_REQUEST_BYTES, MSG_TRUNC);
	struct request *request;

	if (len < 0 && errno == EAGAIN)
		return NULL;
	epoll_ctl(server->epoll_fd, EPOLL_CTL_DEL, server->silent[slot], NULL);
	request = len > 0 && len <= CONTROL_MAX_REQUEST_BYTES ? request_create(server->log) : NULL;
	if (!request) {
		op_drop_fd(&server->silent[slot]);
		return NULL;
	}
	request->fd = op_take_fd(&server->silent[slot]);
	memcpy(request->text, text, sizeof(text));
	return request;
}

struct request *server_next(struct server *server)
{
	struct epoll_event ready;

	/* epoll takes turns among what is ready, so a flood of connections starves no client. */
	if (epoll_wait(server->epoll_fd, &ready, 1, 0) != 1)
		return NULL;
	if (ready.data.u64 != LISTENER)
		return read_request(server, ready.data.u64);
	accept_client(server);
	return NULL;
}
