// SPDX-License-Identifier: GPL-2.0-or-later
/* The collector's connections to the broker and its clerks. */
#pragma once

#include "broker/protocol.h"

#define LINE_ENDLESS_PATIENCE 0

struct line {
	int socket; /* -1 once it has been abandoned. */
	pid_t pid;
	uint64_t cpu_ns;
};

/* Whether requests go to another process. */
bool line_is_brokered(void);

/* These return as a protocol_handler does. @fd and @reply are optional. */
int line_ask_broker(const struct message *message);
/* Only time in which the clerk does not want a CPU counts against @patience_ms. */
int line_ask_clerk(const struct message *message, int fd, unsigned patience_ms,
		   struct reply *reply);

/* The steps of the last, for several requests to the same clerk. There must be a broker. */
OP_MUST_USE bool line_take(struct line *line);
int line_ask(struct line *line, const struct message *message, int fd, unsigned patience_ms,
	     struct reply *reply);
void line_put_back(struct line *line);
