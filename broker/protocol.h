// SPDX-License-Identifier: GPL-2.0-or-later
/* Requests and replies. Each is one packet of a fixed size, and may carry one descriptor. */
#pragma once

#include <limits.h>

#include "broker/broker.h"

enum verb {
	/* For the broker itself, which touches nothing that a user controls. */
	VERB_HIRE, /* Forks a clerk and returns its socket. Kills the clerk @pid first. */
	VERB_SHARE,
	VERB_SIGNAL,
	VERB_HASTEN,
	VERB_FINISH,
	/* For a clerk. */
	VERB_OPEN_COUNTER,
	VERB_HOLD_RING,
	VERB_MOUNT_TRACEFS,
	VERB_DESCRIBE_BPF,
	VERB_OPEN_TEXT,
	VERB_FIND_OWNER,
	VERB_READ_MEMORY,
	VERB_OPEN_BINARY,
	VERB_COPY_BINARY,
	VERB_OPEN_DUMP,
	VERB_OPEN_PLACE,
	VERB_OPEN_GRANTED,
	VERB_OPEN_CACHED,
	VERB_ADD_TO_CACHE,
};

struct message {
	uint32_t verb;
	int32_t pid, tid, cpu;
	uint64_t number; /* Flags, an address, an ID or a signal. */
	uint64_t bytes;
	uint64_t roots_mount;
	union {
		struct perf_event_attr attr;
		char path[PATH_MAX + 64];
	};
};

struct reply {
	int error;
	pid_t pid;	   /* Of a new clerk. */
	uint32_t n_clerks; /* With that one. */
	uint64_t cpu_ns;   /* All that the sender has used so far. */
	struct broker_file file;
};

/* @fd may be negative. */
OP_MUST_USE bool protocol_send(int socket, const void *packet, size_t bytes, int fd);
/*
 * Sets *@fd to the descriptor that came along, or -1. EPIPE if the peer is gone, and EMFILE if the
 * packet came but there was no room for its descriptor.
 */
OP_MUST_USE bool protocol_receive(int socket, void *packet, size_t bytes, int *fd);

/* Returns a descriptor, NO_DESCRIPTOR for a success without one, or -1 with errno set. */
typedef int protocol_handler(void *context, const struct message *message, int fd,
			     struct reply *reply);
#define NO_DESCRIPTOR (-2)

/* Waits for one request, and answers it. False if the peer is gone. */
bool protocol_serve(int socket, protocol_handler *handle, void *context);
