// SPDX-License-Identifier: GPL-2.0-or-later
/* The daemon's end of the control socket. Nothing that a client does or omits can block it. */
#pragma once

#include "control/protocol.h"
#include "libutil/buffer.h"
#include "libutil/error.h"

#define SERVER_MAX_CLIENTS 32

/* A client that has asked for something. It stays valid until request_reply(). */
struct request {
	int fd;		     /* -1 if there is no client to answer. */
	bool is_from_member; /* Of the group, and not from root. */
	char text[CONTROL_MAX_REQUEST_BYTES + 1];
	struct op_buffer output;
	struct op_buffer messages;
	struct op_notices notices; /* Adds to @messages. */
	const struct op_notices *log;
	struct server *server; /* NULL without a client. */
};

/* Returns one without a client, for work that a signal asks for; NULL for want of memory. */
struct request *request_create(const struct op_notices *log);
/* Answers, with failure unless @err is NULL, and frees the request. Suits struct completion. */
void request_reply(void *request, const struct op_error *err);

struct server {
	int dir;
	int listener;
	int epoll_fd; /* Readable when server_next() has something to do. */
	const struct op_notices *log;
	gid_t group;  /* Whose members may connect besides root; or ACCESS_NO_GROUP. */
	int spare;    /* Given up for a client when no descriptor is left. */
	bool is_deaf; /* Even that did not help. */
	/*
	 * Connected, but silent so far: root's, and then as many of the group's. Each new one takes
	 * the place of the oldest of its kind.
	 */
	int silent[2 * SERVER_MAX_CLIENTS];
	size_t next_slots[2];
};

/* Borrows @dir, whose lock must be held, and @log. Replaces a stale socket. */
OP_MUST_USE bool server_open(struct server *server, int dir, const struct op_notices *log,
			     struct op_error *err);
void server_close(struct server *server); /* Accepts a zeroed one. */

/* Call it now and then: it goes back to listening after descriptors have run out. */
void server_recover(struct server *server);

/* Does a bounded amount of work, and returns a request if one is complete. */
struct request *server_next(struct server *server);
