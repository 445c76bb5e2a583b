// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The protocol between opcontrol and oprofiled, over a SOCK_SEQPACKET socket in the session
 * directory. A connection carries one request, "VERB" or "VERB ARGUMENT", and then one reply: a
 * status byte, text for standard output, a NUL, and text for standard error.
 */
#pragma once

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "libutil/text.h"

#define CONTROL_SOCKET "opd_socket"
#define CONTROL_MAX_REQUEST_BYTES 1024
#define CONTROL_MAX_REPLY_BYTES 16384

#define CONTROL_DONE "0"
#define CONTROL_FAILED "1"

#define CONTROL_START "start"
#define CONTROL_STOP "stop"
#define CONTROL_DUMP "dump"
#define CONTROL_RESET "reset"
#define CONTROL_SAVE "save" /* With the name. */
#define CONTROL_RELOAD "reload"
#define CONTROL_STATUS "status" /* The first line of the reply is the daemon's state. */
#define CONTROL_SHUTDOWN "shutdown"

/* The argument of @request, or "" for none. NULL unless its verb is @verb. */
static inline const char *control_argument(const char *request, const char *verb)
{
	const char *rest = op_after_prefix(request, verb);

	return !rest || !*rest ? rest : op_after_prefix(rest, " ");
}

struct control_reply {
	bool is_done;
	char *output, *messages;
};

/* Points into @text, which has @len bytes, at least one, and room for another. */
static inline struct control_reply control_read_reply(char *text, size_t len)
{
	text[len] = '\0';
	return (struct control_reply){ .is_done = *text == CONTROL_DONE[0],
				       .output = text + 1,
				       .messages = text + OP_MIN(strlen(text) + 1, len) };
}

/* The socket's address in the directory that is open as @dir, however long its path is. */
static inline struct sockaddr_un control_address(int dir)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" CONTROL_SOCKET,
		 dir);
	return address;
}
