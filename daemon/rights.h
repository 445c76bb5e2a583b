// SPDX-License-Identifier: GPL-2.0-or-later
/* The moment at which a collector's process stops being root. */
#pragma once

#include "control/directory.h"

enum rights_role {
	RIGHTS_FOR_PROCESSES,
	RIGHTS_FOR_SYSTEM,
	RIGHTS_FOR_DAEMON, /* The broker also serves --group, and removes the socket. */
};

/*
 * Starts the broker for @directory, which must stay open until broker_stop(). Afterwards only its
 * samples and images can be written to, through their descriptors. @command is as for the broker.
 * Call it while there is one thread.
 */
OP_MUST_USE bool rights_give_up(const struct directory *directory, pid_t command,
				enum rights_role role, const struct op_notices *notices,
				struct op_error *err);
