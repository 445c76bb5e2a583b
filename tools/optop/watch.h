// SPDX-License-Identifier: GPL-2.0-or-later
/* The profile on show: loads it when it is stale or lacks something, and gathers the warnings. */
#pragma once

#include <pthread.h>

#include "libpp/shelf.h"
#include "libpp/source.h"
#include "libpp/window.h"

struct watch {
	struct pp_window window; /* Its @session is NULL if nothing can be written there. */
	bool wants_whole;
	struct pp_profile *profile; /* NULL if there are no samples; see @error. */
	struct op_error error;
	struct op_strings warnings; /* The newest last. */
	struct op_notices notices;
	/* Private. */
	const struct pp_spec *spec;
	char *session;
	bool is_stale;
	unsigned wants;
	struct pp_source_options source;
	struct pp_demangler *demangler;
	struct pp_shelf shelf;
	pthread_mutex_t lock;
};

/* Borrows @spec. @watch is zeroed, must not move, and must be closed even on failure. */
OP_MUST_USE bool watch_open(struct watch *watch, const struct pp_spec *spec, uint64_t window_ns,
			    struct op_error *err);
void watch_close(struct watch *watch);

/* Moves the window on. True if there is something new to show. */
bool watch_step(struct watch *watch);
/* Whether the profile is of the window, and not of the whole session. */
bool watch_is_recent(const struct watch *watch);
/* Whether watch_load() has work to do. */
bool watch_lacks(const struct watch *watch, unsigned wants);
/* Brings the profile up to date, with at least these pp_wants. Ends the life of the last one. */
void watch_load(struct watch *watch, unsigned wants);
