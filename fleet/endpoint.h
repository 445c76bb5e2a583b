// SPDX-License-Identifier: GPL-2.0-or-later
/* Where a fleet's database is, from a URL, and how to get in, from a file and the environment. */
#pragma once

#include <stdint.h>

#include "libutil/arena.h"
#include "libutil/error.h"

#define FLEET_DEFAULT_DATABASE "opscope"
#define FLEET_CONFIG_VARIABLE "OPFLEET_CONFIG"
#define FLEET_USER_CONFIG "~/.oprofile/fleetrc"

enum fleet_setting {
	FLEET_USER,
	FLEET_PASSWORD,
	FLEET_CA_FILE,
	FLEET_CERT_FILE,
	FLEET_KEY_FILE,
	FLEET_TIMEOUT,
	FLEET_N_SETTINGS,
};

struct fleet_endpoint {
	const char *base; /* The URL up to its "?". It holds no secret, so messages show it. */
	const char *parameters;			/* For the server, each after a "&". */
	const char *database;			/* A plain name. */
	const char *settings[FLEET_N_SETTINGS]; /* NULL if not set. */
	uint64_t timeout_ns;			/* For one request. */
	struct op_arena arena;
};

/*
 * Fills a zeroed @endpoint, which must be released even on failure. A URL with credentials is
 * refused with OP_ERR_INVALID, and is not repeated in the error.
 */
OP_MUST_USE bool fleet_endpoint_init(struct fleet_endpoint *endpoint, const char *url,
				     const struct op_notices *notices, struct op_error *err);
void fleet_endpoint_release(struct fleet_endpoint *endpoint);

/* Fails unless @name, which SQL must spell out, needs no escaping. The error calls it @what. */
OP_MUST_USE bool fleet_check_name(const char *what, const char *name, struct op_error *err);
