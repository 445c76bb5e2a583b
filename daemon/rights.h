// SPDX-License-Identifier: GPL-2.0-or-later
/* The moment at which a collector's process stops being root. */
#pragma once

#include "daemon/directory.h"

/*
 * Starts the broker for @directory, which must stay open until broker_stop(). Afterwards only its
 * samples and images can be written to, through their descriptors. @command is as for the broker.
 * With @is_daemon, it also serves --group and removes the socket. Call it while there is one
 * thread.
 */
OP_MUST_USE bool rights_give_up(const struct directory *directory, pid_t command, bool is_daemon,
				const struct op_notices *notices, struct op_error *err);
