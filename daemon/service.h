// SPDX-License-Identifier: GPL-2.0-or-later
/* What the daemon does on request. While it is paused it has no collector, and costs nothing. */
#pragma once

#include "daemon/collector.h"
#include "daemon/log.h"
#include "daemon/premises.h"
#include "daemon/retention.h"
#include "daemon/server.h"

/* A collector borrows these, so they change only together with it. */
struct configuration {
	struct settings settings;
	struct plan plan;
	gid_t group;
};

/* One pass of the retention on the worker, to which all but the flags belong meanwhile. */
struct retention_job {
	struct job job;
	struct service *service;
	struct retention retention;
	struct epoch_settings limits;
	bool is_done;
	bool is_submitted, is_wanted_again;
};

/* It must not move. A zeroed one is closed. */
struct service {
	struct directory directory;
	struct premises premises;
	struct log log;
	struct server server;
	struct store_options store;
	struct configuration *configuration;
	struct collector *collector;
	struct retention_job tidying;
	uint64_t started_ns;
	struct tally
		ended; /* Of earlier collectors, less what came before the last reset or save. */
	bool is_ending, has_warned_of_closed_part;
	struct request *farewell; /* Who asked for that; answered once all is closed. */
};

/* @session_dir may be NULL. What the user should hear at once goes to @request. */
OP_MUST_USE bool service_open(struct service *service, const char *session_dir, bool verbose,
			      struct request *request, struct op_error *err);
/* Begins sampling, unless it has begun. */
OP_MUST_USE bool service_start(struct service *service, const struct op_notices *notices,
			       struct op_error *err);
/* Does what the collector has waiting. */
void service_collect(struct service *service);
/* Call it now and then. It looks at what others have done to the session directory. */
void service_check_directory(struct service *service);
/* Stops sampling, and waits until all is on disk. False if some is not. */
bool service_close(struct service *service);

/* Takes @request, and answers it now or when the worker is through with it. */
void service_handle(struct service *service, struct request *request);
/* The same, for a request without a client. */
void service_order(struct service *service, const char *verb);
