// SPDX-License-Identifier: GPL-2.0-or-later
/* Private to the launcher: its end of the line to the agents. */
#pragma once

#include "agents/common/protocol.h"
#include "launcher/launcher.h"

struct listener {
	int fd; /* Readable when there is something to serve. */
	int socket;
	char secret[AGENT_SECRET_BYTES + 1];
	/* Returns the reply, if the topic has one. */
	uint64_t (*handle)(void *context, enum agent_topic topic,
			   const struct launcher_message *message);
	void *context;
};

/* Puts its address in the environment. It must be closed even on failure. */
OP_MUST_USE bool listener_open(struct listener *listener, struct op_error *err);
void listener_close(struct listener *listener);

/* Handles what has arrived, without waiting. False if there was nothing. */
bool listener_serve(struct listener *listener);
