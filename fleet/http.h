// SPDX-License-Identifier: GPL-2.0-or-later
/* POST requests through libcurl, which is loaded on first use. For one thread at a time. */
#pragma once

#include "fleet/endpoint.h"
#include "libutil/buffer.h"

/* Bytes to send. Those with a name are the files of a form. */
struct fleet_upload {
	const char *name;
	const struct op_buffer *bytes;
};

struct fleet_request {
	const char *url;
	const struct fleet_upload *uploads; /* One without a name, or any number with names. */
	size_t n_uploads;
	long status; /* Set from the reply. */
};

struct fleet_http;

/* Borrows @endpoint. Sends nothing. Fails with OP_ERR_UNSUPPORTED if there is no libcurl. */
OP_MUST_USE bool fleet_http_create(const struct fleet_endpoint *endpoint, struct fleet_http **ret,
				   struct op_error *err);
void fleet_http_destroy(struct fleet_http *http); /* Accepts NULL. */

/*
 * Adds the body of the reply, whatever its status, to @reply. If this fails, the server may still
 * have obeyed, or may do so later.
 */
OP_MUST_USE bool fleet_http_post(struct fleet_http *http, struct fleet_request *request,
				 struct op_buffer *reply, struct op_error *err);
