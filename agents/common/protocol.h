// SPDX-License-Identifier: LGPL-2.1-or-later
/* What a launcher and its agents say to each other. */
#pragma once

#include <stdint.h>

/* The session directory. Without it an agent records nothing. */
#define AGENT_ENV_SESSION "OPSCOPE_SESSION_DIR"
/* Set to 1 to keep processes and threads apart. */
#define AGENT_ENV_SEPARATE "OPSCOPE_SEPARATE_THREAD"
/* The launcher's abstract socket, a colon, and a secret: any local user can reach the socket. */
#define AGENT_ENV_LAUNCHER "OPSCOPE_LAUNCHER"

/* In the session directory during a run. Each process with a preloaded agent holds a shared lock.
 */
#define AGENT_PRESENCE_FILE "agents.lock"

#define AGENT_SECRET_BYTES 32
#define AGENT_MAX_TEXT_BYTES 32768

enum agent_topic {
	AGENT_WARNING,
	AGENT_IMAGE,	/* The text is the path of the binary that comes as a descriptor. */
	AGENT_QUESTION, /* For the command's own handler. */
	AGENT_MISSED, /* The text says why a program that is about to start will not be recorded. */
};

/* A connection carries one packet: this and a text. The reply to a question is a uint64_t. */
struct agent_message {
	char secret[AGENT_SECRET_BYTES];
	uint64_t topic;
	uint64_t number;
};
