// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What is done with root's rights. A clerk trusts nothing in a request, and interprets nothing that
 * it reads. It may wait for ever on what a user controls, so it is a process that can be abandoned.
 */
#pragma once

#include "broker/protocol.h"

#define FUSE_MAGIC 0x65735546

/* A zeroed one serves the calling process itself. */
struct clerk {
	const struct op_strings *granted;
	bool is_apart;
	void *ring;
	size_t ring_bytes;
};

/* @context is a struct clerk. */
protocol_handler clerk_handle;

/* Its parts, which return as it does. */
int clerk_open_text(const struct clerk *clerk, const struct message *message);
int clerk_find_owner(const struct message *message, struct broker_file *ret);
int clerk_read_memory(const struct message *message);
int clerk_open_binary(const struct clerk *clerk, const struct message *message, int dir,
		      struct broker_file *ret);
int clerk_open_dump(const struct clerk *clerk, const struct message *message, int dir,
		    struct broker_file *ret);
int clerk_open_place(const struct message *message, int dir, struct broker_file *ret);
int clerk_open_granted(const struct clerk *clerk, const char *path, int dir);
int clerk_describe_bpf(uint32_t after);
int clerk_open_cached(const char *name);
int clerk_add_to_cache(const char *name, int fd);

/* Returns a file in memory that holds @bytes, or -1. */
int clerk_wrap(const void *bytes, size_t len);
