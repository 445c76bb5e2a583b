// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Keeps what a session needs to name its samples once the originals are gone, on a worker thread.
 */
#pragma once

#include "control/settings.h"
#include "daemon/code.h"
#include "daemon/worker.h"

struct keeper;

/* Borrows the images directory @dir, @worker and @notices, which must outlive its jobs. */
OP_MUST_USE bool keeper_create(int dir, const struct settings *settings, struct worker *worker,
			       const struct op_notices *notices, struct keeper **ret,
			       struct op_error *err);
/* It lives on until its jobs are done. Accepts NULL. */
void keeper_destroy(struct keeper *keeper);

/*
 * Returns at once. A file that is kept already costs next to nothing. One that finds no room stays
 * open, and its job is postponed.
 */
void keeper_keep(struct keeper *keeper, const struct code *code);
