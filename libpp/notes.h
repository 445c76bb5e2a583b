// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps the warnings that pass by, for a report that is read far from the terminal. */
#pragma once

#include <pthread.h>

#include "libutil/error.h"
#include "libutil/strings.h"

/* Notices may come from any thread. Use the members only while none is on its way. */
struct pp_notes {
	struct op_strings warnings; /* One that finds no memory is only passed on. */
	const char *prefix;	    /* Goes before each that is kept. */
	/* Private. */
	struct op_notices notices;
	const struct op_notices *next;
	pthread_mutex_t lock;
};

/* Returns the notices to use in place of @next. They last until @notes is released. */
const struct op_notices *pp_notes_start(struct pp_notes *notes, const struct op_notices *next);
void pp_notes_release(struct pp_notes *notes); /* Accepts a zeroed one. Suits OP_SCOPED. */
