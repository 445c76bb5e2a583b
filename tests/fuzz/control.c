// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Clients of the control socket. Each step is a byte that names a client and what it does; a
 * request's length and text follow that. Every request is answered, and "save" stays in samples/.
 */
#include <poll.h>

#include "control/directory.h"
#include "daemon/server.h"
#include "tests/fuzz/fuzz.h"

#define N_CLIENTS 64
#define MAX_STEPS 128

enum action {
	CONNECT,
	HANG_UP,
	ASK,
	ASK_AND_LEAVE,
};

static void answer(const struct directory *directory, struct request *request)
{
	const char *name = control_argument(request->text, CONTROL_SAVE);
	struct op_error err = { .code = OP_ERR_INVALID, .text = "unknown" };
	OP_SCOPED(op_drop_fd) int current = name ? directory_open_current(directory, &err) : -1;
	const bool is_saved =
		name && current >= 0 && fuzz_result(directory_save(directory, name, &err), &err);

	expect(strlen(request->text) <= CONTROL_MAX_REQUEST_BYTES);
	expect(!is_saved ||
	       (!strchr(name, '/') && !unlinkat(directory->samples, name, AT_REMOVEDIR)));
	op_buffer_add_text(&request->output, request->text);
	request_reply(request, is_saved ? NULL : &err);
}

static void serve(struct server *server, const struct directory *directory)
{
	while (poll(&(struct pollfd){ server->epoll_fd, .events = POLLIN }, 1, 0) > 0) {
		struct request *request = server_next(server);

		if (request)
			answer(directory, request);
	}
}

static void check_reply(int fd, const char *request, size_t len)
{
	char text[CONTROL_MAX_REPLY_BYTES + 1];
	const ssize_t got = recv(fd, text, sizeof(text) - 1, MSG_DONTWAIT);
	struct control_reply reply;

	expect((got > 0) == (len && len <= CONTROL_MAX_REQUEST_BYTES));
	if (got <= 0)
		return;
	reply = control_read_reply(text, (size_t)got);
	expect(!strncmp(reply.output, request, len) && reply.is_done == !*reply.messages);
}

static void take_step(struct server *server, const struct directory *directory, int *clients,
		      struct op_cursor *in)
{
	const struct sockaddr_un address = control_address(directory->fd);
	const uint8_t step = op_cursor_u8(in), action = step / N_CLIENTS;
	const size_t len = action >= ASK ? op_cursor_u16(in) : 0;
	const char *text = op_cursor_bytes(in, len);
	int *fd = &clients[step % N_CLIENTS];
	bool is_sent;

	if (action == CONNECT || *fd < 0) {
		op_drop_fd(fd);
		*fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
		expect(!connect(*fd, (const struct sockaddr *)&address, sizeof(address)));
	}
	/* It fails if the server has dropped this client for a later one. */
	is_sent = action >= ASK && text && send(*fd, text, len, MSG_NOSIGNAL) >= 0;
	if (action == HANG_UP || action == ASK_AND_LEAVE)
		op_drop_fd(fd);
	serve(server, directory);
	if (is_sent && *fd >= 0)
		check_reply(*fd, text, len);
	if (action == ASK)
		op_drop_fd(fd);
}

void fuzz_control(uint8_t *data, size_t len)
{
	OP_SCOPED(directory_close) struct directory directory = { 0 };
	OP_SCOPED(op_drop_memory) char *text = calloc(1, len + 1);
	struct op_cursor in = op_cursor_over(data, len);
	int clients[N_CLIENTS];
	struct server server;
	struct op_error err;

	expect(text && directory_create(&directory, "session", &err));
	if (len)
		fuzz_touch_text(control_read_reply(memcpy(text, data, len), len).messages);
	expect(server_open(&server, directory.fd, &fuzz_notices, &err));
	server.group = getegid();
	memset(clients, -1, sizeof(clients));
	for (int i = 0; i < MAX_STEPS && op_cursor_left(&in); i++)
		take_step(&server, &directory, clients, &in);
	for (int i = 0; i < N_CLIENTS; i++)
		op_drop_fd(&clients[i]);
	server_close(&server);
}
