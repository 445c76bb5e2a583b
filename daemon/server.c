// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/server.h"

#include <fcntl.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "control/access.h"
#include "libutil/scoped.h"

#define LISTENER (2 * (size_t)SERVER_MAX_CLIENTS)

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

/* Needs no memory, so that the want of it can be told. */
static void send_reply(int fd, const char *output, const char *messages, const char *failure)
{
	char reply[CONTROL_MAX_REPLY_BYTES];
	int len = snprintf(reply, sizeof(reply), "%s%s%c%s%s",
			   failure ? CONTROL_FAILED : CONTROL_DONE, output, '\0', messages,
			   failure ?: "");

	send(fd, reply, OP_MIN((size_t)len, sizeof(reply) - 1), MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* The spare takes the connection's place in one step, or the next binary would have it for good. */
static void hang_up(struct server *server, int *fd)
{
	if (*fd >= 0 && server->log && server->spare < 0 && dup3(server->dir, *fd, O_CLOEXEC) >= 0)
		server->spare = op_take_fd(fd);
	op_drop_fd(fd);
}

void request_reply(void *request_pointer, const struct op_error *err)
{
	struct request *request = request_pointer;

	if (err)
		op_warn(request->log, "%s failed: %s", request->text, err->text);
	if (request->fd >= 0)
		send_reply(request->fd, op_buffer_text(&request->output),
			   request->messages.failed ? "warning: the daemon is out of memory\n"
						    : op_buffer_text(&request->messages),
			   err ? err->text : NULL);
	hang_up(request->server, &request->fd);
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

	*server = (struct server){ .dir = dir,
				   .log = log,
				   .group = ACCESS_NO_GROUP,
				   .spare = fcntl(dir, F_DUPFD_CLOEXEC, 0),
				   .epoll_fd = epoll_create1(EPOLL_CLOEXEC) };
	memset(server->silent, -1, sizeof(server->silent));
	server->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (server->epoll_fd < 0 || server->listener < 0 ||
	    (unlinkat(dir, CONTROL_SOCKET, 0) < 0 && errno != ENOENT) ||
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
	for (size_t i = 0; i < OP_COUNT(server->silent); i++)
		op_drop_fd(&server->silent[i]);
	op_drop_fd(&server->spare);
	op_drop_fd(&server->listener);
	op_drop_fd(&server->epoll_fd);
	server->log = NULL;
}

void server_recover(struct server *server)
{
	if (server->spare < 0)
		server->spare = fcntl(server->dir, F_DUPFD_CLOEXEC, 0);
	if (server->is_deaf)
		server->is_deaf = !watch(server, server->listener, LISTENER);
}

/* A connection that cannot be accepted leaves the listener readable, so we would spin. */
static int take_connection(struct server *server)
{
	int fd = accept4(server->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd >= 0 || errno == EAGAIN || errno == ECONNABORTED || errno == EINTR)
		return fd;
	if (server->spare >= 0) {
		op_drop_fd(&server->spare);
		return take_connection(server);
	}
	server->is_deaf = !epoll_ctl(server->epoll_fd, EPOLL_CTL_DEL, server->listener, NULL);
	return -1;
}

static bool is_member(int fd, const struct ucred *peer, gid_t group)
{
	OP_SCOPED(op_drop_memory) gid_t *groups = NULL;
	socklen_t len = 0;

	if (group == ACCESS_NO_GROUP || peer->gid == group)
		return group != ACCESS_NO_GROUP;
	/* The first call fails, and gives the length. */
	getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &len);
	groups = len ? malloc(len) : NULL;
	if (!groups || getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &len) < 0)
		return false;
	for (size_t i = 0; i < len / sizeof(*groups); i++)
		if (groups[i] == group)
			return true;
	return false;
}

static void accept_client(struct server *server)
{
	OP_SCOPED(op_drop_fd) int fd = take_connection(server);
	struct ucred peer;
	socklen_t len = sizeof(peer);
	size_t kind, slot;

	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &len) < 0)
		return;
	kind = peer.uid != 0;
	if (kind && !is_member(fd, &peer, server->group)) {
		send_reply(fd, "", "", "only root may control the daemon");
		return;
	}
	slot = kind * SERVER_MAX_CLIENTS + server->next_slots[kind]++ % SERVER_MAX_CLIENTS;
	op_drop_fd(&server->silent[slot]);
	if (watch(server, fd, slot))
		server->silent[slot] = op_take_fd(&fd);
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
		if (len > 0 && len <= CONTROL_MAX_REQUEST_BYTES)
			send_reply(server->silent[slot], "", "", "the daemon is out of memory");
		hang_up(server, &server->silent[slot]);
		return NULL;
	}
	request->server = server;
	request->fd = op_take_fd(&server->silent[slot]);
	request->is_from_member = slot >= SERVER_MAX_CLIENTS;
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
