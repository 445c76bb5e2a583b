// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Files from the debuginfod servers in $DEBUGINFOD_URLS. After one failure or time-out, which is
 * reported, they are not asked again. Thread-safe.
 */
#pragma once

#include "libutil/binary.h"
#include "libutil/error.h"
#include "libutil/strings.h"

struct server;

/* Leaves NULL if the variable is not set. Borrows @notices. Fails only for want of memory. */
OP_MUST_USE bool server_create(const struct op_notices *notices, struct server **ret);
void server_destroy(struct server *server); /* Accepts NULL. */

struct server_request {
	enum {
		SERVER_DEBUG_FILE,
		SERVER_BINARY,
		SERVER_SOURCE
	} kind;
	const struct op_id *id;
	const char *name; /* The path of a source file; otherwise only for progress notices. */
};

/* Adds the path of the file in the user's cache to @found, if there is one. Accepts NULL. */
void server_fetch(struct server *server, struct server_request request, struct op_strings *found);
